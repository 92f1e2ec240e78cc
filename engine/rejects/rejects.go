// Package rejects writes bad rows to a rejects file, and reads them back as an input.
//
// The file is JSON Lines, and later releases must be able to read it. Each line has:
//
//	source, line  where the row came from
//	reason        why it was rejected
//	raw           the text that it was parsed from, or null
//	row           its values, or null if it could not be parsed
//	hferry        metadata for the replay: version, kind, seed, layout, checksums, the name of the input if it
//	              has one, and the timestamp of the job, which release 0.1.0 did not write
//
// A value that JSON cannot represent is an object with one key that starts with a dollar: {"$base64": "/w=="} for bytes
// that are not UTF-8, {"$number": "NaN"}, and {"$map": [[key, value], ...]} for a map whose keys are not distinct
// strings, or whose only key is one of these tags.
package rejects

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

const formatVersion = 1

// The kinds of row.
const (
	kindColumns = "columns" // the row has a Header
	kindObject  = "object"  // the row is a Record
	kindCells   = "cells"   // the row is a *stdlib.CellRow
)

// AppendEntry appends the entry for row, with the first line of reason, to dst. A jobTimestamp of 0 is omitted.
func AppendEntry(dst []byte, row *source.Row, reason string, jobTimestamp int64) []byte {
	reason, _, _ = strings.Cut(reason, "\n")
	dst = appendValue(append(dst, `{"source":`...), newString(row.Source))
	dst = strconv.AppendInt(append(dst, `,"line":`...), row.Line, 10)
	dst = appendValue(append(dst, `,"reason":`...), newString(strings.ToValidUTF8(reason, "\uFFFD")))
	var raw lua.Field
	if row.Raw != "" {
		raw = newString(row.Raw)
	}
	dst = appendValue(append(dst, `,"raw":`...), raw)

	kind, values := getRowValues(row)
	dst = append(dst, `,"row":`...)
	start := len(dst)
	dst = appendValue(dst, values)
	rowChecksum := crc32.ChecksumIEEE(dst[start:])

	dst = strconv.AppendInt(append(dst, `,"hferry":{"version":`...), formatVersion, 10)
	dst = append(append(append(dst, `,"kind":"`...), kind...), `","seed":"`...)
	dst = append(strconv.AppendUint(dst, row.Seed, 10), '"')
	if row.Layout != "" {
		dst = append(append(dst, `,"layout":`...), row.Layout...)
		dst = strconv.AppendUint(append(dst, `,"raw_crc":`...), uint64(crc32.ChecksumIEEE([]byte(row.Raw))), 10)
		dst = strconv.AppendUint(append(dst, `,"row_crc":`...), uint64(rowChecksum), 10)
	}
	if row.InputName != "" {
		dst = appendValue(append(dst, `,"input":`...), newString(row.InputName))
	}
	if jobTimestamp != 0 {
		dst = strconv.AppendInt(append(dst, `,"timestamp":`...), jobTimestamp, 10)
	}
	return append(dst, "}}\n"...)
}

// getRowValues returns a row's kind, and its values as a map, which is nil if it has a ParseError.
func getRowValues(row *source.Row) (kind string, values lua.Field) {
	kind = kindObject
	if row.Header != nil {
		kind = kindColumns
	}
	if row.ParseError != nil {
		return kind, lua.Field{}
	}
	if cells, ok := row.Record.(*stdlib.CellRow); ok {
		return kindCells, encodeCellRow(cells)
	}
	nested := &lua.Nested{}
	if row.Header != nil {
		nested.Keys = make([]lua.Field, len(row.Fields))
		nested.Values = row.Fields
		for i, name := range row.Header.Names {
			nested.Keys[i] = newString(name)
		}
	} else if row.Record != nil {
		for i := range row.Record.Len() {
			name, value := row.Record.At(i)
			nested.Keys = append(nested.Keys, newString(name))
			nested.Values = append(nested.Values, value)
		}
	}
	return kind, lua.Field{Kind: lua.Map, Nested: nested}
}
