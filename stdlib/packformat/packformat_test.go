package packformat

import (
	"slices"
	"strings"
	"testing"
)

func TestCompileAppliesByteOrderAndAlignment(t *testing.T) {
	for format, expected := range map[string][]Item{
		"":        nil,
		">i3 <H":  {{Signed, 3, true, 1}, {Unsigned, 2, false, 1}},
		"!4 d c5": {{Float, 8, false, 4}, {FixedString, 5, false, 1}},
		"! Xi8 x": {{Padding, 0, false, 8}, {Padding, 1, false, 1}},
		"s z":     {{PrefixedString, 8, false, 1}, {TerminatedString, 0, false, 1}},
	} {
		if actual, err := Compile(format); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("Compile(%q) returned %v, error %v; expected %v", format, actual, err, expected)
		}
	}
}

func TestCompileRejectsInvalidFormats(t *testing.T) {
	for format, expected := range map[string]string{
		"i0":           "out of limits",
		"i17":          "out of limits",
		"c":            "size for format option 'c'",
		"c99999999999": "size for format option 'c'",
		"X":            "invalid next option",
		"!4 i3":        "not a power of 2",
		"y":            "invalid format option",
	} {
		if _, err := Compile(format); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Compile(%q) returned error %v; expected %q", format, err, expected)
		}
	}
}

func TestCountPadding(t *testing.T) {
	for offset, expected := range []int{0, 3, 2, 1, 0} {
		if actual := (Item{alignment: 4}).CountPadding(offset); actual != expected {
			t.Errorf("CountPadding(%d) = %d, expected %d", offset, actual, expected)
		}
	}
}
