package main

import (
	"math"
	"math/big"
)

func (e *emitter) fractionBits() int { return by(e, 23, 52) }
func (e *emitter) exponentBias() int { return by(e, 127, 1023) }
func (e *emitter) signBit() uint64   { return 1 << (8*e.size - 1) }

func (e *emitter) zero() vec      { return e.bits(0) }
func (e *emitter) one() vec       { return e.constant(1) }
func (e *emitter) infinity() vec  { return e.constant(math.Inf(1)) }
func (e *emitter) neg(a vec) vec  { return e.xor(a, e.bits(e.signBit())) }
func (e *emitter) abs(a vec) vec  { return e.and(a, e.bits(e.signBit()-1)) }
func (e *emitter) sign(a vec) vec { return e.and(a, e.bits(e.signBit())) }

func (e *emitter) scaled(a vec, by float64) vec { return e.mul(a, e.constant(by)) }
func (e *emitter) plus(a vec, x float64) vec    { return e.add(a, e.constant(x)) }

// truth returns 1 where a relation holds, and 0 elsewhere.
func (e *emitter) truth(a vec, r relation, b vec) vec { return e.only(e.test(a, r, b), e.one()) }

func (e *emitter) isNaN(a vec) mask { return e.test(a, unordered, a) }

// maximum and minimum return NaN if either operand is.
func (e *emitter) maximum(a, b vec) vec { return e.choose(e.isNaN(b), b, e.atLeast(a, b)) }
func (e *emitter) minimum(a, b vec) vec { return e.choose(e.isNaN(b), b, e.atMost(a, b)) }

// polynomial returns c[0] + c[1]*x + ...
func (e *emitter) polynomial(x vec, c []float64) vec {
	p := e.constant(c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		by(e, e.VFMADD213PS, e.VFMADD213PD)(e.constant(c[i]), x, p)
	}
	return p
}

// series returns n coefficients.
func series(n int, term func(k float64) float64) []float64 {
	c := make([]float64, n)
	for k := range c {
		c[k] = term(float64(k))
	}
	return c
}

func factorial(n float64) float64 {
	if n < 2 {
		return 1
	}
	return n * factorial(n-1)
}

// fit returns the polynomial that meets f at n Chebyshev points between lo and hi,
// which is close to the best one.
func fit(n int, lo, hi float64, f func(float64) float64) []float64 {
	x := series(n, func(k float64) float64 { return (lo+hi)/2 + (hi-lo)/2*math.Cos(math.Pi*(k+0.5)/float64(n)) })
	c := series(n, func(k float64) float64 { return f(x[int(k)]) })
	for level := 1; level < n; level++ { // Newton's divided differences
		for i := n - 1; i >= level; i-- {
			c[i] = (c[i] - c[i-1]) / (x[i] - x[i-level])
		}
	}
	for level := n - 2; level >= 0; level-- { // multiplied out
		for i := level; i < n-1; i++ {
			c[i] -= float64(x[level] * c[i+1])
		}
	}
	return c
}

// ln2 returns log 2 as a short part, whose products with exponents are exact, and
// the rest.
func (e *emitter) ln2() (hi, lo float64) {
	const single, double = 0x1.62ep-1, 0x1.62e42fep-1
	return by(e, single, double), by(e, math.Ln2-single, math.Ln2-double)
}

// shifter, added to a number, rounds it to an integer n and leaves n plus the
// exponent's bias in the low bits.
func (e *emitter) shifter() float64 {
	return math.Ldexp(1.5, e.fractionBits()) + float64(e.exponentBias())
}

// powerOfTwo returns 2^n for a shifted n.
func (e *emitter) powerOfTwo(shifted vec) vec { return e.shiftLeft(shifted, e.fractionBits()) }

// splitExp returns n, also shifted, and p such that exp(x) = 2^n * (1+p).
func (e *emitter) splitExp(x vec) (n, shifted, p vec) {
	shifted = e.addProduct(e.constant(e.shifter()), x, e.constant(math.Log2E))
	n = e.sub(shifted, e.constant(e.shifter()))
	hi, lo := e.ln2()
	r := e.subProduct(e.subProduct(e.clone(x), n, e.constant(hi)), n, e.constant(lo))
	c := series(12, func(k float64) float64 { return 1 / factorial(k+2) })
	if taylor := c; e.size == 4 {
		c = fit(5, -math.Ln2/2, math.Ln2/2, func(r float64) (sum float64) {
			for i := len(taylor) - 1; i >= 0; i-- {
				sum = sum*r + taylor[i]
			}
			return sum
		})
	}
	q := e.polynomial(r, c)
	return n, shifted, e.addProduct(r, e.mul(r, r), q)
}

// exp scales in two steps, to reach subnormal numbers and infinity.
func (e *emitter) exp(x vec) vec {
	n, shifted, p := e.splitExp(e.atMost(e.atLeast(x, e.constant(by(e, -105.0, -747))), e.constant(by(e, 89.0, 710))))
	half := e.addProduct(e.constant(e.shifter()), n, e.constant(0.5))
	first := e.powerOfTwo(half)
	return e.mul(e.addProduct(first, first, p), e.powerOfTwo(e.plus(e.sub(shifted, half), e.shifter())))
}

// decay is exp for x up to about 0. It gives 0 in place of nearly all subnormal
// results, which are slow on some processors, since their n is the exponent of zero.
func (e *emitter) decay(x vec) vec {
	floor := e.constant(-float64(e.exponentBias()) * math.Ln2)
	_, shifted, p := e.splitExp(e.atLeast(x, floor))
	scale := e.powerOfTwo(shifted)
	return e.addProduct(scale, scale, p)
}

// tanh is t/(t+2) for t = exp(2|x|) - 1, which does not cancel near 0.
func (e *emitter) tanh(x vec) vec {
	a := e.atMost(e.abs(x), e.constant(20))
	_, shifted, p := e.splitExp(e.add(a, a))
	scale := e.powerOfTwo(shifted)
	t := e.addProduct(e.plus(scale, -1), scale, p)
	return e.or(e.div(t, e.plus(t, 2)), e.sign(x))
}

// sigmoids returns sigmoid(x) and sigmoid(-x).
func (e *emitter) sigmoids(x vec) (vec, vec) {
	t := e.decay(e.or(x, e.bits(e.signBit())))
	large := e.div(e.one(), e.plus(t, 1))
	small, negative := e.mul(t, large), e.test(x, lt, e.zero())
	return e.choose(negative, small, large), e.choose(negative, large, small)
}

func (e *emitter) sigmoid(x vec) vec {
	t := e.decay(e.or(x, e.bits(e.signBit())))
	return e.div(e.choose(e.test(x, lt, e.zero()), t, e.one()), e.plus(t, 1))
}

// log writes x as 2^n * (1+f) with 1+f near 1, and sums the series of
// 2*atanh(f/(2+f)).
func (e *emitter) log(x vec) vec {
	fraction, root := e.fractionBits(), e.bitsOf(math.Sqrt2/2)
	subnormal := e.test(x, lt, e.constant(math.Ldexp(1, 1-e.exponentBias())))
	bits := e.addBits(e.choose(subnormal, e.scaled(x, math.Ldexp(1, fraction)), x), e.bits(e.bitsOf(1)-root))
	whole := math.Ldexp(1, fraction) // an integer in its low bits adds to it
	n := e.plus(e.or(e.shiftRight(bits, fraction), e.constant(whole)), -whole-float64(e.exponentBias()))
	n = e.sub(n, e.only(subnormal, e.constant(float64(fraction))))
	f := e.plus(e.addBits(e.and(bits, e.bits(1<<fraction-1)), e.bits(root)), -1)

	s := e.div(f, e.plus(f, 2))
	z := e.mul(s, s)
	rest := e.subProduct(e.clone(f), z, e.polynomial(z, series(by(e, 4, 10), func(k float64) float64 { return 2 / (2*k + 3) })))
	hi, lo := e.ln2()
	y := e.addProduct(e.addProduct(e.subProduct(f, s, rest), n, e.constant(lo)), n, e.constant(hi))

	y = e.choose(e.test(x, lt, e.infinity()), y, x)
	y = e.choose(e.test(x, eq, e.zero()), e.constant(math.Inf(-1)), y)
	return e.choose(e.test(x, lt, e.zero()), e.constant(math.NaN()), y)
}

// log1p corrects log(1+x) for the rounding of the sum.
func (e *emitter) log1p(x vec) vec {
	u := e.plus(x, 1)
	lost := e.div(e.sub(x, e.plus(u, -1)), u)
	return e.add(e.log(u), e.only(e.test(lost, eq, lost), lost))
}

// normalTail returns Φ(-|x|) and exp(-x²/2), for float32. Their ratio is smooth in
// t = 1/(1+|x|/4).
func (e *emitter) normalTail(x vec) (tail, bell vec) {
	t := e.div(e.one(), e.addProduct(e.one(), e.abs(x), e.constant(0.25)))
	c := fit(8, 1/(1+13.3/4), 1, func(t float64) float64 {
		x := 4/t - 4
		return math.Erfc(x/math.Sqrt2) / 2 * math.Exp(x*x/2) / t
	})
	ratio := e.mul(e.polynomial(t, c), t)
	bell = e.decay(e.mul(e.scaled(x, -0.5), x))
	return e.mul(ratio, bell), bell
}

// normal returns Φ(x) and exp(-x²/2).
func (e *emitter) normal(x vec) (cdf, bell vec) {
	tail, bell := e.normalTail(x)
	return e.choose(e.test(x, lt, e.zero()), tail, e.sub(e.one(), tail)), bell
}

func (e *emitter) erf(x vec) vec {
	near := e.mul(x, e.polynomial(e.mul(x, x), fit(7, 0, 1, func(z float64) float64 { return math.Erf(math.Sqrt(z)) / math.Sqrt(z) })))
	tail, _ := e.normalTail(e.scaled(x, math.Sqrt2))
	far := e.or(e.subProduct(e.one(), tail, e.constant(2)), e.sign(x))
	return e.choose(e.test(e.abs(x), ge, e.one()), far, near)
}

// pow is exp(b*log|a|) in float64, for float32, with the special cases of C.
func (e *emitter) pow(a, b vec) vec {
	y := e.inDouble(func(d *emitter, x []vec) vec { return d.exp(d.mul(x[1], d.log(x[0]))) }, e.abs(a), b)
	y = e.choose(e.test(e.abs(a), eq, e.one()), e.choose(e.isNaN(b), b, e.one()), y)
	half := e.scaled(b, 0.5)
	odd := e.test(e.abs(e.sub(half, e.round(half, towardZero))), eq, e.constant(0.5))
	y = e.or(y, e.only(odd, e.sign(a)))
	fractional := e.only(e.test(b, ne, e.round(b, towardZero)), e.constant(math.NaN()))
	y = e.or(y, e.only(e.test(a, lt, e.zero()), e.only(e.test(e.abs(a), lt, e.infinity()), fractional)))
	y = e.choose(e.test(a, eq, e.one()), e.one(), y)
	return e.choose(e.test(b, eq, e.zero()), e.one(), y)
}

// sine returns sin(x + 2π*phase), for float32. It counts turns in float64, with
// 1/2π in pieces so short that each product is exact, which serves any x.
func (e *emitter) sine(x vec, phase float64) vec {
	return e.inDouble(func(d *emitter, x []vec) vec {
		fraction := func(v vec) vec { return d.sub(v, d.round(v, toNearest)) }
		turns := d.constant(phase)
		for _, piece := range inverseTwoPi(6, 29) {
			turns = d.add(turns, fraction(d.scaled(x[0], piece)))
		}
		turns = fraction(turns)
		size := d.abs(turns)
		t := d.or(d.atMost(size, d.sub(d.constant(0.5), size)), d.sign(turns))
		return d.mul(t, d.polynomial(d.mul(t, t), fit(6, 0, 1.0/16, func(z float64) float64 {
			return math.Sin(2*math.Pi*math.Sqrt(z)) / math.Sqrt(z)
		})))
	}, x)
}

// inverseTwoPi returns the leading pieces of 1/2π, of some bits each.
func inverseTwoPi(pieces, bits int) []float64 {
	const pi = "3.14159265358979323846264338327950288419716939937510582097494459230781640628620899"
	rest, _ := new(big.Float).SetPrec(256).SetString(pi)
	rest.Quo(big.NewFloat(0.5), rest)
	return series(pieces, func(float64) float64 {
		piece := new(big.Float).SetPrec(uint(bits)).SetMode(big.ToZero).Set(rest)
		rest.Sub(rest, piece)
		x, _ := piece.Float64()
		return x
	})
}
