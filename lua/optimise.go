package lua

import (
	"slices"
	"strconv"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Once the state is frozen, globals, upvalues and the fields of their tables are constants, so each function is
// translated again with their values. Calls of builtins then become hooks, which can specialise on their arguments.
// The mapper's row is a constant too, since one table represents every row: row.city becomes a column, a function
// called with the row is specialised for it, and a loop over a constant list of names is unrolled.

// An optimiser holds the remaining budgets and the context of one optimisation pass.
type optimiser struct {
	remainingFunctions  int
	remainingIterations int
	depth               int     // nesting depth of specialiseCallee
	header              *Header // of the input rows, or nil if unknown
	forMapper           bool    // the code is reachable only from the mapper
}

const (
	maxOptimisedFunctions = 1000
	maxUnrolledIterations = 2000
	maxIterationsPerLoop  = 100
	maxSpecialisedDepth   = 4
)

// Optimise recompiles the mapper and the other frozen functions, preserving their behaviour.
func (vm *VM) Optimise() {
	for _, f := range vm.closures {
		if chunk := getFunctionSource(f).chunk; chunk.ReferencesGlobal("setfenv") || chunk.stringLiterals["setfenv"] {
			return // a function's globals would not be constant
		}
	}
	vm.originalFunctions = map[*glua.LFunction]glua.LFunction{}
	for _, vm.inputState = range vm.inputs {
		vm.optimiseMapper()
	}
	o := newOptimiser(nil, false)
	for _, f := range vm.closures {
		if replacement, _ := o.specialiseFunction(vm, f, nil, true); replacement != nil {
			vm.originalFunctions[f] = *f
			*f = *replacement
		}
	}
	vm.closures = nil
}

// optimiseMapper compiles the mapper for the selected input.
func (vm *VM) optimiseMapper() {
	if f, ok := vm.function.(*glua.LFunction); ok && !f.IsG {
		var isBound []bool
		vm.optimisedMapper, isBound = newOptimiser(nil, true).specialiseFunction(vm, f, vm.listMapperArguments(), false)
		vm.rowEscapes = vm.rowEscapes || vm.optimisedMapper == nil || !isBound[0]
	}
	vm.commonColumnCount = len(vm.columns)
}

func newOptimiser(header *Header, forMapper bool) *optimiser {
	return &optimiser{
		remainingFunctions:  maxOptimisedFunctions,
		remainingIterations: maxUnrolledIterations,
		header:              header,
		forMapper:           forMapper,
	}
}

// specialiseMapper recompiles the mapper for the columns of header.
func (vm *VM) specialiseMapper(header *Header) {
	const maxCompilations = 32
	if vm.specialisedHeader != nil && slices.Equal(header.Names, vm.specialisedHeader.Names) {
		return
	}
	vm.specialisedMapper = nil
	vm.specialisedHeader = header
	vm.preloads = nil
	vm.columns = vm.columns[:vm.commonColumnCount]
	vm.compilationCount++
	if vm.compilationCount <= maxCompilations {
		args := vm.listMapperArguments()
		vm.specialisedMapper, _ = newOptimiser(
			header,
			true,
		).specialiseFunction(vm, vm.function.(*glua.LFunction), args, true)
	}
}

func getFunctionSource(f *glua.LFunction) *function {
	return getDebugInfo(f).locations[f.Proto.LineDefined].function
}

// specialiseFunction recompiles the frozen function f for the constants in args, and reports which args it bound. It
// returns nil if the budget is exhausted or compilation fails.
func (o *optimiser) specialiseFunction(
	vm *VM,
	f *glua.LFunction,
	args []term,
	isConditional bool,
) (*glua.LFunction, []bool) {
	o.remainingFunctions--
	if o.remainingFunctions < 0 {
		return nil, nil
	}
	if original, ok := vm.originalFunctions[f]; ok {
		f = &original
	}
	source := getFunctionSource(f)
	t := newTranslator(vm, source.chunk, o)
	t.globals = vm.Environment(f)
	t.isConditional = isConditional
	for i, name := range f.Proto.DbgUpvalues {
		if v := source.chunk.variables[name]; v != nil {
			t.bindings[v] = term{value: f.Upvalues[i].Value()}
		}
	}
	isBound := make([]bool, len(args))
	for i, arg := range args {
		if i >= len(source.parameters) {
			isBound[i] = !source.node.ParList.HasVargs && arg.value != nil
		} else {
			isBound[i] = t.bindVariable(source.parameters[i], arg)
		}
	}
	proto, err := t.compileFunction(source)
	if err != nil {
		return nil, nil
	}
	var upvalues []*glua.Upvalue
	for _, name := range proto.DbgUpvalues {
		upvalues = append(upvalues, t.preloads[name])
		if t.preloads[name] == nil {
			return nil, nil
		}
	}
	return &glua.LFunction{Env: f.Env, Proto: proto, Upvalues: append(upvalues, frozenSentinel)}, isBound
}

// allocatePreload returns the name of an upvalue that is set to c's value before each row, which is cheaper than a
// hook.
func (t *translator) allocatePreload(c *column) (name string, ok bool) {
	const maxPreloads = 100
	if t.optimiser.header == nil {
		return "", false
	}
	vm := t.vm
	index := t.vm.findColumnIndex(c, t.optimiser.header)
	preloadIndex := slices.IndexFunc(vm.preloads, func(p preload) bool { return p.index == index })
	if index < 0 || preloadIndex < 0 && len(vm.preloads) == maxPreloads {
		return "", false
	}
	if preloadIndex < 0 {
		preloadIndex = len(vm.preloads)
		vm.preloads = append(vm.preloads, preload{index, &glua.Upvalue{}})
	}
	name = "#column" + strconv.Itoa(index)
	t.preloads[name] = vm.preloads[preloadIndex].upvalue
	return name, true
}

// specialiseCallee recompiles callee for args if they include the row, a constant string or a constant table.
func (t *translator) specialiseCallee(callee *term, args []term) {
	f, ok := callee.value.(*glua.LFunction)
	o := t.optimiser
	isSpecialisable := func(argument term) bool {
		_, isText := AsString(argument.value)
		_, isTable := asConstantTable(argument.value)
		return t.isRow(argument.value) || (isText || isTable) && o.remainingFunctions > maxOptimisedFunctions/2
	}
	if !ok || f.IsG || !o.forMapper || o.depth == maxSpecialisedDepth || !slices.ContainsFunc(args, isSpecialisable) {
		return
	}
	o.depth++
	specialised, isBound := o.specialiseFunction(t.vm, f, args, t.isConditional)
	o.depth--
	if specialised == nil {
		return
	}
	callee.value = specialised
	for i := range args {
		if isBound[i] {
			args[i] = term{value: NilValue}
		}
	}
}

func (t *translator) isRow(v Value) bool {
	return t.optimiser != nil && v == t.vm.currentRow.table.Value()
}

// recordValueUse sets rowEscapes if v, a constant needed at run time, is the row. It returns v.
func (t *translator) recordValueUse(v Value) Value {
	t.vm.rowEscapes = t.vm.rowEscapes || t.isRow(v)
	return v
}

func (t *translator) foldIndex(e *ast.AttrGetExpr, object, key Value) (term, bool) {
	_, isName := AsString(key)
	if _, isIndex := asListIndex(key); t.isRow(object) && (isName || isIndex) {
		return t.newColumnTerm(e, key), true
	}
	value := getConstantField(object, key)
	return term{value: value}, value != nil
}

func (t *translator) newColumnTerm(node ast.PositionHolder, key Value) term {
	c := &column{key: key, location: &location{node, t.function}, isUnconditional: !t.isConditional}
	t.vm.columns = append(t.vm.columns, c)
	return term{column: c}
}

// selectFunction returns b specialised for args if possible, and otherwise b.Call.
func (b *Builtin) selectFunction(args []term) Function {
	if b.Specialise != nil {
		if f := b.Specialise(newSite(args)); f != nil {
			return f
		}
	}
	return b.Call
}

func newSite(args []term) *Site {
	site := &Site{}
	for _, arg := range args {
		site.constants = append(site.constants, arg.value)
	}
	return site
}

func (t *translator) translateBuiltinCall(e *ast.FuncCallExpr, b *Builtin) term {
	keys, ok := getConstantKeys(e.Args, b.TableArg)
	if !ok {
		args := t.translateExpressions(e.Args)
		return t.newBuiltinHook(e, b.Name, b.selectFunction(args), args)
	}
	var leadingArgs, values []term
	for _, arg := range e.Args[:b.TableArg-1] {
		leadingArgs = append(leadingArgs, t.translateExpression(arg))
	}
	constructor := e.Args[b.TableArg-1].(*ast.TableExpr)
	for _, field := range constructor.Fields {
		values = append(values, t.translateExpression(field.Value))
	}
	trailingArgs := t.translateExpressions(e.Args[b.TableArg:])
	site := newSite(slices.Concat(leadingArgs, []term{{}}, trailingArgs))
	site.Keys = keys
	f := b.Specialise(site)
	tableArgIndex := b.TableArg - 1
	return t.newBuiltinHook(e, b.Name, func(c *Call) {
		c.tableValues = append(c.tableValues[:0], c.args[tableArgIndex:tableArgIndex+len(keys)]...)
		c.args = append(append(c.args[:tableArgIndex], NilValue), c.args[tableArgIndex+len(keys):]...)
		f(c)
	}, slices.Concat(leadingArgs, values, trailingArgs))
}

// getConstantKeys returns the keys of argument i, if it is a constructor of distinct names that fits in the registers.
func getConstantKeys(args []ast.Expr, i int) ([]string, bool) {
	const maxKeys = 100
	if i == 0 || i > len(args) {
		return nil, false
	}
	constructor, ok := args[i-1].(*ast.TableExpr)
	if !ok || len(constructor.Fields) == 0 || len(constructor.Fields) > maxKeys {
		return nil, false
	}
	var keys []string
	for _, field := range constructor.Fields {
		key, ok := field.Key.(*ast.StringExpr)
		if !ok || slices.Contains(keys, key.Value) {
			return nil, false
		}
		keys = append(keys, key.Value)
	}
	return keys, true
}

// translateStringMethod compiles s:name(...) speculatively for a string s, if name is a string method.
func (t *translator) translateStringMethod(e *ast.FuncCallExpr, receiver term, args []term) (term, bool) {
	vm := t.vm
	name := Value(glua.LString(e.Method))
	if t.optimiser == nil {
		return term{}, false
	}
	b := vm.builtins[getConstantField(vm.getMetamethod(name, "__index"), name)]
	if b == nil {
		return term{}, false
	}
	allArgs := append([]term{receiver}, args...)
	f := b.selectFunction(allArgs)
	if _, ok := AsString(receiver.value); ok {
		return t.newBuiltinHook(e, b.Name, f, allArgs), true
	}
	// If s is not a string, the method is looked up after the arguments are evaluated, so they must be pure.
	if slices.ContainsFunc(args, func(argument term) bool { return !argument.hasNoSideEffects() }) {
		return term{}, false
	}
	return t.newBuiltinHook(e, b.Name, func(c *Call) {
		if _, ok := c.args[0].(glua.LString); ok {
			f(c)
			return
		}
		method := c.Index(c.args[0], name)
		if !IsFunction(method) {
			c.getCallHandler(method)
		}
		c.results = c.CallAll(c.results, method, c.args...)
	}, allArgs), true
}
