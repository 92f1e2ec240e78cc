// Package query prints the cells or the selected fields of any input, in order, for scan and get.
package query

import (
	"strconv"

	"github.com/hferry/hferry/hfile"
)

// A Style configures the line of a cell: row, family:qualifier, optional timestamp and value, tab-separated.
type Style struct {
	Timestamps bool
	UTF8       bool // valid UTF-8 is not escaped
}

// AppendCell appends the line for c to dst.
func (s Style) AppendCell(dst []byte, c *hfile.Cell) []byte {
	dst = append(s.appendBytes(dst, c.Row), '\t')
	dst = append(s.appendBytes(dst, c.Family), ':')
	dst = append(s.appendBytes(dst, c.Qualifier), '\t')
	if s.Timestamps {
		dst = append(strconv.AppendInt(dst, c.Timestamp, 10), '\t')
	}
	if c.Type != hfile.Put {
		return append(dst, "<"+c.Type.String()+">\n"...)
	}
	return append(s.appendBytes(dst, c.Value), '\n')
}

func (s Style) appendBytes(dst, b []byte) []byte {
	if s.UTF8 {
		return hfile.AppendEscapedUTF8(dst, b)
	}
	return hfile.AppendEscaped(dst, b)
}
