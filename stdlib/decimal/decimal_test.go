package decimal

import (
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"testing"
)

func TestInt64(t *testing.T) {
	for text, expected := range map[string]int64{
		"0": 0, "-0.00": 0, " +12.0 ": 12, "1e3": 1000, "1200e-2": 12, "0e999999999": 0, "007": 7,
		"9223372036854775807": math.MaxInt64, "-9223372036854775808": math.MinInt64,
	} {
		d, ok := Parse(text)
		if actual, err := d.Int64(); !ok || err != nil || actual != expected {
			t.Errorf("Int64 of %q returned %d, parsed %v, error %v; expected %d", text, actual, ok, err, expected)
		}
	}
	for text, expected := range map[string]error{
		"1.5": ErrFraction, "1e-999999999": ErrFraction, "9223372036854775808": ErrRange,
		"-9223372036854775809": ErrRange,
		"1e999999999":          ErrRange, "18446744073709551617": ErrRange,
	} {
		d, _ := Parse(text)
		if _, err := d.Int64(); !errors.Is(err, expected) {
			t.Errorf("Int64 of %q returned error %v; expected %v", text, err, expected)
		}
	}
}

func TestParseRejectsInvalidText(t *testing.T) {
	for _, text := range []string{
		"", ".", "-", "e5", "1e", "1,000", "0x10", "1_0", "1e1_0", "nan", "1 2", "--1", "1e9999999999",
	} {
		if d, ok := Parse(text); ok {
			t.Errorf("Parse(%q) returned %v; expected a failure", text, d)
		}
	}
}

func TestBytes(t *testing.T) {
	for text, expected := range map[string]string{
		"0": "0000000000", "1.27": "000000027f", "1.28": "000000020080", "-1.28": "0000000280", "-1.29": "00000002ff7f",
		"1E+3": "fffffffd01", "0.0000001": "0000000701", "1.5E-999999999": "3b9aca000f",
	} {
		d, _ := Parse(text)
		encoded, err := d.AppendBytes(nil)
		if actual := hex.EncodeToString(encoded); actual != expected || err != nil {
			t.Errorf("AppendBytes of %s returned %s, error %v; expected %s", text, actual, err, expected)
		}
		if roundTripped, err := FromBytes(string(encoded)); roundTripped.String() != text || err != nil {
			t.Errorf("FromBytes(AppendBytes(%s)) returned %s, error %v; expected %s", text, roundTripped, err, text)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-12.50", "1e3", ".5E-2", "123456789012345678901234567890", "0e-2147483647"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := FromBytes(text); err == nil {
			if roundTripped, ok := Parse(d.String()); !ok || roundTripped != d {
				t.Fatalf("Parse(%q) returned %+v, ok %v; expected %+v", d.String(), roundTripped, ok, d)
			}
		}
		d, ok := Parse(text)
		encoded, err := d.AppendBytes(nil)
		if !ok || err != nil {
			return
		}
		if roundTripped, err := FromBytes(string(encoded)); err != nil || roundTripped.String() != d.String() {
			t.Fatalf("FromBytes(AppendBytes(%v)) returned %v, error %v; expected %v", d, roundTripped, err, d)
		}
		if d.Scale < -100 || d.Scale > 100 {
			return
		}
		if expected, ok := new(big.Rat).SetString(text); ok {
			fits := expected.IsInt() && expected.Num().IsInt64()
			if actual, err := d.Int64(); (err == nil) != fits || fits && actual != expected.Num().Int64() {
				t.Fatalf("Int64 of %q returned %d, error %v; expected %v", text, actual, err, expected)
			}
		}
	})
}
