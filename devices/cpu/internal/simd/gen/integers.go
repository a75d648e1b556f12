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

// integerCasts converts between Int64 and the narrower integers, in elements of 32 bits.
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
			e.store(dst, first, nil)
			e.store(dst.plus(e.bytes), second, nil)
		})
		cast(small, devices.Int64, func(e *emitter, dst, src place) {
			first, second := e.load(src, nil), e.load(src.plus(e.bytes), nil)
			switch low := e.evens(first, second); small {
			case devices.Bool:
				e.storeSmall(dst, e.fails(e.or(low, e.odds(first, second)), eq, e.zero()), unsignedByte)
			case devices.Uint8:
				e.storeSmall(dst, e.and(low, e.bits(0xff)), unsignedByte)
			default:
				e.store(dst, low, nil)
			}
		})
	}
}
