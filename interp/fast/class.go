package fast

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt/native"
)

type (
	integer interface {
		int8 | int16 | int32 | int | uint8 | uint16 | uint32 | uint
	}
	float      interface{ float32 | float64 }
	realNumber interface{ integer | float }
	ordered    interface{ realNumber | string }
)

// A class is the closures for the values of all types with one layout and arithmetic.
type class interface {
	assign(c *compiler, to uintptr, value *node) step
	store(c *compiler, at, value *node) step
	binary(c *compiler, n *node, to uintptr) any // as compute
	unary(c *compiler, n *node) any              // or a conversion
	mover() mover
	appendOne(to, from, element uintptr, g *growth) step
}

// A mover copies one value.
type mover = func(to, from unsafe.Pointer)

func moverOf(t reflect.Type) mover { return classOf(t).mover() }

func classOf(t reflect.Type) class {
	switch t.Kind() {
	case reflect.Bool:
		return bools{}
	case reflect.Int8:
		return integers[int8]{}
	case reflect.Int16:
		return integers[int16]{}
	case reflect.Int32:
		return integers[int32]{}
	case reflect.Int, reflect.Int64:
		return integers[int]{}
	case reflect.Uint8:
		return integers[uint8]{}
	case reflect.Uint16:
		return integers[uint16]{}
	case reflect.Uint32:
		return integers[uint32]{}
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		return integers[uint]{}
	case reflect.Float32:
		return floats[float32]{}
	case reflect.Float64:
		return floats[float64]{}
	case reflect.Complex64:
		return complexes[complex64]{}
	case reflect.Complex128:
		return complexes[complex128]{}
	case reflect.String:
		return texts{}
	case reflect.Slice:
		return plain[native.Slice]{}
	case reflect.Interface:
		return plain[native.Interface]{}
	case reflect.Struct, reflect.Array:
		return aggregateClass(t)
	}
	return pointers{}
}

// aggregateClass lets a small struct or array with no pointers travel in registers.
func aggregateClass(t reflect.Type) class {
	if !native.HasPointers(t) {
		switch t.Size() {
		case 1:
			return plain[uint8]{}
		case 2:
			return plain[uint16]{}
		case 4:
			return plain[uint32]{}
		case 8:
			return plain[uint]{}
		case 16:
			return plain[struct{ first, second uint }]{}
		}
	}
	return aggregates{typ: t}
}

// plain is the class of values that closures pass as a T, and that have no operators.
type plain[T any] struct{}

func (plain[T]) binary(*compiler, *node, uintptr) any { return nil }
func (plain[T]) unary(*compiler, *node) any           { return nil }

//go:noinline
func (plain[T]) assign(c *compiler, to uintptr, value *node) step {
	var closure any
	switch p, ok := c.memory(value); {
	case !ok:
		closure = c.compute(value, to)
	case p.mode != inFrame:
		closure = load[T](p, to)
	default:
		from := p.offset
		return func(f *frame) { *slot[T](f, to) = *slot[T](f, from) }
	}
	if tree, ok := closure.(func(*frame) T); ok {
		return func(f *frame) { *slot[T](f, to) = tree(f) }
	}
	return closure.(step)
}

func (class plain[T]) store(c *compiler, at, value *node) step {
	p := c.place(at)
	if p.mode == inFrame {
		return class.assign(c, p.offset, value)
	}
	v := valueOf[T](c, value)
	return store(p, v.at, v.tree)
}

//go:noinline
func (plain[T]) mover() mover { return func(to, from unsafe.Pointer) { *(*T)(to) = *(*T)(from) } }

type pointers struct{ plain[unsafe.Pointer] }

func (pointers) binary(c *compiler, n *node, to uintptr) any {
	return equality(n.Op, valueOf[unsafe.Pointer](c, n.args[0]), valueOf[unsafe.Pointer](c, n.args[1]), to, nil)
}

type bools struct{ plain[bool] }

func (bools) binary(c *compiler, n *node, to uintptr) any {
	return equality(n.Op, valueOf[bool](c, n.args[0]), valueOf[bool](c, n.args[1]), to, nil)
}

//go:noinline
func (bools) unary(c *compiler, n *node) any {
	x := valueOf[bool](c, n.args[0])
	return func(f *frame) bool { return !get(f, x.at, x.tree) }
}

func compare[T ordered](op core.Operator, x, y operand[T]) any {
	if op == "==" || op == "!=" {
		return equality(op, x, y, nowhere, nil)
	}
	return order(op, x, y, nowhere, nil)
}

type texts struct{ plain[string] }

//go:noinline
func (texts) binary(c *compiler, n *node, _ uintptr) any {
	x, y := valueOf[string](c, n.args[0]), valueOf[string](c, n.args[1])
	switch n.Op {
	case "+":
		return func(f *frame) string { return get(f, x.at, x.tree) + get(f, y.at, y.tree) }
	case core.Min:
		return func(f *frame) string { return min(get(f, x.at, x.tree), get(f, y.at, y.tree)) }
	case core.Max:
		return func(f *frame) string { return max(get(f, x.at, x.tree), get(f, y.at, y.tree)) }
	}
	return compare(n.Op, x, y)
}

// aggregates is the class of the other structs and arrays, which are only ever in memory.
type aggregates struct {
	plain[struct{}]
	typ reflect.Type
}

func (a aggregates) assign(c *compiler, to uintptr, value *node) step {
	return a.copy(c, place{offset: to}, value)
}

func (a aggregates) store(c *compiler, at, value *node) step { return a.copy(c, c.place(at), value) }

//go:noinline
func (a aggregates) copy(c *compiler, to place, value *node) step {
	t, move, target, toAt := native.TypeOf(a.typ), a.mover(), to.address(), to.offset
	if value.Kind == core.Zero && a.typ.Size() > largestLocal {
		return func(f *frame) { t.Clear(target(f)) }
	}
	from := c.place(value)
	source, fromAt := from.address(), from.offset
	switch {
	case to.mode == inFrame && from.mode == inFrame:
		return func(f *frame) { move(addressIn(f, toAt), addressIn(f, fromAt)) }
	case to.mode == inFrame:
		return func(f *frame) { move(addressIn(f, toAt), source(f)) }
	}
	return func(f *frame) {
		p := source(f)
		move(target(f), p)
	}
}

//go:noinline
func (a aggregates) mover() mover {
	t, size := native.TypeOf(a.typ), a.typ.Size()
	if native.HasPointers(a.typ) {
		return func(to, from unsafe.Pointer) { t.Move(to, from) }
	}
	return func(to, from unsafe.Pointer) {
		copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(from), size))
	}
}
