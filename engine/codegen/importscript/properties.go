package importscript

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

func (t *createTable) getProperty(name string) string { return t.properties[name].text }

func (t *createTable) isSet(name string) bool { return strings.EqualFold(t.getProperty(name), "true") }

// getDelimiter parses a delimiter property. As in Hive, a numeric value is a byte code.
func (t *createTable) getDelimiter(name string) string {
	text := t.getProperty(name)
	if code, err := strconv.ParseInt(text, 10, 8); err == nil {
		return string([]byte{byte(code)})
	}
	return text
}

// changesStorage reports whether a property changes the cells in a way that is not supported.
func changesStorage(name string) bool {
	return name == "escape.delim" || strings.HasPrefix(name, "hbase.composite.key.") ||
		strings.HasPrefix(name, "hbase.struct.") || strings.HasSuffix(name, "serialization.type")
}

// changesInput reports whether a property changes how Hive reads files in a way that is not supported.
func (t *createTable) changesInput(name string) bool {
	value := t.getProperty(name)
	switch name {
	case "timestamp.formats":
		hasTimestamp := func(c hiveColumn) bool { return strings.Contains(strings.ToLower(c.fullName), "timestamp") }
		return slices.ContainsFunc(t.columns, hasTimestamp)
	case "line.delim", "textinputformat.record.delimiter":
		return t.getDelimiter(name) != "\n"
	case "hive.serialization.decode.binary.as.base64":
		return strings.EqualFold(value, "false")
	case "parquet.column.index.access", "case.insensitive": // the second, of a JSON SerDe, is true by default
		return t.isSet(name) != (name == "case.insensitive")
	case "separatorChar", "quoteChar", "escapeChar", "input.regex":
		return true
	}
	return strings.HasPrefix(name, "mapping.") // a JSON SerDe's renamed keys
}

func (m *Mapping) readProperties(t *createTable) (line int, err error) {
	for _, name := range slices.Sorted(maps.Keys(t.properties)) {
		if err := m.readProperty(t, name); err != nil {
			return t.properties[name].line, err
		}
	}
	m.input.Null = new(`\N`)
	if property, ok := t.properties["serialization.null.format"]; ok {
		m.input.Null = &property.text
	}
	m.input.Separator = t.getDelimiter("field.delim")
	m.input.Rest = t.isSet("serialization.last.column.takes.rest")
	// Hive falls back on this property, which SHOW CREATE TABLE prints as 1 for every table that has no separator.
	if t.getProperty("serialization.format") != "1" {
		m.input.Separator = cmp.Or(m.input.Separator, t.getDelimiter("serialization.format"))
	}
	m.input.Charset = t.getProperty("serialization.encoding")
	// Hive before version 3 misspells the second name.
	const misspelledProperty = "colelction.delim" //nolint:misspell
	m.entrySeparator = cmp.Or(t.getDelimiter("collection.delim"), t.getDelimiter(misspelledProperty), m.entrySeparator)
	m.keySeparator = cmp.Or(t.getDelimiter("mapkey.delim"), m.keySeparator)
	return 0, nil
}

func (m *Mapping) readProperty(t *createTable, name string) error {
	property := t.properties[name]
	switch {
	case changesStorage(name):
		return diag.Errorf("%q changes how values are stored, which is not supported", name).
			WithHint("write a script for this table")
	case t.changesInput(name) && m.inputError == nil:
		m.inputError = diag.Errorf("line %d of the DDL: %q changes how files are read, which is not supported",
			property.line, name).
			WithHint("remove it if the input does not need it, or edit the script that --print-script then gives")
	case name == storageProperty && property.text != "" && property.text != "binary" && property.text != "string":
		return diag.Errorf("%s is %q", name, property.text).WithHint("use binary or string")
	case name == "hbase.put.timestamp" || name == "skip.header.line.count" || name == "skip.footer.line.count":
		integerValue, err := strconv.ParseInt(property.text, 10, 54)
		switch {
		case err != nil:
			return fmt.Errorf("%s is %q, and must be an integer", name, property.text)
		case integerValue < 0:
		case name == "skip.header.line.count":
			m.input.Skip = int(integerValue)
		case name == "skip.footer.line.count":
			m.input.SkipFooter = int(integerValue)
		default:
			m.putTimestamp = strconv.FormatInt(integerValue, 10)
		}
	}
	return nil
}
