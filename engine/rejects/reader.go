package rejects

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/source/file/text"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// Scheme starts an input that is a rejects file.
const Scheme = "rejects:"

type replaySource struct {
	files   *file.Reader
	options source.Options
}

// New returns the Source for rejects:FILE. Its rows have their original source and line.
//
// An entry's row takes precedence. Its raw text is parsed again, with the current options, if it has no row or if
// only the text was edited. If both were edited and now differ, the job fails.
func New(fsys vfs.FS, options source.Options) source.Source {
	entries := source.Options{Format: text.JSONL, SplitBytes: options.SplitBytes}
	return &replaySource{file.New(fsys, nil, entries), options}
}

func (r *replaySource) Plan(ctx context.Context, inputs []string) ([]source.Split, error) {
	paths := make([]string, len(inputs))
	for i, input := range inputs {
		paths[i] = strings.TrimPrefix(input, Scheme)
		if paths[i] == "" || paths[i] == file.Stdin {
			return nil, diag.Errorf("%s: the argument has no file path", input).WithHint("write %sFILE", Scheme)
		}
	}
	splits, err := r.files.Plan(ctx, paths)
	for i := range splits {
		splits[i].Input = Scheme + splits[i].Input
	}
	return splits, err
}

func (r *replaySource) Read(ctx context.Context, split source.Split, yield func(source.Batch) error) error {
	return r.files.Read(ctx, split, func(entries source.Batch) error {
		return yield(&replayBatch{Batch: entries, options: &r.options})
	})
}

// A replayBatch converts entries to the rows that they store.
type replayBatch struct {
	source.Batch
	options  *source.Options
	builders map[string]*rowBuilder // by input name
}

// A rowBuilder creates the rows of one input, with that input's settings.
type rowBuilder struct {
	reparser text.Reparser
	records  text.Records
	header   *lua.Header
}

// getBuilder returns an error if the script has named inputs, and inputName is not one of them.
func (b *replayBatch) getBuilder(inputName string) (*rowBuilder, error) {
	if builder := b.builders[inputName]; builder != nil {
		return builder, nil
	}
	if _, isDeclared := b.options.NamedInputs[inputName]; !isDeclared && b.options.NamedInputs != nil {
		if inputName == "" {
			return nil, diag.Errorf("the entry has no input name, and the script has only named inputs").
				WithHint("write NAME=%sFILE", Scheme)
		}
		return nil, diag.Errorf("the entry is from the input %q, which the script's `inputs` lacks", inputName).
			WithHint("add it to `inputs`, or change hferry.input in the entry")
	}
	if b.builders == nil {
		b.builders = map[string]*rowBuilder{}
	}
	b.builders[inputName] = &rowBuilder{reparser: text.Reparser{Input: b.options.SelectInput(inputName).Input}}
	return b.builders[inputName], nil
}

func (b *replayBatch) ForEachRow(visit func(*source.Row) error) error {
	return b.Batch.ForEachRow(func(entry *source.Row) error {
		row, err := b.restoreRow(entry)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", entry.Source, entry.Line, err)
		}
		return visit(&row)
	})
}

func (b *replayBatch) restoreRow(entry *source.Row) (row source.Row, err error) {
	if entry.ParseError != nil {
		return row, entry.ParseError
	}
	decodeMember := func(key string, null lua.Field) lua.Field {
		value, _ := entry.Record.Field(key)
		if value.Kind != lua.Nil && err == nil {
			value, err = decodeValue(value, null)
		}
		return value
	}
	var null lua.Field
	origin := decodeMember("source", null)
	line := decodeMember("line", null)
	raw := decodeMember("raw", null)
	meta := decodeMember("hferry", null)
	switch {
	case err != nil:
		return row, err
	case origin.Kind != lua.String || line.Kind != lua.Number || raw.Kind != lua.String && raw.Kind != lua.Nil:
		return row, diag.Errorf("invalid rejects entry: it needs `source`, `line`, and `raw` or `row`").
			WithHint("omit %s to read ordinary JSON Lines", Scheme)
	case getMember(meta, "version").Number > formatVersion:
		return row, diag.Errorf("unsupported rejects file version %v", getMember(meta, "version").Number).
			WithHint("upgrade hferry")
	}
	inputName := cmp.Or(getMember(meta, "input").Text, b.options.InputName)
	builder, err := b.getBuilder(inputName)
	if err != nil {
		return row, err
	}
	if builder.reparser.Input.KeepNull {
		null.Kind = lua.Null
	}
	values := decodeMember("row", null)
	if err != nil {
		return row, err
	}
	if row, err = builder.buildRow(raw.Text, values, meta); err != nil {
		return row, err
	}
	row.InputName = inputName
	row.Source = origin.Text
	row.Line = int64(line.Number)
	if row.Seed, err = strconv.ParseUint(getMember(meta, "seed").Text, 10, 64); err != nil {
		row.Seed = entry.Seed
	}
	return row, nil
}

// buildRow creates the row from an entry's values or its raw text.
func (b *rowBuilder) buildRow(raw string, values, meta lua.Field) (source.Row, error) {
	var layout string
	if value := getMember(meta, "layout"); value.Kind != lua.Nil {
		layout = string(appendValue(nil, value))
	}
	isEdited := func(key string, contents []byte) bool {
		return getMember(meta, key).Number != float64(crc32.ChecksumIEEE(contents))
	}
	if values.Kind == lua.Nil {
		if layout == "" {
			return source.Row{}, diag.Errorf("the entry has no `row`, and no layout by which to parse its `raw`").
				WithHint("add a `row`, or remove the line")
		}
		return b.reparser.Parse(raw, layout)
	}
	if layout == "" || raw == "" || !isEdited("raw_crc", []byte(raw)) {
		row, err := b.buildRowFromValues(values, getMember(meta, "kind").Text)
		row.Raw = raw
		row.Layout = layout
		return row, err
	}
	row, err := b.reparser.Parse(raw, layout)
	if encoded := appendValue(nil, values); err == nil && isEdited("row_crc", encoded) {
		if _, parsed := getRowValues(&row); !bytes.Equal(appendValue(nil, parsed), encoded) {
			err = diag.Errorf("both `raw` and `row` were edited, and they differ").
				WithHint("set the incorrect one to null")
		}
	}
	return row, err
}

func (b *rowBuilder) buildRowFromValues(values lua.Field, kind string) (row source.Row, err error) {
	if values.Kind != lua.Map ||
		slices.ContainsFunc(values.Nested.Keys, func(key lua.Field) bool { return key.Kind != lua.String }) {
		return row, fmt.Errorf("`row` must be an object or null, got %.40q", appendValue(nil, values))
	}
	switch kind {
	case kindCells:
		row.Record, err = decodeCellRow(values)
	case kindColumns:
		keys := values.Nested.Keys
		if b.header == nil ||
			!slices.EqualFunc(b.header.Names, keys, func(name string, key lua.Field) bool { return name == key.Text }) {
			b.header = &lua.Header{}
			for _, key := range keys {
				b.header.Names = append(b.header.Names, key.Text)
			}
		}
		row.Header = b.header
		row.Fields = values.Nested.Values
	default:
		row.Record = b.records.New(values.Nested)
	}
	return row, err
}
