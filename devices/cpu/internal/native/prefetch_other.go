//go:build !amd64 && !arm64

package native

// Prefetch does nothing on this processor.
func Prefetch(uintptr, int) {}
