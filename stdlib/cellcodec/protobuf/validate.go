package protobuf

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// A validator checks an encoded message before proto.Unmarshal, which would allocate without a limit, truncate
// oversized integers, and treat a field with the wrong wire type as an unknown field.
type validator struct {
	ignoreUnknown bool
	budget        *cellcodec.Budget
}

func getWireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}

func newWireError(code int) error {
	return fmt.Errorf("invalid wire format: %s", formatLibraryError(protowire.ParseError(code)))
}

func (v validator) checkMessage(data []byte, message protoreflect.MessageDescriptor, depth int) error {
	if depth > cellcodec.MaxDepth {
		return cellcodec.ErrTooDeep
	}
	if err := v.budget.Allocate(1, messageBytes); err != nil {
		return err
	}
	for len(data) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return newWireError(tagSize)
		}
		valueSize := protowire.ConsumeFieldValue(number, wireType, data[tagSize:])
		if valueSize < 0 {
			return newWireError(valueSize)
		}
		if field := message.Fields().ByNumber(number); field != nil {
			if err := v.checkField(data[tagSize:tagSize+valueSize], field, wireType, depth); err != nil {
				return cellcodec.WrapFieldError(err, string(field.Name()))
			}
		} else if !v.ignoreUnknown {
			return diag.Errorf("%s has no field number %d", message.FullName(), number).
				WithHint("use the writer's message type, or pass { ignore_unknown = true } to drop such fields")
		}
		data = data[tagSize+valueSize:]
	}
	return nil
}

// checkField checks one well-formed occurrence of field, without its tag.
func (v validator) checkField(
	data []byte,
	field protoreflect.FieldDescriptor,
	wireType protowire.Type,
	depth int,
) error {
	expected := getWireType(field.Kind())
	if field.IsList() && field.Message() == nil && wireType == protowire.BytesType && expected != wireType {
		packed, _ := protowire.ConsumeBytes(data)
		return v.checkPacked(packed, field)
	}
	if wireType != expected {
		return fmt.Errorf("wire type %d is invalid for %s", wireType, field.Kind())
	}
	if err := v.budget.Allocate(1, fieldBytes); err != nil {
		return err
	}
	switch {
	case field.Kind() == protoreflect.MessageKind:
		contents, _ := protowire.ConsumeBytes(data)
		return v.checkMessage(contents, field.Message(), depth+1)
	case field.Kind() == protoreflect.GroupKind:
		contents, _ := protowire.ConsumeGroup(field.Number(), data)
		if err := v.budget.Allocate(int64(len(data)), 1); err != nil { // each level of groups scans its contents
			return err
		}
		return v.checkMessage(contents, field.Message(), depth+1)
	case wireType == protowire.VarintType:
		n, _ := protowire.ConsumeVarint(data)
		return checkVarintRange(n, field.Kind())
	}
	return nil
}

func (v validator) checkPacked(packed []byte, field protoreflect.FieldDescriptor) error {
	wireType := getWireType(field.Kind())
	for len(packed) > 0 {
		size := protowire.ConsumeFieldValue(field.Number(), wireType, packed)
		if size < 0 {
			return newWireError(size)
		}
		if err := v.checkField(packed[:size], field, wireType, 0); err != nil {
			return err
		}
		packed = packed[size:]
	}
	return nil
}

func checkVarintRange(n uint64, kind protoreflect.Kind) error {
	fits := true
	switch kind {
	case protoreflect.BoolKind:
		fits = n <= 1
	case protoreflect.Int32Kind, protoreflect.EnumKind:
		fits = int64(n) == int64(int32(n))
	case protoreflect.Uint32Kind, protoreflect.Sint32Kind:
		fits = n <= math.MaxUint32
	default:
	}
	if !fits {
		return fmt.Errorf("the varint %d does not fit in %s", n, kind)
	}
	return nil
}
