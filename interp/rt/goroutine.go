package rt

import (
	"errors"
	"maps"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
)

// running is every goroutine that runs notebook code.
var running = struct {
	sync.Mutex
	stacks map[*stack]*task.Job
	resets int // so that a timer set before a reset stays silent after it
}{stacks: map[*stack]*task.Job{}}

// latest is the job for which compiled code's own goroutines run notebook code.
var latest atomic.Pointer[task.Job]

// SetLatest names the job that takes on callbacks from unknown goroutines, such as
// an HTTP server's.
func SetLatest(job *task.Job) { latest.Store(job) }

// currentJob returns the job that the calling goroutine works for, if any.
func currentJob() *task.Job {
	if c := task.Current(); c != nil && c.Job != nil {
		return c.Job
	}
	return latest.Load()
}

// A Goroutine runs the statements of a cell.
type Goroutine struct {
	Done  <-chan *Fault // receives nil if all went well
	stack atomic.Pointer[stack]
}

// Start runs f on a new goroutine of the job.
func Start(job *task.Job, f func()) *Goroutine {
	done := make(chan *Fault, 1)
	g := &Goroutine{Done: done}
	go serve(job, func() { g.stack.Store(currentStack()); f() }, func(_ *stack, fault *Fault) { done <- fault })
	return g
}

// Abandon gives up on a goroutine whose job is stopped, and which is stuck in
// compiled code. If it ever wakes, it exits before its next statement. Abandon
// returns nil while the goroutine does work that must happen whole.
func (g *Goroutine) Abandon() *Fault {
	s := g.stack.Load()
	if s == nil || s.context.InCritical() {
		return nil
	}
	s.abandoned.Store(true)
	lifetime.Abandon(s.context)
	return faultOf(s.context.Job.Cause(), stuckAt(s))
}

// stuckAt reads the frames of a goroutine that cannot be asked for them.
//
//go:norace
func stuckAt(s *stack) []Call {
	var copies *Frame
	for fr, link := s.top, &copies; fr != nil; fr, link = fr.outer(), &(*link).caller {
		*link = &Frame{code: fr.code, Site: fr.Site}
	}
	return calls(copies)
}

// enter makes the calling goroutine one of the job's.
func enter(job *task.Job) *stack {
	s := newStack(task.Enter(job))
	running.Lock()
	defer running.Unlock()
	running.stacks[s] = job
	return s
}

func (s *stack) leave() {
	lifetime.Abandon(s.context)
	s.forgetDepth()
	s.context.Leave()
	running.Lock()
	defer running.Unlock()
	delete(running.stacks, s)
}

// serve runs f for the job on the calling goroutine, which has no context. It calls
// done however f ends, and stops a panic.
func serve(job *task.Job, f func(), done func(*stack, *Fault)) {
	s := enter(job)
	fault := &Fault{Name: "panic", Message: "its value cannot be printed"}
	returned := false
	defer func() {
		s.leave()
		done(s, fault)
		if !returned {
			unreported.Add(-1)
		}
	}()
	defer func() {
		if !returned {
			unreported.Add(1)
		}
		switch value := recover(); {
		case returned:
			fault = nil
		case value == nil:
			fault = faultOf(errors.Join(s.cause, job.Cause()), calls(s.exitAt))
		default:
			if s.flight != nil {
				fault.Calls, s.flight = calls(s.flight.at), nil
			}
			fault.describe(value)
		}
	}()
	lifetime.Run(f)
	returned = true
}

// unwinding reports whether a panic or an exit is under way. Any goroutine may ask.
//
//go:norace
func (s *stack) unwinding() bool {
	return s.unwinds.Load() > 0 || s.flight != nil || s.cause != nil
}

// adopt runs a callback on a goroutine that compiled code started. A fault ends
// that goroutine, since the callback has no result to give.
func adopt(own *task.Context, f func()) {
	if own != nil { // the tensor runtime gave it a context, for a Scope
		own.Job = latest.Load()
		newStack(own)
		f()
		return
	}
	returned := false
	serve(latest.Load(), func() { f(); returned = true }, reportLate)
	if !returned {
		runtime.Goexit()
	}
}

// spawned returns f as the body of a goroutine of the caller's job.
func spawned(f func()) func() {
	job := currentJob()
	running.Lock()
	defer running.Unlock()
	resets := running.resets
	return func() {
		running.Lock()
		outdated := running.resets != resets
		running.Unlock()
		if !outdated {
			serve(job, f, report)
		}
	}
}

// Go is the Op of a go statement: the function and its arguments.
func Go(args []reflect.Value) []reflect.Value {
	go spawned(func() { deferred{fn: args[0], args: args[1:]}.call(nil) })()
	return nil
}

// StopAll stops every goroutine that runs notebook code, and waits until they have
// ended, or for as long as patience allows.
func StopAll(cause error, patience time.Duration) {
	running.Lock()
	running.resets++
	running.Unlock()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		running.Lock()
		stacks := maps.Clone(running.stacks)
		if time.Now().After(deadline) {
			clear(running.stacks) // stuck in compiled code: do not wait for them again
		}
		running.Unlock()
		for _, job := range stacks {
			job.Stop(cause)
		}
		if len(stacks) == 0 {
			return
		}
	}
}
