package native

import "golang.org/x/sys/windows"

// mapPages aligns to 64 KiB, which is all that slabs need.
func mapPages(size, _ int) (uintptr, error) {
	return windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
}

func unmapPages(addr uintptr, _ int) { _ = windows.VirtualFree(addr, 0, windows.MEM_RELEASE) }
