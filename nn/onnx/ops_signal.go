package onnx

import (
	"math"

	"github.com/gradbook/gradbook/tensor"
)

// maxTransform bounds a Fourier transform, which is a product with a matrix of this side.
const maxTransform = 4096

func signalOperators() table {
	window := func(coefficients ...float64) operator {
		return operator{"output_datatype=type periodic", func(c *call) (y val) {
			n := c.ints(0)[0]
			angle := c.count(n, 0, 1).As(tensor.Float64).Mul(2 * math.Pi / float64(n-1+c.int("periodic", 1)))
			for k, a := range coefficients {
				y = plus(y, angle.Mul(k).Cos().Mul(a))
			}
			return y.As(c.dtype("output_datatype", tensor.Float32))
		}}
	}
	return table{
		"HannWindow":     window(0.5, -0.5),
		"HammingWindow":  window(25.0/46, -21.0/46),
		"BlackmanWindow": window(0.42, -0.5, 0.08),
		"DFT": formula("axis inverse onesided", func(c *call, x val) val {
			axis := c.int("axis", 1)
			if c.opset >= 20 {
				axis = int(c.number(2, -2))
			}
			axis = axisOf(axis, x.Rank())
			x = x.MoveAxis(axis, -2)
			n := x.Dim(-2)
			if c.is("inverse") && c.is("onesided") {
				n = 2*n - 2
			}
			return fourier(c, x, int(c.number(1, float64(n))), c.is("inverse"), c.is("onesided")).MoveAxis(-2, axis)
		}),
		"STFT": formula("onesided", func(c *call, x val) val {
			step, n := c.ints(1)[0], int(c.number(3, 0))
			if x.Rank() == 2 {
				x = x.Unsqueeze(2)
			}
			if c.has(2) {
				n = c.x(2).Len()
			}
			frames := x.Take(1, c.count((x.Dim(1)-n)/step+1, 0, 2).Mul(step).Add(c.count(n, 1, 2)))
			if c.has(2) {
				frames = frames.Mul(c.x(2).Unsqueeze(1))
			}
			return fourier(c, frames, n, false, c.int("onesided", 1) != 0)
		}),
	}
}

// fourier transforms [... length 1 or 2], whose last axis holds real and imaginary parts. With
// onesided, the spectrum is the first half of that of a real signal.
func fourier(c *call, x val, n int, inverse, onesided bool) val {
	if n < 1 || n > maxTransform {
		refuse("the transform has %d points, and the limit is %d", n, maxTransform)
	}
	in, out, turn := n, n, -2*math.Pi/float64(n)
	if onesided && inverse {
		in = n/2 + 1
	} else if onesided {
		out = n/2 + 1
	}
	in = min(in, x.Dim(-2))
	if x = x.Slice(-2, 0, in); inverse {
		x, turn = x.Div(n), -turn
	}
	if k := c.count(in, 0, 2); inverse && onesided {
		x = tensor.Where(k.Mul(2).Mod(n).Eq(0), x, x.Mul(2)) // for the half that is left out
	}
	angle := c.count(in, 0, 2).Mul(c.count(out, 1, 2)).Mod(n).As(tensor.Float64).Mul(turn)
	cos, sin := angle.Cos().As(x.DType()), angle.Sin().As(x.DType())
	re, im := x.Select(-1, 0).MatMul(cos), x.Select(-1, 0).MatMul(sin)
	if x.Dim(-1) == 2 {
		re, im = re.Sub(x.Select(-1, 1).MatMul(sin)), im.Add(x.Select(-1, 1).MatMul(cos))
	}
	if inverse && onesided {
		return re.Unsqueeze(-1)
	}
	return tensor.Stack(-1, re, im)
}
