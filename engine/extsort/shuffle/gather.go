package shuffle

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/vfs"
)

// maxOpenFiles limits the files that a worker reads concurrently. Each uses a connection and a DataNode thread.
const maxOpenFiles = 32

// A Gatherer opens a key range of shuffle Runs for merging.
type Gatherer struct {
	Files   vfs.FS
	Scratch *scratch.Space
	Now     int64
	Workers int
	// Memory is the byte limit of one merge.
	Memory int64

	openFiles []io.Closer
}

// Gather returns runs that contain all records of shuffleRuns within keys, and possibly adjacent ones. Runs that fit
// within maxOpenFiles and Memory are read in place. Otherwise they are first combined on the local disk.
// Run.Overwritten counts only the cells that this combination drops.
func (g *Gatherer) Gather(ctx context.Context, shuffleRuns []Run, keys extsort.Range) ([]*extsort.Run, error) {
	var requiredMemory int64
	for _, run := range shuffleRuns {
		requiredMemory += run.Metadata.MergeMemory()
	}
	if len(shuffleRuns)+len(g.openFiles) <= maxOpenFiles && requiredMemory <= g.Memory {
		return g.openRanges(shuffleRuns, keys, &g.openFiles)
	}

	groups := g.groupRuns(shuffleRuns)
	runs := make([]*extsort.Run, len(groups))
	tasks, groupCtx := errgroup.WithContext(ctx)
	tasks.SetLimit(g.Workers)
	for i, group := range groups {
		tasks.Go(func() (err error) {
			runs[i], err = g.fetchRange(groupCtx, group, keys)
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run *extsort.Run) bool { return run == nil })
	return extsort.CompactRuns(ctx, runs, g.Now, g.Memory, g.Workers, g.Scratch)
}

func (g *Gatherer) groupRuns(shuffleRuns []Run) (groups [][]Run) {
	for len(shuffleRuns) > 0 {
		runCount := 1
		groupMemory := shuffleRuns[0].Metadata.MergeMemory()
		for ; runCount < min(len(shuffleRuns), maxOpenFiles) &&
			groupMemory+shuffleRuns[runCount].Metadata.MergeMemory() <= g.Memory; runCount++ {
			groupMemory += shuffleRuns[runCount].Metadata.MergeMemory()
		}
		groups = append(groups, shuffleRuns[:runCount])
		shuffleRuns = shuffleRuns[runCount:]
	}
	return groups
}

// fetchRange combines the records of shuffleRuns within keys into a scratch file. It returns nil if there are none.
func (g *Gatherer) fetchRange(ctx context.Context, shuffleRuns []Run, keys extsort.Range) (*extsort.Run, error) {
	var openedFiles []io.Closer
	defer func() { closeAll(openedFiles) }()
	runs, err := g.openRanges(shuffleRuns, keys, &openedFiles)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	scratchFile := g.Scratch.NewFile(0)
	run, err := extsort.CombineRuns(ctx, runs, keys, g.Now, scratchFile, 0)
	if err != nil || len(run.Index) == 0 {
		return nil, err
	}
	run.Data = scratchFile
	return run, nil
}

// Close closes the files of the runs that Gather has returned.
func (g *Gatherer) Close() {
	closeAll(g.openFiles)
	g.openFiles = nil
}

func closeAll(openedFiles []io.Closer) {
	for _, file := range openedFiles {
		_ = file.Close() // the file is read-only, so a Close error loses no data
	}
}

func (g *Gatherer) openRanges(
	shuffleRuns []Run,
	keys extsort.Range,
	openedFiles *[]io.Closer,
) (runs []*extsort.Run, err error) {
	for _, run := range shuffleRuns {
		if bytes.Compare(run.Metadata.LastKey, keys.Start) < 0 {
			continue
		}
		file, err := g.Files.Open(run.Index.Path)
		if err != nil {
			return nil, err
		}
		*openedFiles = append(*openedFiles, file)
		rangeRun, err := run.openRange(file, keys)
		if err != nil {
			return nil, fmt.Errorf("reading the index of %s: %w", run.Index.Path, err)
		}
		if len(rangeRun.Index) > 0 {
			runs = append(runs, rangeRun)
		}
	}
	return runs, nil
}

// openRange returns the part of r that covers keys. It reads only the index blocks for that range.
func (r Run) openRange(file io.ReaderAt, keys extsort.Range) (*extsort.Run, error) {
	run := r.Metadata
	run.Data = file
	run.Overwritten = 0
	topIndex, err := readIndexEntries(file, r.Index.Offset, r.Index.Offset+r.Index.Size)
	if err != nil {
		return nil, err
	}
	from, to := findIndexRange(topIndex, keys)
	topIndex = append(topIndex, extsort.IndexEntry{Offset: r.Index.Offset})
	// the block at index `to` starts with the first entry after keys
	for i := from; i <= to && i+1 < len(topIndex); i++ {
		block, err := readIndexEntries(file, topIndex[i].Offset, topIndex[i+1].Offset)
		if err != nil {
			return nil, err
		}
		run.Index = append(run.Index, block...)
	}
	from, to = findIndexRange(run.Index, keys)
	if to < len(run.Index) {
		run.End = run.Index[to].Offset
	}
	run.Index = run.Index[from:to]
	return &run, nil
}

// findIndexRange returns the index of the last entry before keys, or 0, and that of the first entry after keys.
func findIndexRange(entries []extsort.IndexEntry, keys extsort.Range) (from, to int) {
	searchIndex := func(key []byte) int {
		return sort.Search(len(entries), func(i int) bool { return bytes.Compare(entries[i].Key, key) >= 0 })
	}
	to = len(entries)
	if len(keys.Stop) > 0 {
		to = searchIndex(keys.Stop)
	}
	return max(searchIndex(keys.Start)-1, 0), to
}

func readIndexEntries(file io.ReaderAt, from, to int64) (entries []extsort.IndexEntry, err error) {
	data := make([]byte, to-from)
	if runCount, err := file.ReadAt(data, from); runCount < len(data) {
		return nil, err
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&entries)
	return entries, err
}
