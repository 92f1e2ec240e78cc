package parquet

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"regexp"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
)

// FormatName is the value of input.format for Parquet, and the ID of its Format.
const FormatName = "parquet"

// magicPattern includes the control character that starts a Thrift struct, since text may start with PAR1.
var magicPattern = regexp.MustCompile(`^PAR1[\x00\x15-\x1f]`)

type parquetFormat struct {
	options source.Options
	budget  *Budget // shared by all Reads
}

// NewFormat returns the Format of Parquet. The State of its Parts is a Part. It is not a fileformat.Divider, because
// Plan divides a file by its row groups.
func NewFormat(options source.Options) fileformat.Format {
	return &parquetFormat{options: options, budget: NewBudget(options.MemoryLimit)}
}

// Describe implements fileformat.Format.
func (f *parquetFormat) Describe() fileformat.Descriptor {
	return fileformat.Descriptor{
		ID:                FormatName,
		Title:             "Parquet",
		Names:             []string{FormatName},
		Extensions:        map[string]string{".parquet": FormatName, ".parq": FormatName, ".pq": FormatName},
		MatchMagic:        magicPattern.MatchString,
		NeedsRandomAccess: true,
	}
}

// Plan implements fileformat.Format.
func (f *parquetFormat) Plan(_ context.Context, file *fileformat.File) ([]fileformat.Part, error) {
	ranges, err := Plan(file.FS, file.Path, f.options)
	if err != nil {
		return nil, err
	}
	parts := make([]fileformat.Part, len(ranges))
	for i := range ranges {
		parts[i].Bytes = ranges[i].Bytes
		if parts[i].State, err = json.Marshal(&ranges[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// Read implements fileformat.Format.
func (f *parquetFormat) Read(
	ctx context.Context,
	file *fileformat.File,
	part fileformat.Part,
	yield func(source.Batch) error,
) error {
	var groupRange Part
	if err := json.Unmarshal(part.State, &groupRange); err != nil {
		return fmt.Errorf("%s: invalid split state: %w", file.Path, err)
	}
	groupRange.Seed = file.Seed
	var constants []Constant
	for _, c := range file.Partition {
		constants = append(constants, Constant{Name: c.Name, Value: c.Field(f.options.KeepNull)})
	}
	return Read(ctx, file.FS, file.Path, groupRange, constants, f.options, f.budget, yield)
}
