package printf

import (
	"math"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func appendNumber(directive *Directive, n float64) []byte {
	switch directive.Verb {
	case 'd', 'i':
		return directive.AppendInt(nil, int64(n))
	case 'o', 'u', 'x', 'X':
		return directive.AppendUnsigned(nil, uint64(int64(n)))
	}
	return directive.AppendFloat(nil, n)
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		format   string
		n        float64
		expected string
	}{
		{"%05d", -42, "-0042"}, {"%-05d", 42, "42   "}, {"%+.4d", 42, "+0042"}, {"%08.3d", 42, "     042"},
		{"%.0d", 0, ""}, {"%#.0o", 0, "0"}, {"%#o", 8, "010"}, {"%#06X", 255, "0X00FF"}, {"%#x", 0, "0"},
		{"%x", -1, "ffffffffffffffff"}, {"%d", math.MinInt64, "-9223372036854775808"},
		{"%.2f", 2.675, "2.67"}, {"%.0f", 2.5, "2"}, {"%#.0f", 3, "3."}, {"%#.0e", 30, "3.e+01"},
		{"%g", 100000, "100000"}, {"%g", 999999.5, "1e+06"}, {"%G", 1e-5, "1E-05"}, {"%#g", 1, "1.00000"},
		{"%g", 0, "0"},
		{"%06f", math.Inf(-1), "  -inf"}, {"% .1f", 1, " 1.0"},
	} {
		f, err := Parse(c.format)
		if err != nil {
			t.Fatal(err)
		}
		if actual := string(appendNumber(&f.Directives[0], c.n)); actual != c.expected {
			t.Errorf("format %q of %v returned %q; expected %q", c.format, c.n, actual, c.expected)
		}
	}
}

func TestParseRejectsInvalidFormats(t *testing.T) {
	for format, expected := range map[string]string{
		"%": "invalid option", "%y": "invalid option '%y'", "%5%": "invalid option", "%100d": "too long",
		"%.100f": "too long", "%------d": "repeated flags",
	} {
		if _, err := Parse(format); err == nil || !strings.Contains(diag.Render(err), expected) {
			t.Errorf("Parse(%q) returned error %v; expected %q", format, err, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a%%%-+ #099.99f%x%#.3g%5s", -math.MaxFloat64)
	f.Fuzz(func(t *testing.T, format string, n float64) {
		parsed, err := Parse(format)
		if err != nil {
			return
		}
		for _, directive := range parsed.Directives {
			if strings.IndexByte("cqs", directive.Verb) >= 0 {
				continue
			}
			if actual := appendNumber(&directive, n); len(actual) < directive.width || len(actual) > MaxNumberSize {
				t.Fatalf(
					"directive %+v wrote %d bytes; expected %d to %d",
					directive,
					len(actual),
					directive.width,
					MaxNumberSize,
				)
			}
		}
	})
}
