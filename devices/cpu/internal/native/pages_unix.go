//go:build unix

package native

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

var pageSize = os.Getpagesize()

func roundUp(n, to int) int { return (n + to - 1) / to * to }

// mapPages maps more than it needs and trims both ends to reach the alignment.
func mapPages(size, align int) (uintptr, error) {
	size, align = roundUp(size, pageSize), max(align, pageSize)
	slack := align - pageSize
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(size+slack), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0, err
	}
	start := uintptr(p)
	head := int(-start & uintptr(align-1))
	addr := start + uintptr(head)
	unmapPages(start, head)
	unmapPages(addr+uintptr(size), slack-head)
	if align >= hugePage {
		preferHugePages(Slice[byte](addr, size))
	}
	return addr, nil
}

func unmapPages(addr uintptr, size int) {
	if size > 0 {
		// This fails only at the system's limit on mappings, and the pages then stay.
		_ = unix.MunmapPtr(unsafe.Add(nil, addr), uintptr(size))
	}
}
