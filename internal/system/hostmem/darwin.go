//go:build darwin

package hostmem

import "golang.org/x/sys/unix"

// macOS compresses and swaps on demand, so only the total means anything.
func read() Reading {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return Reading{Unknown, Unknown}
	}
	return Reading{int64(total), Unknown}
}
