package dense

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// factor replaces a square a by its L and U, and returns the row that each was swapped with.
func factor(a Matrix) (pivots []int) {
	pivots = make([]int, a.Rows)
	lu(a, pivots, make([]float64, a.Rows*min(a.Cols, leaf)))
	return pivots
}

// lu factors a, which has no more columns than rows, in place. Halving the columns makes
// larger products than the fixed panels of Dgetrf do.
func lu(a Matrix, pivots []int, scratch []float64) {
	if a.Cols <= leaf {
		panel := assign(Of(a.Rows, a.Cols, scratch), a) // whose columns then stay in cache
		impl.Dgetf2(a.Rows, a.Cols, panel.Data, panel.Stride, pivots)
		assign(a, panel)
		return
	}
	half := a.Cols / 2
	left, right := part(a, 0, 0, a.Rows, half), part(a, 0, half, a.Rows, a.Cols-half)
	top, rest := part(right, 0, 0, half, right.Cols), part(right, half, 0, a.Rows-half, right.Cols)
	lu(left, pivots[:half], scratch)
	swapRows(right, pivots[:half], 0)
	blas64.Trsm(blas.Left, blas.NoTrans, 1, triangle(left, blas.Lower, blas.Unit), top)
	blas64.Gemm(blas.NoTrans, blas.NoTrans, -1, part(left, half, 0, rest.Rows, half), top, 1, rest)
	lu(rest, pivots[half:], scratch)
	for i := half; i < len(pivots); i++ {
		pivots[i] += half
	}
	swapRows(left, pivots, half)
}

func swapRows(a Matrix, pivots []int, first int) {
	for i := first; i < len(pivots); i++ {
		x, y := row(a, i), row(a, pivots[i])
		for j := range x {
			x[j], y[j] = y[j], x[j]
		}
	}
}

func triangle(a Matrix, uplo blas.Uplo, diag blas.Diag) blas64.Triangular {
	return blas64.Triangular{N: a.Cols, Stride: a.Stride, Data: a.Data, Uplo: uplo, Diag: diag}
}

// lostPivot reports whether a pivot of the factors is no greater than the rounding of the
// sum that made it. Unlike a condition number, that does not depend on the units of a row or column.
func lostPivot(a Matrix) bool {
	for k := range a.Rows {
		sum := 0.0
		for j, l := range row(a, k)[:k] {
			sum += math.Abs(l * a.Data[j*a.Stride+k])
		}
		if math.Abs(a.Data[k*a.Stride+k]) <= float64(a.Rows)*Epsilon*sum && !math.IsInf(sum, 1) {
			return true
		}
	}
	return false
}

// Solve replaces b by the x for which a*x = b.
func Solve(a, b Matrix) error {
	pivots := factor(a)
	if lostPivot(a) {
		return ErrSingular
	}
	swapRows(b, pivots, 0)
	blas64.Trsm(blas.Left, blas.NoTrans, 1, triangle(a, blas.Lower, blas.Unit), b)
	blas64.Trsm(blas.Left, blas.NoTrans, 1, triangle(a, blas.Upper, blas.NonUnit), b)
	return nil
}

// SolveTriangular is Solve for one triangle of a, which it leaves as it is.
func SolveTriangular(a, b Matrix, upper bool) error {
	for k := range a.Rows {
		if row(a, k)[k] == 0 {
			return ErrSingular
		}
	}
	uplo := blas.Lower
	if upper {
		uplo = blas.Upper
	}
	blas64.Trsm(blas.Left, blas.NoTrans, 1, triangle(a, uplo, blas.NonUnit), b)
	return nil
}

// Det returns the determinant as fraction * 2^exponent, which cannot overflow.
func Det(a Matrix) (fraction float64, exponent int) {
	fraction = 1
	for k, pivot := range factor(a) {
		if pivot != k {
			fraction = -fraction
		}
		f, e := math.Frexp(row(a, k)[k])
		f, carry := math.Frexp(fraction * f)
		fraction, exponent = f, exponent+e+carry
	}
	if fraction == 0 { // and never -0
		return 0, 0
	}
	return fraction, exponent
}

// Cholesky replaces the upper triangle of a by the U for which a = UᵀU, and the rest by zeros.
func Cholesky(a Matrix) error {
	if !impl.Dpotrf(blas.Upper, a.Rows, a.Data, a.Stride) {
		return ErrIndefinite
	}
	for i := range a.Rows {
		clear(row(a, i)[:i])
	}
	return nil
}

// QR fills q [m, k] and r [k, n], where k is the lesser side of a.
func QR(a, q, r Matrix) {
	k := r.Rows
	tau := make([]float64, k)
	working(func(work []float64, size int) { impl.Dgeqrf(a.Rows, a.Cols, a.Data, a.Stride, tau, work, size) })
	assign(r, a)
	for i := range k {
		clear(row(r, i)[:i])
	}
	assign(q, a)
	working(func(work []float64, size int) { impl.Dorgqr(q.Rows, k, k, q.Data, q.Stride, tau, work, size) })
}
