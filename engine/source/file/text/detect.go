package text

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var (
	excelSeparator = regexp.MustCompile(`^"?(?i:sep)=([^"])"?[,;\t]*$`)
	jsonStart      = regexp.MustCompile(`^\s*(\[\s*)?(\{\s*("|\}|$)|$)`)
)

// readLayout detects the Layout of stream, and consumes everything before the first row.
func readLayout(w *window, stream Stream, options source.Options) (Layout, error) {
	layout := Layout{
		Format:    stream.Format,
		Separator: options.Separator,
		CR:        w.newline == '\r',
		Partition: stream.Partition,
	}
	if err := checkInput(cmp.Or(layout.Format, CSV), options.Input); err != nil {
		return layout, fmt.Errorf("%s: %w", w.name, err)
	}
	firstLine, err := skipPreamble(w, &layout, options)
	if err != nil {
		return layout, err
	}
	if layout.Format == "" {
		layout.Format = guessFormat(firstLine, layout, options)
	}
	switch {
	case layout.Format == JSONL:
		return layout, checkJSONLines(w, firstLine)
	case layout.Format == Lines:
		return layout, nil
	case firstLine == "":
		layout.Columns = options.Columns
		return layout, nil
	case options.Header == nil && options.Columns == nil, options.Header != nil && *options.Header:
		if strings.TrimSpace(firstLine) != "" && jsonStart.MatchString(firstLine) {
			return layout, w.wrapErrorAt(0, diag.Errorf("this looks like JSON, not a %s header", layout.Format).
				WithHint(`set format = "jsonl"`))
		}
		if options.ByPosition && options.Header == nil {
			return layout, w.wrapErrorAt(0, lua.NewAmbiguousHeaderError("this line"))
		}
		err = readHeader(w, &layout, options)
	default:
		err = setHeaderlessColumns(w, &layout, options)
	}
	if err == nil {
		err = detectTrailingSeparator(w, &layout, options.Input)
	}
	return layout, err
}

// skipPreamble consumes Excel's sep= line, the lines that `skip` counts, comments and blank lines.
// It returns the line after them.
func skipPreamble(w *window, layout *Layout, options source.Options) (string, error) {
	syntax := newSyntax(Layout{Format: layout.Format}, options.Input)
	for {
		line, lineLength, err := w.peekLine()
		if err != nil || lineLength == 0 {
			return "", err
		}
		if w.line == 1 && layout.Format != Lines && layout.Format != JSONL {
			if match := excelSeparator.FindStringSubmatch(line); match != nil {
				layout.Separator = cmp.Or(layout.Separator, match[1])
				line = ""
			}
		}
		if w.line > int64(options.Skip) && syntax.findRecordStart(line, 0, len(line)) >= 0 {
			return line, nil
		}
		w.consumeBytes(lineLength)
	}
}

// guessFormat detects the format from the first line, for a stream with no known extension, such as a pipe or
// part-00000.
func guessFormat(firstLine string, layout Layout, options source.Options) string {
	if layout.Separator != "" || options.Columns != nil || options.Header != nil || options.Quote != nil {
		return CSV
	}
	if jsonStart.MatchString(firstLine) {
		return JSONL
	}
	if required := listRequiredNames(layout, options); len(required) == 1 && required[0] == "line" {
		names := strings.FieldsFunc(
			firstLine,
			func(r rune) bool { return r == '"' || strings.ContainsRune(strings.Join(separators, ""), r) },
		)
		if findName(names, "line") < 0 {
			return Lines
		}
	}
	return CSV
}
