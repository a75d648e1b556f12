package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Zeros is [Zeros] in this dtype, as in tensor.Int64.Zeros(3).
func (d DType) Zeros(shape ...int) *Tensor { return d.full("Zeros", 0, shape) }

// Ones is [Ones] in this dtype.
func (d DType) Ones(shape ...int) *Tensor { return d.full("Ones", 1, shape) }

// Full is [Full] in this dtype. Float64 keeps all the digits of v.
func (d DType) Full(v float64, shape ...int) *Tensor { return d.full("Full", v, shape) }

func (d DType) full(op string, v float64, shape []int) *Tensor {
	return engine.Fill[Tensor](op, engine.Default(), d.check(op), engine.Float(v), shape)
}

// Eye is [Eye] in this dtype.
func (d DType) Eye(n int) *Tensor {
	return engine.Uploaded[Tensor]("Eye", engine.Default(), d.check("Eye"), []int{n, n}, func(c *engine.Call, out *engine.Value) {
		c.CopyTo(out.Dev, out.View, devices.Scalar(0))
		c.CopyTo(out.Dev, diagonal(out.View, 0, 0, 1), devices.Scalar(1))
	})
}

// Linspace is [Linspace] in this float dtype. Each number is computed in Float64.
func (d DType) Linspace(lo, hi float64, n int) *Tensor {
	const op = "Linspace"
	if d.float(op) == devices.Float64 {
		return linspace[float64](op, devices.Float64, lo, hi, n)
	}
	t := linspace[float32](op, devices.Float32, lo, hi, n)
	if d == Float32 {
		return t
	}
	defer t.Release()
	return t.As(d)
}

func linspace[E float32 | float64](op string, dtype devices.DType, lo, hi float64, n int) *Tensor {
	step := (hi - lo) / float64(max(n-1, 1))
	return generate(op, engine.Default(), dtype, []int{n}, func(dst []E, first int) {
		for k := range dst {
			if i := first + k; i > 0 && 2*i >= n { // counting back from hi makes the halves mirror each other
				dst[k] = E(hi - float64(n-1-i)*step)
			} else {
				dst[k] = E(lo + float64(i)*step)
			}
		}
	})
}

// Rand is [Rand] in this float dtype. Float64 has random digits all the way.
func (d DType) Rand(shape ...int) *Tensor {
	return DefaultGenerator().draw("Rand", devices.Uniform, engine.Default(), d.float("Rand"), shape)
}

// Randn is [Randn] in this float dtype.
func (d DType) Randn(shape ...int) *Tensor {
	return DefaultGenerator().draw("Randn", devices.Normal, engine.Default(), d.float("Randn"), shape)
}

func (d DType) float(op string) devices.DType {
	if !d.check(op).IsFloat() {
		engine.Fail(op, ErrDType, "the dtype must be a float, not %v; Arange and RandInt make integers", d)
	}
	return devices.DType(d)
}
