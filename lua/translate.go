package lua

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/hferry/hferry/lua/diag"
)

// A translator rewrites the syntax tree of one function of a Chunk, for one VM, and compiles it with gopher-lua. The
// new tree is equivalent, but avoids the compiler's bugs and routes checked operations through hooks.
type translator struct {
	vm        *VM
	chunk     *Chunk
	optimiser *optimiser // nil until the state is frozen
	function  *function
	debugInfo *debugInfo

	constants        []Value // indexed by placeholder number
	placeholders     map[Value]int
	tempCount        int
	breakCaptureName string // the local that a break must capture, if any

	bindings      map[*variable]term       // variables bound to a constant or a column
	preloads      map[string]*glua.Upvalue // columns that are read as upvalues
	globals       *Table                   // nil unless the globals are constant
	isConditional bool                     // the current code may not run for every row
}

// A debugInfo maps a compiled function to its source. It is stored as the function's last constant.
type debugInfo struct {
	null
	locations []*location
	optimised bool
}

func getDebugInfo(f *glua.LFunction) *debugInfo {
	return f.Proto.Constants[len(f.Proto.Constants)-1].(*debugInfo)
}

func newTranslator(vm *VM, chunk *Chunk, optimiser *optimiser) *translator {
	return &translator{
		vm:           vm,
		chunk:        chunk,
		optimiser:    optimiser,
		debugInfo:    &debugInfo{locations: []*location{nil}, optimised: optimiser != nil},
		placeholders: map[Value]int{},
		bindings:     map[*variable]term{},
		preloads:     map[string]*glua.Upvalue{},
	}
}

// setLocation attributes errors in node to the source node original, and returns node.
func setLocation[Node ast.PositionHolder](t *translator, original ast.PositionHolder, node Node) Node {
	node.SetLine(len(t.debugInfo.locations))
	t.debugInfo.locations = append(t.debugInfo.locations, &location{original, t.function})
	return node
}

// compileFunction translates and compiles f, whose upvalues must all be in t.bindings.
func (t *translator) compileFunction(f *function) (*glua.FunctionProto, error) {
	body := []ast.Stmt{&ast.ReturnStmt{Exprs: []ast.Expr{t.translateFunction(f)}}}
	for name := range t.preloads {
		body = slices.Insert(body, 0, newLocalStatement([]string{name}))
	}
	wrapper, err := glua.Compile(body, "")
	if compileErr, ok := errors.AsType[*glua.CompileError](err); ok {
		line := 1
		if errorLocation := t.debugInfo.locations[compileErr.Line]; errorLocation != nil {
			line = max(1, errorLocation.node.Line())
		}
		return nil, t.chunk.newSyntaxError(line, "the function that starts here is too complex: "+compileErr.Message,
			"move some locals into a table, or split the function")
	}
	proto := wrapper.FunctionPrototypes[0]
	return proto, t.linkPrototype(proto)
}

const placeholderPrefix = "\x00"

// emitConstant emits v as a placeholder string constant, which linkPrototype replaces with v.
//
// Workaround "number-literals": the compiler parses 010 as 8, and folds % and ^ incorrectly, so numbers use
// placeholders.
func (t *translator) emitConstant(v Value) ast.Expr {
	switch {
	case IsNil(v):
		return &ast.NilExpr{}
	case v == True:
		return &ast.TrueExpr{}
	case v == False:
		return &ast.FalseExpr{}
	}
	constantIndex, ok := t.placeholders[v]
	if !ok || v == glua.LNumber(0) { // 0 and -0 are equal as map keys
		constantIndex = len(t.constants)
		t.constants = append(t.constants, v)
		t.placeholders[v] = constantIndex
	}
	return &ast.StringExpr{Value: placeholderPrefix + strconv.Itoa(constantIndex)}
}

func (t *translator) linkPrototype(proto *glua.FunctionProto) error {
	const maxUpvalues = 255
	if len(proto.DbgUpvalues) > maxUpvalues {
		return t.chunk.newSyntaxError(t.debugInfo.locations[proto.LineDefined].node.Line(),
			fmt.Sprintf("the function has more than %d upvalues", maxUpvalues), "move some upvalues into a table")
	}
	for i, constant := range proto.Constants {
		text, _ := AsString(constant)
		if number, ok := strings.CutPrefix(text, placeholderPrefix); ok {
			constantIndex, _ := strconv.Atoi(number)
			proto.Constants[i] = t.constants[constantIndex]
		}
	}
	proto.Constants = append(proto.Constants, t.debugInfo)
	proto.IsVarArg &^= glua.VarArgNeedsArg // see newArgTable
	for _, nestedProto := range proto.FunctionPrototypes {
		if err := t.linkPrototype(nestedProto); err != nil {
			return err
		}
	}
	return nil
}

func (t *translator) translateFunction(f *function) ast.Expr {
	outer := t.function
	breakCaptureName := t.breakCaptureName
	isConditional := t.isConditional
	t.function = f
	t.breakCaptureName = ""
	t.isConditional = isConditional || outer != nil
	var body []ast.Stmt
	if f.arg != nil && f.arg.referenceCount > 0 {
		value := term{value: NilValue}
		if !f.usesVarargs {
			value = t.newVariadicHook(f.node, []term{{code: &ast.Comma3Expr{}, isMultiValued: true}}, newArgTable)
		}
		body = append(t.declareGuards(f.arg), newLocalStatement([]string{f.arg.uniqueName}, t.emitTerm(value)))
	}
	body = append(append(body, t.declareGuards(f.parameters...)...), t.translateBlock(f.node.Stmts)...)
	result := setLocation(t, f.node, &ast.FunctionExpr{
		ParList: &ast.ParList{Names: listUniqueNames(f.parameters), HasVargs: f.node.ParList.HasVargs}, Stmts: body,
	})
	t.function = outer
	t.breakCaptureName = breakCaptureName
	t.isConditional = isConditional
	return result
}

// Workaround "arg": the VM would create this table as a bare LTable, without the enclosing Table.
func newArgTable(c *Call) Value {
	t := c.NewList(c.args)
	c.SetString(t, "n", c.Num(float64(len(c.args))))
	return t.Value()
}

func listUniqueNames(variables []*variable) []string {
	names := make([]string, len(variables))
	for i, v := range variables {
		names[i] = v.uniqueName
	}
	return names
}

// needsGuard reports whether v could be assigned after it is frozen. During a row only cache and require freeze values,
// and their callbacks cannot reach the locals of code compiled for the mapper.
func (t *translator) needsGuard(v *variable) bool {
	return v.guarded && (t.optimiser == nil || !t.optimiser.forMapper)
}

// declareGuards declares a frozen flag for each of variables that needs one.
func (t *translator) declareGuards(variables ...*variable) (declarations []ast.Stmt) {
	for _, v := range variables {
		if t.needsGuard(v) {
			declarations = append(declarations, newLocalStatement([]string{v.uniqueName + guardSuffix}))
		}
	}
	return declarations
}

func newLocalStatement(names []string, values ...ast.Expr) ast.Stmt {
	return &ast.LocalAssignStmt{Names: names, Exprs: values}
}

func newIdentifier(name string) ast.Expr { return &ast.IdentExpr{Value: name} }

func newDoBlock(body ...ast.Stmt) ast.Stmt { return &ast.DoBlockStmt{Stmts: body} }

func (t *translator) newTempName() string {
	t.tempCount++
	return "#" + strconv.Itoa(t.tempCount)
}

func (t *translator) translateBlock(body []ast.Stmt) (out []ast.Stmt) {
	for _, statement := range body {
		out = append(out, t.translateStatement(statement)...)
		if t.optimiser != nil && endsInReturn(out) {
			break // the remaining statements are unreachable, so their columns are not read
		}
	}
	return out
}

// endsInReturn reports whether the last of statements is a return, or a do block that ends in one.
func endsInReturn(statements []ast.Stmt) bool {
	if len(statements) == 0 {
		return false
	}
	switch last := statements[len(statements)-1].(type) {
	case *ast.ReturnStmt:
		return true
	case *ast.DoBlockStmt:
		return endsInReturn(last.Stmts)
	}
	return false
}

func (t *translator) translateStatement(statement ast.Stmt) []ast.Stmt {
	switch statement := statement.(type) {
	case *ast.AssignStmt:
		return t.translateAssignment(statement)
	case *ast.LocalAssignStmt:
		return t.translateDeclaration(statement)
	case *ast.FuncCallStmt:
		return []ast.Stmt{t.emitCallStatement(t.translateCall(statement.Expr.(*ast.FuncCallExpr)))}
	case *ast.DoBlockStmt:
		return []ast.Stmt{newDoBlock(t.translateBlock(statement.Stmts)...)}
	case *ast.IfStmt:
		return t.translateIf(statement)
	case *ast.ReturnStmt:
		values := t.emitAll(t.translateExpressions(statement.Exprs))
		t.isConditional = true
		return []ast.Stmt{setLocation(t, statement, &ast.ReturnStmt{Exprs: values})}
	case *ast.BreakStmt:
		t.isConditional = true
		return t.translateBreak(statement)
	}
	return []ast.Stmt{t.translateLoop(statement)}
}

func (t *translator) translateIf(statement *ast.IfStmt) []ast.Stmt {
	condition := t.translateExpression(statement.Condition)
	switch {
	case condition.value == nil:
	case Truthy(condition.value):
		return []ast.Stmt{newDoBlock(t.translateBlock(statement.Then)...)}
	default:
		return []ast.Stmt{newDoBlock(t.translateBlock(statement.Else)...)}
	}
	t.isConditional = true
	return []ast.Stmt{setLocation(t, statement, &ast.IfStmt{
		Condition: t.emitCondition(statement, condition),
		Then:      t.translateBlock(statement.Then),
		Else:      t.translateBlock(statement.Else),
	})}
}

// emitCondition emits condition, using the location of statement if it has none.
func (t *translator) emitCondition(statement ast.Stmt, condition term) ast.Expr {
	code := t.emitTerm(condition)
	if code.Line() == 0 {
		setLocation(t, statement, code)
	}
	return code
}

// Workaround "local-function-scope": in `local f = function`, the compiler puts f in scope inside the function. Unique
// variable names prevent that.
func (t *translator) translateDeclaration(statement *ast.LocalAssignStmt) []ast.Stmt {
	variables := t.chunk.declarations[statement]
	for _, v := range variables {
		delete(t.bindings, v) // an unrolled loop declares it again
	}
	if isLocalFunction(statement) {
		declarations := append(t.declareGuards(variables...), newLocalStatement(listUniqueNames(variables)))
		return append(declarations, t.assignLocal(statement, variables[0], t.translateExpression(statement.Exprs[0])))
	}
	if len(variables) == 1 && len(statement.Exprs) == 1 && t.isReadOnly(variables[0]) &&
		t.bindConstants(variables, []term{{value: t.hoistConstructor(statement.Exprs[0])}}) {
		return nil
	}
	values := t.translateExpressions(statement.Exprs)
	if t.bindConstants(variables, values) {
		return nil
	}
	return append(
		t.declareGuards(variables...),
		setLocation(t, statement, newLocalStatement(listUniqueNames(variables), t.emitAll(values)...)),
	)
}

// Workaround "multiple-assignment": the compiler stores each value before it evaluates the next, so that `a, b = b, a`
// assigns b to both. All values are assigned to temporaries first.
func (t *translator) translateAssignment(statement *ast.AssignStmt) []ast.Stmt {
	var out []ast.Stmt
	isMultiple := len(statement.Lhs) > 1 || len(statement.Rhs) > 1
	storeInTemp := func(operand term) term {
		if !isMultiple || operand.value != nil {
			return operand
		}
		name := t.newTempName()
		out = append(out, newLocalStatement([]string{name}, t.emitTerm(operand)))
		return term{code: newIdentifier(name), isPure: true}
	}
	stores := make([]func(term) []ast.Stmt, len(statement.Lhs))
	for i, target := range statement.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			object := storeInTemp(t.translateExpression(field.Object))
			key := storeInTemp(t.translateExpression(field.Key))
			stores[i] = func(value term) []ast.Stmt { return []ast.Stmt{t.newStoreHook(field, object, key, value)} }
		} else {
			stores[i] = func(value term) []ast.Stmt { return t.assignVariable(target.(*ast.IdentExpr), value) }
		}
	}
	if !isMultiple {
		return stores[0](t.translateExpression(statement.Rhs[0]))
	}
	names := make([]string, len(statement.Lhs))
	for i := range names {
		names[i] = t.newTempName()
	}
	out = append(
		out,
		setLocation(t, statement, newLocalStatement(names, t.emitAll(t.translateExpressions(statement.Rhs))...)),
	)
	for i, name := range slices.Backward(names) {
		out = append(out, stores[i](term{code: newIdentifier(name), isPure: true})...)
	}
	return []ast.Stmt{newDoBlock(out...)}
}

func (t *translator) assignVariable(target *ast.IdentExpr, value term) (out []ast.Stmt) {
	vm := t.vm
	v := t.chunk.references[target]
	if v == nil {
		return []ast.Stmt{t.assignGlobal(target, value)}
	}
	if v.owner != t.function {
		raiseStatement := t.emitCallStatement(t.newUnaryHook(target, term{value: NilValue}, func(Value) Value {
			vm.raiseFrozenError("the variable '" + v.name + "'")
			return nil
		}))
		if t.bindings[v].value != nil {
			return []ast.Stmt{raiseStatement}
		}
		if t.needsGuard(v) {
			out = append(
				out,
				&ast.IfStmt{Condition: newIdentifier(v.uniqueName + guardSuffix), Then: []ast.Stmt{raiseStatement}},
			)
		}
	}
	return append(out, t.assignLocal(target, v, value))
}

// Workaround "assignment-to-local": the compiler evaluates `and`, `or`, calls and `(...)` in the target's register,
// which the expression may still read. They are assigned to a temporary first.
func (t *translator) assignLocal(target ast.PositionHolder, v *variable, value term) ast.Stmt {
	code := t.emitTerm(value)
	assign := func(e ast.Expr) ast.Stmt {
		return &ast.AssignStmt{Lhs: []ast.Expr{setLocation(t, target, newIdentifier(v.uniqueName))}, Rhs: []ast.Expr{e}}
	}
	switch code.(type) {
	case ast.ConstExpr, *ast.IdentExpr, *ast.ArithmeticOpExpr:
		return assign(code)
	}
	name := t.newTempName()
	return newDoBlock(newLocalStatement([]string{name}, code), assign(newIdentifier(name)))
}

func (t *translator) assignGlobal(target *ast.IdentExpr, value term) ast.Stmt {
	vm := t.vm
	key := Value(glua.LString(target.Value))
	return t.emitCallStatement(t.newUnaryHook(target, value, func(v Value) Value {
		globals := vm.getCallerGlobals()
		if globals.frozen && globals.meta == nil {
			vm.Abort(diag.Errorf("map may not change the global '%s': state that outlives a row is frozen, or the "+
				"result would depend on scheduling", target.Value).
				WithHint("for a per-row value, declare it with `local`; otherwise %s", sharedStateHint))
		}
		vm.setIndex(globals.Value(), key, v)
		return NilValue
	}))
}
