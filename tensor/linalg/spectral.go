package linalg

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// SVD returns u [..., m, k], the singular values s [..., k], which fall, and vh [..., k, n], for
// which u * diag(s) * vh is a. The size k is the lesser of m and n, as with PyTorch's
// full_matrices=False. The sign of each pair of vectors is arbitrary. The gradient of a vector
// is not finite if another shares its value.
func SVD(a *tensor.Tensor) (u, s, vh *tensor.Tensor) {
	out := onHost("SVD", func(in []ten) []ten { return svd("SVD", in[0]) }, a)
	return out[0], out[1], out[2]
}

// SVDVals returns just the singular values of SVD, which is faster outside a tape.
func SVDVals(a *tensor.Tensor) *tensor.Tensor {
	return single("SVDVals", func(in []ten) ten { return engine.Run("SVDVals", singularValues{}, tall(in[0])) }, a)
}

func tall(a ten) ten {
	if a.Dim(-2) < a.Dim(-1) {
		return a.T()
	}
	return a
}

func svd(op string, a ten) []ten {
	upright := tall(a)
	usv := engine.RunAll(op, decomposition{}, upright)
	if upright == a {
		return usv
	}
	for _, t := range []ten{upright, usv[0], usv[2]} {
		defer t.Release()
	}
	return []ten{usv[2].T(), usv[1], usv[0].T()}
}

// decomposition is the SVD of a matrix that has no more columns than rows.
type decomposition struct{}

func (*decomposition) Shape(c *engine.Call) {
	m, n := sides(c)
	declare(c, m, n)
	declare(c, n)
	declare(c, n, n)
}

func (*decomposition) Kernel(c *engine.Call, _ devices.Device) error {
	reserve(c, 8)
	a, u, s, vh := spare(c, 0), result(c, 0), result(c, 1), result(c, 2)
	return each(c, func(i int) error { return dense.SVD(a.matrix(i), u.matrix(i), s.vector(i), vh.matrix(i)) })
}

func (*decomposition) Save(c *engine.Call) { c.Save(c.Out(0), c.Out(1), c.Out(2)) }

func (*decomposition) Gradient(b backward) {
	u, s, vh, du, dvh := b.Out(0), b.Out(1), b.Out(2), b.Grad(0), b.Grad(2)
	inner, across, down := diagonal(gradOrZeros(b, 1)), s.Unsqueeze(-2), s.Unsqueeze(-1)
	gaps := across.Sub(down).Mul(across.Add(down))
	if du != nil {
		inner = inner.Add(quotient(skew(u.T().MatMul(du)).Mul(across), gaps))
	}
	if dvh != nil {
		inner = inner.Add(quotient(skew(vh.MatMul(dvh.T())).Mul(down), gaps))
	}
	da := u.MatMul(inner)
	if du != nil && u.Dim(-2) > u.Dim(-1) { // the columns can also turn out of their span
		outward := quotient(du, across)
		da = da.Add(outward).Sub(u.MatMul(u.T().MatMul(outward)))
	}
	b.Set(0, da.MatMul(vh))
}

// quotient takes 0/0 as 0, so that ties among vectors that the loss does not use do no harm.
func quotient(x, y ten) ten { return x.Div(tensor.Where(x.Eq(0).And(y.Eq(0)), 1, y)) }

type singularValues struct{}

func (*singularValues) Shape(c *engine.Call) {
	_, n := sides(c)
	declare(c, n)
}

func (*singularValues) Kernel(c *engine.Call, _ devices.Device) error {
	a, s := spare(c, 0), result(c, 0)
	return each(c, func(i int) error { return dense.SVD(a.matrix(i), dense.Matrix{}, s.vector(i), dense.Matrix{}) })
}

func (*singularValues) Save(c *engine.Call) { c.Save(c.In(0)) }

func (*singularValues) Gradient(b backward) {
	usv := svd(b.Name(), b.In(0))
	b.Set(0, usv[0].Mul(b.Grad(0).Unsqueeze(-2)).MatMul(usv[2]))
}

// Eigh returns the eigenvalues [..., n], which rise, and the eigenvectors as the columns of
// [..., n, n]. It takes a to be symmetric, and reads only its lower triangle. The sign of each
// vector is arbitrary, and its gradient is not finite if another shares its value.
func Eigh(a *tensor.Tensor) (values, vectors *tensor.Tensor) {
	out := onHost("Eigh", func(in []ten) []ten { return engine.RunAll("Eigh", eigensystem{}, in[0]) }, a)
	return out[0], out[1]
}

type eigensystem struct{}

func (*eigensystem) Shape(c *engine.Call) {
	n := checkSquare(c.Name, c.In(0).Dims())
	declare(c, n)
	declare(c, n, n)
}

func (*eigensystem) Kernel(c *engine.Call, _ devices.Device) error {
	reserve(c, 8)
	a, values, vectors := spare(c, 0), result(c, 0), result(c, 1)
	return each(c, func(i int) error { return dense.Eigh(a.matrix(i), values.vector(i), vectors.matrix(i)) })
}

func (*eigensystem) Save(c *engine.Call) { c.Save(c.Out(0), c.Out(1)) }

// Gradient is symmetric, as in PyTorch.
func (*eigensystem) Gradient(b backward) {
	values, v, inner := b.Out(0), b.Out(1), diagonal(gradOrZeros(b, 0))
	if dv := b.Grad(1); dv != nil {
		inner = inner.Add(quotient(skew(v.T().MatMul(dv)).Mul(0.5), values.Unsqueeze(-2).Sub(values.Unsqueeze(-1))))
	}
	b.Set(0, v.MatMul(inner).MatMul(v.T()))
}
