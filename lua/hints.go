package lua

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"github.com/hferry/hferry/lua/diag"
)

// describeArgument returns the number of argument i as written in the script, and its variable name, if any.
func (vm *VM) describeArgument(i int) (argumentNumber int, name string) {
	errorLocation := vm.getLocation()
	call := errorLocation.getCall()
	if call == nil {
		return i, ""
	}
	if call.Receiver != nil {
		return i - 1, errorLocation.getOperandName(i - 1).String()
	}
	return i, errorLocation.getOperandName(i - 1).String()
}

// raiseOperandError raises Lua's "attempt to <action>" error for the operand v.
func (vm *VM) raiseOperandError(action string, v Value, name variableName) {
	kind := TypeName(v)
	text := fmt.Sprintf("attempt to %s a %s value", action, kind)
	if name.kind != "" {
		text = fmt.Sprintf("attempt to %s %s (a %s value)", action, name, kind)
	}
	err := vm.newError(text, "", 1)
	switch text, isString := AsString(v); {
	case isString && action == arithmeticAction:
		err.computeHint = func() string { return Quote(text) + " is not a number; test it with tonumber first" }
	case IsNil(v) && name.kind == "global":
		err.hint = vm.GetUndefinedGlobalHint(name.name, vm.getLocation().function.chunk)
	case action == "call" && vm.getLocation().isLoop():
		err.hint = "iterate over a table or a row with pairs(t), or over a list with ipairs(t)"
	case IsNil(v) && action == "call" && name.kind != "":
		err.computeHint = func() string { return getUndefinedFunctionHint(name.name, vm.options.FunctionNames) }
	case IsNil(v):
		err.hint = "test for nil first, or give a default with `or`"
	case v == NullValue:
		err.hint = "test for json.null first"
	case action == "concatenate":
		err.hint = "use tostring, table.concat or json.encode to convert the value to a string"
	}
	panic(err)
}

func (vm *VM) newCompareError(text string) *Error {
	err := vm.newError(text, "", 1)
	errorLocation := vm.getLocation()
	nilOperandIndex := -1
	if strings.HasPrefix(text, "attempt to compare nil") {
		nilOperandIndex = 0
	} else if strings.HasSuffix(text, " nil") {
		nilOperandIndex = 1
	}
	if errorLocation == nil {
		return err
	}
	if expression, ok := errorLocation.node.(*ast.RelationalOpExpr); ok && expression.Operator[0] == '>' &&
		nilOperandIndex >= 0 {
		nilOperandIndex = 1 - nilOperandIndex
	}
	switch name := errorLocation.getOperandName(nilOperandIndex); {
	case name.kind != "":
		err.hint = name.String() + " is nil; test for nil first, or give a default with `or`"
	case nilOperandIndex >= 0:
		err.hint = "test for nil first, or give a default with `or`"
	case strings.Contains(text, "string") && strings.Contains(text, "number"):
		err.hint = "fields of a text file are strings; convert the field with tonumber"
	}
	return err
}

type globalReference struct {
	name  string
	chunk *Chunk
}

// GetUndefinedGlobalHint returns a hint for chunk's reference to the undefined global name.
func (vm *VM) GetUndefinedGlobalHint(name string, chunk *Chunk) string {
	if hint, ok := vm.undefinedGlobalHints[globalReference{name, chunk}]; ok {
		return hint
	}
	var names []string
	for _, v := range chunk.variables {
		names = append(names, v.name)
	}
	slices.Sort(names)
	for _, global := range vm.globals.entries {
		if text, ok := AsString(global.key); ok && global.value != nil {
			names = append(names, text)
		}
	}
	hint := "check the spelling, and declare a local before the code that uses it"
	switch closestName := diag.FindClosestName(name, names); {
	case slices.ContainsFunc(vm.options.FunctionNames, func(f string) bool { return strings.HasPrefix(f, name+".") }):
		hint = fmt.Sprintf("add `local %s = require %q` at the top of the script", name, name)
	case slices.Contains([]string{"io", "coroutine", "debug", "package", "dofile", "loadfile"}, name):
		hint = name + " is not available in scripts; use require for code, and the lookup module for files"
	case closestName == name:
		hint = "the local '" + name + "' is not in scope here: declare it earlier, in an enclosing block"
	case closestName != "":
		hint = fmt.Sprintf("did you mean %s?", closestName)
	}
	vm.undefinedGlobalHints[globalReference{name, chunk}] = hint
	return hint
}

func getUndefinedFunctionHint(name string, functionNames []string) string {
	fields := make([]string, len(functionNames))
	for i, qualifiedName := range functionNames {
		fields[i] = qualifiedName[strings.IndexByte(qualifiedName, '.')+1:]
	}
	if closestName := diag.FindClosestName(name, fields); closestName != "" {
		return fmt.Sprintf("did you mean %s?", functionNames[slices.Index(fields, closestName)])
	}
	return "check the spelling; `hferry doc` lists the functions"
}
