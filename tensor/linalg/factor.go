package linalg

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// Cholesky returns the lower triangle l for which l.MatMul(l.T()) is a. It takes a to be
// symmetric, and reads only its lower triangle. One that is not positive definite is an
// [ErrIndefinite].
func Cholesky(a *tensor.Tensor) *tensor.Tensor {
	return single("Cholesky", func(in []ten) ten { return engine.Run("Cholesky", cholesky{}, in[0].T()).T() }, a)
}

// cholesky works on upper triangles, whose rows lie in order in memory.
type cholesky struct{}

func (*cholesky) Shape(c *engine.Call) {
	n := checkSquare(c.Name, c.In(0).Dims())
	declare(c, n, n)
}

func (*cholesky) Kernel(c *engine.Call, _ devices.Device) error {
	c.CopyTo(c.Out(0).Dev, c.Out(0).View, c.In(0).View)
	u := result(c, 0)
	return each(c, func(i int) error { return dense.Cholesky(u.matrix(i)) })
}

func (*cholesky) Save(c *engine.Call) { c.Save(c.Out(0)) }

// Gradient is symmetric, as in PyTorch.
func (*cholesky) Gradient(b backward) {
	u := b.Out(0)
	half := engine.Run(b.Name(), solving{upper}, u, mirrored(b.Grad(0).MatMul(u.T())))
	b.Set(0, engine.Run(b.Name(), solving{upper}, u, half.T()).Mul(0.5))
}

// mirrored returns the symmetric matrix that has x's upper triangle.
func mirrored(x ten) ten { return x.Triu(0).Add(x.Triu(1).T()) }

// QR returns q [..., m, k] with orthonormal columns and the upper triangle r [..., k, n], whose
// product is a. The size k is the lesser of m and n. The gradient needs a's first k columns to be
// independent.
func QR(a *tensor.Tensor) (q, r *tensor.Tensor) {
	out := onHost("QR", func(in []ten) []ten { return engine.RunAll("QR", qr{}, in[0]) }, a)
	return out[0], out[1]
}

type qr struct{}

func (*qr) Shape(c *engine.Call) {
	m, n := sides(c)
	declare(c, m, min(m, n))
	declare(c, min(m, n), n)
}

func (*qr) Kernel(c *engine.Call, _ devices.Device) error {
	a, q, r := spare(c, 0), result(c, 0), result(c, 1)
	return each(c, func(i int) error {
		dense.QR(a.matrix(i), q.matrix(i), r.matrix(i))
		return nil
	})
}

func (*qr) Save(c *engine.Call) { c.Save(c.Out(0), c.Out(1)) }

func (*qr) Gradient(b backward) {
	q, r, dq, dr := b.Out(0), b.Out(1), gradOrZeros(b, 0), gradOrZeros(b, 1)
	x, k, n := dr.MatMul(r.T()).Sub(q.T().MatMul(dq)), r.Dim(-2), r.Dim(-1)
	if k == n {
		b.Set(0, overTransposed(b.Name(), q.MatMul(mirrored(x)).Add(dq), r))
		return
	}
	leading := overTransposed(b.Name(), q.MatMul(skew(x.T()).Tril(0)), r.Slice(-1, 0, k))
	b.Set(0, leading.Pad(-1, 0, n-k, 0).Add(q.MatMul(dr)))
}

// overTransposed returns x times the inverse of an upper triangle's transpose.
func overTransposed(op string, x, triangle ten) ten {
	return engine.Run(op, solving{upper}, triangle, x.T()).T()
}

func skew(x ten) ten { return x.Sub(x.T()) }

func gradOrZeros(b backward, i int) ten {
	if g := b.Grad(i); g != nil {
		return g
	}
	return tensor.ZerosLike(b.Out(i))
}
