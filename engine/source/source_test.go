package source

import (
	"testing"

	"github.com/hferry/hferry/stdlib"
)

func TestSumSizesIsZeroIfOneIsUnknown(t *testing.T) {
	for version, expected := range map[string]int64{"empty file": 5, "": 0, LiveVersion: 0} {
		if actual := SumSizes([]Split{{Bytes: 5, Version: "1"}, {Version: version}}); actual != expected {
			t.Errorf("SumSizes with version %q returned %d, expected %d", version, actual, expected)
		}
	}
}

func TestSelectInputReplacesOnlyInputSettings(t *testing.T) {
	named := stdlib.NamedInput{Settings: stdlib.Input{Skip: 1}, ReferencedColumns: []string{"x"}}
	options := Options{Separator: ";", Clock: 9, NamedInputs: map[string]stdlib.NamedInput{"a": named}}
	actual := options.SelectInput("a")
	if actual.Skip != 1 || actual.Separator != "" || actual.Clock != 9 || len(actual.ReferencedColumns) != 1 {
		t.Errorf("SelectInput returned %+v, expected Skip 1, no Separator, Clock 9 and 1 referenced column", actual)
	}
}
