package stdlib

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	chunkName := Param{Name: "name", Type: String, Optional: true}
	loadResults := []Param{{Name: "f", Type: "function|nil"}, {Name: "message", Type: String, Optional: true}}
	registerModule(&Module{Doc: "Functions that load modules and code.", Funcs: []Func{
		{
			Name: "require",
			Doc: "Returns a standard module, or runs NAME.lua once and returns its result. The file may be in the " +
				"script's directory, in a --lib directory, or bundled. A dot in the name is a directory separator.",
			Params:  []Param{{Name: "name", Type: String}},
			Returns: []Param{{Name: "module", Type: Any}},
			Examples: []Example{
				{Lua: `require "string" == string`, Expected: "true"},
				{Lua: `require "bytez"`, Err: `module 'bytez' not found`},
			},
			Call: requireModule,
		},
		{
			Name:   "loadstring",
			Doc:    "Compiles source to a function, or returns nil and the syntax error.",
			Params: []Param{{Name: "source", Type: String}, chunkName}, Returns: loadResults,
			Examples: []Example{{Lua: `loadstring("return 1 + 1")()`, Expected: "2"}},
			Call:     func(c *lua.Call) { pushCompiled(c, c.String(1), c.OptString(2, c.String(1))) },
		},
		{
			Name:   "load",
			Doc:    "Compiles source as loadstring does, calling reader for each piece until it returns nil.",
			Params: []Param{{Name: "reader", Type: Function}, chunkName}, Returns: loadResults,
			Examples: []Example{{Lua: `load(("return 7"):gmatch("."))()`, Expected: "7"}},
			Call:     loadChunk,
		},
		{
			Name:   "getfenv",
			Doc:    "Returns the globals of a function, or of the one at a level of the stack.",
			Params: []Param{{Name: "f", Type: "function|integer", Optional: true}}, Returns: []Param{tableParam},
			Examples: []Example{{Lua: `getfenv() == _G`, Expected: "true"}},
			Call:     func(c *lua.Call) { c.Push(c.Environment(resolveFunctionArg(c, c.OptInt)).Value()) },
		},
		{
			Name: "setfenv",
			Doc: "Sets the globals of a function, or of the one at a level of the stack. A script that uses it is " +
				"not optimised.",
			Params:   []Param{{Name: "f", Type: "function|integer"}, tableParam},
			Returns:  []Param{functionParam},
			Examples: []Example{{Lua: `setfenv(loadstring("return x"), { x = 5 })()`, Expected: "5"}},
			Call: func(c *lua.Call) {
				function := resolveFunctionArg(c, func(i, _ int) int { return c.Int(i) })
				c.SetEnvironment(function, c.Table(2))
				c.Push(function)
			},
		},
	}})
}

func resolveFunctionArg(c *lua.Call, levelArg func(i, fallback int) int) lua.Value {
	if lua.IsFunction(c.Arg(1)) {
		return c.Arg(1)
	}
	level := levelArg(1, 1)
	function, ok := c.Caller(level)
	if !ok && level != 0 {
		c.ArgErrorf(1, "invalid level")
	}
	return function
}

func loadChunk(c *lua.Call) {
	var source strings.Builder
	for reader := c.Func(1); ; {
		result := c.Call1(reader)
		chunkText, ok := c.CoerceToText(result)
		if !ok && !lua.IsNil(result) {
			c.PushNil()
			c.PushString("reader function must return a string")
			return
		}
		if chunkText == "" {
			break
		}
		c.Alloc(len(chunkText))
		source.WriteString(chunkText)
	}
	pushCompiled(c, source.String(), c.OptString(2, "=(load)"))
}

func pushCompiled(c *lua.Call, source, name string) {
	const parsedBytesPerByte, stepsPerCompile = 200, 10_000 // gopher-lua's compiler has a high fixed cost
	c.Step(stepsPerCompile)
	c.Alloc(len(source) * parsedBytesPerByte)
	chunk, err := lua.Parse(formatChunkName(name), source)
	var function lua.Value
	if err == nil {
		function, err = c.Load(chunk)
	}
	if syntaxErr, isSyntaxError := errors.AsType[*lua.Error](err); isSyntaxError {
		c.PushNil()
		c.PushString(syntaxErr.Summary())
		return
	}
	c.Push(function)
}

// formatChunkName formats a chunk name for error messages, as Lua 5.1 does.
func formatChunkName(name string) string {
	const maxNameLength = 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:]
	}
	if end := min(maxNameLength, strings.IndexAny(name+"\n", "\r\n")); end < len(name) {
		name = name[:end] + "..."
	}
	return `[string "` + name + `"]`
}

func requireModule(c *lua.Call) {
	job, name := getJobVM(c), strings.Clone(c.String(1))
	module, ok := job.loadedModules[name]
	if ok && module == nil {
		c.Throw(diag.Errorf("module '%s' requires itself", name).
			WithHint("move the shared code into a separate module"))
	}
	if !ok {
		job.loadedModules[name] = nil
		defer func() { // so that a failed load can be retried
			if job.loadedModules[name] == nil {
				delete(job.loadedModules, name)
			}
		}()
		module = c.Persist(job.loadModule(c, name))
		job.loadedModules[name] = module
	}
	c.Push(module)
}

func (vm *VM) loadModule(c *lua.Call, name string) lua.Value {
	for _, candidate := range modules {
		if candidate.Name == name && name != "" {
			return vm.openModule(candidate).Value()
		}
	}
	chunk, err := vm.script.loadLibrary(name)
	if errors.Is(err, fs.ErrNotExist) {
		c.Throw(diag.Errorf("module '%s' not found", name).WithHint("%s", vm.script.buildModuleHint(name)))
	}
	var function lua.Value
	if err == nil {
		function, err = c.Load(chunk)
	}
	if err != nil {
		c.Fatalf("%w", err)
	}
	vm.chunks = append(vm.chunks, chunk)
	defer vm.beginMemoizedCall()()
	if module := c.Call1(function, c.Text(name)); !lua.IsNil(module) {
		return module
	}
	return lua.True
}

func (s *Script) loadLibrary(name string) (*lua.Chunk, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if chunk := s.libraries[name]; chunk != nil {
		return chunk, nil
	}
	modulePath := strings.ReplaceAll(name, ".", "/")
	if !fs.ValidPath(modulePath) {
		return nil, fs.ErrNotExist
	}
	for _, directory := range s.config.Libraries {
		source, err := fs.ReadFile(directory, modulePath+".lua")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s.libraries[name], err = lua.Parse(modulePath+".lua", string(source))
		return s.libraries[name], err
	}
	return nil, fs.ErrNotExist
}

func (s *Script) buildModuleHint(name string) string {
	var names []string
	for _, candidate := range modules {
		names = append(names, candidate.Name)
	}
	for _, directory := range s.config.Libraries {
		files, _ := fs.Glob(directory, "*.lua") // the pattern is well formed
		for _, file := range files {
			names = append(names, strings.TrimSuffix(file, ".lua"))
		}
	}
	if closestName := diag.FindClosestName(strings.TrimSuffix(name, ".lua"), names); closestName != "" {
		return fmt.Sprintf("did you mean require %s?", lua.Quote(closestName))
	}
	return fmt.Sprintf(
		"put %s.lua in the script's directory, or pass its directory with --lib",
		lua.EscapeUnprintable(strings.ReplaceAll(name, ".", "/")),
	)
}
