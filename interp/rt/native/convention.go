package native

import (
	"reflect"
	"unsafe"
)

// Values lists the parameters or the results of a call, and where a record has them.
type Values struct {
	Types   []reflect.Type
	Offsets []uintptr
}

// Elsewhere is the offset of a value that the record does not hold.
const Elsewhere = ^uintptr(0)

// A call's words lie in one area: the integer registers, the floating-point registers,
// and from stackStart on what is passed on the stack.
const floatStart = integerRegisters * Word

// A piece is some bytes of a value: where the record has them, and where the area does.
type piece struct {
	record, area, size uintptr
}

// A passing says how the parameters, or the results, of a call travel.
type passing struct {
	scalars, pointers []piece
	integers, floats  uintptr // the registers taken
	stack             uintptr // the end of the bytes taken
}

// pass applies Go's calling convention. Results follow the parameters on the stack.
func pass(values Values, stack uintptr) (p passing) {
	p.stack = stack
	for i, t := range values.Types {
		before := p
		if t.Size() == 0 || !p.inRegisters(t, values.Offsets[i]) {
			p = before
			p.onStack(t, values.Offsets[i])
		}
	}
	p.stack = wholeWords(p.stack)
	return p
}

func (p *passing) add(offset uintptr, s scalar, area uintptr) {
	switch {
	case offset == Elsewhere:
	case s.class == pointer:
		p.pointers = append(p.pointers, piece{offset + s.at, area, Word})
	default:
		p.scalars = append(p.scalars, piece{offset + s.at, area, s.size})
	}
}

func (p *passing) inRegisters(t reflect.Type, offset uintptr) bool {
	if hasLongArray(t) {
		return false
	}
	eachScalar(t, 0, func(s scalar) {
		if s.class == float {
			p.add(offset, s, floatStart+p.floats*Word)
			p.floats++
		} else {
			p.add(offset, s, p.integers*Word)
			p.integers++
		}
	})
	return p.integers <= integerRegisters && p.floats <= floatRegisters
}

func hasLongArray(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 1 || t.Len() == 1 && hasLongArray(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasLongArray(t.Field(i).Type) {
				return true
			}
		}
	}
	return false
}

func (p *passing) onStack(t reflect.Type, offset uintptr) {
	align := uintptr(t.Align())
	start := (p.stack + align - 1) &^ (align - 1)
	p.stack = start + t.Size()
	switch {
	case t.Size() == 0:
	case !HasPointers(t):
		p.add(offset, scalar{size: t.Size()}, stackStart+start)
	case t.Size() > maxPointers*bulkSize: // too many to list, and so too many for a Callback
		p.pointers = append(p.pointers, make([]piece, maxPointers+1)...)
	default:
		eachScalar(t, 0, func(s scalar) { p.add(offset, s, stackStart+start+s.at) })
	}
}

// copyBytes copies a piece that holds no pointer.
func copyBytes(to, from unsafe.Pointer, size uintptr) {
	switch size {
	case Word:
		*(*[Word]byte)(to) = *(*[Word]byte)(from)
	case 1:
		*(*byte)(to) = *(*byte)(from)
	default:
		copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(from), size))
	}
}
