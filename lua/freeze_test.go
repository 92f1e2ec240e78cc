package lua

import (
	"fmt"
	"testing"
)

func TestFrozenStateIsReadOnly(t *testing.T) {
	for _, test := range []struct{ name, source, expected string }{
		{"global", `return function() total = 1 end`, "may not change the global 'total'"},
		{"upvalue", `local n = 0 return function() n = n + 1 end`, "may not change the variable 'n'"},
		{"table", `local t = {} return function() t.k = 1 end`, "may not change the table in upvalue 't'"},
		{"nested list", `t = { list = {} } return function() t.list[1] = 1 end`, "the table in field 'list'"},
		{"row", `return function(row) row.id = 1 end`, "a row is read-only"},
	} {
		for _, optimise := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/optimise=%v", test.name, optimise), func(t *testing.T) {
				vm := New(t.Context(), Options{})
				vm.Freeze(loadMapper(t, vm, test.source))
				if optimise {
					vm.Optimise()
				}
				expectFatalError(t, vm.MapRow(newTestRow("a")), test.expected)
			})
		}
	}
}

func TestPooledTablesStartEmpty(t *testing.T) {
	vm := New(t.Context(), Options{})
	vm.Freeze(loadMapper(t, vm, `return function(row)
		local t = {}
		if t.k or t[1] or t[9] then raise() end
		t.k, t[1], t[9] = row.id, row.id, row.id
	end`))
	for _, id := range []string{"a", "b", "c"} {
		if err := vm.MapRow(newTestRow(id)); err != nil {
			t.Fatalf("MapRow(%q) returned error %v", id, err)
		}
	}
}

func TestPersistedValueOutlivesRow(t *testing.T) {
	vm := New(t.Context(), Options{})
	var persisted []Value
	persist := vm.NewFunction("persist", func(c *Call) { persisted = append(persisted, c.Persist(c.Arg(1))) })
	vm.SetString(vm.Globals(), "persist", persist)
	vm.Freeze(loadMapper(t, vm, `return function(row) persist({ row.id .. "!", row.id % 10 }) end`))
	for _, id := range []string{"11", "22"} {
		if err := vm.MapRow(newTestRow(id)); err != nil {
			t.Fatalf("MapRow(%q) returned error %v", id, err)
		}
	}
	for i, expected := range []string{`["11!",1]`, `["22!",2]`} {
		actual, err := AppendJSON(nil, vm.ToField(persisted[i]))
		if err != nil || string(actual) != expected {
			t.Errorf("AppendJSON(persisted[%d]) returned %s, error %v; expected %s", i, actual, err, expected)
		}
	}
}
