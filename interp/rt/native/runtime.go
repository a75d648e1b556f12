package native

import (
	"reflect"
	"unsafe"
)

// A Type is the runtime's own description of a type.
type Type struct{ p unsafe.Pointer }

// An Interface is the layout of an interface value. Its Type is the dynamic type
// where the interface has no methods, and otherwise a table that implies it.
type Interface struct{ Type, Data unsafe.Pointer }

// A Slice is the layout of a slice. A string has the same first two fields.
type Slice struct {
	Data     unsafe.Pointer
	Len, Cap int
}

// TypeOf returns the Type of t, or the zero Type for nil.
func TypeOf(t reflect.Type) Type { return Type{(*Interface)(unsafe.Pointer(&t)).Data} }

// New returns the address of a new zero value.
func (t Type) New() unsafe.Pointer { return newObject(t.p) }

// NewArray returns the address of n new zero values.
func (t Type) NewArray(n int) unsafe.Pointer { return newArray(t.p, n) }

// Move copies a value.
func (t Type) Move(to, from unsafe.Pointer) { typedmemmove(t.p, to, from) }

// Clear zeroes a value.
func (t Type) Clear(at unsafe.Pointer) { typedmemclr(t.p, at) }

// MoveAll is the built-in copy, for slices of a type that has pointers.
func (t Type) MoveAll(to, from Slice) int {
	return typedslicecopy(t.p, to.Data, to.Len, from.Data, from.Len)
}

// Grow returns a longer copy of a slice of t that has no room for more elements. The
// caller sets the new ones.
func (t Type) Grow(s Slice, more int) Slice { return growslice(s.Data, s.Len+more, s.Cap, more, t.p) }

// Hold returns an interface value of the dynamic type t. The data is the value itself
// if the type IsDirect, and otherwise its address.
func (t Type) Hold(data unsafe.Pointer) any {
	return *(*any)(unsafe.Pointer(&Interface{t.p, data}))
}

// IsDirect reports whether an interface holds a value of the type itself, as it does a
// pointer, and not its address.
func IsDirect(t reflect.Type) bool { return t.Size() == Word && HasPointers(t) }

// DataOf returns the second word of an interface value.
func DataOf(v any) unsafe.Pointer { return (*Interface)(unsafe.Pointer(&v)).Data }

// FuncOf returns a func value as the pointer that it is.
func FuncOf(fn reflect.Value) unsafe.Pointer { return DataOf(fn.Interface()) }

// A Viewer gives package reflect the values of one type at any address.
type Viewer struct{ pointer Type }

// ViewerOf returns the Viewer of a type.
func ViewerOf(t reflect.Type) Viewer { return Viewer{TypeOf(reflect.PointerTo(t))} }

// At returns the settable value at an address.
func (v Viewer) At(p unsafe.Pointer) reflect.Value { return reflect.ValueOf(v.pointer.Hold(p)).Elem() }

// A Map reaches into maps of one type. Keys are given by their addresses.
type Map struct {
	typ unsafe.Pointer
	key keyKind
}

// A keyKind says which of the runtime's forms of each function serves a map.
type keyKind uint8

const (
	anyKey keyKind = iota
	key32
	key64
	stringKey
)

// MapOf returns the Map of a map type.
func MapOf(t reflect.Type) Map {
	const largestInline = 128 // larger elements are stored apart, which only the general forms expect
	m := Map{typ: TypeOf(t).p}
	switch k := t.Key().Kind(); {
	case t.Elem().Size() > largestInline:
	case k == reflect.String:
		m.key = stringKey
	case isPlainMemory(t.Key()) && t.Key().Size() == 4:
		m.key = key32
	case isPlainMemory(t.Key()) && t.Key().Size() == 8:
		m.key = key64
	}
	return m
}

// isPlainMemory reports whether a type is integers with no gaps, so that values are
// equal if their bits are.
func isPlainMemory(t reflect.Type) bool {
	var size uintptr
	if t.Size() <= Word {
		eachScalar(t, 0, func(s scalar) {
			if s.class == integer {
				size += s.size
			}
		})
	}
	return size == t.Size()
}

// Find returns the address of a key's element, which must only be read.
func (t Map) Find(m, key unsafe.Pointer) (element unsafe.Pointer, found bool) {
	switch t.key {
	case key32:
		return mapaccess32(t.typ, m, *(*uint32)(key))
	case key64:
		return mapaccess64(t.typ, m, *(*uint64)(key))
	case stringKey:
		return mapaccessString(t.typ, m, *(*string)(key))
	}
	return mapaccess(t.typ, m, key)
}

// Assign returns the address of a key's element, which it adds if need be.
func (t Map) Assign(m, key unsafe.Pointer) (element unsafe.Pointer) {
	switch t.key {
	case key32:
		return mapassign32(t.typ, m, *(*uint32)(key))
	case key64:
		return mapassign64(t.typ, m, *(*uint64)(key))
	case stringKey:
		return mapassignString(t.typ, m, *(*string)(key))
	}
	return mapassign(t.typ, m, key)
}

// Delete removes a key.
func (t Map) Delete(m, key unsafe.Pointer) { mapdelete(t.typ, m, key) }

// TrySend sends the value at an address, unless that would wait.
func TrySend(channel, value unsafe.Pointer) (sent bool) { return chansend(channel, value, true) }

// TryReceive receives into an address, unless that would wait.
func TryReceive(channel, value unsafe.Pointer) (done, ok bool) { return chanrecv(channel, true, value) }

// The Go project keeps these reachable, with their signatures, for packages like this one.

//go:linkname newObject reflect.unsafe_New
func newObject(t unsafe.Pointer) unsafe.Pointer

//go:linkname newArray reflect.unsafe_NewArray
func newArray(t unsafe.Pointer, n int) unsafe.Pointer

//go:linkname typedmemmove reflect.typedmemmove
func typedmemmove(t, to, from unsafe.Pointer)

//go:linkname typedmemclr reflect.typedmemclr
func typedmemclr(t, at unsafe.Pointer)

//go:linkname typedslicecopy runtime.typedslicecopy
func typedslicecopy(t, to unsafe.Pointer, toLen int, from unsafe.Pointer, fromLen int) int

//go:linkname growslice runtime.growslice
func growslice(old unsafe.Pointer, newLen, oldCap, more int, t unsafe.Pointer) Slice

//go:linkname mapaccess runtime.mapaccess2
func mapaccess(t, m, key unsafe.Pointer) (unsafe.Pointer, bool)

//go:linkname mapaccess32 runtime.mapaccess2_fast32
func mapaccess32(t, m unsafe.Pointer, key uint32) (unsafe.Pointer, bool)

//go:linkname mapaccess64 runtime.mapaccess2_fast64
func mapaccess64(t, m unsafe.Pointer, key uint64) (unsafe.Pointer, bool)

//go:linkname mapaccessString runtime.mapaccess2_faststr
func mapaccessString(t, m unsafe.Pointer, key string) (unsafe.Pointer, bool)

//go:linkname mapassign runtime.mapassign
func mapassign(t, m, key unsafe.Pointer) unsafe.Pointer

//go:linkname mapassign32 runtime.mapassign_fast32
func mapassign32(t, m unsafe.Pointer, key uint32) unsafe.Pointer

//go:linkname mapassign64 runtime.mapassign_fast64
func mapassign64(t, m unsafe.Pointer, key uint64) unsafe.Pointer

//go:linkname mapassignString runtime.mapassign_faststr
func mapassignString(t, m unsafe.Pointer, key string) unsafe.Pointer

//go:linkname mapdelete runtime.mapdelete
func mapdelete(t, m, key unsafe.Pointer)

//go:linkname chansend reflect.chansend0
func chansend(channel, value unsafe.Pointer, noWait bool) bool

//go:linkname chanrecv reflect.chanrecv
func chanrecv(channel unsafe.Pointer, noWait bool, value unsafe.Pointer) (bool, bool)
