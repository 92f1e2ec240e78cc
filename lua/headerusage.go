package lua

import (
	"cmp"

	"github.com/hferry/hferry/lua/diag"
)

// HeaderUsage records how the script reads rows whose Header was assumed. If it reads them only by position, nothing
// shows that the first line of the file is a header, and skipping that line may have dropped a row.
type HeaderUsage struct {
	ReadByName bool // a name from an assumed header line was read
	// PositionalSource is the bytewise first Row.Source of the rows that were read by position, or empty.
	PositionalSource string
}

// recordNameRead records that the column of row at index was read by its name.
func (u *HeaderUsage) recordNameRead(row *Row, index int) {
	if index < row.Header.AssumedNameCount {
		u.ReadByName = true
	}
}

// recordPositionRead records that a column of row was read by its position.
func (u *HeaderUsage) recordPositionRead(row *Row) {
	if row.Header.AssumedNameCount > 0 && row.Source != u.PositionalSource {
		u.Merge(HeaderUsage{PositionalSource: row.Source})
	}
}

// recordCompiledReads records the reads of the optimised mapper, which bypass the rowView, once for each Header.
func (vm *VM) recordCompiledReads() {
	if vm.loopsOverRow { // an unrolled pairs(row) has the names as constants
		vm.headerUsage.recordNameRead(vm.row, 0)
	}
	for _, c := range vm.columns {
		switch _, isName := AsString(c.key); {
		case c.index < 0:
		case isName:
			vm.headerUsage.recordNameRead(vm.row, c.index)
		default:
			vm.headerUsage.recordPositionRead(vm.row)
		}
	}
}

// Merge merges the reads recorded in other into u.
func (u *HeaderUsage) Merge(other HeaderUsage) {
	u.ReadByName = u.ReadByName || other.ReadByName
	if other.PositionalSource != "" {
		u.PositionalSource = min(cmp.Or(u.PositionalSource, other.PositionalSource), other.PositionalSource)
	}
}

// Check returns an error if rows with an assumed Header were read by position, and never by one of its names.
func (u *HeaderUsage) Check() error {
	if u.ReadByName || u.PositionalSource == "" {
		return nil
	}
	return NewAmbiguousHeaderError("the first line").WithLocation("%s", u.PositionalSource)
}

// NewAmbiguousHeaderError returns the error for a script that reads only by position and does not set `header`.
// lineDescription refers to the line that would be parsed as the header.
func NewAmbiguousHeaderError(lineDescription string) *diag.Error {
	return diag.Errorf("the script reads columns only by position, so %s may be a header or data", lineDescription).
		WithHint("set header = false (--header=false) in `input` to load it, or header = true (--header) to skip it")
}
