package tensor

import (
	"encoding/binary"
	"math"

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
	dtype, step := d.float(op).Arithmetic(), (hi-lo)/float64(max(n-1, 1))
	t := generate(op, engine.Default(), dtype, n, func(b []byte, i int) []byte {
		x := lo + float64(i)*step
		if i > 0 && 2*i >= n { // counting back from hi makes the halves mirror each other
			x = hi - float64(n-1-i)*step
		}
		if d == Float64 {
			return binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
		}
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(x)))
	})
	if DType(dtype) == d {
		return t
	}
	defer t.Release()
	return t.As(d)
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
