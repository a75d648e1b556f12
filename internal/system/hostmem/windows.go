//go:build windows

package hostmem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var memoryStatus = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")

// Windows refuses an allocation that it cannot back, so only the total is needed.
func read() Reading {
	var status struct { // MEMORYSTATUSEX
		length, _ uint32
		total     uint64
		_         [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	if ok, _, _ := memoryStatus.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return Reading{Unknown, Unknown}
	}
	return Reading{int64(status.total), Unknown}
}
