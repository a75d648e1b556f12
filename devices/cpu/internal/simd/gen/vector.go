package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An emitter writes vector operations on one type of float. Each returns a new
// virtual register. All that differs between AVX2 and AVX-512 is in this file.
type emitter struct {
	*unit
	size int // bytes in an element
}

type (
	vec = reg.VecVirtual
	// A mask is a vector under AVX2, and a mask register under AVX-512.
	mask        = reg.Virtual
	instruction = func(...operand.Op)
)

func (e *emitter) lanes() int { return e.bytes / e.size }

// by chooses between the float32 and the float64 form of something.
func by[T any](e *emitter, single, double T) T {
	if e.size == 4 {
		return single
	}
	return double
}

func (e *emitter) vec() vec {
	if e.wide() {
		return e.ZMM()
	}
	return e.YMM()
}

// emit writes an instruction whose destination is a new register. Go's assembler
// takes the operands in the reverse of Intel's order.
func (e *emitter) emit(single, double instruction, operands ...operand.Op) vec {
	v := e.vec()
	by(e, single, double)(append(operands, v)...)
	return v
}

func (e *emitter) data(name string, words ...operand.Constant) operand.Mem {
	m, ok := e.constants[name]
	if !ok {
		m = e.StaticGlobal(name)
		e.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, w := range words {
			e.AppendDatum(w)
		}
		e.constants[name] = m
	}
	return m
}

// bits returns a vector with the same bits in every element.
func (e *emitter) bits(b uint64) vec {
	if b == 0 {
		v := e.vec()
		e.VXORPS(v, v, v)
		return v
	}
	return e.broadcast(e.data(fmt.Sprintf("c%0*x", 2*e.size, b), by[operand.Constant](e, operand.U32(b), operand.U64(b))))
}

func (e *emitter) bitsOf(x float64) uint64 {
	return by(e, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

func (e *emitter) constant(x float64) vec { return e.bits(e.bitsOf(x)) }

func (e *emitter) broadcast(m operand.Mem) vec { return e.emit(e.VBROADCASTSS, e.VBROADCASTSD, m) }

// firstLanes returns the mask of the first n elements, for n from 0 to lanes.
func (e *emitter) firstLanes(n reg.GPVirtual) mask {
	if e.wide() {
		ones, k := e.register(imm(-1)), e.K()
		e.BZHIQ(n, ones, ones)
		e.KMOVW(ones.As32(), k)
		return k
	}
	ones, zero := operand.U64(math.MaxUint64), operand.U64(0)
	table, back := e.GP64(), e.register(n)
	e.LEAQ(e.data("lanes", ones, ones, ones, ones, zero, zero, zero, zero), table)
	e.NEGQ(back)
	return e.load(at(table).Offset(32).Idx(back, uint8(e.size)), nil)
}

// load reads the elements in a mask and zeroes the rest. A nil mask is all of them.
func (e *emitter) load(m operand.Mem, k mask) vec {
	v := e.vec()
	switch {
	case k == nil:
		e.VMOVUPS(m, v)
	case e.wide():
		by(e, e.VMOVUPS_Z, e.VMOVUPD_Z)(m, k, v)
	default:
		by(e, e.VMASKMOVPS, e.VMASKMOVPD)(m, k, v)
	}
	return v
}

func (e *emitter) store(m operand.Mem, v vec, k mask) {
	switch {
	case k == nil:
		e.VMOVUPS(v, m)
	case e.wide():
		by(e, e.VMOVUPS, e.VMOVUPD)(v, k, m)
	default:
		by(e, e.VMASKMOVPS, e.VMASKMOVPD)(v, k, m)
	}
}

func (e *emitter) storeFirst(m operand.Mem, v vec) { by(e, e.VMOVSS, e.VMOVSD)(v.AsX(), m) }

func (e *emitter) add(a, b vec) vec { return e.emit(e.VADDPS, e.VADDPD, b, a) }
func (e *emitter) sub(a, b vec) vec { return e.emit(e.VSUBPS, e.VSUBPD, b, a) }
func (e *emitter) mul(a, b vec) vec { return e.emit(e.VMULPS, e.VMULPD, b, a) }
func (e *emitter) div(a, b vec) vec { return e.emit(e.VDIVPS, e.VDIVPD, b, a) }
func (e *emitter) sqrt(a vec) vec   { return e.emit(e.VSQRTPS, e.VSQRTPD, a) }
func (e *emitter) and(a, b vec) vec { return e.emit(e.VANDPS, e.VANDPD, b, a) }
func (e *emitter) or(a, b vec) vec  { return e.emit(e.VORPS, e.VORPD, b, a) }
func (e *emitter) xor(a, b vec) vec { return e.emit(e.VXORPS, e.VXORPD, b, a) }

// atLeast and atMost return x if it or the bound is NaN.
func (e *emitter) atLeast(x, bound vec) vec { return e.emit(e.VMAXPS, e.VMAXPD, x, bound) }
func (e *emitter) atMost(x, bound vec) vec  { return e.emit(e.VMINPS, e.VMINPD, x, bound) }

// These treat the elements as integers.
func (e *emitter) addBits(a, b vec) vec        { return e.emit(e.VPADDD, e.VPADDQ, b, a) }
func (e *emitter) shiftLeft(a vec, n int) vec  { return e.emit(e.VPSLLD, e.VPSLLQ, operand.U8(n), a) }
func (e *emitter) shiftRight(a vec, n int) vec { return e.emit(e.VPSRLD, e.VPSRLQ, operand.U8(n), a) }

func (e *emitter) clone(a vec) vec { return e.emit(e.VMOVAPS, e.VMOVAPS, a) }

// addProduct adds a*b to sum, in place, and returns it.
func (e *emitter) addProduct(sum, a, b vec) vec {
	by(e, e.VFMADD231PS, e.VFMADD231PD)(b, a, sum)
	return sum
}

// subProduct takes a*b from sum, in place, and returns it.
func (e *emitter) subProduct(sum, a, b vec) vec {
	by(e, e.VFNMADD231PS, e.VFNMADD231PD)(b, a, sum)
	return sum
}

// The ways to round, as the instructions number them.
const (
	toNearest = iota
	down
	up
	towardZero
)

func (e *emitter) round(a vec, way int) vec {
	if e.wide() {
		return e.emit(e.VRNDSCALEPS, e.VRNDSCALEPD, operand.U8(8|way), a)
	}
	v := e.vec()
	by(e, e.VROUNDPS, e.VROUNDPD)(operand.U8(8|way), a, v)
	return v
}

// A relation is a predicate of the compare instructions. Only ne, unordered and
// notLe hold for NaN.
type relation uint8

const (
	eq        relation = 0x00
	unordered relation = 0x03
	ne        relation = 0x04
	lt        relation = 0x11
	le        relation = 0x12
	notLe     relation = 0x16
	ge        relation = 0x1d
	gt        relation = 0x1e
)

func (e *emitter) test(a vec, r relation, b vec) mask {
	var k mask = e.vec()
	if e.wide() {
		k = e.K()
	}
	by(e, e.VCMPPS, e.VCMPPD)(operand.U8(r), b, a, k)
	return k
}

func (e *emitter) choose(k mask, yes, no vec) vec {
	if e.wide() {
		return e.emit(e.VBLENDMPS, e.VBLENDMPD, yes, no, k)
	}
	v := e.vec()
	by(e, e.VBLENDVPS, e.VBLENDVPD)(k, yes, no, v)
	return v
}

// only returns a where the mask holds, and 0 elsewhere.
func (e *emitter) only(k mask, a vec) vec {
	if !e.wide() {
		return e.and(k.(vec), a)
	}
	v := e.vec()
	by(e, e.VMOVAPS_Z, e.VMOVAPD_Z)(a, k, v)
	return v
}

// across folds the elements of v, and leaves the result in each of them.
func (e *emitter) across(v vec, f func(a, b vec) vec) vec {
	const halves, neighbours = operand.U8(0x4e), operand.U8(0xb1)
	if e.wide() {
		v = f(v, e.emit(e.VSHUFF32X4, e.VSHUFF32X4, halves, v, v))
		v = f(v, e.emit(e.VSHUFF32X4, e.VSHUFF32X4, neighbours, v, v))
	} else {
		swapped := e.vec()
		e.VPERM2F128(operand.U8(1), v, v, swapped)
		v = f(v, swapped)
	}
	v = f(v, e.emit(e.VPERMILPS, e.VPERMILPS, halves, v))
	if e.size == 4 {
		v = f(v, e.emit(e.VPERMILPS, e.VPERMILPS, neighbours, v))
	}
	return v
}

// unzip returns the even and the odd float32 elements of two vectors.
func (e *emitter) unzip(a, b vec) (even, odd vec) {
	// The shuffle works within 128 bits, and leaves pairs from a and b in turn.
	order := func(v vec) vec {
		if !e.wide() {
			return e.emit(e.VPERMPD, nil, operand.U8(0xd8), v)
		}
		var places []operand.Constant
		for _, i := range []uint64{0, 2, 4, 6, 1, 3, 5, 7} {
			places = append(places, operand.U64(i))
		}
		return e.emit(e.VPERMPD, nil, v, e.load(e.data("unzip", places...), nil))
	}
	return order(e.emit(e.VSHUFPS, nil, operand.U8(0x88), b, a)), order(e.emit(e.VSHUFPS, nil, operand.U8(0xdd), b, a))
}

// inDouble applies f to float32 vectors in float64, half by half.
func (e *emitter) inDouble(f func(d *emitter, x []vec) vec, inputs ...vec) vec {
	d := &emitter{e.unit, 8}
	half, extract, insert := vec.AsX, func(ops ...operand.Op) { e.VEXTRACTF128(ops[0], ops[1], ops[2]) }, func(ops ...operand.Op) { e.VINSERTF128(ops[0], ops[1], ops[2], ops[3]) }
	narrow := e.VCVTPD2PSY
	if e.wide() {
		half, extract, insert, narrow = vec.AsY, e.VEXTRACTF64X4, e.VINSERTF64X4, e.VCVTPD2PS
	}
	var results [2]vec
	for i := range results {
		var doubles []vec
		for _, x := range inputs {
			if i == 1 {
				upper := e.vec()
				extract(operand.U8(1), x, half(upper))
				x = upper
			}
			doubles = append(doubles, e.emit(e.VCVTPS2PD, nil, half(x)))
		}
		results[i] = e.vec()
		narrow(f(d, doubles), half(results[i]))
	}
	return e.emit(insert, nil, operand.U8(1), half(results[1]), results[0])
}
