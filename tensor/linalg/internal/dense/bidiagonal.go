package dense

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// This file finds the SVD of a bidiagonal matrix by dividing and conquering (Gu and Eisenstat,
// 1995). gonum has only the QR iteration, whose rotations no matrix product can speed up.

// A spectrum is singular values, in any order, with their vectors as rows. If the matrix has
// one more column than rows, the last of right spans its null space.
type spectrum struct {
	values      []float64
	left, right Matrix
}

// decompose takes the diagonal and what lies above it, which has one element less, or as many
// for a matrix with one more column.
func decompose(d, e []float64) spectrum {
	n, k := len(d), len(d)/2
	s := spectrum{make([]float64, n), zeros(n, n), zeros(len(e)+1, len(e)+1)}
	if n == 0 {
		s.right.Data[0] = 1
		return s
	}
	// Without row k the matrix falls in two. In the vectors of its halves it is diagonal, save
	// for that row, which is z. The row is paired with the first half's null vector and the value 0.
	z := make([]float64, len(e)+1)
	s.left.Data[k*n+k] = 1
	s.embed(decompose(d[:k], e[:k]), 0)
	for i := range k + 1 {
		z[i] = d[k] * row(s.right, i)[k]
	}
	if k < len(e) {
		s.embed(decompose(d[k+1:], e[k+1:]), k+1)
		for i := k + 1; i < len(z); i++ {
			z[i] = e[k] * row(s.right, i)[k+1]
		}
	}
	if len(z) > n {
		gather(z, k, n, s.right)
	}
	s.merge(z[:n], k)
	return s
}

func (s spectrum) embed(half spectrum, at int) {
	copy(s.values[at:], half.values)
	for i := range half.left.Rows {
		copy(row(s.left, at+i)[at:], row(half.left, i))
	}
	for i := range half.right.Rows {
		copy(row(s.right, at+i)[at:], row(half.right, i))
	}
}

// gather rotates rows i and j of the bases, so that z[i] takes all of z[j].
func gather(z []float64, i, j int, bases ...Matrix) {
	c, s, r := impl.Dlartg(z[i], z[j])
	for _, basis := range bases {
		blas64.Implementation().Drot(basis.Cols, row(basis, i), 1, row(basis, j), 1, c, s)
	}
	z[i], z[j] = r, 0
}

// merge diagonalises the matrix that is diag(s.values), with z for row k.
func (s spectrum) merge(z []float64, k int) {
	scale := 0.0
	for i := range z {
		scale = max(scale, math.Abs(z[i]), s.values[i])
	}
	if scale < 0x1p-600 { // which is nothing beside a normalised matrix, and would lose digits to underflow
		return
	}
	const negligible = 8 * Epsilon
	active := s.deflate(z, k, negligible*scale)
	poles, weights := make([]float64, len(active)), make([]float64, len(active))
	for i, at := range active {
		poles[i], weights[i] = s.values[at]/scale, z[at]/scale
	}
	// The first pole is 0. These nudges, within rounding, keep each root apart from it.
	if weights[0] = math.Copysign(max(math.Abs(weights[0]), negligible), weights[0]); len(poles) > 1 {
		poles[1] = max(poles[1], negligible/2)
	}
	small := brokenArrow(poles, weights)
	for i, at := range active {
		s.values[at] = small.values[i] * scale
	}
	recombine(s.left, active, small.left)
	recombine(s.right, active, small.right)
}

// deflate returns k and then, by rising value, the rows that z still couples to it. The others
// are singular vectors already: their z is negligible, or has moved to a row of equal value.
func (s spectrum) deflate(z []float64, k int, negligible float64) []int {
	active := []int{k}
	for _, i := range rising(s.values) {
		last := len(active) - 1
		switch {
		case i == k || math.Abs(z[i]) <= negligible:
		case last > 0 && s.values[i]-s.values[active[last]] <= negligible:
			gather(z, i, active[last], s.left, s.right)
			active[last] = i
		default:
			active = append(active, i)
		}
	}
	return active
}

func rising(values []float64) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(values[i], values[j]) })
	return order
}

func picked(basis Matrix, rows []int) Matrix {
	some := zeros(len(rows), basis.Cols)
	for i, at := range rows {
		copy(row(some, i), row(basis, at))
	}
	return some
}

// recombine replaces some rows of a basis by mixtures of them.
func recombine(basis Matrix, rows []int, mixtures Matrix) {
	mixed := zeros(len(rows), basis.Cols)
	multiply(mixed, blas.NoTrans, mixtures, picked(basis, rows))
	for i, at := range rows {
		copy(row(basis, at), row(mixed, i))
	}
}

func (s spectrum) falling() spectrum {
	order := rising(s.values)
	slices.Reverse(order)
	return spectrum{picked(Of(len(order), 1, s.values), order).Data, picked(s.left, order), picked(s.right, order)}
}

// brokenArrow decomposes diag(poles) with z for its first row. The poles rise from 0.
func brokenArrow(poles, z []float64) spectrum {
	n := len(poles)
	s := spectrum{make([]float64, n), zeros(n, n), zeros(n, n)}
	gaps, squares, exact := s.right, make([]float64, n), make([]float64, n)
	for j := range z {
		squares[j], exact[j] = z[j]*z[j], 1
	}
	for i := range n {
		s.values[i] = secularRoot(poles, squares, i, row(gaps, i))
	}
	// The vectors are orthogonal only for the z of which the rounded roots are the exact ones.
	for i := range n {
		for j, gap := range row(gaps, i) {
			if i != j {
				gap /= (poles[j] - poles[i]) * (poles[j] + poles[i])
			}
			exact[j] *= gap
		}
	}
	for j := range exact {
		exact[j] = math.Copysign(math.Sqrt(math.Abs(exact[j])), z[j])
	}
	for i := range n {
		u, v := row(s.left, i), row(s.right, i)
		for j, gap := range v {
			v[j] = exact[j] / gap
			u[j] = poles[j] * v[j]
		}
		u[0] = -1
		unit(u)
		unit(v)
	}
	return s
}

func unit(x []float64) {
	b := blas64.Implementation()
	b.Dscal(len(x), 1/math.Sqrt(b.Ddot(len(x), x, 1, x, 1)), x, 1)
}

// secularRoot returns the σ after pole i at which 1 + Σ weight/(pole² - σ²) is 0, and fills
// gaps with each pole² - σ². It counts from the nearer pole, so that those lose no digits.
func secularRoot(poles, weights []float64, i int, gaps []float64) float64 {
	measureFrom := func(origin int) {
		for j, p := range poles {
			gaps[j] = (p - poles[origin]) * (p + poles[origin])
		}
	}
	origin, other, last := i, i+1, i == len(poles)-1
	measureFrom(origin)
	var lo, hi, x float64 // of σ² less the origin's square
	if last {
		for _, w := range weights {
			hi += w
		}
		other, x = max(i-1, 0), hi
	} else {
		hi = gaps[other] / 2
		x = hi
	}
	f := secular(gaps, weights, origin, x)
	if !last && f.value < 0 {
		origin, other, lo, hi, x = other, origin, -hi, 0, -hi
		measureFrom(origin)
		f = secular(gaps, weights, origin, x)
	}
	pooled := false
	for range 500 { // bisection alone would be done sooner
		if math.Abs(f.value) <= 4*Epsilon*f.magnitude {
			break
		}
		if f.value < 0 {
			lo = x
		} else {
			hi = x
		}
		next := f.guess(x, weights[origin], gaps[other], pooled, last)
		if math.Abs(next-x) <= 2*Epsilon*math.Abs(x) || hi-lo <= 2*Epsilon*math.Abs(x) {
			break
		}
		if !(lo < next && next < hi) {
			next = (lo + hi) / 2
		}
		before := math.Abs(f.value)
		if x, f = next, secular(gaps, weights, origin, next); math.Abs(f.value) > before/10 {
			pooled = !pooled
		}
	}
	for j := range gaps {
		gaps[j] -= x
	}
	return math.Sqrt(poles[origin]*poles[origin] + x)
}

// A reading is the secular function at one place.
type reading struct {
	value, magnitude float64 // the sum of its terms, and of their absolute values
	below, above     float64 // the slopes of the terms on each side of the origin's pole
}

func secular(gaps, weights []float64, origin int, x float64) reading {
	side := func(gaps, weights []float64) (sum, slope float64) {
		for j, gap := range gaps {
			r := 1 / (gap - x)
			term := weights[j] * r
			sum, slope = sum+term, slope+term*r
		}
		return sum, slope
	}
	lower, below := side(gaps[:origin], weights)
	upper, above := side(gaps[origin+1:], weights[origin+1:])
	own := -weights[origin] / x
	return reading{1 + lower + upper + own, 1 - lower + upper + math.Abs(own), below, above}
}

// guess returns the root of c - w/x + s/(other - x), fitted to the reading's value and slope.
// The origin keeps its own weight w, or if pooled also stands for the poles behind it.
func (f reading) guess(x, w, other float64, pooled, last bool) float64 {
	ahead, behind := f.above, f.below
	if other < 0 {
		ahead, behind = behind, ahead
	}
	if pooled {
		w += behind * x * x
	} else {
		ahead += behind
	}
	s := ahead * (other - x) * (other - x)
	c := f.value + w/x - ahead*(other-x)
	b := c*other + w + s
	root := math.Sqrt(math.Abs(b*b - 4*c*w*other))
	if last { // it lies beyond both poles, and not between them
		root = -root
	}
	if b*root > 0 {
		return 2 * w * other / (b + root)
	}
	return (b - root) / (2 * c)
}
