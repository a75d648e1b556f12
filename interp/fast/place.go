package fast

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A place is how to reach some memory. All but the frame's own is checked at each access,
// whether or not the core's check has been absorbed: that costs next to nothing.
type place struct {
	mode   mode
	offset uintptr
	fail   *failure

	cell    *unsafe.Pointer // viaVariable
	pointer operand[unsafe.Pointer]
	slice   operand[native.Slice]
	index   operand[int]
	stride  uintptr
}

type mode uint8

const (
	inFrame mode = iota
	viaVariable
	viaPointer
	inSlice // or string
)

func isArray(t reflect.Type) bool { return t.Kind() == reflect.Array }

// isSlot reports whether a node is an operand, or a field of one or of a local.
func (c *compiler) isSlot(n *node) bool {
	switch n.Kind {
	case core.Field:
		return c.isSlot(n.args[0])
	case core.Deref:
		return n.args[0].Kind == core.Read && c.local[n.args[0].Reg]
	}
	return n.IsOperand()
}

// place returns the place of an operand, or of a node that stands for memory.
func (c *compiler) place(n *node) place {
	if n.IsOperand() {
		return place{offset: c.slotOf(n.Expr)}
	}
	switch base := n.args[0]; {
	case n.Kind == core.Field:
		p := c.place(base)
		p.offset += base.Type.Field(n.Field).Offset
		return p
	case n.Kind == core.Index && isArray(base.Type):
		return c.arrayElement(n)
	case n.Kind == core.Index:
		return place{mode: inSlice, slice: c.header(base), index: valueOf[int](c, n.args[1]), stride: n.Type.Size(), fail: failureOf(n.check)}
	case base.Kind == core.Read && c.local[base.Reg]:
		return place{offset: c.register(base.Reg)}
	case base.Kind == core.Deref && base.args[0].Kind == core.Constant:
		return place{mode: viaVariable, cell: (*unsafe.Pointer)(base.args[0].Value.UnsafePointer()), fail: failureOf(n.check)}
	default:
		return place{mode: viaPointer, pointer: valueOf[unsafe.Pointer](c, base), fail: failureOf(n.check)}
	}
}

// header returns a slice or a string as a slice. The capacity of a string is not to be read.
//
//go:noinline
func (c *compiler) header(n *node) operand[native.Slice] {
	if n.Type.Kind() == reflect.Slice {
		return valueOf[native.Slice](c, n)
	}
	text := valueOf[string](c, n)
	if text.tree == nil {
		return operand[native.Slice]{at: text.at}
	}
	return operand[native.Slice]{tree: func(f *frame) native.Slice {
		s := text.tree(f)
		return native.Slice{Data: unsafe.Pointer(unsafe.StringData(s)), Len: len(s)}
	}}
}

func (c *compiler) arrayElement(n *node) place {
	array, length, stride := c.place(n.args[0]), n.args[0].Type.Len(), n.Type.Size()
	if i := n.args[1]; i.Kind == core.Constant && n.check == nil && uint64(i.Value.Int()) < uint64(length) {
		array.offset += uintptr(i.Value.Int()) * stride
		return array
	}
	p := place{mode: inSlice, index: valueOf[int](c, n.args[1]), stride: stride, fail: failureOf(n.check)}
	p.slice.tree = whole(array, length)
	return p
}

// whole returns the slice of an array.
//
//go:noinline
func whole(array place, length int) func(*frame) native.Slice {
	offset, address := array.offset, array.address()
	if array.mode == inFrame {
		return func(f *frame) native.Slice { return native.Slice{Data: addressIn(f, offset), Len: length, Cap: length} }
	}
	return func(f *frame) native.Slice { return native.Slice{Data: address(f), Len: length, Cap: length} }
}

//go:noinline
func (p place) address() func(*frame) unsafe.Pointer {
	if offset := p.offset; p.mode == inFrame {
		return func(f *frame) unsafe.Pointer { return addressIn(f, offset) }
	}
	return addressOf(p)
}
