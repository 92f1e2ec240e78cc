package lua

import (
	"math"
	"strings"
	"testing"
)

func TestParseNumber(t *testing.T) {
	for text, expected := range map[string]float64{
		"010": 10, " -1.5e1\n": -15, "+.5": 0.5, "5.": 5, "0x1F": 31, "-0x10": -16, "1e999": math.Inf(1),
	} {
		if actual, ok := ParseNumber(text); !ok || actual != expected {
			t.Errorf("ParseNumber(%q) = %v, %v; expected %v", text, actual, ok, expected)
		}
	}
	for _, text := range []string{"", " ", "-", "nan", "-inf", "1_000", "1e", "0x", "1 2", "--1"} {
		if actual, ok := ParseNumber(text); ok {
			t.Errorf("ParseNumber(%q) = %v, expected failure", text, actual)
		}
	}
}

func TestFormatNumber(t *testing.T) {
	for expected, n := range map[string]float64{
		"-0":                  math.Copysign(0, -1),
		"0.0001":              1e-4,
		"1e-05":               1e-5,
		"0.30000000000000004": math.Nextafter(0.3, 1),
		"9007199254740992":    MaxExact,
		"1e+16":               1e16,
		"nan":                 math.NaN(),
		"-inf":                math.Inf(-1),
	} {
		if actual := FormatNumber(n); actual != expected {
			t.Errorf("FormatNumber(%v) = %s, expected %s", n, actual, expected)
		}
	}
}

func TestArithmeticFunctions(t *testing.T) {
	for _, test := range []struct {
		expression       string
		actual, expected float64
	}{
		{"Mod(-5, 3)", Mod(-5, 3), 1},
		{"Mod(5.5, -2)", Mod(5.5, -2), -0.5},
		{"Pow(10, 23)", Pow(10, 23), 1e23},
		{"Pow(10, -23)", Pow(10, -23), 1e-23},
		{"Pow(-3, 3)", Pow(-3, 3), -27},
		{"WidenFloat32(0.1)", WidenFloat32(0.1), 0.1},
	} {
		if test.actual != test.expected {
			t.Errorf("%s = %v, expected %v", test.expression, test.actual, test.expected)
		}
	}
}

func TestRoundedIntegersAreErrors(t *testing.T) {
	for source, expected := range map[string]string{
		`return "9007199254740993" + 0`: "is past 2^53",
		`return 2 ^ 60 .. ""`:           "may be a rounded integer",
	} {
		if actual := evaluateSource(t, source); !strings.Contains(actual, expected) {
			t.Errorf("evaluateSource(%q) = %q, expected an error containing %q", source, actual, expected)
		}
	}
}

func TestIsExactDistinguishesParsedNumbers(t *testing.T) {
	runInVM(t, func(c *Call) {
		parsed := c.NewExactNumber(1 << 60)
		computed := c.Num(1 << 60)
		if !c.IsExact(parsed) || c.IsExact(computed) {
			t.Errorf("IsExact: parsed %v, computed %v; expected true, false", c.IsExact(parsed), c.IsExact(computed))
		}
	})
}
