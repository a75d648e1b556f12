package forge

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// MaxEntries is how many method entry points one process can have. A method
// takes one or two, for as long as the process runs.
const MaxEntries = 1 << 16

// An Entry is a code address that calls a function value. A method table holds
// bare addresses, with no room for a closure, so each method borrows one of a
// fixed row of assembly stubs. Stub i loads targets[i] and jumps to it.
type Entry int32

var (
	targets [MaxEntries]unsafe.Pointer
	entries struct {
		sync.Mutex
		used int
	}
)

// NewEntry returns an entry point for fn.
func NewEntry(fn reflect.Value) (Entry, error) {
	entries.Lock()
	defer entries.Unlock()
	if entries.used == MaxEntries {
		return 0, fmt.Errorf("this kernel has used all of its %d method entry points: restart it", MaxEntries)
	}
	f := fn.Interface()
	targets[entries.used] = (*words)(unsafe.Pointer(&f)).data
	entry := Entry(addReflectOff(stub(entries.used)))
	entries.used++
	return entry, nil
}

// UsedEntries returns how many entry points there are.
func UsedEntries() int {
	entries.Lock()
	defer entries.Unlock()
	return entries.used
}

// stub returns the address of the i-th stub.
func stub(i int) unsafe.Pointer

// stubs and dispatch are reached only through those addresses. They leave the
// argument registers alone.
func stubs()    //nolint:unused // declared for go vet's check of the assembly
func dispatch() //nolint:unused // likewise
