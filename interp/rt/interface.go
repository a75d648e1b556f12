package rt

import (
	"reflect"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// Box returns the value v of type t as an interface would hold it.
func (t *Type) Box(v reflect.Value) any {
	if t.Kind == reflect.Interface {
		return unbox(v)
	}
	return forge.Retype(v.Interface(), t.Dynamic())
}

// unbox returns what the interface value v holds, in its latest dynamic form.
func unbox(v reflect.Value) any {
	x := v.Interface()
	if file, ok := x.(standardFile); ok {
		return file.File
	}
	if t := describe(reflect.TypeOf(x)); t != nil {
		return forge.Retype(x, t.Dynamic())
	}
	return x
}

// hold returns x as a value of the interface type t.
func (t *Type) hold(x any) reflect.Value {
	if !t.opaque() {
		return reflect.ValueOf(&x).Elem()
	}
	v := reflect.New(t.Compiled).Elem()
	if x != nil {
		v.Set(reflect.ValueOf(redirect(x)))
	}
	return v
}

// MakeInterface returns an Op that converts a value of any type to an interface.
func MakeInterface(from, to *Type) Op {
	return func(args []reflect.Value) []reflect.Value { return results(to.hold(from.Box(args[0]))) }
}

// Retype returns an Op that converts between two types of one layout.
func Retype(from, to *Type) (Op, error) {
	op := func(args []reflect.Value) []reflect.Value { return results(retype(args[0], to.Static())) }
	return op, fits(from.Static(), to.Static(), "the conversion of "+from.Text+" to "+to.Text)
}

// IsPlain reports whether a value of t can enter an interface as it is.
func (t *Type) IsPlain() bool {
	return !t.Reaches((*Type).isForged) && t.Static() == t.Dynamic() && t.Static() != reflect.TypeOf(stdout)
}

// Assert returns the Op of a type assertion.
func Assert(from, to *Type, commaOk bool) Op {
	var satisfies atomic.Pointer[reflect.Type] // the last compiled type that did
	return func(args []reflect.Value) []reflect.Value {
		x := unbox(args[0])
		dynamic, lacks := reflect.TypeOf(x), ""
		var v reflect.Value
		switch last := satisfies.Load(); {
		case x == nil:
		case to.Kind != reflect.Interface:
			if dynamic == to.Dynamic() {
				v = reflect.ValueOf(forge.Retype(x, to.Static()))
			}
		case last != nil && *last == dynamic:
			v = to.hold(x)
		default:
			if lacks = missing(dynamic, to); lacks == "" {
				v = to.hold(x)
				if t, _ := owner(dynamic); t == nil {
					satisfies.Store(&dynamic)
				}
			}
		}
		switch ok := v.IsValid(); {
		case ok && commaOk:
			return results(v, reflect.ValueOf(true))
		case ok:
			return results(v)
		case commaOk:
			return results(reflect.Zero(to.Static()), reflect.ValueOf(false))
		case to.Kind == reflect.Interface:
			panic(forge.AssertionError(nil, dynamic, to.Dynamic(), lacks))
		}
		panic(forge.AssertionError(from.Dynamic(), dynamic, to.Dynamic(), ""))
	}
}

// Equal returns the Op of == on interfaces, structs or arrays, or of != if want
// is false.
func Equal(t *Type, want bool) Op {
	return func(args []reflect.Value) []reflect.Value {
		return results(reflect.ValueOf((t.Box(args[0]) == t.Box(args[1])) == want))
	}
}
