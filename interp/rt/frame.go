package rt

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A stack is the calls of notebook code on one goroutine.
type stack struct {
	context   *task.Context
	stop      *bool // the job's interrupt flag
	top       *Frame
	spare     []*Frame     // lists of frames to use again, each of one Code, by its number
	moving    *move        // the call that is changing tiers
	flight    *panicking   // the panic that is leaving a frame
	exitAt    *Frame       // where the goroutine began to exit
	unwinds   atomic.Int32 // how many frames run their deferred calls under a panic
	abandoned atomic.Bool
	cause     error // why it exits, if not because its job was stopped
	deep      bool  // it is among the deepStacks
}

func newStack(c *task.Context) *stack {
	s := &stack{context: c, stop: new(bool), spare: make([]*Frame, 8)}
	if c.Job != nil {
		s.stop = c.Job.Flag()
	}
	c.Frames = s
	return s
}

func currentStack() *stack { return task.Current().Frames.(*stack) }

// notebookStack is currentStack for a goroutine that may have run no notebook code yet, and
// then has none.
func notebookStack() (s *stack) {
	if c := task.Current(); c != nil {
		s, _ = c.Frames.(*stack)
	}
	return s
}

// A Frame is one call of a Function. It is the start of a record, in which the results,
// the parameters, the captured values and whatever else its Code needs follow.
type Frame struct {
	Site task.Site

	stack     *stack
	code      *Code
	caller    *Frame // or the next spare frame
	callerAt  *task.Site
	depth     int
	resumes   bool // it goes on with the call of its caller, in the second tier
	defers    *deferrals
	panicking *panicking // set while a panic runs the deferred calls
}

// Context returns the context of the goroutine that runs the call.
func (fr *Frame) Context() *task.Context { return fr.stack.context }

// Stopping reports whether the goroutine should Poll.
func (fr *Frame) Stopping() bool { return *fr.stack.stop }

// Call makes a call from fr. The copies take the parameters to the callee's frame, and
// the results from it.
func (fr *Frame) Call(c *Closure, params, results native.Copy) {
	fr.stack.push(c).Finish(params, results)
}

// Push begins a call from fr, whose caller sets some parameters itself and calls Finish.
func (fr *Frame) Push(c *Closure) *Frame { return fr.stack.push(c) }

func (s *stack) push(c *Closure) *Frame {
	f := c.slot.function.Load()
	if *s.stop {
		s.context.Poll()
	}
	if f == nil {
		panic(*c.slot.problem.Load())
	}
	code := f.code.Load()
	if code == nil {
		code = f.begin()
	}
	depth := 0
	if s.top != nil {
		if depth = s.top.depth + 1; depth%depthStep == 0 {
			s.checkDepth(f, depth)
		}
	}
	spare := &s.spare[code.number&(len(s.spare)-1)]
	fr := *spare
	if fr != nil && fr.code == code {
		*spare = fr.caller
	} else {
		fr = code.newFrame(s)
	}
	if f.capture != nil {
		f.capture.Do(unsafe.Pointer(fr), unsafe.Pointer(c))
	}
	fr.Site.Line = f.Line
	s.link(fr, depth)
	return fr
}

func (s *stack) link(fr *Frame, depth int) {
	fr.caller, fr.callerAt, fr.depth, s.top = s.top, s.context.At, depth, fr
	if fr.Site.Cell != 0 {
		s.context.At = &fr.Site
	}
}

// Finish does the rest of Call.
func (fr *Frame) Finish(params, results native.Copy) {
	params.Do(unsafe.Pointer(fr), unsafe.Pointer(fr.caller))
	if fr.code.guarded {
		fr.guard(fr.code.Body)
	} else {
		fr.code.Body(fr)
	}
	results.Do(unsafe.Pointer(fr.caller), unsafe.Pointer(fr))
	fr.pop()
}

// pop ends a call that has returned, and keeps its frame for the next.
func (fr *Frame) pop() {
	const deepestKept = 4096 // so that a deep recursion leaves little behind
	s := fr.stack
	s.top, s.context.At = fr.caller, fr.callerAt
	fr.code.wipe.Do(unsafe.Pointer(fr))
	spare := &s.spare[fr.code.number&(len(s.spare)-1)]
	if next := *spare; next != nil && next.code != fr.code {
		spare = s.makeRoom(fr.code)
	}
	if fr.depth < deepestKept {
		fr.caller, *spare = *spare, fr
	}
}

// makeRoom returns an empty list for the frames of code, whose place another has.
func (s *stack) makeRoom(code *Code) **Frame {
	const mostLists = 1024
	if old := s.spare; len(old) < mostLists {
		s.spare = make([]*Frame, 2*len(old))
		for _, fr := range old {
			if fr != nil {
				s.spare[fr.code.number&(len(s.spare)-1)] = fr
			}
		}
	}
	spare := &s.spare[code.number&(len(s.spare)-1)]
	*spare = nil
	return spare
}

// drop ends a call that will not return. A traceback may keep the frame, so it is never
// used again, and must not keep tensors.
func (fr *Frame) drop() {
	fr.code.wipe.Do(unsafe.Pointer(fr))
	fr.stack.top, fr.stack.context.At = fr.caller, fr.callerAt
}

// outer returns the frame of the call that made fr's.
func (fr *Frame) outer() *Frame {
	if fr.resumes && fr.caller != nil {
		return fr.caller.caller
	}
	return fr.caller
}

// exit ends the goroutine.
func (s *stack) exit(cause error) {
	s.cause, s.exitAt = cause, s.top
	s.context.Exit()
}

// MarkLine records the line that the running call is on.
func MarkLine(line int) { task.Current().At.Line = line }

// Poll ends the goroutine if its job has been stopped.
func Poll() { task.Current().Poll() }

var frameType = reflect.TypeFor[Frame]()
