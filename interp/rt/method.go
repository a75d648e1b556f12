package rt

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// A Method is a method of a type T that cells declared, or of *T.
type Method struct {
	Type    *Type         // without the receiver
	OnValue bool          // T has it too, and Op takes a T; otherwise Op takes a *T
	Op      Op            // nil once a later declaration has replaced T
	Func    reflect.Value // Op as a func value, if it has one
	Closure *Closure      // of Func, if it has one

	promotion *promotion // set by Promoted
}

// call runs a method on args[0], which is a T or a *T. It looks the method up
// each time, so that old values run the latest definition.
func (t *Type) call(sig Signature, viaPointer bool, args []reflect.Value) []reflect.Value {
	m := t.method(sig.Name)
	if m == nil || m.Type != sig.Type || !viaPointer && !m.OnValue {
		panic(Stale(fmt.Sprintf("%s has no method %s of type %s any more: run the cell that made this value again", t.Text, sig.Name, sig.Type.Text)))
	}
	if m.Op == nil {
		panic(Stale(fmt.Sprintf("this value is stale: %s has changed since it was made; run the cell that made it again", t.Text)))
	}
	if viaPointer && m.OnValue {
		if args[0].IsNil() {
			t.NilReceiver(sig.Name)
		}
		args[0] = args[0].Elem()
	}
	return m.Op(args)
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
