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
	stop      *bool        // the job's interrupt flag
	top       *Frame       // the root, which is no call, at first
	spare     []*Frame     // lists of frames to use again, each of one Code, by its number
	moving    *move        // the call that is changing tiers
	flight    *panicking   // the panic that is leaving a frame
	exitAt    *Frame       // where the goroutine began to exit
	unwinds   atomic.Int32 // how many frames run their deferred calls under a panic
	abandoned atomic.Bool
	cause     error // why it exits, if not because its job was stopped
	deep      bool  // it is among the deepStacks
}

var rootCode = &Code{function: new(Function)}

func newStack(c *task.Context) *stack {
	s := &stack{context: c, stop: new(bool), spare: make([]*Frame, 8)}
	s.top = &Frame{stack: s, code: rootCode, depth: -1}
	if c.Job != nil {
		s.stop = c.Job.Flag()
	}
	c.Frames = s
	return s
}

// Site returns the line of the innermost call that a cell wrote.
func (s *stack) Site() task.Site {
	fr := s.top
	for fr.Site.Cell == 0 && fr.caller != nil {
		fr = fr.caller
	}
	return fr.Site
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

const ways = 4

// A Frame is one call of a Function. It is the start of a record, in which the results,
// the parameters, the captured values and whatever else its Code needs follow.
type Frame struct {
	Site task.Site

	stack  *stack
	code   *Code
	caller *Frame // or the next spare frame
	// callees are the frames of its latest calls, which serve again if the next is of the same
	// Code. All but the first are those of leaves, which have none, so they form no tree.
	callees   [ways]*Frame
	depth     int
	resumes   bool // it goes on with the call of its caller, in the second tier
	defers    *deferrals
	panicking *panicking // set while a panic runs the deferred calls
}

// Context returns the context of the goroutine that runs the call.
func (fr *Frame) Context() *task.Context { return fr.stack.context }

// Stopping reports whether the goroutine should Poll.
func (fr *Frame) Stopping() bool { return *fr.stack.stop }

// A Passage is how one call site passes values: its parameters to the callee's frame, and
// its results back.
type Passage struct {
	Params, Results native.Copy
	// Receiver, if there is one, copies from where the caller's slot ReceiverAt points.
	Receiver   *native.Copy
	ReceiverAt uintptr
}

// Call makes a call from fr. It repeats push and pop in line, for speed.
func (fr *Frame) Call(c *Closure, p *Passage) {
	s, f := fr.stack, c.slot.function.Load()
	if f == nil || *s.stop {
		f = s.admit(c)
	}
	code := f.code.Load()
	callee := fr.calleeOf(code)
	if callee == nil {
		callee = s.exchange(f, code)
		code = callee.code
	}
	callee.Site.Line, s.top = f.Line, callee
	if f.captured != nil {
		f.capture.Do(unsafe.Pointer(callee), unsafe.Pointer(c))
	}
	p.Params.DoScalars(unsafe.Pointer(callee), unsafe.Pointer(fr))
	p.Params.DoPointers(unsafe.Pointer(callee), unsafe.Pointer(fr))
	p.Params.DoRest(unsafe.Pointer(callee), unsafe.Pointer(fr))
	if p.Receiver != nil {
		p.Receiver.Do(unsafe.Pointer(callee), *(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(fr), p.ReceiverAt)))
	}
	if code.guarded {
		callee.guard(code.Body)
	} else {
		code.Body(callee)
	}
	p.Results.DoScalars(unsafe.Pointer(fr), unsafe.Pointer(callee))
	p.Results.DoPointers(unsafe.Pointer(fr), unsafe.Pointer(callee))
	p.Results.DoRest(unsafe.Pointer(fr), unsafe.Pointer(callee))
	s.top = fr
	code.wipe.DoPointers(unsafe.Pointer(callee))
	code.wipe.DoBulk(unsafe.Pointer(callee))
}

// calleeOf returns the frame that fr has ready for a Code, or nil.
func (fr *Frame) calleeOf(code *Code) *Frame {
	if code != nil {
		if callee := fr.callees[code.way%ways]; callee != nil && callee.code == code {
			return callee
		}
	}
	return nil
}

// admit returns the function to call, unless the goroutine must stop or there is none.
func (s *stack) admit(c *Closure) *Function {
	if *s.stop {
		s.context.Poll()
	}
	f := c.slot.function.Load()
	if f == nil {
		panic(*c.slot.problem.Load())
	}
	return f
}

// push begins a call. Its caller sets the parameters, runs it, reads the results and calls pop.
func (s *stack) push(c *Closure) *Frame {
	f := c.slot.function.Load()
	if f == nil || *s.stop {
		f = s.admit(c)
	}
	code := f.code.Load()
	fr := s.top.calleeOf(code)
	if fr == nil {
		fr = s.exchange(f, code)
	}
	if f.captured != nil {
		f.capture.Do(unsafe.Pointer(fr), unsafe.Pointer(c))
	}
	fr.Site.Line, s.top = f.Line, fr
	return fr
}

// exchange gives the top frame a callee for f, and makes spares of the chain that it had.
// Only here does the stack get deeper than it has been.
func (s *stack) exchange(f *Function, code *Code) *Frame {
	if code == nil {
		code = f.begin()
	}
	caller := s.top
	if depth := caller.depth + 1; depth%depthStep == 0 && depth > 0 {
		s.checkDepth(f, depth)
	}
	callee := &caller.callees[code.way]
	for old := *callee; old != nil; {
		old = s.retire(old)
	}
	spare := &s.spare[code.number&(len(s.spare)-1)]
	fr := *spare
	if fr != nil && fr.code == code {
		*spare = fr.caller
	} else {
		fr = code.newFrame(s)
	}
	fr.caller, fr.depth, *callee = caller, caller.depth+1, fr
	return fr
}

// retire makes a spare of an idle frame, and returns the callee that it had. It keeps its
// leaves, whose depth is no matter, since they go no deeper.
func (s *stack) retire(fr *Frame) (callee *Frame) {
	const deepestKept = 4096 // so that a deep recursion leaves little behind
	if fr.depth >= deepestKept {
		return nil
	}
	spare := &s.spare[fr.code.number&(len(s.spare)-1)]
	if next := *spare; next != nil && next.code != fr.code {
		spare = s.makeRoom(fr.code)
	}
	callee, fr.callees[0] = fr.callees[0], nil
	fr.caller, *spare = *spare, fr
	return callee
}

// pop ends a call. Its frame must not keep tensors.
func (fr *Frame) pop() {
	fr.stack.top = fr.caller
	fr.code.wipe.DoPointers(unsafe.Pointer(fr))
	fr.code.wipe.DoBulk(unsafe.Pointer(fr))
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

// drop ends a call whose frame is never to be used again, since a traceback may keep it.
func (fr *Frame) drop() {
	fr.pop()
	fr.caller.callees = [ways]*Frame{}
}

// outer returns the frame of the call that made fr's.
func (fr *Frame) outer() *Frame {
	if fr.resumes {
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
func MarkLine(line int) { currentStack().top.Site.Line = line }

// Poll ends the goroutine if its job has been stopped.
func Poll() { task.Current().Poll() }

var frameType = reflect.TypeFor[Frame]()
