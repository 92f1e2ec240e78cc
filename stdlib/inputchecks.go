package stdlib

import (
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// InputChecks holds the state for checks that run after the entire input has been mapped. The result does not depend on
// how the rows were divided among the VMs whose InputChecks are merged.
type InputChecks struct {
	Usage      map[string]lua.InputUsage // by input name
	Invariants map[string]Invariant      // keyed by the name argument of assert_same
}

// An Invariant is the range of the values passed to assert_same under one name. It holds if they are equal.
type Invariant struct {
	Min, Max string
	Hint     string
}

func (i Invariant) merge(other Invariant) Invariant {
	return Invariant{Min: min(i.Min, other.Min), Max: max(i.Max, other.Max), Hint: max(i.Hint, other.Hint)}
}

func (i Invariant) check(name string) error {
	if i.Min == i.Max {
		return nil
	}
	return diag.Errorf("%s is %s in one row and %s in another",
		lua.EscapeUnprintable(name), lua.Quote(i.Min), lua.Quote(i.Max)).
		WithHint("%s", lua.EscapeUnprintable(i.Hint))
}

// GetInputChecks returns the InputChecks of the rows that the VM has mapped.
func (vm *VM) GetInputChecks() InputChecks {
	return InputChecks{Usage: vm.lua.ListInputUsage(), Invariants: vm.invariants}
}

// Merge adds other to c.
func (c *InputChecks) Merge(other InputChecks) {
	if c.Usage == nil {
		c.Usage = map[string]lua.InputUsage{}
	}
	for name, otherUsage := range other.Usage {
		usage := c.Usage[name]
		usage.Merge(otherUsage)
		c.Usage[name] = usage
	}
	if c.Invariants == nil {
		c.Invariants = map[string]Invariant{}
	}
	for name, invariant := range other.Invariants {
		if existing, ok := c.Invariants[name]; ok {
			invariant = invariant.merge(existing)
		}
		c.Invariants[name] = invariant
	}
}

// Check returns the error that must end the job before it changes a table, or nil.
func (c *InputChecks) Check() error {
	for _, name := range slices.Sorted(maps.Keys(c.Invariants)) {
		if err := c.Invariants[name].check(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Usage)) {
		if err := c.Usage[name].Check(); err != nil && name != "" {
			return diag.Wrap(err).WithLocation("input %s", name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// CheckBeforeReduce is Check without the inputs whose rows reduce has yet to read.
func (c *InputChecks) CheckBeforeReduce() error {
	completedChecks := InputChecks{Usage: maps.Clone(c.Usage), Invariants: c.Invariants}
	maps.DeleteFunc(completedChecks.Usage, func(_ string, usage lua.InputUsage) bool { return usage.HasGroupedRows })
	return completedChecks.Check()
}

const maxInvariants, maxInvariantBytes = 10_000, 1024

var assertSameFunc = Func{
	Name: "assert_same",
	Doc: "Fails the job before it changes a table if two rows give different values under one name. `name` and `fix` " +
		"appear in the error message.",
	Params: parseParams("name string", "value string", "fix? string"),
	Examples: []Example{
		{Lua: `assert_same("the currency", "EUR") log("ok")`, Expected: "log ok", Job: true},
	},
	Call: recordInvariant,
}

func recordInvariant(c *lua.Call) {
	vm := getJobVM(c)
	name, value := c.String(1), c.String(2)
	existing, ok := vm.invariants[name]
	if ok && existing.Min == value {
		return
	}
	if ok {
		c.Fatalf("%w", existing.merge(Invariant{Min: value, Max: value}).check(name))
	}
	hint := c.OptString(3, "correct the input, or load each kind of row in its own job")
	if len(vm.invariants) == maxInvariants || len(name)+len(value)+len(hint) > maxInvariantBytes {
		c.Abort(diag.Errorf("assert_same takes at most %d names, and %d bytes in one call",
			maxInvariants, maxInvariantBytes).WithHint("name a property of the whole input, not of one row"))
	}
	if vm.invariants == nil {
		vm.invariants = map[string]Invariant{}
	}
	value = strings.Clone(value)
	vm.invariants[strings.Clone(name)] = Invariant{Min: value, Max: value, Hint: strings.Clone(hint)}
}
