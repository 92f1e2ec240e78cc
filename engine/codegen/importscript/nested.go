package importscript

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/stdlib/hivetype"
)

// nestedSeparators follow the collection and map key separators, as in Hive's LazySerDeParameters.
const nestedSeparators = "\x04\x05\x06\x07\x08\x0B\x0E\x0F\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1A\x1C\x1D"

// scalarConverters are the functions of typed.text, for the kinds that have no parameters to check.
var scalarConverters = map[hivetype.Kind]string{
	hivetype.Boolean: "boolean", hivetype.TinyInt: "tinyint", hivetype.SmallInt: "smallint", hivetype.Int: "int",
	hivetype.BigInt: "bigint", hivetype.Float: "float", hivetype.Double: "double", hivetype.Decimal: "decimal",
	hivetype.Date: "date", hivetype.Timestamp: "timestamp",
}

// writeNestedConverters returns the statement that defines the table `nested`, with a converter for each column that
// stores an array, a map or a struct in one cell. It returns "" if there is none.
func (w *scriptWriter) writeNestedConverters() (string, error) {
	separators := append([]string{w.entrySeparator, w.keySeparator}, strings.Split(nestedSeparators, "")...)
	var entries []string
	for _, c := range w.columns {
		if c.nestedType == nil {
			continue
		}
		converter, err := w.writeConverter(c.nestedType, separators)
		if err != nil {
			return "", fmt.Errorf("column %q: %w", c.name, err)
		}
		entries = append(entries, luatext.FormatEntry(c.name, converter))
	}
	if entries == nil {
		return "", nil
	}
	return "local nested = " + luatext.FormatTable("", entries...) + "\n\n", nil
}

// writeConverter returns the Lua expression for the function that writes a value of t as Hive's delimited text.
// A map takes two of the separators, and an array or a struct takes one.
func (w *scriptWriter) writeConverter(t *hivetype.Type, separators []string) (string, error) {
	function, separatorCount := "typed.array", 1
	switch t.Kind {
	case hivetype.Array:
	case hivetype.Map:
		function, separatorCount = "typed.map", 2
	case hivetype.Struct:
		function = "typed.struct"
	case hivetype.Binary:
		if w.parquet {
			return "typed.text.blob", nil
		}
		fallthrough // binary values in JSON are already base64-encoded
	default:
		if name, ok := scalarConverters[t.Kind]; ok {
			return "typed.text." + name, nil
		}
		return "typed.text.string", nil
	}
	if len(separators) < separatorCount {
		return "", errors.New("its type needs more than the 23 nested separators that Hive has")
	}
	var entries []string
	for _, child := range t.Children {
		converter, err := w.writeConverter(child, separators[separatorCount:])
		if err != nil {
			return "", err
		}
		entries = append(entries, converter)
	}
	if t.Kind == hivetype.Struct {
		entries = append(entries, "names = "+luatext.FormatStrings("    ", t.FieldNames))
	}
	for i, separator := range separators[:separatorCount] {
		entries = append(entries, [...]string{"between", "within"}[i]+" = "+luatext.Quote(separator))
	}
	entries = append(entries, "null = "+luatext.Quote(*w.input.Null))
	return function + " { " + strings.Join(entries, ", ") + " }", nil
}
