package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
)

// MatMul returns the matrix product of t [..., m, k] and u [..., k, n], whose leading
// axes broadcast. A vector counts as a row on the left and as a column on the right, and
// the result lacks that axis. The dtypes must be equal.
func (t *Tensor) MatMul(u *Tensor) *Tensor { return matMul("MatMul", t, u) }

// Inlined into another package, it would put its list of inputs on the heap.
//
//go:noinline
func matMul(name string, t, u *Tensor) *Tensor { return engine.Run(name, product{}, t, u) }

// A product is a batch of matrix products.
type product struct {
	leftRank, rightRank int
	byColumns           bool // the right one is a transposed matrix, whose gradient is best laid out likewise
}

// matrices views a vector as a row on the left, and as a column on the right.
func matrices(a, b *engine.Value) (left, right devices.View) {
	left, right = a.View, b.View
	if a.Rank == 1 {
		restride(&left, []int{1, a.Shape[0]})
	}
	if b.Rank == 1 {
		restride(&right, []int{b.Shape[0], 1})
	}
	return left, right
}

func (*product) Cast() engine.Casting { return engine.Narrowed }

func (op *product) Shape(c *engine.Call) {
	a, b := c.In(0), c.In(1)
	refuse := func(why string, args ...any) {
		c.Fail(ErrShape, "cannot multiply %v by %v: "+why, append([]any{engine.Dims(a.Dims()), engine.Dims(b.Dims())}, args...)...)
	}
	if a.Rank == 0 || b.Rank == 0 {
		refuse("a scalar is no matrix; use Mul")
	}
	if k, other := a.Shape[a.Rank-1], b.Shape[max(b.Rank-2, 0)]; k != other {
		refuse("the inner sizes %d and %d differ", k, other)
	}
	var out engine.Meta
	if !out.Broadcast(a.Shape[:max(a.Rank-2, 0)]) || !out.Broadcast(b.Shape[:max(b.Rank-2, 0)]) {
		refuse("the leading axes do not broadcast")
	}
	if a.DType != b.DType {
		c.Fail(ErrDType, "cannot multiply %v %v by %v %v: the dtypes differ; convert one with As", a.DType, engine.Dims(a.Dims()), b.DType, engine.Dims(b.Dims()))
	}
	if a.DType == devices.Bool {
		c.Fail(ErrDType, "cannot multiply bool matrices; convert them with As")
	}
	shape := out.Dims()
	if a.Rank > 1 {
		shape = append(shape, a.Shape[a.Rank-2])
	}
	if b.Rank > 1 {
		shape = append(shape, b.Shape[b.Rank-1])
	}
	*op = product{a.Rank, b.Rank, b.Rank == 2 && b.Strides[0] == 1 && b.Strides[1] > 1}
	c.Result(c.Device(a, b), a.DType, shape...)
}

func (*product) Kernel(c *engine.Call, d devices.Device) error {
	left, right := matrices(c.In(0), c.In(1))
	out := c.Out(0).Meta()
	out.Rank = max(left.Rank, right.Rank) - 2
	m, k, n := left.Shape[left.Rank-2], left.Shape[left.Rank-1], right.Shape[right.Rank-1]
	rows := out.Len() * m
	dst := devices.Dense(c.Out(0).Mem, out.DType, append(out.Dims(), m, n)...)
	// A batch times one matrix is a single, taller product, where the layout allows.
	if right.Rank == 2 && left.Rank > 2 && restride(&left, []int{rows, k}) {
		restride(&dst, []int{rows, n})
	}
	return d.MatMul(dst, left, right)
}

func (*product) Save(c *engine.Call) {
	c.Save(c.In(0).If(c.In(1).Tracked()), c.In(1).If(c.In(0).Tracked()))
}

func (op *product) Gradient(b backward) {
	g := b.Grad(0)
	if op.rightRank == 1 {
		g = g.Unsqueeze(-1)
	}
	if op.leftRank == 1 {
		g = g.Unsqueeze(-2)
	}
	if b.Needs(0) {
		right := b.In(1)
		if op.rightRank == 1 {
			right = right.Unsqueeze(1)
		}
		b.Set(0, g.MatMul(right.T()))
	}
	if !b.Needs(1) {
		return
	}
	left := b.In(0)
	switch {
	case op.leftRank == 1:
		left = left.Unsqueeze(0)
	case op.leftRank > 2 && op.rightRank <= 2: // one product sums over the whole batch
		left, g = left.Flatten(0, -2), g.Flatten(0, -2)
	}
	switch {
	case op.rightRank == 1:
		b.Set(1, g.T().MatMul(left))
	case op.byColumns:
		b.Set(1, g.T().MatMul(left).T())
	default:
		b.Set(1, left.T().MatMul(g))
	}
}

// Dot returns the inner product of two vectors.
func (t *Tensor) Dot(u *Tensor) *Tensor {
	needVectors("Dot", t, u)
	return matMul("Dot", t, u)
}

// Outer returns the matrix of all products of the elements of two vectors.
func (t *Tensor) Outer(u *Tensor) *Tensor {
	needVectors("Outer", t, u)
	return Scoped(func() *Tensor {
		return elementwise.Apply[Tensor]("Outer", devices.Mul, t.Unsqueeze(1).operand(), u.operand())
	})
}

func needVectors(op string, t, u *Tensor) {
	if t.meta(op).Rank != 1 || u.meta(op).Rank != 1 {
		engine.Fail(op, ErrShape, "the operands must be vectors, and have shapes %v and %v", t.Shape(), u.Shape())
	}
}

// Trace returns the sum of the main diagonal of the last two axes.
func (t *Tensor) Trace() *Tensor {
	m := t.meta("Trace")
	needMatrix("Trace", m.Dims())
	return Scoped(func() *Tensor { return t.Diagonal(0).Sum(-1) })
}
