package lua

import (
	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Constant propagation for the optimiser. A nil Value means that the value is not a compile-time constant.

// bindConstants binds the variables whose values are constants or columns. It reports whether all were bound, so that
// the declaration can be eliminated.
func (t *translator) bindConstants(variables []*variable, values []term) bool {
	allBound := t.optimiser != nil && len(values) == len(variables)
	for i := 0; t.optimiser != nil && i < min(len(variables), len(values)); i++ {
		allBound = t.bindVariable(variables[i], values[i]) && allBound
	}
	return allBound
}

// bindVariable substitutes boundTerm for v if it is a constant or a column and v is never assigned, and reports whether
// it did. Columns are bound only if the header is known, because reading them again is otherwise slow.
func (t *translator) bindVariable(v *variable, boundTerm term) bool {
	if v.assigned || boundTerm.value == nil && (boundTerm.column == nil || t.optimiser.header == nil) {
		return false
	}
	t.bindings[v] = boundTerm
	return true
}

func (t *translator) getConstantVariable(e *ast.IdentExpr) Value {
	if v := t.chunk.references[e]; v != nil {
		return t.bindings[v].value
	}
	return t.getConstantGlobal(e.Value)
}

func (t *translator) getConstantGlobal(name string) Value {
	if t.globals == nil {
		return nil
	}
	return getConstantField(t.globals.Value(), glua.LString(name))
}

func asConstantTable(v Value) (*Table, bool) {
	table, ok := AsTable(v)
	return table, ok && table.frozen && table.view == nil
}

// getConstantField returns object[key], following __index tables, or nil if the result is not constant.
func getConstantField(object, key Value) Value {
	for range maxIndexChain {
		table, ok := asConstantTable(object)
		if !ok || key == nil {
			break
		}
		if value := table.Get(key); table.meta == nil || !IsNil(value) {
			return value
		}
		object = table.meta.getEntryValue(table.meta.findStringEntry("__index"))
		if IsNil(object) {
			return NilValue
		}
	}
	return nil
}

// evaluateConstant returns the constant value of a literal, variable or field expression without generating code.
func (t *translator) evaluateConstant(e ast.Expr) Value {
	switch e := e.(type) {
	case *ast.StringExpr, *ast.NumberExpr, *ast.TrueExpr, *ast.FalseExpr:
		return t.translateExpression(e).value
	case *ast.IdentExpr:
		return t.getConstantVariable(e)
	case *ast.AttrGetExpr:
		return getConstantField(t.evaluateConstant(e.Object), t.evaluateConstant(e.Key))
	}
	return nil
}

// hoistConstructor evaluates e at compile time to a frozen table if it is a constructor of constants, and otherwise
// returns nil. The caller must ensure that sharing the table is unobservable.
func (t *translator) hoistConstructor(e ast.Expr) Value {
	constructor, ok := e.(*ast.TableExpr)
	if !ok || t.optimiser == nil {
		return nil
	}
	table := t.vm.newUnpooledTable()
	for _, field := range constructor.Fields {
		value := t.evaluateConstant(field.Value)
		if value == nil || IsNil(value) || t.isRow(value) {
			return nil
		}
		switch name, isName := field.Key.(*ast.StringExpr); {
		case field.Key == nil:
			table.length++
			table.native.RawSetInt(table.length, value)
		case isName && table.findStringEntry(name.Value) < 0:
			table.addEntry(glua.LString(name.Value), value)
		default:
			return nil
		}
	}
	table.frozen = true
	return table.Value()
}

// isReadOnly reports whether the table in v is never modified and never escapes.
func (t *translator) isReadOnly(v *variable) bool {
	for _, name := range v.iteratorNames {
		if builtin := t.vm.builtins[t.getConstantGlobal(name)]; builtin == nil || builtin.IterationKind == Nil {
			return false
		}
	}
	return v.referenceCount == v.readCount+len(v.iteratorNames)
}
