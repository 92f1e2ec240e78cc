package text

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFooterTrimmer(t *testing.T) {
	manyLines, longLine := strings.Repeat("row\r\n", 40_000), strings.Repeat("x", 3*lookaheadBytes)+"\n"
	for _, c := range []struct {
		body, footer string
		lineCount    int
	}{
		{"a\nb\n", "total\n", 1},
		{"a\nb\n", "total", 1},
		{"a\r", "b\rc\r", 2},
		{"a\n", "total\n\n", 2},
		{"", "a\nb\n", 3},
		{manyLines, "x\r\ny\r\n", 2},
		{longLine, longLine + longLine, 2},
	} {
		reader := iotest.HalfReader(strings.NewReader(c.body + c.footer))
		actual, err := io.ReadAll(&footerTrimmer{reader: reader, lineCount: c.lineCount})
		if err != nil || string(actual) != c.body {
			t.Errorf(
				"footer %.20q: ReadAll returned %d bytes, expected %d; error %v",
				c.footer,
				len(actual),
				len(c.body),
				err,
			)
		}
	}
}
