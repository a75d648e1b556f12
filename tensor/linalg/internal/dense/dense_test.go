package dense

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/mat"
)

func filled(rows, cols int, f func(i, j int) float64) Matrix {
	a := zeros(rows, cols)
	for i := range a.Data {
		a.Data[i] = f(i/cols, i%cols)
	}
	return a
}

func random(seed uint64, rows, cols int) Matrix {
	r := rand.New(rand.NewPCG(seed, 0))
	return filled(rows, cols, func(_, _ int) float64 { return r.NormFloat64() })
}

func clone(a Matrix) Matrix     { return assign(zeros(a.Rows, a.Cols), a) }
func asMat(a Matrix) *mat.Dense { return mat.NewDense(a.Rows, a.Cols, a.Data) }

// awkward returns matrices whose spectra are flat, clustered, graded or mostly zero.
func awkward(m, n int) map[string]Matrix {
	noise := random(1, m, n)
	at := func(i, j int) float64 { return row(noise, i)[j] }
	band := func(diagonal, above func(i int) float64) Matrix {
		return filled(m, n, func(i, j int) float64 { return map[int]float64{0: diagonal(i), 1: above(i), -1: above(j)}[j-i] })
	}
	always := func(x float64) func(int) float64 { return func(int) float64 { return x } }
	return map[string]Matrix{
		"random": noise, "zero": zeros(m, n), "identity": band(always(1), always(0)), "nearly identity": band(always(1), always(1e-14)),
		"second differences": band(always(2), always(-1)), "no diagonal": band(always(0), always(1)),
		"glued Wilkinson": band(func(i int) float64 { return math.Abs(float64(i%21 - 10)) }, func(i int) float64 { return math.Pow(1e-9, float64(i%21/20)) }),
		"ones":            filled(m, n, func(_, _ int) float64 { return 1 }),
		"Hilbert":         filled(m, n, func(i, j int) float64 { return 1 / float64(i+j+1) }),
		"graded":          filled(m, n, func(i, j int) float64 { return at(i, j) * math.Pow(0.3, float64(i+j)) }),
		"repeated":        filled(m, n, func(i, j int) float64 { return at(i%5, j%7) }),
		"huge":            filled(m, n, func(i, j int) float64 { return at(i, j) * 1e200 }),
		"tiny":            filled(m, n, func(i, j int) float64 { return at(i, j) * 1e-200 }),
	}
}

// checkFactors verifies that a is u*diag(s)*vt, with orthonormal u and vt.
func checkFactors(t *testing.T, name string, a, u Matrix, s []float64, vt mat.Matrix) {
	t.Helper()
	var back, uu, vv mat.Dense
	back.Product(asMat(u), mat.NewDiagDense(len(s), s), vt)
	back.Sub(&back, asMat(a))
	uu.Mul(asMat(u).T(), asMat(u))
	vv.Mul(vt, vt.T())
	eye := mat.NewDiagDense(len(s), slices.Repeat([]float64{1}, len(s)))
	if miss := mat.Norm(&back, 1); !(miss <= 3e-13*mat.Norm(asMat(a), 1)) || !mat.EqualApprox(&uu, eye, 1e-13) || !mat.EqualApprox(&vv, eye, 1e-13) {
		t.Errorf("%s, %d by %d: the product misses by %g, or the vectors are not orthonormal", name, a.Rows, a.Cols, miss)
	}
}

func TestSVDAndEighOfAwkwardMatrices(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {7, 3}, {24, 24}, {25, 25}, {50, 33}, {90, 40}, {150, 150}} {
		m, n := size[0], size[1]
		for name, a := range awkward(m, n) {
			u, s, vt := zeros(m, n), make([]float64, n), zeros(n, n)
			if err := SVD(clone(a), u, s, vt); err != nil || s[n-1] < 0 || !slices.IsSortedFunc(s, func(a, b float64) int { return cmp.Compare(b, a) }) {
				t.Errorf("%s: got %v and %v", name, s, err)
			}
			if checkFactors(t, name, a, u, s, asMat(vt)); m != n {
				continue
			}
			if err := Eigh(clone(a), s, u); err != nil || !slices.IsSorted(s) {
				t.Errorf("%s: got %v and %v", name, s, err)
			}
			checkFactors(t, "symmetric "+name, filled(n, n, func(i, j int) float64 { return row(a, max(i, j))[min(i, j)] }), u, s, asMat(u).T())
		}
	}
}

func TestSolveTellsSingularFromBadlyScaled(t *testing.T) {
	for _, n := range []int{8, 9, 77} {
		a, b := random(2, n, n), random(3, n, 40)
		for j := range n {
			row(a, 1)[j] *= 1e-30
		}
		x := clone(b)
		var back mat.Dense
		clear(row(x, 1))
		clear(row(b, 1))
		err := Solve(clone(a), x)
		if back.Mul(asMat(a), asMat(x)); err != nil || !mat.EqualApprox(&back, asMat(b), 1e-9) {
			t.Errorf("size %d: %v", n, err)
		}
		if err := Solve(filled(n, n, func(i, j int) float64 { return float64(i*n+j+1) / 10 }), x); !errors.Is(err, ErrSingular) {
			t.Errorf("size %d, rank 2: %v", n, err)
		}
	}
}

func TestTheBLASAgreesWithGonums(t *testing.T) {
	const m, n, k, stride = 101, 90, 23, 205
	a, b := random(4, stride, stride), random(5, stride, stride)
	for i := range stride {
		row(a, i)[i] += 30
	}
	agree := func(name string, call func(impl blas.Float64, c []float64)) {
		got, want := random(6, stride, stride), random(6, stride, stride)
		call(vectorBLAS{}, got.Data)
		if call(gonum.Implementation{}, want.Data); !mat.EqualApprox(asMat(got), asMat(want), 1e-11) {
			t.Errorf("%s differs", name)
		}
	}
	for _, ta := range []blas.Transpose{blas.NoTrans, blas.Trans} {
		for _, f := range [][2]float64{{1, 0}, {-2, 0}, {-1, 1}, {0.5, 3}} {
			for _, tb := range []blas.Transpose{blas.NoTrans, blas.Trans} {
				agree("Dgemm", func(impl blas.Float64, c []float64) {
					impl.Dgemm(ta, tb, 2*m, n, k, f[0], a.Data, stride, b.Data, stride, f[1], c, stride)
				})
			}
			for _, step := range []int{1, stride} {
				agree("Dgemv", func(impl blas.Float64, c []float64) {
					impl.Dgemv(ta, m, n, f[0], a.Data, stride, b.Data, step, f[1], c, step)
				})
			}
		}
		for _, uplo := range []blas.Uplo{blas.Lower, blas.Upper} {
			agree("Dtrsm", func(impl blas.Float64, c []float64) {
				impl.Dtrsm(blas.Left, uplo, ta, blas.NonUnit, m, n, 1, a.Data, stride, c, stride)
			})
		}
	}
}

func BenchmarkSVD(b *testing.B) {
	const n = 512
	a, u, s, vt := random(1, n, n), zeros(n, n), make([]float64, n), zeros(n, n)
	for b.Loop() {
		_ = SVD(clone(a), u, s, vt)
	}
}

func BenchmarkSolve(b *testing.B) {
	const n = 1024
	a, x := random(1, n, n), random(2, n, 1)
	for b.Loop() {
		_ = Solve(clone(a), clone(x))
	}
}
