package stdlib

import (
	"encoding/binary"

	"github.com/hferry/hferry/lua"
)

// LookupOptions are the second and third arguments of lookup.load.
type LookupOptions struct {
	Input
	KeyColumns []string
	// Many allows several rows for each key. The Lookup is then a MultiLookup.
	Many bool
}

// A MultiLookup is a Lookup that has one or more rows for each key. Find and At return the first.
type MultiLookup interface {
	Lookup
	// FindAll returns the rows of key in input order, or nil.
	FindAll(key string) RowList
}

// A RowList is an immutable list of rows.
type RowList interface {
	Len() int
	At(i int) lua.Row
}

// AppendKeyPart appends one value to the key of a Lookup that has several key columns. With one column, the key is the
// value itself.
func AppendKeyPart(key []byte, value string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(value))), value...)
}

// SplitKey returns the values that AppendKeyPart has appended to key.
func SplitKey(key string) (values []string) {
	for key != "" {
		length, prefixLength := binary.Uvarint([]byte(key[:min(len(key), binary.MaxVarintLen64)]))
		end := prefixLength + int(length)
		values = append(values, key[prefixLength:end])
		key = key[end:]
	}
	return values
}
