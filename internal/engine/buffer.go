package engine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices"
)

// A buffer is a block of a device's memory, with a count of the Values that use it.
type buffer struct {
	block   devices.Block
	pending *pending // the work that will give it a block, if it has none yet
	dev     *Device
	bytes   int64 // as asked for

	refs, held, readers int     // all its Values, the holders among them, and the operands among those
	holders             *holder // the newest
	cell                int32   // that made it
	writing             bool    // an update in place is under way
	stranded            bool    // it is in rt.stranded
}

type memoryState struct {
	buffers             pool[buffer]
	live, peak          int64 // over all devices
	liveBuffers         int
	freed               Released // since the process began
	limit, sessionLimit int64    // 0 follows the machine
	notebook            Notebook

	// While one call sweeps for room, no other allocates. Otherwise they could fill the
	// room with garbage again before it got any.
	reclaimer *Call
	reclaimed sync.Cond

	unchecked atomic.Int64 // the memory taken from the system since it was last asked for room
}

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
	rt.Lock()
	defer rt.Unlock()
	return rt.freed
}

func (b *buffer) unref() {
	if b.refs--; b.refs > 0 {
		if b.refs == b.readers && b.pending == nil && !b.stranded {
			b.stranded, rt.stranded = true, append(rt.stranded, b)
		}
		return
	}
	if b.pending != nil {
		b.endPending()
		rt.buffers.put(b)
		return
	}
	if rt.settings.Poison {
		var none devices.View
		all := devices.Dense(b.block.Mem, devices.Int64, b.block.Size/8)
		_ = b.dev.backend.Map(devices.Copy, devices.Int64, all, devices.IntScalar(-1), none, none)
	}
	b.dev.cache.Put(b.block)
	rt.freed.Bytes += b.bytes
	rt.freed.Buffers++
	b.unreserve()
}

func (b *buffer) unreserve() {
	b.dev.live -= b.bytes
	rt.live -= b.bytes
	rt.liveBuffers--
	rt.lowWater = min(rt.lowWater, weight())
	rt.buffers.put(b)
}

// allocate returns a buffer with one reference. It sweeps when the budget is spent,
// and again before it gives up, so the caller must hold references to its operands.
func (c *Call) allocate(d *Device, bytes int64) (*buffer, error) {
	b, err := c.tryAllocate(d, bytes)
	if err == nil || !errors.Is(err, ErrOutOfMemory) {
		return b, err
	}
	if c.promised { // its room is reserved, so the system has run short
		sweepNow()
		d.cache.Trim(0)
		return c.tryAllocate(d, bytes)
	}
	c.startReclaiming()
	defer stopReclaiming()
	// Another goroutine may have swept already. And what the others were working on
	// during one sweep is garbage only for the next.
	for round := 0; round < 3 || relieve(d, bytes); round++ {
		if round > 0 {
			sweepNow()
		}
		if round > 1 {
			ComputeAll() // pending work holds its operands
			d.cache.Trim(0)
		}
		if b, err = c.tryAllocate(d, bytes); !errors.Is(err, ErrOutOfMemory) {
			break
		}
	}
	return b, err
}

func (c *Call) startReclaiming() {
	rt.Lock()
	defer rt.Unlock()
	for rt.reclaimer != nil {
		rt.reclaimed.Wait()
	}
	rt.reclaimer = c
}

func stopReclaiming() {
	rt.Lock()
	defer rt.Unlock()
	rt.reclaimer = nil
	rt.reclaimed.Broadcast()
}

func (c *Call) tryAllocate(d *Device, bytes int64) (*buffer, error) {
	rt.Lock()
	if overBudget(c.local) {
		rt.Unlock()
		sweepIfDue(c.local)
		rt.Lock()
	}
	for rt.reclaimer != nil && rt.reclaimer != c && !c.promised {
		rt.reclaimed.Wait()
	}
	room, chosen := d.ceiling(), rt.limit > 0
	if bytes > room-d.live-d.promised && !c.promised {
		rt.Unlock()
		return nil, errOverLimit
	}
	b := rt.buffers.get()
	*b = buffer{dev: d, bytes: bytes, refs: 1, cell: c.site.cell}
	d.live += bytes
	rt.live += bytes
	rt.liveBuffers++
	block, ok := d.cache.Reuse(int(bytes))
	if !ok {
		rt.Unlock()
		err := errHostFull
		if chosen || d.Capacity > 0 || hostHasRoom(bytes) {
			block, err = d.cache.Fresh(int(bytes), room)
		}
		rt.Lock()
		if err != nil {
			b.refs = 0
			b.unreserve()
			rt.Unlock()
			return nil, err
		}
	}
	b.block, rt.largest = block, max(rt.largest, bytes)
	d.peak, rt.peak = max(d.peak, d.live), max(rt.peak, rt.live)
	rt.Unlock()
	return b, nil
}
