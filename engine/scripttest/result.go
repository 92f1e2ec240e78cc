package scripttest

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

func newString(text string) lua.Field    { return lua.Field{Kind: lua.String, Text: text} }
func newNumber(number float64) lua.Field { return lua.Field{Kind: lua.Number, Number: number} }
func newTable(kind lua.Kind) lua.Field   { return lua.Field{Kind: kind, Nested: &lua.Nested{}} }

func appendItem(list, value lua.Field) { list.Nested.Values = append(list.Nested.Values, value) }

func setMember(table lua.Field, key string, value lua.Field) {
	table.Nested.Keys = append(table.Nested.Keys, newString(key))
	appendItem(table, value)
}

// hasLastKey reports whether key is the last key of table. Cells are sorted, so no earlier key can match.
func hasLastKey(table lua.Field, key string) bool {
	keys := table.Nested.Keys
	return len(keys) > 0 && keys[len(keys)-1].Text == key
}

// getOrAddChild returns table[key], which it creates if it is missing.
func getOrAddChild(table lua.Field, key string, kind lua.Kind) lua.Field {
	if !hasLastKey(table, key) {
		setMember(table, key, newTable(kind))
	}
	return table.Nested.Values[len(table.Nested.Values)-1]
}

// buildResult returns the result of testing.run.
func (r *scriptRun) buildResult(mapResult *mapper.Result, output stdlib.Output) (lua.Field, error) {
	byTable := map[string][]*extsort.Run{"": nil}
	for _, sortedRun := range mapResult.Runs {
		byTable[sortedRun.Table] = append(byTable[sortedRun.Table], sortedRun)
	}
	result := lua.Field{}
	otherTables := newTable(lua.Map)
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		sink := resultSink{newTable(lua.Map), newTable(lua.Map), newTable(lua.Map)}
		if _, err := extsort.Merge(r.ctx, byTable[name], extsort.Range{}, r.timestamp, nil, sink); err != nil {
			return lua.Field{}, err
		}
		table := newTable(lua.Map)
		setMember(table, "cells", sink.cells)
		setMember(table, "deletes", sink.deletes)
		setMember(table, "versions", sink.versions)
		if name == "" {
			result = table
		} else {
			setMember(otherTables, name, table)
		}
	}
	setMember(result, "tables", otherTables)

	counters := getOrAddChild(result, "counters", lua.Map)
	for _, name := range slices.Sorted(maps.Keys(mapResult.Counters)) {
		setMember(counters, name, newNumber(mapResult.Counters[name]))
	}
	emitted := getOrAddChild(result, "emitted", lua.List)
	err := export.DecodeRows(output, mapResult.Emitted.Chunks(), func(row []lua.Field) {
		appendItem(emitted, lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: row}})
	})
	if err != nil {
		return lua.Field{}, err
	}
	return result, appendRejectReasons(getOrAddChild(result, "rejects", lua.List), mapResult)
}

func appendRejectReasons(reasons lua.Field, mapResult *mapper.Result) error {
	for chunk, err := range mapResult.Rejects.Chunks() {
		if err != nil {
			return err
		}
		for line := range bytes.Lines(chunk) {
			rejected, err := lua.ParseJSON(string(line), false)
			if err != nil {
				return err
			}
			appendItem(reasons, maps.Collect(iterateEntries(rejected))["reason"])
		}
	}
	return nil
}

// resultSink is an extsort.Sink that builds three tables, each keyed by row key.
type resultSink struct {
	cells    lua.Field // the newest Put of each column
	deletes  lua.Field // a list of the families and columns with markers
	versions lua.Field // every cell, in the format of the option scan
}

func (t resultSink) Append(c *hfile.Cell) error {
	key := string(c.Row)
	column := string(c.Family) + ":" + string(c.Qualifier)
	version := newTable(lua.Map)
	if c.Type == hfile.Put {
		if row := getOrAddChild(t.cells, key, lua.Map); !hasLastKey(row, column) {
			setMember(row, column, newString(string(c.Value)))
		}
		version.Nested.Keys = []lua.Field{newNumber(1)}
		version.Nested.Values = []lua.Field{newString(string(c.Value))}
	} else {
		deleted := newString(column)
		if c.Type == hfile.DeleteFamily || c.Type == hfile.DeleteFamilyVersion {
			deleted = newString(string(c.Family))
		}
		if list := getOrAddChild(t.deletes, key, lua.List); !slices.Contains(list.Nested.Values, deleted) {
			appendItem(list, deleted)
		}
		setMember(version, "type", newString(c.Type.String()))
	}
	if c.Timestamp <= lua.MaxExact {
		setMember(version, "ts", newNumber(float64(c.Timestamp)))
	} else {
		setMember(version, "ts", newString(strconv.FormatInt(c.Timestamp, 10)))
	}
	if ttl, ok := c.TTL(); ok {
		setMember(version, "ttl", newNumber(float64(ttl)/1000))
	}
	appendItem(getOrAddChild(getOrAddChild(t.versions, key, lua.Map), column, lua.List), version)
	return nil
}
