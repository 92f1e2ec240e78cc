package lua

import (
	"slices"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// An iteration holds the values of the loop variables for one execution of the body.
type iteration []term

func (t *translator) listNumericIterations(first, last, step Value) (iterations []iteration, ok bool) {
	start, isStartNumber := AsNumber(first)
	limit, isLimitNumber := AsNumber(last)
	if t.optimiser == nil || !isStartNumber || !isLimitNumber || step != newNumber(1) || !IsSafeInteger(start) ||
		!(limit-start < maxIterationsPerLoop) ||
		limit >= MaxExact {
		return nil, false
	}
	for n := start - 1 + 1; n <= limit; n++ { // the VM's initial computation, which turns -0 into 0
		iterations = append(iterations, iteration{{value: newNumber(n)}})
	}
	return iterations, true
}

// listTableIterations recognises ipairs(t) and pairs(t) for a constant t.
func (t *translator) listTableIterations(call *ast.FuncCallExpr) (iterations []iteration, ok bool) {
	if call == nil {
		return nil, false
	}
	builtin := t.vm.builtins[t.evaluateConstant(call.Func)]
	iteratedValue := t.evaluateConstant(call.Args[0])
	switch {
	case builtin == nil || builtin.IterationKind == Nil:
		return nil, false
	case builtin.IterationKind == Map && t.isRow(iteratedValue):
		return t.listRowIterations(call)
	case iteratedValue == nil:
		iteratedValue = t.hoistConstructor(call.Args[0])
	}
	table, isConstant := asConstantTable(iteratedValue)
	if !isConstant || table.length+len(table.entries) > maxIterationsPerLoop {
		return nil, false
	}
	for i := 1; i <= table.length; i++ {
		if v := table.GetInt(i); !IsNil(v) {
			iterations = append(iterations, iteration{{value: newNumber(float64(i))}, {value: v}})
		} else if builtin.IterationKind == List {
			break
		}
	}
	for _, entry := range table.entries {
		if builtin.IterationKind == Map && entry.value != nil {
			iterations = append(iterations, iteration{{value: entry.key}, {value: entry.value}})
		}
	}
	return iterations, true
}

func (t *translator) listRowIterations(call *ast.FuncCallExpr) (iterations []iteration, ok bool) {
	t.vm.loopsOverRow = true
	if t.optimiser.header == nil {
		return nil, false
	}
	names := t.vm.getColumnNames(t.optimiser.header).getDistinctNames()
	if len(names) == 0 || len(names) > maxIterationsPerLoop {
		return nil, false
	}
	for i, name := range names {
		iterations = append(
			iterations,
			iteration{{value: glua.LString(name)}, t.newColumnTerm(call, newNumber(float64(i+1)))},
		)
	}
	return iterations, true
}

func (t *translator) reserveUnrollBudget(statement ast.Stmt, iterations int) bool {
	if iterations > t.optimiser.remainingIterations ||
		slices.ContainsFunc(t.chunk.declarations[statement], func(v *variable) bool { return v.assigned }) {
		return false
	}
	t.optimiser.remainingIterations -= iterations
	return true
}

func (t *translator) unrollLoop(statement ast.Stmt, body []ast.Stmt, iterations []iteration) ast.Stmt {
	hasBreak := t.chunk.loops[statement].hasBreak
	out := t.emitLoopPrologue(statement, hasBreak)
	for _, values := range iterations {
		for i, v := range t.chunk.declarations[statement] {
			t.bindings[v] = term{value: NilValue}
			if i < len(values) {
				t.bindings[v] = values[i]
			}
		}
		out = append(out, newDoBlock(t.translateBlock(body)...))
	}
	if hasBreak {
		return setLoopLocation(t, statement, &ast.RepeatStmt{Stmts: out, Condition: &ast.TrueExpr{}})
	}
	return newDoBlock(out...)
}
