package hfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
)

// MaxRowLength is the longest row key that HBase accepts.
const MaxRowLength = math.MaxInt16

// Type is a cell's type code: Put or one of the four delete markers. The values are HBase's.
type Type uint8

// Type values that can be stored in an HFile.
const (
	Put                 Type = 4
	Delete              Type = 8  // one version of a column
	DeleteFamilyVersion Type = 10 // one version of every column of a family
	DeleteColumn        Type = 12 // a column, up to and including the timestamp
	DeleteFamily        Type = 14 // a family, up to and including the timestamp
)

// String returns HBase's name for the type.
func (t Type) String() string {
	switch t {
	case Put:
		return "Put"
	case Delete:
		return "Delete"
	case DeleteFamilyVersion:
		return "DeleteFamilyVersion"
	case DeleteColumn:
		return "DeleteColumn"
	case DeleteFamily:
		return "DeleteFamily"
	}
	return fmt.Sprintf("Type(%d)", uint8(t))
}

// A Cell is one version of one column of a row, or a delete marker.
type Cell struct {
	Row, Family, Qualifier []byte
	Timestamp              int64 // milliseconds since 1970
	Type                   Type
	Value                  []byte
	Tags                   []byte // as stored: repeats of u16 length | u8 type | body
}

// A Column is the qualifier and value of one cell passed to Writer.AppendRow.
type Column struct {
	Qualifier, Value []byte
}

// Compare orders cells as HBase does: by row, family and qualifier, then newest first, then markers before puts.
func Compare(a, b *Cell) int {
	if c := bytes.Compare(a.Row, b.Row); c != 0 {
		return c
	}
	if c := bytes.Compare(a.Family, b.Family); c != 0 {
		return c
	}
	if c := bytes.Compare(a.Qualifier, b.Qualifier); c != 0 {
		return c
	}
	if c := cmp.Compare(b.Timestamp, a.Timestamp); c != 0 {
		return c
	}
	return cmp.Compare(b.Type, a.Type)
}

const ttlTagType = 8

// AppendTTLTag appends a TTL tag to tags: the cell expires the given milliseconds after its timestamp.
func AppendTTLTag(tags []byte, milliseconds int64) []byte {
	return binary.BigEndian.AppendUint64(append(tags, 0, 9, ttlTagType), uint64(milliseconds))
}

// TTL returns the value of c's TTL tag in milliseconds, and whether the tag is present.
func (c *Cell) TTL() (milliseconds int64, ok bool) {
	if body, _ := c.Tag(ttlTagType); len(body) == 8 {
		return int64(binary.BigEndian.Uint64(body)), true
	}
	return 0, false
}

// SetTTL overwrites the value of c's TTL tag, if present. It modifies c.Tags in place.
func (c *Cell) SetTTL(milliseconds int64) {
	if body, _ := c.Tag(ttlTagType); len(body) == 8 {
		binary.BigEndian.PutUint64(body, uint64(milliseconds))
	}
}

// Tag returns the body of the cell's first tag of type tagType.
func (c *Cell) Tag(tagType byte) (body []byte, ok bool) {
	for in := (cursor{remaining: c.Tags}); len(in.remaining) > 0; {
		if tag := in.readBytes(int(in.readFixed(2))); len(tag) > 0 && tag[0] == tagType {
			return tag[1:], true
		}
	}
	return nil, false
}

// VisibilityTags returns the bodies of the cell's visibility label tags, or nil if it has none. They hold label
// ordinals, which are valid only in the cluster that assigned them.
func (c *Cell) VisibilityTags() (bodies [][]byte) {
	const visibilityTagType = 2
	for in := (cursor{remaining: c.Tags}); len(in.remaining) > 0; {
		if tag := in.readBytes(int(in.readFixed(2))); len(tag) > 0 && tag[0] == visibilityTagType {
			bodies = append(bodies, tag[1:])
		}
	}
	return bodies
}
