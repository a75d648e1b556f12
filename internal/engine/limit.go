package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/system/hostmem"
)

var (
	errOverLimit = fmt.Errorf("over the limit: %w", ErrOutOfMemory)
	errHostFull  = fmt.Errorf("the host is full: %w", ErrOutOfMemory)
)

// machineLimit leaves an eighth of the machine, and at least 128 MiB if it is large
// enough, to Go's heap and to other processes.
func machineLimit() int64 {
	total := hostmem.Read().Total
	return total - min(max(total/8, 128<<20), total/2)
}

// HostLimit returns the most that one allocation in the host's memory should take.
func HostLimit() int64 {
	rt.Lock()
	defer rt.Unlock()
	return rt.settings.HostLimit
}

// ceiling returns the most bytes that tensors on d may hold. The caller holds the lock.
func (d *Device) ceiling() int64 { return cmp.Or(rt.limit, d.Capacity, rt.settings.HostLimit) }

// SetLimit sets the most bytes that tensors may hold on each device. Zero restores
// the session's default.
func SetLimit(bytes int64) {
	configureOnce()
	ComputeAll() // while the room that was promised is there
	rt.Lock()
	rt.limit = cmp.Or(bytes, rt.sessionLimit)
	rt.Unlock()
	for _, d := range openedDevices() {
		rt.Lock()
		room := d.ceiling() - d.live
		rt.Unlock()
		d.cache.Trim(room)
	}
}

// hostHasRoom guards against what a fixed limit cannot see: Go's heap, and other
// processes in the container. Linux grants any allocation, and kills on first use.
func hostHasRoom(bytes int64) bool {
	const stride = 32 << 20
	if rt.unchecked.Add(bytes) < stride {
		return true
	}
	if hostmem.Read().Available < bytes+2*stride {
		return false
	}
	rt.unchecked.Store(0)
	return true
}

// objectSize is the room on Go's heap that is allowed for a handle or a record.
const objectSize = 1 << 10

// CheckCount panics if Go's heap has no room for n tensors, however small.
func CheckCount(op string, n int) {
	if most := int(HostLimit() / objectSize); n > most {
		Fail(op, ErrOutOfMemory, "out of memory: %d tensors and recorded operations are more than the %d that this machine has room for; "+
			"keep fewer and larger tensors, and Detach a running total", n, most)
	}
}

// makeRoom is called with the lock, before a tensor is made. It panics without the lock.
func makeRoom(op string) {
	most := int(rt.settings.HostLimit / objectSize)
	if rt.liveSlots+rt.liveNodes <= most {
		return
	}
	for relief := rt.notebook.Relieve; ; {
		rt.Unlock()
		sweepNow()
		rt.Lock()
		n := rt.liveSlots + rt.liveNodes
		n += n / 16 // with no margin, every operation near the bound would sweep
		rt.Unlock()
		if n <= most || relief == nil || !relief(0) {
			CheckCount(op, n)
			rt.Lock()
			return
		}
		rt.Lock()
	}
}

// A Holder is a name, and the bytes that can be reached through it.
type Holder struct {
	Name  string
	Bytes int64
}

// A Notebook is what the owner of the session's variables offers an allocation that finds
// no room. Either function may be nil. They are called with no lock held, and make no tensor.
type Notebook struct {
	// Relieve gives values up to free that many bytes (0 if unknown), and reports whether it did.
	Relieve func(short int64) bool
	// Holders names what holds the memory, for the error.
	Holders func() []Holder
}

// EditNotebook changes the session's Notebook.
func EditNotebook(edit func(*Notebook)) {
	rt.Lock()
	defer rt.Unlock()
	edit(&rt.notebook)
}

// relieve is the last resort of an allocation. A typo in a shape must cost no variable.
func relieve(d *Device, bytes int64) bool {
	rt.Lock()
	ceiling, held, relief := d.ceiling(), d.live+d.promised, rt.notebook.Relieve
	rt.Unlock()
	return relief != nil && bytes <= ceiling && relief(max(held+bytes-ceiling, 0))
}

// outOfMemory explains why an allocation failed, and what could be freed.
func outOfMemory(d *Device, v *devices.View, bytes int64, err error) string {
	rt.Lock()
	held, ceiling, holders := d.live, d.ceiling(), rt.notebook.Holders
	rt.Unlock()
	var s strings.Builder
	fmt.Fprintf(&s, "out of memory on %s: %v %v needs %s, and tensors hold %s", d.Name, v.DType, Dims(v.Dims()), Size(bytes), Size(held))
	switch {
	case errors.Is(err, errOverLimit):
		fmt.Fprintf(&s, " of a limit of %s", Size(ceiling))
	case errors.Is(err, errHostFull):
		fmt.Fprintf(&s, ", but the system has only %s free", Size(hostmem.Read().Available))
	default:
		s.WriteString(", but the device has no more")
	}
	var largest []Holder
	if holders != nil {
		largest = slices.DeleteFunc(slices.Clone(holders()), func(h Holder) bool { return h.Bytes == 0 })
	}
	slices.SortStableFunc(largest, func(a, b Holder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	separator := "; the largest holders are "
	for _, h := range largest[:min(len(largest), 5)] {
		fmt.Fprintf(&s, "%s%s (%s)", separator, h.Name, Size(h.Bytes))
		separator = ", "
	}
	if len(largest) > 0 && bytes <= ceiling {
		s.WriteString("; free one with %drop, or use smaller tensors")
	}
	return s.String()
}
