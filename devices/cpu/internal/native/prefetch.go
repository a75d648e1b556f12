//go:build amd64 || arm64

package native

// Prefetch asks for n bytes at addr, which need not be valid, to be brought near the processor.
//
//go:noescape
func Prefetch(addr uintptr, n int)
