package dense

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack"
)

// Up to this size, gonum's QR iterations are no slower than dividing and conquering.
const iterated = 24

// SVD fills u [m, n], s and vt [n, n] for an a that has no more columns than rows. The values
// fall. If u is empty, it finds only those.
func SVD(a, u Matrix, s []float64, vt Matrix) error {
	exponent, err := normalise(a)
	if err != nil {
		return err
	}
	defer rescale(s, exponent)
	m, n := a.Rows, a.Cols
	switch {
	case u.Data == nil || n <= iterated:
		job, ok := lapack.SVDStore, false
		if u.Data == nil {
			job = lapack.SVDNone
		}
		working(func(work []float64, size int) {
			ok = impl.Dgesvd(job, job, m, n, a.Data, a.Stride, s, u.Data, n, vt.Data, n, work, size)
		})
		if !ok {
			return ErrDiverged
		}
	case m >= 2*n:
		q, r, small := zeros(m, n), zeros(n, n), zeros(n, n)
		QR(a, q, r)
		err = SVD(r, small, s, vt)
		multiply(u, blas.NoTrans, q, small)
	default:
		d, e, tauQ, tauP := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
		working(func(work []float64, size int) { impl.Dgebrd(m, n, a.Data, a.Stride, d, e, tauQ, tauP, work, size) })
		pt := assign(zeros(n, n), a)
		working(func(work []float64, size int) { impl.Dorgbr(lapack.GeneratePT, n, n, m, pt.Data, n, tauP, work, size) })
		working(func(work []float64, size int) {
			impl.Dorgbr(lapack.GenerateQ, m, n, n, a.Data, a.Stride, tauQ, work, size)
		})
		b := decompose(d, e[:n-1]).falling()
		copy(s, b.values)
		blas64.Gemm(blas.NoTrans, blas.Trans, 1, a, b.left, 0, u)
		multiply(vt, blas.NoTrans, b.right, pt)
	}
	return err
}

// Eigh reads the lower triangle of a symmetric a, and fills values, which rise, and the
// columns of vectors.
func Eigh(a Matrix, values []float64, vectors Matrix) error {
	n := a.Rows
	for i := range n {
		clear(row(a, i)[i+1:])
	}
	exponent, err := normalise(a)
	if err != nil {
		return err
	}
	defer rescale(values, exponent)
	ok := false
	if n <= iterated {
		assign(vectors, a)
		working(func(work []float64, size int) {
			ok = impl.Dsyev(lapack.EVCompute, blas.Lower, n, vectors.Data, vectors.Stride, values, work, size)
		})
	} else {
		e, tau := make([]float64, n-1), make([]float64, n-1)
		working(func(work []float64, size int) {
			impl.Dsytrd(blas.Lower, n, a.Data, a.Stride, values, e, tau, work, size)
		})
		working(func(work []float64, size int) { impl.Dorgtr(blas.Lower, n, a.Data, a.Stride, tau, work, size) })
		blas64.Gemm(blas.NoTrans, blas.Trans, 1, a, tridiagonalVectors(values, e), 0, vectors)
		ok = impl.Dsterf(n, values, e)
	}
	if !ok {
		return ErrDiverged
	}
	return nil
}

// tridiagonalVectors returns the eigenvectors of T as rows, by rising value. They are the right
// singular vectors of the Cholesky factor of cI - T, which is bidiagonal.
func tridiagonalVectors(diagonal, beside []float64) Matrix {
	reach := 0.0
	for _, x := range slices.Concat(diagonal, beside) {
		reach = max(reach, math.Abs(x))
	}
	if reach == 0 {
		reach = 1
	}
	d, e := make([]float64, len(diagonal)), make([]float64, len(beside))
	above := 0.0
	for i, x := range diagonal {
		if d[i] = math.Sqrt(4*reach - x - above*above); i < len(e) {
			e[i] = -beside[i] / d[i]
			above = e[i]
		}
	}
	return decompose(d, e).falling().right
}

// PInv fills inverse [n, m] for an a that has no more columns than rows. It drops the singular
// values that are no more than the share cutoff of the greatest.
func PInv(a, inverse Matrix, cutoff float64) error {
	u, s, vt := zeros(a.Rows, a.Cols), make([]float64, a.Cols), zeros(a.Cols, a.Cols)
	if err := SVD(a, u, s, vt); err != nil {
		return err
	}
	for i, value := range s {
		if value > cutoff*s[0] {
			impl.Drscl(vt.Cols, value, row(vt, i), 1)
		} else {
			clear(row(vt, i))
		}
	}
	blas64.Gemm(blas.Trans, blas.Trans, 1, vt, u, 0, inverse)
	return nil
}
