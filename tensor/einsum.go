package tensor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
)

// Einsum sums products of the operands, as an equation in Einstein's notation says.
//
// Each letter names an axis, and letters that are missing after "->" are summed over:
// "ij,jk->ik" multiplies matrices, "ii->i" takes a diagonal, and "...i,...i->..." takes
// the inner products of two batches. With no "->", the result has the letters that occur
// once, in alphabetical order. The operands are multiplied from left to right.
func Einsum(equation string, operands ...*Tensor) *Tensor {
	e := einsum{equation: equation, sizes: map[byte]int{}}
	for _, t := range operands {
		m := t.meta("Einsum")
		e.shapes = append(e.shapes, engine.Dims(m.Dims()))
	}
	e.parse()
	return Scoped(func() *Tensor {
		dtype := operands[0].meta("Einsum").DType
		for _, t := range operands {
			dtype = devices.Promote(dtype, t.meta("Einsum").DType)
		}
		var product term
		for i, t := range operands {
			later := strings.Join(e.inputs[i+1:], "") + e.output
			next := e.simplify(term{t.As(DType(dtype)), e.inputs[i]}, later+product.labels)
			if i == 0 {
				product = next
			} else {
				product = e.multiply(product.sumExcept(later+next.labels), next, later)
			}
		}
		return e.arrange(product.sumExcept(e.output), e.output)
	})
}

// An einsum is a parsed equation. The axes under "..." get the labels 1, 2 and so on,
// counted from the last.
type einsum struct {
	equation string
	shapes   [][]int
	inputs   []string
	output   string
	sizes    map[byte]int
}

// A term is a tensor with a label for each axis.
type term struct {
	t      *Tensor
	labels string
}

func (e *einsum) fail(kind error, format string, args ...any) {
	shapes := fmt.Sprint(e.shapes)
	engine.Fail("Einsum", kind, "%q on %s: %s", e.equation, shapes[1:len(shapes)-1], fmt.Sprintf(format, args...))
}

func (e *einsum) parse() {
	left, right, explicit := strings.Cut(strings.ReplaceAll(e.equation, " ", ""), "->")
	if e.inputs = strings.Split(left, ","); len(e.inputs) != len(e.shapes) {
		e.fail(ErrArgument, "the equation has %d operands, and the call has %d", len(e.inputs), len(e.shapes))
	}
	batch := 0
	for i, shape := range e.shapes {
		extra := len(shape) - len(strings.Replace(e.inputs[i], "...", "", 1))
		if e.inputs[i] = e.expand(e.inputs[i], extra); len(e.inputs[i]) != len(shape) {
			e.fail(ErrShape, "operand %d has %d axes and %d letters", i, len(shape), len(e.inputs[i]))
		}
		batch = max(batch, extra)
		for axis, size := range shape {
			label := e.inputs[i][axis]
			known, seen := e.sizes[label]
			if size != shape[strings.IndexByte(e.inputs[i], label)] || seen && known != size && known != 1 && size != 1 {
				e.fail(ErrShape, "axis %d of operand %d has size %d, and an earlier one of that name has %d", axis, i, size, known)
			}
			if !seen || size != 1 {
				e.sizes[label] = size
			}
		}
	}
	if !explicit {
		once := slices.DeleteFunc([]byte(left), func(c byte) bool { return c < 'A' || strings.Count(left, string(c)) > 1 })
		slices.Sort(once)
		right = "..." + string(once)
	}
	e.output = e.expand(right, batch)
	for i, label := range []byte(e.output) {
		if _, ok := e.sizes[label]; !ok || strings.IndexByte(e.output, label) != i {
			e.fail(ErrArgument, "%q is repeated in the result, or is in no operand", label)
		}
	}
}

// expand checks the letters, and puts n labels in place of "...".
func (e *einsum) expand(letters string, n int) string {
	before, after, dotted := strings.Cut(letters, "...")
	for _, c := range before + after {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
			e.fail(ErrArgument, "%q is not a letter", c)
		}
	}
	for ; dotted && n > 0; n-- {
		before += string(rune(n))
	}
	return before + after
}

// simplify takes the diagonals of repeated labels, stretches the axes of size 1, and
// sums over the labels that are not needed.
func (e *einsum) simplify(x term, needed string) term {
	for axis := len(x.labels) - 1; axis > 0; axis-- {
		if first := strings.IndexByte(x.labels, x.labels[axis]); first < axis {
			x.t = engine.Narrow("Einsum", x.t, func(v devices.View) devices.View { return diagonal(v, 0, first, axis) })
			x.labels = x.labels[:axis] + x.labels[axis+1:]
		}
	}
	x.t = x.t.BroadcastTo(e.shapeOf(x.labels)...)
	return x.sumExcept(needed)
}

func (x term) sumExcept(needed string) term {
	var axes []int
	for axis := range len(x.labels) {
		if strings.IndexByte(needed, x.labels[axis]) < 0 {
			axes = append(axes, axis)
		}
	}
	if axes == nil {
		return x
	}
	return term{x.t.Sum(axes...).As(x.t.DType()), among(x.labels, needed, true)}
}

// among returns the labels that are in a set, or those that are not.
func among(labels, set string, in bool) string {
	return string(slices.DeleteFunc([]byte(labels), func(c byte) bool { return strings.IndexByte(set, c) >= 0 != in }))
}

func (e *einsum) shapeOf(labels string) []int {
	shape := make([]int, len(labels))
	for i := range shape {
		shape[i] = e.sizes[labels[i]]
	}
	return shape
}

// arrange puts the axes of x in the order of the labels.
func (e *einsum) arrange(x term, labels string) *Tensor {
	axes := make([]int, len(labels))
	for i := range axes {
		axes[i] = strings.IndexByte(x.labels, labels[i])
	}
	return x.t.permute("Einsum", axes)
}

// multiply makes one batched matrix product of two terms.
func (e *einsum) multiply(a, b term, needed string) term {
	shared := among(a.labels, b.labels, true)
	batch, inner := among(shared, needed, true), among(shared, needed, false)
	rows, columns := among(a.labels, shared, false), among(b.labels, shared, false)
	matrices := func(x term, first, second string) *Tensor {
		size := func(labels string) int { return engine.Elements("Einsum", e.shapeOf(labels)) }
		return e.arrange(x, batch+first+second).Reshape(size(batch), size(first), size(second))
	}
	left, right, labels := matrices(a, rows, inner), matrices(b, inner, columns), batch+rows+columns
	if inner == "" {
		return term{elementwise.Apply[Tensor]("Einsum", devices.Mul, left.operand(), right.operand()).reshape("Einsum", e.shapeOf(labels)), labels}
	}
	return term{matMul("Einsum", left, right).reshape("Einsum", e.shapeOf(labels)), labels}
}
