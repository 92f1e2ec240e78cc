package lua

import (
	"github.com/yuin/gopher-lua/ast"
)

func (t *translator) translateLoop(statement ast.Stmt) ast.Stmt {
	defer func(outer string) { t.breakCaptureName = outer }(t.breakCaptureName)
	switch statement := statement.(type) {
	case *ast.WhileStmt:
		condition := t.translateExpression(statement.Condition)
		if condition.value != nil && !Truthy(condition.value) {
			return newDoBlock()
		}
		return setLoopLocation(t, statement, &ast.WhileStmt{
			Condition: t.emitCondition(statement, condition),
			Stmts:     t.translateLoopBody(statement, statement.Stmts, condition.value != nil),
		})
	case *ast.RepeatStmt:
		body := t.translateLoopBody(statement, statement.Stmts, true)
		condition := t.emitCondition(statement, t.translateExpression(statement.Condition))
		return setLoopLocation(t, statement, &ast.RepeatStmt{Stmts: body, Condition: condition})
	case *ast.NumberForStmt:
		return t.translateNumericFor(statement)
	}
	return t.translateGenericFor(statement.(*ast.GenericForStmt))
}

func setLoopLocation(t *translator, original, loop ast.Stmt) ast.Stmt {
	loop.SetLastLine(setLocation(t, original, loop).Line())
	return loop
}

func (t *translator) translateLoopBody(statement ast.Stmt, body []ast.Stmt, isJumpTarget bool) []ast.Stmt {
	t.isConditional = true
	variables := t.chunk.declarations[statement]
	for _, v := range variables {
		delete(t.bindings, v)
	}
	out := append(t.emitLoopPrologue(statement, isJumpTarget), t.declareGuards(variables...)...)
	return append(out, t.translateBlock(body)...)
}

// emitLoopPrologue declares a local at the start of a loop body, if "loop-first-jump" or "break-upvalues" requires it.
//
// Workaround "loop-first-jump": the compiler miscompiles a jump that is the target of a backward jump. A body therefore
// starts with a non-jump instruction, and no condition starts with a constant, since constants are folded.
func (t *translator) emitLoopPrologue(statement ast.Stmt, isJumpTarget bool) []ast.Stmt {
	name := t.newTempName()
	t.breakCaptureName = ""
	if loopInfo := t.chunk.loops[statement]; loopInfo.hasBreak && loopInfo.hasCapture {
		t.breakCaptureName = name
	} else if !isJumpTarget {
		return nil
	}
	return []ast.Stmt{setLocation(t, statement, newLocalStatement([]string{name}))}
}

// Workaround "break-upvalues": break closes upvalues only if a local of the loop's own block is captured, not one of a
// nested block. The generated code therefore captures one.
func (t *translator) translateBreak(statement ast.Stmt) []ast.Stmt {
	breakStatement := setLocation(t, statement, &ast.BreakStmt{})
	if t.breakCaptureName == "" {
		return []ast.Stmt{breakStatement}
	}
	capture := &ast.FunctionExpr{
		ParList: &ast.ParList{},
		Stmts:   []ast.Stmt{&ast.ReturnStmt{Exprs: []ast.Expr{newIdentifier(t.breakCaptureName)}}},
	}
	return []ast.Stmt{newLocalStatement([]string{t.newTempName()}, capture), breakStatement}
}

func (t *translator) translateNumericFor(statement *ast.NumberForStmt) ast.Stmt {
	first := t.translateForBound(statement, statement.Init, "initial value")
	last := t.translateForBound(statement, statement.Limit, "limit")
	step := term{value: newNumber(1)}
	if statement.Step != nil {
		step = t.translateForBound(statement, statement.Step, "step")
	}
	iterations, ok := t.listNumericIterations(first.value, last.value, step.value)
	if ok && t.reserveUnrollBudget(statement, len(iterations)) {
		return t.unrollLoop(statement, statement.Stmts, iterations)
	}
	return setLoopLocation(t, statement, &ast.NumberForStmt{
		Name:  t.chunk.declarations[statement][0].uniqueName,
		Init:  t.emitTerm(first),
		Limit: t.emitTerm(last),
		Step:  t.emitTerm(step),
		Stmts: t.translateLoopBody(statement, statement.Stmts, false),
	})
}

// Workaround "for-bounds": the VM does not coerce a string bound to a number.
func (t *translator) translateForBound(statement ast.Stmt, e ast.Expr, boundName string) term {
	vm := t.vm
	boundTerm := t.translateExpression(e)
	_, isNumber := AsNumber(boundTerm.value)
	if _, isLength := boundTerm.code.(*ast.UnaryLenOpExpr); isNumber || isLength {
		return boundTerm
	}
	return t.newUnaryHook(statement, boundTerm, func(v Value) Value {
		n, ok := vm.ToNumber(v)
		if !ok {
			vm.Errorf("'for' %s must be a number", boundName)
		}
		return vm.Num(n)
	})
}

// Workaround "generic-for": the compiler does not set missing control values to nil, and a call chain overwrites them.
// All three are assigned to temporaries first.
func (t *translator) translateGenericFor(statement *ast.GenericForStmt) ast.Stmt {
	if iterations, ok := t.listTableIterations(
		getIteratorCall(statement),
	); ok &&
		t.reserveUnrollBudget(statement, len(iterations)) {
		return t.unrollLoop(statement, statement.Stmts, iterations)
	}
	names := []string{t.newTempName(), t.newTempName(), t.newTempName()}
	return newDoBlock(
		setLocation(t, statement, newLocalStatement(names, t.emitAll(t.translateExpressions(statement.Exprs))...)),
		setLoopLocation(t, statement, &ast.GenericForStmt{
			Names: listUniqueNames(t.chunk.declarations[statement]),
			Exprs: []ast.Expr{newIdentifier(names[0]), newIdentifier(names[1]), newIdentifier(names[2])},
			Stmts: t.translateLoopBody(statement, statement.Stmts, true),
		}),
	)
}
