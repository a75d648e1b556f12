package fast

import (
	"reflect"

	"github.com/gradbook/gradbook/interp/core"
)

type integers[T integer] struct{ plain[T] }

func (integers[T]) binary(c *compiler, n *node, to uintptr) any {
	x := valueOf[T](c, n.args[0])
	if n.Op == "<<" || n.Op == ">>" {
		return shift(n.Op, x, c.integer(n.args[1]), to, nil)
	}
	switch y := valueOf[T](c, n.args[1]); n.Op {
	case "+", "-", "*", core.Min, core.Max:
		return arithmetic(n.Op, x, y, to, nil)
	case "/", "%", "&", "|", "^", "&^":
		return integerArithmetic(n.Op, x, y, to, failureOf(n.check))
	default:
		return compare(n.Op, x, y)
	}
}

//go:noinline
func (integers[T]) unary(c *compiler, n *node) any {
	x := valueOf[T](c, n.args[0])
	if n.Op == "^" {
		return func(f *frame) T { return ^get(f, x.at, x.tree) }
	}
	return negateOrConvert(n, x)
}

type floats[T float] struct{ plain[T] }

func (floats[T]) binary(c *compiler, n *node, to uintptr) any {
	switch x, y := valueOf[T](c, n.args[0]), valueOf[T](c, n.args[1]); {
	case n.Op.Compares():
		return compare(n.Op, x, y)
	case n.Op == "/":
		return division(n.Op, x, y, to, nil)
	default:
		return arithmetic(n.Op, x, y, to, nil)
	}
}

func (floats[T]) unary(c *compiler, n *node) any { return negateOrConvert(n, valueOf[T](c, n.args[0])) }

//go:noinline
func negateOrConvert[T realNumber](n *node, x operand[T]) any {
	if n.Kind == core.Unary {
		return func(f *frame) T { return -get(f, x.at, x.tree) }
	}
	switch n.Type.Kind() {
	case reflect.Int8:
		return convert[int8](x)
	case reflect.Int16:
		return convert[int16](x)
	case reflect.Int32:
		return convert[int32](x)
	case reflect.Int, reflect.Int64:
		return convert[int](x)
	case reflect.Uint8:
		return convert[uint8](x)
	case reflect.Uint16:
		return convert[uint16](x)
	case reflect.Uint32:
		return convert[uint32](x)
	case reflect.Float32:
		return convert[float32](x)
	case reflect.Float64:
		return convert[float64](x)
	}
	return convert[uint](x)
}

//go:noinline
func convert[To, From realNumber](x operand[From]) func(*frame) To {
	at, tree := x.at, x.tree
	if tree == nil {
		return func(f *frame) To { return To(*slot[From](f, at)) }
	}
	return func(f *frame) To { return To(tree(f)) }
}

type complexes[T complex64 | complex128] struct{ plain[T] }

//go:noinline
func (complexes[T]) binary(c *compiler, n *node, to uintptr) any {
	x, y := valueOf[T](c, n.args[0]), valueOf[T](c, n.args[1])
	switch n.Op {
	case "+":
		return func(f *frame) T { return get(f, x.at, x.tree) + get(f, y.at, y.tree) }
	case "-":
		return func(f *frame) T { return get(f, x.at, x.tree) - get(f, y.at, y.tree) }
	case "*":
		return func(f *frame) T { return get(f, x.at, x.tree) * get(f, y.at, y.tree) }
	case "/":
		return func(f *frame) T { return get(f, x.at, x.tree) / get(f, y.at, y.tree) }
	}
	return equality(n.Op, x, y, to, nil)
}

//go:noinline
func (complexes[T]) unary(c *compiler, n *node) any {
	switch x := valueOf[T](c, n.args[0]); {
	case n.Kind == core.Unary:
		return func(f *frame) T { return -get(f, x.at, x.tree) }
	case n.Type.Kind() == reflect.Complex64:
		return func(f *frame) complex64 { return complex64(get(f, x.at, x.tree)) }
	default:
		return func(f *frame) complex128 { return complex128(get(f, x.at, x.tree)) }
	}
}

// complexPart returns the step of real, imag or complex, which only move the two floats.
func (c *compiler) complexPart(s *core.Statement) step {
	to, part := c.register(s.Defines[0]), s.Operation.Results[0]
	half := func(to, from uintptr) step {
		move := moverOf(part)
		return func(f *frame) { move(addressIn(f, to), addressIn(f, from)) }
	}
	switch s.Operation.Name {
	case core.Real:
		return half(to, c.slotOf(s.Args[0]))
	case core.Imag:
		return half(to, c.slotOf(s.Args[0])+part.Size())
	}
	part = s.Args[0].Type
	return inOrder([]step{half(to, c.slotOf(s.Args[0])), half(to+part.Size(), c.slotOf(s.Args[1]))})
}
