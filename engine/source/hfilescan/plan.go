package hfilescan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
)

const (
	// If Options.SplitBytes is 0, an input is divided into about targetSplitCount splits within these size limits.
	targetSplitCount = 256
	minSplitBytes    = 2 << 20
	maxSplitBytes    = 256 << 20

	// reopenBytes is the minimum size of a Split for each file that the next Split must reopen.
	reopenBytes = 256 << 10

	maxParallelOpens = 16
)

// A region is a key range, and the files that hold its rows. It is also the Detail of a Split.
type region struct {
	Bounds   hbase.KeyRange
	Families []visibility.Family
	Files    []*storeFile
}

// A storeFile is an HFile, or the half of one that a daughter region references.
type storeFile struct {
	Paths  []string // candidate paths: HBase archives files while they are read
	Size   int64
	Family string
	Rows   hbase.KeyRange
	Half   bool // set for a reference, so the file may extend past Rows

	// Of two cells with equal keys, precedence goes to the higher Layer, then the higher sequence id, then the later
	// file.
	Layer      int
	SequenceID int64
	Loaded     bool // set for a bulk-loaded file, so SequenceID applies to every cell

	isTopHalf    bool
	creationTime int64
	sections     []hfile.Section
}

var bulkLoadedName = regexp.MustCompile(`_SeqId_(\d+)_$`)

// readFileMetadata sets the row range, sequence id and sections of f. An empty file gets no sections.
func (t *baseSource) readFileMetadata(ctx context.Context, f *storeFile, splitBytes int64) error {
	file, err := openFile(ctx, t.fsys, f)
	if err != nil {
		return err
	}
	defer file.close()
	info := file.reader.Info()
	if info.Cells == 0 {
		return nil
	}
	f.Family = cmp.Or(f.Family, string(info.First.Family))
	f.creationTime = info.Created
	storedRows := hbase.KeyRange{Start: bytes.Clone(info.First.Row), Stop: hbase.KeyAfter(info.Last.Row)}
	rows := hbase.Ranges{f.Rows}.ClipTo(storedRows)
	if len(rows) == 0 {
		return nil
	}
	f.Rows = rows[0]
	f.setSequenceID(info)
	if f.sections, err = file.reader.Sections(min(splitBytes, f.Size) / 16); err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	// Drop the sections that end before f.Rows.
	firstIndex, _ := slices.BinarySearchFunc(
		f.sections,
		f.Rows.Start,
		func(section hfile.Section, row []byte) int { return bytes.Compare(section.Row, row) },
	)
	f.sections = f.sections[max(0, firstIndex-1):]
	return nil
}

// setSequenceID derives the sequence id from the HFile metadata, as HStoreFile.open does.
func (f *storeFile) setSequenceID(info *hfile.Info) {
	f.SequenceID = info.MaxSequenceID
	f.Loaded = info.BulkLoad
	if match := bulkLoadedName.FindStringSubmatch(f.Paths[0]); match != nil {
		f.SequenceID, _ = strconv.ParseInt(match[1], 10, 64)
		f.Loaded = true
	}
	if f.isTopHalf && f.SequenceID >= 0 {
		f.SequenceID++
	}
	// HBase sets this on files that it replays from the WAL, whose cells have their own sequence ids.
	if skipReset := info.Metadata["SKIP_RESET_SEQ_ID"]; f.Loaded && len(skipReset) == 1 && skipReset[0] != 0 {
		f.SequenceID = f.SequenceID + 1
		f.Loaded = false
	}
}

// readAllMetadata calls readFileMetadata for all files, drops the empty ones, and sorts the rest oldest first.
// It returns the target size of a Split.
func (t *baseSource) readAllMetadata(ctx context.Context, regions []*region) (splitBytes int64, err error) {
	for _, r := range regions {
		for _, f := range r.Files {
			splitBytes += f.Size / targetSplitCount
		}
	}
	splitBytes = cmp.Or(t.options.SplitBytes, min(max(splitBytes, minSplitBytes), maxSplitBytes))

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelOpens)
	for _, r := range regions {
		for _, f := range r.Files {
			group.Go(func() error {
				if err := groupCtx.Err(); err != nil {
					return err
				}
				return t.readFileMetadata(groupCtx, f, splitBytes)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for _, r := range regions {
		r.Files = slices.DeleteFunc(r.Files, func(f *storeFile) bool { return len(f.sections) == 0 })
		slices.SortStableFunc(r.Files, func(a, b *storeFile) int {
			return cmp.Or(
				cmp.Compare(a.SequenceID, b.SequenceID),
				cmp.Compare(b.Size, a.Size),
				cmp.Compare(a.creationTime, b.creationTime),
			)
		})
	}
	return splitBytes, nil
}

// listSections returns the sections of all files of r, sorted by row.
func (r *region) listSections() (sections []hfile.Section) {
	for _, f := range r.Files {
		for i, section := range f.sections {
			if i == 0 {
				section.Row = f.Rows.Start
			}
			if (hbase.Ranges{f.Rows}).Contains(section.Row) {
				sections = append(sections, section)
			}
		}
	}
	slices.SortFunc(sections, func(a, b hfile.Section) int { return bytes.Compare(a.Row, b.Row) })
	return sections
}

// splitRegion returns the Splits of r that overlap the selection. It must follow readAllMetadata.
func (t *baseSource) splitRegion(r *region, template source.Split, splitBytes int64) ([]source.Split, error) {
	var splits []source.Split
	var err error
	sections := r.listSections()
	subregion := region{Bounds: hbase.KeyRange{Start: r.Bounds.Start}, Families: r.Families}
	size := int64(0)
	thresholdBytes := splitBytes
	for i, section := range sections {
		size += section.Size
		subregion.Bounds.Stop = r.Bounds.Stop
		if i+1 < len(sections) {
			nextRow := sections[i+1].Row
			if size >= thresholdBytes && t.options.SplitBytes == 0 {
				thresholdBytes = max(splitBytes, reopenBytes*r.countFilesSpanning(nextRow))
			}
			if size < thresholdBytes || bytes.Equal(section.Row, nextRow) {
				continue
			}
			subregion.Bounds.Stop = nextRow
		}
		subregion.Files = r.listFilesWithin(t.selection.Ranges.ClipTo(subregion.Bounds))
		if len(subregion.Files) > 0 {
			template.Bytes = size
			if template.Detail, err = json.Marshal(subregion); err != nil {
				return nil, err
			}
			template.Paths = nil
			for _, f := range subregion.Files {
				template.Paths = append(template.Paths, f.Paths...)
			}
			splits = append(splits, template)
		}
		subregion.Bounds.Start = subregion.Bounds.Stop
		size = 0
		thresholdBytes = splitBytes
	}
	return splits, nil
}

func (r *region) countFilesSpanning(row []byte) (fileCount int64) {
	for _, f := range r.Files {
		if bytes.Compare(f.Rows.Start, row) < 0 && isBeforeStop(row, f.Rows.Stop) {
			fileCount++
		}
	}
	return fileCount
}

func (r *region) listFilesWithin(ranges hbase.Ranges) (overlappingFiles []*storeFile) {
	for _, f := range r.Files {
		if overlapsRanges(ranges, f.Rows) {
			overlappingFiles = append(overlappingFiles, f)
		}
	}
	return overlappingFiles
}

func overlapsRanges(ranges hbase.Ranges, rows hbase.KeyRange) bool {
	ranges = ranges.TrimBefore(rows.Start)
	return len(ranges) > 0 && isBeforeStop(ranges[0].Start, rows.Stop)
}

// isBeforeStop reports whether row is less than stop. An empty stop is unbounded.
func isBeforeStop(row, stop []byte) bool { return len(stop) == 0 || bytes.Compare(row, stop) < 0 }
