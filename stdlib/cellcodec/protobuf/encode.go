package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// An encoder is passed by value, so depth describes the position in the value.
type encoder struct {
	budget *cellcodec.Budget
	depth  int
}

// Encode implements cellcodec.Codec.
func (s *Schema) Encode(dst []byte, value lua.Field, budget *cellcodec.Budget) ([]byte, error) {
	message, err := encoder{budget: budget}.buildMessage(s.message, value)
	if err != nil {
		return nil, err
	}
	if dst, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(dst, message); err != nil {
		return nil, errors.New(formatLibraryError(err))
	}
	return dst, nil
}

// listNames returns the names in a list of descriptors.
func listNames[T protoreflect.Descriptor](count int, get func(int) T) (names []string) {
	for i := range count {
		names = append(names, string(get(i).Name()))
	}
	return names
}

func (e encoder) buildMessage(descriptor protoreflect.MessageDescriptor, value lua.Field) (*dynamicpb.Message, error) {
	if e.depth > cellcodec.MaxDepth {
		return nil, cellcodec.ErrTooDeep
	}
	e.depth++
	if err := e.budget.Allocate(1, messageBytes); err != nil {
		return nil, err
	}
	message, fields := dynamicpb.NewMessage(descriptor), descriptor.Fields()
	if secondsField, nanosField := findTimestampFields(descriptor); secondsField != nil {
		t, err := cellcodec.ToTime(value, false)
		if err != nil {
			return nil, err
		}
		message.Set(secondsField, protoreflect.ValueOfInt64(t.Unix()))
		message.Set(nanosField, protoreflect.ValueOfInt32(int32(t.Nanosecond())))
		return message, checkTimestamp(t.Unix(), int64(t.Nanosecond()))
	}
	entries, err := cellcodec.ToEntries(value)
	if err != nil {
		return nil, err
	}
	for i, key := range entries.Keys {
		field := fields.ByName(protoreflect.Name(key.Text))
		if field == nil {
			names := listNames(fields.Len(), fields.Get)
			return nil, cellcodec.NewUnknownNameError(string(descriptor.FullName()), "field", key, names)
		}
		if err := e.setField(message, field, entries.Values[i]); err != nil {
			return nil, cellcodec.WrapFieldError(err, key.Text)
		}
	}
	return message, nil
}

func (e encoder) setField(message *dynamicpb.Message, field protoreflect.FieldDescriptor, value lua.Field) error {
	switch {
	case cellcodec.IsNull(value):
		return nil
	case field.IsMap():
		return e.fillMap(message.Mutable(field).Map(), field, value)
	case field.IsList():
		return e.fillList(message.Mutable(field).List(), field, value)
	}
	if oneof := field.ContainingOneof(); oneof != nil && message.WhichOneof(oneof) != nil {
		return fmt.Errorf("the oneof %s already has the field %s", oneof.Name(), message.WhichOneof(oneof).Name())
	}
	converted, err := e.convertValue(field, value)
	if err == nil {
		message.Set(field, converted)
	}
	return err
}

func (e encoder) fillList(list protoreflect.List, field protoreflect.FieldDescriptor, value lua.Field) error {
	items, err := cellcodec.ToList(value)
	for i, item := range items {
		converted, err := e.convertValue(field, item)
		if err != nil {
			return cellcodec.WrapItemError(err, i)
		}
		list.Append(converted)
	}
	return err
}

func (e encoder) fillMap(target protoreflect.Map, field protoreflect.FieldDescriptor, value lua.Field) error {
	e.depth++ // a map entry is encoded as a nested message
	entries, err := cellcodec.ToEntries(value)
	for i, key := range entries.Keys {
		convertedKey, err := e.convertValue(field.MapKey(), key)
		if err != nil {
			return cellcodec.WrapEntryError(err, key)
		}
		if target.Has(convertedKey.MapKey()) {
			return cellcodec.NewDuplicateKeyError(key)
		}
		converted, err := e.convertValue(field.MapValue(), entries.Values[i])
		if err != nil {
			return cellcodec.WrapEntryError(err, key)
		}
		target.Set(convertedKey.MapKey(), converted)
	}
	return err
}

func (e encoder) convertValue(field protoreflect.FieldDescriptor, value lua.Field) (protoreflect.Value, error) {
	const copyCount = 3 // in the message, and in a growing buffer
	if err := e.budget.Allocate(1, fieldBytes+copyCount*len(value.Text)); err != nil {
		return protoreflect.Value{}, err
	}
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		message, err := e.buildMessage(field.Message(), value)
		return protoreflect.ValueOfMessage(message), err
	case protoreflect.EnumKind:
		number, err := findEnumNumber(field.Enum(), value)
		return protoreflect.ValueOfEnum(number), err
	case protoreflect.BoolKind:
		b, err := cellcodec.ToBool(value)
		return protoreflect.ValueOfBool(b), err
	case protoreflect.StringKind:
		text, err := cellcodec.ToUTF8(value)
		return protoreflect.ValueOfString(text), err
	case protoreflect.BytesKind:
		data, err := cellcodec.ToBytes(value)
		return protoreflect.ValueOfBytes([]byte(data)), err
	case protoreflect.FloatKind:
		n, err := cellcodec.ToFloat(value, 32)
		return protoreflect.ValueOfFloat32(float32(n)), err
	case protoreflect.DoubleKind:
		n, err := cellcodec.ToFloat(value, 64)
		return protoreflect.ValueOfFloat64(n), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := cellcodec.ToUint(value, 32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := cellcodec.ToUint(value, 64)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := cellcodec.ToInt(value, 32)
		return protoreflect.ValueOfInt32(int32(n)), err
	default:
		n, err := cellcodec.ToInt(value, 64)
		return protoreflect.ValueOfInt64(n), err
	}
}

// findEnumNumber converts a symbol or a number. A closed enum, as in proto2, takes only the numbers that it declares.
func findEnumNumber(enum protoreflect.EnumDescriptor, value lua.Field) (protoreflect.EnumNumber, error) {
	symbols := enum.Values()
	if symbol := symbols.ByName(protoreflect.Name(value.Text)); symbol != nil {
		return symbol.Number(), nil
	}
	n, err := cellcodec.ToInt(value, 32)
	number := protoreflect.EnumNumber(n)
	if err != nil || enum.IsClosed() && symbols.ByNumber(number) == nil {
		names := listNames(symbols.Len(), symbols.Get)
		return 0, cellcodec.NewUnknownNameError(string(enum.FullName()), "symbol", value, names)
	}
	return number, nil
}
