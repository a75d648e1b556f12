package simd

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// completed makes a whole kernel of one that gives NaN for the inputs that it cannot serve.
// Which way an element goes depends on its inputs alone.
func completed[T float](op devices.Op, partial Kernel) Kernel {
	f, arity := devices.Ops[op].Float, devices.Ops[op].Arity
	run := func(a *Args) {
		if partial(a); !math.IsNaN(float64(*native.At[T](native.Addr(&a.Total)))) {
			return
		}
		for i := range a.Rows {
			x, xm := input[T](a, 1, i)
			y, ym := input[T](a, arity, i)
			dst := row[T](a, 0, i)
			for j, v := range dst {
				if math.IsNaN(float64(v)) {
					dst[j] = T(f(float64(x[j&xm]), float64(y[j&ym]), 0))
				}
			}
		}
	}
	return func(a *Args) {
		rows, cols, m, stream := a.Rows, a.Cols, a.M, a.Stream
		if m[0].Addr != m[1].Addr && m[0].Addr != m[arity].Addr {
			run(a)
			return
		}
		// The inputs must last until the results are known.
		a.Rows, a.Stream, a.M[0].Addr = 1, false, native.Addr(&a.spare)
		for i := range rows {
			for j := 0; j < cols; j += a.Cols {
				a.Cols, a.M[1], a.M[arity] = min(len(a.spare), cols-j), adjacent[T](m[1], i, j), adjacent[T](m[arity], i, j)
				run(a)
				copy(native.Slice[T](m[0].At(i, 0).Addr, cols)[j:], row[T](a, 0, 0))
			}
		}
		a.Rows, a.Cols, a.M, a.Stream = rows, cols, m, stream
	}
}

// adjacent is At for an input of a map, whose Col says only whether it repeats.
func adjacent[T float](m Matrix, i, j int) Matrix {
	if m = m.At(i, 0); m.Col != 0 {
		m.Addr = native.Addr(&native.Slice[T](m.Addr, j+1)[j])
	}
	return m
}

// byExponent returns Pow, which takes a quicker way to the same bits when all of its exponents
// are 3, 0.5 or -0.5.
func byExponent[T float](general, cube, root, inverseRoot Kernel) Kernel {
	return func(a *Args) {
		kernel := general
		if b := a.M[2]; b.Col == 0 && (b.Row == 0 || a.Rows == 1) {
			switch *Elem[T](b, 0, 0) {
			case 3:
				kernel = cube
			case 0.5:
				kernel = root
			case -0.5:
				kernel = inverseRoot
			}
		}
		kernel(a)
	}
}
