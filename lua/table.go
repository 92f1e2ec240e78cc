package lua

import (
	"math"
	"slices"
	"unsafe"

	glua "github.com/yuin/gopher-lua"
)

// A Table is a Lua table. Its methods ignore metatables. Iteration visits the list part first, and then the other keys
// in insertion order.
//
// Workaround "sparse-keys": the list part is a gopher-lua table, so that the VM reads t[i] natively. Other keys are in
// entries, because gopher-lua extends the list up to any large integer key, uses two maps for string keys, and never
// frees a removed key.
type Table struct {
	native glua.LTable // must be the first field: AsTable casts its address
	length int         // length of native's list part, which may contain nils

	entries        []entry
	index          []int32 // hash index; empty up to maxUnindexedEntries
	tombstoneCount int     // number of removed entries
	firstLiveIndex int     // no entry before this one is live

	explicitNilKeys []Value // the keys set to nil by the constructor
	// isNullMember marks, by index in entries, the tombstones that are null members of a converted Map.
	isNullMember []bool

	meta *Table
	view View

	decodedLength  int32 // the length plus one, if converted from a List; see also decodedMap
	frozen         bool
	mirrored       bool // string keys are also stored in native, for native reads
	hasTrailingNil bool // the constructor's last list item was nil
	hasNumericKeys bool // a numeric key has been inserted into entries
}

// An entry with a nil value is a tombstone. It retains its key, so that Next can resume from it.
type entry struct {
	key, value Value
}

// hasKey reports whether e's key is the string key. Comparing the last byte first avoids most full comparisons.
func (e *entry) hasKey(key string) bool {
	s, ok := e.key.(glua.LString)
	return ok && len(s) == len(key) && (key == "" || s[len(s)-1] == key[len(key)-1] && string(s) == key)
}

// A View is a Go implementation of a read-only table.
type View interface {
	// Get returns NilValue for a key that is absent.
	Get(key Value) Value
	// Next returns the entry after key, or the first if key is nil. At the end, the key is nil.
	Next(key Value) (k, v Value)
	// Len is the result of #.
	Len() int
}

// AsTable returns v if it is a table. Rows and Views are tables.
func AsTable(v Value) (*Table, bool) {
	native, ok := v.(*glua.LTable)
	return (*Table)(unsafe.Pointer(native)), ok // translated code never creates a bare LTable
}

// Value returns t as a Lua Value.
func (t *Table) Value() Value { return &t.native }

// Metatable returns the table's metatable, or nil.
func (t *Table) Metatable() *Table { return t.meta }

// NewTable returns an empty table with the given capacities for its list part and its other entries.
func (vm *VM) NewTable(listCapacity, entryCapacity int) *Table {
	vm.chargeMemory(tableBytes + listCapacity*valueBytes + entryCapacity*2*valueBytes)
	t := vm.takePooledTable()
	if t == nil {
		t = vm.newUnpooledTable()
		if listCapacity > 0 {
			t.native = *vm.state.CreateTable(listCapacity, 0)
			t.native.Metatable = vm.plainEvents
		}
		if vm.frozen && len(vm.tablePool) < maxPooledTables {
			vm.tablePool = append(vm.tablePool, t)
			vm.usedTableCount++
		}
	}
	if entryCapacity > cap(t.entries) {
		t.entries = make([]entry, 0, entryCapacity)
	}
	return t
}

func (vm *VM) newUnpooledTable() *Table {
	t := &Table{}
	t.native.Metatable = vm.plainEvents
	return t
}

// NewList returns a table of values, which may include nils.
func (vm *VM) NewList(values []Value) *Table {
	t := vm.NewTable(len(values), 0)
	for _, v := range values {
		vm.appendToList(t, v)
	}
	t.trimTrailingNils()
	return t
}

const maxPooledTables, maxPooledLength = 64, 2048

// takePooledTable clears and returns a table allocated by an earlier row, or nil if the pool is exhausted.
func (vm *VM) takePooledTable() *Table {
	if vm.usedTableCount == len(vm.tablePool) {
		return nil
	}
	t := vm.tablePool[vm.usedTableCount]
	if t.frozen || t.length > maxPooledLength || cap(t.entries) > maxPooledLength {
		t = &Table{}
		vm.tablePool[vm.usedTableCount] = t
	}
	vm.usedTableCount++
	for ; t.length > 0; t.length-- {
		t.native.Remove(t.length)
	}
	t.entries = t.entries[:0]
	t.index = t.index[:0]
	t.tombstoneCount = 0
	t.firstLiveIndex = 0
	t.explicitNilKeys = t.explicitNilKeys[:0]
	t.isNullMember = nil
	t.meta = nil
	t.view = nil
	t.decodedLength = 0
	t.hasTrailingNil = false
	t.hasNumericKeys = false
	t.native.Metatable = vm.plainEvents
	return t
}

// NewModule returns a table optimised for reading string keys, at the cost of slower writes.
func (vm *VM) NewModule() *Table {
	t := vm.newUnpooledTable()
	t.mirrored = true
	return t
}

// NewView returns a read-only table backed by view.
func (vm *VM) NewView(view View) *Table {
	t := vm.NewTable(0, 0)
	t.view = view
	t.native.Metatable = vm.viewEvents
	return t
}

// HasExplicitNil reports whether t was constructed as { key = nil } and still has no value for key.
func (t *Table) HasExplicitNil(key string) bool {
	return slices.Contains(t.explicitNilKeys, Value(glua.LString(key))) && IsNil(t.GetString(key))
}

// Len is the # operator.
func (t *Table) Len() int {
	if t.view != nil {
		return t.view.Len()
	}
	return t.length
}

// Get returns the value of a key, or NilValue.
func (t *Table) Get(key Value) Value {
	if t.view != nil {
		return t.view.Get(key)
	}
	if i, ok := asListIndex(key); ok && i <= t.length {
		return t.native.RawGetInt(i)
	}
	return t.getEntryValue(t.findEntry(key))
}

// GetInt is Get for an integer key.
func (t *Table) GetInt(i int) Value {
	if i >= 1 && i <= t.length {
		return t.native.RawGetInt(i)
	}
	if t.view == nil && !t.hasNumericKeys {
		return NilValue
	}
	return t.Get(glua.LNumber(i))
}

// GetString is Get for a string key.
func (t *Table) GetString(key string) Value {
	if t.view != nil {
		return t.view.Get(glua.LString(key))
	}
	return t.getEntryValue(t.findStringEntry(key))
}

func (t *Table) getEntryValue(entryIndex int) Value {
	if entryIndex < 0 || t.entries[entryIndex].value == nil {
		return NilValue
	}
	return t.entries[entryIndex].value
}

func asListIndex(key Value) (int, bool) {
	n, ok := key.(glua.LNumber)
	i := int(n)
	return i, ok && i >= 1 && glua.LNumber(i) == n
}

// Set is rawset. It raises an error if the table is frozen or the key is nil or NaN.
func (vm *VM) Set(t *Table, key, value Value) { vm.setEntry(t, key, value) }

// replaceEntryValue is the fast path of set. It overwrites the value at entryIndex if that entry is live and has key,
// and reports whether it did.
func (t *Table) replaceEntryValue(entryIndex int, key string, value Value) bool {
	if uint(entryIndex) >= uint(len(t.entries)) || t.frozen || t.mirrored || IsNil(value) ||
		t.entries[entryIndex].value == nil ||
		!t.entries[entryIndex].hasKey(key) {
		return false
	}
	t.entries[entryIndex].value = value
	return true
}

// setEntry implements Set, and returns the index of key's existing entry, or -1.
func (vm *VM) setEntry(t *Table, key, value Value) int {
	vm.checkWritable(t)
	switch k := key.(type) {
	case glua.LString:
		if t.mirrored {
			t.native.RawSetString(string(k), value)
		}
	case glua.LNumber:
		if i, ok := asListIndex(key); ok && i <= t.length+1 {
			vm.setInList(t, i, value)
			return -1
		}
		if math.IsNaN(float64(k)) {
			vm.Errorf("table index is NaN")
		}
		t.hasNumericKeys = true
	case *glua.LNilType:
		vm.Errorf("table index is nil")
	}
	entryIndex := t.findEntry(key)
	if t.hasNullMemberAt(entryIndex) {
		t.isNullMember[entryIndex] = false
	}
	switch {
	case entryIndex < 0 && IsNil(value):
	case entryIndex < 0:
		vm.chargeMemory(entryBytes)
		t.addEntry(key, value)
	case IsNil(value):
		if t.entries[entryIndex].value != nil {
			t.entries[entryIndex].value = nil
			t.tombstoneCount++
		}
	case t.entries[entryIndex].value == nil: // reuse the tombstone, so that a running iteration keeps its position
		t.entries[entryIndex].value = value
		t.tombstoneCount--
		t.firstLiveIndex = min(t.firstLiveIndex, entryIndex)
	default:
		t.entries[entryIndex].value = value
	}
	return entryIndex
}

// setNullMember sets key to nil. If key is a new string, its position is retained for ToLosslessField.
func (vm *VM) setNullMember(t *Table, key Value) {
	if _, isString := key.(glua.LString); !isString || t.findEntry(key) >= 0 {
		vm.Set(t, key, NilValue)
		return
	}
	vm.chargeMemory(entryBytes)
	t.addEntry(key, nil)
	t.tombstoneCount++
	t.isNullMember = append(t.isNullMember, make([]bool, len(t.entries)-len(t.isNullMember))...)
	t.isNullMember[len(t.entries)-1] = true
}

func (t *Table) hasNullMemberAt(entryIndex int) bool {
	return uint(entryIndex) < uint(len(t.isNullMember)) && t.isNullMember[entryIndex]
}

// SetInt is Set for an integer key.
func (vm *VM) SetInt(t *Table, i int, value Value) {
	if i < 1 || i > t.length+1 {
		vm.Set(t, glua.LNumber(i), value)
		return
	}
	vm.checkWritable(t)
	vm.setInList(t, i, value)
}

// SetString is Set for a string key.
func (vm *VM) SetString(t *Table, key string, value Value) { vm.Set(t, vm.Text(key), value) }

// Append is t[#t+1] = value.
func (vm *VM) Append(t *Table, value Value) { vm.SetInt(t, t.length+1, value) }

// setInList maintains two invariants: the list does not end in nil, and no entry has the key t.length+1.
func (vm *VM) setInList(t *Table, i int, value Value) {
	if i <= t.length {
		t.native.RawSetInt(i, value)
		if IsNil(value) {
			t.trimTrailingNils()
		}
		return
	}
	for !IsNil(value) {
		vm.appendToList(t, value)
		if !t.hasNumericKeys {
			return
		}
		t.removeIntegerKey(t.length)
		value = t.removeIntegerKey(t.length + 1)
	}
}

// appendToList appends value, which may be nil, to t's list part.
func (vm *VM) appendToList(t *Table, value Value) {
	if t.length+1 >= glua.MaxArrayIndex {
		vm.Fatalf("list length exceeds the limit of %d items", t.length)
	}
	vm.chargeMemory(valueBytes * 2)
	t.length++
	t.native.RawSetInt(t.length, value)
}

func (t *Table) trimTrailingNils() {
	for ; t.length > 0 && IsNil(t.native.RawGetInt(t.length)); t.length-- {
		t.native.Remove(t.length)
	}
}

// removeIntegerKey removes an integer key from the entries, and returns its value.
func (t *Table) removeIntegerKey(i int) Value {
	entryIndex := t.findEntry(glua.LNumber(i))
	value := t.getEntryValue(entryIndex)
	if !IsNil(value) {
		t.tombstoneCount++
	}
	if entryIndex >= 0 {
		t.entries[entryIndex] = entry{}
	}
	return value
}

func (t *Table) addEntry(key, value Value) {
	if t.tombstoneCount-len(t.isNullMember) > len(t.entries)/2 {
		liveEntries := make([]entry, 0, 2*(len(t.entries)-t.tombstoneCount)+1)
		for i, e := range t.entries {
			if e.value != nil || i < len(t.isNullMember) { // the indexes in isNullMember must not change
				liveEntries = append(liveEntries, e)
			}
		}
		t.tombstoneCount -= len(t.entries) - len(liveEntries)
		t.entries = liveEntries
		t.index = nil
		t.firstLiveIndex = 0
	}
	if t.entries == nil {
		t.entries = make([]entry, 0, 4)
	}
	t.entries = append(t.entries, entry{key, value})
	t.indexLastEntry()
}

// Next implements Lua's next. It returns a nil key at the end.
func (vm *VM) Next(t *Table, key Value) (k, v Value) {
	if t.view != nil {
		return t.view.Next(key)
	}
	i, isIndex := asListIndex(key)
	entryIndex := -1
	if IsNil(key) {
		i = 0
	} else if !isIndex || i > t.length {
		// An index that is in neither part was in the list before it was truncated.
		entryIndex = t.findEntry(key)
		if entryIndex < 0 && !isIndex {
			vm.Errorf("invalid key to 'next'")
		}
	}
	if entryIndex < 0 {
		for i++; i <= t.length; i++ {
			if v := t.native.RawGetInt(i); !IsNil(v) {
				return vm.Num(float64(i)), v
			}
			vm.Step(1)
		}
		for t.firstLiveIndex < len(t.entries) && t.entries[t.firstLiveIndex].value == nil {
			t.firstLiveIndex++
		}
	}
	for entryIndex = max(entryIndex+1, t.firstLiveIndex); entryIndex < len(t.entries); entryIndex++ {
		if e := t.entries[entryIndex]; e.value != nil {
			return e.key, e.value
		}
		vm.Step(1)
	}
	return NilValue, NilValue
}

// ForEach calls visit for each entry of t in the order of Next, with less overhead. visit must not modify t.
func (vm *VM) ForEach(t *Table, visit func(key, value Value)) {
	if t.view != nil {
		for k, v := t.view.Next(NilValue); !IsNil(k); k, v = t.view.Next(k) {
			vm.Step(1)
			visit(k, v)
		}
		return
	}
	vm.Step(t.length + len(t.entries))
	for i := 1; i <= t.length; i++ {
		if v := t.native.RawGetInt(i); !IsNil(v) {
			visit(vm.Num(float64(i)), v)
		}
	}
	for _, e := range t.entries {
		if e.value != nil {
			visit(e.key, e.value)
		}
	}
}

// SetMetatable sets t's metatable to meta, which may be nil.
func (vm *VM) SetMetatable(t, meta *Table) {
	vm.checkWritable(t)
	t.meta = meta
	t.native.Metatable = vm.plainEvents
	if meta != nil {
		t.native.Metatable = vm.metaEvents
	}
}
