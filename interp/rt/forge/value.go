package forge

import (
	"reflect"
	"runtime"
	"unsafe"
)

// Retype returns v's bits under another type, which must have the same layout
// and be no interface.
func Retype(v any, t reflect.Type) any {
	(*words)(unsafe.Pointer(&v)).typ = address(t)
	return v
}

// IsWord reports whether an interface holds a value of the type itself. It points to
// any other.
func IsWord(t reflect.Type) bool {
	h := (*header)(address(t))
	return h.size == unsafe.Sizeof(uintptr(0)) && h.ptrBytes == h.size
}

// Boxed returns where an interface keeps a value that is no word.
func Boxed(v any) unsafe.Pointer { return (*words)(unsafe.Pointer(&v)).data }

// SameLayout reports whether values of a and b, and all that they lead to, can
// stand for each other in memory and in calls.
func SameLayout(a, b reflect.Type) bool { return layouts{}.same(a, b) }

// layouts holds the pairs under comparison, which are taken to be equal.
type layouts map[[2]reflect.Type]bool

func (seen layouts) same(a, b reflect.Type) bool {
	if a == b || seen[[2]reflect.Type{a, b}] {
		return true
	}
	if a.Kind() != b.Kind() || a.Size() != b.Size() {
		return false
	}
	seen[[2]reflect.Type{a, b}] = true
	each := func(n, m int, x, y func(int) reflect.Type) bool {
		for i := range n {
			if n != m || !seen.same(x(i), y(i)) {
				return false
			}
		}
		return n == m
	}
	switch a.Kind() {
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		return seen.same(a.Elem(), b.Elem())
	case reflect.Map:
		return seen.same(a.Key(), b.Key()) && seen.same(a.Elem(), b.Elem())
	case reflect.Interface:
		return a.NumMethod() == 0 && b.NumMethod() == 0
	case reflect.Func:
		return each(a.NumIn(), b.NumIn(), a.In, b.In) && each(a.NumOut(), b.NumOut(), a.Out, b.Out)
	case reflect.Struct:
		return each(a.NumField(), b.NumField(),
			func(i int) reflect.Type { return a.Field(i).Type }, func(i int) reflect.Type { return b.Field(i).Type })
	}
	return true
}

// Unwrap returns the function from which reflect.MakeFunc made fn. Calling it
// skips two conversions of the arguments. For any other fn it returns fn.Call.
func Unwrap(fn reflect.Value) func([]reflect.Value) []reflect.Value {
	type made struct {
		code, stack, size, registers uintptr
		typ                          unsafe.Pointer
		body                         func([]reflect.Value) []reflect.Value
	}
	if fn.Pointer() == reflect.MakeFunc(reflect.TypeFor[func()](), nil).Pointer() {
		f := fn.Interface()
		if m := (*made)((*words)(unsafe.Pointer(&f)).data); m.typ == address(fn.Type()) {
			return m.body
		}
	}
	return fn.Call
}

// AssertionError returns the runtime's own error for a failed type assertion.
// The concrete type is nil when the operand was.
func AssertionError(operand, concrete, asserted reflect.Type, missingMethod string) runtime.Error {
	type mirror struct {
		operand, concrete, asserted unsafe.Pointer
		missingMethod               string
	}
	return (*runtime.TypeAssertionError)(unsafe.Pointer(&mirror{address(operand), address(concrete), address(asserted), missingMethod}))
}
