package native

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

const (
	// Word is the size of a pointer, and the alignment of each value in a record.
	Word = 8
	// bulkSize is the size above which a value is handled whole, not word by word.
	bulkSize = 32 * Word
)

// A Layout gives values their offsets in a record. The zero Layout is empty.
type Layout struct {
	size  uintptr
	parts []part
}

// A part is a pointer of a record, or a large value that holds some.
type part struct {
	at   uintptr
	bulk reflect.Type // nil for a pointer
}

// Add makes room for a value, and returns its offset.
func (l *Layout) Add(t reflect.Type) uintptr {
	at := l.size
	l.parts, l.size = appendParts(l.parts, at, t), at+wholeWords(t.Size())
	return at
}

// AddAll is Add for several values.
func (l *Layout) AddAll(types []reflect.Type) []uintptr {
	offsets := make([]uintptr, len(types))
	for i, t := range types {
		offsets[i] = l.Add(t)
	}
	return offsets
}

func wholeWords(size uintptr) uintptr { return (size + Word - 1) &^ (Word - 1) }

func appendParts(parts []part, at uintptr, t reflect.Type) []part {
	switch {
	case !HasPointers(t):
	case t.Size() > bulkSize:
		parts = append(parts, part{at, t})
	default:
		eachScalar(t, at, func(s scalar) {
			if s.class == pointer {
				parts = append(parts, part{at: s.at})
			}
		})
	}
	return parts
}

// HasPointers reports whether the collector scans values of the type.
func HasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && HasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if HasPointers(t.Field(i).Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Array
}

// A scalar is a piece of a value that fits one register.
type scalar struct {
	at, size uintptr
	class    class
}

type class uint8

const (
	integer class = iota
	pointer
	float
)

// eachScalar visits the scalars of a value that lies at an offset, in order.
func eachScalar(t reflect.Type, at uintptr, visit func(scalar)) {
	words := func(classes ...class) {
		for i, c := range classes {
			visit(scalar{at + uintptr(i)*Word, Word, c})
		}
	}
	switch size := t.Size(); t.Kind() {
	case reflect.Array:
		for i := 0; i < t.Len() && size > 0; i++ {
			eachScalar(t.Elem(), at+uintptr(i)*t.Elem().Size(), visit)
		}
	case reflect.Struct:
		for i := range t.NumField() {
			eachScalar(t.Field(i).Type, at+t.Field(i).Offset, visit)
		}
	case reflect.Float32, reflect.Float64:
		visit(scalar{at, size, float})
	case reflect.Complex64, reflect.Complex128:
		visit(scalar{at, size / 2, float})
		visit(scalar{at + size/2, size / 2, float})
	case reflect.Chan, reflect.Func, reflect.Map, reflect.Pointer, reflect.UnsafePointer:
		words(pointer)
	case reflect.Interface:
		words(pointer, pointer)
	case reflect.String:
		words(pointer, integer)
	case reflect.Slice:
		words(pointer, integer, integer)
	default:
		visit(scalar{at, size, integer})
	}
}

// recordTypes has one type for each pattern of pointers, since types live for ever.
var recordTypes sync.Map

// Type returns the type of the records.
func (l *Layout) Type() Type {
	key := fmt.Appendf(nil, "%x", l.size)
	for _, p := range l.parts {
		if key = fmt.Appendf(key, " %x", p.at); p.bulk != nil {
			key = fmt.Appendf(key, ":%p", p.bulk)
		}
	}
	t, ok := recordTypes.Load(string(key))
	if !ok {
		t, _ = recordTypes.LoadOrStore(string(key), l.build())
	}
	return TypeOf(t.(reflect.Type))
}

func (l *Layout) build() reflect.Type {
	var (
		fields []reflect.StructField
		end    uintptr
	)
	add := func(t reflect.Type) {
		fields, end = append(fields, reflect.StructField{Name: fmt.Sprint("F", len(fields)), Type: t}), end+t.Size()
	}
	padTo := func(at uintptr) {
		if at > end {
			add(reflect.ArrayOf(int(at-end)/Word, reflect.TypeFor[uint64]()))
		}
	}
	for _, p := range l.parts {
		if padTo(p.at); p.bulk != nil {
			add(p.bulk)
		} else {
			add(reflect.TypeFor[unsafe.Pointer]())
		}
	}
	padTo(l.size + Word) // so that the address of an empty last value is inside the record
	return reflect.StructOf(fields)
}
