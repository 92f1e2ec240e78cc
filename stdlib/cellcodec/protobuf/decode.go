package protobuf

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// unmarshalOptions resolves no extensions. Unknown fields remain only if the validator has allowed them.
var unmarshalOptions = proto.UnmarshalOptions{DiscardUnknown: true, Resolver: new(protoregistry.Types)}

type decoder struct {
	budget *cellcodec.Budget
}

// Decode implements cellcodec.Codec.
func (s *Schema) Decode(data string, options cellcodec.DecodeOptions, budget *cellcodec.Budget) (lua.Field, error) {
	const copyCount = 3 // the input bytes, the message and the result each hold a copy
	if err := budget.Allocate(int64(len(data)), copyCount); err != nil {
		return lua.Field{}, err
	}
	encoded := []byte(data)
	err := budget.AllocateEstimate(func(dryRun *cellcodec.Budget) error {
		return validator{options.IgnoreUnknown, dryRun}.checkMessage(encoded, s.message, 0)
	})
	if err != nil {
		return lua.Field{}, err
	}
	message := dynamicpb.NewMessage(s.message)
	if err := unmarshalOptions.Unmarshal(encoded, message); err != nil {
		return lua.Field{}, errors.New(formatLibraryError(err))
	}
	return decoder{budget}.convertMessage(message)
}

func (d decoder) convertMessage(message protoreflect.Message) (lua.Field, error) {
	if secondsField, nanosField := findTimestampFields(message.Descriptor()); secondsField != nil {
		seconds, nanos := message.Get(secondsField).Int(), message.Get(nanosField).Int()
		return cellcodec.FromTime(time.Unix(seconds, nanos).UTC(), false), checkTimestamp(seconds, nanos)
	}
	fields := message.Descriptor().Fields()
	if err := d.budget.Allocate(int64(fields.Len()), cellcodec.ValueBytes); err != nil {
		return lua.Field{}, err
	}
	record := &lua.Nested{Keys: make([]lua.Field, 0, fields.Len()), Values: make([]lua.Field, 0, fields.Len())}
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.HasPresence() && !message.Has(field) {
			continue
		}
		value, err := d.convertField(field, message.Get(field))
		if err != nil {
			return value, cellcodec.WrapFieldError(err, string(field.Name()))
		}
		record.Keys = append(record.Keys, cellcodec.FromBytes(string(field.Name())))
		record.Values = append(record.Values, value)
	}
	return lua.Field{Kind: lua.Map, Nested: record}, nil
}

func (d decoder) convertField(field protoreflect.FieldDescriptor, value protoreflect.Value) (lua.Field, error) {
	if !field.IsList() && !field.IsMap() {
		return d.convertValue(field, value)
	}
	if err := d.budget.Allocate(2, cellcodec.ValueBytes); err != nil {
		return lua.Field{}, err
	}
	if field.IsMap() {
		return d.convertMap(field, value.Map())
	}
	items := make([]lua.Field, value.List().Len())
	for i := range items {
		item, err := d.convertValue(field, value.List().Get(i))
		if err != nil {
			return item, cellcodec.WrapItemError(err, i)
		}
		items[i] = item
	}
	return lua.Field{Kind: lua.List, Nested: &lua.Nested{Values: items}}, nil
}

// convertMap orders the entries by key, since entries has no order.
func (d decoder) convertMap(field protoreflect.FieldDescriptor, entries protoreflect.Map) (lua.Field, error) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareMapKeys)
	table := &lua.Nested{}
	for _, mapKey := range keys {
		key, err := d.convertValue(field.MapKey(), mapKey.Value())
		if err != nil {
			return key, err
		}
		value, err := d.convertValue(field.MapValue(), entries.Get(mapKey))
		if err != nil {
			return value, cellcodec.WrapEntryError(err, key)
		}
		table.Keys, table.Values = append(table.Keys, key), append(table.Values, value)
	}
	return lua.Field{Kind: lua.Map, Nested: table}, nil
}

func compareMapKeys(a, b protoreflect.MapKey) int {
	switch a.Interface().(type) {
	case int32, int64:
		return cmp.Compare(a.Int(), b.Int())
	case uint32, uint64:
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}

func (d decoder) convertValue(field protoreflect.FieldDescriptor, value protoreflect.Value) (lua.Field, error) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return d.convertMessage(value.Message())
	case protoreflect.BoolKind:
		return cellcodec.FromBool(value.Bool()), nil
	case protoreflect.StringKind:
		return cellcodec.FromUTF8(value.String())
	case protoreflect.BytesKind:
		return cellcodec.FromBytes(string(value.Bytes())), nil
	case protoreflect.FloatKind:
		return cellcodec.FromFloat(lua.WidenFloat32(float32(value.Float()))), nil
	case protoreflect.DoubleKind:
		return cellcodec.FromFloat(value.Float()), nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return cellcodec.FromUint(value.Uint()), nil
	case protoreflect.EnumKind:
		if symbol := field.Enum().Values().ByNumber(value.Enum()); symbol != nil {
			return cellcodec.FromBytes(string(symbol.Name())), nil
		}
		return cellcodec.FromInt(int64(value.Enum())), nil
	default:
		return cellcodec.FromInt(value.Int()), nil
	}
}
