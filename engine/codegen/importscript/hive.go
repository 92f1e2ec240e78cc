package importscript

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/hivetype"
)

const (
	mappingProperty = "hbase.columns.mapping"
	storageProperty = "hbase.table.default.storage.type"
)

// ParseHive parses the one CREATE TABLE in ddl that sets hbase.columns.mapping. name is used in errors.
func ParseHive(name, ddl string) (*Mapping, error) {
	tables, err := parseDDL(name, ddl)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t createTable) bool { _, ok := t.properties[mappingProperty]; return !ok })
	switch {
	case len(tables) == 0:
		return nil, diag.Errorf("%s: no CREATE TABLE sets %s", name, mappingProperty).
			WithHint("give the definition of the table that is STORED BY HBaseStorageHandler, as SHOW CREATE TABLE " +
				"prints it")
	case len(tables) > 1:
		return nil, diag.Errorf("%s:%d: a second table sets %s", name, tables[1].line, mappingProperty).
			WithHint("keep one in the file")
	}
	if line := tables[0].alterLine; line != 0 {
		return nil, diag.Errorf("%s:%d: ALTER TABLE changes the table after its CREATE TABLE", name, line).
			WithHint("give the current definition, as SHOW CREATE TABLE prints it")
	}
	t, m := &tables[0], newMapping()
	m.hasDeclaredNames = true
	m.Table = cmp.Or(t.getProperty("hbase.table.name"), strings.TrimPrefix(strings.ToLower(t.name), "default."))
	for _, step := range []func(*createTable) (int, error){m.readProperties, m.readColumns} {
		if line, err := step(t); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
	return m, nil
}

func (m *Mapping) readColumns(t *createTable) (line int, err error) {
	line = t.properties[mappingProperty].line
	matchesPrefixes := !strings.EqualFold(t.getProperty(mappingProperty+".regex.matching"), "false")
	var columns []column
	var options [][]string
	for _, entry := range splitList(t.getProperty(mappingProperty)) {
		c, option, err := parseHiveEntry(entry, matchesPrefixes)
		if err != nil {
			return line, err
		}
		c.hidePrefix = t.isSet(mappingProperty + ".prefix.hide")
		columns = append(columns, c)
		options = append(options, option)
	}
	if err := m.setColumns(columns); err != nil {
		return line, err
	}
	if len(options) < len(m.columns) {
		options = slices.Insert(options, 0, nil)
	}
	if len(m.columns) != len(t.columns) {
		return line, diag.Errorf("the table has %d columns, but %s has %d, counting the key",
			len(t.columns), mappingProperty, len(m.columns)).
			WithHint("give each column one entry")
	}
	seenNames := map[string]bool{"": true}
	for i, declaredColumn := range t.columns {
		lowercaseName := strings.ToLower(strings.TrimSpace(declaredColumn.name))
		err := m.columns[i].setType(declaredColumn.hiveType, options[i], t.getProperty(storageProperty) == "binary")
		if seenNames[lowercaseName] {
			err = errors.New("its name is empty or a duplicate")
		}
		if err != nil {
			return declaredColumn.line, fmt.Errorf("column %q: %w", declaredColumn.name, err)
		}
		m.columns[i].name = declaredColumn.name
		seenNames[lowercaseName] = true
	}
	return 0, nil
}

// complexTypes are stored as the same delimited text that Hive's text files hold.
var complexTypes = []string{"array", "map", "struct", "uniontype"}

func (c *column) setType(t hiveType, options []string, binaryByDefault bool) error {
	names := []string{t.typeName}
	if c.role == familyRole {
		names = []string{t.key, t.value}
		if t.key == "" {
			return diag.Errorf("it maps to the entire family %q, so it must be a MAP", c.family).
				WithHint("name a qualifier in its mapping, or change its type")
		}
		if slices.Contains(complexTypes, t.value) {
			return diag.Errorf("the values of a family map must be of a primitive type, got %q", t.value).
				WithHint("write a script for this table")
		}
	}
	if len(options) > len(names) && t.typeName != "map" {
		return diag.Errorf("only a MAP takes two storage options").
			WithHint("write #b or #s after its mapping")
	}
	if c.role != familyRole && slices.Contains(complexTypes, t.typeName) {
		c.nestedType, _ = hivetype.Parse(t.fullName) // nil for a UNIONTYPE, which requires text input
	}
	for i, columnStorage := range c.listStorages() {
		kind, isKnown := kindByHiveType[names[i]]
		if !isKnown && !slices.Contains(complexTypes, names[i]) {
			return fmt.Errorf("unknown Hive type %q", names[i])
		}
		option := "-"
		if options != nil {
			option = options[i]
		}
		binary, ok := isBinary(option, binaryByDefault)
		if !ok {
			return diag.Errorf("unknown storage option %q", option).WithHint("use #b, #s or #-")
		}
		*columnStorage = (storage{kind, binary && kind != "" && c.role != timestampRole})
		if columnStorage.binary && !columnStorage.hasBinaryForm() {
			return diag.Errorf("Hive has no binary form for a %s", kind).
				WithHint("add #s to its mapping")
		}
	}
	if c.role == timestampRole && c.value.kind != "bigint" && c.value.kind != "timestamp" {
		return fmt.Errorf(":timestamp must be a BIGINT or a TIMESTAMP, got %q", t.typeName)
	}
	return nil
}
