// Package stdlib implements the Lua API of scripts, and the Script and VM types that run them.
//
// Each function is declared once, as a Func in a Module. That declaration generates the binding, the reference, the
// language server's definitions and the tests. All I/O goes through a Host.
package stdlib

import (
	"slices"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A Func is a function that scripts can call.
type Func struct {
	Name     string // as a script writes it: "put", "bytes.int"
	Doc      string
	Params   []Param
	Returns  []Param
	Examples []Example
	Call     lua.Function
	// Specialise and TableArg provide a fast path for calls with constant arguments. See lua.Builtin.
	Specialise    func(site *lua.Site) lua.Function
	TableArg      int
	iterationKind lua.Kind
}

// A Param is an argument or a result. The name "..." denotes a variadic list.
type Param struct {
	Name     string
	Type     Type
	Optional bool
}

// A Type is written as the Lua language server writes it, so "string|nil" and "string[]" are Types too.
type Type string

// The common Types.
const (
	Any      Type = "any"
	Boolean  Type = "boolean"
	Function Type = "function"
	Integer  Type = "integer"
	Number   Type = "number"
	String   Type = "string"
	Table    Type = "table"
)

// An Example is a Lua expression that the tests evaluate, with the function's module in scope.
type Example struct {
	Lua      string
	Expected string // the results through tostring, joined by ", ", with bytes escaped as the HBase shell does
	Err      string // a substring of the expected error, if any
	// Job is set if Lua is a statement in the body of map. Expected then has one line for each cell,
	// emitted row, count or log line.
	Job bool
}

// A Constant is a field of a Module that is not a function.
type Constant struct {
	Name  string // "math.pi"
	Doc   string
	Type  Type
	Value func(vm *lua.VM) lua.Value
}

// A Module is a table of functions. Modules with no Name hold global functions.
type Module struct {
	Name   string
	Doc    string
	Global bool // available without require, like string
	// ChecksArity is for global functions that are not Lua's. A module that needs require always checks.
	ChecksArity bool
	Funcs       []Func
	Constants   []Constant
}

var modules []*Module

// registerModule adds m to modules, which is sorted by name. It is called from init functions.
func registerModule(m *Module) {
	index, _ := slices.BinarySearchFunc(modules, m, func(a, b *Module) int { return strings.Compare(a.Name, b.Name) })
	modules = slices.Insert(modules, index, m)
}

// Modules returns every Module, sorted by name.
func Modules() []*Module { return modules }

// bindMembers stores the functions and constants of m in destination.
func (m *Module) bindMembers(vm *lua.VM, destination *lua.Table) {
	trimModulePrefix := func(name string) string { return strings.TrimPrefix(name, m.Name+".") }
	for _, f := range m.Funcs {
		if m.ChecksArity || m.Name != "" && !m.Global {
			f = f.addArityCheck()
		}
		builtin := lua.Builtin{
			Name:          f.Name,
			Call:          f.Call,
			Specialise:    f.Specialise,
			TableArg:      f.TableArg,
			IterationKind: f.iterationKind,
		}
		vm.SetString(destination, trimModulePrefix(f.Name), vm.NewBuiltin(builtin))
	}
	for _, c := range m.Constants {
		vm.SetString(destination, trimModulePrefix(c.Name), c.Value(vm))
	}
}

// addArityCheck returns a copy of f that raises an error for any non-nil argument beyond f.Params.
func (f Func) addArityCheck() Func {
	maxArgs := len(f.Params)
	if maxArgs > 0 && f.Params[maxArgs-1].Name == "..." {
		return f
	}
	wrapCall := func(call lua.Function) lua.Function {
		if call == nil {
			return nil
		}
		return func(c *lua.Call) {
			for i := maxArgs + 1; i <= c.NArgs(); i++ {
				if c.Has(i) {
					c.ThrowArg(i, diag.Errorf("too many arguments: it takes at most %d", maxArgs).
						WithHint("remove the argument; if it is a further result of a call such as gsub, put that "+
							"call in parentheses"))
				}
			}
			call(c)
		}
	}
	f.Call = wrapCall(f.Call)
	if specialise := f.Specialise; specialise != nil {
		f.Specialise = func(site *lua.Site) lua.Function { return wrapCall(specialise(site)) }
	}
	return f
}
