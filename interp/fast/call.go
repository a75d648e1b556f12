package fast

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A site calls functions of one type, on slots.
type site struct {
	params, results native.Copy // to and from the frame of notebook code
	compiled        func(fn, f unsafe.Pointer)
}

// newSite leaves out a parameter that is nowhere, and then serves only notebook code.
func newSite(typ reflect.Type, params, results native.Values) *site {
	s, p := new(site), rt.PrototypeOf(typ)
	for i, from := range params.Offsets {
		if from != nowhere {
			s.params.Add(p.Params.Offsets[i], from, params.Types[i])
		}
	}
	for i, to := range results.Offsets {
		if to != nowhere {
			s.results.Add(to, p.Results.Offsets[i], results.Types[i])
		}
	}
	if caller := native.NewCaller(params, results); caller != nil {
		s.compiled = caller.Call
		return s
	}
	t, in, out := native.TypeOf(typ), rt.ViewsOf(params), rt.ViewsOf(results)
	s.compiled = func(fn, f unsafe.Pointer) { out.Set(f, reflect.ValueOf(t.Hold(fn)).Call(in.Copies(f))) }
	return s
}

func (s *site) call(f *frame, fn unsafe.Pointer) {
	if closure := rt.AsClosure(fn); closure != nil {
		f.Call(closure, s.params, s.results)
	} else {
		s.compiled(fn, unsafe.Pointer(f))
	}
}

//go:noinline
func (c *compiler) call(s *core.Statement) step {
	callee, line := s.Args[0], s.Line
	params, results := c.values(s.Args[1:]), c.defined(s, slices.Collect(callee.Type.Outs()))
	if callee.Kind != core.Constant {
		at, site := c.slotOf(callee), newSite(callee.Type, params, results)
		return func(f *frame) {
			f.Site.Line = line
			if site.call(f, *slot[unsafe.Pointer](f, at)); f.Stopping() {
				poll(f, line)
			}
		}
	}
	fn, polls := native.FuncOf(callee.Value), s.Polls
	closure := rt.AsClosure(fn)
	if formula, ok := callee.Value.Interface().(func(float64) float64); ok && closure == nil {
		return callFormula(formula, results.Offsets[0], params.Offsets[0], line)
	}
	site := newSite(callee.Type, params, results)
	if in, out := site.params, site.results; closure != nil && !polls {
		return func(f *frame) {
			f.Site.Line = line
			f.Call(closure, in, out)
		}
	}
	return func(f *frame) {
		f.Site.Line = line
		if site.call(f, fn); polls && f.Stopping() {
			poll(f, line)
		}
	}
}

// callFormula calls a function of the shape that most of package math has.
//
//go:noinline
func callFormula(formula func(float64) float64, to, from uintptr, line int) step {
	return func(f *frame) {
		f.Site.Line = line
		if *slot[float64](f, to) = formula(*slot[float64](f, from)); f.Stopping() {
			poll(f, line)
		}
	}
}

//go:noinline
func (c *compiler) closure(s *core.Statement) step {
	var capture native.Copy
	newClosure, offsets := s.Operation.Function.Closures()
	for i, arg := range s.Args {
		capture.Add(offsets[i], c.slotOf(arg), arg.Type)
	}
	to := c.register(s.Defines[0])
	return func(f *frame) {
		closure := newClosure()
		capture.Do(unsafe.Pointer(closure), unsafe.Pointer(f))
		*slot[unsafe.Pointer](f, to) = closure.Pointer()
	}
}

// postpone returns the step of a defer statement, or nil unless its call can be direct.
//
//go:noinline
func (c *compiler) postpone(s *core.Statement) step {
	args := s.Args[2:]
	if s.Args[1].Type.NumOut() > 0 || len(args) > 1 || len(args) == 1 && !native.IsDirect(args[0].Type) {
		return nil
	}
	list, fn, arg, frees := c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), c.zero(reflect.TypeFor[*byte]()), s.Operation.Frees
	if len(args) == 1 {
		arg = c.slotOf(args[0])
	}
	return func(f *frame) {
		rt.DeferDirect(*slot[unsafe.Pointer](f, list), *slot[func(unsafe.Pointer)](f, fn), *slot[unsafe.Pointer](f, arg), frees)
	}
}
