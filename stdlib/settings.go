package stdlib

import "github.com/hferry/hferry/stdlib/hivetype"

// Input is a script's `input` table. A zero value is a key that was not set.
type Input struct {
	Format    string
	Separator string
	Quote     *string // empty for `quote = false`
	Columns   []string
	Header    *bool
	Skip      int
	Comment   string
	Null      *string
	Charset   string
	Escapes   bool
	Rest      bool
	KeepNull  bool

	// Keys are bytes, already unescaped.
	Start, Stop, Prefix []byte
	Prefixes            [][]byte // nil if not set; an empty list matches no row
	Versions            int
	Raw                 bool
	TimeRange           *TimeRange
	Filter              string

	Sequential bool

	SkipFooter int // lines at the end of each text file

	// NoEscapes is an explicit `escapes = false`. QuotedEscapes restricts Escapes to quoted fields.
	NoEscapes, QuotedEscapes bool
	// ByPosition is not a key: it is set if map reads columns only by index.
	ByPosition bool
}

// SetEscapes applies the key `escapes`, which is true, false, or "quoted" if quotedOnly is set.
func (in *Input) SetEscapes(enabled, quotedOnly bool) {
	in.Escapes, in.NoEscapes, in.QuotedEscapes = enabled, !enabled, quotedOnly
}

// A TimeRange holds the timestamps from Min up to, but not including, Max.
type TimeRange struct {
	Min, Max int64
}

// Output is a script's `output` table.
type Output struct {
	Table    string
	Columns  []string
	Types    []*hivetype.Type // nil, or one for each of Columns, which is nil if it is not declared
	Families map[string]FamilyOptions
	// UniqueKeys fails the job if two input rows put cells in the same row key and family.
	UniqueKeys bool
	// "keep" or "escape": what a CSV export does with text that a spreadsheet would evaluate as a formula
	Formulas string
}

// FamilyOptions are the settings of a family that the job creates, or writes with no cluster.
// A zero value is a key that was not set.
type FamilyOptions struct {
	Compression, Encoding, Bloom string
	BlockSize, Versions          int
	TTL                          int // seconds
}
