package text

import (
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A repeatedHeaderDetector finds header lines among the rows, as in concatenated files or when `columns` is set for a
// file with a header.
type repeatedHeaderDetector struct {
	names         []string // folded, in order
	sortedNames   []string
	isDistinctive bool      // the names are too long and too many to occur as a data row
	firstBytes    [256]bool // possible first bytes of a name, in any case and padding
}

func newRepeatedHeaderDetector(layout Layout) *repeatedHeaderDetector {
	names := layout.Columns
	if len(layout.Header) == len(names) {
		names = layout.Header
	}
	d := &repeatedHeaderDetector{}
	d.firstBytes[' '], d.firstBytes['\t'] = true, true
	for _, name := range names {
		folded := foldName(name)
		d.names = append(d.names, folded)
		if folded != "" {
			d.firstBytes[folded[0]], d.firstBytes[strings.ToUpper(folded)[0]] = true, true
		}
	}
	d.sortedNames = sortFoldedNames(names)
	d.isDistinctive = len(names) > 1 &&
		slices.ContainsFunc(d.names, func(name string) bool { return len(name) >= minDistinctiveNameLength })
	return d
}

func sortFoldedNames(names []string) (sortedNames []string) {
	for _, name := range names {
		sortedNames = append(sortedNames, foldName(name))
	}
	slices.Sort(sortedNames)
	return sortedNames
}

// mayBeHeader is a fast filter that returns false for almost every data row.
func (d *repeatedHeaderDetector) mayBeHeader(fields []lua.Field) bool {
	first, last := fields[0].Text, fields[len(fields)-1].Text
	return (first == "" || d.firstBytes[first[0]]) && (last == "" || d.firstBytes[last[0]]) && d.hasName(last)
}

func (d *repeatedHeaderDetector) hasName(text string) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(
		d.names,
		func(name string) bool { return len(name) == len(text) && strings.EqualFold(name, text) },
	)
}

// checkRow reports whether fields repeat the header. It sets the row's parse error if they may also be data.
func (d *repeatedHeaderDetector) checkRow(row *source.Row, fields []lua.Field) (skip bool, err error) {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = foldName(field.Text)
	}
	isSameOrder := slices.Equal(names, d.names)
	slices.Sort(names)
	switch {
	case !slices.Equal(names, d.sortedNames):
	case !d.isDistinctive:
		row.ParseError = diag.Errorf("%q may be a row or a header line", row.Raw).
			WithHint("remove it, or set `columns`, header = false and `skip` to read it as a row")
		return false, nil
	case !isSameOrder:
		return false, diag.Errorf("%s:%d: this is a header line with the columns in another order",
			row.Source, row.Line).
			WithHint("pass each file as a separate input, so that its own header applies")
	}
	return isSameOrder, nil
}

func findName(names []string, name string) int {
	name = strings.TrimSpace(name)
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), name) })
}
