package hbase

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"regexp"

	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/hfile"
)

const (
	pageBytes = 256 << 10
	// The row limit per reply starts small and grows, because a caller may close the scan after a few rows.
	initialRowLimit, rowLimitGrowthFactor = 32, 16
	// rangesPerScanner limits the ranges in one server-side scanner. A larger limit would slow down each reopen.
	rangesPerScanner = 4096
)

var versionBefore23Pattern = regexp.MustCompile(`^(1|2\.[012])\.`)

// A Scan holds the parameters of a table scan.
type Scan struct {
	Ranges   Ranges   // AllRows() for the whole table
	Columns  []Column // empty selects all columns
	Versions int      // maximum versions per column; 0 means 1
	Raw      bool     // include delete markers and deleted cells; Columns may then name only families
	// Only timestamps from MinTime up to, but not including, MaxTime are read. A MaxTime of 0 is no bound.
	MinTime, MaxTime int64
	// Filter must evaluate each row independently, since its state is reset in each region and after each failure.
	Filter filter.Filter
	// OmitValues allows servers to omit the cells that have a value, which no marker has. Filter must be nil.
	OmitValues bool
}

// A Column selects Qualifiers of a family, or the whole family if Qualifiers is empty.
type Column struct {
	Family     string
	Qualifiers []string
}

// A Scanner returns each row once, complete and in order, across region transitions and server failures. It prefetches
// one reply, and is not safe for concurrent use. Each row is consistent as of some time during the scan.
type Scanner struct {
	replies chan []Page
	err     error // set before replies is closed
	cancel  context.CancelFunc

	pages []Page
	cells []hfile.Cell
}

// Scan starts a scan, which must be closed.
func (c *Client) Scan(ctx context.Context, table TableName, scan Scan) *Scanner {
	// Before 2.3, a raw scan with a filter may stop at the family's version limit.
	if scan.OmitValues && !versionBefore23Pattern.MatchString(c.version) {
		empty := filter.NewBinaryComparator(filter.NewByteArrayComparable([]byte{}))
		scan.Filter = filter.NewValueFilter(filter.NewCompareFilter(filter.Equal, empty))
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &Scanner{replies: make(chan []Page), cancel: cancel}
	go func() {
		defer close(s.replies)
		cursor := scanCursor{client: c, table: table, scan: scan, rowLimit: initialRowLimit}
		s.err = cursor.run(ctx, s.replies)
	}()
	return s
}

// NextPage returns the next rows, or io.EOF.
func (s *Scanner) NextPage() (Page, error) {
	if len(s.pages) == 0 {
		var hasMore bool
		s.pages, hasMore = <-s.replies
		if !hasMore {
			return Page{}, s.err
		}
	}
	page := s.pages[0]
	s.pages = s.pages[1:]
	return page, nil
}

// NextCell returns the next cell, which stays valid, or io.EOF. Use either it or NextPage.
func (s *Scanner) NextCell() (*hfile.Cell, error) {
	if len(s.cells) == 0 {
		page, err := s.NextPage()
		if err != nil {
			return nil, err
		}
		s.cells = page.DecodeCells()
	}
	cell := &s.cells[0]
	s.cells = s.cells[1:]
	return cell, nil
}

// Close stops the scan.
func (s *Scanner) Close() { s.cancel() }

// A scanCursor iterates over the ranges with a sequence of server-side scanners. Its position is a row key, so recovery
// from any failure is the same: discard the scanner and any partial row, and open a new scanner at that key. This also
// handles a lease that expires because the consumer is slow.
type scanCursor struct {
	client *Client
	table  TableName
	scan   Scan

	nextKey  []byte // all rows before this key have been delivered
	finished bool
	rowLimit uint32

	scanner       *regionScanner
	partialRow    Page
	partialRowKey []byte
}

// run sends all pages to replies, and returns io.EOF on success.
func (cursor *scanCursor) run(ctx context.Context, replies chan<- []Page) error {
	defer cursor.closeScanner()
	for !cursor.finished {
		var pages []Page
		err := cursor.client.retryOnTable(ctx, cursor.table, func() (err error) {
			if pages, err = cursor.fetchPages(ctx); err != nil && !cursor.canResume(err) {
				cursor.closeScanner()
			}
			return err
		})
		if err != nil {
			return cursor.client.translateError(err, cursor.table, Read)
		}
		if err := cursor.client.config.RowLimiter.waitForPages(ctx, pages); err != nil {
			return err
		}
		if len(pages) > 0 {
			select {
			case replies <- pages:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return io.EOF
}

func (cursor *scanCursor) closeScanner() {
	if cursor.scanner != nil {
		cursor.scanner.close()
	}
	cursor.scanner, cursor.partialRow, cursor.partialRowKey = nil, Page{}, nil
}

// fetchPages advances nextKey past one or more complete rows, or to the end of the current scanner.
func (cursor *scanCursor) fetchPages(ctx context.Context) (pages []Page, err error) {
	if cursor.scanner == nil {
		if err := cursor.openScanner(ctx); err != nil || cursor.finished {
			return nil, err
		}
	}
	for len(pages) == 0 && !cursor.scanner.isExhausted {
		block, isPartial, err := cursor.scanner.fetchCells(ctx, cursor.rowLimit)
		if err != nil {
			return nil, err
		}
		cursor.rowLimit = uint32(min(int64(cursor.rowLimit)*rowLimitGrowthFactor, math.MaxInt32))
		if pages, err = cursor.splitIntoPages(
			block,
			(isPartial || len(block) == 0) && !cursor.scanner.isExhausted,
		); err != nil {
			return nil, err
		}
	}
	if cursor.scanner.isExhausted {
		cursor.nextKey = cursor.scanner.scan.StopRow
		cursor.finished = len(cursor.nextKey) == 0
		cursor.closeScanner()
	}
	return pages, nil
}

func (cursor *scanCursor) openScanner(ctx context.Context) error {
	// Under a filter, a raw scan counts markers as versions, and before 2.3 it may stop at the family's limit.
	maxRanges := rangesPerScanner
	if cursor.scan.Raw &&
		(cursor.scan.Versions < math.MaxInt32 || versionBefore23Pattern.MatchString(cursor.client.version)) {
		maxRanges = 1
	}
	ranges := cursor.scan.Ranges.TrimBefore(cursor.nextKey)
	cursor.finished = len(ranges) == 0
	if cursor.finished {
		return nil
	}
	if bytes.Compare(cursor.nextKey, ranges[0].Start) < 0 {
		cursor.nextKey = ranges[0].Start
	}
	region, err := cursor.client.locateRegionOnce(ctx, cursor.table, cursor.nextKey)
	if err != nil {
		return err
	}
	scan, err := cursor.scan.toProto(ranges[:min(maxRanges, len(ranges))].ClipTo(KeyRange{cursor.nextKey, region.End}))
	if err != nil {
		return err
	}
	cursor.scanner = &regionScanner{client: cursor.client, region: region, scan: scan}
	return nil
}

func (s *Scan) toProto(ranges Ranges) (*pb.Scan, error) {
	scan := &pb.Scan{
		StartRow: ranges[0].Start, StopRow: ranges[len(ranges)-1].Stop,
		MaxVersions:   new(uint32(min(max(s.Versions, 1), math.MaxInt32))),
		MaxResultSize: new(uint64(maxScanReplyBytes)),
		CacheBlocks:   new(false), // a full scan must not evict the blocks of other readers
		// With loading on demand, SKIP and SingleColumnValueExcludeFilter miss families and select wrong rows.
		LoadColumnFamiliesOnDemand: new(false),
	}
	for _, column := range s.Columns {
		protoColumn := &pb.Column{Family: []byte(column.Family)}
		for _, qualifier := range column.Qualifiers {
			protoColumn.Qualifier = append(protoColumn.Qualifier, []byte(qualifier))
		}
		scan.Column = append(scan.Column, protoColumn)
	}
	if s.MinTime > 0 || s.MaxTime > 0 {
		scan.TimeRange = &pb.TimeRange{From: new(uint64(max(s.MinTime, 0)))}
		if s.MaxTime > 0 {
			scan.TimeRange.To = new(uint64(s.MaxTime))
		}
	}
	if s.Raw {
		scan.Attribute = []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{0xFF}}}
	}
	serverFilter := s.Filter
	if len(ranges) > 1 {
		rowRanges := make([]*filter.RowRange, len(ranges))
		for i, r := range ranges {
			rowRanges[i] = filter.NewRowRange(r.Start, r.Stop, true, false)
		}
		serverFilter = filter.NewMultiRowRangeFilter(rowRanges)
		if s.Filter != nil {
			serverFilter = filter.NewList(filter.MustPassAll, serverFilter, s.Filter)
		}
	}
	var err error
	if serverFilter != nil {
		scan.Filter, err = serverFilter.ConstructPBFilter()
	}
	return scan, err
}

// splitIntoPages validates block and returns its complete rows as pages. If lastRowMayBePartial, the last row is
// retained for the next call. nextKey advances only if there is no error.
func (cursor *scanCursor) splitIntoPages(block []byte, lastRowMayBePartial bool) (pages []Page, err error) {
	var page Page // the page being built, which starts at block[0]
	var lastKey []byte
	server := cursor.scanner.region.Server
	if cursor.partialRowKey != nil {
		byteCount, cells := measureRow(block, cursor.partialRowKey)
		cursor.partialRow.block, cursor.partialRow.cellCount = append(
			cursor.partialRow.block,
			block[:byteCount]...), cursor.partialRow.cellCount+cells
		block = block[byteCount:]
		if len(block) == 0 && lastRowMayBePartial {
			return nil, nil
		}
		pages, lastKey = append(pages, cursor.partialRow), cursor.partialRowKey
		cursor.partialRow, cursor.partialRowKey = Page{}, nil
	}
	for offset := 0; offset < len(block); offset = len(page.block) {
		_, key := checkCell(block[offset:])
		if len(key) == 0 {
			return nil, &connectionError{server: server, cause: errMalformedReply}
		}
		if bytes.Compare(key, lastKey) <= 0 || lastKey == nil && bytes.Compare(key, cursor.nextKey) < 0 {
			return nil, fmt.Errorf("table %q: %s sent row \"%s\" out of order", cursor.table, server, hfile.Escape(key))
		}
		byteCount, cells := measureRow(block[offset:], key)
		if offset+byteCount == len(block) && lastRowMayBePartial {
			cursor.partialRow, cursor.partialRowKey = Page{block: block[offset:], rowCount: 1, cellCount: cells}, key
			break
		}
		page, lastKey = Page{
			block:     block[:offset+byteCount],
			rowCount:  page.rowCount + 1,
			cellCount: page.cellCount + cells,
		}, key
		if len(page.block) >= pageBytes {
			pages, block, page = append(pages, page), block[len(page.block):], Page{}
		}
	}
	if page.rowCount > 0 {
		pages = append(pages, page)
	}
	if lastKey != nil {
		cursor.nextKey = KeyAfter(lastKey)
		cursor.finished = cursor.nextKey == nil
	}
	return pages, nil
}

// measureRow returns the size and number of the valid cells at the start of block whose row is key.
func measureRow(block, key []byte) (byteCount, cells int) {
	for {
		cellSize, row := checkCell(block[byteCount:])
		if cellSize == 0 || !bytes.Equal(row, key) {
			return byteCount, cells
		}
		byteCount, cells = byteCount+cellSize, cells+1
	}
}
