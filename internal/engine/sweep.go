package engine

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
	"weak"
)

const (
	// fullBudget is how far memory may grow between sweeps when little survives them.
	fullBudget = 128 << 20
	// Outside a Scope, growth is mostly garbage, and a loop over small buffers runs faster
	// if it reuses them sooner. Its budget is this many of its largest, but at least leastBudget.
	budgetBuffers = 16
	leastBudget   = 32 << 20
	// slotWeight is what a handle counts for, so that views and scalars, which take
	// little or no memory of their own, still bring a sweep on.
	slotWeight = 2 << 10
	// nodeWeight is how much a surviving record adds to the budget, since each sweep visits it.
	nodeWeight = 4 << 10
	// A sweep's cost follows the pointers on Go's heap. Beyond dearHeap, a cell's end may put it off.
	// Each byte beyond smallHeap adds to the budget: leastFactor at first, since fresh memory is
	// not free either, and twice as much after each sweep of a cell, up to leastFactor<<doublings.
	smallHeap, dearHeap    = 12 << 20, 32 << 20
	leastFactor, doublings = 3, 2
	// minTapeBudget is how many tapes may be open before a sweep looks for abandoned
	// ones, each of which slows every operation on what it watches.
	minTapeBudget = 32
	// idleCache is what a device may cache between cells, beyond a share of what is live.
	idleCache = 64 << 20
)

type sweepState struct {
	sweeping sync.Mutex // admits one sweep at a time, and is taken before the runtime's lock

	survived   int64 // the weight that the last sweep left
	lowWater   int64 // the least weight since then
	largest    int64 // the largest buffer made since then
	heapBudget int64 // what the size of Go's heap allows
	loopSweeps int   // those that the budget has brought on since the last that was asked for
	tapeBudget int
	sweptID    uint64    // lastID at the last sweep
	rested     time.Time // from when on another sweep keeps their share of the time small
	owed       bool      // a sweep was put off, and must come before memory is reported
}

func weight() int64 { return rt.live + int64(rt.liveSlots)*slotWeight }

// overBudget reports whether a sweep is due. Only growth counts, so a loop that
// releases what it makes never pays for one. The caller holds the lock.
func overBudget(l *local) bool {
	budget := int64(fullBudget)
	if l.owner() == &rt.root {
		budget = max(budgetBuffers*min(rt.largest, fullBudget/budgetBuffers), leastBudget)
	}
	return weight()-rt.lowWater > max(budget, rt.survived, rt.heapBudget) || rt.openTapes > rt.tapeBudget
}

// weighHeap sets the budget that Go's heap calls for, and returns the bytes there that the
// collector must scan and that are not the runtime's own. The caller holds the lock.
func weighHeap() int64 {
	sample := [1]metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sample[:])
	heap := int64(sample[0].Value.Uint64()) - int64(rt.liveSlots+rt.liveNodes)*objectSize
	room := rt.settings.HostLimit - 2*heap - rt.lowWater
	rt.heapBudget = min((leastFactor<<min(rt.loopSweeps, doublings))*(heap-smallHeap), room/4)
	return heap
}

func sweepIfDue(l *local) {
	rt.sweeping.Lock()
	defer rt.sweeping.Unlock()
	rt.Lock()
	due := overBudget(l) // unless another goroutine has just swept
	if due {
		weighHeap()
		if due = overBudget(l); due {
			rt.loopSweeps++
		}
	}
	rt.Unlock()
	if due {
		sweep()
	}
}

// sweepIfRested sweeps unless that would make sweeps take over a tenth of the time.
func sweepIfRested() {
	rt.Lock()
	due := time.Now().After(rt.rested) && weighHeap() < dearHeap
	rt.Unlock()
	if due {
		sweepNow()
	}
}

// Sweep releases every tensor and tape that the program can no longer reach.
func Sweep() Released {
	rt.Lock()
	before := rt.freed
	rt.loopSweeps = 0
	rt.Unlock()
	sweepNow()
	freeStranded()
	return before.Since()
}

// SweepUnlessIdle is Sweep, but where that is dear and no tensor has been made since the last,
// it only owes one. The next report of memory, or allocation that lacks room, pays it.
func SweepUnlessIdle() (swept bool) {
	rt.Lock()
	idle := rt.lastID == rt.sweptID && weighHeap() >= dearHeap
	rt.owed = rt.owed || idle
	rt.Unlock()
	if !idle {
		Sweep()
	}
	return !idle
}

// settle does what has been put off, so that the accounts are those of eager operations.
func settle() {
	rt.Lock()
	owed := rt.owed
	rt.Unlock()
	if owed {
		sweepNow()
	}
	ComputeAll()
}

func sweepNow() {
	rt.sweeping.Lock()
	defer rt.sweeping.Unlock()
	sweep()
}

func sweep() {
	began := time.Now()
	rt.Lock()
	defer rt.Unlock()
	rt.owed, rt.sweptID = false, rt.lastID
	if rt.liveSlots > 0 {
		eachSlot(func(s *slot) {
			if s.strong != nil {
				s.weak, s.strong = weak.Make(s.strong), nil
			}
		})
		rt.Unlock()
		runtime.GC()
		rt.Lock()
		weighHeap()
	}
	eachSlot(func(s *slot) {
		if s.strong == nil && s.weak.Value() == nil {
			s.release(byNothing, site{})
		}
	})
	rt.survived, rt.lowWater, rt.largest = weight()+int64(rt.liveNodes)*nodeWeight, weight(), 0
	rt.tapeBudget = max(minTapeBudget, 2*rt.openTapes)
	for _, d := range rt.opened {
		d.promisedAtSweep = d.promised
	}
	rt.rested = time.Now().Add(9 * time.Since(began))
}

// TrimCaches gives back the memory that an idle session has no use for.
func TrimCaches() {
	for _, d := range openedDevices() {
		rt.Lock()
		keep := idleCache + d.live/4
		rt.Unlock()
		d.cache.Trim(keep)
	}
}

// Empty reports whether no tensor and no tape is alive.
func Empty() bool {
	rt.Lock()
	defer rt.Unlock()
	return rt.liveSlots == 0
}
