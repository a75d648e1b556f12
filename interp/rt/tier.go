package rt

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// begin readies the function for its first call.
func (f *Function) begin() *Code {
	if f.Patience == 0 {
		return f.hot()
	}
	f.code.CompareAndSwap(nil, f.cold())
	return f.code.Load()
}

// hot moves the function to the second tier.
func (f *Function) hot() *Code {
	f.promote.Do(func() { f.code.Store(f.Compile()) })
	return f.code.Load()
}

// Remaining returns how many rounds of its loops a call that starts now may run in yaegi.
func (f *Function) Remaining() int { return f.Patience - int(f.calls.Load()) }

// cold returns the Code that hands a frame's values to yaegi.
func (f *Function) cold() *Code {
	layout, resultsAt, paramsAt := f.Layout()
	results := ViewsOf(native.Values{Types: f.prototype.Results.Types, Offsets: resultsAt})
	params := ViewsOf(native.Values{Types: slices.Concat(f.prototype.Params.Types, f.captured), Offsets: paramsAt})
	var wipe native.Wipe
	for _, v := range slices.Concat(results, params) {
		wipe.Add(v.offset, v.typ)
	}
	code := f.NewCode(layout, nil, wipe)
	code.guarded = true // yaegi unwinds slowly unless the stack shrinks after each of its calls
	code.Body = func(fr *Frame) {
		if f.calls.Add(1) >= int64(f.Patience) {
			f.hot()
		}
		s := fr.stack
		in := append(make([]reflect.Value, 0, 2+len(params)), reflect.ValueOf(&fr.Site.Line), reflect.ValueOf(s.stop))
		for _, v := range params {
			in = append(in, v.in(unsafe.Pointer(fr)))
		}
		if out := f.Body(in); s.moving == nil {
			results.Set(unsafe.Pointer(fr), out)
		} else {
			s.resume(fr, results)
		}
		if fr.defers != nil {
			fr.defers.cells = nil
		}
	}
	code.Recovered = func(fr *Frame) {
		for i, v := range results {
			if v.in(unsafe.Pointer(fr)).SetZero(); i < len(fr.defers.cells) {
				v.in(unsafe.Pointer(fr)).Set(fr.defers.cells[i].Elem())
			}
		}
		fr.defers.cells = nil
	}
	return code
}

// A move is a call on its way from a loop in yaegi to the same place in the second tier.
// It never goes back.
type move struct {
	to      *Frame
	loop    int
	carried int
}

// Leave begins the move of the running call, from the start of its n-th loop. The code
// in yaegi then gives each carried register to Carry, and returns.
func Leave(loop int) {
	s := currentStack()
	s.moving = &move{to: s.top.code.function.hot().newFrame(s), loop: loop}
}

// Carry takes the address of the next carried register.
func Carry(address any) {
	m := currentStack().moving
	m.to.code.Carry[m.carried](m.to, reflect.ValueOf(address).Elem())
	m.carried++
}

// resume runs the rest of a call that has left yaegi.
func (s *stack) resume(cold *Frame, results Views) {
	hot, loop := s.moving.to, s.moving.loop
	s.moving = nil
	hot.Site, hot.resumes = cold.Site, true
	if hot.defers, cold.defers = cold.defers, nil; hot.defers != nil {
		hot.defers.cells = nil
	}
	hot.caller, hot.depth, s.top = cold, cold.depth, hot
	hot.guard(hot.code.Loops[loop])
	for _, v := range results {
		v.in(unsafe.Pointer(cold)).Set(v.in(unsafe.Pointer(hot)))
	}
	hot.drop()
}
