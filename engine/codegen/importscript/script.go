package importscript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/engine/source/file/parquet"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// Prelude must precede the expressions from GenerateValueExpression and GenerateDisplayExpression.
const Prelude = "local typed = require \"typed\"\n"

// GenerateScript returns the import script. Keys that are set in flags override the DDL. formats lists the input files'
// formats, with "" for an unknown one, which is read as tsv.
func (m *Mapping) GenerateScript(flags stdlib.Input, formats []string) (string, error) {
	w := scriptWriter{Mapping: m, parquet: slices.Contains(formats, parquet.FormatName)}
	isStructured := w.parquet || slices.Contains(formats, text.JSONL)
	switch {
	case m.inputError != nil:
		return "", m.inputError
	case flags.Columns != nil && w.parquet && !m.hasDeclaredNames && len(flags.Columns) != len(m.columns):
		return "", diag.Errorf("--columns lists %d columns, but the mapping has %d, counting the key",
			len(flags.Columns), len(m.columns)).
			WithHint("give each column one entry")
	case flags.Columns != nil && (!w.parquet || m.hasDeclaredNames):
		return "", diag.Errorf("the mapping names the columns, but --columns is %q", flags.Columns).
			WithHint("omit --columns")
	case isStructured && slices.ContainsFunc(formats, func(format string) bool { return format != formats[0] }):
		return "", diag.Errorf("the inputs are in different formats, but a mapping applies to one format: %q",
			slices.Compact(slices.Sorted(slices.Values(formats)))).
			WithHint("import each format separately, or pass --format")
	case isStructured && !w.parquet && !m.hasDeclaredNames:
		return "", diag.Errorf("--mapping matches fields by position, but the keys of JSON objects are unordered").
			WithHint("use --hive, which matches fields by name, or write a script with `hferry new`")
	}
	w.foldsKeys = isStructured && !w.parquet
	input := flags
	w.byPosition = isStructured && !m.hasDeclaredNames
	if !isStructured {
		input = m.buildTextInput(flags, formats)
	}
	if isStructured {
		var err error
		if w.nestedConverters, err = w.writeNestedConverters(); err != nil {
			return "", err
		}
	}
	// keep_null preserves the nulls in nested values. dropsNulls then removes the top-level nulls.
	w.dropsNulls = w.nestedConverters != "" && !flags.KeepNull
	input.KeepNull = flags.KeepNull || w.dropsNulls
	body, err := w.writeBody()
	if err != nil {
		return "", err
	}
	var output, families []string
	if m.Table != "" {
		output = append(output, luatext.FormatEntry("table", luatext.Quote(m.Table)))
	}
	for _, name := range m.ListFamilies() {
		families = append(families, luatext.FormatEntry(name, "{}"))
	}
	output = append(output, luatext.FormatEntry("families", luatext.FormatTable("  ", families...)))
	script := fmt.Sprintf("input = %s\n\noutput = %s\n\n%sfunction map(row)\n%send\n",
		luatext.FormatInput(input), luatext.FormatTable("", output...), w.nestedConverters, body)
	if w.usesTyped {
		script = Prelude + "\n" + script
	}
	return script, nil
}

func (m *Mapping) buildTextInput(flags stdlib.Input, formats []string) stdlib.Input {
	input := flags
	input.Columns = nil
	input.Null = cmp.Or(flags.Null, m.input.Null)
	for _, c := range m.columns {
		if !c.isPartition {
			input.Columns = append(input.Columns, c.name)
		}
	}
	input.Charset = cmp.Or(flags.Charset, m.input.Charset)
	input.SkipFooter = cmp.Or(flags.SkipFooter, m.input.SkipFooter)
	input.Rest = flags.Rest || m.input.Rest
	input.Separator = cmp.Or(flags.Separator, m.input.Separator)
	input.Skip = cmp.Or(flags.Skip, m.input.Skip)
	if flags.Skip == 0 && flags.Header != nil && *flags.Header {
		input.Skip = max(m.input.Skip-1, 0) // the header is one of the DDL's lines
	}
	isDelimited := len(formats) > 0 &&
		!slices.ContainsFunc(formats, func(format string) bool { return format != text.CSV && format != text.TSV })
	if !isDelimited {
		input.Format = cmp.Or(flags.Format, text.TSV)
	}
	if m.input.Separator != "" && flags.Quote == nil && input.Format != text.TSV && flags.Format == "" {
		input.Quote = new("") // Hive's delimited text has no quoting
	}
	return input
}

// A scriptWriter generates the body of map.
type scriptWriter struct {
	*Mapping
	parquet    bool
	byPosition bool
	foldsKeys  bool // Hive names are case-insensitive, and JSON keys are not
	usesTyped  bool
	dropsNulls bool

	nestedConverters string
}

// writeField returns the expression that reads a column from the row.
func (w *scriptWriter) writeField(i int) string {
	if w.dropsNulls {
		return "typed.drop_null(" + w.readField(i) + ")"
	}
	return w.readField(i)
}

func (w *scriptWriter) readField(i int) string {
	if w.columns[i].isAdded {
		return "rawget(row, " + luatext.Quote(w.columns[i].name) + ")"
	}
	if w.byPosition {
		return fmt.Sprintf("row[%d]", i+1)
	}
	if w.foldsKeys {
		return luatext.FormatIndex("row", strings.ToLower(w.columns[i].name))
	}
	return luatext.FormatIndex("row", w.columns[i].name)
}

// chooseEncoder is chooseScalarEncoder for a column that may be nested.
func (w *scriptWriter) chooseEncoder(c column) string {
	if c.nestedType != nil && w.nestedConverters != "" {
		return luatext.FormatIndex("nested", c.name)
	}
	return w.chooseScalarEncoder(c.value)
}

// chooseScalarEncoder returns the Lua function that encodes a field as s, or "" if it needs no encoding.
func (w *scriptWriter) chooseScalarEncoder(valueStorage storage) string {
	switch {
	case valueStorage.kind == "blob" && w.parquet && !valueStorage.binary:
		return "typed.text.blob"
		// binary values in Hive's text files are already base64-encoded
	case valueStorage.kind == "" || valueStorage.kind == "blob" && (w.parquet || !valueStorage.binary):
		return ""
	case valueStorage.binary:
		return "typed.binary." + valueStorage.kind
	}
	return "typed.text." + valueStorage.kind
}

func (w *scriptWriter) writeCall(function string, i int, extraArguments ...string) string {
	if function == "" {
		return w.writeField(i)
	}
	w.usesTyped = true
	arguments := append([]string{w.writeField(i), luatext.Quote(w.columns[i].name)}, extraArguments...)
	return function + "(" + strings.Join(arguments, ", ") + ")"
}

func (w *scriptWriter) writeBody() (string, error) {
	var body strings.Builder
	var options []string
	if w.foldsKeys {
		w.usesTyped = true
		body.WriteString("  row = typed.lower_keys(row)\n")
	}
	if w.putTimestamp != "" {
		options = append(options, "ts = "+w.putTimestamp)
	}
	cells, seenColumns := map[string][]string{}, map[string]bool{}
	for i, c := range w.columns {
		switch {
		case c.role == keyRole:
			fmt.Fprintf(&body, "  local key = %s\n", w.writeCall(w.chooseEncoder(c), i))
		case c.role == timestampRole && w.putTimestamp == "":
			function := "typed.milliseconds"
			if c.value.kind == "timestamp" {
				function = "typed.instant"
			}
			fmt.Fprintf(&body, "  local ts = %s\n", w.writeCall(function, i))
			options = append(options, "ts = ts")
		case c.role == ttlRole:
			fmt.Fprintf(&body, "  local ttl = %s\n", w.writeCall("typed.ttl", i))
			options = append(options, "ttl = ttl")
		case c.role == cellRole:
			name := c.family + ":" + c.qualifier
			if seenColumns[name] {
				return "", diag.Errorf("two fields are mapped to the column %q, so one would be lost", name).
					WithHint("map each field to a different column")
			}
			seenColumns[name] = true
			cells[c.family] = append(
				cells[c.family],
				luatext.FormatEntry(c.qualifier, w.writeCall(w.chooseEncoder(c), i)),
			)
		}
	}
	writePutCall := func(family, values string) {
		if options != nil {
			values += ", " + luatext.FormatTable("  ", options...)
		}
		fmt.Fprintf(&body, "  put(key, %s, %s)\n", luatext.Quote(family), values)
	}
	for _, name := range w.ListFamilies() {
		for i, c := range w.columns {
			if c.role == familyRole && c.family == name {
				writePutCall(name, w.writeCall("typed.cells", i, w.writeMapOptions(c)))
			}
		}
		if cells[name] != nil {
			writePutCall(name, luatext.FormatTable("  ", cells[name]...))
		}
	}
	return body.String(), nil
}

func (w *scriptWriter) writeMapOptions(c column) string {
	entries := []string{"between = " + luatext.Quote(w.entrySeparator), "within = " + luatext.Quote(w.keySeparator)}
	if c.pigMap {
		entries = []string{`between = ","`, `within = "#"`, "brackets = true"}
	}
	if w.dropsNulls {
		entries = append(entries, "drop_nulls = true")
	}
	if w.input.Null != nil {
		entries = append(entries, "null = "+luatext.Quote(*w.input.Null))
	}
	return luatext.FormatTable("  ", append(entries, c.listMapEntries(w.chooseScalarEncoder)...)...)
}

// listMapEntries returns the options common to writing and reading a column that maps to a family.
func (c column) listMapEntries(converter func(storage) string) (entries []string) {
	if c.qualifier != "" {
		entries = append(entries, "prefix = "+luatext.Quote(c.qualifier))
		if c.hidePrefix {
			entries = append(entries, "hide_prefix = true")
		}
	}
	for i, valueStorage := range c.listStorages() {
		if function := converter(*valueStorage); function != "" {
			entries = append(entries, [...]string{"key", "value"}[i]+" = "+function)
		}
	}
	return entries
}

// GenerateValueExpression returns a Lua expression that decodes column i of a scanned `row` as Hive does: to a number,
// a boolean, a string, a table for a family, or nil.
func (m *Mapping) GenerateValueExpression(i int) string {
	return m.columns[i].writeReadExpression(func(valueStorage storage) string {
		switch {
		case valueStorage.binary || valueStorage.kind == "" || valueStorage.kind == "blob" ||
			valueStorage.kind == "date" || valueStorage.kind == "timestamp":
			return chooseBinaryDecoder(valueStorage)
		case valueStorage.kind == "boolean":
			return "typed.to_boolean"
		}
		return "typed.to_number"
	})
}

// GenerateDisplayExpression is GenerateValueExpression for output: text storage is unchanged, and a family becomes
// JSON.
func (m *Mapping) GenerateDisplayExpression(i int) string {
	expression := m.columns[i].writeReadExpression(chooseBinaryDecoder)
	if m.columns[i].role == familyRole {
		return "typed.show(" + expression + ")"
	}
	return expression
}

func chooseBinaryDecoder(valueStorage storage) string {
	if !valueStorage.binary || valueStorage.kind == "blob" {
		return ""
	}
	return "typed.from_binary." + valueStorage.kind
}

func (c column) writeReadExpression(decoder func(storage) string) string {
	value := luatext.FormatIndex("row", c.family+":"+c.qualifier)
	switch {
	case c.role == familyRole:
		return fmt.Sprintf(
			"typed.family(row, %s, { %s })",
			luatext.Quote(c.family),
			strings.Join(c.listMapEntries(decoder), ", "),
		)
	case c.role == timestampRole && c.value.kind == "timestamp":
		return "typed.format_instant(typed.newest(row))"
	case c.role == timestampRole:
		return "typed.newest(row)"
	case c.role == keyRole:
		value = "row.key"
	}
	if function := decoder(c.value); function != "" {
		return function + "(" + value + ", " + luatext.Quote(c.name) + ")"
	}
	return value
}
