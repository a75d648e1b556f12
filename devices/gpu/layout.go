package gpu

import (
	"math"
	"math/bits"
	"reflect"

	"github.com/gradbook/gradbook/devices"
)

// The structs in this file, and those whose names end in Args, are copied to kernels
// byte for byte. Their C declarations are made from them by reflection.

// sharedTypes are declared in the prelude, in this order.
var sharedTypes = []reflect.Type{
	reflect.TypeFor[divisor](), reflect.TypeFor[loop](), reflect.TypeFor[operand](), reflect.TypeFor[vector](),
	reflect.TypeFor[matrix](), reflect.TypeFor[sight](), reflect.TypeFor[box](), reflect.TypeFor[image](),
	reflect.TypeFor[window](), reflect.TypeFor[adamSlot](), reflect.TypeFor[chain](), reflect.TypeFor[sequence](),
	reflect.TypeFor[plane](),
}

// A number is the bits of a value in a kernel's arithmetic type.
type number uint64

// floatNumber converts x to the arithmetic type of a dtype.
func floatNumber(x float64, dtype devices.DType) number {
	switch dtype.Arithmetic() {
	case devices.Float64:
		return number(math.Float64bits(x))
	case devices.Float32:
		return number(math.Float32bits(float32(x)))
	case devices.Bool:
		return number(flag(x != 0))
	}
	return number(devices.Truncate(x, dtype))
}

// intNumber converts n to the arithmetic type of a dtype.
func intNumber(n int64, dtype devices.DType) number {
	switch dtype.Arithmetic() {
	case devices.Float64:
		return number(math.Float64bits(float64(n)))
	case devices.Float32:
		return number(math.Float32bits(float32(n)))
	case devices.Bool:
		return number(flag(n != 0))
	}
	return number(n)
}

// A divisor lets a kernel divide a number below 2^31 by size with a multiplication
// (Granlund and Montgomery, 1994). A GPU has no instruction that divides integers.
type divisor struct {
	size         int
	magic, shift uint32
}

func by(size int) divisor {
	if size == 0 || size > 1<<31 {
		return divisor{size: size, shift: 31}
	}
	shift := bits.Len(uint(size - 1))
	return divisor{size, uint32((1<<shift-uint64(size))<<32/uint64(size) + 1), uint32(shift)}
}

// A loop is a devices.Loop as kernels walk it.
type loop struct {
	rank, count int
	start       [4]int
	sizes       [devices.MaxRank]divisor
	strides     [devices.MaxRank][4]int
}

func loopOf(l *devices.Loop, views ...*devices.View) loop {
	result := loop{rank: l.Rank, count: l.Len()}
	for axis := range l.Rank {
		result.sizes[axis], result.strides[axis] = by(l.Shape[axis]), l.Strides[axis]
	}
	for i, v := range views {
		result.start[i] = v.Offset
	}
	return result
}

// push adds an axis of guide to l, with the views broadcast to guide.
func push(l *devices.Loop, guide *devices.View, axis int, views []*devices.View) {
	var strides [4]int
	for i, v := range views {
		strides[i] = v.StrideAlong(axis, guide.Rank)
	}
	l.Push(guide.Shape[axis], strides)
}

// rowMajor walks the views together over the first axes of guide, in index order.
func rowMajor(guide *devices.View, axes int, views ...*devices.View) loop {
	var l devices.Loop
	for axis := range axes {
		push(&l, guide, axis, views)
	}
	return loopOf(&l, views...)
}

// memoryOrder walks the views together over all of guide, so that neighbouring
// threads meet neighbouring elements of it.
func memoryOrder(guide *devices.View, views ...*devices.View) loop {
	var order [devices.MaxRank]int
	for axis := range guide.Rank {
		i := axis
		for ; i > 0 && abs(guide.Strides[order[i-1]]) < abs(guide.Strides[axis]); i-- {
			order[i] = order[i-1]
		}
		order[i] = axis
	}
	var l devices.Loop
	for _, axis := range order[:guide.Rank] {
		push(&l, guide, axis, views)
	}
	return loopOf(&l, views...)
}

// A vector is an optional view of rank 1.
type vector struct{ present, start, stride int }

func vectorOf(v *devices.View) vector {
	return vector{flag(!v.Absent()), v.Offset, v.StrideAlong(0, 1)}
}

// A matrix is the last two axes of a view.
type matrix struct{ rows, cols, rowStride, colStride int }

func matrixOf(v *devices.View) matrix {
	r, c := v.Rank-2, v.Rank-1
	return matrix{v.Shape[r], v.Shape[c], v.Strides[r], v.Strides[c]}
}

// sliced returns v with only some elements of an axis.
func sliced(v devices.View, axis, first, count int) devices.View {
	v.Offset, v.Shape[axis] = v.Offset+first*v.Strides[axis], count
	return v
}

// narrowed returns v with only the first element of an axis.
func narrowed(v devices.View, axis int) devices.View { return sliced(v, axis, 0, 1) }

// column returns v with a last axis of size 1 added.
func column(v devices.View) devices.View {
	v.Shape[v.Rank], v.Strides[v.Rank] = 1, 0
	v.Rank++
	return v
}

// groupsFor returns how many groups give each of n items a thread.
func groupsFor(n int) int { return ceilDiv(n, Threads) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// powerOfTwo returns the least power of two that is at least n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func abs(n int) int { return max(n, -n) }

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
