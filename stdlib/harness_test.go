package stdlib

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A recordingHost is a Host that records its calls: one line for each cell, emitted row, count or log line.
type recordingHost struct {
	Host
	lines       []string
	injectedErr error
}

func (r *recordingHost) Mutate(m *Mutation) error {
	columns := slices.Clone(m.Columns)
	slices.SortStableFunc(columns, func(a, b Column) int { return strings.Compare(a.Qualifier, b.Qualifier) })
	for _, column := range columns {
		line := fmt.Sprintf("%s %s %s:%s=%s", m.Type, m.Key, m.Family, column.Qualifier, column.Value)
		if m.HasTimestamp {
			line += fmt.Sprintf(" @%d", m.Timestamp)
		}
		if ttl, ok := (&hfile.Cell{Tags: m.Tags}).TTL(); ok {
			line += fmt.Sprintf(" ttl %d", ttl)
		}
		if m.Table != "" {
			line += " in " + m.Table
		}
		r.lines = append(r.lines, line)
	}
	return r.injectedErr
}

func (r *recordingHost) Emit(fields []lua.Field) error {
	line := []byte("emit")
	for _, field := range fields {
		var err error
		if line, err = lua.AppendJSON(append(line, ' '), field); err != nil {
			return err
		}
	}
	r.lines = append(r.lines, string(line))
	return r.injectedErr
}

func (r *recordingHost) Group(key string, _, _ []byte) error {
	r.lines = append(r.lines, "group "+key)
	return r.injectedErr
}

func (r *recordingHost) Get(_, key string, _ bool) (*CellRow, error) {
	if key != "old" {
		return nil, r.injectedErr
	}
	return &CellRow{Key: []byte(key), Cells: []hfile.Cell{newCell("f:a", 7, hfile.Put, "1")}}, r.injectedErr
}

func newCell(column string, timestamp int64, cellType hfile.Type, value string) hfile.Cell {
	family, qualifier, _ := strings.Cut(column, ":")
	return hfile.Cell{
		Family:    []byte(family),
		Qualifier: []byte(qualifier),
		Timestamp: timestamp,
		Type:      cellType,
		Value:     []byte(value),
	}
}

func (r *recordingHost) Count(name string, n float64) {
	r.lines = append(r.lines, fmt.Sprint("count ", name, " ", n))
}

func (r *recordingHost) Log(line string) { r.lines = append(r.lines, "log "+line) }

// formatOutput returns the log as print would have written it.
func (r *recordingHost) formatOutput() string {
	var out strings.Builder
	for _, line := range r.lines {
		out.WriteString(strings.TrimPrefix(line, "log ") + "\n")
	}
	return out.String()
}

func startScript(t testing.TB, config Config, host Host) (*VM, error) {
	if config.Name == "" {
		config.Name = "job.lua"
	}
	script, err := Compile(config)
	if err != nil {
		return nil, err
	}
	return script.Start(t.Context(), host)
}

// runLua runs plain Lua, and returns what it prints.
func runLua(t testing.TB, source string) (string, error) {
	host := &recordingHost{}
	_, err := startScript(t, Config{Source: source}, host)
	return host.formatOutput(), err
}

// buildCSVRows returns the rows of a file in.csv with the given header and lines.
func buildCSVRows(header string, lines ...string) []*lua.Row {
	rowHeader := &lua.Header{Names: strings.Split(header, ",")}
	var rows []*lua.Row
	for i, line := range lines {
		row := &lua.Row{Header: rowHeader, Source: "in.csv", Line: int64(i + 2), Seed: uint64(i)}
		for field := range strings.SplitSeq(line, ",") {
			row.Fields = append(row.Fields, lua.Field{Kind: lua.String, Text: field})
		}
		rows = append(rows, row)
	}
	return rows
}

// recordTranscript runs a job, and returns its Host calls and errors. A BadRow has the prefix "bad", and any other
// error "fatal".
func recordTranscript(t testing.TB, config Config, rows []*lua.Row) string {
	host := &recordingHost{}
	vm, err := startScript(t, config, host)
	for i := 0; err == nil && i < len(rows); i++ {
		err = vm.Map(rows[i])
		if badRow, ok := err.(*BadRow); ok { //nolint:errorlint // Map does not wrap it
			host.lines, err = append(host.lines, "bad "+diag.Render(badRow)), nil
		}
	}
	if err != nil {
		host.lines = append(host.lines, "fatal "+diag.Render(err))
	}
	return strings.Join(host.lines, "\n")
}

// runJob is recordTranscript, and checks that the transcript is identical with and without the optimiser.
func runJob(t testing.TB, config Config, rows ...*lua.Row) string {
	t.Helper()
	if rows == nil {
		rows = buildCSVRows("id,name", "1,Ann")
	}
	optimised := recordTranscript(t, config, rows)
	config.NoOptimise = true
	if unoptimised := recordTranscript(t, config, rows); unoptimised != optimised {
		t.Errorf("transcripts differ for script:\n%s\nwith the optimiser:\n%s\nwithout it:\n%s",
			config.Source, optimised, unoptimised)
	}
	return optimised
}

func wrapInMap(body string) string { return "function map(row) " + body + "\nend" }

func newLibraryFS(files map[string]string) fstest.MapFS {
	libraryFS := fstest.MapFS{}
	for name, source := range files {
		libraryFS[name] = &fstest.MapFile{Data: []byte(source)}
	}
	return libraryFS
}
