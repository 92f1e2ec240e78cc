package scripttest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/source/hfilescan"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A stubReader redirects a script's lookups and gets to their stubs, and never connects to a cluster.
type stubReader struct {
	cache *lookup.Cache
	file  *testFile
	// These map a name in the script to the argument of its stub, which is empty for a table without cells.
	lookups, tables map[string]string
}

func (s *stubReader) resolveLookup(path string) (string, error) {
	if stub, ok := s.lookups[path]; ok {
		return stub, nil
	}
	provider := s.file.inputs.FindProvider(path)
	if stub := s.tables[s.normalizeTableName(path)]; stub != "" && provider.LiveTable != nil {
		return stub, nil
	}
	if !provider.TakesPath || strings.Contains(path, "://") {
		return "", diag.Errorf("a test can't read %s", path).
			WithHint("add a stub: lookups = { [%q] = { { ... } } }", path)
	}
	return s.file.resolvePath(path), nil
}

// stubRowsName is the name of the file to which writeTextStub writes a list of rows.
const stubRowsName = "stub-rows.jsonl"

func (s *stubReader) Lookup(path string, options stdlib.LookupOptions) (stdlib.Lookup, error) {
	path, err := s.resolveLookup(path)
	if err != nil {
		return nil, err
	}
	if filepath.Base(path) == stubRowsName { // the test gave rows, not text in the format that options describes
		options.Input = stdlib.Input{KeepNull: options.KeepNull}
	}
	return s.cache.Lookup(path, options)
}

func (s *stubReader) Lines(path string) ([]string, error) {
	path, err := s.resolveLookup(path)
	if err != nil {
		return nil, err
	}
	return s.cache.Lines(path)
}

func (s *stubReader) ReadFile(path string) (string, error) {
	path, err := s.resolveLookup(path)
	if err != nil {
		return "", err
	}
	return s.cache.ReadFile(path)
}

func (s *stubReader) Get(table, key string, allVersions bool) (*stdlib.CellRow, error) {
	stub, ok := s.tables[s.normalizeTableName(table)]
	provider := s.file.inputs.FindProvider(table)
	switch {
	case !ok && provider.HasCells && provider.TakesPath:
		stub = s.file.resolvePath(table)
	case !ok:
		return nil, diag.Errorf("the table %q has no stub", table).
			WithHint(`give testing.run tables = { [%q] = { key = { ["f:q"] = "value" } } }`, table)
	case stub == "":
		return nil, nil
	}
	return s.cache.Get(stub, key, allVersions)
}

// normalizeTableName removes the prefix of a live table and the default namespace from name.
func (s *stubReader) normalizeTableName(name string) string {
	if provider := s.file.inputs.FindProvider(name); provider.LiveTable != nil {
		name = strings.TrimPrefix(name, provider.Prefix)
	}
	return strings.TrimPrefix(name, "default:")
}

// writeTextStub stores a file's text, a list of lines, or a list of rows, and returns the file's path.
func writeTextStub(parentDirectory, name string, content lua.Field) (string, error) {
	data := []byte(content.Text)
	// Keep the format's extension, and drop any compression extension, since the stub is not compressed.
	name = "text" + getFormatExtension(name)
	for _, item := range iterateEntries(content) {
		if !isTable(item) {
			data = append(append(data, formatText(item)...), '\n')
			continue
		}
		line, err := lua.AppendJSON(data, item)
		if err != nil {
			return "", err
		}
		name = stubRowsName
		data = append(line, '\n')
	}
	dir, err := os.MkdirTemp(parentDirectory, "")
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), data, 0o600)
}

func getFormatExtension(name string) string {
	for _, extension := range []string{".csv", ".tsv", ".jsonl"} {
		if strings.Contains(strings.ToLower(filepath.Base(name)), extension) {
			return extension
		}
	}
	return ""
}

// writeTableStub stores { key = { ["f:q"] = versions } } as HFiles, and returns them as an input, and their families.
func writeTableStub(
	parentDirectory string,
	rows lua.Field,
	jobTimestamp int64,
) (stub string, families []string, err error) {
	byFamily := map[string][]hfile.Cell{}
	for key, row := range iterateEntries(rows) {
		if !isTable(row) {
			return "", nil, diag.Errorf("the row %q is not a table", key).
				WithHint(`write { ["f:q"] = "value" }`)
		}
		for column, versions := range iterateEntries(row) {
			cells, err := parseVersions(key, column, versions, jobTimestamp)
			if err != nil {
				return "", nil, fmt.Errorf("row %q, column %q: %w", key, column, err)
			}
			for _, c := range cells {
				byFamily[string(c.Family)] = append(byFamily[string(c.Family)], c)
			}
		}
	}
	if len(byFamily) == 0 {
		return "", nil, nil
	}
	dir, err := os.MkdirTemp(parentDirectory, "")
	for family, cells := range byFamily {
		families = append(families, family)
		if err == nil {
			err = writeFamily(filepath.Join(dir, family), cells)
		}
	}
	return hfilescan.HFilesProvider.Prefix + dir, families, err
}

func writeFamily(dir string, cells []hfile.Cell) error {
	slices.SortFunc(cells, func(a, b hfile.Cell) int { return hfile.Compare(&a, &b) })
	var data bytes.Buffer
	writer, err := hfile.NewWriter(&data, hfile.WriterOptions{Tags: true})
	for i := 0; i < len(cells) && err == nil; i++ {
		err = writer.Append(&cells[i])
	}
	if err != nil {
		return err
	}
	return errors.Join(writer.Close(), os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "0"), data.Bytes(), 0o600))
}

var cellTypes = []hfile.Type{hfile.Put, hfile.Delete, hfile.DeleteColumn, hfile.DeleteFamily, hfile.DeleteFamilyVersion}

// parseVersions parses versions, which is a value or a list of { value, ts = ms, ttl = seconds, type = name }.
func parseVersions(key, column string, versions lua.Field, jobTimestamp int64) (cells []hfile.Cell, err error) {
	family, qualifier, ok := strings.Cut(column, ":")
	if !ok || family == "" || family[0] == '.' || strings.ContainsAny(family, `/\`) {
		return nil, diag.Errorf("%q is not a column name", column).WithHint(`write ["family:qualifier"]`)
	}
	// The default timestamp is one day before the job timestamp, so that the job's writes are newer.
	base := hfile.Cell{
		Row:       []byte(key),
		Family:    []byte(family),
		Qualifier: []byte(qualifier),
		Timestamp: max(jobTimestamp-24*3600*1000, 0),
		Type:      hfile.Put,
	}
	if !isTable(versions) {
		base.Value = []byte(formatText(versions))
		return []hfile.Cell{base}, nil
	}
	errInvalidVersions := diag.Errorf("invalid list of versions").
		WithHint(`write { { "new", ts = 20 }, { type = "DeleteColumn", ts = 10 } }`)
	for _, version := range iterateEntries(versions) {
		if !isTable(version) {
			return nil, errInvalidVersions
		}
		c := base
		for name, value := range iterateEntries(version) {
			text := formatText(value)
			number, err := strconv.ParseInt(text, 10, 64)
			typeIndex := slices.IndexFunc(cellTypes, func(t hfile.Type) bool { return t.String() == text })
			switch {
			case name == "1":
				c.Value = []byte(text)
			case name == "ts" && err == nil:
				c.Timestamp = number
			case name == "ttl" && err == nil:
				c.Tags = hfile.AppendTTLTag(nil, number*1000)
			case name == "type" && typeIndex >= 0:
				c.Type = cellTypes[typeIndex]
			default:
				return nil, errInvalidVersions
			}
		}
		cells = append(cells, c)
	}
	return cells, nil
}
