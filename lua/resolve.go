package lua

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

// A variable is one declaration of a local.
type variable struct {
	name       string
	uniqueName string // the name in translated code; not a valid Lua identifier
	owner      *function
	loops      []*loop // the loops that enclose the declaration, within owner
	assigned   bool
	guarded    bool // assigned by an inner function, so assignments check a frozen flag
	isCounter  bool // a numeric for variable, or assigned the result of arithmetic

	referenceCount int
	readCount      int      // references that only index it or take its length
	iteratorNames  []string // NAME, for each reference in `for ... in NAME(v)`

	keys              []ast.Expr // the keys with which it is indexed
	listArgumentCount int        // references that pass it to a list function
	isNumberConstant  bool       // initialized with a number literal
}

// guardSuffix forms the name of a guarded variable's frozen flag, which Freeze sets to true.
const guardSuffix = "!"

type function struct {
	chunk       *Chunk
	node        *ast.FunctionExpr
	name        string
	parameters  []*variable
	arg         *variable // Lua 5.0's table of extra arguments
	usesVarargs bool
}

func (f *function) describe() string {
	switch {
	case f == f.chunk.main:
		return "the top level"
	case f.name == "":
		return fmt.Sprintf("the function at line %d", f.node.Line())
	}
	return "function '" + EscapeUnprintable(f.name) + "'"
}

type loop struct {
	hasBreak   bool
	hasCapture bool // a closure captures a variable declared in the loop
}

// A resolver binds each identifier to its declaration, and desugars `function a:b()` to an assignment.
//
// Workaround "parser": the parser accepts labels, and only the compiler detects a misplaced break or ..., so it would
// go undetected in eliminated dead code.
type resolver struct {
	chunk    *Chunk
	gotoName string
	current  *function
	scope    []*variable
	loops    []*loop
	depth    int
}

const maxSyntaxDepth = 2000

func (r *resolver) incrementDepth(node ast.PositionHolder) {
	r.depth++
	if r.depth > maxSyntaxDepth {
		r.raiseSyntaxError(node, fmt.Sprintf("the code is nested more than %d levels deep", maxSyntaxDepth),
			"split it using locals or a table")
	}
}

func (r *resolver) raiseSyntaxError(node ast.PositionHolder, text, hint string) {
	panic(r.chunk.newSyntaxError(node.Line(), text, hint))
}

func (r *resolver) restoreGotoName(name *string) {
	if *name == r.gotoName {
		*name = "goto"
	}
}

func (r *resolver) declareVariables(names ...string) []*variable {
	const maxScopeVariables = 5000
	declared := make([]*variable, len(names))
	for i, name := range names {
		r.restoreGotoName(&name)
		v := &variable{
			name:       name,
			uniqueName: name + "#" + strconv.Itoa(len(r.chunk.variables)),
			owner:      r.current,
			loops:      r.loops,
		}
		r.chunk.variables[v.uniqueName] = v
		declared[i] = v
	}
	r.scope = append(r.scope, declared...)
	if len(r.scope) > maxScopeVariables {
		r.raiseSyntaxError(r.current.node, "too many local variables", "store the values in a table")
	}
	return declared
}

func (r *resolver) resolveFunction(f *function) {
	enclosing := r.current
	loops := r.loops
	scope := len(r.scope)
	r.current = f
	r.loops = nil
	f.parameters = r.declareVariables(f.node.ParList.Names...)
	if f.node.ParList.HasVargs && enclosing != nil {
		f.arg = r.declareVariables("arg")[0]
	}
	r.resolveStatements(f.node.Stmts)
	r.current = enclosing
	r.loops = loops
	r.scope = r.scope[:scope]
}

func (r *resolver) resolveBlock(body []ast.Stmt) {
	scope := len(r.scope)
	r.resolveStatements(body)
	r.scope = r.scope[:scope]
}

func (r *resolver) resolveLoop(statement ast.Stmt, names []string, body []ast.Stmt, until ast.Expr) {
	loopInfo := &loop{}
	enclosing := r.loops
	scope := len(r.scope)
	r.chunk.loops[statement] = loopInfo
	r.loops = append(enclosing[:len(enclosing):len(enclosing)], loopInfo)
	r.chunk.declarations[statement] = r.declareVariables(names...)
	r.resolveStatements(body)
	r.resolveExpressions(until)
	r.loops = enclosing
	r.scope = r.scope[:scope]
}

func (r *resolver) resolveStatements(body []ast.Stmt) {
	for i := range body {
		if definition, ok := body[i].(*ast.FuncDefStmt); ok {
			body[i] = asAssignment(definition)
		}
		r.incrementDepth(body[i])
		r.resolveStatement(body[i])
		r.depth--
	}
}

func asAssignment(statement *ast.FuncDefStmt) ast.Stmt {
	target := statement.Name.Func
	if target == nil {
		target = &ast.AttrGetExpr{Object: statement.Name.Receiver, Key: &ast.StringExpr{Value: statement.Name.Method}}
		target.SetLine(statement.Line())
		statement.Func.ParList.Names = append([]string{"self"}, statement.Func.ParList.Names...)
	}
	assignment := &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{statement.Func}}
	assignment.SetLine(statement.Line())
	return assignment
}

// isLocalFunction reports whether statement is `local function f`. Only LastLine distinguishes it from `local f =
// function`.
func isLocalFunction(statement *ast.LocalAssignStmt) bool { return statement.LastLine() != 0 }

func (r *resolver) resolveStatement(statement ast.Stmt) {
	switch statement := statement.(type) {
	case *ast.AssignStmt:
		r.resolveExpressions(statement.Lhs...)
		r.resolveExpressions(statement.Rhs...)
		for i, target := range statement.Lhs {
			r.recordAssignment(target, statement.Rhs[min(i, len(statement.Rhs)-1)])
		}
		r.setFunctionName(statement.Rhs[0], (&location{function: r.current}).getVariableName(statement.Lhs[0]).name)
	case *ast.LocalAssignStmt:
		if isLocalFunction(statement) {
			r.chunk.declarations[statement] = r.declareVariables(statement.Names...)
			r.resolveExpressions(statement.Exprs...)
		} else {
			r.resolveExpressions(statement.Exprs...)
			r.chunk.declarations[statement] = r.declareVariables(statement.Names...)
		}
		r.recordNumberConstants(statement)
		if len(statement.Exprs) > 0 {
			r.setFunctionName(statement.Exprs[0], r.chunk.declarations[statement][0].name)
			r.diagnoseDefinition(statement.Exprs[0], r.chunk.declarations[statement][0], "")
		}
	case *ast.FuncCallStmt:
		r.resolveExpressions(statement.Expr)
	case *ast.DoBlockStmt:
		r.resolveBlock(statement.Stmts)
	case *ast.WhileStmt:
		r.resolveExpressions(statement.Condition)
		r.resolveLoop(statement, nil, statement.Stmts, nil)
	case *ast.RepeatStmt:
		r.resolveLoop(statement, nil, statement.Stmts, statement.Condition)
	case *ast.IfStmt:
		r.resolveExpressions(statement.Condition)
		r.resolveBlock(statement.Then)
		r.resolveBlock(statement.Else)
	case *ast.NumberForStmt:
		r.resolveExpressions(statement.Init, statement.Limit, statement.Step)
		r.resolveLoop(statement, []string{statement.Name}, statement.Stmts, nil)
		r.chunk.declarations[statement][0].isCounter = true
	case *ast.GenericForStmt:
		r.resolveExpressions(statement.Exprs...)
		r.recordIterator(statement)
		r.resolveLoop(statement, statement.Names, statement.Stmts, nil)
	case *ast.ReturnStmt:
		r.resolveExpressions(statement.Exprs...)
	case *ast.BreakStmt:
		if len(r.loops) == 0 {
			r.raiseSyntaxError(statement, "no loop to break", "use return to exit a function")
		}
		r.loops[len(r.loops)-1].hasBreak = true
	default:
		r.raiseSyntaxError(statement, "syntax error near '::'", "Lua 5.1 has no goto and no labels")
	}
}

func (r *resolver) recordAssignment(target, value ast.Expr) {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		r.countRead(field.Object, -1)
		r.diagnosePassedGlobal(value, "")
	} else if v := r.chunk.getVariable(target); v != nil {
		_, isArithmetic := value.(*ast.ArithmeticOpExpr)
		v.assigned = true
		v.guarded = v.guarded || v.owner != r.current
		v.isCounter = v.isCounter || isArithmetic
	} else {
		r.chunk.assignedGlobals[r.chunk.getGlobalName(target)] = true
		r.diagnoseDefinition(value, nil, r.chunk.getGlobalName(target))
	}
}

func (r *resolver) setFunctionName(e ast.Expr, name string) {
	if f, ok := e.(*ast.FunctionExpr); ok && name != "?" {
		r.chunk.functions[f].name = name
	}
}

func (r *resolver) resolveExpressions(list ...ast.Expr) {
	for _, e := range list {
		if e != nil {
			r.incrementDepth(e)
			r.resolveExpression(e)
			r.depth--
		}
	}
}

func (r *resolver) resolveExpression(e ast.Expr) {
	switch e := e.(type) {
	case *ast.IdentExpr:
		r.resolveIdentifier(e)
	case *ast.StringExpr:
		r.restoreGotoName(&e.Value)
		r.chunk.stringLiterals[e.Value] = true
	case *ast.NumberExpr:
		r.diagnoseNumber(e)
	case *ast.Comma3Expr:
		if !r.current.node.ParList.HasVargs {
			r.raiseSyntaxError(e, "cannot use '...' outside a vararg function", "add ... to the function's parameters")
		}
		r.current.usesVarargs = true
	case *ast.AttrGetExpr:
		r.resolveExpressions(e.Object, e.Key)
		r.countRead(e.Object, 1)
		r.recordIndexing(e)
	case *ast.TableExpr:
		for _, field := range e.Fields {
			r.resolveExpressions(field.Key, field.Value)
			r.diagnosePassedGlobal(field.Value, "")
			if key, ok := field.Key.(*ast.StringExpr); ok {
				r.setFunctionName(field.Value, key.Value)
			}
		}
	case *ast.FuncCallExpr:
		r.restoreGotoName(&e.Method)
		r.resolveExpressions(e.Func, e.Receiver)
		r.resolveExpressions(e.Args...)
		r.diagnoseCall(e)
		r.recordListArgument(e)
	case *ast.LogicalOpExpr:
		r.resolveExpressions(e.Lhs, e.Rhs)
	case *ast.RelationalOpExpr:
		r.resolveExpressions(e.Lhs, e.Rhs)
	case *ast.StringConcatOpExpr:
		r.resolveExpressions(e.Lhs, e.Rhs)
	case *ast.ArithmeticOpExpr:
		r.resolveExpressions(e.Lhs, e.Rhs)
	case *ast.UnaryMinusOpExpr:
		r.resolveExpressions(e.Expr)
	case *ast.UnaryNotOpExpr:
		r.resolveExpressions(e.Expr)
	case *ast.UnaryLenOpExpr:
		r.resolveExpressions(e.Expr)
		r.countRead(e.Expr, 1)
	case *ast.FunctionExpr:
		r.chunk.functions[e] = &function{chunk: r.chunk, node: e}
		r.resolveFunction(r.chunk.functions[e])
	}
}

// getVariable returns the local that an expression names, or nil.
func (c *Chunk) getVariable(e ast.Expr) *variable {
	name, _ := e.(*ast.IdentExpr)
	return c.references[name]
}

func (r *resolver) countRead(e ast.Expr, delta int) {
	if v := r.chunk.getVariable(e); v != nil {
		v.readCount += delta
	}
}

// getIteratorCall returns the call in `for ... in f(x)`, or nil for any other loop.
func getIteratorCall(statement *ast.GenericForStmt) *ast.FuncCallExpr {
	call, ok := statement.Exprs[0].(*ast.FuncCallExpr)
	if !ok || len(statement.Exprs) > 1 || call.AdjustRet || len(call.Args) != 1 {
		return nil
	}
	return call
}

func (r *resolver) recordIterator(statement *ast.GenericForStmt) {
	if call := getIteratorCall(statement); call != nil {
		if v, name := r.chunk.getVariable(call.Args[0]), r.chunk.getGlobalName(call.Func); v != nil && name != "" {
			v.iteratorNames = append(v.iteratorNames, name)
		}
	}
}

func (r *resolver) resolveIdentifier(e *ast.IdentExpr) {
	r.restoreGotoName(&e.Value)
	for _, v := range slices.Backward(r.scope) {
		if v.name == e.Value {
			r.chunk.references[e] = v
			v.referenceCount++
			for _, loopInfo := range v.loops {
				loopInfo.hasCapture = loopInfo.hasCapture || v.owner != r.current
			}
			return
		}
	}
	r.chunk.globalReferenceCounts[e.Value]++
}
