package hfile

import (
	"encoding/binary"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A cursor decodes values from the start of a buffer. After an overrun, failed is set and reads return zero.
type cursor struct {
	remaining []byte
	failed    bool
}

func (c *cursor) markFailed() { c.remaining, c.failed = nil, true }

func (c *cursor) readBytes(n int) []byte {
	if uint(n) > uint(len(c.remaining)) {
		c.markFailed()
		return nil
	}
	b := c.remaining[:n:n]
	c.remaining = c.remaining[n:]
	return b
}

func (c *cursor) readByte() byte {
	if len(c.remaining) == 0 {
		c.failed = true
		return 0
	}
	b := c.remaining[0]
	c.remaining = c.remaining[1:]
	return b
}

// readFixed reads a big-endian integer of n bytes.
func (c *cursor) readFixed(n int) (value int64) {
	for _, b := range c.readBytes(n) {
		value = value<<8 | int64(b)
	}
	return value
}

// readLength reads a base-128 varint, as used by the data block encodings.
func (c *cursor) readLength() int {
	value, n := binary.Uvarint(c.remaining)
	if n <= 0 || value > maxBlockSize {
		c.markFailed()
		return 0
	}
	c.remaining = c.remaining[n:]
	return int(value)
}

func (c *cursor) readVint() int64 {
	switch first := int(int8(c.readByte())); {
	case first >= -112:
		return int64(first)
	case first >= -120:
		return c.readFixed(-112 - first)
	default:
		return ^c.readFixed(-120 - first)
	}
}

// appendVint appends the non-negative value as a Hadoop vint.
func appendVint(dst []byte, value int) []byte {
	if value <= 127 {
		return append(dst, byte(value))
	}
	n := countSignificantBytes(uint64(value))
	dst = append(dst, byte(-112-n))
	for n--; n >= 0; n-- {
		dst = append(dst, byte(value>>(8*n)))
	}
	return dst
}

// countSignificantBytes returns the number of bytes needed to store value, at least 1.
func countSignificantBytes(value uint64) int { return (bits.Len64(value|1) + 7) / 8 }

// unmarshalDelimited decodes the length-prefixed message at the start of data, and reports whether it is well formed.
func unmarshalDelimited(data []byte, message proto.Message) bool {
	encoded, n := protowire.ConsumeBytes(data)
	return n >= 0 && proto.Unmarshal(encoded, message) == nil
}

// marshalMessage encodes an hfilepb message. It cannot fail, because none has a required field.
func marshalMessage(message proto.Message) []byte {
	encoded, _ := proto.Marshal(message)
	return encoded
}
