// Package importscript turns the column mappings of ImportTsv, Hive and Pig into Lua.
//
// GenerateScript returns the script that `import` runs. GenerateValueExpression and GenerateDisplayExpression return
// the expressions by which `scan` decodes a row as Hive does. All use the bundled library "typed".
package importscript

import (
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
	"github.com/hferry/hferry/stdlib/hivetype"
)

// A Mapping assigns each input field to the row key, a cell attribute, a column or a family.
type Mapping struct {
	// DDL is the text of the file that ReadHive has read.
	DDL string

	Table string   // empty unless the Mapping was parsed from a DDL
	Notes []string // warnings about how the mapping was interpreted

	columns          []column
	hasDeclaredNames bool         // the column names come from a DDL
	input            stdlib.Input // the text layout that the DDL declares
	inputError       error        // set if the DDL declares an unsupported file layout
	putTimestamp     string       // in milliseconds, or empty
	// The separators within a map that is written as text. Pig's map syntax uses different separators.
	entrySeparator, keySeparator string
}

type role int

const (
	cellRole role = iota
	keyRole
	timestampRole
	ttlRole
	familyRole // a map from qualifiers to values
	ignoredRole
)

// A column is one field of the input.
type column struct {
	name      string
	role      role
	family    string
	qualifier string // for a family, the prefix of its qualifiers
	value     storage
	mapKey    storage
	pigMap    bool
	// hidePrefix indicates that the keys of the map lack the prefix.
	hidePrefix bool
	// nestedType is set for an array, a map or a struct that is stored in one cell.
	nestedType *hivetype.Type
	// isAdded indicates that some Parquet files lack the column, and isPartition that text files have no field for it.
	isAdded, isPartition bool
}

// A storage is a type, and whether its values are stored in fixed-width binary instead of text.
type storage struct {
	kind   string // the type's name in the library "typed", or empty for text that is not checked
	binary bool
}

// kindByHiveType maps each primitive Hive type to its storage kind.
var kindByHiveType = map[string]string{
	"string": "", "varchar": "", "char": "", "binary": "blob", "boolean": "boolean",
	"tinyint": "tinyint", "smallint": "smallint", "int": "int", "integer": "int", "bigint": "bigint",
	"float": "float", "double": "double", "decimal": "decimal", "numeric": "decimal", "dec": "decimal",
	"date": "date", "timestamp": "timestamp",
}

func (s storage) hasBinaryForm() bool {
	return s.kind != "decimal" && s.kind != "date" && s.kind != "timestamp"
}

func newMapping() *Mapping { return &Mapping{entrySeparator: "\x02", keySeparator: "\x03"} }

// ListFamilies returns the column families, in the order in which they first appear.
func (m *Mapping) ListFamilies() (families []string) {
	for _, c := range m.columns {
		if c.family != "" && !slices.Contains(families, c.family) {
			families = append(families, c.family)
		}
	}
	return families
}

// ListFieldNames returns the names of the fields, in order.
func (m *Mapping) ListFieldNames() (names []string) {
	for _, c := range m.columns {
		names = append(names, c.name)
	}
	return names
}

// setColumns validates and stores columns. If none is the row key, it inserts one at index 0.
func (m *Mapping) setColumns(columns []column) error {
	roleCounts := map[role]int{}
	for _, c := range columns {
		roleCounts[c.role]++
		if (c.role == cellRole || c.role == familyRole) &&
			(c.family == "" || c.family[0] == '.' || strings.ContainsFunc(c.family, isIllegalInFamily)) {
			return diag.Errorf("%q is not a valid column family name", c.family).
				WithHint("write each column as family:qualifier, and the row key as :key or HBASE_ROW_KEY")
		}
	}
	switch {
	case roleCounts[keyRole] > 1 || roleCounts[timestampRole] > 1 || roleCounts[ttlRole] > 1:
		return diag.Errorf("the row key, the timestamp and the TTL can each be named only once").
			WithHint("to combine fields, edit the script that --print-script gives")
	case roleCounts[cellRole]+roleCounts[familyRole] == 0:
		return diag.Errorf("no field is mapped to a column").WithHint("name one as family:qualifier")
	case roleCounts[keyRole] == 0:
		columns = slices.Insert(columns, 0, column{role: keyRole})
	}
	m.columns = columns
	return nil
}

func isIllegalInFamily(r rune) bool { return r < ' ' || r == 0x7F || r == '\\' || r == '/' }
