package engine

import (
	"cmp"
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// rt is the tensor runtime. A process has one, since it has one memory and one collector.
var rt = newRuntime()

// A state is all that the runtime remembers. Its mutex guards each field that has no
// lock of its own and is not atomic.
type state struct {
	sync.Mutex
	settings Settings
	lastID   uint64 // of handles, tapes, nodes and passes

	deviceState
	memoryState
	ownerState
	sweepState
	recordState
	writerState
	pendingState

	stream    Stream // the default generator
	calls     sync.Pool
	passes    sync.Pool
	kinds     sync.Map // an Operation's type to the *sync.Pool of its instances
	holding   sync.Map // a type to whether its values can lead to a handle
	profile   atomic.Pointer[profile]
	detectNaN atomic.Bool
}

func newRuntime() *state {
	s := &state{settings: Settings{}.withDefaults()}
	s.calls.New, s.passes.New = func() any { return new(Call) }, func() any { return new(pass) }
	s.reclaimed.L, s.written.L = s, s
	s.tapeBudget, s.seed = minTapeBudget, maphash.MakeSeed()
	s.leastFused.Store(leastFused)
	return s
}

// Settings are what a session is started with. The zero value gives the usual ones.
type Settings struct {
	// HostLimit is the most bytes that tensors may take in the host's memory.
	HostLimit int64
	// LeastFused is the fewest elements for which arithmetic waits to be fused.
	LeastFused int
	// Poison overwrites each buffer as it is freed, so that a later use reads NaN or -1.
	Poison bool
}

func (s Settings) withDefaults() Settings {
	s.HostLimit, s.LeastFused = cmp.Or(s.HostLimit, machineLimit()), cmp.Or(s.LeastFused, leastFused)
	return s
}

// Reset starts a new session. It releases every tensor and tape, gives all cached memory
// back, and restores the seed, and the device and the limit that the environment names.
func Reset(settings Settings) {
	_ = wait() // the work that failed is being thrown away
	settings = settings.withDefaults()
	rt.Lock()
	for s := &rt.root; s != nil; s = s.next {
		s.releaseAll(byReset, site{})
	}
	rt.settings = settings
	rt.leastFused.Store(int64(settings.LeastFused))
	rt.survived, rt.lowWater, rt.tapeBudget, rt.owed = 0, weight(), minTapeBudget, false
	rt.heapBudget, rt.loopSweeps = 0, 0
	clear(rt.reused[:])
	rt.Unlock()
	for _, d := range openedDevices() {
		d.cache.Trim(0)
	}
	ResetPeak()
	DetectNaN(false)
	rt.stream.Seed(0)
	_ = Configure() // the session reported a bad value when it began
}

// A pool recycles objects under the runtime's lock.
type pool[T any] struct{ free []*T }

// poolSize bounds what a burst of tensors leaves on Go's heap.
const poolSize = 4096

func (p *pool[T]) get() *T {
	n := len(p.free) - 1
	if n < 0 {
		return new(T)
	}
	x := p.free[n]
	p.free[n], p.free = nil, p.free[:n]
	return x
}

func (p *pool[T]) put(x *T) {
	if len(p.free) < poolSize {
		p.free = append(p.free, x)
	}
}
