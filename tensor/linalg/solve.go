package linalg

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// Solve returns the x for which a.MatMul(x) is b. The matrix a is [..., n, n], and b is
// [..., n, k], or a vector: [n], or one for each matrix of a. The batches broadcast. A matrix
// that is singular, or is so but for rounding, is an [ErrSingular].
func Solve(a, b *tensor.Tensor) *tensor.Tensor { return solveAs("Solve", solving{}, a, b) }

// SolveLower is Solve for the lower triangle of a, such as a Cholesky factor. It ignores the rest.
func SolveLower(a, b *tensor.Tensor) *tensor.Tensor {
	return solveAs("SolveLower", solving{lower}, a, b)
}

// SolveUpper is Solve for the upper triangle of a. It ignores the rest.
func SolveUpper(a, b *tensor.Tensor) *tensor.Tensor {
	return solveAs("SolveUpper", solving{upper}, a, b)
}

// Inv returns the inverse of each square matrix. A singular one is an [ErrSingular].
func Inv(a *tensor.Tensor) *tensor.Tensor {
	return single("Inv", func(in []ten) ten { return inverse("Inv", in[0]) }, a)
}

func inverse(op string, a ten) ten {
	return engine.Run(op, solving{}, a, eye(checkSquare(op, a.Shape())).BroadcastTo(a.Shape()...))
}

func solveAs(op string, s solving, a, b ten) ten {
	return single(op, func(in []ten) ten {
		n := checkSquare(op, a.Shape())
		return forColumns(op, in[0], in[1], func(a, b ten, batch []int) ten {
			if a.Rank() == 2 && b.Rank() > 2 && b.Len() > 0 { // one factoring serves the whole batch
				columns := b.MoveAxis(-2, 0)
				return engine.Run(op, s, a, columns.Flatten(1)).Reshape(columns.Shape()...).MoveAxis(0, -2)
			}
			return engine.Run(op, s, a.BroadcastTo(append(batch, n, n)...), b.BroadcastTo(append(batch, n, b.Dim(-1))...))
		})
	}, a, b)
}

// forColumns calls f with b as matrices that fit a, and the shape to which their batches
// broadcast. If b was vectors, so is the result.
func forColumns(op string, a, b ten, f func(a, b ten, batch []int) ten) ten {
	given := b.Shape()
	vectors := len(given) == 1 || slices.Equal(given, a.Shape()[:a.Rank()-1])
	if vectors {
		b = b.Unsqueeze(-1)
	}
	var batch engine.Meta
	if b.Rank() < 2 || b.Dim(-2) != a.Dim(-2) || !batch.Broadcast(batchOf(a.Shape())) || !batch.Broadcast(batchOf(b.Shape())) {
		engine.Fail(op, tensor.ErrShape, "the matrix has shape %v, so the right side must be [%d] or [... %d k] with a batch that broadcasts, but has shape %v",
			a.Shape(), a.Dim(-2), a.Dim(-2), given)
	}
	x := f(a, b, slices.Clip(batch.Dims()))
	if vectors {
		return x.Squeeze(-1)
	}
	return x
}

// A part says which elements of a matrix count. Negating it gives the part of the transpose.
type part int

const (
	lower part = iota - 1
	whole
	upper
)

// solving takes a and b with one batch.
type solving struct{ Part part }

func (*solving) Shape(c *engine.Call) { declare(c, c.In(1).Dims()[c.In(1).Rank-2:]...) }

func (s *solving) Kernel(c *engine.Call, _ devices.Device) error {
	c.CopyTo(c.Out(0).Dev, c.Out(0).View, c.In(1).View)
	a, x := spare(c, 0), result(c, 0)
	if x.data == nil {
		return nil
	}
	return each(c, func(i int) error {
		if s.Part == whole {
			return dense.Solve(a.matrix(i), x.matrix(i))
		}
		return dense.SolveTriangular(a.matrix(i), x.matrix(i), s.Part == upper)
	})
}

func (*solving) Save(c *engine.Call) { c.Save(c.In(0), c.Out(0)) }

func (s *solving) Gradient(b backward) {
	db := engine.Run(b.Name(), solving{-s.Part}, b.In(0).T(), b.Grad(0))
	if b.Set(1, db); !b.Needs(0) {
		return
	}
	switch da := db.MatMul(b.Out(0).T()).Neg(); s.Part {
	case whole:
		b.Set(0, da)
	case lower:
		b.Set(0, da.Tril(0))
	case upper:
		b.Set(0, da.Triu(0))
	}
}
