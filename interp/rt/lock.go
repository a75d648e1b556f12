package rt

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Go ends the process when a free lock is unlocked, and no look beforehand rules that
// out, since another goroutine may come between. So the substitutes here change a
// lock's words by compare-and-swap, to the values that package sync would give them.
// Compiled code can share such a lock. A test holds the mirrors to the real types.

type mutexWords struct {
	state atomic.Int32
	_     uint32
}

type rwMutexWords struct {
	writer    mutexWords
	_, _      uint32
	readers   atomic.Int32 // less writing, while a writer has the lock or waits for it
	departing atomic.Int32 // the readers that a compiled writer waits for
}

type waitGroupWords struct {
	state atomic.Uint64 // the counter is its upper half
	_     uint32
}

const (
	lockedBit = 1
	writing   = 1 << 30
)

// A lockMode is one way to hold a lock. Its functions take the lock's address, and
// release reports false if the lock is not held in this way.
type lockMode struct {
	try, release func(unsafe.Pointer) bool
	misuse       string
}

var (
	mutexMode = &lockMode{tryMutex, releaseMutex, "sync: unlock of unlocked mutex"}
	writeMode = &lockMode{tryWrite, releaseWrite, "sync: unlock of unlocked RWMutex: Unlock needs a Lock before it"}
	readMode  = &lockMode{tryRead, releaseRead, "sync: unlock of unlocked RWMutex: RUnlock needs an RLock before it"}
)

func tryMutex(at unsafe.Pointer) bool { return (*sync.Mutex)(at).TryLock() }

func releaseMutex(at unsafe.Pointer) bool {
	for state := &(*mutexWords)(at).state; ; {
		switch old := state.Load(); {
		case old&lockedBit == 0:
			return false
		case old != lockedBit: // compiled code waits for it
			(*sync.Mutex)(at).Unlock()
			return true
		case state.CompareAndSwap(lockedBit, 0):
			return true
		}
	}
}

func tryWrite(at unsafe.Pointer) bool {
	rw := (*rwMutexWords)(at)
	if rw.readers.Load() != 0 || !tryMutex(at) {
		return false
	}
	if !rw.readers.CompareAndSwap(0, -writing) {
		releaseMutex(at)
		return false
	}
	return true
}

func releaseWrite(at unsafe.Pointer) bool {
	for rw := (*rwMutexWords)(at); ; {
		switch readers := rw.readers.Load(); {
		case readers >= 0 || rw.departing.Load() > 0:
			return false
		case readers != -writing: // compiled readers wait for it
			(*sync.RWMutex)(at).Unlock()
			return true
		case rw.readers.CompareAndSwap(-writing, 0):
			releaseMutex(at)
			return true
		}
	}
}

func tryRead(at unsafe.Pointer) bool {
	for rw := (*rwMutexWords)(at); ; {
		if readers := rw.readers.Load(); readers < 0 || rw.readers.CompareAndSwap(readers, readers+1) {
			return readers >= 0
		}
	}
}

func releaseRead(at unsafe.Pointer) bool {
	for rw := (*rwMutexWords)(at); ; {
		switch readers := rw.readers.Load(); {
		case readers == 0 || readers == -writing:
			return false
		case readers < 0: // a compiled writer waits for it
			(*sync.RWMutex)(at).RUnlock()
			return true
		case rw.readers.CompareAndSwap(readers, readers-1):
			return true
		}
	}
}

func (m *lockMode) tryLock(at unsafe.Pointer) bool {
	taken := m.try(at)
	if taken {
		noteHeld(at)
	}
	return taken
}

func (m *lockMode) lock(at unsafe.Pointer) {
	if at == nil {
		NilPointer()
	}
	if !noQueueAt(at) || !m.try(at) {
		m.join(at).wait(func() { m.release(at); admit(at) })
	}
	noteHeld(at)
}

func (m *lockMode) join(at unsafe.Pointer) *waiter {
	return join(at, func() bool { return m.try(at) })
}

func (m *lockMode) unlock(at unsafe.Pointer) {
	if at = noteReleased(at); !m.release(at) {
		panic(runtimeError(m.misuse))
	}
	admit(at)
}

var readLockerType = reflect.TypeOf(new(sync.RWMutex).RLocker())

// modeOf returns nil for a Locker that is not one of package sync.
func modeOf(l sync.Locker) (*lockMode, unsafe.Pointer) {
	switch l := l.(type) {
	case *sync.Mutex:
		return mutexMode, unsafe.Pointer(l)
	case *sync.RWMutex:
		return writeMode, unsafe.Pointer(l)
	}
	if reflect.TypeOf(l) == readLockerType {
		return readMode, reflect.ValueOf(l).UnsafePointer()
	}
	return nil, nil
}

// awaitCond is Cond.Wait. An interrupted goroutine takes the lock again too, since its
// deferred calls will unlock it.
func awaitCond(c *sync.Cond) {
	l := c.L
	mode, at := modeOf(l)
	w := join(unsafe.Pointer(c), func() bool { return false })
	unlocked := false
	defer func() {
		switch {
		case !unlocked:
			w.leave()
		case mode == nil:
			l.Lock()
		default:
			if !noQueueAt(at) || !mode.try(at) {
				mode.join(at).block(func(cases ...reflect.SelectCase) (int, reflect.Value, bool) { return reflect.Select(cases) })
			}
			noteHeld(at)
		}
	}()
	if mode == nil {
		l.Unlock()
	} else {
		mode.unlock(at)
	}
	unlocked = true
	w.wait(func() { signalCond(c) })
}

func signalCond(c *sync.Cond) {
	c.Signal()
	woken := 0
	wake(unsafe.Pointer(c), func(*waiter) bool { woken++; return woken == 1 })
}

func broadcastCond(c *sync.Cond) {
	c.Broadcast()
	wake(unsafe.Pointer(c), func(*waiter) bool { return true })
}

func addToGroup(wg *sync.WaitGroup, delta int) {
	wg.Add(delta)
	admit(unsafe.Pointer(wg))
}

// goInGroup is WaitGroup.Go. Done comes after the report of a panic in f, and may
// itself panic, as when f has called it too.
func goInGroup(wg *sync.WaitGroup, f func()) {
	Keep(f)
	wg.Add(1)
	var misuse any
	body, fail := spawned(f), spawned(func() { panic(misuse) })
	go func() {
		defer func() {
			if misuse = recover(); misuse != nil {
				fail()
			}
		}()
		defer addToGroup(wg, -1)
		body()
	}()
}

func countOf(wg *sync.WaitGroup) int32 {
	return int32((*waitGroupWords)(unsafe.Pointer(wg)).state.Load() >> 32)
}

func awaitGroup(wg *sync.WaitGroup) {
	done := func() bool { return countOf(wg) <= 0 }
	if !done() {
		join(unsafe.Pointer(wg), done).wait(func() {})
	}
}
