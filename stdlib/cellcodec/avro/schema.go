// Package avro converts between a script's values and Avro's binary encoding.
//
// twmb/avro parses and validates the schema. This package encodes and decodes values, because the library uses
// unordered Go maps, and its allocations can't be charged to a row. A test compares the two encodings.
package avro

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	library "github.com/twmb/avro"
	"github.com/twmb/avro/atype"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// A Schema is a node of a compiled schema, and a cellcodec.Codec. A recursive schema is a cyclic graph.
type Schema struct {
	kind    string       // one of atype's primitive and complex types
	name    string       // the full name, or kind for a type with no name
	logical *logicalType // nil if there is no logical type

	size    int            // byte length of a fixed type
	element *Schema        // element type of an array or a map
	names   []string       // the fields of a record, the symbols of an enum, or the branches of a union
	indexes map[string]int // the inverse of names
	members []*Schema      // the types of the fields or the branches
	// defaults has a lua.Nil for each field with no default. Logical types are in their underlying form.
	defaults []lua.Field

	isNullable bool // the type is null, or a union with null
	isTagged   bool // the type is a union of several records or maps, so a value does not identify its branch
}

// Compile parses the JSON text of a schema.
func Compile(text string) (*Schema, error) {
	parsed, err := library.Parse(text, library.WithLaxNames(library.JavaNaming))
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "avro: ")
		return nil, fmt.Errorf("invalid Avro schema: %s", lua.EscapeUnprintable(cause))
	}
	c := compiler{definitions: map[string]*Schema{}}
	return c.compileNode(parsed.Root(), "")
}

type compiler struct {
	definitions map[string]*Schema // by full name
}

func qualifyName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c compiler) compileNode(node *library.SchemaNode, namespace string) (s *Schema, err error) {
	s = &Schema{kind: node.Type, name: node.Type, size: node.Size, logical: findLogicalType(node)}
	switch node.Type {
	case atype.Null:
		s.isNullable = true
	case atype.Boolean, atype.Int, atype.Long, atype.Float, atype.Double, atype.String, atype.Bytes:
	case atype.Array:
		s.element, err = c.compileNode(node.Items, namespace)
	case atype.Map:
		s.element, err = c.compileNode(node.Values, namespace)
	case atype.Union:
		err = c.compileBranches(s, node, namespace)
	case atype.Record, atype.Error, atype.Enum, atype.Fixed:
		err = c.compileNamedType(s, node)
	default:
		return c.resolveReference(node.Type, namespace)
	}
	s.indexes = make(map[string]int, len(s.names))
	for i, name := range s.names {
		s.indexes[name] = i
	}
	return s, err
}

func (c compiler) resolveReference(name, namespace string) (*Schema, error) {
	for _, fullName := range []string{qualifyName(name, namespace), name} {
		if s := c.definitions[fullName]; s != nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("invalid Avro schema: the type %s is used before its definition", lua.Quote(name))
}

func (c compiler) compileBranches(union *Schema, node *library.SchemaNode, namespace string) error {
	if len(node.Branches) == 0 {
		return errors.New("invalid Avro schema: a union has no branches")
	}
	tableCount := 0
	for i := range node.Branches {
		branch, err := c.compileNode(&node.Branches[i], namespace)
		if err != nil {
			return err
		}
		union.names, union.members = append(union.names, branch.name), append(union.members, branch)
		union.isNullable = union.isNullable || branch.isNullable
		if branch.hasKeys() {
			tableCount++
		}
	}
	union.isTagged = tableCount > 1
	return nil
}

func (s *Schema) hasKeys() bool { return s.kind == atype.Record || s.kind == atype.Map }

func (c compiler) compileNamedType(s *Schema, node *library.SchemaNode) error {
	s.name = qualifyName(node.Name, node.Namespace)
	c.definitions[s.name] = s
	if s.kind == atype.Enum {
		s.names = node.Symbols
	}
	if s.kind != atype.Record && s.kind != atype.Error {
		return nil
	}
	s.kind = atype.Record
	namespace := s.name[:max(strings.LastIndexByte(s.name, '.'), 0)]
	for i := range node.Fields {
		field := &node.Fields[i]
		member, err := c.compileNode(&field.Type, namespace)
		if err != nil {
			return err
		}
		s.names, s.members = append(s.names, field.Name), append(s.members, member)
		s.defaults = append(s.defaults, convertDefault(field.Default))
	}
	return nil
}

// convertDefault converts a library.SchemaField's Default.
func convertDefault(value any) lua.Field {
	switch value := value.(type) {
	case bool:
		return cellcodec.FromBool(value)
	case int32:
		return cellcodec.FromInt(int64(value))
	case int64:
		return cellcodec.FromInt(value)
	case float32:
		return cellcodec.FromFloat(float64(value))
	case float64:
		return cellcodec.FromFloat(value)
	case string:
		return cellcodec.FromBytes(value)
	case []byte:
		return cellcodec.FromBytes(string(value))
	case []any:
		list := &lua.Nested{}
		for _, item := range value {
			list.Values = append(list.Values, convertDefault(item))
		}
		return lua.Field{Kind: lua.List, Nested: list}
	case map[string]any:
		entries := &lua.Nested{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries.Keys = append(entries.Keys, cellcodec.FromBytes(key))
			entries.Values = append(entries.Values, convertDefault(value[key]))
		}
		return lua.Field{Kind: lua.Map, Nested: entries}
	}
	return lua.Field{}
}
