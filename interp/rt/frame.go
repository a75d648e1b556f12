package rt

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
)

// A stack is the interpreted calls of one goroutine.
type stack struct {
	context   *task.Context
	flag      reflect.Value // the job's interrupt flag, a *bool
	top       *frame
	flight    *panicking // the panic that is leaving a frame
	exitAt    *frame     // where the goroutine began to exit
	abandoned atomic.Bool
	cause     error // why it exits, if not because its job was stopped
}

// A frame is one call of a Function.
type frame struct {
	stack         *stack
	function      *Function
	caller        *frame
	depth         int
	address, used uintptr // of the goroutine's stack: where this call is, and the bytes above it
	site          task.Site
	callerAt      *task.Site
	room          [6]reflect.Value // for the arguments of most calls

	defers    []deferred
	cells     []reflect.Value // the addresses of the results, in a function that defers
	panicking *panicking      // set while a panic runs the deferred calls
}

type deferred struct {
	fn    reflect.Value
	args  []reflect.Value
	frees bool // it only lets other goroutines go on, as Unlock does
}

// panicking is a panic under way.
type panicking struct {
	value     any
	at        *frame
	recovered bool
}

func currentStack() *stack { return task.Current().Frames.(*stack) }

func (s *stack) push(f *Function) *frame {
	fr := &frame{stack: s, function: f, caller: s.top, site: task.Site{Cell: f.Cell, Line: f.Line}, callerAt: s.context.At}
	fr.address = uintptr(unsafe.Pointer(&f))
	if caller := s.top; caller != nil {
		fr.depth, fr.used = caller.depth+1, caller.used
		if step := caller.address - fr.address; step < 1<<20 { // otherwise the stack has moved
			fr.used += step
		}
	}
	// The margin is for the deferred calls of the frames that the limit ends.
	if fr.used > 1<<20 && fr.used > maxStack() && s.cause == nil || s.exitAt != nil && fr.depth > s.exitAt.depth+1000 {
		s.exit(depthError{f.Name, fr.depth - 1})
	}
	s.top = fr
	if f.Cell != 0 {
		s.context.At = &fr.site
	}
	return fr
}

// exit ends the goroutine.
func (s *stack) exit(cause error) {
	s.cause, s.exitAt = cause, s.top
	s.context.Exit()
}

// pop ends the call. Only an exiting goroutine has deferred calls left here.
func (fr *frame) pop() {
	if len(fr.defers) > 0 {
		defer fr.pop()
		if _, exits := errors.AsType[ExitError](fr.stack.cause); exits || fr.stack.abandoned.Load() {
			fr.defers = slices.DeleteFunc(fr.defers, func(d deferred) bool { return !d.frees })
		}
		if p := fr.runDefers(nil); p != nil {
			report(fr.stack, &Fault{Name: "panic", Message: describePanic(p.value), Calls: calls(p.at)})
		}
		return
	}
	fr.stack.top, fr.stack.context.At = fr.caller, fr.callerAt
	fr.room, fr.cells = [len(fr.room)]reflect.Value{}, nil // a traceback keeps the frame, and must not keep tensors
}

// try runs op, and catches its panic.
func (fr *frame) try(op Op, args []reflect.Value) (out []reflect.Value, p *panicking) {
	returned := false
	defer func() {
		if returned {
			return
		}
		s := fr.stack
		switch value := recover(); {
		case value == nil: // the goroutine is exiting
			if s.exitAt == nil {
				s.exitAt = fr
			}
		case s.flight != nil && identical(s.flight.value, value):
			p, s.flight = s.flight, nil
		default:
			p = &panicking{value: value, at: fr}
		}
	}()
	out, returned = op(args), true
	return out, nil
}

// identical reports whether a and b are copies of one interface value.
func identical(a, b any) bool {
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(&a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(&b))
}

func (fr *frame) nextDeferred() deferred {
	last := len(fr.defers) - 1
	d := fr.defers[last]
	fr.defers[last], fr.defers = deferred{}, fr.defers[:last]
	return d
}

func (d deferred) call([]reflect.Value) []reflect.Value {
	if d.fn.IsNil() {
		NilPointer()
	}
	return d.fn.Call(d.args)
}

// runDefers runs the deferred calls under a panic, and returns the panic that is
// left.
func (fr *frame) runDefers(p *panicking) *panicking {
	for len(fr.defers) > 0 {
		fr.panicking = p
		if _, next := fr.try(fr.nextDeferred().call, nil); next != nil {
			p = next
		} else if p != nil && p.recovered {
			p = nil
		}
	}
	return p
}

// recovered returns the results of a call whose panic was recovered.
func (fr *frame) recovered() []reflect.Value {
	out := make([]reflect.Value, len(fr.function.Results))
	for i, t := range fr.function.Results {
		if out[i] = reflect.Zero(t); i < len(fr.cells) {
			out[i] = fr.cells[i].Elem()
		}
	}
	return out
}

// Frame returns the running call, as Defer takes it.
func Frame() unsafe.Pointer { return unsafe.Pointer(currentStack().top) }

// Defer returns the Op of a defer statement: the call to defer to, the function, and
// its arguments. A call that only frees other goroutines runs even after os.Exit, and
// in a cell that was abandoned.
func Defer(frees bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		fr := (*frame)(args[0].UnsafePointer())
		fr.defers = append(fr.defers, deferred{args[1], args[2:], frees})
		return nil
	}
}

// ResultsAt is the Op that says where the running call keeps its results.
func ResultsAt(cells []reflect.Value) []reflect.Value {
	currentStack().top.cells = cells
	return nil
}

// RunDefers runs the deferred calls of a function that returns.
func RunDefers() {
	for fr := currentStack().top; len(fr.defers) > 0; {
		fr.nextDeferred().call(nil)
	}
}

// Recover is the built-in recover.
func Recover() any {
	top := currentStack().top
	if top.panicking != nil && !top.panicking.recovered { // defer recover(), which a panic runs
		return nil
	}
	fr := top.caller
	for fr != nil && fr.function.Wrapper {
		fr = fr.caller
	}
	if fr == nil || fr.panicking == nil || fr.panicking.recovered {
		return nil
	}
	fr.panicking.recovered = true
	return fr.panicking.value
}

// MarkLine records the line that the running call is on.
func MarkLine(line int) { task.Current().At.Line = line }

// Poll ends the goroutine if its job has been stopped.
func Poll() { task.Current().Poll() }

// A depthError names the function whose call passed a limit of nesting.
type depthError struct {
	function string
	depth    int
}

func (e depthError) Error() string {
	return fmt.Sprintf("the calls of %s nest more than %d deep: does the recursion end?", e.function, e.depth)
}
