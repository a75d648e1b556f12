package rt

import (
	"errors"
	"reflect"
	"slices"
	"unsafe"
)

// deferrals are the deferred calls of one call. They stand apart from its frame, which
// it may exchange for one of the second tier.
type deferrals struct {
	calls []deferred
	cells []reflect.Value // the addresses of the results, in yaegi
}

// A deferred call is a function and its arguments, or else a direct one.
type deferred struct {
	fn     reflect.Value
	args   []reflect.Value
	direct func(unsafe.Pointer)
	arg    unsafe.Pointer
	frees  bool // it only lets other goroutines go on, as Unlock does
}

func (d deferred) call([]reflect.Value) []reflect.Value {
	if d.direct != nil {
		d.direct(d.arg)
		return nil
	}
	if !d.fn.IsValid() || d.fn.IsNil() {
		NilPointer()
	}
	return d.fn.Call(d.args)
}

// Deferrals returns the call's list of deferred calls, as Defer takes it.
func (fr *Frame) Deferrals() unsafe.Pointer {
	if fr.defers == nil {
		fr.defers = new(deferrals)
	}
	return unsafe.Pointer(fr.defers)
}

// Deferrals is the Op that gives the running call's list of deferred calls.
func Deferrals([]reflect.Value) []reflect.Value {
	return results(reflect.ValueOf(currentStack().top.Deferrals()))
}

// Defer returns the Op of a defer statement: the list to add to, the function, and its
// arguments. A call that only frees other goroutines runs even after os.Exit, and in a
// cell that was abandoned.
func Defer(frees bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		list := (*deferrals)(args[0].UnsafePointer())
		list.calls = append(list.calls, deferred{fn: args[1], args: args[2:], frees: frees})
		return nil
	}
}

// DeferDirect is Defer for a function with no result that takes one pointer, or nothing.
func DeferDirect(to unsafe.Pointer, fn func(unsafe.Pointer), arg unsafe.Pointer, frees bool) {
	list := (*deferrals)(to)
	list.calls = append(list.calls, deferred{direct: fn, arg: arg, frees: frees})
}

// ResultsAt is the Op that says where the running call keeps its results.
func ResultsAt(cells []reflect.Value) []reflect.Value {
	(*deferrals)(currentStack().top.Deferrals()).cells = cells
	return nil
}

func (fr *Frame) hasDeferred() bool { return fr.defers != nil && len(fr.defers.calls) > 0 }

func (fr *Frame) runNextDeferred() {
	list := fr.defers
	last := len(list.calls) - 1
	d := list.calls[last]
	list.calls[last], list.calls = deferred{}, list.calls[:last]
	d.call(nil)
}

// RunDefers runs the deferred calls of a function that returns.
func (fr *Frame) RunDefers() {
	for fr.hasDeferred() {
		fr.runNextDeferred()
	}
}

// RunDefers is the Op that runs the deferred calls of the running call.
func RunDefers([]reflect.Value) []reflect.Value {
	currentStack().top.RunDefers()
	return nil
}

// panicking is a panic under way.
type panicking struct {
	value     any
	at        *Frame
	recovered bool
}

// guard runs a call so that a panic or an exit finds its deferred calls, and leaves the
// stack in order. Calls of the second tier that defer nothing need no guard of their own:
// the next one outward drops their frames. All that compiled code calls has one.
func (fr *Frame) guard(body func(*Frame)) {
	if p := fr.attempt(body); p != nil {
		fr.handle(p)
	}
}

// attempt is try, but it also ends the call if the goroutine exits.
func (fr *Frame) attempt(body func(*Frame)) (p *panicking) {
	returned := false
	defer func() {
		if returned {
			return
		}
		if p = fr.caught(recover()); p == nil {
			fr.abort()
		}
	}()
	body(fr)
	returned = true
	return nil
}

// handle returns only if a deferred call recovers the panic.
func (fr *Frame) handle(p *panicking) {
	recovered := false
	defer func() {
		if !recovered {
			fr.abort()
		}
	}()
	if p = fr.unwind(p); p != nil {
		// Panicking anew from here, not from a deferred call, lets the stack
		// shrink, so that unwinding takes time in proportion to the depth.
		panic(p.value)
	}
	fr.panicking = nil
	fr.code.Recovered(fr)
	recovered = true
}

// abort ends a call that does not return. Only an exiting goroutine has deferred calls
// left here.
func (fr *Frame) abort() {
	if !fr.hasDeferred() {
		fr.drop()
		fr.defers = nil
		return
	}
	defer fr.abort()
	if _, exits := errors.AsType[ExitError](fr.stack.cause); exits || fr.stack.abandoned.Load() {
		fr.defers.calls = slices.DeleteFunc(fr.defers.calls, func(d deferred) bool { return !d.frees })
	}
	if p := fr.unwind(nil); p != nil {
		report(fr.stack, &Fault{Name: "panic", Message: describePanic(p.value), Calls: calls(p.at)})
	}
}

// try runs body, and catches its panic.
func (fr *Frame) try(body func(*Frame)) (p *panicking) {
	returned := false
	defer func() {
		if !returned {
			p = fr.caught(recover())
		}
	}()
	body(fr)
	returned = true
	return nil
}

// caught makes fr the top again, after a panic or, if the value is nil, an exit.
func (fr *Frame) caught(value any) (p *panicking) {
	s := fr.stack
	switch {
	case value == nil:
		if s.exitAt == nil {
			s.exitAt = s.top
		}
	case s.flight != nil && identical(s.flight.value, value):
		p = s.flight
	default:
		p = &panicking{value: value, at: s.top}
	}
	for s.top != fr {
		s.top.drop()
	}
	return p
}

// identical reports whether a and b are copies of one interface value.
func identical(a, b any) bool {
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(&a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(&b))
}

// unwind runs the deferred calls under a panic, and returns the panic that is left, which
// is then in flight.
func (fr *Frame) unwind(p *panicking) *panicking {
	fr.stack.unwinds.Add(1)
	defer fr.stack.unwinds.Add(-1)
	for fr.hasDeferred() {
		fr.panicking, fr.stack.flight = p, nil
		if next := fr.try((*Frame).runNextDeferred); next != nil {
			p = next
		} else if p != nil && p.recovered {
			p = nil
		}
	}
	fr.stack.flight = p
	return p
}

// Recover is the built-in recover.
func Recover() any {
	top := currentStack().top
	if top.panicking != nil && !top.panicking.recovered { // defer recover(), which a panic runs
		return nil
	}
	fr := top.outer()
	for fr != nil && fr.code.function.Wrapper {
		fr = fr.outer()
	}
	if fr == nil || fr.panicking == nil || fr.panicking.recovered {
		return nil
	}
	fr.panicking.recovered = true
	return fr.panicking.value
}
