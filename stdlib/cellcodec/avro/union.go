package avro

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/twmb/avro/atype"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// failedBranchBytes is charged for each branch that fails to encode a value, to bound backtracking in nested unions.
const failedBranchBytes = 512

// appendUnion writes value as the first branch of its own Lua type that holds it, or else as the first to which it
// converts exactly. A table whose only key is the name of a branch selects that branch.
func (e encoder) appendUnion(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	if index, ok := s.findTag(value); ok && !e.isInDefault {
		return e.appendBranch(dst, s, index, value.Nested.Values[0])
	}
	if s.isTagged && value.Kind == lua.Map && !e.isInDefault {
		return e.appendUniqueBranch(dst, s, value)
	}
	var firstErr error
	for _, needsSameType := range [...]bool{true, false} {
		for index, branch := range s.members {
			if branch.hasLuaTypeOf(value) != needsSameType || branch.isNullable != cellcodec.IsNull(value) {
				continue
			}
			encoded, err := e.appendBranch(dst, s, index, value)
			if err == nil {
				return encoded, nil
			}
			if firstErr == nil {
				firstErr = err
			}
			if err := e.budget.Allocate(1, failedBranchBytes); err != nil {
				return nil, err
			}
		}
	}
	if firstErr == nil {
		firstErr = cellcodec.NewTypeError(strings.Join(s.names, " or "), value)
	}
	return nil, firstErr
}

func (e encoder) appendBranch(dst []byte, union *Schema, index int, value lua.Field) ([]byte, error) {
	return e.appendValue(binary.AppendVarint(dst, int64(index)), union.members[index], value)
}

// findTag returns the branch that the only key of value names, unless that key could be data.
func (s *Schema) findTag(value lua.Field) (index int, ok bool) {
	if value.Kind != lua.Map || len(value.Nested.Keys) != 1 {
		return 0, false
	}
	key := value.Nested.Keys[0].Text
	if index, ok = s.indexes[key]; !ok || s.isTagged {
		return index, ok
	}
	for _, branch := range s.members {
		if _, isField := branch.indexes[key]; branch.kind == atype.Map || branch.kind == atype.Record && isField {
			return 0, false
		}
	}
	return index, true
}

// appendUniqueBranch writes an untagged table as the only branch that it fits.
func (e encoder) appendUniqueBranch(dst []byte, s *Schema, value lua.Field) ([]byte, error) {
	var result []byte
	matchIndex := -1
	for index := range s.members {
		if err := e.budget.Allocate(1, failedBranchBytes); err != nil {
			return nil, err
		}
		encoded, err := e.appendBranch(nil, s, index, value)
		if errors.Is(err, cellcodec.ErrTooDeep) {
			return nil, err
		}
		if err != nil {
			continue
		}
		if matchIndex >= 0 {
			return nil, diag.Errorf("the table fits both %s and %s", s.names[matchIndex], s.names[index]).
				WithHint("name its branch, as in { [%q] = value }", s.names[index])
		}
		result, matchIndex = encoded, index
	}
	if err := e.budget.Allocate(int64(len(result)), 1); err != nil {
		return nil, err
	}
	if matchIndex < 0 {
		return nil, diag.Errorf("the table fits none of %s", strings.Join(s.names, ", ")).
			WithHint("for the specific error, name its branch, as in { [NAME] = value }")
	}
	return append(dst, result...), nil
}

// hasLuaTypeOf reports whether s decodes to the same kind of Lua value as value.
func (s *Schema) hasLuaTypeOf(value lua.Field) bool {
	isNumeric := value.Kind == lua.Number || value.IsNumeral
	isText := value.Kind == lua.String && !value.IsNumeral
	if s.logical != nil {
		return s.logical.isNumeric && isNumeric || !s.logical.isNumeric && isText
	}
	switch s.kind {
	case atype.Null:
		return cellcodec.IsNull(value)
	case atype.Boolean:
		return value.Kind == lua.Bool
	case atype.Int, atype.Long, atype.Float, atype.Double:
		return isNumeric
	case atype.Array:
		return value.Kind == lua.List
	case atype.Record, atype.Map:
		return value.Kind == lua.Map
	}
	return isText
}
