// Package parquet reads Parquet files as rows.
//
// Each projected column has a goroutine, which reads one page at a time and decodes it into segments. Read groups the
// segments into Batches, and the workers assemble the rows. One row group can therefore use many cores, and memory use
// depends on the page size, not the row group size. A Budget bounds it.
//
// Arrow parses the footer and the schema, and decompresses and decodes values. Page headers, levels, dictionary indices
// and plain strings are parsed here, because Arrow's page reader verifies no CRC and supports neither LZ4 nor
// BYTE_STREAM_SPLIT, and its column reader never returns when a run of levels or indices is truncated.
package parquet

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

const (
	minPartBytes = 4 << 20
	// Each Part parses the footer again, so a Part must be this many times larger to amortize the cost.
	minPartToFooterRatio = 200
	maxBatchRows         = 8192
)

// A Part is the row groups from First up to, but not including, End.
type Part struct {
	First int   `json:"first"`
	End   int   `json:"end"`
	Bytes int64 `json:"bytes"`
	// Footer is the CRC-32 of the footer, by which Read detects a file that changed after Plan.
	Footer uint32 `json:"footer"`
	// Columns is the number of top-level columns in the file.
	Columns int `json:"columns"`
	// Seed is set by the caller. A row's seed is Seed plus its row number in the file.
	Seed uint64 `json:"-"`
}

// A Constant is a column with one value for the entire file. A stored column of the same name takes precedence.
type Constant struct {
	Name  string
	Value lua.Field
}

// Plan divides a file into one or more Parts.
func Plan(fsys vfs.FS, path string, opts source.Options) ([]Part, error) {
	file, err := openParquetFile(fsys, path, NewBudget(opts.MemoryLimit))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	targetBytes := max(opts.SplitBytes, file.footerBytes*minPartToFooterRatio)
	if opts.SplitBytes == 0 {
		targetBytes = max(targetBytes, minPartBytes)
	}
	parts := []Part{{Footer: file.footerCRC}}
	for i, group := range file.groups {
		if parts[len(parts)-1].Bytes >= targetBytes {
			parts = append(parts, Part{First: i, Footer: file.footerCRC})
		}
		last := &parts[len(parts)-1]
		last.Columns = file.root.NumFields()
		last.End = i + 1
		last.Bytes += group.byteCount
	}
	return parts, nil
}

// ReadColumnNames returns the names of a file's top-level columns.
func ReadColumnNames(fsys vfs.FS, path string) ([]string, error) {
	file, err := openParquetFile(fsys, path, NewBudget(0))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names := make([]string, file.root.NumFields())
	for i := range names {
		names[i] = file.root.Field(i).Name()
	}
	return names, nil
}

// Read yields the rows of part. Their Header is complete, but a column that the script does not use is nil.
func Read(ctx context.Context, fsys vfs.FS, path string, part Part, constants []Constant, opts source.Options,
	budget *Budget, yield func(source.Batch) error) error {
	file, err := openParquetFile(fsys, path, budget)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.footerCRC != part.Footer {
		return diag.Errorf("%s: the file changed while the job ran", path).
			WithHint("run the job again when its writer has finished")
	}
	layout, err := newLayout(file, constants, opts)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	layout.path, layout.seed = path, part.Seed
	groups := file.groups[part.First:part.End]
	pageBytes, rowBytes := estimateReadBytes(groups, layout.leaves)
	layout.isExclusive = rowBytes > largeBatchBytes
	if layout.isExclusive {
		if err := source.AwaitMemory(ctx, math.MaxInt); err != nil {
			return err
		}
	}
	release, err := budget.admitReader(ctx, len(layout.leaves), pageBytes+rowBytes)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer release()
	for _, group := range groups {
		reader := &groupReader{file: file, layout: layout, budget: budget}
		if err := reader.readGroup(ctx, &group, opts.TempDirectory, yield); err != nil {
			return err
		}
	}
	return nil
}

// A groupReader holds the state that the columns of one row group share.
type groupReader struct {
	file   *parquetFile
	layout *layout
	budget *Budget
	spill  spillFile
}

func (r *groupReader) readGroup(ctx context.Context, group *rowGroup, tempDir string,
	yield func(source.Batch) error) error {
	space := scratch.Space{Dir: tempDir}
	defer space.Close()
	r.spill.file = space.NewFile(0)
	layout := r.layout
	columns := make([]*column, len(layout.leaves))
	ctx, cancel := context.WithCancel(ctx)
	var decoders sync.WaitGroup
	for i, leaf := range layout.leaves {
		columns[i] = &column{leaf: leaf, group: r, chunk: &group.chunks[leaf.index], decoded: make(chan *segment, 1)}
		decoders.Go(func() { columns[i].decodeChunk(ctx) })
	}
	defer func() {
		cancel()
		decoders.Wait()
		for _, c := range columns {
			r.budget.release(c.reservedBytes)
		}
	}()
	var readRowCount, reportedBytes int64
	for readRowCount < group.rowCount {
		nextBatch := newBatch(layout, group.firstRow+readRowCount)
		failedLeaf, err := nextBatch.takeRows(columns, int(min(group.rowCount-readRowCount, maxBatchRows)), r.budget)
		readRowCount += int64(nextBatch.rowCount)
		if err == nil && readRowCount == group.rowCount {
			failedLeaf, err = checkColumnsExhausted(columns)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return layout.wrapColumnError(failedLeaf.path, group.firstRow+min(readRowCount+1, group.rowCount), err)
		}
		cumulativeBytes := int64(float64(group.byteCount) * (float64(readRowCount) / float64(group.rowCount)))
		nextBatch.size = cumulativeBytes - reportedBytes
		reportedBytes = cumulativeBytes
		if err := r.yieldBatch(ctx, nextBatch, yield); err != nil {
			return err
		}
	}
	return nil
}

// yieldBatch yields b. A large Batch holds a reservation until it has been visited, and if none is available, the
// reader waits for the visit.
func (r *groupReader) yieldBatch(ctx context.Context, b *batch, yield func(source.Batch) error) error {
	if b.memoryBytes <= largeBatchBytes {
		return yield(b)
	}
	if r.budget.tryReserve(b.memoryBytes) {
		b.onVisited = func() { r.budget.release(b.memoryBytes) }
		return yield(b)
	}
	visited := make(chan struct{})
	b.onVisited = func() { close(visited) }
	if err := yield(b); err != nil {
		return err
	}
	select {
	case <-visited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func checkColumnsExhausted(columns []*column) (*leaf, error) {
	for _, c := range columns {
		hasMore, err := c.advanceSegment()
		if hasMore {
			err = newCorruptionError("the column has more rows than the footer declares")
		}
		if err != nil {
			return c.leaf, err
		}
	}
	return nil, nil
}

func newCorruptionError(format string, args ...any) error {
	return diag.Errorf("the file is corrupt: "+format, args...).WithHint("copy or write it again")
}

func newUnsupportedError(feature string) error {
	return diag.Errorf("%s is not supported", feature).WithHint("write the file again without it")
}

// recoverPanic, when deferred, converts Arrow's panic on invalid input to a corruption error in *err.
func recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = newCorruptionError("%v", cause)
	}
}
