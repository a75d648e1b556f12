package engine

import (
	"runtime"
	"sync"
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
	// objectSize is the room on Go's heap that is allowed for a handle or a record.
	objectSize = 1 << 10
	// minTapeBudget is how many tapes may be open before a sweep looks for abandoned
	// ones, each of which slows every operation on what it watches.
	minTapeBudget = 32
	// idleCache is what a device may cache between cells, beyond a share of what is live.
	idleCache = 64 << 20
)

// These are guarded by mu.
var (
	survived   int64 // the weight that the last sweep left
	lowWater   int64 // the least weight since then
	largest    int64 // the largest buffer made since then
	tapeBudget = minTapeBudget
)

// sweeping admits one sweep at a time. It is taken before mu.
var sweeping sync.Mutex

func weight() int64 { return live + int64(liveSlots)*slotWeight }

// overBudget reports whether a sweep is due. Only growth counts, so a loop that
// releases what it makes never pays for one. The caller holds mu.
func overBudget(l *local) bool {
	budget := int64(fullBudget)
	if l.owner() == &root {
		budget = max(budgetBuffers*min(largest, fullBudget/budgetBuffers), leastBudget)
	}
	return weight()-lowWater > max(budget, survived) || openTapes > tapeBudget
}

func sweepIfDue(l *local) {
	sweeping.Lock()
	defer sweeping.Unlock()
	mu.Lock()
	due := overBudget(l) // unless another goroutine has just swept
	mu.Unlock()
	if due {
		sweep()
	}
}

// maxObjects is how many tensors and records Go's heap has room for.
func maxObjects() int { return int(hostLimit / objectSize) }

// CheckCount panics if there is no room for n tensors, however small.
func CheckCount(op string, n int) {
	if n > maxObjects() {
		Fail(op, ErrOutOfMemory, "out of memory: %d tensors and recorded operations are more than the %d that this machine has room for; "+
			"keep fewer and larger tensors, and Detach a running total", n, maxObjects())
	}
}

// makeRoom is called with mu, before a tensor is made. It panics without mu.
func makeRoom(op string) {
	if liveSlots+liveNodes <= maxObjects() {
		return
	}
	mu.Unlock()
	Sweep()
	mu.Lock()
	n := liveSlots + liveNodes
	mu.Unlock()
	CheckCount(op, n+n/16) // with no margin, every operation near the bound would sweep
	mu.Lock()
}

// Sweep releases every tensor and tape that the program can no longer reach.
func Sweep() Released {
	sweeping.Lock()
	defer sweeping.Unlock()
	return sweep()
}

func sweep() Released {
	mu.Lock()
	defer mu.Unlock()
	if liveSlots > 0 {
		eachSlot(func(s *slot) {
			if s.strong != nil {
				s.weak, s.strong = weak.Make(s.strong), nil
			}
		})
		mu.Unlock()
		runtime.GC()
		mu.Lock()
	}
	before := freed
	eachSlot(func(s *slot) {
		if s.strong == nil && s.weak.Value() == nil {
			s.release(byNothing, site{})
		}
	})
	survived, lowWater, largest = weight(), weight(), 0
	tapeBudget = max(minTapeBudget, 2*openTapes)
	return Released{freed.Bytes - before.Bytes, freed.Buffers - before.Buffers}
}

// TrimCaches gives back the memory that an idle session has no use for.
func TrimCaches() {
	for _, d := range openedDevices() {
		mu.Lock()
		keep := idleCache + d.live/4
		mu.Unlock()
		d.cache.Trim(keep)
	}
}

// Empty reports whether no tensor and no tape is alive.
func Empty() bool {
	mu.Lock()
	defer mu.Unlock()
	return liveSlots == 0
}
