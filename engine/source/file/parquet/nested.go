package parquet

import "github.com/hferry/hferry/lua"

var errLevels = newCorruptionError("the repetition or definition levels do not match the schema")

// slabLength is the number of nested value elements in one allocation.
const slabLength = 256

// An assembler rebuilds values from the levels of their leaves. Its methods return false if the levels contradict each
// other.
type assembler struct {
	cursors []cursor
	null    lua.Field
	text    arena

	stack      []lua.Field // elements of the unfinished lists, maps and structs
	fieldSlab  []lua.Field
	nestedSlab []lua.Nested
}

// assembleValues assembles the next length values of valueSchema into dst[0], dst[stride], ...
func (a *assembler) assembleValues(dst []lua.Field, stride, length int, valueSchema *shape) bool {
	if valueSchema.kind == valueShape {
		a.cursors[valueSchema.startLeaf].fillFlat(dst, stride, length, a.null, &a.text)
		return true
	}
	for i := range length {
		if !a.pushValue(valueSchema, 0) {
			return false
		}
		dst[i*stride], a.stack = a.stack[0], a.stack[:0]
	}
	for i := valueSchema.startLeaf; i < valueSchema.endLeaf; i++ {
		if _, rep := a.cursors[i].peekLevels(); rep > 0 {
			return false
		}
	}
	return true
}

// pushValue puts the next value on the stack. Each of its leaves must start at the repetition level rep.
func (a *assembler) pushValue(valueSchema *shape, rep int16) bool {
	firstCursor := &a.cursors[valueSchema.startLeaf]
	def, firstRep := firstCursor.peekLevels()
	switch {
	case firstRep != rep:
		return false
	case def < valueSchema.def:
		a.stack = append(a.stack, a.null)
		return valueSchema.isOptional && def == valueSchema.def-1 && a.skipEmpty(valueSchema, def, rep)
	case valueSchema.kind == valueShape:
		a.stack = append(a.stack, lua.Field{})
		currentSpan := &firstCursor.spans[0]
		currentSpan.values.fill(a.stack[len(a.stack)-1:], 1, currentSpan.value, currentSpan.value+1, &a.text)
		currentSpan.value++
		firstCursor.skipEntries(1)
		return true
	}
	stackBase := len(a.stack)
	if valueSchema.kind != structShape && def == valueSchema.def {
		a.finishContainer(valueSchema, stackBase)
		return a.skipEmpty(valueSchema, def, rep)
	}
	for hasMore := true; hasMore; hasMore = valueSchema.kind != structShape && rep == valueSchema.rep {
		for _, child := range valueSchema.children {
			if !a.pushValue(child, rep) {
				return false
			}
		}
		_, rep = firstCursor.peekLevels()
	}
	a.finishContainer(valueSchema, stackBase)
	return true
}

// skipEmpty skips the one entry that a null or an empty list has in each leaf of valueSchema.
func (a *assembler) skipEmpty(valueSchema *shape, def, rep int16) bool {
	for i := valueSchema.startLeaf; i < valueSchema.endLeaf; i++ {
		if leafDef, leafRep := a.cursors[i].peekLevels(); leafDef != def || leafRep != rep {
			return false
		}
		a.cursors[i].skipEntries(1)
	}
	return true
}

// finishContainer replaces a.stack[base:] with the list, map or struct that contains those values.
func (a *assembler) finishContainer(valueSchema *shape, stackBase int) {
	elements := a.stack[stackBase:]
	fields, nested := allocateFromSlab(&a.fieldSlab, len(elements)), &allocateFromSlab(&a.nestedSlab, 1)[0]
	value := lua.Field{Kind: lua.Map, Nested: nested}
	if valueSchema.kind == mapShape {
		entryCount := len(elements) / 2
		nested.Keys = fields[:entryCount:entryCount]
		nested.Values = fields[entryCount:]
		for i := range entryCount {
			nested.Keys[i] = elements[2*i]
			nested.Values[i] = elements[2*i+1]
		}
	} else {
		copy(fields, elements)
		nested.Keys, nested.Values = valueSchema.names, fields
	}
	if valueSchema.kind == listShape {
		value.Kind = lua.List
	}
	a.stack = append(a.stack[:stackBase], value)
}

// allocateFromSlab returns length zeroed elements of *slab, which it replaces when exhausted.
func allocateFromSlab[T any](slab *[]T, length int) []T {
	if len(*slab) <= length {
		*slab = make([]T, max(length, slabLength))
	}
	allocated := (*slab)[:length:length]
	*slab = (*slab)[length:]
	return allocated
}
