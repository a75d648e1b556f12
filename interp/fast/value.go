package fast

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// An operand is a slot, or else a tree.
type operand[T any] struct {
	at   uintptr
	tree func(*frame) T
}

// get evaluates an operand where a closure has no variant for each kind.
func get[T any](f *frame, at uintptr, tree func(*frame) T) T {
	if tree != nil {
		return tree(f)
	}
	return *(*T)(unsafe.Add(unsafe.Pointer(f), at))
}

// valueOf returns a node as an operand. T is the type of its class or, for memory, of what
// lies at its start.
func valueOf[T any](c *compiler, n *node) operand[T] {
	if p, ok := c.memory(n); ok && p.mode == inFrame {
		return operand[T]{at: p.offset}
	} else if ok {
		return operand[T]{tree: load[T](p, nowhere).(func(*frame) T)}
	}
	return operand[T]{tree: c.compute(n, nowhere).(func(*frame) T)}
}

// memory returns the place that holds a node's value, if there is one.
func (c *compiler) memory(n *node) (p place, ok bool) {
	if n.IsOperand() || n.IsPlace() {
		return c.place(n), true
	}
	if (n.Kind == core.Length || n.Kind == core.Capacity) && n.args[0].Kind != core.Whole {
		if k := n.args[0].Type.Kind(); k == reflect.Slice || k == reflect.String {
			if p, ok = c.memory(n.args[0]); n.Kind == core.Length {
				p.offset += unsafe.Offsetof(native.Slice{}.Len)
			} else {
				p.offset += unsafe.Offsetof(native.Slice{}.Cap)
			}
		}
	}
	return p, ok
}

// compute returns the closure of a node that is not in memory: a tree or, if it has a form
// that puts its value in the slot to, a step.
//
//go:noinline
func (c *compiler) compute(n *node, to uintptr) any {
	switch n.Kind {
	case core.Binary:
		if n.args[1].Kind == core.Zero && n.args[0].Type.Kind() > reflect.Array {
			return equality(n.Op, c.firstWord(n.args[0]), operand[unsafe.Pointer]{at: c.zero(reflect.TypeFor[*byte]())}, to, nil)
		}
		return classOf(n.args[0].Type).binary(c, n, to)
	case core.Unary, core.Convert:
		return classOf(n.args[0].Type).unary(c, n)
	case core.Address:
		return c.place(n.args[0]).address()
	case core.Whole:
		return whole(c.place(n.args[0]), n.args[0].Type.Len())
	case core.New:
		t := native.TypeOf(n.Type.Elem())
		return func(*frame) unsafe.Pointer { return t.New() }
	}
	return c.length(n)
}

// length returns the tree of a len or cap that is not in memory.
//
//go:noinline
func (c *compiler) length(n *node) func(*frame) int {
	switch x := n.args[0]; {
	case x.Type.Kind() == reflect.Map:
		m := valueOf[unsafe.Pointer](c, x)
		return func(f *frame) int {
			p := get(f, m.at, m.tree)
			return len(*(*map[int]int)(unsafe.Pointer(&p)))
		}
	case x.Type.Kind() == reflect.Chan:
		channel, capacity := valueOf[unsafe.Pointer](c, x), n.Kind == core.Capacity
		return func(f *frame) int {
			p := get(f, channel.at, channel.tree)
			if capacity {
				return cap(*(*chan int)(unsafe.Pointer(&p)))
			}
			return len(*(*chan int)(unsafe.Pointer(&p)))
		}
	default: // a computed string, or a whole array
		header := c.header(x).tree
		return func(f *frame) int { return header(f).Len }
	}
}
