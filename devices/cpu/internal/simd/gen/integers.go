package main

import (
	"fmt"
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

func (e *emitter) subBits(a, b vec) vec  { return e.apply(opSubBits, a, b) }
func (e *emitter) greatest(a, b vec) vec { return e.choose(e.testBits(a, gt, b), a, b) }
func (e *emitter) least(a, b vec) vec    { return e.choose(e.testBits(a, gt, b), b, a) }

// holds returns the integer 1 where a relation holds, and fails where it does not.
func (e *emitter) holds(a vec, r relation, b vec) vec { return e.only(e.testBits(a, r, b), e.bits(1)) }
func (e *emitter) fails(a vec, r relation, b vec) vec { return e.xor(e.holds(a, r, b), e.bits(1)) }

// mulBits returns the low 64 bits of a product.
func (e *emitter) mulBits(a, b vec) vec {
	cross := e.addBits(e.apply(opMulLow, e.shiftRight(a, 32), b), e.apply(opMulLow, a, e.shiftRight(b, 32)))
	return e.addBits(e.apply(opMulLow, a, b), e.shiftLeft(cross, 32))
}

// integers writes the commonest kernels of the table for Int64.
func (e *emitter) integers() {
	negated := func(a vec) vec { return e.subBits(e.zero(), a) }
	formulas := map[devices.Op]formula{
		devices.Neg:     unary(1, negated),
		devices.Abs:     unary(1, func(a vec) vec { return e.greatest(a, negated(a)) }),
		devices.Add:     binary(1, e.addBits),
		devices.Sub:     binary(1, e.subBits),
		devices.Mul:     binary(2, e.mulBits),
		devices.Maximum: binary(1, e.greatest),
		devices.Minimum: binary(1, e.least),
		devices.Eq:      binary(1, func(a, b vec) vec { return e.holds(a, eq, b) }),
		devices.Ne:      binary(1, func(a, b vec) vec { return e.fails(a, eq, b) }),
		devices.Lt:      binary(1, func(a, b vec) vec { return e.holds(b, gt, a) }),
		devices.Le:      binary(1, func(a, b vec) vec { return e.fails(a, gt, b) }),
		devices.Gt:      binary(1, func(a, b vec) vec { return e.holds(a, gt, b) }),
		devices.Ge:      binary(1, func(a, b vec) vec { return e.fails(b, gt, a) }),
		devices.Where:   {1, func(a, b, c vec) vec { return e.choose(e.testBits(a, eq, e.zero()), c, b) }},
		devices.Clamp:   {1, func(a, b, c vec) vec { return e.least(e.greatest(a, b), c) }},
	}
	for op := range devices.Op(devices.NumOps) {
		if f, ok := formulas[op]; ok {
			e.assign("Int64.Map[devices."+op.String()+"]", e.mapKernel("Int"+op.String(), devices.Ops[op].Arity, f, false))
			e.assign("Int64.Cost[devices."+op.String()+"]", 2*f.cost)
		}
	}
	for _, op := range []simd.RowOp{simd.Sum, simd.Max, simd.Min} {
		e.assign("Int64.Row["+op.String()+"]", e.rowKernel(op, devices.Int64))
		e.assign("Int64.Column["+op.String()+"]", e.columnKernel(op, devices.Int64))
	}
}

// integerFolding is folding for integers.
func (e *emitter) integerFolding(op simd.RowOp) (fold func(a, b vec) vec, neutral uint64) {
	switch op {
	case simd.Max:
		return e.greatest, 1 << 63
	case simd.Min:
		return e.least, math.MaxInt64
	}
	return e.addBits, 0
}

// integerCasts converts from Int64 and to it, and from floats to integers. Its elements have 32 bits.
func (e *emitter) integerCasts() {
	cast := func(to, from devices.DType, move func(e *emitter, dst, src place)) {
		name := e.box(goName(from)+"To"+goName(to), mover{to.Size(), from.Size(), 16, func(e *emitter, dst, src place, _ word) { move(e, dst, src) }})
		e.assign(fmt.Sprintf("Casts[devices.%s][devices.%s]", goName(to), goName(from)), name)
	}
	for _, small := range []devices.DType{devices.Bool, devices.Uint8, devices.Int32} {
		cast(devices.Int64, small, func(e *emitter, dst, src place) {
			var low, high vec
			if small == devices.Int32 {
				low = e.load(src, nil)
				high = e.subBits(e.zero(), e.shiftRight(low, 31))
			} else {
				low, high = e.loadSmall(src, unsignedByte), e.zero()
			}
			first, second := e.zip(low, high)
			e.storeIntegers(devices.Int64, dst, first, second)
		})
		cast(small, devices.Int64, func(e *emitter, dst, src place) {
			e.storeIntegers(small, dst, e.load(src, nil), e.load(src.plus(e.bytes), nil))
		})
	}
	for _, to := range []devices.DType{devices.Uint8, devices.Int32, devices.Int64} {
		for _, from := range []devices.DType{devices.Float32, devices.Float64} {
			cast(to, from, func(e *emitter, dst, src place) {
				d, first := e.emitter(e.bytes, 8), e.load(src, nil)
				var second vec
				if from == devices.Float32 {
					first, second = e.widen(first)
				} else {
					second = e.load(src.plus(e.bytes), nil)
				}
				e.storeIntegers(to, dst, d.truncated(first, to), d.truncated(second, to))
			})
		}
	}
}

// storeIntegers writes two vectors of Int64 as some integer type, or as Bool.
func (e *emitter) storeIntegers(d devices.DType, dst place, first, second vec) {
	switch d {
	case devices.Bool:
		e.storeSmall(dst, e.fails(e.or(e.evens(first, second), e.odds(first, second)), eq, e.zero()), unsignedByte)
	case devices.Uint8:
		e.storeSmall(dst, e.and(e.evens(first, second), e.bits(0xff)), unsignedByte)
	case devices.Int32:
		e.store(dst, e.evens(first, second), nil)
	default:
		e.store(dst, first, nil)
		e.store(dst.plus(e.bytes), second, nil)
	}
}

// truncated is devices.Truncate of float64s, to Int32 or else to Int64.
func (e *emitter) truncated(x vec, to devices.DType) vec {
	const shifter = 0x1.8p52 // which leaves a whole number that is added to it in the low bits
	integer := func(x vec) vec { return e.subBits(e.plus(x, shifter), e.constant(shifter)) }
	held := func(x vec, lo, hi float64) vec { return e.atMost(e.atLeast(x, e.constant(lo)), e.constant(hi)) }
	x = e.round(e.only(e.test(x, eq, x), x), towardZero)
	if to == devices.Int32 {
		return integer(held(x, math.MinInt32, math.MaxInt32))
	}
	high := held(e.round(e.scaled(x, 0x1p-32), down), math.MinInt32, math.MaxInt32)
	low := held(e.subProduct(e.clone(x), high, e.constant(0x1p32)), 0, math.MaxUint32)
	return e.or(e.shiftLeft(e.plus(high, shifter), 32), integer(low))
}
