package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Scan is a scan or a get. A row of a file is printed with its first column as the key and the others as cells.
type Scan struct {
	Sources []string
	Input   stdlib.Input
	Query   Query
	// Columns, if set, restricts the printed cells to these columns.
	Columns []string
	Limit   int64 // the maximum number of rows; 0 is unlimited
	Style   Style
	Format  export.Format // the output format of the selected fields

	Workers      int
	LookupMemory int64
	Registry     *input.Registry
	Log          func(line string)

	keyRanges hbase.Ranges
}

var errLimitReached = errors.New("the row limit is reached")

// Print writes the rows to out. Workers format batches concurrently, and write them in input order.
func (l *Scan) Print(ctx context.Context, out io.Writer) error {
	now := time.Now().UnixMilli()
	keys, err := filter.Select(
		source.Options{Start: l.Input.Start, Stop: l.Input.Stop, Prefix: l.Input.Prefix, Prefixes: l.Input.Prefixes},
	)
	if err != nil {
		return err
	}
	l.keyRanges = keys.Ranges
	newPrinter, err := l.newPrinterFactory(ctx, now)
	if err != nil {
		return err
	}
	printers := make([]*printer, l.Workers)
	if printers[0], err = newPrinter(); err != nil {
		return err
	}
	reader := l.Registry.Open(l.buildSourceOptions(now))
	splits, err := reader.Plan(ctx, l.Sources)
	if err != nil {
		return err
	}

	var printedRowCount int64
	var finalErr error
	printBatch := func(worker int, batch feed.Batch) (err error) {
		if printers[worker] == nil {
			if printers[worker], err = newPrinter(); err != nil {
				return err
			}
		}
		p := printers[worker]
		p.output = p.output[:0]
		p.rowEnds = p.rowEnds[:0]
		err = batch.ForEachRow(p.printRow)
		batch.AwaitPredecessors()
		if finalErr != nil {
			return finalErr
		}
		if l.Limit > 0 && printedRowCount+int64(len(p.rowEnds)) >= l.Limit {
			p.rowEnds = p.rowEnds[:l.Limit-printedRowCount]
			err = errLimitReached
		}
		printedRowCount += int64(len(p.rowEnds))
		if len(p.rowEnds) > 0 {
			if _, writeErr := out.Write(p.output[:p.rowEnds[len(p.rowEnds)-1]]); writeErr != nil {
				err = writeErr
			}
		}
		finalErr = err
		return err
	}
	err = feed.Feed{Reader: reader, Splits: splits, Workers: l.Workers, InOrder: true}.Run(ctx, printBatch)
	if errors.Is(err, errLimitReached) {
		return nil
	}
	return err
}

// buildSourceOptions passes the key ranges and Columns to sources that have cells. For others the printer applies them.
func (l *Scan) buildSourceOptions(now int64) source.Options {
	options := source.Options{Input: l.Input, Clock: now}
	if !slices.ContainsFunc(l.Sources, l.Registry.HasCells) {
		options.Start, options.Stop, options.Prefix, options.Prefixes = nil, nil, nil, nil
	} else if l.Columns != nil {
		options.Columns = l.Columns
	}
	return options
}

// newPrinterFactory compiles the Query, and returns a function that creates a worker's printer.
func (l *Scan) newPrinterFactory(ctx context.Context, now int64) (func() (*printer, error), error) {
	if l.Query.Where == "" && len(l.Query.Select) == 0 {
		return func() (*printer, error) { return &printer{Scan: l}, nil }, nil
	}
	text, err := l.Query.generateScript()
	if err != nil {
		return nil, err
	}
	query, err := script.New(lua.Anonymous, text, nil)
	if err != nil {
		return nil, err
	}
	compiled, err := query.Compile(script.Options{Timestamp: now})
	if err != nil {
		return nil, l.Query.wrapScriptError(err)
	}
	cache := lookup.NewCache(ctx, l.Registry, now, l.LookupMemory)
	return func() (p *printer, err error) {
		p = &printer{Scan: l, Cache: cache, encoder: export.NewEncoder(l.Format, stdlib.Output{})}
		p.vm, err = compiled.Start(ctx, p)
		return p, err
	}, nil
}

// A printer is a worker, and the stdlib.Host of its copy of the Query.
type printer struct {
	*Scan
	*lookup.Cache
	vm      *stdlib.VM
	encoder *export.Encoder

	output      []byte
	rowEnds     []int
	isSelected  bool
	fieldBuffer []byte
}

func (p *printer) printRow(row *source.Row) (err error) {
	if row.ParseError != nil {
		return fmt.Errorf("%s:%d: %w", row.Source, row.Line, row.ParseError)
	}
	cells, _ := row.Record.(*stdlib.CellRow)
	if cells == nil && !p.isInKeyRange(&row.Row) {
		return nil
	}
	if p.vm != nil {
		p.isSelected = false
		if err := p.vm.Map(&row.Row); err != nil || !p.isSelected {
			return p.Query.wrapScriptError(err)
		}
	}
	switch {
	case len(p.Query.Select) > 0:
	case cells != nil:
		for i := range cells.Cells {
			p.output = p.Style.AppendCell(p.output, &cells.Cells[i])
		}
	default:
		err = p.printColumns(&row.Row)
	}
	p.rowEnds = append(p.rowEnds, len(p.output))
	return err
}

func countColumns(row *lua.Row) int {
	if row.Record != nil {
		return row.Record.Len()
	}
	return len(row.Fields)
}

func getColumn(row *lua.Row, i int) (string, lua.Field) {
	if row.Record != nil {
		return row.Record.At(i)
	}
	return row.Header.Names[i], row.Fields[i]
}

// formatField returns the text of field, which is valid until the next call.
func (p *printer) formatField(field lua.Field) (text []byte, err error) {
	switch field.Kind {
	case lua.String:
		p.fieldBuffer = append(p.fieldBuffer[:0], field.Text...)
	case lua.Number:
		p.fieldBuffer = lua.AppendExactNumber(p.fieldBuffer[:0], field.Number)
	default:
		p.fieldBuffer, err = lua.AppendJSON(p.fieldBuffer[:0], field)
	}
	return p.fieldBuffer, err
}

func (p *printer) isInKeyRange(row *lua.Row) bool {
	if countColumns(row) == 0 {
		return p.keyRanges.Contains(nil)
	}
	_, firstField := getColumn(row, 0)
	key, err := p.formatField(firstField)
	return err != nil || p.keyRanges.Contains(key) // printColumns reports the error with its location
}

func (p *printer) printColumns(row *lua.Row) error {
	var key []byte
	for i := range countColumns(row) {
		name, field := getColumn(row, i)
		text, err := p.formatField(field)
		if err != nil {
			return fmt.Errorf("%s:%d: %s: %w", row.Source, row.Line, name, err)
		}
		if i == 0 {
			key = p.Style.appendBytes(nil, text)
		}
		isRequested := p.Columns == nil ||
			slices.ContainsFunc(
				p.Columns,
				func(column string) bool { return strings.EqualFold(column, strings.TrimSpace(name)) },
			)
		if field.Kind != lua.Nil && isRequested && (i > 0 || countColumns(row) == 1 || p.Columns != nil) {
			p.output = append(p.Style.appendBytes(append(append(p.output, key...), '\t'), []byte(name)), '\t')
			p.output = append(p.Style.appendBytes(p.output, text), '\n')
		}
	}
	return nil
}

// Emit implements stdlib.Host.
func (p *printer) Emit(fields []lua.Field) (err error) {
	p.isSelected = true
	if len(p.Query.Select) > 0 {
		p.output, err = p.encoder.Append(p.output, fields)
	}
	return err
}

// Mutate implements stdlib.Host.
func (*printer) Mutate(*stdlib.Mutation) error {
	return diag.Errorf("--where can't change a table").
		WithHint("write a script, and use `hferry run`")
}

// Count implements stdlib.Host.
func (*printer) Count(string, float64) {}

// Log implements stdlib.Host.
func (p *printer) Log(line string) { p.Scan.Log(line) }
