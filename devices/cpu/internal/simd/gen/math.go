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
func (e *emitter) maximum(a, b vec) vec { return e.unlessNaN(b, e.atLeast(a, b)) }
func (e *emitter) minimum(a, b vec) vec { return e.unlessNaN(b, e.atMost(a, b)) }

func (e *emitter) unlessNaN(bound, held vec) vec {
	if e.name == "neon" { // whose instructions pass on a NaN in either operand
		return held
	}
	return e.choose(e.isNaN(bound), bound, held)
}

// polynomial returns c[0] + c[1]*x + ...
func (e *emitter) polynomial(x vec, c []float64) vec {
	p := e.constant(c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		p = e.horner(p, x, e.constant(c[i]))
	}
	return p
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
	return n, shifted, e.addProduct(r, e.mul(r, r), e.expCurve(r))
}

// expCurve is (exp(r) - 1 - r) / r², for r up to log(2)/2 in size.
func (e *emitter) expCurve(r vec) vec {
	return e.polynomial(r, fit(by(e, 5, 11), -math.Ln2/2, math.Ln2/2, powerSeries(1, 2, func(k int) (int, int) { return 1, k + 2 })))
}

// exp scales in two steps, to reach subnormal numbers and infinity.
func (e *emitter) exp(x vec) vec { return e.joinExp(e.splitExp(e.expRange(x))) }

func (e *emitter) expRange(x vec) vec {
	return e.atMost(e.atLeast(x, e.constant(by(e, -105.0, -747))), e.constant(by(e, 89.0, 710)))
}

// joinExp returns 2^n * (1+p).
func (e *emitter) joinExp(n, shifted, p vec) vec {
	half := e.addProduct(e.constant(e.shifter()), n, e.constant(0.5))
	first := e.powerOfTwo(half)
	return e.mul(e.addProduct(first, first, p), e.powerOfTwo(e.plus(e.sub(shifted, half), e.shifter())))
}

// growth returns (exp(x) - 1) / 2^down, for x in a range where that is finite or just not.
func (e *emitter) growth(x vec, down int) vec {
	_, shifted, p := e.splitExp(x)
	if down > 0 {
		shifted = e.plus(shifted, float64(-down))
	}
	scale := e.powerOfTwo(shifted)
	return e.addProduct(e.plus(scale, -math.Ldexp(1, -down)), scale, p)
}

// unlessTiny returns y, but x where it is so small that scaling it down would lose bits.
func (e *emitter) unlessTiny(x, y vec) vec {
	return e.choose(e.test(e.abs(x), lt, e.constant(0x1p-60)), x, y)
}

func (e *emitter) expm1(x vec) vec {
	half := e.growth(e.atMost(e.atLeast(x, e.constant(-50)), e.constant(by(e, 89.0, 710))), 1)
	return e.unlessTiny(x, e.add(half, half))
}

// quarters returns a quarter of exp(|x|) - 1, and of exp(|x|).
func (e *emitter) quarters(x vec) (less, whole vec) {
	less = e.growth(e.atMost(e.abs(x), e.constant(by(e, 89.5, 710.6))), 2)
	return less, e.plus(less, 0.25)
}

func (e *emitter) sinh(x vec) vec {
	less, whole := e.quarters(x)
	return e.unlessTiny(x, e.or(e.addProduct(e.add(less, less), e.div(less, whole), e.constant(0.5)), e.sign(x)))
}

func (e *emitter) cosh(x vec) vec {
	_, whole := e.quarters(x)
	return e.addProduct(e.div(e.constant(0.125), whole), whole, e.constant(2))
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
	t := e.growth(e.add(a, a), 0)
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

// splitLog writes x as 2^n * (1+f), with 1+f near 1.
func (e *emitter) splitLog(x vec) (n, f vec) {
	fraction, root := e.fractionBits(), e.bitsOf(math.Sqrt2/2)
	subnormal := e.test(x, lt, e.constant(math.Ldexp(1, 1-e.exponentBias())))
	bits := e.addBits(e.choose(subnormal, e.scaled(x, math.Ldexp(1, fraction)), x), e.bits(e.bitsOf(1)-root))
	whole := math.Ldexp(1, fraction) // an integer in its low bits adds to it
	n = e.plus(e.or(e.shiftRight(bits, fraction), e.constant(whole)), -whole-float64(e.exponentBias()))
	n = e.sub(n, e.only(subnormal, e.constant(float64(fraction))))
	return n, e.plus(e.addBits(e.and(bits, e.bits(1<<fraction-1)), e.bits(root)), -1)
}

// atanhCurve is (2*atanh(s) - 2s) / s³ for z = s², where s = f/(2+f) makes 2*atanh(s) log(1+f).
func (e *emitter) atanhCurve(z vec, terms int, reach float64) vec {
	return e.polynomial(z, fit(terms, 0, reach, powerSeries(2, 3, func(k int) (int, int) { return 2*k + 1, 2*k + 3 })))
}

func (e *emitter) logCurve(z vec) vec { return e.atanhCurve(z, by(e, 3, 8), 0.0295) }

// softTail is log(1 + exp(-|x|)), whose argument is too near 1 to need splitting.
func (e *emitter) softTail(x vec) vec {
	f := e.decay(e.or(x, e.bits(e.signBit())))
	s := e.div(f, e.plus(f, 2))
	z := e.mul(s, s)
	return e.subProduct(f, s, e.subProduct(e.clone(f), z, e.atanhCurve(z, by(e, 5, 11), 1.0/9)))
}

// logarithm gives join the parts of log x = n*log(2) + f - s*rest, and sees to the edges.
func (e *emitter) logarithm(x vec, join func(n, f, s, rest vec) vec) vec {
	n, f := e.splitLog(x)
	s := e.div(f, e.plus(f, 2))
	z := e.mul(s, s)
	y := join(n, f, s, e.subProduct(e.clone(f), z, e.logCurve(z)))
	y = e.choose(e.test(x, lt, e.infinity()), y, x)
	y = e.choose(e.test(x, eq, e.zero()), e.constant(math.Inf(-1)), y)
	return e.choose(e.test(x, lt, e.zero()), e.constant(math.NaN()), y)
}

func (e *emitter) log(x vec) vec {
	return e.logarithm(x, func(n, f, s, rest vec) vec {
		hi, lo := e.ln2()
		return e.addProduct(e.addProduct(e.subProduct(f, s, rest), n, e.constant(lo)), n, e.constant(hi))
	})
}

// rebased returns (f - s*rest) * factor.
func (e *emitter) rebased(f, s, rest vec, factor *big.Float) vec {
	parts := e.pieces(factor, 2)
	small := e.subProduct(e.scaled(f, parts[1]), e.mul(s, rest), e.constant(parts[0]))
	return e.addProduct(small, f, e.constant(parts[0]))
}

func (e *emitter) log2(x vec) vec {
	return e.logarithm(x, func(n, f, s, rest vec) vec { return e.add(n, e.rebased(f, s, rest, quotient(exact(1), logTwo))) })
}

// log10 carries enough digits to be exact at the powers of ten.
func (e *emitter) log10(x vec) vec {
	return e.logarithm(x, func(n, f, s, rest vec) vec {
		parts := e.pieces(quotient(logTwo, logTen), 2)
		y := e.addProduct(e.rebased(f, s, rest, quotient(exact(1), logTen)), n, e.constant(parts[1]))
		return e.addProduct(y, n, e.constant(parts[0]))
	})
}

// log1p corrects log(1+x) for the rounding of the sum.
func (e *emitter) log1p(x vec) vec {
	u := e.plus(x, 1)
	lost := e.div(e.sub(x, e.plus(u, -1)), u)
	return e.add(e.log(u), e.only(e.test(lost, eq, lost), lost))
}

// normalTail returns Φ(-|x|) and exp(-x²/2). Their ratio is smooth in t = 1/(1+|x|/4).
func (e *emitter) normalTail(x vec) (tail, bell vec) {
	t := e.div(e.one(), e.addProduct(e.one(), e.abs(x), e.constant(0.25)))
	centre, u := by(e, 0, 0.5), t
	if centre != 0 { // so that the many terms do not cancel
		u = e.plus(t, -centre)
	}
	c := fit(by(e, 8, 23), 1/(1+by(e, 13.3, 37.7)/4)-centre, 1-centre, func(u *big.Float) *big.Float {
		t := sum(u, exact(centre))
		return quotient(tailOverBell(sum(quotient(exact(4), t), exact(-4))), t)
	})
	ratio := e.mul(e.polynomial(u, c), t)
	bell = e.decay(e.mul(e.scaled(x, -0.5), x))
	return e.mul(ratio, bell), bell
}

// normal returns Φ(x) and exp(-x²/2).
func (e *emitter) normal(x vec) (cdf, bell vec) {
	tail, bell := e.normalTail(x)
	return e.choose(e.test(x, lt, e.zero()), tail, e.sub(e.one(), tail)), bell
}

func (e *emitter) erf(x vec) vec {
	terms := powerSeries(2, 1, func(k int) (int, int) { return 1 - 2*k, k * (2*k + 1) })
	c := fit(by(e, 7, 13), 0, 1, func(z *big.Float) *big.Float { return quotient(terms(z), new(big.Float).Sqrt(pi)) })
	near := e.mul(x, e.polynomial(e.mul(x, x), c))
	tail, _ := e.normalTail(e.scaled(x, math.Sqrt2))
	far := e.or(e.subProduct(e.one(), tail, e.constant(2)), e.sign(x))
	return e.choose(e.test(e.abs(x), ge, e.one()), far, near)
}

func (e *emitter) cube(a vec) vec { return e.mul(e.mul(a, a), a) }

// root is pow(a, 0.5), which differs from the square root at -0 and -Inf.
func (e *emitter) root(a vec) vec {
	return e.choose(e.test(a, eq, e.constant(math.Inf(-1))), e.infinity(), e.sqrt(e.add(a, e.zero())))
}

func (e *emitter) inverseRoot(a vec) vec { return e.div(e.one(), e.root(a)) }

// pow has the special cases of C. It agrees with the kernels for the common exponents.
func (e *emitter) pow(a, b vec) vec {
	var y vec
	if e.size == 4 {
		y = e.singlePow(e.abs(a), b)
	} else {
		y = e.doublePow(e.abs(a), b)
	}
	y = e.choose(e.test(e.abs(a), eq, e.one()), e.choose(e.isNaN(b), b, e.one()), y)
	half := e.scaled(b, 0.5)
	odd := e.test(e.abs(e.sub(half, e.round(half, towardZero))), eq, e.constant(0.5))
	y = e.or(y, e.only(odd, e.sign(a)))
	fractional := e.only(e.test(b, ne, e.round(b, towardZero)), e.constant(math.NaN()))
	y = e.or(y, e.only(e.test(a, lt, e.zero()), e.only(e.test(e.abs(a), lt, e.infinity()), fractional)))
	y = e.choose(e.test(a, eq, e.one()), e.one(), y)
	y = e.choose(e.test(b, eq, e.constant(3)), e.cube(a), y)
	root := e.root(a)
	y = e.choose(e.test(b, eq, e.constant(0.5)), root, y)
	y = e.choose(e.test(b, eq, e.constant(-0.5)), e.div(e.one(), root), y)
	return e.choose(e.test(b, eq, e.zero()), e.one(), y)
}

// singlePow is 2^(b*log2(a)) for a that is not negative. It works in float64, with only as many terms
// as a float32 result needs.
func (e *emitter) singlePow(a, b vec) vec {
	n, f := e.splitLog(a)
	n = e.choose(e.test(a, lt, e.infinity()), n, a)
	n = e.choose(e.test(a, eq, e.zero()), e.constant(math.Inf(-1)), n)
	growth := powerSeries(1, 1, func(k int) (int, int) { return 1, k })
	powers := fit(7, -0.5, 0.5, func(r *big.Float) *big.Float { return growth(product(r, logTwo)) })
	return e.inDouble(func(d *emitter, x []vec) vec {
		s := d.div(x[1], d.plus(x[1], 2))
		z := d.mul(s, s)
		ratio := d.addProduct(d.constant(2), z, d.atanhCurve(z, 4, 0.0295))
		y := d.mul(x[2], d.addProduct(x[0], d.scaled(s, math.Log2E), ratio))
		y = d.atMost(d.atLeast(y, d.constant(-200)), d.constant(200))
		shifted := d.plus(y, d.shifter())
		return d.mul(d.polynomial(d.sub(y, d.plus(shifted, -d.shifter())), powers), d.powerOfTwo(shifted))
	}, n, f, b)
}

// extended adds two numbers, the first the larger or zero, and also returns what rounding lost.
func (e *emitter) extended(a, b vec) (rounded, lost vec) {
	rounded = e.add(a, b)
	return rounded, e.add(e.sub(a, rounded), b)
}

// doublePow is exp(b*log(a)), with the logarithm in two parts, for a that is not negative.
func (e *emitter) doublePow(a, b vec) vec {
	n, f := e.splitLog(a)
	d, dLost := e.extended(e.constant(2), f)
	inverse := e.div(e.one(), d)
	s := e.mul(f, inverse)
	sLost := e.mul(e.subProduct(e.subProduct(f, s, d), s, dLost), inverse)
	z := e.mul(s, s)
	small := e.addProduct(e.mul(sLost, e.addProduct(e.constant(2), z, e.constant(2))), e.mul(s, z), e.logCurve(z))
	ln2, ln2Rest := e.ln2()
	hi, lo := e.extended(e.scaled(n, ln2), e.add(s, s))
	hi, lo = e.extended(hi, e.addProduct(e.add(lo, small), n, e.constant(ln2Rest)))
	hi = e.choose(e.test(a, lt, e.infinity()), hi, a)
	hi = e.choose(e.test(a, eq, e.zero()), e.constant(math.Inf(-1)), hi)

	y := e.mul(b, hi)
	yLost := e.only(e.test(e.abs(y), lt, e.constant(1000)), e.addProduct(e.addProduct(e.neg(y), b, hi), b, lo))
	y = e.expRange(y)
	shifted := e.addProduct(e.constant(e.shifter()), y, e.constant(math.Log2E))
	n = e.plus(shifted, -e.shifter())
	parts := e.pieces(logTwo, 2)
	r, rLost := e.subProduct(y, n, e.constant(parts[0])), e.subProduct(yLost, n, e.constant(parts[1]))
	curve := e.mul(e.mul(r, r), e.expCurve(r))
	return e.joinExp(n, shifted, e.add(r, e.addProduct(curve, rLost, e.add(e.plus(r, 1), curve))))
}

// divide returns the floor of a/b or what remains. It is NaN where the quotient is too large
// to be counted exactly.
func (e *emitter) divide(a, b vec, remainder bool) vec {
	q := e.round(e.div(a, b), down)
	q = e.choose(e.test(e.abs(q), lt, e.constant(by(e, 0x1p23, 0x1p48))), q, e.constant(math.NaN()))
	r := e.subProduct(e.clone(a), q, b)
	q = e.sub(q, e.truth(e.xor(r, e.sign(b)), lt, e.zero())) // the division rounded up to a whole number
	if !remainder {
		return e.choose(e.isNaN(r), r, q)
	}
	r = e.subProduct(e.clone(a), q, b)
	return e.choose(e.test(r, eq, e.zero()), e.sign(a), r)
}
