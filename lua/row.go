package lua

// Kind is the type of a Field.
type Kind uint8

// The kinds of Field. The zero Field is nil.
const (
	Nil    Kind = iota
	String      // stored in Text
	Number      // stored in Number
	Bool        // Number is 1 or 0
	Null        // json.null, produced only if the script opts in
	List        // stored in Nested.Values
	Map         // stored in Nested.Keys and Nested.Values
)

// A Field is an input or output value of a script. It is immutable and independent of any VM, so a script may retain
// its Text indefinitely.
type Field struct {
	Kind Kind
	// IsNumeral marks a String as the exact JSON text of a number that a double cannot represent.
	IsNumeral bool
	Number    float64
	Text      string
	Nested    *Nested
}

// Nested holds the contents of a List or a Map, in order.
type Nested struct {
	Keys   []Field // nil for a List
	Values []Field
}

// A Header holds the column names of rows with a fixed schema. Rows of one file share one *Header, and a VM resolves
// names again only when the pointer changes. Name lookup ignores case and surrounding spaces.
type Header struct {
	Names []string
	// AssumedNameCount is the number of leading Names parsed from the first line while `header` was unset.
	AssumedNameCount int
}

// A Record is a row whose columns differ from one row to the next, as in JSON Lines and scans.
type Record interface {
	// Field returns the named column, or the zero Field if the row has none. An error means that name is invalid for
	// every row.
	Field(name string) (Field, error)
	// Len and At enumerate the columns in order.
	Len() int
	At(i int) (name string, value Field)
}

// A Row is the argument of map. It has either a Header and as many Fields, or a Record.
// The source reuses the Row and its Fields slice after the call; a Record is never reused.
type Row struct {
	Header *Header
	Fields []Field
	Record Record

	Source string // the file or table name shown to the user
	Line   int64  // the first physical line, or the row's number in a Parquet file, from 1; 0 in a scan
	Seed   uint64 // seeds math.random; derived from the row's input position, independent of splits
}
