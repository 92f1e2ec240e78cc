package parquet

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
)

// A layout maps the stored columns of a file to the fields of a row.
type layout struct {
	path        string
	seed        uint64
	header      *lua.Header
	rowTemplate []lua.Field // a row with only its constants
	fields      []field     // the projected columns
	leaves      []*leaf     // the leaves of fields, in order
	null        lua.Field
	// isExclusive indicates that the rows are large, so that reading began only when all earlier Splits were done.
	isExclusive bool
	blocks      sync.Pool // of *[]lua.Field: row buffers, initialized from rowTemplate
}

type field struct {
	slot  int // index of the field in the row
	shape *shape
}

// A leaf is one stored column.
type leaf struct {
	index          int // index among the leaves of the schema
	path           string
	node           *schema.PrimitiveNode
	maxDef, maxRep int16
	segments       sync.Pool
	newDecoder     func() decoder
}

// A shape is the normalized schema of a value, a struct, a list or a map, independent of legacy representations.
type shape struct {
	kind               shapeKind
	isOptional         bool
	def                int16       // the definition level at which it is not null; a list or a map has items at def+1
	rep                int16       // the repetition level of an item after the first
	children           []*shape    // a struct's fields, a list's item, or a map's key and value
	names              []lua.Field // a struct's field names
	startLeaf, endLeaf int         // index range in layout.leaves
}

type shapeKind uint8

const (
	valueShape shapeKind = iota
	structShape
	listShape
	mapShape
)

// An availableColumn is a stored column or a constant, before projection.
type availableColumn struct {
	name      string
	node      schema.Node // nil for a constant
	firstLeaf int
	value     lua.Field
}

func newLayout(file *parquetFile, constants []Constant, opts source.Options) (*layout, error) {
	columns, err := chooseColumns(file.root, constants, opts.Columns)
	if err != nil {
		return nil, err
	}
	isReferenced := map[string]bool{}
	for _, name := range opts.ReferencedColumns {
		isReferenced[foldName(name)] = true
	}
	l := &layout{header: &lua.Header{}}
	if opts.KeepNull {
		l.null.Kind = lua.Null
	}
	for slot, column := range columns {
		l.header.Names = append(l.header.Names, column.name)
		l.rowTemplate = append(l.rowTemplate, column.value)
		if column.node != nil &&
			(opts.ReferencedColumns == nil || opts.KeepsRejects || isReferenced[foldName(column.name)]) {
			builder := shapeBuilder{layout: l, nextLeaf: column.firstLeaf}
			l.fields = append(l.fields, field{slot, builder.buildField(column.node, 0, 0)})
		}
	}
	for _, leaf := range l.leaves {
		if leaf.newDecoder, err = chooseDecoder(leaf.node, file.times); err != nil {
			return nil, fmt.Errorf("column %q: %w", leaf.path, err)
		}
	}
	return l, nil
}

func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// chooseColumns returns the stored columns, or only those in requested, followed by the constants.
func chooseColumns(root *schema.GroupNode, constants []Constant, requested []string) ([]availableColumn, error) {
	var available []availableColumn
	leaves := 0
	for i := range root.NumFields() {
		available = append(
			available,
			availableColumn{name: root.Field(i).Name(), node: root.Field(i), firstLeaf: leaves},
		)
		leaves += countLeaves(root.Field(i))
	}
	for _, constant := range constants {
		if !slices.ContainsFunc(
			available,
			func(c availableColumn) bool { return foldName(c.name) == foldName(constant.Name) },
		) {
			available = append(available, availableColumn{name: constant.Name, value: constant.Value})
		}
	}
	if len(requested) == 0 {
		return available, nil
	}
	header := &lua.Header{}
	for _, c := range available {
		header.Names = append(header.Names, c.name)
	}
	var selected []availableColumn
	isSelected := make([]bool, len(available))
	for _, name := range requested {
		index, err := header.Find(name)
		if err != nil {
			return nil, fmt.Errorf("input.columns: %w", err)
		}
		if !isSelected[index] {
			selected = append(selected, available[index])
			isSelected[index] = true
		}
	}
	for i, c := range available {
		if c.node == nil && !isSelected[i] {
			selected = append(selected, c)
		}
	}
	return selected, nil
}

func countLeaves(node schema.Node) int {
	group, ok := node.(*schema.GroupNode)
	if !ok {
		return 1
	}
	leaves := 0
	for i := range group.NumFields() {
		leaves += countLeaves(group.Field(i))
	}
	return leaves
}

func (l *layout) wrapColumnError(column string, row int64, err error) error {
	return fmt.Errorf("%s: column %q, near row %d: %w", l.path, column, row, err)
}

// A shapeBuilder walks one column's part of the schema, and adds its leaves to the layout.
type shapeBuilder struct {
	layout   *layout
	nextLeaf int
}

// buildField returns the shape of node, including its repetition. def and rep are the levels of its parent.
func (b *shapeBuilder) buildField(node schema.Node, def, rep int16) *shape {
	switch node.RepetitionType() {
	case parquet.Repetitions.Repeated:
		return newContainerShape(listShape, def, rep+1, b.buildContent(node, def+1, rep+1))
	case parquet.Repetitions.Optional:
		nodeShape := b.buildContent(node, def+1, rep)
		nodeShape.isOptional = true
		return nodeShape
	}
	return b.buildContent(node, def, rep)
}

// buildContent returns the shape of node, whose repetition is already included in def and rep.
func (b *shapeBuilder) buildContent(node schema.Node, def, rep int16) *shape {
	group, ok := node.(*schema.GroupNode)
	if !ok {
		l := b.layout
		l.leaves = append(
			l.leaves,
			&leaf{index: b.nextLeaf, path: node.Path(), node: node.(*schema.PrimitiveNode), maxDef: def, maxRep: rep},
		)
		b.nextLeaf++
		return &shape{kind: valueShape, def: def, startLeaf: len(l.leaves) - 1, endLeaf: len(l.leaves)}
	}
	if repeated := group.Field(0); group.NumFields() == 1 && repeated.RepetitionType() == parquet.Repetitions.Repeated {
		_, isList := group.LogicalType().(schema.ListLogicalType)
		_, isMap := group.LogicalType().(schema.MapLogicalType)
		entry, isGroup := repeated.(*schema.GroupNode)
		switch {
		case isMap && isGroup && entry.NumFields() == 2:
			return newContainerShape(
				mapShape,
				def,
				rep+1,
				b.buildField(entry.Field(0), def+1, rep+1),
				b.buildField(entry.Field(1), def+1, rep+1),
			)
		case isGroup && entry.NumFields() == 1 && (isMap || isList && !isLegacyItem(group, entry)):
			// A map with no values is a list of its keys.
			return newContainerShape(listShape, def, rep+1, b.buildField(entry.Field(0), def+1, rep+1))
		case isList:
			return newContainerShape(listShape, def, rep+1, b.buildContent(repeated, def+1, rep+1))
		}
	}
	var children []*shape
	var names []lua.Field
	for i := range group.NumFields() {
		children = append(children, b.buildField(group.Field(i), def, rep))
		names = append(names, lua.Field{Kind: lua.String, Text: group.Field(i).Name()})
	}
	nodeShape := newContainerShape(structShape, def, rep, children...)
	nodeShape.names = names
	return nodeShape
}

// isLegacyItem reports whether entry, the single-field repeated group of list, is the item itself rather than a
// wrapper, by the format's backward-compatibility rules.
func isLegacyItem(list, entry *schema.GroupNode) bool {
	return entry.Field(0).RepetitionType() == parquet.Repetitions.Repeated ||
		entry.Name() == "array" || entry.Name() == list.Name()+"_tuple"
}

func newContainerShape(kind shapeKind, def, rep int16, children ...*shape) *shape {
	return &shape{
		kind:      kind,
		def:       def,
		rep:       rep,
		children:  children,
		startLeaf: children[0].startLeaf,
		endLeaf:   children[len(children)-1].endLeaf,
	}
}
