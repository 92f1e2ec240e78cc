// Package tablescan reads live HBase tables: "hbase:NS:T" from the job's cluster, and "hbase://HOST:PORT[/ZNODE]/NS:T"
// from another.
//
// There is one Split for each region with selected keys. A Split is a key range, not a region name, so it stays valid
// after splits, merges and moves. Each row is returned once, complete and in key order, as a *stdlib.CellRow.
package tablescan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// ConnectFunc returns the client for a ZooKeeper address, or for the job's own cluster if that is empty.
// It is called for each Split, and its clients are never closed here.
type ConnectFunc func(ctx context.Context, zookeeper string) (*hbase.Client, error)

type tableSource struct {
	connect ConnectFunc
	options source.Options
	// singleVersionSelection is equivalent to selection if every family keeps one version, and filters on the servers.
	selection, singleVersionSelection func() (*filter.Selection, error)
}

// New returns the Source for inputs that start with "hbase:".
func New(connect ConnectFunc, options source.Options) source.Source {
	selectOnce := func(options source.Options) func() (*filter.Selection, error) {
		return sync.OnceValues(func() (*filter.Selection, error) { return filter.Select(options) })
	}
	singleVersion := options
	singleVersion.Versions = 1
	return &tableSource{connect, options, selectOnce(options), selectOnce(singleVersion)}
}

// ParseArgument splits input into a ZooKeeper address and a table name.
// The ZooKeeper address is empty for the job's own cluster.
func ParseArgument(input string) (zookeeper string, table hbase.TableName, err error) {
	name := strings.TrimPrefix(input, scheme)
	if address, isRemote := strings.CutPrefix(name, "//"); isRemote {
		slashIndex := strings.LastIndexByte(address, '/')
		if slashIndex <= 0 || address[0] == '/' {
			return "", table, diag.Errorf("%s: the URL needs both a ZooKeeper address and a table name", input).
				WithHint("write hbase://HOST:PORT[/ZNODE]/TABLE, or hbase:TABLE for the job's own cluster")
		}
		zookeeper = address[:slashIndex]
		name = address[slashIndex+1:]
	}
	table, err = hbase.ParseTableName(name)
	return zookeeper, table, err
}

func (r *tableSource) getSelection(detail *splitDetail) (*filter.Selection, error) {
	if detail.SingleVersion {
		return r.singleVersionSelection()
	}
	return r.selection()
}

// A splitReader reads one Split.
type splitReader struct {
	name      string
	detail    splitDetail
	selection *filter.Selection
	clock     int64
}

func (r *tableSource) Read(ctx context.Context, split source.Split, yield func(source.Batch) error) error {
	zookeeper, table, err := ParseArgument(split.Input)
	if err != nil {
		return err
	}
	regionReader := &splitReader{name: split.Name, clock: r.options.Clock}
	if err := json.Unmarshal(split.Detail, &regionReader.detail); err != nil {
		return fmt.Errorf("%s: decoding the split's key range: %w", split.Name, err)
	}
	if regionReader.selection, err = r.getSelection(&regionReader.detail); err != nil {
		return err
	}
	client, err := r.connect(ctx, zookeeper)
	if err != nil {
		return err
	}
	if err := regionReader.scanTable(ctx, client, table, yield); err != nil {
		return err
	}
	// A scanner that reopens by key cannot distinguish a recreated table from a moved region.
	return client.CheckGeneration(ctx, table, regionReader.detail.Generation)
}

func (r *splitReader) scanTable(
	ctx context.Context, client *hbase.Client, table hbase.TableName, yield func(source.Batch) error,
) error {
	openScanner := func(scan hbase.Scan) *hbase.Scanner {
		scan.Ranges = scan.Ranges.ClipTo(hbase.KeyRange{Start: r.detail.Start, Stop: r.detail.Stop})
		return client.Scan(ctx, table, scan)
	}
	scan := r.selection.Scan()
	if r.isRawCopy() {
		scan = r.selection.MarkerScan()
		scan.OmitValues = false
	}
	scanner := openScanner(scan)
	defer scanner.Close()
	if r.selection.CopiesMarkers() && !r.isRawCopy() {
		markerScanner := openScanner(r.selection.MarkerScan())
		defer markerScanner.Close()
		return r.readWithMarkers(scanner, markerScanner, yield)
	}
	for {
		page, err := scanner.NextPage()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := yield(&pageBatch{r, page}); err != nil {
			return err
		}
	}
}

func (r *splitReader) isRawCopy() bool { return len(r.detail.RawCopyFamilies) > 0 }

func (r *splitReader) newRowVisitor(rowCount int, visit func(*source.Row) error) (*filter.RowVisitor, error) {
	newEvaluator := r.selection.NewPostScanEvaluator
	if r.isRawCopy() {
		newEvaluator = r.selection.NewPostMatchEvaluator
	}
	evaluator, err := newEvaluator()
	return &filter.RowVisitor{
		Selection: r.selection, Evaluator: evaluator, Visit: visit,
		Source: r.name, LocalLabels: r.detail.LocalLabels, Records: make([]stdlib.CellRow, rowCount),
	}, err
}

type pageBatch struct {
	reader *splitReader
	page   hbase.Page
}

func (b *pageBatch) Size() int64 { return int64(b.page.ByteCount()) }

func (b *pageBatch) ForEachRow(visit func(*source.Row) error) error {
	r := b.reader
	visitor, err := r.newRowVisitor(b.page.RowCount(), visit)
	if err != nil {
		return err
	}
	splitter := rawRowSplitter{families: r.detail.RawCopyFamilies}
	splitter.matcher.Options = r.selection.MatchOptions(r.clock)
	for cells := b.page.DecodeCells(); len(cells) > 0; {
		var row, hidden []hfile.Cell
		row, cells = hbase.CutRow(cells)
		if r.isRawCopy() {
			if row, hidden, err = splitter.splitRow(row); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
		if err := visitor.VisitRow(row, hidden); err != nil {
			return err
		}
	}
	return nil
}
