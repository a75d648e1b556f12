package forge

import (
	"encoding/binary"
	"go/token"
	"reflect"
	"sync"
	"unsafe"
)

// header mirrors the start of every runtime type.
type header struct {
	size, ptrBytes    uintptr
	hash              uint32
	flags             uint8
	align, fieldAlign uint8
	kind              uint8
	equal, gcData     uintptr
	name, pointerTo   int32
}

const (
	flagUncommon  = 1 << 0
	flagExtraStar = 1 << 1
	flagNamed     = 1 << 2
)

// uncommon follows the kind's own header in a type that has a name or methods.
type uncommon struct {
	pkgPath         int32
	count, exported uint16
	offset          uint32 // from this struct to the methods
	_               uint32
}

type method struct{ name, signature, viaInterface, direct int32 }

type pointerHeader struct {
	header
	elem unsafe.Pointer
}

type structHeader struct {
	header
	pkgPath *byte
	fields  []field
}

type field struct {
	name *byte
	_    unsafe.Pointer // its type
	_    uintptr        // its offset
}

// words is an interface value. For a reflect.Type, data is the runtime type.
type words struct{ typ, data unsafe.Pointer }

func address(t reflect.Type) unsafe.Pointer { return (*words)(unsafe.Pointer(&t)).data }

func typeAt(p unsafe.Pointer) reflect.Type {
	t := reflect.TypeFor[int]()
	(*words)(unsafe.Pointer(&t)).data = p
	return t
}

// addReflectOff gives a pointer the 32-bit handle by which types refer to names,
// types and code. The Go project keeps it reachable for packages like this one.
//
//go:linkname addReflectOff reflect.addReflectOff
func addReflectOff(p unsafe.Pointer) int32

// encodeName returns a name in the runtime's encoding.
func encodeName(name, tag string, embedded bool) *byte {
	b := []byte{0}
	if token.IsExported(name) {
		b[0] |= 1 << 0
	}
	if embedded {
		b[0] |= 1 << 3
	}
	b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
	if tag != "" {
		b[0] |= 1 << 1
		b = append(binary.AppendUvarint(b, uint64(len(tag))), tag...)
	}
	return &b[0]
}

var nameHandles sync.Map // string to int32: a handle lasts for ever, and names recur

func nameHandle(name string) int32 {
	handle, ok := nameHandles.Load(name)
	if !ok {
		handle = addReflectOff(unsafe.Pointer(encodeName(name, "", false)))
		nameHandles.Store(name, handle)
	}
	return handle.(int32)
}

// probeMap has a known number of methods, by which its uncommon part is found.
type probeMap map[int]int

func (probeMap) A() {}
func (probeMap) B() {}
func (probeMap) C() {}

// mapHeaderSize is measured, since the header of a map changes with Go's maps.
var mapHeaderSize = sync.OnceValue(func() uintptr {
	p := address(reflect.TypeFor[probeMap]())
	for size := unsafe.Sizeof(header{}); size < 256; size += 8 {
		if u := (*uncommon)(unsafe.Add(p, size)); u.count == 3 && u.exported == 3 && u.offset == uint32(unsafe.Sizeof(*u)) {
			return size
		}
	}
	panic("the header of a map type has an unknown layout")
})

// headerSize returns where the uncommon part of a type of this kind begins.
func headerSize(k reflect.Kind) uintptr {
	const base, word = unsafe.Sizeof(header{}), unsafe.Sizeof(uintptr(0))
	switch k {
	case reflect.Pointer, reflect.Slice, reflect.Func:
		return base + word
	case reflect.Chan:
		return base + 2*word
	case reflect.Array:
		return base + 3*word
	case reflect.Struct, reflect.Interface:
		return base + 4*word
	case reflect.Map:
		return mapHeaderSize()
	}
	return base
}
