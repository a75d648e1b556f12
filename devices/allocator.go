package devices

import (
	"errors"
	"math/bits"
	"sync"
	"time"
)

// A Block is one allocation that an [Allocator] has lent out.
type Block struct {
	Mem  Memory
	Size int // at least what was asked for
}

// An Allocator keeps a device's freed blocks for reuse. A queue runs in order, so
// a block may be lent again while work that uses it is still queued.
//
// The block freed last is lent first, while it is still in the processor's cache.
// What is lent and what is cached together stay within twice the most that
// was lent in the last few seconds, and the blocks unused for longest go first.
// Any goroutine may use an Allocator. It shares its owner's lock, which the caller holds for the
// quick methods, Reuse, Put and Cached, and does not hold for the others.
type Allocator struct {
	dev Device

	mu           sync.Locker
	classes      [numClasses][]cachedBlock // each is a stack, oldest first
	lent, cached int64
	clock        uint64    // counts calls of Put
	peak, before int64     // the most lent in this period, and in the one before
	since        time.Time // when this period began
}

type cachedBlock struct {
	mem   Memory
	freed uint64 // the allocator's clock
}

const (
	minBlock     = 64
	classBits    = 3 // eight sizes to each doubling, so rounding wastes an eighth at most
	numClasses   = 64 << classBits
	largeBlock   = 256 << 10 // from here on, fresh pages cost more than a loose fit does
	slack        = 3         // how many classes too large such a block may be
	cacheFloor   = 32 << 20  // what may be cached however little is in use
	cachePeriod  = 5 * time.Second
	reviewPeriod = 1024 // calls of Put between looks at the time
)

// NewAllocator returns an allocator for dev with an empty cache.
func NewAllocator(dev Device, lock sync.Locker) *Allocator {
	return &Allocator{dev: dev, mu: lock, since: time.Now()}
}

// classOf returns the smallest class whose blocks hold size bytes.
func classOf(size int) int {
	units := uint(max(size-1, 0)) / minBlock
	shift := max(bits.Len(units)-classBits-1, 0)
	return shift<<classBits + int(units>>shift)
}

func classSize(class int) int {
	shift := max(class>>classBits-1, 0)
	return (class - shift<<classBits + 1) << shift * minBlock
}

// Reuse lends a cached block of at least size bytes, if there is one.
func (a *Allocator) Reuse(size int) (Block, bool) {
	class := classOf(size)
	for last := class + slack; size >= largeBlock && class < last && len(a.classes[class]) == 0; {
		class++
	}
	stack := a.classes[class]
	if len(stack) == 0 {
		return Block{}, false
	}
	b := Block{stack[len(stack)-1].mem, classSize(class)}
	a.classes[class] = stack[:len(stack)-1]
	a.cached -= int64(b.Size)
	a.lent += int64(b.Size)
	a.peak = max(a.peak, a.lent)
	if a.clock >= reviewPeriod && a.clock%reviewPeriod == 0 {
		a.free(a.evict(a.allowance()))
	}
	return b, true
}

// Fresh lends a new block of at least size bytes. It first shrinks the cache so that
// all its blocks fit in room bytes, and empties it if the device is full.
func (a *Allocator) Fresh(size int, room int64) (Block, error) {
	size = classSize(classOf(size))
	a.mu.Lock()
	a.lent += int64(size)
	peak := a.peak
	a.peak = max(peak, a.lent)
	stale := a.evict(min(a.allowance(), room-a.lent))
	a.mu.Unlock()
	a.free(stale)

	mem, err := a.dev.Alloc(size)
	if errors.Is(err, ErrOutOfMemory) {
		a.Trim(0)
		mem, err = a.dev.Alloc(size)
	}
	if err != nil {
		a.mu.Lock()
		a.lent -= int64(size)
		a.peak = max(peak, a.lent)
		a.mu.Unlock()
		return Block{}, err
	}
	return Block{mem, size}, nil
}

// Put takes a block back. It never calls the device.
func (a *Allocator) Put(b Block) {
	class := classOf(b.Size)
	a.clock++
	a.classes[class] = append(a.classes[class], cachedBlock{b.Mem, a.clock})
	a.lent -= int64(b.Size)
	a.cached += int64(b.Size)
}

// Trim gives cached blocks back to the device until at most keep bytes remain, and
// forgets the use so far.
func (a *Allocator) Trim(keep int64) {
	a.mu.Lock()
	a.before, a.peak = 0, a.lent
	stale := a.evict(keep)
	a.mu.Unlock()
	a.free(stale)
}

// Cached returns the bytes that are held for reuse.
func (a *Allocator) Cached() int64 { return a.cached }

// allowance returns how many bytes recent use justifies caching.
func (a *Allocator) allowance() int64 {
	if age := time.Since(a.since); age > 2*cachePeriod {
		a.before, a.peak, a.since = 0, a.lent, time.Now()
	} else if age > cachePeriod {
		a.before, a.peak, a.since = a.peak, a.lent, time.Now()
	}
	recent := max(a.peak, a.before)
	return max(2*recent-a.lent, cacheFloor)
}

// evict takes the oldest blocks out of the cache until at most keep bytes remain.
func (a *Allocator) evict(keep int64) (stale []Block) {
	if a.cached <= max(keep, 0) {
		return nil
	}
	var stocked []int
	for class := range a.classes {
		if len(a.classes[class]) > 0 {
			stocked = append(stocked, class)
		}
	}
	for a.cached > max(keep, 0) {
		oldest := -1
		for _, class := range stocked {
			if s := a.classes[class]; len(s) > 0 && (oldest < 0 || s[0].freed < a.classes[oldest][0].freed) {
				oldest = class
			}
		}
		stack := a.classes[oldest]
		stale = append(stale, Block{stack[0].mem, classSize(oldest)})
		a.cached -= int64(classSize(oldest))
		if a.classes[oldest] = stack[1:]; len(stack) == 1 {
			a.classes[oldest] = nil
		}
	}
	return stale
}

func (a *Allocator) free(blocks []Block) {
	for _, b := range blocks {
		a.dev.Free(b.Mem, b.Size)
	}
}
