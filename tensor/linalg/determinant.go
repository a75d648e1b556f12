package linalg

import (
	"errors"
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// Det returns the determinant of each square matrix. Its gradient is right for a singular one too.
func Det(a *tensor.Tensor) *tensor.Tensor {
	return single("Det", func(in []ten) ten { return engine.Run("Det", determinant{}, in[0]) }, a)
}

// SLogDet returns the sign of each determinant and the logarithm of its magnitude, which does
// not overflow as Det does. A zero determinant gives 0 and -Inf, and its gradient is an [ErrSingular].
func SLogDet(a *tensor.Tensor) (sign, log *tensor.Tensor) {
	out := onHost("SLogDet", func(in []ten) []ten { return engine.RunAll("SLogDet", logDeterminant{}, in[0]) }, a)
	return out[0], out[1]
}

// determinants calls f with each determinant, as fraction * 2^exponent.
func determinants(c *engine.Call, f func(i int, fraction float64, exponent int)) error {
	a := spare(c, 0)
	for i := 0; a.data == nil && i < c.Out(0).Len(); i++ {
		f(i, 1, 0)
	}
	return each(c, func(i int) error {
		fraction, exponent := dense.Det(a.matrix(i))
		f(i, fraction, exponent)
		return nil
	})
}

type determinant struct{}

func (*determinant) Shape(c *engine.Call) {
	checkSquare(c.Name, c.In(0).Dims())
	declare(c)
}

func (*determinant) Kernel(c *engine.Call, _ devices.Device) error {
	det := result(c, 0).data
	return determinants(c, func(i int, fraction float64, exponent int) { det[i] = math.Ldexp(fraction, exponent) })
}

func (*determinant) Save(c *engine.Call) { c.Save(c.In(0), c.Out(0)) }

func (*determinant) Gradient(b backward) {
	b.Set(0, cofactors(b.Name(), b.In(0), b.Out(0)).Mul(b.Grad(0).Unsqueeze(-1).Unsqueeze(-1)))
}

// cofactors comes from the inverse, or from the SVD if there is none.
func cofactors(op string, a, det ten) (y ten) {
	defer func() {
		failure := recover()
		if err, _ := failure.(error); errors.Is(err, ErrSingular) {
			usv := svd(op, a)
			u, s, vh := usv[0], usv[1], usv[2]
			others := tensor.Where(eye(s.Dim(-1)).Eq(1), 1, s.Unsqueeze(-2)).Prod(-1)
			sign := engine.Run(op, determinant{}, u.MatMul(vh).Detach()).Sign()
			y = u.Mul(others.Mul(sign.Unsqueeze(-1)).Unsqueeze(-2)).MatMul(vh)
		} else if failure != nil {
			panic(failure)
		}
	}()
	return inverse(op, a).T().Mul(det.Unsqueeze(-1).Unsqueeze(-1))
}

type logDeterminant struct{}

func (*logDeterminant) Shape(c *engine.Call) {
	checkSquare(c.Name, c.In(0).Dims())
	declare(c)
	declare(c)
}

func (*logDeterminant) Kernel(c *engine.Call, _ devices.Device) error {
	sign, log := result(c, 0).data, result(c, 1).data
	return determinants(c, func(i int, fraction float64, exponent int) {
		sign[i], log[i] = fraction, math.Log(math.Abs(fraction))+float64(exponent)*math.Ln2
		if fraction < 0 || fraction > 0 {
			sign[i] = math.Copysign(1, fraction)
		}
	})
}

func (*logDeterminant) Save(c *engine.Call) { c.Save(c.In(0)) }

func (*logDeterminant) Gradient(b backward) {
	if g := b.Grad(1); g != nil {
		b.Set(0, inverse(b.Name(), b.In(0)).T().Mul(g.Unsqueeze(-1).Unsqueeze(-1)))
	} else {
		b.Set(0, tensor.ZerosLike(b.In(0)))
	}
}
