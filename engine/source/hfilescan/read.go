package hfilescan

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

// maxFileBytesPerBatch ends a Batch even if few cells were selected, so that progress is reported.
const maxFileBytesPerBatch = 16 << 20

const (
	mobReferenceTag = 5
	rewriteHint     = "rewrite the file; `hferry inspect` reports the first error"
)

var (
	errOutOfOrder     = diag.Wrap(visibility.ErrOutOfOrder).WithHint(rewriteHint)
	errFamilyMismatch = diag.Errorf("the HFile contains cells of more than one column family").WithHint(rewriteHint)
	errMOB            = diag.Errorf("the cell is a MOB reference, whose value is in another file").
				WithHint("scan the live table with hbase:TABLE")
)

// Read implements source.Source.
func (t *baseSource) Read(ctx context.Context, split source.Split, yield func(source.Batch) error) error {
	if t.optionsErr != nil {
		return t.optionsErr
	}
	var subregion region
	if err := json.Unmarshal(split.Detail, &subregion); err != nil {
		return fmt.Errorf("%s: %w", split.Name, err)
	}
	merger := newCellMerger(ctx, t.fsys, &subregion, split.Bytes)
	defer merger.close()
	s := &cellCollector{
		matcher:     visibility.Matcher{Options: t.selection.MatchOptions(t.options.Clock)},
		keepMarkers: t.selection.CopiesMarkers(), keepDeleted: t.selection.CopiesHistory(),
		batch: &batch{scanner: t, name: split.Name, localLabels: isJobClusterSnapshot(split.Input)},
	}
	addCell := s.addCell

	var reportedBytes int64
	for ranges := t.selection.Ranges.ClipTo(subregion.Bounds); ; {
		top, rest, err := merger.startRow(ranges)
		ranges = rest
		if err == nil && top != nil {
			s.matcher.StartRow()
			err = merger.visitRow(top, addCell)
			s.batch.endRow()
		}
		if err != nil {
			return err
		}
		if top != nil && !s.batch.isFull() && merger.bytesRead < maxFileBytesPerBatch {
			continue
		}
		fullBatch := s.batch
		fullBatch.size = split.Bytes - reportedBytes
		if top == nil {
			return yield(fullBatch)
		}
		fullBatch.size = min(fullBatch.size, merger.bytesRead)
		s.batch = fullBatch.newNextBatch()
		reportedBytes = reportedBytes + fullBatch.size
		merger.bytesRead = 0
		if err := yield(fullBatch); err != nil {
			return err
		}
	}
}

type cellCollector struct {
	matcher                  visibility.Matcher
	keepMarkers, keepDeleted bool
	batch                    *batch
}

// addCell adds the cell at c to the batch, if the scan returns it.
func (s *cellCollector) addCell(c *fileCursor) error {
	if string(c.cell.Family) != c.family.Name {
		return c.wrapError(errFamilyMismatch)
	}
	class, err := s.matcher.Match(c.cell, c.family)
	if err != nil {
		return c.wrapError(errOutOfOrder)
	}
	if len(c.cell.Tags) > 0 {
		if _, isReference := c.cell.Tag(mobReferenceTag); isReference {
			return c.wrapError(errMOB)
		}
	}
	if class == visibility.Visible {
		s.batch.appendCell(&s.batch.cells, c.cell, c.familyName)
	} else if class == visibility.Marker && s.keepMarkers || class == visibility.Deleted && s.keepDeleted {
		s.batch.appendCell(&s.batch.hidden, c.cell, c.familyName)
	}
	return nil
}

func (c *fileCursor) wrapError(err error) error {
	return fmt.Errorf("%s: at the row %s, %w", c.path, hfile.Escape(c.cell.Row), err)
}
