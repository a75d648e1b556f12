package rt

import (
	"errors"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
)

func TestMirrorsMatchPackageSync(t *testing.T) {
	offset := func(v any, name string) uintptr {
		f, _ := reflect.TypeOf(v).Elem().FieldByName(name)
		return f.Offset
	}
	var rw rwMutexWords
	if unsafe.Sizeof(rw) != unsafe.Sizeof(sync.RWMutex{}) || unsafe.Sizeof(mutexWords{}) != unsafe.Sizeof(sync.Mutex{}) ||
		unsafe.Offsetof(rw.readers) != offset(new(sync.RWMutex), "readerCount") || unsafe.Offsetof(rw.departing) != offset(new(sync.RWMutex), "readerWait") {
		t.Fatal("the layout of a lock has changed")
	}
	real := (*sync.RWMutex)(unsafe.Pointer(&rw))
	real.Lock()
	if rw.writer.state.Load() != lockedBit || rw.readers.Load() != -writing {
		t.Errorf("Lock leaves the words %d and %d", rw.writer.state.Load(), rw.readers.Load())
	}
	real.Unlock()
	var wg sync.WaitGroup
	if wg.Add(3); countOf(&wg) != 3 {
		t.Errorf("the count is %d", countOf(&wg))
	}
}

func TestCompiledCodeSharesALock(t *testing.T) {
	var (
		rw   sync.RWMutex
		mu   sync.Mutex
		wg   sync.WaitGroup
		a, b int
	)
	at := unsafe.Pointer(&rw)
	for _, write := range []struct{ lock, unlock func() }{
		{rw.Lock, rw.Unlock},
		{func() { writeMode.lock(at) }, func() { writeMode.unlock(at) }},
	} {
		wg.Go(func() {
			for range 50 {
				write.lock()
				runtime.Gosched()
				write.unlock()
			}
		})
	}
	wg.Go(func() {
		for range 50 {
			readMode.lock(at)
			runtime.Gosched()
			readMode.unlock(at)
		}
	})
	wg.Go(func() { mu.Lock(); a++; mu.Unlock() })
	wg.Go(func() { mutexMode.lock(unsafe.Pointer(&mu)); b++; mutexMode.unlock(unsafe.Pointer(&mu)) })
	wg.Wait()
	if !rw.TryLock() || !mu.TryLock() || a+b != 2 {
		t.Error("a lock is left held")
	}
}

// queued waits until so many goroutines wait at an address.
func queued(at unsafe.Pointer, n int) {
	for q := queueAt(at); ; time.Sleep(100 * time.Microsecond) {
		q.Lock()
		length := len(q.waiters[at])
		q.Unlock()
		if length == n {
			return
		}
	}
}

func TestWaitersTakeTurnsAndAnInterruptedOneLeaves(t *testing.T) {
	at, order := unsafe.Pointer(new(sync.RWMutex)), make(chan string, 3)
	readMode.lock(at)
	start := func(name string, mode *lockMode, place int) (*task.Job, *Goroutine) {
		job := task.NewJob(1, nil)
		g := Start(job, func() { mode.lock(at); order <- name; mode.unlock(at) })
		queued(at, place)
		return job, g
	}
	job, first := start("stopped writer", writeMode, 1)
	start("writer", writeMode, 2)
	start("reader", readMode, 3) // it could share the lock, but a writer came first
	job.Stop(errors.New("stop"))
	if fault := <-first.Done; fault == nil || fault.Name != "interrupt" {
		t.Fatalf("the stopped writer ended with %v", fault)
	}
	readMode.unlock(at)
	if got := <-order + ", " + <-order; got != "writer, reader" {
		t.Errorf("the order is %s", got)
	}
}

func TestAWaiterSeesALockThatWasOverwritten(t *testing.T) {
	words, taken := new(mutexWords), make(chan bool)
	at := unsafe.Pointer(words)
	mutexMode.lock(at)
	go func() { mutexMode.lock(at); taken <- true }()
	queued(at, 1)
	words.state.Store(0)
	if <-taken; tryMutex(at) {
		t.Error("the waiter went on without the lock")
	}
}

func TestSignalWakesOneAndBroadcastAll(t *testing.T) {
	var mu sync.Mutex
	c, woken := sync.NewCond(&mu), make(chan bool)
	for range 3 {
		go func() {
			mutexMode.lock(unsafe.Pointer(&mu))
			awaitCond(c)
			mutexMode.unlock(unsafe.Pointer(&mu))
			woken <- true
		}()
	}
	queued(unsafe.Pointer(c), 3)
	signalCond(c)
	<-woken
	queued(unsafe.Pointer(c), 2)
	broadcastCond(c)
	<-woken
	if <-woken; !noQueueAt(unsafe.Pointer(c)) {
		t.Error("a waiter is left")
	}
}
