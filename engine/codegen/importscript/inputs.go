package importscript

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// ReadHive is ParseHive for a local file.
func ReadHive(path string) (*Mapping, error) {
	ddl, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Wrap(err).
			WithHint("pass --hive the file that contains the CREATE TABLE")
	}
	if ddl, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), ddl); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m, err := ParseHive(path, string(ddl))
	if err != nil {
		return nil, err
	}
	m.DDL = string(ddl)
	return m, nil
}

// DetectFormats returns the formats of inputs for GenerateScript, and marks the columns that their files lack. It
// returns an error if a Parquet file has more columns than the mapping.
func (m *Mapping) DetectFormats(
	ctx context.Context,
	registry *input.Registry,
	inputs []string,
	flags stdlib.Input,
) (formats []string, err error) {
	fsys := registry.Files()
	var paths []string
	for _, argument := range inputs {
		switch provider := registry.FindProvider(argument); {
		case provider.IsFiles():
			paths = append(paths, argument)
		case provider.DetectOriginalFormat != nil:
			format, err := provider.DetectOriginalFormat(ctx, registry.Environment, argument)
			if err != nil {
				return nil, err
			}
			formats = append(formats, format)
		default:
			return nil, diag.Errorf("%s: import reads files, not tables", argument).
				WithHint("use hferry run, with @copy-table or a script")
		}
	}
	splits, err := file.New(fsys, nil, source.Options{Format: flags.Format}).Plan(ctx, paths)
	for _, split := range splits {
		columnCount := countParquetColumns(split)
		if columnCount > len(m.columns) && !m.hasDeclaredNames &&
			flags.Columns == nil {
			return nil, diag.Errorf("%s: %d columns, but the mapping has %d, counting the key",
				split.Name, columnCount, len(m.columns)).
				WithHint("map them all, or name those to read with --columns")
		}
		// Hive may write empty files in a table of any format.
		if split.Bytes > 0 || file.IsStream(split) || file.GetFormatName(split) != "" {
			formats = append(formats, file.GetFormatName(split))
		}
	}
	if flags.Format != "" {
		formats = []string{flags.Format}
	}
	if err != nil || !m.hasDeclaredNames {
		return formats, err
	}
	if err := m.markAddedColumns(fsys, splits); err != nil {
		return nil, err
	}
	return formats, m.markPartitionColumns(ctx, fsys, splits, m.buildTextInput(flags, formats))
}
