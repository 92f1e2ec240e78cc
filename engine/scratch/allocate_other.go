//go:build !linux

package scratch

// Allocate returns a buffer of size bytes.
func Allocate(size int) []byte { return make([]byte, size) }
