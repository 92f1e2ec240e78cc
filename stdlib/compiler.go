package stdlib

import (
	"strings"

	"github.com/hferry/hferry/lua"
)

// A compiler compiles a string argument, such as a pattern or a format, to a T, and caches the result in each VM.
type compiler[T any] struct {
	compile     func(source string) (T, error)
	sizePerByte int // bounds a T's memory for each byte of its source
	cache       lua.Slot[compiledCache[T]]
}

type compiledCache[T any] struct {
	bySource     map[string]T
	size         int
	lastSource   string
	lastCompiled T
}

const maxCompiledBytes = 4 << 20 // for one compiler in one VM

func newCompiler[T any](sizePerByte int, compile func(string) (T, error)) *compiler[T] {
	return &compiler[T]{compile, sizePerByte, lua.NewSlot[compiledCache[T]]()}
}

// compileArg compiles argument i. The charge is independent of the cache, so step limits are deterministic across
// workers.
func (k *compiler[T]) compileArg(c *lua.Call, i int) T { return k.compileSource(c, i, c.String(i)) }

// compileSource compiles source, which came from argument i.
func (k *compiler[T]) compileSource(c *lua.Call, i int, source string) T {
	cache := k.cache.Get(c.VM)
	c.Step(len(source))
	if source == cache.lastSource && source != "" {
		return cache.lastCompiled
	}
	value, ok := cache.bySource[source]
	if !ok {
		size := (len(source) + 1) * k.sizePerByte
		if size > maxCompiledBytes {
			c.Alloc(size)
			return k.mustCompile(c, i, source)
		}
		source = strings.Clone(source)
		value = k.mustCompile(c, i, source)
		cache.size += size
		if cache.bySource == nil || cache.size > maxCompiledBytes {
			cache.bySource, cache.size = map[string]T{}, size
		}
		cache.bySource[source] = value
	}
	cache.lastSource, cache.lastCompiled = source, value
	return value
}

func (k *compiler[T]) mustCompile(c *lua.Call, i int, source string) T {
	value, err := k.compile(source)
	if err != nil && i == 1 { // in a method call, ArgErrorf would report a "bad self"
		c.Errorf("%w", err)
	} else if err != nil {
		c.ArgErrorf(i, "%w", err)
	}
	return value
}

// declareFunc sets f.Call and f.Specialise to pass compiled argument i to use. A constant argument is compiled only
// once.
func (k *compiler[T]) declareFunc(i int, use func(*lua.Call, T), f Func) Func {
	if f.Call == nil {
		f.Call = func(c *lua.Call) { use(c, k.compileArg(c, i)) }
	}
	if f.Specialise == nil {
		f.Specialise = func(site *lua.Site) lua.Function { return k.specialiseCall(site, i, use) }
	}
	return f
}

// specialiseCall returns use bound to argument i, or nil if that is not a constant that compiles.
func (k *compiler[T]) specialiseCall(site *lua.Site, i int, use func(*lua.Call, T)) lua.Function {
	source, ok := site.String(i)
	if !ok || len(source)*k.sizePerByte > maxCompiledBytes {
		return nil
	}
	value, err := k.compile(source)
	if err != nil {
		return nil
	}
	return func(c *lua.Call) { use(c, value) }
}
