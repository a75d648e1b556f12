package rt

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/forge"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// An entry is the func value by which compiled callers reach a method of notebook code.
// It lives for ever, so it forgets its route, which holds code, when the methods change.
type entry struct {
	callback   native.Callback
	prototype  *Prototype
	owner      *Type
	sig        Signature
	viaPointer bool
	op         Op // the long way, which reports each problem
	latest     atomic.Pointer[route]
}

// A route is the short way from an entry to its method, while the type has one table.
type route struct {
	table      *map[string]*Method
	closure    *Closure // nil if there is no short way
	convention *native.Convention
	receiver   *native.Copy // if the method takes what the caller points to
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
	e := &entry{callback: native.NewCallback(p.convention, serveMethod), prototype: p, owner: t, sig: sig, viaPointer: viaPointer, op: thawed(op)}
	t.routed = append(t.routed, e)
	return mustEntry(reflect.ValueOf(native.TypeOf(p.typ).Hold(unsafe.Pointer(e))))
}

func serveMethod(cb *native.Callback, call *native.Call) {
	e := (*entry)(unsafe.Pointer(cb))
	r, s := e.latest.Load(), notebookStack()
	if table := e.owner.methods.Load(); r == nil || r.table != table {
		r = e.findRoute(table)
		e.latest.Store(r)
	}
	switch {
	case r.closure == nil || s == nil || isFreezer() || r.receiver != nil && call.First() == nil:
		e.prototype.serve(call, e.op)
	case r.receiver == nil:
		s.push(r.closure).serve(call, r.convention, 0)
	default:
		fr := s.push(r.closure)
		r.receiver.Do(unsafe.Pointer(fr), call.First())
		fr.serve(call, r.convention, 1)
	}
}

func (e *entry) findRoute(table *map[string]*Method) *route {
	r := &route{table: table}
	if table == nil {
		return r
	}
	switch m := (*table)[e.sig.Name]; {
	case m == nil || m.Type != e.sig.Type || m.Closure == nil:
	case m.OnValue != e.viaPointer:
		r.closure, r.convention = m.Closure, m.Closure.prototype.convention
	case m.OnValue:
		r.closure, r.convention, r.receiver = m.Closure, m.Closure.prototype.butReceiver(), m.Closure.prototype.Receiver()
	}
	return r
}

// setTable replaces the methods. The universe is locked.
func (t *Type) setTable(table *map[string]*Method) {
	t.methods.Store(table)
	for _, e := range t.routed {
		e.latest.Store(nil)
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
