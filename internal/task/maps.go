package task

import (
	"sync"
	"unsafe"
)

// MapLocks make each of a cell's map operations atomic. Go ends the process when it catches
// two goroutines in one map, so compiled code that reads a cell's map takes its lock too.
var MapLocks [61]sync.Mutex

// MapLock returns the lock of a map.
func MapLock(m unsafe.Pointer) *sync.Mutex { return &MapLocks[uintptr(m)%uintptr(len(MapLocks))] }

// Alone reports whether c, the caller's own context, is the only goroutine of a notebook.
// In a compiled program that cannot be told.
func Alone(c *Context) bool {
	for _, other := range contexts.Range {
		if other != c {
			return false
		}
	}
	return c.Job != nil
}
