// Package task tells compiled code which cell, line and goroutine it works for,
// and whether that work has been interrupted. It is not public API.
//
// An interrupt ends a goroutine through runtime.Goexit, so deferred calls run
// and recover cannot swallow it. Code that calls Poll must therefore undo its
// work in deferred calls.
package task

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/petermattis/goid"
)

// A Context is the state of one goroutine. Only that goroutine may use it,
// unless a method says otherwise. The methods accept a nil Context, which stands
// for a goroutine that has none.
type Context struct {
	Job    *Job                     // nil outside a notebook
	At     *Site                    // the line of compiled code that stands in for a cell, and has no Frames
	Frames interface{ Site() Site } // the interpreter's call stack, which knows the line that it is on
	Memory any                      // the tensor runtime's state: open Scopes and tapes

	// Locks holds the addresses of the latest locks that cell code has taken.
	Locks []unsafe.Pointer

	id       int64
	critical atomic.Int32
	exiting  time.Time // when the goroutine began to exit
}

// grace is how long the deferred calls of an interrupted goroutine may run.
const grace = 50 * time.Millisecond

var (
	contexts sync.Map                     // goroutine id to *Context
	recent   [256]atomic.Pointer[Context] // a cache of contexts, by id modulo its size
)

// Current returns the calling goroutine's context, or nil.
func Current() *Context {
	id := goid.Get()
	slot := &recent[uint64(id)%uint64(len(recent))]
	if c := slot.Load(); c != nil && c.id == id {
		return c
	}
	v, ok := contexts.Load(id)
	if !ok {
		return nil
	}
	c := v.(*Context)
	slot.Store(c)
	return c
}

// Enter gives a context to the calling goroutine, which must have none. The job
// is nil in a compiled program. The goroutine calls Leave when it is done.
func Enter(job *Job) *Context {
	c := &Context{Job: job, id: goid.Get()}
	contexts.Store(c.id, c)
	return c
}

// Leave undoes Enter.
func (c *Context) Leave() {
	contexts.Delete(c.id)
	recent[uint64(c.id)%uint64(len(recent))].CompareAndSwap(c, nil)
}

// Site returns the line that the goroutine is running.
func (c *Context) Site() Site {
	if c != nil && c.Frames != nil {
		return c.Frames.Site()
	}
	if c == nil || c.At == nil {
		return Site{}
	}
	return *c.At
}

// Stopped reports whether the goroutine should give up its work. Any goroutine
// may ask, so the workers of a long operation can skip its remaining blocks.
func (c *Context) Stopped() bool {
	return c != nil && c.Job != nil && c.Job.cause.Load() != nil && c.critical.Load() == 0
}

// Poll ends the goroutine if its job has been stopped. Deferred calls that run
// because of that get a short grace, so that they can unlock and close things.
func (c *Context) Poll() {
	if c.Stopped() && (c.exiting.IsZero() || time.Since(c.exiting) > grace) {
		c.Exit()
	}
}

// Exit ends the goroutine now. It follows work that was cut short because Stopped
// reported true, whose result must not be used.
func (c *Context) Exit() {
	if c.exiting.IsZero() {
		c.exiting = time.Now()
	}
	runtime.Goexit()
}

// Critical runs f with interrupts held off, so that it happens whole.
func (c *Context) Critical(f func()) {
	if c != nil {
		c.critical.Add(1)
		defer c.critical.Add(-1)
	}
	f()
}

// InCritical reports whether the goroutine is inside Critical. Any goroutine may
// ask.
func (c *Context) InCritical() bool { return c != nil && c.critical.Load() > 0 }
