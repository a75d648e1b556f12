package rt

import (
	"os"
	"reflect"
	"sync/atomic"
)

// The functions here let the second tier remember, for each dynamic type, what the Ops on
// interfaces work out each time.

var epoch atomic.Int64

// Epoch changes whenever a method or a dynamic form does.
func Epoch() int64 { return epoch.Load() }

// DependsOnValue reports whether values of a type may enter or leave an interface as
// another type, as the standard files do.
func DependsOnValue(t reflect.Type) bool {
	return t == reflect.TypeFor[*os.File]() || t == reflect.TypeFor[standardFile]()
}

// Identity returns the same value for all the dynamic forms that one type has had.
func Identity(dynamic reflect.Type) any {
	if t := describe(dynamic); t != nil {
		return t
	}
	return dynamic
}

// MethodOf returns the function that Invoke reaches in this Epoch, with the receiver first,
// and whether it takes what the dynamic value points to. It returns the zero Value where
// Invoke has more to do than to call it.
func MethodOf(dynamic reflect.Type, sig Signature) (fn reflect.Value, indirect bool) {
	t, viaPointer := owner(dynamic)
	if t == nil {
		if dynamic != reflect.TypeOf(dynamic) {
			fn, _ = CompiledMethod(dynamic, sig.Name, withReceiver(dynamic, sig.Type.Static())) // Invoke reports the error
		}
		return fn, false
	}
	if m := t.method(sig.Name); m != nil && m.Type == sig.Type && m.Op != nil && (viaPointer || m.OnValue) {
		return m.Func, viaPointer && m.OnValue
	}
	return fn, false
}
