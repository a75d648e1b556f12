// Package native allocates and addresses memory outside Go's heap. It is not
// public API.
//
// Addresses are plain integers. The collector never moves or frees what they name,
// so they may point anywhere, and storing one costs no write barrier.
package native

import (
	"fmt"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
)

// At returns the value at an address. That may lie in a worker, which is on Go's heap, so the
// race detector must not check where it came from.
//
//go:nocheckptr
func At[T any](addr uintptr) *T { return (*T)(unsafe.Add(nil, addr)) }

// Slice returns the n values that start at an address.
func Slice[T any](addr uintptr, n int) []T { return unsafe.Slice(At[T](addr), n) }

// Addr returns the address of a value that lies in native memory.
func Addr[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

const (
	slabSize = 64 << 10 // also its alignment, which Windows gives every mapping
	minClass = 6        // log2 of the smallest slot
	maxClass = 13       // larger allocations get a mapping of their own
	hugePage = 2 << 20
	maxSize  = 1 << 46
)

// A slab is one mapping cut into slots of one size, so that a scalar does not
// cost a page.
type slab struct {
	base uintptr
	free []uint16 // offsets
	rank int      // its place in small.open, while it has a free slot
}

var small = struct {
	sync.Mutex
	slabs map[uintptr]*slab
	open  [maxClass + 1][]*slab
}{slabs: map[uintptr]*slab{}}

func classOf(size int) int { return max(minClass, bits.Len(uint(size-1))) }

// Alloc returns size bytes, aligned to 64.
func Alloc(size int) (uintptr, error) {
	if size <= 0 || size > maxSize {
		return 0, fmt.Errorf("%w: cannot allocate %d bytes", devices.ErrOutOfMemory, size)
	}
	class := classOf(size)
	if class > maxClass {
		if size >= hugePage {
			return allocPages(size, hugePage)
		}
		return allocPages(size, 1)
	}

	small.Lock()
	defer small.Unlock()
	open := &small.open[class]
	if len(*open) == 0 {
		base, err := allocPages(slabSize, slabSize)
		if err != nil {
			return 0, err
		}
		s := &slab{base: base, free: make([]uint16, slabSize>>class)}
		for i := range s.free {
			s.free[i] = uint16(slabSize - (i+1)<<class)
		}
		small.slabs[base] = s
		*open = append(*open, s)
	}
	s := (*open)[len(*open)-1]
	offset := s.free[len(s.free)-1]
	if s.free = s.free[:len(s.free)-1]; len(s.free) == 0 {
		*open = (*open)[:len(*open)-1]
	}
	return s.base + uintptr(offset), nil
}

func allocPages(size, align int) (uintptr, error) {
	addr, err := mapPages(size, align)
	if err != nil {
		return 0, fmt.Errorf("%w: the system refused %d bytes: %w", devices.ErrOutOfMemory, size, err)
	}
	return addr, nil
}

// Free undoes Alloc(size).
func Free(addr uintptr, size int) {
	class := classOf(size)
	if class > maxClass {
		unmapPages(addr, size)
		return
	}

	small.Lock()
	defer small.Unlock()
	s, open := small.slabs[addr&^(slabSize-1)], &small.open[class]
	if len(s.free) == 0 {
		s.rank = len(*open)
		*open = append(*open, s)
	}
	s.free = append(s.free, uint16(addr-s.base))
	if last := len(*open) - 1; len(s.free) == slabSize>>class && last > 0 {
		(*open)[s.rank] = (*open)[last]
		(*open)[s.rank].rank = s.rank
		*open = (*open)[:last]
		delete(small.slabs, s.base)
		unmapPages(s.base, slabSize)
	}
}
