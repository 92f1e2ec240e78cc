package scratch

import "syscall"

// Allocate returns a buffer of size bytes. It requests transparent huge pages, which avoid most page faults.
func Allocate(size int) []byte {
	buffer := make([]byte, size)
	_ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) // advisory, so the error is ignored
	return buffer
}
