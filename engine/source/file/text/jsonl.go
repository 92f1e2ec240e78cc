package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

var errNotObject = errors.New("the line is JSON, but not an object")

func (b *batch) visitObjects(visit func(*source.Row) error) error {
	parser := lua.JSONParser{KeepNull: b.input.KeepNull}
	records := Records{partition: b.layout.Partition, keepNull: b.input.KeepNull}
	row := source.Row{Layout: b.layoutJSON, Source: b.name}
	text, line := b.text, b.line
	var end int
	for offset := 0; offset < len(text); offset, line = end+1, line+1 {
		end = findLineEnd(text, offset, b.newline)
		if b.needsStartCheck[text[offset]] {
			offset = b.findRecordStart(text, offset, end)
			if offset < 0 {
				continue
			}
		}
		row.Line = line
		row.Seed = b.seed + uint64(line)
		row.Raw = trimLineEnding(text[offset:end])
		row.Record = nil
		var value lua.Field
		value, row.ParseError = parser.Parse(row.Raw)
		if value.Kind == lua.Map {
			row.Record = records.New(value.Nested)
		} else if _, ok := errors.AsType[*lua.MemoryError](row.ParseError); ok {
			return fmt.Errorf("%s:%d: %w", b.name, line, row.ParseError)
		} else if row.ParseError == nil {
			row.ParseError = errNotObject
		}
		if err := visit(&row); err != nil {
			return err
		}
	}
	return nil
}

// checkJSONLines returns an error if the first line starts a JSON array or a multi-line object.
func checkJSONLines(w *window, line string) error {
	const hint = "put one object on each line, as jq -c '%s' does"
	switch line = strings.TrimSpace(line); {
	case strings.HasPrefix(line, "["):
		return w.wrapErrorAt(0, diag.Errorf("this is a JSON array, not JSON Lines").WithHint(hint, ".[]"))
	case line == "{":
		return w.wrapErrorAt(0, diag.Errorf("this is a multi-line JSON object, not JSON Lines").WithHint(hint, "."))
	}
	return nil
}

// Records converts JSON objects to rows. The zero value is ready to use. It is not safe for concurrent use.
type Records struct {
	partition   []fileformat.Constant
	keepNull    bool
	shape       *shape
	freeObjects []object
	recordCount int
}

// New returns value, an object with string keys, as a row.
func (r *Records) New(value *lua.Nested) lua.Record {
	keys := value.Keys
	if r.shape == nil || len(keys) != len(r.shape.keys) || len(keys) > 0 && &keys[0] != &r.shape.keys[0] {
		r.shape = r.newShape(keys)
	}
	if len(r.freeObjects) == 0 {
		r.freeObjects = make([]object, min(r.recordCount+1, 128))
	}
	record := &r.freeObjects[0]
	record.shape = r.shape
	record.values = value.Values
	r.freeObjects = r.freeObjects[1:]
	r.recordCount += 1
	return record
}

// A shape is the keys that consecutive objects share.
type shape struct {
	keys      []lua.Field
	index     map[string]int        // nil unless there are too many keys for a linear search
	folded    map[string]int        // the index by folded name, built at the first miss
	partition []fileformat.Constant // partition columns that no key shadows
	keepNull  bool
}

func (r *Records) newShape(keys []lua.Field) *shape {
	s := &shape{keys: keys, keepNull: r.keepNull}
	if len(keys) > 32 {
		s.index = make(map[string]int, len(keys))
		for i, key := range keys {
			s.index[key.Text] = i
		}
	}
	s.partition = slices.DeleteFunc(slices.Clone(r.partition), func(c fileformat.Constant) bool {
		i, err := s.findKey(c.Name)
		return i >= 0 || err != nil
	})
	return s
}

// findKey is lua.FindKey, with an index for wide objects.
func (s *shape) findKey(name string) (int, error) {
	if s.index == nil {
		return lua.FindKey(s.keys, name)
	}
	if i, ok := s.index[name]; ok {
		return i, nil
	}
	if s.folded == nil {
		s.folded = make(map[string]int, len(s.keys))
		for i, key := range s.keys {
			folded := foldName(key.Text)
			if _, repeated := s.folded[folded]; repeated {
				i = ambiguousKey
			}
			s.folded[folded] = i
		}
	}
	i, ok := s.folded[foldName(name)]
	switch {
	case !ok:
		return -1, nil
	case i == ambiguousKey:
		return lua.FindKey(s.keys, name)
	}
	return i, nil
}

const ambiguousKey = -2

type object struct {
	*shape
	values []lua.Field
}

func (o *object) Field(name string) (lua.Field, error) {
	i, err := o.findKey(name)
	if i >= 0 {
		return o.values[i], nil
	}
	for _, constant := range o.partition {
		if strings.EqualFold(constant.Name, name) {
			return constant.Field(o.keepNull), nil
		}
	}
	return lua.Field{}, err
}

// Keys implements lua.SparseRecord.
func (o *object) Keys() []lua.Field { return o.keys }

func (o *object) Len() int { return len(o.values) + len(o.partition) }

func (o *object) At(i int) (string, lua.Field) {
	if i < len(o.values) {
		return o.keys[i].Text, o.values[i]
	}
	constant := o.partition[i-len(o.values)]
	return constant.Name, constant.Field(o.keepNull)
}
