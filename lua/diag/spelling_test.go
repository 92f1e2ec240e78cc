package diag

import "testing"

func TestFindClosestName(t *testing.T) {
	names := []string{"id", "name", "Unit Price"}
	for name, expected := range map[string]string{"nmae": "name", "unit_price": "Unit Price", "x": "", "total": ""} {
		if actual := FindClosestName(name, names); actual != expected {
			t.Errorf("FindClosestName(%q) = %q, expected %q", name, actual, expected)
		}
	}
}
