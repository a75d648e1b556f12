package rt

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/forge"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// An entry is the func value by which compiled callers reach a method of notebook code.
// It lives for ever, so it looks the method up each time and holds no code.
type entry struct {
	callback   native.Callback
	prototype  *Prototype
	owner      *Type
	sig        Signature
	viaPointer bool
	op         Op // the long way, which reports each problem
}

// newEntry returns the entry point of a method. The universe is locked.
func newEntry(t *Type, sig Signature, viaPointer bool) forge.Entry {
	receiver := buildLocked(t, false)
	op := func(args []reflect.Value) []reflect.Value { return t.call(sig, false, args) }
	if pointer := reflect.PointerTo(receiver); viaPointer {
		// Any pointer will do in the entry's own type, of which reflect keeps each for ever.
		receiver, op = reflect.TypeFor[*byte](), func(args []reflect.Value) []reflect.Value {
			args[0] = retype(args[0], pointer)
			return t.call(sig, true, args)
		}
	}
	p := PrototypeOf(withReceiver(receiver, buildLocked(sig.Type, false)))
	if p.convention == nil {
		return entryOf(receiver, sig, op)
	}
	e := &entry{native.NewCallback(p.convention, serveMethod), p, t, sig, viaPointer, thawed(op)}
	return mustEntry(reflect.ValueOf(native.TypeOf(p.typ).Hold(unsafe.Pointer(e))))
}

func serveMethod(cb *native.Callback, call *native.Call) {
	e := (*entry)(unsafe.Pointer(cb))
	m, s := e.owner.method(e.sig.Name), notebookStack()
	var c *Closure
	if m != nil && m.Type == e.sig.Type && s != nil && !isFreezer() {
		c = m.Closure
	}
	switch {
	case c != nil && m.OnValue != e.viaPointer:
		c.serve(s, call)
	case c != nil && m.OnValue && call.First() != nil:
		fr, p := s.push(c), c.prototype
		native.TypeOf(p.Params.Types[0]).Move(unsafe.Add(unsafe.Pointer(fr), p.Params.Offsets[0]), call.First())
		fr.serve(call, p.butReceiver(), 1)
	default:
		e.prototype.serve(call, e.op)
	}
}

// entryOf returns an entry point for an Op that takes the receiver first.
func entryOf(receiver reflect.Type, sig Signature, op Op) forge.Entry {
	return mustEntry(reflect.MakeFunc(withReceiver(receiver, buildLocked(sig.Type, false)), thawed(op)))
}

func thawed(op Op) Op {
	return func(args []reflect.Value) (out []reflect.Value) {
		Thawed(func() { out = op(args) })
		return out
	}
}

func mustEntry(fn reflect.Value) forge.Entry {
	entry, err := forge.NewEntry(fn)
	if err != nil {
		panic(err)
	}
	return entry
}
