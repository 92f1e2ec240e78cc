package stdlib

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// Config holds a script's source, parameters and execution options.
type Config struct {
	Name, Source string
	Libraries    []fs.FS  // the search path of require
	FormatNames  []string // the valid values of input.format; nil allows any
	Params       map[string]string
	Now          int64 // the job timestamp, in milliseconds
	Sequential   bool  // as if the script set input.sequential
	Parallel     bool  // freeze the state even if the script sets input.sequential
	Plain        bool  // there will be no rows, so `map`, `input` and `output` are ordinary names
	Lua51Numbers bool  // see lua.Options
	NoOptimise   bool
	Print        func(line string) // receives the output of print; nil selects Host.Log

	unmetered bool
}

// A Script is parsed once, and started once for each worker. It is safe for concurrent use.
type Script struct {
	config    Config
	mainChunk *lua.Chunk

	mutex     sync.Mutex
	libraries map[string]*lua.Chunk
}

// Compile parses a script.
func Compile(config Config) (*Script, error) {
	mainChunk, err := lua.Parse(config.Name, config.Source)
	if err != nil {
		return nil, err
	}
	return &Script{config: config, mainChunk: mainChunk, libraries: map[string]*lua.Chunk{}}, nil
}

// A VM is a script whose top level has run. It is not safe for concurrent use.
type VM struct {
	Input  Input
	Output Output
	// Inputs is the table `inputs`, or nil. It has the key "" if the script also reads arguments without a name.
	Inputs map[string]NamedInput

	lua          *lua.VM
	script       *Script
	host         Host
	jobTimestamp int64

	hasMap            bool
	isFrozen          bool
	chunks            []*lua.Chunk // the script, and the libraries that it has required
	loadedModules     map[string]lua.Value
	paramsRead        map[string]bool
	memoizedCallDepth int // number of active calls whose results are cached across rows

	invariants map[string]Invariant
	grouping

	mutation Mutation
	columns  []Column
	nulls    []Column
	tags     []byte
	fields   []lua.Field
}

var jobSlot = lua.NewSlot[*VM]()

func getJobVM(c *lua.Call) *VM { return *jobSlot.Get(c.VM) }

var listFunctionNames = sync.OnceValue(func() (names []string) {
	for _, module := range modules {
		for _, function := range module.Funcs {
			names = append(names, function.Name)
		}
	}
	return names
})

// Start runs the top level in a new VM. If that defines map, Start also reads `input` and `output`, and freezes the
// state unless the script is sequential. A script without map is plain Lua, for which CheckMap returns an error.
func (s *Script) Start(ctx context.Context, host Host) (*VM, error) {
	options := lua.Options{
		FunctionNames: listFunctionNames(),
		Unmetered:     s.config.unmetered,
		Lua51Numbers:  s.config.Lua51Numbers,
	}
	vm := &VM{
		lua:    lua.New(ctx, options),
		script: s, host: host, jobTimestamp: s.config.Now,
		chunks: []*lua.Chunk{s.mainChunk}, loadedModules: map[string]lua.Value{}, paramsRead: map[string]bool{},
	}
	*jobSlot.Get(vm.lua) = vm
	mainChunk, err := vm.lua.Load(s.mainChunk)
	if err != nil {
		return nil, err
	}
	err = vm.lua.Run(func(c *lua.Call) {
		vm.bindGlobals()
		vm.unbindShadowedGroup()
		c.CallAll(nil, mainChunk)
	})
	if err == nil {
		err = vm.checkParams()
	}
	if err == nil {
		err = vm.lua.Run(vm.prepareMap)
	}
	if err == nil {
		vm.analyzeInputs()
		err = vm.lintScript()
	}
	if err == nil {
		err = vm.checkUncalledHooks()
	}
	if err != nil {
		return nil, err
	}
	return vm, nil
}

func (vm *VM) bindGlobals() {
	globals := vm.lua.Globals()
	for _, module := range modules {
		if module.Name == "" {
			module.bindMembers(vm.lua, globals)
		} else if module.Global {
			vm.lua.SetString(globals, module.Name, vm.openModule(module).Value())
		}
	}
	vm.loadedModules["_G"] = globals.Value()
	if methods, ok := lua.AsTable(vm.loadedModules["string"]); ok {
		vm.lua.SetStringMethods(methods)
	}
}

func (vm *VM) openModule(module *Module) *lua.Table {
	table := vm.lua.NewModule()
	module.bindMembers(vm.lua, table)
	vm.loadedModules[module.Name] = table.Value()
	return table
}

func (vm *VM) prepareMap(c *lua.Call) {
	config, mapper := &vm.script.config, c.Globals().GetString("map")
	vm.hasMap = lua.IsFunction(mapper) && !config.Plain
	if !vm.hasMap {
		return
	}
	vm.readSettings(c)
	vm.readNamedInputs(c)
	vm.Input.Sequential = (vm.Input.Sequential || config.Sequential) && !config.Parallel
	c.SetMapper(mapper)
	vm.prepareGrouping(c)
	if vm.Input.Sequential {
		return
	}
	var roots []lua.Value
	for _, name := range slices.Sorted(maps.Keys(vm.loadedModules)) {
		roots = append(roots, vm.loadedModules[name])
	}
	c.Freeze(roots...)
	vm.isFrozen = true
	if !config.NoOptimise {
		c.Optimise()
	}
}

// checkParams returns an error if a parameter is provided but never read, or is required but missing.
func (vm *VM) checkParams() error {
	providedParams := vm.script.config.Params
	for _, chunk := range vm.chunks {
		for _, call := range chunk.Diagnostics() {
			if call.Kind != lua.LiteralArgument || call.Callee != "param" {
				continue
			}
			vm.paramsRead[call.Text] = true
			if _, ok := providedParams[call.Text]; !ok && call.ArgumentCount == 1 && chunk == vm.script.mainChunk {
				return call.Wrap(diag.Errorf("%s", formatMissingParam(call.Text)).
					WithHint("%s", vm.buildParamHint(call.Text)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(providedParams)) {
		if vm.paramsRead[name] {
			continue
		}
		hint := "omit it, or read it with param() at the top level"
		if closestName := diag.FindClosestName(name, slices.Sorted(maps.Keys(vm.paramsRead))); closestName != "" {
			hint = fmt.Sprintf("did you mean --param %s=...?", lua.EscapeUnprintable(closestName))
		}
		return diag.Errorf("%s: the script does not use the parameter %s", vm.formatScriptName(), lua.Quote(name)).
			WithHint("%s", hint)
	}
	return nil
}

func (vm *VM) formatScriptName() string { return lua.EscapeUnprintable(vm.script.config.Name) }

// CheckMap returns an error if the script defines no map.
func (vm *VM) CheckMap() error {
	if vm.hasMap {
		return nil
	}
	return diag.Errorf("%s: the script defines no function map", vm.formatScriptName()).
		WithHint("write `function map(row) ... end`, without `local`")
}

// ReferencedColumns returns the columns that map can read, as the script spells them, or nil if it may read any.
func (vm *VM) ReferencedColumns() []string { return vm.lua.ReferencedColumns() }

// ReferencesGlobal reports whether the script, or a library that it has required, uses a global such as "emit".
func (vm *VM) ReferencesGlobal(global string) bool {
	return slices.ContainsFunc(vm.chunks, func(chunk *lua.Chunk) bool { return chunk.ReferencesGlobal(global) })
}

// CheckHeader returns an error if header lacks a column that map reads in every row. Map reports a missing column that
// is read conditionally.
func (vm *VM) CheckHeader(header *lua.Header) error { return vm.lua.CheckHeader(header) }

// Map calls map. After an error, the caller must discard what the Host was given for this row.
// The error is a *BadRow, or else it ends the job.
func (vm *VM) Map(row *lua.Row) error {
	if !vm.hasMap {
		return vm.CheckMap()
	}
	err := vm.lua.MapRow(row)
	if err == nil {
		return nil
	}
	badRow := &BadRow{source: row.Source, line: row.Line, cause: err}
	if cells, ok := row.Record.(*CellRow); ok && row.Line == 0 {
		badRow.key = cells.Key
	}
	switch err.Severity {
	case lua.Fatal:
		return fmt.Errorf("%s: %w", badRow.formatLocation(), err)
	case lua.Rejected:
		badRow.Reason = lua.EscapeUnprintable(err.Text)
	default:
		badRow.Reason = err.Summary()
	}
	return badRow
}

// A BadRow is a Lua error or a call of reject. It affects only one input row.
type BadRow struct {
	Reason string // one printable line

	source string
	line   int64
	key    []byte
	cause  *lua.Error
}

// Error returns the row's location, followed by the cause.
func (b *BadRow) Error() string { return b.formatLocation() + ": " + b.cause.Error() }

// ListHints implements diag.Hinter.
func (b *BadRow) ListHints() []string { return diag.ListHints(b.cause) }

func (b *BadRow) formatLocation() string {
	switch source := lua.EscapeUnprintable(b.source); {
	case b.key != nil:
		return source + ", row " + lua.Quote(string(b.key))
	case b.line > 0:
		return source + ":" + strconv.FormatInt(b.line, 10)
	default:
		return source
	}
}
