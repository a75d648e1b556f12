package main

import (
	"math"
	"math/big"
)

// Constants and coefficients are worked out in more digits than any kernel has.
const precision = 256

var (
	pi     = product(exact(2), powerSeries(1, 1, func(k int) (int, int) { return k, 2*k + 1 })(exact(1)))
	logTwo = logOf(2)
	logTen = logOf(10)
)

func exact(x float64) *big.Float          { return new(big.Float).SetPrec(precision).SetFloat64(x) }
func sum(a, b *big.Float) *big.Float      { return exact(0).Add(a, b) }
func less(a, b *big.Float) *big.Float     { return exact(0).Sub(a, b) }
func product(a, b *big.Float) *big.Float  { return exact(0).Mul(a, b) }
func quotient(a, b *big.Float) *big.Float { return exact(0).Quo(a, b) }

func logOf(x float64) *big.Float {
	s := quotient(exact(x-1), exact(x+1))
	return product(s, powerSeries(2, 1, func(k int) (int, int) { return 2*k - 1, 2*k + 1 })(product(s, s)))
}

// powerSeries returns the function whose first coefficient is a fraction, and whose
// coefficient k is the one before it times another.
func powerSeries(above, below int, ratio func(k int) (above, below int)) func(*big.Float) *big.Float {
	fraction := func(above, below int) *big.Float { return quotient(exact(float64(above)), exact(float64(below))) }
	return func(z *big.Float) *big.Float {
		term := fraction(above, below)
		total := term
		for k := 1; term.Sign() != 0 && term.MantExp(nil) > -precision; k++ {
			term = product(product(term, z), fraction(ratio(k)))
			total = sum(total, term)
		}
		return total
	}
}

// tailOverBell returns Φ(-x) / exp(-x²/2).
func tailOverBell(x *big.Float) *big.Float {
	root := exact(0).Sqrt(product(pi, exact(2)))
	if x.Cmp(exact(8)) < 0 {
		z := product(x, x)
		half := powerSeries(1, 2, func(k int) (int, int) { return 1, 2 * k })(z)
		return less(half, quotient(product(x, powerSeries(1, 1, func(k int) (int, int) { return 1, 2*k + 1 })(z)), root))
	}
	fraction := x // Laplace's continued fraction
	for k := 100.0; k > 0; k-- {
		fraction = sum(x, quotient(exact(k), fraction))
	}
	return quotient(exact(1), product(fraction, root))
}

// fit returns the polynomial that meets f at n Chebyshev points between lo and hi,
// which is close to the best one.
func fit(n int, lo, hi float64, f func(*big.Float) *big.Float) []float64 {
	x, c := make([]*big.Float, n), make([]*big.Float, n)
	for k := range n {
		// The points are rounded, so that no machine's cosine changes the result.
		x[k] = exact(float64(float32((lo+hi)/2 + (hi-lo)/2*math.Round(1e6*math.Cos(math.Pi*(float64(k)+0.5)/float64(n)))/1e6)))
		c[k] = f(x[k])
	}
	for level := 1; level < n; level++ { // Newton's divided differences
		for i := n - 1; i >= level; i-- {
			c[i] = quotient(less(c[i], c[i-1]), less(x[i], x[i-level]))
		}
	}
	for level := n - 2; level >= 0; level-- { // multiplied out
		for i := level; i < n-1; i++ {
			c[i] = less(c[i], product(x[level], c[i+1]))
		}
	}
	rounded := make([]float64, n)
	for i := range c {
		rounded[i], _ = c[i].Float64()
	}
	return rounded
}

// pieces returns the first n numbers, of some bits each, that sum to x.
func pieces(x *big.Float, n, bits int, mode big.RoundingMode) []float64 {
	parts := make([]float64, n)
	for i := range parts {
		piece := new(big.Float).SetPrec(uint(bits)).SetMode(mode).Set(x)
		x = less(x, piece)
		parts[i], _ = piece.Float64()
	}
	return parts
}

// pieces returns n of the emitter's floats that sum to x.
func (e *emitter) pieces(x *big.Float, n int) []float64 {
	return pieces(x, n, e.fractionBits()+1, big.ToNearestEven)
}
