package credentials

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"
)

// A VInt of up to 127 is one byte. A larger one is the byte vintBase-N, and then N bytes, big-endian.
const vintBase = 0x90

func appendVInt(data []byte, value int) []byte {
	if value < 0x80 {
		return append(data, byte(value))
	}
	size := (bits.Len(uint(value)) + 7) / 8
	return append(append(data, byte(vintBase-size)), binary.BigEndian.AppendUint64(nil, uint64(value))[8-size:]...)
}

func appendItems(data []byte, items ...[]byte) []byte {
	for _, item := range items {
		data = append(appendVInt(data, len(item)), item...)
	}
	return data
}

func (c Credentials) appendWritable(data []byte) []byte {
	data = appendVInt(data, len(c.Tokens))
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		token := c.Tokens[alias]
		data = appendItems(appendItems(data, []byte(alias)), token.listFields()...)
	}
	data = appendVInt(data, len(c.SecretKeys))
	for _, alias := range slices.Sorted(maps.Keys(c.SecretKeys)) {
		data = appendItems(data, []byte(alias), c.SecretKeys[alias])
	}
	return data
}

// A writableReader records its first error, and returns empty values after it.
type writableReader struct {
	rest []byte
	err  error
}

func (r *writableReader) readBytes(size int) []byte {
	if r.err != nil || size < 0 || size > len(r.rest) {
		r.err = errMalformed
		return nil
	}
	value := r.rest[:size:size]
	r.rest = r.rest[size:]
	return value
}

// readVInt reads a count or a length, which is never negative and has at most four bytes.
func (r *writableReader) readVInt() (value int) {
	firstByte := r.readBytes(1)
	if firstByte == nil {
		return 0
	}
	if firstByte[0] < 0x80 {
		return int(firstByte[0])
	}
	size := vintBase - int(firstByte[0])
	if size < 1 || size > 4 {
		r.err = errMalformed
	}
	for _, digit := range r.readBytes(size) {
		value = value<<8 | int(digit)
	}
	return value
}

func (r *writableReader) readItem() []byte { return r.readBytes(r.readVInt()) }

// ParseOwner returns the principal in the identifier of an HDFSKind token, or "" if the identifier is malformed.
// The identifier starts with a version byte and the owner.
func (t Token) ParseOwner() string {
	r := &writableReader{rest: t.Identifier}
	r.readBytes(1)
	return string(r.readItem())
}

func (c Credentials) decodeWritable(data []byte) error {
	r := &writableReader{rest: data}
	for remainingCount := r.readVInt(); remainingCount > 0 && r.err == nil; remainingCount-- {
		alias := string(r.readItem())
		c.Tokens[alias] = Token{r.readItem(), r.readItem(), string(r.readItem()), string(r.readItem())}
	}
	for remainingCount := r.readVInt(); remainingCount > 0 && r.err == nil; remainingCount-- {
		alias := string(r.readItem())
		c.SecretKeys[alias] = r.readItem()
	}
	return r.err
}
