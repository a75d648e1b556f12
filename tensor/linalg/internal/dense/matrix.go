// Package dense factors row-major Float64 matrices on the host, with gonum's LAPACK. It is
// not public API.
//
// Importing it puts the CPU device's matrix product under gonum's BLAS, for the whole program.
package dense

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"
)

// A Matrix is row-major. The functions of this package overwrite their arguments, and take
// no empty ones.
type Matrix = blas64.General

var impl gonum.Implementation

// Epsilon is the gap between 1 and the next float64.
const Epsilon = 0x1p-52

// The ways in which a matrix can be unfit.
var (
	ErrSingular   = errors.New("singular matrix")
	ErrIndefinite = errors.New("matrix is not positive definite")
	ErrNotFinite  = errors.New("matrix is not finite")
	ErrDiverged   = errors.New("iteration did not converge")
)

// Of returns the matrix whose rows lie end to end in data.
func Of(rows, cols int, data []float64) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: max(cols, 1), Data: data}
}

func zeros(rows, cols int) Matrix { return Of(rows, cols, make([]float64, rows*cols)) }

func row(a Matrix, i int) []float64 { return a.Data[i*a.Stride:][:a.Cols] }

// part returns a view of some rows and columns, from a corner.
func part(a Matrix, top, left, rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: a.Stride, Data: a.Data[top*a.Stride+left:]}
}

func assign(dst, src Matrix) Matrix {
	for i := range dst.Rows {
		copy(row(dst, i), row(src, i))
	}
	return dst
}

func multiply(dst Matrix, transA blas.Transpose, a, b Matrix) {
	blas64.Gemm(transA, blas.NoTrans, 1, a, b, 0, dst)
}

// working calls a LAPACK routine twice: to learn how much workspace it wants, and with that.
func working(routine func(work []float64, size int)) {
	work := []float64{0}
	routine(work, -1)
	work = make([]float64, max(1, int(work[0])))
	routine(work, len(work))
}

// normalise scales a by a power of two, so that no square overflows, and returns the exponent
// that undoes it.
func normalise(a Matrix) (exponent int, err error) {
	top := 0.0
	for i := range a.Rows {
		for _, x := range row(a, i) {
			top = max(top, math.Abs(x))
		}
	}
	if !(top <= math.MaxFloat64) {
		return 0, ErrNotFinite
	}
	if _, exponent = math.Frexp(top); -100 < exponent && exponent < 100 {
		return 0, nil
	}
	for i := range a.Rows {
		rescale(row(a, i), -exponent)
	}
	return exponent, nil
}

func rescale(xs []float64, exponent int) {
	for i, x := range xs {
		xs[i] = math.Ldexp(x, exponent)
	}
}
