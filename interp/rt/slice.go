package rt

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// MakeSlice returns the Op of make: the length and the capacity.
func MakeSlice(t *Type) Op {
	const maxAlloc = 1 << 48
	typ := t.Static()
	size := typ.Elem().Size()
	valid := func(n int) bool { return n >= 0 && (size == 0 || uintptr(n) <= maxAlloc/size) }
	return func(args []reflect.Value) []reflect.Value {
		length, capacity := integer(args[0]), integer(args[1])
		if !valid(length) {
			panic(runtimeError("makeslice: len out of range"))
		}
		if !valid(capacity) || capacity < length {
			panic(runtimeError("makeslice: cap out of range"))
		}
		reserve(capacity, size)
		return results(reflect.MakeSlice(typ, length, capacity))
	}
}

// Slice returns the Op of a slice expression. After the operand come the bounds
// that are present.
func Slice(result *Type, hasLow, hasHigh, hasMax bool) Op {
	typ := result.Static()
	return func(args []reflect.Value) []reflect.Value {
		x, rest := args[0], args[1:]
		if x.Kind() == reflect.Pointer {
			if x.IsNil() {
				NilPointer()
			}
			x = x.Elem()
		}
		bound := func(present bool, otherwise int) int {
			if present {
				otherwise, rest = integer(rest[0]), rest[1:]
			}
			return otherwise
		}
		low, high := bound(hasLow, 0), bound(hasHigh, x.Len())
		if x.Kind() == reflect.String {
			return results(reflect.ValueOf(x.String()[low:high]))
		}
		// A slice of empty structs checks the bounds in the runtime's words.
		limit, probe := bound(hasMax, x.Cap()), make([]struct{}, x.Len(), x.Cap())
		switch {
		case x.Kind() == reflect.Array && hasMax && limit > x.Len():
			panic(runtimeError(fmt.Sprintf("slice bounds out of range [::%d] with length %d", limit, x.Len())))
		case x.Kind() == reflect.Array && !hasMax && high > x.Len():
			panic(runtimeError(fmt.Sprintf("slice bounds out of range [:%d] with length %d", high, x.Len())))
		case hasMax:
			_ = probe[low:high:limit]
		default:
			_ = probe[low:high]
		}
		return results(retype(x.Slice3(low, high, limit), typ))
	}
}

// ArrayPointer returns the Op that converts a slice to a pointer to an array.
func ArrayPointer(t *Type) Op {
	return func(args []reflect.Value) []reflect.Value {
		if n := args[0].Len(); n < t.Elem.Len {
			panic(runtimeError(fmt.Sprintf("cannot convert slice with length %d to array or pointer to array with length %d", n, t.Elem.Len)))
		}
		return results(retype(reflect.ValueOf(args[0].UnsafePointer()), t.Static()))
	}
}

// Append is the built-in append, of a slice or a string.
func Append(args []reflect.Value) []reflect.Value {
	s, more := args[0], args[1]
	if more.Kind() == reflect.String {
		more = reflect.ValueOf([]byte(more.String()))
	}
	if n := s.Len() + more.Len(); uint(n) > uint(s.Cap()) {
		if room := Room(s.Cap(), n, s.Type().Elem().Size()); room > 0 {
			s = reflect.AppendSlice(reflect.MakeSlice(s.Type(), 0, room), s)
		}
	}
	return results(reflect.AppendSlice(s, more))
}

// Room returns the capacity for a slice that must grow to a length, or 0 to leave that to
// Go. It panics if there is no memory. Go grows a large slice by a quarter, and so touches
// five times its size in fresh pages, which take a loop of appends longer than all else.
func Room(capacity, length int, elementSize uintptr) int {
	const smallest = 64 << 10
	if length < 0 {
		panic(runtimeError("growslice: len out of range"))
	}
	reserve(length+length/4, elementSize)
	if bytes := uintptr(capacity) * elementSize; smallest <= bytes && bytes <= SurelyFits/2 && length <= 2*capacity {
		return 2 * capacity
	}
	return 0
}

// Copy is the built-in copy.
func Copy(args []reflect.Value) []reflect.Value {
	return results(reflect.ValueOf(reflect.Copy(args[0], args[1])))
}

// FieldOffset returns where a field lies in a compiled struct.
func FieldOffset(owner *Type, name string, field *Type) (uintptr, error) {
	f, ok := owner.Compiled.FieldByName(name)
	if !ok || len(f.Index) != 1 {
		return 0, fmt.Errorf("the field %s.%s does not exist on this platform", owner.Text, name)
	}
	return f.Offset, fits(f.Type, field.Static(), owner.Text+"."+name)
}

// Field returns an Op that gives a field of type t of a compiled struct, or its address
// from the struct's address.
func (t *Type) Field(offset uintptr) Op {
	viewer := native.ViewerOf(t.Static())
	return func(args []reflect.Value) []reflect.Value {
		if args[0].Kind() == reflect.Struct {
			return results(viewer.At(unsafe.Add(settable(args[0]).Addr().UnsafePointer(), offset)))
		}
		return results(viewer.At(unsafe.Add(args[0].UnsafePointer(), offset)).Addr())
	}
}
