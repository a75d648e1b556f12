package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// MatMul returns the matrix product of t [..., m, k] and u [..., k, n], whose leading
// axes broadcast. A vector counts as a row on the left and as a column on the right, and
// the result lacks that axis. The dtypes must be equal.
func (t *Tensor) MatMul(u *Tensor) *Tensor { return matMul("MatMul", t, u) }

func matMul(name string, t, u *Tensor) *Tensor {
	op := engine.Begin(name)
	defer op.End()
	a, b := op.In(t.core()), op.In(u.core())
	refuse := func(why string, args ...any) {
		op.Fail(ErrShape, "cannot multiply %v by %v: "+why, append([]any{engine.Dims(a.Dims()), engine.Dims(b.Dims())}, args...)...)
	}
	if a.Rank == 0 || b.Rank == 0 {
		refuse("a scalar is no matrix; use Mul")
	}
	left, right := a.View, b.View
	if a.Rank == 1 {
		restride(&left, []int{1, a.Shape[0]})
	}
	if b.Rank == 1 {
		restride(&right, []int{b.Shape[0], 1})
	}
	m, k, n := left.Shape[left.Rank-2], left.Shape[left.Rank-1], right.Shape[right.Rank-1]
	if k != right.Shape[right.Rank-2] {
		refuse("the inner sizes %d and %d differ", k, right.Shape[right.Rank-2])
	}
	var out engine.Meta
	if !out.Broadcast(left.Shape[:left.Rank-2]) || !out.Broadcast(right.Shape[:right.Rank-2]) {
		refuse("the leading axes do not broadcast")
	}
	if a.DType != b.DType {
		op.Fail(ErrDType, "cannot multiply %v %v by %v %v: the dtypes differ; convert one with As", a.DType, engine.Dims(a.Dims()), b.DType, engine.Dims(b.Dims()))
	}
	if a.DType == devices.Bool {
		op.Fail(ErrDType, "cannot multiply bool matrices; convert them with As")
	}

	y := op.New(op.Device(a, b), a.DType, append(out.Dims(), m, n)...)
	dst := y.View
	// A batch times one matrix is a single, taller product, where the layout allows.
	if rows := out.Len() * m; right.Rank == 2 && left.Rank > 2 && restride(&left, []int{rows, k}) {
		restride(&dst, []int{rows, n})
	}
	op.Check(y.Dev.Backend.MatMul(dst, left, right))
	shape := out.Dims()
	if a.Rank > 1 {
		shape = append(shape, m)
	}
	if b.Rank > 1 {
		shape = append(shape, n)
	}
	restride(&y.View, shape)

	op.ShareRule("MatMul")
	op.Save(a.If(b.Tracked()), b.If(a.Tracked()))
	op.SaveInts(a.Rank, b.Rank, byColumns(&b.View))
	return wrap(op.Return(y))
}

// byColumns returns 1 for a transposed matrix, whose gradient is best laid out likewise.
func byColumns(v *devices.View) int {
	if v.Rank == 2 && v.Strides[0] == 1 && v.Strides[1] > 1 {
		return 1
	}
	return 0
}

// Dot returns the inner product of two vectors.
func (t *Tensor) Dot(u *Tensor) *Tensor {
	needVectors("Dot", t, u)
	return matMul("Dot", t, u)
}

// Outer returns the matrix of all products of the elements of two vectors.
func (t *Tensor) Outer(u *Tensor) *Tensor {
	needVectors("Outer", t, u)
	return Scoped(func() *Tensor { return wrap(engine.Map("Outer", devices.Mul, t.Unsqueeze(1).operand(), u.operand())) })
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
