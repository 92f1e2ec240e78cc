package lua

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

// runInVM calls f at the top level of a new VM, and fails the test if it raises an error.
func runInVM(t *testing.T, f Function) {
	t.Helper()
	if err := New(t.Context(), Options{}).Run(f); err != nil {
		t.Fatalf("Run returned error %v", err)
	}
}

// loadMapper runs source in vm, and sets its result as the mapper.
func loadMapper(t *testing.T, vm *VM, source string) Value {
	t.Helper()
	chunk, err := Parse("x.lua", source)
	if err != nil {
		t.Fatalf("Parse(%q) returned error %v", source, err)
	}
	main, err := vm.Load(chunk)
	if err != nil {
		t.Fatalf("Load of %q returned error %v", source, err)
	}
	var mapFunction Value
	if err := vm.Run(func(c *Call) { mapFunction = c.Call1(main) }); err != nil {
		t.Fatalf("Run of %q returned error %v", source, err)
	}
	vm.SetMapper(mapFunction)
	return mapFunction
}

func newTestRow(id string) *Row {
	return &Row{Header: &Header{Names: []string{"id"}}, Fields: []Field{{Kind: String, Text: id}}}
}

func expectFatalError(t *testing.T, err *Error, expected string) {
	t.Helper()
	if err == nil {
		t.Fatalf("error = nil, expected a fatal error containing %q", expected)
	}
	if err.Severity != Fatal || !strings.Contains(diag.Render(err), expected) {
		t.Errorf(
			"severity %d, error %q; expected a fatal error containing %q",
			err.Severity,
			diag.Render(err),
			expected,
		)
	}
}
