package devices

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// ledger is a device that only counts its allocations.
type ledger struct {
	Device
	sizes          map[Memory]int
	held, capacity int
	last           Memory
}

func newLedger(capacity int) *ledger { return &ledger{sizes: map[Memory]int{}, capacity: capacity} }

func (l *ledger) Alloc(size int) (Memory, error) {
	if size > l.capacity-l.held {
		return 0, ErrOutOfMemory
	}
	l.last++
	l.sizes[l.last] = size
	l.held += size
	return l.last, nil
}

func (l *ledger) Free(m Memory, size int) {
	if l.sizes[m] != size {
		panic("freed twice, or with another size")
	}
	delete(l.sizes, m)
	l.held -= size
}

func borrow(t *testing.T, a *Allocator, size int) Block {
	t.Helper()
	if b, ok := a.Reuse(size); ok {
		return b
	}
	b, err := a.Fresh(size, math.MaxInt64)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestSizeClassesHoldTheSizeAndWasteAnEighthAtMost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		size := r.IntN(1 << r.IntN(62))
		class := classOf(size)
		if got := classSize(class); got < size || got > size+max(size/8, minBlock) || classOf(got) != class || class >= numClasses {
			t.Fatalf("size %d has class %d, of size %d", size, class, got)
		}
	}
}

func TestTheBlockFreedLastIsLentFirst(t *testing.T) {
	a := NewAllocator(newLedger(1<<20), new(sync.Mutex))
	older, newer := borrow(t, a, 1000), borrow(t, a, 1000)
	a.Put(older)
	a.Put(newer)
	if got := borrow(t, a, 990); got != newer {
		t.Errorf("got %v, want %v", got, newer)
	}
}

func TestOnlyALargeBlockIsLentForASomewhatSmallerSize(t *testing.T) {
	for _, c := range []struct {
		cached, size int
		want         bool
	}{{8 << 20, 7 << 20, true}, {8 << 20, 5 << 20, false}, {8 << 20, 8<<20 + 1, false}, {8 << 10, 7 << 10, false}} {
		a := NewAllocator(newLedger(math.MaxInt), new(sync.Mutex))
		a.Put(borrow(t, a, c.cached))
		if b, ok := a.Reuse(c.size); ok != c.want || ok && b.Size != c.cached {
			t.Errorf("%+v: got %v, %v", c, b, ok)
		}
	}
}

func TestTheCacheStaysInProportionToRecentUse(t *testing.T) {
	dev := newLedger(math.MaxInt)
	a := NewAllocator(dev, new(sync.Mutex))
	r := rand.New(rand.NewPCG(2, 2))
	const largest = 128 << 20
	for range 2000 {
		a.Put(borrow(t, a, 1+r.IntN(largest)))
		if dev.held > 2*largest || int64(dev.held) != a.Cached() {
			t.Fatalf("the device holds %d bytes, and the cache counts %d", dev.held, a.Cached())
		}
	}
	a.since = a.since.Add(-time.Minute)
	for range 2 * reviewPeriod {
		a.Put(borrow(t, a, 100))
	}
	if dev.held > cacheFloor+128 {
		t.Errorf("long after the large blocks, the device holds %d bytes", dev.held)
	}
	if a.Trim(0); dev.held != 0 {
		t.Errorf("Trim left %d bytes", dev.held)
	}
}

func TestAFullDeviceEmptiesTheCacheFirst(t *testing.T) {
	dev := newLedger(4096)
	a := NewAllocator(dev, new(sync.Mutex))
	a.Put(borrow(t, a, 3072))
	held := borrow(t, a, 2048)
	if _, err := a.Fresh(3072, math.MaxInt64); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
	a.Put(held)
	if _, err := a.Fresh(1024, 2048); err != nil || dev.held != 1024 {
		t.Errorf("with room for 2048 bytes, the device holds %d (%v)", dev.held, err)
	}
}
