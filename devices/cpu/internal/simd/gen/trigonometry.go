package main

import (
	"math"
	"math/big"
)

func (e *emitter) sin(x vec) vec {
	if e.size == 4 {
		return e.sine(x, 0)
	}
	quadrant, sin, cos := e.circle(x)
	return e.xor(e.inQuadrant(quadrant, sin, cos), e.sign(x))
}

func (e *emitter) cos(x vec) vec {
	if e.size == 4 {
		return e.sine(x, 0.25)
	}
	quadrant, sin, cos := e.circle(x)
	return e.inQuadrant(e.plus(quadrant, 1), sin, cos)
}

func (e *emitter) tan(x vec) vec {
	quadrant, sin, cos := e.circle(x)
	odd := e.odd(quadrant)
	return e.xor(e.div(e.choose(odd, e.neg(cos), sin), e.choose(odd, sin, cos)), e.sign(x))
}

// circle writes |x| as r + quadrant*π/2, and returns the quadrant in the low bits of a vector,
// with the sine and cosine of r. They are NaN where x is too large for three pieces of π.
func (e *emitter) circle(x vec) (quadrant, sin, cos vec) {
	shifter, r := math.Ldexp(1.5, e.fractionBits()), e.abs(x)
	r = e.choose(e.test(r, lt, e.constant(by(e, 1e5, 1e12))), r, e.constant(math.NaN()))
	quadrant = e.addProduct(e.constant(shifter), r, e.constant(2/math.Pi))
	n := e.plus(quadrant, -shifter)
	for _, piece := range e.pieces(quotient(pi, exact(2)), 3) {
		e.subProduct(r, n, e.constant(piece))
	}
	z := e.mul(r, r)
	const reach = 0.63 // a little more than (π/4)²
	sines := fit(by(e, 4, 7), 0, reach, powerSeries(-1, 6, func(k int) (int, int) { return -1, (2*k + 2) * (2*k + 3) }))
	cosines := fit(by(e, 4, 7), 0, reach, powerSeries(-1, 2, func(k int) (int, int) { return -1, (2*k + 1) * (2*k + 2) }))
	cos = e.addProduct(e.one(), z, e.polynomial(z, cosines))
	return quadrant, e.addProduct(r, e.mul(r, z), e.polynomial(z, sines)), cos
}

func (e *emitter) odd(quadrant vec) mask { return e.negative(e.shiftLeft(quadrant, 8*e.size-1)) }

// negative holds where the sign bit is set.
func (e *emitter) negative(x vec) mask { return e.test(e.or(e.sign(x), e.one()), lt, e.zero()) }

// inQuadrant returns the sine of an angle from those of its part in a quadrant.
func (e *emitter) inQuadrant(quadrant, sin, cos vec) vec {
	return e.xor(e.choose(e.odd(quadrant), cos, sin), e.sign(e.shiftLeft(quadrant, 8*e.size-2)))
}

// sine returns sin(x + 2π*phase), for float32. It counts turns in float64, with
// 1/2π in pieces so short that each product is exact, which serves any x.
func (e *emitter) sine(x vec, phase float64) vec {
	terms, turn := powerSeries(1, 1, func(k int) (int, int) { return -1, 2 * k * (2*k + 1) }), product(pi, exact(2))
	c := fit(6, 0, 1.0/16, func(z *big.Float) *big.Float { return product(turn, terms(product(z, product(turn, turn)))) })
	return e.inDouble(func(d *emitter, x []vec) vec {
		fraction := func(v vec) vec { return d.sub(v, d.round(v, toNearest)) }
		turns := d.constant(phase)
		for _, piece := range pieces(quotient(exact(1), turn), 6, 29, big.ToZero) {
			turns = d.add(turns, fraction(d.scaled(x[0], piece)))
		}
		turns = fraction(turns)
		size := d.abs(turns)
		t := d.or(d.atMost(size, d.sub(d.constant(0.5), size)), d.sign(turns))
		return d.mul(t, d.polynomial(d.mul(t, t), c))
	}, x)
}

// angleLess returns a multiple of π less x, with the digits of π that one float lacks.
func (e *emitter) angleLess(multiple float64, x vec) vec {
	parts := e.pieces(product(pi, exact(multiple)), 2)
	return e.sub(e.constant(parts[0]), e.plus(x, -parts[1]))
}

// arcsine returns asin|x| where |x| is at most a half. Where it is steep, it returns half of acos|x|.
func (e *emitter) arcsine(x vec) (angle vec, steep mask) {
	a := e.abs(x)
	steep = e.test(a, gt, e.constant(0.5))
	z := e.choose(steep, e.subProduct(e.constant(0.5), a, e.constant(0.5)), e.mul(a, a))
	s := e.choose(steep, e.sqrt(z), a)
	c := fit(by(e, 6, 13), 0, 0.25, powerSeries(1, 6, func(k int) (int, int) { return (2*k + 1) * (2*k + 1), (2*k + 2) * (2*k + 3) }))
	return e.addProduct(s, e.mul(s, z), e.polynomial(z, c)), steep
}

func (e *emitter) asin(x vec) vec {
	angle, steep := e.arcsine(x)
	return e.or(e.choose(steep, e.angleLess(0.5, e.add(angle, angle)), angle), e.sign(x))
}

func (e *emitter) acos(x vec) vec {
	angle, steep := e.arcsine(x)
	twice := e.add(angle, angle)
	return e.choose(steep, e.choose(e.test(x, lt, e.zero()), e.angleLess(1, twice), twice), e.angleLess(0.5, e.or(angle, e.sign(x))))
}

// arctangent returns atan(t) for t from 0 to 1, or atan(1/t) where it is steep.
func (e *emitter) arctangent(t vec, steep mask) vec {
	c := fit(by(e, 9, 21), 0, 1, func(z *big.Float) *big.Float {
		// Euler's series converges at 1 too.
		w := sum(z, exact(1))
		ratio := quotient(powerSeries(1, 1, func(k int) (int, int) { return 2 * k, 2*k + 1 })(quotient(z, w)), w)
		return quotient(sum(ratio, exact(-1)), z)
	})
	z := e.mul(t, t)
	angle := e.addProduct(t, e.mul(t, z), e.polynomial(z, c))
	return e.choose(steep, e.angleLess(0.5, angle), angle)
}

func (e *emitter) atan(x vec) vec {
	a := e.abs(x)
	steep := e.test(a, gt, e.one())
	return e.or(e.arctangent(e.choose(steep, e.div(e.one(), a), a), steep), e.sign(x))
}

func (e *emitter) atan2(y, x vec) vec {
	rise, run := e.abs(y), e.abs(x)
	steep := e.test(rise, gt, run)
	t := e.div(e.choose(steep, run, rise), e.choose(steep, rise, run))
	t = e.choose(e.test(rise, eq, run), e.truth(run, gt, e.zero()), t) // two zeros or two infinities
	angle := e.arctangent(t, steep)
	return e.or(e.choose(e.negative(x), e.angleLess(1, angle), angle), e.sign(y))
}
