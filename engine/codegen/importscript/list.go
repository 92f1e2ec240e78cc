package importscript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// Parse parses a column list in the syntax of ImportTsv, Hive or Pig.
func Parse(list string) (*Mapping, error) {
	m := newMapping()
	entries := splitList(list)
	parseEntry := m.parseUntyped
	isImportTsvRole := func(entry string) bool {
		_, ok := importTsvRoles[entry]
		return ok
	}
	hasNoColon := func(word string) bool { return !strings.Contains(word, ":") }
	words := strings.Fields(strings.Join(entries, " "))
	if slices.ContainsFunc(entries, isImportTsvRole) {
		parseEntry = m.parseImportTsv
	} else if !slices.ContainsFunc(words, hasNoColon) {
		entries = words // Pig also accepts spaces as entry separators
	}
	columns := make([]column, len(entries))
	for i, entry := range entries {
		var err error
		if columns[i], err = parseEntry(entry); err != nil {
			return nil, fmt.Errorf("entry %d of the mapping: %w", i+1, err)
		}
	}
	if err := m.setColumns(columns); err != nil {
		return nil, fmt.Errorf("the mapping: %w", err)
	}
	m.generateNames()
	return m, nil
}

func splitList(list string) []string {
	entries := strings.Split(list, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return entries
}

var importTsvRoles = map[string]role{
	"HBASE_ROW_KEY": keyRole, "HBASE_TS_KEY": timestampRole, "HBASE_CELL_TTL": ttlRole,
	"HBASE_ATTRIBUTES_KEY": ignoredRole, // ImportTsv's default mapper ignores this field
}

func (m *Mapping) parseImportTsv(entry string) (column, error) {
	if role, ok := importTsvRoles[entry]; ok {
		return column{role: role}, nil
	}
	family, qualifier, hasQualifier := strings.Cut(entry, ":")
	switch {
	case entry == "HBASE_CELL_VISIBILITY":
		return column{}, diag.Errorf("hferry does not write visibility labels, and without them anyone could read "+
			"the cells").
			WithHint("use ImportTsv for data that has %s", entry)
	case !hasQualifier && strings.HasPrefix(strings.ToUpper(entry), "HBASE_"):
		return column{}, diag.Errorf("%q is unknown", entry).
			WithHint("use HBASE_ROW_KEY, HBASE_TS_KEY or HBASE_CELL_TTL, with commas between the entries")
	case strings.Contains(qualifier, "#"):
		m.Notes = append(m.Notes, fmt.Sprintf("in ImportTsv's list, %q is the whole qualifier; for Hive's meaning "+
			"of #, write :key instead of HBASE_ROW_KEY", qualifier))
	}
	return column{family: family, qualifier: qualifier}, nil
}

// parseHiveEntry parses an entry of hbase.columns.mapping, and returns the options after its # separately.
func parseHiveEntry(entry string, matchesPrefixes bool) (c column, options []string, err error) {
	columnName, suffix, hasSuffix := strings.Cut(entry, "#")
	if hasSuffix {
		options = strings.Split(suffix, ":")
	}
	var hasColon bool
	c.family, c.qualifier, hasColon = strings.Cut(columnName, ":")
	switch {
	case columnName == ":key":
		c = column{role: keyRole}
	case columnName == ":timestamp":
		c = column{role: timestampRole}
	case !hasColon:
		err = diag.Errorf("%q names no column", entry).
			WithHint("write family:qualifier, or :key or HBASE_ROW_KEY for the row key")
	case c.qualifier == "" || matchesPrefixes && strings.HasSuffix(c.qualifier, ".*"):
		c.role = familyRole
		c.qualifier = strings.TrimSuffix(c.qualifier, ".*")
	}
	mayBeMap := c.role == cellRole && len(options) == 2 // in one cell, which requires a DDL
	if err == nil && hasSuffix && len(options) != len(c.listStorages()) && !mayBeMap {
		err = newOptionCountError(entry)
	}
	return c, options, err
}

func newOptionCountError(entry string) error {
	return diag.Errorf("%q has the wrong number of options", entry).
		WithHint("write #b or #s after a column, and one for keys and one for values, as in #s:b, after a whole family")
}

// listStorages returns the storages that the options after a # apply to, in order.
func (c *column) listStorages() []*storage {
	if c.role == familyRole {
		return []*storage{&c.mapKey, &c.value}
	}
	return []*storage{&c.value}
}

// isBinary parses a Hive storage option: a prefix of "binary" or "string", or "-" for byDefault.
func isBinary(option string, byDefault bool) (binary, ok bool) {
	switch option {
	case "-":
		return byDefault, true
	case "":
		return false, false
	}
	binary = strings.HasPrefix("binary", option)
	return binary, binary || strings.HasPrefix("string", option)
}

// parseUntyped parses a Hive or Pig entry whose type no DDL declares.
func (m *Mapping) parseUntyped(entry string) (column, error) {
	c, options, err := parseHiveEntry(entry, true)
	if err != nil {
		return c, err
	}
	if len(options) > len(c.listStorages()) {
		return c, newOptionCountError(entry)
	}
	if c.role == cellRole && strings.HasSuffix(c.qualifier, "*") && options == nil {
		c.role = familyRole
		c.qualifier = strings.TrimSuffix(c.qualifier, "*")
		c.pigMap = true
	}
	for i, option := range options {
		columnStorage := c.listStorages()[i]
		binary, ok := isBinary(option, false)
		kind := cmp.Or(kindByHiveType[option], map[string]string{"long": "bigint", "short": "smallint"}[option])
		switch {
		case binary:
			*columnStorage = storage{"bigint", true}
			m.Notes = append(m.Notes, fmt.Sprintf("%q has no type, so it is stored as an 8-byte long; for another, "+
				"write #int, #double and so on, or use --hive", entry))
		case ok:
		case kind != "" && storage{kind: kind}.hasBinaryForm():
			*columnStorage = storage{kind, true}
		default:
			return c, diag.Errorf("%q has an unknown option", entry).
				WithHint("use #s, #b, #tinyint, #smallint, #int, #bigint, #float, #double or #boolean")
		}
	}
	return c, nil
}

// generateNames assigns each field a readable name that is unique ignoring case and surrounding spaces.
func (m *Mapping) generateNames() {
	usedNames := map[string]bool{"": true}
	for i := range m.columns {
		c := &m.columns[i]
		names := []string{c.qualifier, c.family + ":" + c.qualifier}
		switch c.role {
		case keyRole, timestampRole, ttlRole, ignoredRole:
			names = []string{
				map[role]string{keyRole: "key", timestampRole: "ts", ttlRole: "ttl", ignoredRole: "attributes"}[c.role],
			}
		case familyRole:
			names[0] = c.family
		}
		for n := 0; c.name == ""; n++ {
			name := fmt.Sprintf("field%d", i+1+n-len(names))
			if n < len(names) {
				name = strings.TrimSpace(names[n])
			}
			if lowercaseName := strings.ToLower(name); !usedNames[lowercaseName] {
				c.name, usedNames[lowercaseName] = name, true
			}
		}
	}
}
