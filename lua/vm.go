package lua

import (
	"context"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// Options configure a VM.
type Options struct {
	// FunctionNames lists the library's functions, such as "text.trim", for errors to suggest.
	FunctionNames []string
	// Unmetered disables instruction counting, so that a benchmark can measure its overhead.
	Unmetered bool
	// Lua51Numbers formats numbers as Lua 5.1 does: with 14 digits and no rounding check.
	Lua51Numbers bool
}

// A VM is an isolated Lua interpreter. It starts with no globals.
type VM struct {
	budget
	options Options

	state        *glua.LState   // the running state
	states       []*glua.LState // one for each level of Protect
	protectLevel int            // number of states in use
	trampoline   *glua.LFunction
	caughtError  *Error

	calls        []*Call
	callDepth    int       // number of pooled Calls in use
	hookLocation *location // location of the running hook; nested hooks have no Lua stack frame

	globals, stringMeta                 *Table
	plainEvents, metaEvents, viewEvents *glua.LTable
	stringEvents                        *glua.LTable
	indexEvent                          Value
	undefinedGlobalHints                map[globalReference]string
	builtins                            map[Value]*Builtin
	slots                               []any
	objectIDs, rowObjectIDs             map[Value]int
	environmentsChanged                 bool

	frozen         bool
	closures       []*glua.LFunction // the Lua functions frozen by Freeze
	stringSlab     []string          // slabs that each row reuses
	numberSlab     []float64
	numbers        []float64 // numberSlab, or a non-reused page after the slab is full
	tablePool      []*Table
	usedTableCount int
	textBlock      []byte
	exactValues    exactValueSet

	mapper
	reducerState
}

// New returns a VM. Canceling ctx aborts any running script.
func New(ctx context.Context, options Options) *VM {
	vm := &VM{options: options, builtins: map[Value]*Builtin{}, slots: make([]any, slotCount)}
	vm.ctx = ctx
	vm.DeclareInputs([]string{""})
	vm.resetBudget(maxTopLevelSteps, maxTopLevelBytes)
	vm.trampoline = &glua.LFunction{IsG: true, GFunction: vm.callAndRecover}
	vm.state = vm.getState(0)
	vm.installEvents()
	vm.globals = vm.NewModule()
	return vm
}

// Globals returns the table of global variables.
func (vm *VM) Globals() *Table { return vm.globals }

// getState returns the gopher-lua state for a level of Protect.
//
// Workaround "error-closes-upvalues": an error closes every open upvalue of its state, so that closures would stop
// sharing variables after a failed pcall. Each level therefore has a separate LState.
func (vm *VM) getState(level int) *glua.LState {
	if level == len(vm.states) {
		frameCount := maxFrames
		if level >= reducedStackLevel {
			frameCount = maxFrames / 8
		}
		vm.states = append(vm.states, vm.newState(frameCount))
	}
	return vm.states[level]
}

func (vm *VM) newState(frameCount int) *glua.LState {
	state := glua.NewState(glua.Options{
		SkipOpenLibs:     true,
		CallStackSize:    frameCount,
		RegistrySize:     1024,
		RegistryGrowStep: 1 << 15,
		RegistryMaxSize:  maxRegisters,
	})
	state.Panic = func(state *glua.LState) { panic(&glua.ApiError{Object: state.Get(-1)}) }
	if len(vm.states) > 0 {
		state.G = vm.states[0].G
	}
	if !vm.options.Unmetered {
		state.SetContext(stepCounter{vm})
	}
	return state
}

// Run calls f with the limits of a script's top level. The error is an *Error.
func (vm *VM) Run(f Function) error {
	vm.resetBudget(maxTopLevelSteps, min(maxTopLevelBytes, GetMemoryLimit()))
	if _, err := vm.callProtected(nil, vm.NewFunction("", f), nil); err != nil {
		return err
	}
	return nil
}

// Protect implements pcall. It pushes true and f's results, or returns the error value. Errors that are not Catchable
// propagate.
func (c *Call) Protect(f Value, args ...Value) (errorValue Value, ok bool) {
	if c.protectLevel > maxProtectLevels {
		c.raiseError(stackOverflow, stackOverflowHint)
	}
	results, err := c.callProtected(append(c.results, True), f, args)
	switch {
	case err == nil:
		c.results = results
		return nil, true
	case err.Severity != Catchable:
		panic(err)
	}
	return err.value, false
}

func (vm *VM) callProtected(dst []Value, f Value, args []Value) ([]Value, *Error) {
	outerState := vm.state
	depth := vm.callDepth
	savedLocation := vm.hookLocation
	state := vm.getState(vm.protectLevel)
	vm.state = state
	vm.hookLocation = nil
	vm.protectLevel++
	state.Push(vm.trampoline)
	state.Push(f)
	for _, arg := range args {
		state.Push(arg)
	}
	// callAndRecover recovers every error; PCall only discards the remaining frames.
	_ = state.PCall(1+len(args), glua.MultRet, nil)
	for i, n := 1, state.GetTop(); i <= n; i++ {
		dst = append(dst, state.Get(i))
	}
	state.SetTop(0)
	vm.protectLevel--
	err := vm.caughtError
	vm.state = outerState
	vm.callDepth = depth
	vm.hookLocation = savedLocation
	vm.caughtError = nil
	return dst, err
}

// callAndRecover recovers an error before its frames are unwound. PCall would instead build a traceback, at a cost
// quadratic in the stack depth.
func (vm *VM) callAndRecover(state *glua.LState) int {
	defer vm.recoverError()
	state.Call(state.GetTop()-1, glua.MultRet)
	return state.GetTop()
}

func (vm *VM) recoverError() {
	recovered := recover()
	if recovered == nil {
		return
	}
	err := vm.convertPanic(recovered)
	if vm.protectLevel == 1 || err.Severity != Catchable {
		vm.appendTraceback(err)
	}
	vm.caughtError = err
	// Raising an error is the only way to make gopher-lua close the open upvalues of a state.
	savedPanicHandler := vm.state.Panic
	vm.state.Panic = func(*glua.LState) {}
	vm.state.Error(glua.LString(""), 0)
	vm.state.Panic = savedPanicHandler
}

// Load compiles a Chunk to a function.
func (vm *VM) Load(chunk *Chunk) (Value, error) {
	vm.chargeMemory(len(chunk.source) * compiledBytesPerByte)
	proto, err := newTranslator(vm, chunk, nil).compileFunction(chunk.main)
	if err != nil {
		return nil, err
	}
	return &glua.LFunction{Env: &vm.globals.native, Proto: proto}, nil
}

// Environment returns the globals of a function.
func (vm *VM) Environment(f Value) *Table {
	if luaFunction, ok := f.(*glua.LFunction); ok && !luaFunction.IsG {
		env, _ := AsTable(luaFunction.Env)
		return env
	}
	return vm.globals
}

// SetEnvironment implements setfenv(f, env).
func (vm *VM) SetEnvironment(f Value, env *Table) {
	luaFunction, ok := f.(*glua.LFunction)
	if !ok || luaFunction.IsG {
		vm.Errorf("'setfenv' cannot change environment of given object")
	}
	vm.CheckMutable(luaFunction)
	if getDebugInfo(luaFunction).optimised {
		vm.Abort(
			diag.Errorf("setfenv was called indirectly on an optimised function").
				WithHint("call it by name, as setfenv(...)"),
		)
	}
	luaFunction.Env = &env.native
	vm.environmentsChanged = true
}

// Caller returns the function at the given stack level, where level 1 is the caller of the running builtin. It returns
// NilValue for a builtin or a tail call, and false if level exceeds the stack depth.
func (vm *VM) Caller(level int) (Value, bool) {
	f, ok := vm.getFrame(level)
	if f.function == nil {
		return NilValue, ok
	}
	return f.function, true
}

func (vm *VM) getCallerGlobals() *Table {
	if !vm.environmentsChanged {
		return vm.globals
	}
	f, _ := vm.Caller(1)
	return vm.Environment(f)
}
