package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/system/hostmem"
)

// A buffer is a block of a device's memory, with a count of the Values that use it.
type buffer struct {
	block   devices.Block
	dev     *Device
	bytes   int64 // as asked for
	refs    int
	cell    int32 // that made it
	writing bool  // an update in place is under way
}

// These are guarded by mu.
var (
	buffers             pool[buffer]
	live, peak          int64 // over all devices
	liveBuffers         int
	freed               Released // since the process began
	limit, sessionLimit int64    // 0 follows the machine
	poison              bool
)

// Released counts buffers that went back to the cache.
type Released struct {
	Bytes   int64
	Buffers int
}

// Since returns what has been released after the reading r of [Freed].
func (r Released) Since() Released {
	now := Freed()
	return Released{now.Bytes - r.Bytes, now.Buffers - r.Buffers}
}

// Freed returns all that has been released so far.
func Freed() Released {
	mu.Lock()
	defer mu.Unlock()
	return freed
}

// SetPoison makes every buffer be overwritten as it is freed, so that a test sees
// a use after that as NaN or -1.
func SetPoison(on bool) {
	mu.Lock()
	defer mu.Unlock()
	poison = on
}

func (b *buffer) unref() {
	if b.refs--; b.refs > 0 {
		return
	}
	if poison {
		var none devices.View
		all := devices.Dense(b.block.Mem, devices.Int64, b.block.Size/8)
		_ = b.dev.Backend.Map(devices.Copy, devices.Int64, all, devices.IntScalar(-1), none, none)
	}
	b.dev.cache.Put(b.block)
	freed.Bytes += b.bytes
	freed.Buffers++
	b.unreserve()
}

func (b *buffer) unreserve() {
	b.dev.live -= b.bytes
	live -= b.bytes
	liveBuffers--
	lowWater = min(lowWater, weight())
	buffers.put(b)
}

// hostLimit leaves an eighth of the machine, and at least 128 MiB if it is large
// enough, to Go's heap and to other processes.
var hostLimit = func() int64 {
	total := hostmem.Read().Total
	return total - min(max(total/8, 128<<20), total/2)
}()

// HostLimit returns the most that one allocation in the host's memory should take.
func HostLimit() int64 { return hostLimit }

// ceiling returns the most bytes that tensors on d may hold. The caller holds mu.
func (d *Device) ceiling() int64 {
	switch {
	case limit > 0:
		return limit
	case d.Capacity > 0:
		return d.Capacity
	}
	return hostLimit
}

// SetLimit sets the most bytes that tensors may hold on each device. Zero restores
// the session's default.
func SetLimit(bytes int64) {
	configureOnce()
	mu.Lock()
	limit = cmp.Or(bytes, sessionLimit)
	mu.Unlock()
	for _, d := range openedDevices() {
		mu.Lock()
		room := d.ceiling() - d.live
		mu.Unlock()
		d.cache.Trim(room)
	}
}

var (
	errOverLimit = fmt.Errorf("over the limit: %w", ErrOutOfMemory)
	errHostFull  = fmt.Errorf("the host is full: %w", ErrOutOfMemory)
)

// allocate returns a buffer with one reference. It sweeps when the budget is spent,
// and again before it gives up, so the caller must hold references to its operands.
func (op *Op) allocate(d *Device, bytes int64) (*buffer, error) {
	b, err := op.tryAllocate(d, bytes)
	if err == nil || !errors.Is(err, ErrOutOfMemory) {
		return b, err
	}
	op.startReclaiming()
	defer stopReclaiming()
	// Another goroutine may have swept already. And what the others were working on
	// during one sweep is garbage only for the next.
	for _, makeRoom := range []func(){func() {}, func() { Sweep() }, func() { Sweep(); d.cache.Trim(0) }} {
		makeRoom()
		if b, err = op.tryAllocate(d, bytes); !errors.Is(err, ErrOutOfMemory) {
			return b, err
		}
	}
	for errors.Is(err, ErrOutOfMemory) && relieve(d, bytes) {
		Sweep()
		b, err = op.tryAllocate(d, bytes)
	}
	return b, err
}

var relief atomic.Pointer[func(short int64) bool]

// SetRelief names the last resort of an allocation that finds no room.
func SetRelief(f func(short int64) bool) { relief.Store(&f) }

func relieve(d *Device, bytes int64) bool {
	mu.Lock()
	ceiling, held := d.ceiling(), d.live
	mu.Unlock()
	f := relief.Load()
	return f != nil && *f != nil && bytes <= ceiling && (*f)(max(held+bytes-ceiling, 0))
}

// While one operation sweeps for room, no other allocates. Otherwise they could fill
// the room with garbage again before it got any. These are guarded by mu.
var (
	reclaimer *Op
	reclaimed = sync.NewCond(&mu)
)

func (op *Op) startReclaiming() {
	mu.Lock()
	defer mu.Unlock()
	for reclaimer != nil {
		reclaimed.Wait()
	}
	reclaimer = op
}

func stopReclaiming() {
	mu.Lock()
	defer mu.Unlock()
	reclaimer = nil
	reclaimed.Broadcast()
}

func (op *Op) tryAllocate(d *Device, bytes int64) (*buffer, error) {
	mu.Lock()
	if overBudget(op.local) {
		mu.Unlock()
		sweepIfDue(op.local)
		mu.Lock()
	}
	for reclaimer != nil && reclaimer != op {
		reclaimed.Wait()
	}
	room, chosen := d.ceiling(), limit > 0
	if bytes > room-d.live {
		mu.Unlock()
		return nil, errOverLimit
	}
	b := buffers.get()
	*b = buffer{dev: d, bytes: bytes, refs: 1, cell: op.site.cell}
	d.live += bytes
	live += bytes
	liveBuffers++
	block, ok := d.cache.Reuse(int(bytes))
	if !ok {
		mu.Unlock()
		err := errHostFull
		if chosen || d.Capacity > 0 || hostHasRoom(bytes) {
			block, err = d.cache.Fresh(int(bytes), room)
		}
		mu.Lock()
		if err != nil {
			b.unreserve()
			mu.Unlock()
			return nil, err
		}
	}
	b.block, largest = block, max(largest, bytes)
	d.peak, peak = max(d.peak, d.live), max(peak, live)
	mu.Unlock()
	return b, nil
}

// unchecked is the memory taken from the system since it was last asked for room.
var unchecked atomic.Int64

// hostHasRoom guards against what a fixed limit cannot see: Go's heap, and other
// processes in the container. Linux grants any allocation, and kills on first use.
func hostHasRoom(bytes int64) bool {
	const stride = 32 << 20
	if unchecked.Add(bytes) < stride {
		return true
	}
	if hostmem.Read().Available < bytes+2*stride {
		return false
	}
	unchecked.Store(0)
	return true
}

// A Holder is a name, and the bytes that can be reached through it.
type Holder struct {
	Name  string
	Bytes int64
}

var holders atomic.Pointer[func() []Holder]

// SetHolders tells out-of-memory errors how to name what holds the memory.
func SetHolders(f func() []Holder) { holders.Store(&f) }

// outOfMemory explains why an allocation failed, and what could be freed.
func outOfMemory(d *Device, v *devices.View, bytes int64, err error) string {
	mu.Lock()
	held, ceiling := d.live, d.ceiling()
	mu.Unlock()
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
	if f := holders.Load(); f != nil && *f != nil {
		largest = slices.DeleteFunc(slices.Clone((*f)()), func(h Holder) bool { return h.Bytes == 0 })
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
