package rt

import (
	"fmt"
	"go/token"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// A Method is a method of a type T that cells declared, or of *T.
type Method struct {
	Type    *Type // without the receiver
	OnValue bool  // T has it too, and Op takes a T; otherwise Op takes a *T
	Op      Op

	promotion *promotion // set by Promoted
}

// SetMethods replaces the methods of t. It reports whether dynamic forms went out
// of date by that: Go caches which interfaces a type satisfies, so a type that
// compiled code has seen can never change its method set, and gets a new form.
func (t *Type) SetMethods(methods map[string]*Method) (outdated bool) {
	u := t.universe
	u.mu.Lock()
	defer u.mu.Unlock()
	before := t.exportedMethods()
	t.methods.Store(&methods)
	same := func(a, b *Method) bool {
		return a.Type == b.Type && a.OnValue == b.OnValue && a.promotion == b.promotion
	}
	if t.dynamic.Load() == nil || maps.EqualFunc(before, t.exportedMethods(), same) {
		return false
	}
	next := func(p *Type) []*Type {
		parts := p.parts()
		for _, m := range p.exportedMethods() {
			parts = append(parts, m.Type)
		}
		return parts
	}
	for _, other := range u.types {
		if other.dynamic.Load() != nil && reaches(other, next, func(p *Type) bool { return p == t }, map[*Type]bool{}) {
			other.dynamic.Store(nil)
		}
	}
	return true
}

func (t *Type) method(name string) *Method {
	if table := t.methods.Load(); table != nil {
		return (*table)[name]
	}
	return nil
}

func (t *Type) exportedMethods() map[string]*Method {
	exported := map[string]*Method{}
	if table := t.methods.Load(); table != nil {
		for name, m := range *table {
			if token.IsExported(name) {
				exported[name] = m
			}
		}
	}
	return exported
}

// call runs a method on args[0], which is a T or a *T. It looks the method up
// each time, so that old values run the latest definition.
func (t *Type) call(sig Signature, viaPointer bool, args []reflect.Value) []reflect.Value {
	m := t.method(sig.Name)
	if m == nil || m.Type != sig.Type || !viaPointer && !m.OnValue {
		panic(Stale(fmt.Sprintf("%s has no method %s of type %s any more: run the cell that made this value again", t.Text, sig.Name, sig.Type.Text)))
	}
	if viaPointer && m.OnValue {
		if args[0].IsNil() {
			t.NilReceiver(sig.Name)
		}
		args[0] = args[0].Elem()
	}
	return m.Op(args)
}

// methods returns the table of a dynamic form of t.
func (b builder) methods(t *Type, methods map[string]*Method) (table []forge.Method) {
	for name, m := range methods {
		entries := t.entriesOf(Signature{name, m.Type}, m)
		table = append(table, forge.Method{Name: name, Signature: b.of(m.Type), OnPointer: entries[0], OnValue: entries[1]})
	}
	return table
}

// entriesOf returns the code by which compiled callers reach a method, on a pointer and
// on a value. The universe is locked.
func (t *Type) entriesOf(sig Signature, m *Method) [2]forge.Entry {
	if m.promotion != nil {
		return m.promotion.entries(t, m.OnValue)
	}
	if t.entries == nil {
		t.entries = map[Signature][2]forge.Entry{}
	}
	entries := t.entries[sig]
	if entries[0] == 0 {
		entries[0] = newEntry(t, sig, true)
	}
	if entries[1] == 0 && m.OnValue {
		entries[1] = newEntry(t, sig, false)
	}
	if t.entries[sig] = entries; !m.OnValue {
		entries[1] = 0
	}
	return entries
}

func newEntry(t *Type, sig Signature, viaPointer bool) forge.Entry {
	receiver := buildLocked(t, false)
	if viaPointer {
		receiver = reflect.PointerTo(receiver)
	}
	return entryOf(receiver, sig, func(args []reflect.Value) []reflect.Value { return t.call(sig, viaPointer, args) })
}

// entryOf returns an entry point for an Op that takes the receiver first.
func entryOf(receiver reflect.Type, sig Signature, op Op) forge.Entry {
	typ := withReceiver(receiver, buildLocked(sig.Type, false))
	return mustEntry(reflect.MakeFunc(typ, func(args []reflect.Value) (out []reflect.Value) {
		Thawed(func() { out = op(args) })
		return out
	}))
}

func mustEntry(fn reflect.Value) forge.Entry {
	entry, err := forge.NewEntry(fn)
	if err != nil {
		panic(err)
	}
	return entry
}

func withReceiver(receiver, fn reflect.Type) reflect.Type {
	return reflect.FuncOf(slices.AppendSeq([]reflect.Type{receiver}, fn.Ins()), slices.Collect(fn.Outs()), false)
}

// owner returns the type that holds the methods of a dynamic type, if cells
// declared it, and whether the dynamic type is a pointer to it.
func owner(dynamic reflect.Type) (t *Type, viaPointer bool) {
	if viaPointer = dynamic.Kind() == reflect.Pointer && dynamic.Name() == ""; viaPointer {
		dynamic = dynamic.Elem()
	}
	if t = describe(dynamic); t != nil && t.isForged() {
		return t, viaPointer
	}
	return nil, false
}

// Invoke returns an Op that calls a method of the interface value args[0].
func Invoke(sig Signature) Op {
	var targets sync.Map // dynamic type to Op
	return func(args []reflect.Value) []reflect.Value {
		if args[0].IsNil() {
			NilPointer()
		}
		args[0] = args[0].Elem()
		target, ok := targets.Load(args[0].Type())
		if !ok {
			target = resolve(args[0].Type(), sig)
			targets.Store(args[0].Type(), target)
		}
		return target.(Op)(args)
	}
}

func resolve(dynamic reflect.Type, sig Signature) Op {
	t, viaPointer := owner(dynamic)
	if t == nil {
		fn, err := CompiledMethod(dynamic, sig.Name, withReceiver(dynamic, sig.Type.Static()))
		if err != nil {
			panic(err)
		}
		if dynamic == reflect.TypeOf(dynamic) {
			return reflectMethod(sig.Name, fn.Call)
		}
		return fn.Call
	}
	receiver := t.Static()
	if viaPointer {
		receiver = reflect.PointerTo(receiver)
	}
	return func(args []reflect.Value) []reflect.Value {
		args[0] = retype(args[0], receiver)
		return t.call(sig, viaPointer, args)
	}
}

// missing returns a method of the interface that the dynamic type lacks, or "".
func missing(dynamic reflect.Type, iface *Type) string {
	if iface.opaque() && dynamic.Implements(iface.Compiled) {
		return ""
	}
	t, viaPointer := owner(dynamic)
	for _, need := range iface.Needs {
		if t != nil {
			if m := t.method(need.Name); m == nil || m.Type != need.Type || !viaPointer && !m.OnValue {
				return need.Name
			}
		} else if m, ok := dynamic.MethodByName(need.Name); !ok ||
			reflect.Zero(dynamic).Method(m.Index).Type().String() != need.Type.Dynamic().String() {
			return need.Name
		}
	}
	if iface.opaque() { // it has an unexported method, which no forged type lists
		return iface.Needs[len(iface.Needs)-1].Name
	}
	return ""
}
