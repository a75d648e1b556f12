package rt

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// A goroutine that waits inside package sync cannot be interrupted, and its stack
// keeps its tensors for ever. So cells wait here instead, in order of arrival, under
// the address of what they wait for.

// A waiter is one goroutine's place in a queue.
type waiter struct {
	at    unsafe.Pointer
	try   func() bool // takes what it waits for, on its behalf
	ready chan struct{}
}

// queues is a table by address. Several addresses share a row.
var queues [61]queue

type queue struct {
	sync.Mutex
	length  atomic.Int32 // of all its lists
	waiters map[unsafe.Pointer][]*waiter
}

func queueAt(at unsafe.Pointer) *queue { return &queues[uintptr(at)%uintptr(len(queues))] }

// noQueueAt reports whether it is sure that nobody waits at an address.
func noQueueAt(at unsafe.Pointer) bool { return queueAt(at).length.Load() == 0 }

// join puts the caller at the end of a queue. It then calls wait.
func join(at unsafe.Pointer, try func() bool) *waiter {
	w, q := &waiter{at, try, make(chan struct{})}, queueAt(at)
	q.Lock()
	if q.waiters == nil {
		q.waiters = map[unsafe.Pointer][]*waiter{}
	}
	q.waiters[at] = append(q.waiters[at], w)
	q.length.Add(1)
	q.Unlock()
	admit(at)
	return w
}

// admit lets those at the head of a queue go on that can.
func admit(at unsafe.Pointer) { wake(at, func(w *waiter) bool { return w.try() }) }

// wake takes waiters off the head of a queue for as long as they satisfy f.
func wake(at unsafe.Pointer, f func(*waiter) bool) {
	if noQueueAt(at) {
		return
	}
	q := queueAt(at)
	q.Lock()
	defer q.Unlock()
	for list := q.waiters[at]; len(list) > 0 && f(list[0]); list = q.waiters[at] {
		close(list[0].ready)
		list[0] = nil
		q.shorten(at, list[1:])
	}
}

func (q *queue) shorten(at unsafe.Pointer, rest []*waiter) {
	q.length.Add(-1)
	if q.waiters[at] = rest; len(rest) == 0 {
		delete(q.waiters, at)
	}
}

// leave gives up the place, and reports false if the waiter was let in already.
func (w *waiter) leave() bool {
	q := queueAt(w.at)
	defer admit(w.at) // it may have stood in the way of others
	q.Lock()
	defer q.Unlock()
	i := slices.Index(q.waiters[w.at], w)
	if i >= 0 {
		q.shorten(w.at, slices.Delete(q.waiters[w.at], i, i+1))
	}
	return i >= 0
}

// wait returns when the waiter is let in. If an interrupt ends the goroutine just as
// that happens, undo gives back what was taken.
func (w *waiter) wait(undo func()) {
	returned := false
	defer func() {
		if !returned && !w.leave() {
			undo()
		}
	}()
	w.block(wait)
	returned = true
}

// block looks again now and then, because compiled code and a plain assignment can
// free a lock without a call of admit.
func (w *waiter) block(choose func(...reflect.SelectCase) (int, reflect.Value, bool)) {
	const soonest, latest = 5 * time.Millisecond, 250 * time.Millisecond
	timer := time.NewTimer(soonest)
	defer timer.Stop()
	ready := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(w.ready)}
	due := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(timer.C)}
	for pause := soonest; ; timer.Reset(pause) {
		if chosen, _, _ := choose(ready, due); chosen == 0 {
			return
		}
		admit(w.at)
		pause = min(2*pause, latest)
	}
}
