package lua

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func setTestMemoryLimit(t *testing.T, bytes int64) {
	SetMemoryLimit(bytes)
	t.Cleanup(func() { SetMemoryLimit(0) })
}

func TestStepLimitIsPerRow(t *testing.T) {
	vm := New(t.Context(), Options{})
	charge := func(c *Call) { c.Step(c.Int(1) * (maxRowSteps / 10)) }
	vm.SetString(vm.Globals(), "charge", vm.NewFunction("charge", charge))
	vm.Freeze(loadMapper(t, vm, `return function(row) charge(row.id) end`))
	for range 2 {
		if err := vm.MapRow(newTestRow("9")); err != nil {
			t.Fatalf(`MapRow("9") returned error %v`, err)
		}
	}
	expectFatalError(t, vm.MapRow(newTestRow("11")), "the row took more than 200 million steps")
}

func TestCancellationAbortsInfiniteLoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	vm := New(ctx, Options{})
	vm.Freeze(loadMapper(t, vm, `return function() while true do end end`))
	cancel()
	if err := vm.MapRow(newTestRow("a")); err == nil || !errors.Is(err, context.Canceled) {
		t.Errorf("MapRow returned %v, expected context.Canceled", err)
	}
}

func TestInfiniteRecursionIsCatchable(t *testing.T) {
	vm := New(t.Context(), Options{})
	vm.Freeze(loadMapper(t, vm, `local function f() return 1 + f() end return f`))
	if err := vm.MapRow(newTestRow("a")); err == nil || err.Severity != Catchable || err.Text != stackOverflow {
		t.Errorf("MapRow returned %v, expected a catchable stack overflow", err)
	}
}

func TestMemoryLimitCountsOnlyReachableValues(t *testing.T) {
	setTestMemoryLimit(t, 1<<20)
	vm := New(t.Context(), Options{})
	vm.Freeze(loadMapper(t, vm, `return function(row)
		local t = {}
		for i = 1, 20000 do t[row.id == "retain" and i or 1] = { i } end
	end`))
	if err := vm.MapRow(newTestRow("discard")); err != nil {
		t.Fatalf(`MapRow("discard") returned error %v`, err)
	}
	expectFatalError(t, vm.MapRow(newTestRow("retain")), "the row does not fit in 1 MiB")
	if len(largeRowLock) != 0 {
		t.Errorf("len(largeRowLock) = %d after MapRow failed, expected 0", len(largeRowLock))
	}
}

func TestMemoryLimitAppliesToSequentialState(t *testing.T) {
	setTestMemoryLimit(t, 1<<20)
	vm := New(t.Context(), Options{})
	loadMapper(t, vm, `local ids = {} return function(row) ids[#ids + 1] = row.id end`)
	var err *Error
	for i := 0; i < 200 && err == nil; i++ {
		err = vm.MapRow(newTestRow(strings.Repeat("x", 10_000)))
	}
	expectFatalError(t, err, "the state of the sequential script does not fit in 1 MiB")
}

func TestMemoryLimitAppliesToJSON(t *testing.T) {
	setTestMemoryLimit(t, 100*jsonValueBytes)
	if _, err := ParseJSON("["+strings.Repeat("1,", 98)+"1]", false); err != nil {
		t.Errorf("ParseJSON of 100 values returned error %v", err)
	}
	_, err := ParseJSON("["+strings.Repeat("1,", 99)+"1]", false)
	if _, ok := errors.AsType[*MemoryError](err); !ok {
		t.Errorf("ParseJSON of 101 values returned error %v, expected a *MemoryError", err)
	}
}
