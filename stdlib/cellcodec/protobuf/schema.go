// Package protobuf converts between a script's values and protobuf's binary encoding, through dynamicpb.
package protobuf

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

// messageBytes is the estimated memory of an empty dynamicpb.Message, and fieldBytes that of each field or item.
const (
	messageBytes = 4 * cellcodec.ValueBytes
	fieldBytes   = cellcodec.ValueBytes
)

// A DescriptorSet is a compiled FileDescriptorSet. It is immutable.
type DescriptorSet struct {
	files *protoregistry.Files
}

// A Schema is the cellcodec.Codec of one message type.
type Schema struct {
	message protoreflect.MessageDescriptor
}

// ParseDescriptorSet compiles the output of protoc --descriptor_set_out.
func ParseDescriptorSet(encoded string) (*DescriptorSet, error) {
	var set descriptorpb.FileDescriptorSet
	var files *protoregistry.Files
	err := proto.Unmarshal([]byte(encoded), &set)
	if err == nil {
		files, err = protodesc.NewFiles(&set)
	}
	if err == nil && files.NumFiles() == 0 {
		err = errors.New("it contains no file descriptors")
	}
	if err != nil {
		return nil, diag.Errorf("invalid descriptor set: %s", formatLibraryError(err)).
			WithHint("generate it with protoc --include_imports --descriptor_set_out=FILE")
	}
	return &DescriptorSet{files}, nil
}

// formatLibraryError removes the library's prefix, which ends with either a space or a no-break space.
func formatLibraryError(err error) string {
	return lua.EscapeUnprintable(strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:")))
}

// FindMessage returns the Schema of the message type with the given full name.
func (set *DescriptorSet) FindMessage(name string) (*Schema, error) {
	descriptor, _ := set.files.FindDescriptorByName(protoreflect.FullName(name)) // nil if it is not found
	if message, ok := descriptor.(protoreflect.MessageDescriptor); ok {
		return &Schema{message}, nil
	}
	return nil, diag.Errorf("the descriptor set has no message %s", lua.Quote(name)).
		WithHint(`give its full name, as in "package.Message"`)
}

// findTimestampFields returns the fields of a google.protobuf.Timestamp, or nil for any other message type.
func findTimestampFields(message protoreflect.MessageDescriptor) (seconds, nanos protoreflect.FieldDescriptor) {
	fields := message.Fields()
	if message.FullName() != "google.protobuf.Timestamp" || fields.Len() != 2 {
		return nil, nil
	}
	seconds, nanos = fields.Get(0), fields.Get(1)
	if seconds.Kind() != protoreflect.Int64Kind || nanos.Kind() != protoreflect.Int32Kind ||
		seconds.IsList() || nanos.IsList() {
		return nil, nil
	}
	return seconds, nanos
}

// checkTimestamp returns an error outside the range of google.protobuf.Timestamp.
func checkTimestamp(seconds, nanos int64) error {
	const minSeconds, maxSeconds = -62135596800, 253402300799
	if seconds < minSeconds || seconds > maxSeconds || nanos < 0 || nanos >= 1e9 {
		return fmt.Errorf("%d seconds and %d nanoseconds are not a Timestamp in the years 1 to 9999", seconds, nanos)
	}
	return nil
}
