package main

import (
	byteorder "encoding/binary"
	"math"
)

var endian = byteorder.LittleEndian

// A target is vectors of one length, which hold one type of float.
type target struct {
	*unit
	bytes, size int // in a vector, and in an element
}

// An emitter writes code for a target.
type emitter struct {
	*target
	machine
}

func (u *unit) emitter(bytes, size int) *emitter {
	t := &target{u, bytes, size}
	return &emitter{t, u.machine(t)}
}

// A machine writes the instructions of one processor. A method that returns a register
// makes a new one. A source of type any is an int, a word or a place, and a destination
// of that type is a word or a place.
type machine interface {
	names() [classes][]string
	enter() (args word)
	leave()

	scalarOp(op scalarOp, dst, src any)
	address(p place) word
	jump(l label)
	jumpIf(a any, r relation, b any, l label)
	// countDown takes step from left, and jumps if the result has a relation to 0.
	countDown(left word, step int, r relation, l label)
	prefetch(p place, level int)

	bits(b uint64) vec // the same bits in every element
	broadcast(p place) vec
	// factor is broadcast for a vector that serves only as a, in addProduct.
	factor(p place) vec
	firstLanes(n word) mask // for n from 1 to the lanes
	// load reads the elements of a mask of first lanes, and zeroes the rest. A nil mask is all.
	load(p place, k mask) vec
	store(p place, v vec, k mask)
	stream(p place, v vec) // a store that may pass the caches by
	loadBytes(p place, n int) vec
	storeBytes(p place, v vec, n int)
	// loadPieces makes a vector of 16 bytes from each place.
	loadPieces(ps ...place) vec
	// loadSmall and storeSmall convert between small elements and those of 32 bits.
	loadSmall(p place, as small) vec
	storeSmall(p place, v vec, as small)

	apply(op opcode, a, b vec) vec // b is nil for one operand
	shiftLeft(a vec, n int) vec
	shiftRight(a vec, n int) vec
	copyTo(dst, src vec)
	// accumulate adds a*b to sum in place, or subtracts it.
	accumulate(sum, a, b vec, subtract bool)
	// accumulatePairs is accumulate for elements that are two bfloat16s each.
	accumulatePairs(sum, a, b vec)
	horner(p, x, c vec) vec // p*x + c, which may overwrite p or c
	round(a vec, way int) vec
	test(a vec, r relation, b vec) mask
	testBits(a vec, r relation, b vec) mask // of signed integers, for eq and gt
	choose(k mask, yes, no vec) vec
	only(k mask, a vec) vec // a where the mask holds, and 0 elsewhere

	swap(v vec, bytes int) vec // exchanges neighbouring runs of some bytes
	zip(a, b vec) (first, second vec)
	evens(a, b vec) vec // the even elements of a, then those of b
	odds(a, b vec) vec
	widen(v vec) (first, second vec) // float32 to float64
	narrow(first, second vec) vec
}

// A scalarOp updates its destination.
type scalarOp int

const (
	move scalarOp = iota
	advance
	retreat
	multiply
	keepBits
	limit // to at most the source
)

// An opcode is an elementwise instruction.
type opcode int

const (
	opAdd opcode = iota
	opSub
	opMul
	opDiv
	opSqrt
	opAnd
	opOr
	opXor
	opAtLeast // a, if it is NaN
	opAtMost
	opAddBits
	opSubBits
	opMulLow    // the 64-bit product of the low halves
	opFromInt   // int32 to float32
	opZipFirst  // zip within each 16 bytes
	opZipSecond // and its other half
)

// A small is a type of element that is narrower than 32 bits.
type small int

const (
	unsignedByte small = iota
	signedByte
	unsignedShort
	half // as a float32
)

// The ways to round, as x86 numbers them.
const (
	toNearest = iota
	down
	up
	towardZero
)

// A relation is a comparison, as x86 numbers them. Only ne, unordered and notLe hold for NaN.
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

var conditions = map[relation]string{eq: "EQ", ne: "NE", lt: "LT", le: "LE", ge: "GE", gt: "GT"}

// The fields of a simd.Matrix, after its address.
const (
	rowStride = 8
	colStride = 16
)

func (t *target) lanes() int { return t.bytes / t.size }
func (*target) vec() vec     { return &register{class: vector} }

func (t *target) elementSize() int { return t.size }

// by chooses between the float32 and the float64 form of something.
func by[T any](t interface{ elementSize() int }, single, double T) T {
	if t.elementSize() == 4 {
		return single
	}
	return double
}

// elements returns the bytes of n elements.
func (t *target) elements(n int, element func(i int) uint64) (data []byte) {
	for i := range n {
		data = endian.AppendUint64(data, element(i))[:len(data)+t.size]
	}
	return data
}

// register returns a general register that holds a copy of src.
func (e *emitter) register(src any) word {
	r := &register{}
	e.scalarOp(move, r, src)
	return r
}

func (e *emitter) advance(dst, src any) { e.scalarOp(advance, dst, src) }

// repeat runs body count times, which is at least once.
func (e *emitter) repeat(count any, body func()) {
	left := e.register(count)
	top := e.here(e.newLabel("repeat"))
	body()
	e.countDown(left, 1, ne, top)
}

// while runs body and takes step from left, for as long as left is at least step.
func (e *emitter) while(left word, step int, body func()) {
	done := e.newLabel("done")
	e.countDown(left, step, lt, done)
	top := e.here(e.newLabel("loop"))
	body()
	e.countDown(left, step, ge, top)
	e.here(done)
	e.advance(left, step)
}

// unless runs body if a relation does not hold.
func (e *emitter) unless(a any, r relation, b any, body func()) {
	skip := e.newLabel("skip")
	e.jumpIf(a, r, b, skip)
	body()
	e.here(skip)
}

// rowsAfter returns a function that addresses the first n rows after a base.
func (e *emitter) rowsAfter(stride any, n int) func(base word, i int) place {
	var times [6]word
	for i := 1; i < n; i += 2 {
		if i > 1 {
			times[i] = e.address(at(times[1]).indexed(times[1], i-1))
		} else if times[1], _ = stride.(word); times[1] == nil {
			times[1] = e.register(stride)
		}
	}
	return func(base word, i int) place {
		if i%2 == 0 && i > 0 {
			return at(base).indexed(times[1], i)
		}
		return at(base).indexed(times[i], 1)
	}
}

func (e *emitter) bitsOf(x float64) uint64 {
	return by(e, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

func (e *emitter) constant(x float64) vec { return e.bits(e.bitsOf(x)) }

func (e *emitter) add(a, b vec) vec     { return e.apply(opAdd, a, b) }
func (e *emitter) sub(a, b vec) vec     { return e.apply(opSub, a, b) }
func (e *emitter) mul(a, b vec) vec     { return e.apply(opMul, a, b) }
func (e *emitter) div(a, b vec) vec     { return e.apply(opDiv, a, b) }
func (e *emitter) sqrt(a vec) vec       { return e.apply(opSqrt, a, nil) }
func (e *emitter) and(a, b vec) vec     { return e.apply(opAnd, a, b) }
func (e *emitter) or(a, b vec) vec      { return e.apply(opOr, a, b) }
func (e *emitter) xor(a, b vec) vec     { return e.apply(opXor, a, b) }
func (e *emitter) addBits(a, b vec) vec { return e.apply(opAddBits, a, b) }

// atLeast and atMost return NaN if x is.
func (e *emitter) atLeast(x, bound vec) vec { return e.apply(opAtLeast, x, bound) }
func (e *emitter) atMost(x, bound vec) vec  { return e.apply(opAtMost, x, bound) }

func (e *emitter) clone(a vec) vec {
	v := e.vec()
	e.copyTo(v, a)
	return v
}

// addProduct adds a*b to sum, in place, and returns it.
func (e *emitter) addProduct(sum, a, b vec) vec {
	sum.overwritten = true
	e.accumulate(sum, a, b, false)
	return sum
}

// subProduct takes a*b from sum, in place, and returns it.
func (e *emitter) subProduct(sum, a, b vec) vec {
	sum.overwritten = true
	e.accumulate(sum, a, b, true)
	return sum
}

// across folds the runs of some bytes in v, and leaves the result in each of them.
func (e *emitter) across(v vec, bytes int, f func(a, b vec) vec) vec {
	for run := e.bytes / 2; run >= bytes; run /= 2 {
		v = f(v, e.swap(v, run))
	}
	return v
}

// inDouble applies f to float32 vectors in float64, half by half.
func (e *emitter) inDouble(f func(d *emitter, x []vec) vec, inputs ...vec) vec {
	d := e.emitter(e.bytes, 8)
	var firsts, seconds []vec
	for _, x := range inputs {
		first, second := e.widen(x)
		firsts, seconds = append(firsts, first), append(seconds, second)
	}
	return e.narrow(f(d, firsts), f(d, seconds))
}
