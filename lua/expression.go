package lua

import (
	"math"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

func newNumber(n float64) Value { return glua.LNumber(n) }

// translateExpression translates e, truncated to one value.
func (t *translator) translateExpression(e ast.Expr) term {
	switch e := e.(type) {
	case *ast.NilExpr:
		return term{value: NilValue}
	case *ast.TrueExpr:
		return term{value: True}
	case *ast.FalseExpr:
		return term{value: False}
	case *ast.NumberExpr:
		n, _ := ParseNumber(e.Value)
		return term{value: newNumber(n)}
	case *ast.StringExpr:
		return term{value: glua.LString(e.Value)}
	case *ast.Comma3Expr:
		return term{code: setLocation(t, e, &ast.Comma3Expr{AdjustRet: true}), isPure: true}
	case *ast.IdentExpr:
		return t.translateVariable(e)
	case *ast.AttrGetExpr:
		return t.translateIndex(e)
	case *ast.TableExpr:
		return t.translateConstructor(e)
	case *ast.FuncCallExpr:
		call := t.translateCall(e)
		if code, ok := call.code.(*ast.FuncCallExpr); ok {
			code.AdjustRet = true
		}
		call.isMultiValued = false
		return call
	case *ast.LogicalOpExpr:
		return t.translateLogical(e)
	case *ast.RelationalOpExpr:
		return t.translateComparison(e)
	case *ast.StringConcatOpExpr:
		return t.translateConcat(e)
	case *ast.ArithmeticOpExpr:
		return t.translateArithmetic(e)
	case *ast.UnaryMinusOpExpr:
		x := t.translateExpression(e.Expr)
		if n, ok := AsNumber(x.value); ok && n != 0 {
			return term{value: newNumber(-n)}
		}
		return term{code: setLocation(t, e, &ast.UnaryMinusOpExpr{Expr: t.emitTerm(x)})}
	case *ast.UnaryNotOpExpr:
		x := t.translateExpression(e.Expr)
		if x.value != nil {
			return term{value: BoolValue(!Truthy(x.value))}
		}
		return term{code: setLocation(t, e, &ast.UnaryNotOpExpr{Expr: t.emitTerm(x)}), isPure: x.hasNoSideEffects()}
	case *ast.UnaryLenOpExpr:
		x := t.translateExpression(e.Expr)
		if table, ok := asConstantTable(x.value); ok {
			return term{value: newNumber(float64(table.Len()))}
		}
		if t.isRow(x.value) && t.optimiser.header != nil {
			return term{value: newNumber(float64(len(t.optimiser.header.Names)))}
		}
		return term{code: setLocation(t, e, &ast.UnaryLenOpExpr{Expr: t.emitTerm(x)})}
	}
	vm := t.vm
	closure := t.translateFunction(t.chunk.functions[e.(*ast.FunctionExpr)])
	return t.newUnaryHook(e, term{code: closure}, func(f Value) Value {
		vm.chargeMemory(functionBytes + len(f.(*glua.LFunction).Upvalues)*4*valueBytes)
		return f
	})
}

// translateExpressions translates an expression list, whose last element may be multi-valued.
func (t *translator) translateExpressions(list []ast.Expr) []term {
	terms := make([]term, len(list))
	for i, e := range list {
		call, isCall := e.(*ast.FuncCallExpr)
		varargs, isVarargs := e.(*ast.Comma3Expr)
		switch last := i == len(list)-1; {
		case last && isCall && !call.AdjustRet:
			terms[i] = t.translateCall(call)
		case last && isVarargs && !varargs.AdjustRet:
			terms[i] = term{code: setLocation(t, e, &ast.Comma3Expr{}), isMultiValued: true}
		default:
			terms[i] = t.translateExpression(e)
		}
	}
	return terms
}

func (t *translator) emitAll(terms []term) []ast.Expr {
	list := make([]ast.Expr, len(terms))
	for i, x := range terms {
		list[i] = t.emitTerm(x)
	}
	return list
}

func (t *translator) translateVariable(e *ast.IdentExpr) term {
	v := t.chunk.references[e]
	if value := t.getConstantVariable(e); value != nil {
		return term{value: value}
	}
	if c := t.bindings[v].column; c != nil {
		return term{column: c}
	}
	if v == nil {
		return term{code: setLocation(t, e, newIdentifier(e.Value))}
	}
	// An unguarded variable is assigned only by its owner, which cannot run while this expression is evaluated.
	return term{code: setLocation(t, e, newIdentifier(v.uniqueName)), isPure: !v.guarded}
}

// translateIndex emits a native index instruction for likely list elements and module fields, and otherwise a hook.
func (t *translator) translateIndex(e *ast.AttrGetExpr) term {
	object := t.translateExpression(e.Object)
	key := t.translateExpression(e.Key)
	if x, ok := t.foldIndex(e, object.value, key.value); ok {
		return x
	}
	var nativeKey ast.Expr
	global, isName := e.Object.(*ast.IdentExpr)
	table, isTable := AsTable(object.value)
	isGlobal := isName && t.chunk.references[global] == nil
	if i, ok := asListIndex(key.value); ok {
		nativeKey = &ast.NumberExpr{Value: strconv.Itoa(i)}
	} else if name, ok := AsString(key.value); ok && isGlobal && !strings.HasPrefix(name, placeholderPrefix) {
		nativeKey = &ast.StringExpr{Value: name}
	} else if key.code != nil && (t.isLikelyListIndex(e.Key) || isTable && len(table.entries) == 0) {
		nativeKey = key.code
	}
	if name, ok := AsString(key.value); ok && nativeKey == nil {
		return t.newFieldHook(e, object, name)
	}
	if nativeKey == nil || isTable && table.length == 0 {
		return t.newBinaryHook(e, object, key, t.vm.Index)
	}
	return term{code: setLocation(t, e, &ast.AttrGetExpr{Object: t.emitTerm(object), Key: nativeKey})}
}

// isLikelyListIndex is a heuristic for whether key indexes the list part; a native lookup that misses is slow.
func (t *translator) isLikelyListIndex(key ast.Expr) bool {
	switch key.(type) {
	case *ast.ArithmeticOpExpr, *ast.UnaryLenOpExpr:
		return true
	}
	v := t.chunk.getVariable(key)
	return v != nil && v.isCounter
}

func (t *translator) translateLogical(e *ast.LogicalOpExpr) term {
	left := t.translateExpression(e.Lhs)
	if left.value != nil {
		if Truthy(left.value) == (e.Operator == "and") {
			return t.translateExpression(e.Rhs)
		}
		return left
	}
	isConditional := t.isConditional
	t.isConditional = true
	right := t.translateExpression(e.Rhs)
	t.isConditional = isConditional
	if left.hook != nil && right.value != nil && e.Operator == "or" { // `x or default`
		return t.newBinaryHook(e, left, right, func(value, fallback Value) Value {
			if Truthy(value) {
				return value
			}
			return fallback
		})
	}
	code := setLocation(t, e, &ast.LogicalOpExpr{Operator: e.Operator, Lhs: t.emitTerm(left), Rhs: t.emitTerm(right)})
	return term{code: code, isPure: left.hasNoSideEffects() && right.hasNoSideEffects()}
}

func (t *translator) translateComparison(e *ast.RelationalOpExpr) term {
	left, right := t.translateExpression(e.Lhs), t.translateExpression(e.Rhs)
	isScalar := func(x term) bool {
		_, isTable := AsTable(x.value)
		return x.value != nil && !isTable
	}
	// A comparison is raw (as in rawequal) if no metamethod can apply.
	isRaw := (e.Operator == "==" || e.Operator == "~=") && (isScalar(left) || isScalar(right))
	if isRaw && left.value != nil && right.value != nil {
		return term{value: BoolValue((left.value == right.value) == (e.Operator == "=="))}
	}
	code := setLocation(
		t,
		e,
		&ast.RelationalOpExpr{Operator: e.Operator, Lhs: t.emitTerm(left), Rhs: t.emitTerm(right)},
	)
	return term{code: code, isPure: isRaw && left.hasNoSideEffects() && right.hasNoSideEffects()}
}

// Workaround "modulo": the VM computes % with fmod, which differs for fractions, and ^ inexactly.
func (t *translator) translateArithmetic(e *ast.ArithmeticOpExpr) term {
	vm := t.vm
	operator := operators[e.Operator]
	left, right := t.translateExpression(e.Lhs), t.translateExpression(e.Rhs)
	x, isLeftNumber := AsNumber(left.value)
	y, isRightNumber := AsNumber(right.value)
	if n := operator.apply(x, y); isLeftNumber && isRightNumber && n != 0 && !math.IsNaN(n) { // the VM normalizes -0
		return term{value: newNumber(n)}
	}
	// The native instruction is faster, unless it would need a separate hook call for each operand.
	joinsHooks := left.hook != nil && right.hasNoSideEffects() || right.hook != nil
	if e.Operator != "%" && e.Operator != "^" && !joinsHooks {
		return term{
			code: setLocation(
				t,
				e,
				&ast.ArithmeticOpExpr{Operator: e.Operator, Lhs: t.emitTerm(left), Rhs: t.emitTerm(right)},
			),
		}
	}
	return t.newBinaryHook(e, left, right, func(a, b Value) Value {
		x, isLeftNumber := AsNumber(a)
		y, isRightNumber := AsNumber(b)
		if isLeftNumber && isRightNumber {
			return vm.Num(operator.apply(x, y) + 0) // -0 becomes 0, as in the VM
		}
		return vm.evaluateArithmetic(operator.event, operator.apply, a, b)
	})
}

func flattenConcat(e ast.Expr) (operands []ast.Expr) {
	for {
		concat, ok := e.(*ast.StringConcatOpExpr)
		if !ok {
			return append(operands, e)
		}
		operands = append(operands, concat.Lhs)
		e = concat.Rhs
	}
}

func (t *translator) translateConcat(e *ast.StringConcatOpExpr) term {
	const maxFoldedBytes = 1024
	var terms []term
	foldedText := ""
	isConstant := true
	for _, operand := range flattenConcat(e) {
		x := t.translateExpression(operand)
		text, ok := t.vm.FormatForMessage(x.value)
		isConstant = isConstant && ok && !t.vm.mayBeRounded(x.value) && len(foldedText)+len(text) <= maxFoldedBytes
		if isConstant {
			foldedText += text
		}
		terms = append(terms, x)
	}
	if isConstant {
		return term{value: glua.LString(foldedText)}
	}
	return t.newVariadicHook(e, terms, (*Call).concatArguments)
}

// translateCall translates e as a multi-valued call.
func (t *translator) translateCall(e *ast.FuncCallExpr) term {
	if e.Receiver != nil {
		receiver := t.translateExpression(e.Receiver)
		args := t.translateExpressions(e.Args)
		if x, ok := t.translateStringMethod(e, receiver, args); ok {
			return x
		}
		if callee := (term{value: getConstantField(receiver.value, glua.LString(e.Method))}); IsFunction(callee.value) {
			return t.translateDynamicCall(e, callee, append([]term{receiver}, args...))
		}
		if name, ok := receiver.code.(*ast.IdentExpr); ok && receiver.isPure && !t.vm.isStringMethod(e.Method) {
			method := t.emitTerm(t.newFieldHook(e, receiver, e.Method))
			call := &ast.FuncCallExpr{Func: method, Args: append([]ast.Expr{name}, t.emitAll(args)...)}
			return term{isMultiValued: true, code: setLocation(t, e, call)}
		}
		call := &ast.FuncCallExpr{Receiver: t.emitTerm(receiver), Method: e.Method, Args: t.emitAll(args)}
		return term{isMultiValued: true, code: setLocation(t, e, call)}
	}
	callee := t.translateExpression(e.Func)
	if b := t.vm.builtins[callee.value]; b != nil {
		return t.translateBuiltinCall(e, b)
	}
	return t.translateDynamicCall(e, callee, t.translateExpressions(e.Args))
}

func (t *translator) translateDynamicCall(e *ast.FuncCallExpr, callee term, args []term) term {
	t.specialiseCallee(&callee, args)
	return term{
		isMultiValued: true,
		code:          setLocation(t, e, &ast.FuncCallExpr{Func: t.emitTerm(callee), Args: t.emitAll(args)}),
	}
}

// A valueBatch packs the values of a constructor that exceeds the register limit.
type valueBatch struct {
	null
	values []Value
}

func flattenBatches(values []Value) (flattened []Value) {
	for _, v := range values {
		if b, ok := v.(*valueBatch); ok {
			flattened = append(flattened, b.values...)
		} else {
			flattened = append(flattened, v)
		}
	}
	return flattened
}

// Workaround "constructors": the compiler expands a multi-valued call in a named field, duplicates items after exactly
// 50, and drops those after 25,550. Every table is therefore built in Go.
func (t *translator) translateConstructor(e *ast.TableExpr) term {
	var terms []term
	var isKeyed []bool // indexed by field
	keyedCount := 0
	for i, field := range e.Fields {
		isKeyed = append(isKeyed, field.Key != nil)
		switch {
		case field.Key != nil:
			terms = append(terms, t.translateExpression(field.Key), t.translateExpression(field.Value))
			keyedCount++
		case i == len(e.Fields)-1:
			terms = append(terms, t.translateExpressions([]ast.Expr{field.Value})...)
		default:
			terms = append(terms, t.translateExpression(field.Value))
		}
	}
	isBatched := len(terms) > maxHookArgs
	for len(terms) > maxHookArgs {
		var groups []term
		for start := 0; start < len(terms); start += maxHookArgs {
			batch := terms[start:min(start+maxHookArgs, len(terms))]
			groups = append(groups, t.newVariadicHook(e, batch, func(c *Call) Value {
				return &valueBatch{values: flattenBatches(c.args)}
			}))
		}
		terms = groups
	}
	return t.newVariadicHook(e, terms, func(c *Call) Value {
		if isBatched {
			c.args = flattenBatches(c.args)
		}
		return c.constructTable(isKeyed, keyedCount).Value()
	})
}

// constructTable builds a table from c.args: a key and a value for each keyed field, and a value for each other field.
func (c *Call) constructTable(isKeyed []bool, keyedCount int) *Table {
	itemCount := len(c.args) - 2*keyedCount
	t := c.NewTable(itemCount, keyedCount)
	for argIndex, field := 0, 0; itemCount > 0 && argIndex < len(c.args); argIndex, field = argIndex+1, field+1 {
		if field < len(isKeyed) && isKeyed[field] {
			argIndex++
		} else {
			c.appendToList(t, c.args[argIndex])
		}
	}
	t.trimTrailingNils()
	t.hasTrailingNil = t.length < itemCount
	for argIndex, field, precedingItemCount := 0, 0, 0; keyedCount > 0; argIndex, field = argIndex+1, field+1 {
		if !isKeyed[field] {
			precedingItemCount++
			continue
		}
		// Lua stores list items in batches of 50, overwriting any preceding keyed field with the same index.
		flushedItemCount := precedingItemCount / glua.FieldsPerFlush * glua.FieldsPerFlush
		if i, ok := asListIndex(c.args[argIndex]); !ok || i > itemCount || i <= flushedItemCount {
			c.Set(t, c.args[argIndex], c.args[argIndex+1])
		}
		if IsNil(c.args[argIndex+1]) {
			t.explicitNilKeys = append(t.explicitNilKeys, c.args[argIndex])
		}
		argIndex++
		keyedCount--
	}
	return t
}
