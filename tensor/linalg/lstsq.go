package linalg

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// LstSq returns the x that brings a.MatMul(x) closest to b, in least squares, and the shortest
// such x if the columns of a are not independent: see [MatrixRank]. The matrix a is
// [..., m, n], and b is as in [Solve].
func LstSq(a, b *tensor.Tensor) *tensor.Tensor {
	const op = "LstSq"
	return single(op, func(in []ten) ten {
		return forColumns(op, in[0], in[1], func(wide, b ten, _ []int) ten { return pinv(op, wide, cutoff(a)).MatMul(b) })
	}, a, b)
}

// PInv returns the Moore-Penrose pseudo-inverse [..., n, m] of a [..., m, n]. It takes the
// singular values that [MatrixRank] does not count as zero.
func PInv(a *tensor.Tensor) *tensor.Tensor {
	return single("PInv", func(in []ten) ten { return pinv("PInv", in[0], cutoff(a)) }, a)
}

// MatrixRank returns the Int64 number of singular values that stand out from rounding. Those
// are above the greatest times 2⁻⁵² times the longer side, as in PyTorch. For Float32 they must
// also be above the greatest times 2⁻²³ times the shorter side, where PyTorch takes the longer.
func MatrixRank(a *tensor.Tensor) *tensor.Tensor {
	return single("MatrixRank", func(in []ten) ten {
		return significant(engine.Run("MatrixRank", singularValues{}, tall(in[0].Detach())), cutoff(a)).Sum(-1)
	}, a)
}

// cutoff allows for the rounding of a's elements, and for that of the work in Float64.
func cutoff(a ten) float64 {
	m, n := float64(a.Dim(-2)), float64(a.Dim(-1))
	if a.DType() == tensor.Float32 {
		return max(0x1p-23*min(m, n), dense.Epsilon*max(m, n))
	}
	return dense.Epsilon * max(m, n)
}

func significant(s ten, cutoff float64) ten {
	return s.Gt(s.Slice(-1, 0, min(1, s.Dim(-1))).Mul(cutoff))
}

func pinv(op string, a ten, cutoff float64) ten {
	upright := tall(a)
	p := engine.Run(op, pseudoInverse{cutoff}, upright)
	if upright != a {
		return p.T()
	}
	return p
}

// pseudoInverse takes a matrix that has no more columns than rows. It has a gradient of its
// own, which unlike that of the SVD is finite where singular values tie.
type pseudoInverse struct{ Cutoff float64 }

func (*pseudoInverse) Shape(c *engine.Call) {
	m, n := sides(c)
	declare(c, n, m)
}

func (p *pseudoInverse) Kernel(c *engine.Call, _ devices.Device) error {
	reserve(c, 10)
	a, inverse := spare(c, 0), result(c, 0)
	return each(c, func(i int) error { return dense.PInv(a.matrix(i), inverse.matrix(i), p.Cutoff) })
}

func (*pseudoInverse) Save(c *engine.Call) { c.Save(c.In(0), c.Out(0)) }

// Gradient is that of Golub and Pereyra (1973), grouped so that no product is m by m.
func (*pseudoInverse) Gradient(b backward) {
	a, p, g := b.In(0), b.Out(0), b.Grad(0)
	outward, pg := g.T().MatMul(p.MatMul(p.T())), p.MatMul(g.T())
	inward := pg.Sub(pg.MatMul(p.MatMul(a))).Sub(pg.T())
	b.Set(0, p.T().MatMul(inward).Add(outward).Sub(a.MatMul(p.MatMul(outward))))
}
