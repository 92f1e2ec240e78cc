package lua

import (
	"slices"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// ReadsOnlyByPosition reports whether the mapper is known to read columns by number, and none by name.
// It must be called before the first row is mapped.
func (vm *VM) ReadsOnlyByPosition() bool {
	if vm.optimisedMapper != nil && !vm.rowEscapes {
		isName := func(c *column) bool {
			_, isString := AsString(c.key)
			return isString
		}
		return len(vm.columns) > 0 && !slices.ContainsFunc(vm.columns, isName)
	}
	mapper, ok := vm.function.(*glua.LFunction)
	if !ok || mapper.IsG {
		return false
	}
	source := getFunctionSource(mapper)
	return len(source.parameters) > 0 && source.chunk.isUsedAsList(source.parameters[0])
}

// isUsedAsList reports whether v is indexed, and every reference to v treats it as a list.
func (c *Chunk) isUsedAsList(v *variable) bool {
	isName := func(key ast.Expr) bool { return !c.isNumeric(key) }
	elementReadCount := len(v.keys) + v.listArgumentCount
	return elementReadCount > 0 && v.readCount+v.listArgumentCount == v.referenceCount &&
		!slices.ContainsFunc(v.keys, isName)
}

// isNumeric reports whether the syntax of e shows that its value is a number.
func (c *Chunk) isNumeric(e ast.Expr) bool {
	switch e.(type) {
	case *ast.NumberExpr, *ast.ArithmeticOpExpr, *ast.UnaryLenOpExpr:
		return true
	}
	v := c.getVariable(e)
	return v != nil && (v.isCounter || v.isNumberConstant && !v.assigned)
}

// recordIndexing records the key of an index expression whose object is a local.
func (r *resolver) recordIndexing(e *ast.AttrGetExpr) {
	if v := r.chunk.getVariable(e.Object); v != nil {
		v.keys = append(v.keys, e.Key)
	}
}

// recordListArgument counts a local that is the first argument of ipairs, unpack or table.concat.
func (r *resolver) recordListArgument(call *ast.FuncCallExpr) {
	callee := r.chunk.getGlobalName(call.Func)
	if field, ok := call.Func.(*ast.AttrGetExpr); ok && r.chunk.getGlobalName(field.Object) == "table" {
		if name, ok := field.Key.(*ast.StringExpr); ok {
			callee = "table." + name.Value
		}
	}
	if len(call.Args) == 0 || callee != "ipairs" && callee != "unpack" && callee != "table.concat" {
		return
	}
	if v := r.chunk.getVariable(call.Args[0]); v != nil {
		v.listArgumentCount++
	}
}

// recordNumberConstants marks the locals that s initializes with a number literal.
func (r *resolver) recordNumberConstants(s *ast.LocalAssignStmt) {
	for i, v := range r.chunk.declarations[s] {
		if i < len(s.Exprs) {
			_, v.isNumberConstant = s.Exprs[i].(*ast.NumberExpr)
		}
	}
}
