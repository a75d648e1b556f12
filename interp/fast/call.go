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
	rt.Passage // for notebook code
	compiled   func(fn, f unsafe.Pointer)
}

// newSite leaves out a parameter that is nowhere, and then serves only notebook code.
func newSite(typ reflect.Type, params, results native.Values) *site {
	s, p := new(site), rt.PrototypeOf(typ)
	for i, from := range params.Offsets {
		if from != nowhere {
			s.Params.Add(p.Params.Offsets[i], from, params.Types[i])
		}
	}
	for i, to := range results.Offsets {
		if to != nowhere {
			s.Results.Add(to, p.Results.Offsets[i], results.Types[i])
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
		f.Call(closure, &s.Passage)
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
	if direct := callDirectly(callee.Value.Interface(), slices.Concat(results.Offsets, params.Offsets), line); direct != nil && closure == nil {
		return direct
	}
	site := newSite(callee.Type, params, results)
	if closure != nil && !polls {
		return func(f *frame) {
			f.Site.Line = line
			f.Call(closure, &site.Passage)
		}
	}
	return func(f *frame) {
		f.Site.Line = line
		if site.call(f, fn); polls && f.Stopping() {
			poll(f, line)
		}
	}
}

// callDirectly returns the step of a compiled function that is so small, as those of
// packages math, cmp and unicode are, that a site's loops would take longer than it does.
// It returns nil for any other shape. The slots are the result's, then the arguments'.
func callDirectly(fn any, slots []uintptr, line int) step {
	switch fn := fn.(type) {
	case func(float64) float64:
		return call1(fn, slots, line)
	case func(rune) bool:
		return call1(fn, slots, line)
	case func(string) string:
		return call1(fn, slots, line)
	case func(float64, float64) float64:
		return call2(fn, slots, line)
	case func(float64, float64) int:
		return call2(fn, slots, line)
	case func(int, int) int:
		return call2(fn, slots, line)
	case func(string, string) int:
		return call2(fn, slots, line)
	}
	return nil
}

//go:noinline
func call1[A, R any](fn func(A) R, slots []uintptr, line int) step {
	to, x := slots[0], slots[1]
	return func(f *frame) {
		f.Site.Line = line
		if *slot[R](f, to) = fn(*slot[A](f, x)); f.Stopping() {
			poll(f, line)
		}
	}
}

//go:noinline
func call2[A, R any](fn func(A, A) R, slots []uintptr, line int) step {
	to, x, y := slots[0], slots[1], slots[2]
	return func(f *frame) {
		f.Site.Line = line
		if *slot[R](f, to) = fn(*slot[A](f, x), *slot[A](f, y)); f.Stopping() {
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
