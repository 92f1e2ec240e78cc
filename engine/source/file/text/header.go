package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

const (
	// MaxColumns is the maximum number of columns in a header.
	MaxColumns = 100_000
	// maxSampleRecords is the number of records searched for a header below a title.
	maxSampleRecords = 30
	// minDistinctiveNameLength is the length from which a field that equals its column's name is unlikely to be a
	// value.
	minDistinctiveNameLength = 3
)

// separators lists the field separators that are detected in a CSV header.
var separators = []string{",", ";", "\t", "|"}

// A sampledRecord is a record near the start of a stream, parsed with one candidate separator.
type sampledRecord struct {
	separator         string
	names             []string // field values, trimmed of whitespace
	nonEmptyCount     int      // number of non-empty names
	leadingSpaceCount int      // number of names after the first that start with a space
	start, end        int
	result            scanResult
}

// sampleRecords parses up to maxRecordCount records of w without consuming them. It stops at one that is incomplete
// after lookaheadBytes.
func sampleRecords(
	w *window,
	layout Layout,
	separator string,
	input stdlib.Input,
	maxRecordCount int,
) (records []sampledRecord, err error) {
	layout.Separator = separator
	layout.Columns = input.Columns
	input.Null = nil
	syntax := newSyntax(layout, input)
	scanRecords := func() bool {
		records = nil
		s := scanner{syntax: syntax, maxFields: MaxColumns + 1}
		text := w.getCompleteLines()
		var end int
		for offset := 0; offset < len(text) && len(records) < maxRecordCount; offset = end + 1 {
			end = findLineEnd(text, offset, w.newline)
			offset = s.findRecordStart(text, offset, end)
			if offset < 0 {
				continue
			}
			record := sampledRecord{separator: separator, start: offset}
			end, record.result = s.scanRecord(text, offset, end)
			if record.result.needsMoreText() && !w.eof {
				return len(records) > 0 && len(text) > lookaheadBytes
			}
			record.end = min(end+1, len(text))
			for i, field := range s.fields {
				if i > 0 && strings.HasPrefix(field.Text, " ") {
					record.leadingSpaceCount++
				}
				if field.Kind != lua.String {
					field.Text = nullEscape
				}
				name := strings.Clone(strings.TrimSpace(field.Text))
				record.names = append(record.names, name)
				if name != "" {
					record.nonEmptyCount++
				}
			}
			records = append(records, record)
		}
		return len(records) == maxRecordCount
	}
	err = w.fillUntil(scanRecords)
	if w.eof {
		scanRecords()
	}
	return records, err
}

// listRequiredNames returns the folded names that the script reads and the header must therefore have.
func listRequiredNames(layout Layout, options source.Options) (required []string) {
	if options.Columns != nil {
		return nil
	}
	for _, name := range slices.Concat(options.ReferencedColumns, options.RequiredColumns) {
		if !slices.ContainsFunc(
			layout.Partition,
			func(record fileformat.Constant) bool { return foldName(record.Name) == foldName(name) },
		) {
			required = append(required, foldName(name))
		}
	}
	return required
}

// A headerSearch finds the header and its separator.
type headerSearch struct {
	w          *window
	layout     Layout
	options    source.Options
	separators []string
	required   []string
}

// readHeader consumes the header, and any title above it, and sets the layout's separator and columns.
func readHeader(w *window, layout *Layout, options source.Options) error {
	h := headerSearch{
		w:          w,
		layout:     *layout,
		options:    options,
		separators: separators,
		required:   listRequiredNames(*layout, options),
	}
	if layout.Separator != "" || layout.Format == TSV {
		h.separators = []string{cmp.Or(layout.Separator, "\t")}
	}
	header, err := h.findHeader()
	if err != nil {
		return err
	}
	layout.Separator = header.separator
	layout.Columns = header.names
	for len(layout.Columns) > max(1, len(options.Columns)) && layout.Columns[len(layout.Columns)-1] == "" {
		layout.Columns = layout.Columns[:len(layout.Columns)-1]
		layout.Unnamed += 1
	}
	if err := h.checkHeader(header, layout.Columns); err != nil {
		return w.newErrorAt(header.start, "%w", err)
	}
	if options.Columns != nil {
		layout.Header = layout.Columns
		layout.Columns = options.Columns
	}
	w.consumeBytes(header.end)
	if options.Separator == "" && header.leadingSpaceCount > 0 && header.leadingSpaceCount == len(header.names)-1 {
		return checkSpacing(w, *layout, options.Input)
	}
	return nil
}

// checkSpacing returns an error if the first row, like the header, has a space after its separators, since those spaces
// may be data.
func checkSpacing(w *window, layout Layout, input stdlib.Input) error {
	rows, err := sampleRecords(w, layout, layout.Separator, input, 1)
	if err != nil || len(rows) == 0 || 2*rows[0].leadingSpaceCount < len(rows[0].names) {
		return err
	}
	return w.wrapErrorAt(rows[0].start, diag.Errorf("a space follows each separator, here and in the header").
		WithHint("set separator = %q to drop those spaces, or %q to keep them in the values",
			layout.Separator+" ", layout.Separator),
	)
}

func (h *headerSearch) hasRequiredNames(record sampledRecord) bool {
	if record.result != wellFormed || len(h.required) == 0 {
		return false
	}
	names := make(map[string]bool, len(record.names))
	for _, name := range record.names {
		names[foldName(name)] = true
	}
	return !slices.ContainsFunc(h.required, func(name string) bool { return !names[name] })
}

// scoreRecord ranks the parses of a line: first one that matches the required names or `columns`, then by
// nonEmptyCount.
func (h *headerSearch) scoreRecord(record sampledRecord) int {
	switch {
	case record.result != wellFormed:
		return -1
	case h.hasRequiredNames(record) || len(record.names) == len(h.options.Columns):
		return 2*MaxColumns + record.nonEmptyCount
	}
	return record.nonEmptyCount
}

func (h *headerSearch) findHeader() (sampledRecord, error) {
	var firstRecords []sampledRecord
	for _, separator := range h.separators {
		records, err := sampleRecords(h.w, h.layout, separator, h.options.Input, 1)
		if err != nil {
			return sampledRecord{}, err
		}
		if len(records) == 0 { // the stream contains only separators
			return sampledRecord{separator: separator, names: h.options.Columns, end: len(h.w.data)}, nil
		}
		firstRecords = append(firstRecords, records[0])
	}
	slices.SortStableFunc(firstRecords, func(a, b sampledRecord) int {
		return cmp.Or(h.scoreRecord(b)-h.scoreRecord(a), len(b.names)-len(a.names))
	})
	bestRecord := firstRecords[0]
	if h.hasRequiredNames(bestRecord) {
		return bestRecord, nil
	}
	if len(h.required) > 0 || bestRecord.result != wellFormed || bestRecord.nonEmptyCount == 1 ||
		2*bestRecord.nonEmptyCount <= len(bestRecord.names) {
		if headerBelowTitle, found, err := h.findBelowTitle(); found || err != nil {
			return headerBelowTitle, err
		}
	}
	if len(firstRecords) > 1 && bestRecord.nonEmptyCount > 1 &&
		h.scoreRecord(firstRecords[1]) == h.scoreRecord(bestRecord) {
		return bestRecord, h.w.wrapErrorAt(
			bestRecord.start,
			diag.Errorf("the header may be separated by %q or by %q", bestRecord.separator, firstRecords[1].separator).
				WithHint("set `separator`"),
		)
	}
	return bestRecord, nil
}

// A TitleError reports that the first line is probably a title, and that no required column name identifies the header.
type TitleError struct {
	Skip int64 // number of lines before the probable header
}

func (e *TitleError) Error() string {
	return fmt.Sprintf("this line looks like a title, and line %d like the header", e.Skip+1)
}

// ListHints implements diag.Hinter.
func (e *TitleError) ListHints() []string {
	return []string{fmt.Sprintf("set skip = %d; or if this line is the header, set `columns`, header = false "+
		"and `skip`", e.Skip)}
}

// findBelowTitle searches for a header with more non-empty fields than every line above it. It returns one that has the
// required names, and a TitleError for any other likely header.
func (h *headerSearch) findBelowTitle() (header sampledRecord, found bool, err error) {
	var likelyHeader sampledRecord
	firstLineNameCount := 1 // name count of the first line, under a separator for which no line has more
	for _, separator := range h.separators {
		records, err := sampleRecords(h.w, h.layout, separator, h.options.Input, maxSampleRecords)
		if err != nil {
			return header, false, err
		}
		maxNonEmptyCount := 0
		for i, record := range records {
			if i > 0 && record.nonEmptyCount > maxNonEmptyCount && record.result == wellFormed {
				if h.hasRequiredNames(record) && record.nonEmptyCount > header.nonEmptyCount {
					header = record
				}
				matchesNextWidth := i+1 < len(records) && len(records[i+1].names) == len(record.names)
				if matchesNextWidth && record.nonEmptyCount > likelyHeader.nonEmptyCount &&
					record.nonEmptyCount >= 2*records[0].nonEmptyCount &&
					!slices.ContainsFunc(record.names, isNumber) {
					likelyHeader = record
				}
			}
			maxNonEmptyCount = max(maxNonEmptyCount, record.nonEmptyCount)
		}
		if len(records) > 0 && records[0].nonEmptyCount == maxNonEmptyCount {
			firstLineNameCount = max(firstLineNameCount, maxNonEmptyCount)
		}
	}
	if header.nonEmptyCount == 0 && likelyHeader.nonEmptyCount > 0 &&
		(firstLineNameCount == 1 || likelyHeader.nonEmptyCount > 2*firstLineNameCount) {
		return header, false, h.w.newErrorAt(0, "%w", &TitleError{Skip: h.w.getLineNumber(likelyHeader.start) - 1})
	}
	return header, header.nonEmptyCount > 0, nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// checkHeader returns an error if header is malformed, or if names would label the columns incorrectly.
func (h *headerSearch) checkHeader(header sampledRecord, names []string) error {
	switch {
	case header.result == textAfterQuote:
		return errTextAfterQuote
	case header.result == escapedEnd:
		return errEscapedEnd
	case header.result != wellFormed:
		return errUnclosedQuote
	case len(header.names) > MaxColumns:
		return fmt.Errorf("the header has more than the limit of %d columns", MaxColumns)
	}
	isQuoted := func(name string) bool { return len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' }
	if h.options.Quote == nil && slices.ContainsFunc(names, isQuoted) {
		if h.layout.Format == TSV {
			return diag.Errorf("the header has quotes, which are data in tsv").
				WithHint(`set quote = '"' if fields are quoted, or else quote = false`)
		}
		if spacedSeparator := header.separator + " "; strings.Contains(
			h.w.text()[header.start:header.end],
			spacedSeparator+`"`,
		) {
			return diag.Errorf("the header has quotes after a space, where they are data").
				WithHint("set separator = %q", spacedSeparator)
		}
	}
	if h.options.Columns != nil {
		return checkRenaming(names, h.options.Columns)
	}
	if h.layout.Format == TSV && h.options.Separator == "" && len(names) == 1 && !h.hasRequiredNames(header) {
		if i := strings.IndexAny(names[0], strings.Join(separators, "")); i >= 0 {
			return diag.Errorf("the header has %q and no tab, but the format is tsv", names[0][i:i+1]).
				WithHint(`set format = "csv", or separator = "\t" if it is one name`)
		}
	}
	indexByName := make(map[string]int, len(names))
	for i, name := range names {
		folded := foldName(name)
		if first, ok := indexByName[folded]; ok &&
			(h.options.ReferencedColumns == nil || slices.Contains(h.required, folded)) {
			return diag.Errorf("columns %d and %d are both named %q", first+1, i+1, name).
				WithHint("rename one, or name them all with `columns` and header = true")
		}
		indexByName[folded] = i
	}
	return nil
}

// checkRenaming returns an error if header differs from columns in length, or has the same name at another index.
func checkRenaming(header, columns []string) error {
	if len(header) != len(columns) {
		return diag.Errorf("the header has %s, but %d columns are named",
			formatCount(len(header), "field"), len(columns)).
			WithHint("name every column, and check `separator`")
	}
	for i, name := range header {
		if foldName(name) == foldName(columns[i]) {
			continue
		}
		if j := findName(columns, name); j >= 0 && foldName(header[j]) != foldName(name) {
			return diag.Errorf("%q is column %d of the header, but column %d of those that are named", name, i+1, j+1).
				WithHint("name the columns in the file's order, or skip the header with skip = 1 and header = false")
		}
	}
	return nil
}

// setHeaderlessColumns sets layout.Separator and layout.Columns for a stream that is configured to have no header.
func setHeaderlessColumns(w *window, layout *Layout, options source.Options) error {
	layout.Separator = cmp.Or(layout.Separator, getDefaultSeparator(layout.Format))
	layout.Columns = options.Columns
	if options.Columns != nil && options.Header != nil {
		return nil
	}
	records, err := sampleRecords(w, *layout, layout.Separator, options.Input, 1)
	if err != nil || len(records) == 0 {
		return err
	}
	first := records[0]
	if options.Columns == nil {
		if first.result != wellFormed || len(first.names) > MaxColumns {
			return w.wrapErrorAt(first.start, diag.Errorf("cannot determine the column count: the first row is "+
				"malformed or too wide").
				WithHint("check its quotes, or set `columns`"))
		}
		for i := range first.names {
			layout.Columns = append(layout.Columns, strconv.Itoa(i+1))
		}
		return nil
	}
	if first.hasTrailingSeparator(len(options.Columns)) {
		first.names = first.names[:len(options.Columns)]
	}
	if slices.Equal(sortFoldedNames(first.names), sortFoldedNames(options.Columns)) {
		layout.Header = options.Columns // the repeatedHeaderDetector then handles the line
		return nil
	}
	if !resemblesHeader(first.names, options.Columns) {
		return nil
	}
	records, err = sampleRecords(w, *layout, layout.Separator, options.Input, 2)
	if err != nil || len(records) == 2 && resemblesHeader(records[1].names, options.Columns) {
		return err
	}
	return w.wrapErrorAt(first.start, diag.Errorf("this looks like a header line, but `columns` expects none").
		WithHint("set header = true (--header), or header = false (--header=false) if it is a row"))
}

// resemblesHeader reports whether at least half of fields, but not all, equal their name in columns. Names shorter than
// minDistinctiveNameLength do not count. A line that matches fully is skipped as a repeated header.
func resemblesHeader(fields, columns []string) bool {
	if len(fields) != len(columns) {
		return false
	}
	matchCount, distinctiveCount := 0, 0
	for i, field := range fields {
		if foldName(field) == foldName(columns[i]) {
			matchCount++
			if len(field) >= minDistinctiveNameLength {
				distinctiveCount++
			}
		}
	}
	return matchCount < len(columns) && 2*distinctiveCount >= len(columns)
}
