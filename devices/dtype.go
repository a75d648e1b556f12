package devices

import (
	"math"
	"strconv"
)

// A DType is the type of an element. The order is that of the public constants.
//
// Conversion to Bool is x != 0, and a Bool is stored as one byte, 0 or 1. Between
// integers, conversion wraps. From a float to an integer it follows [Truncate]. To
// a float it rounds to nearest even, through Float32 for the 16-bit types.
type DType uint8

// The element types.
const (
	Bool DType = iota
	Uint8
	Int32
	Int64
	Float16
	BFloat16
	Float32
	Float64

	NumDTypes = iota
)

var dtypes = [NumDTypes]struct {
	name string
	size int
}{{"bool", 1}, {"uint8", 1}, {"int32", 4}, {"int64", 8}, {"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8}}

func (d DType) String() string {
	if d >= NumDTypes {
		return "DType(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypes[d].name
}

// Size returns the bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return d >= Float16 }

// Arithmetic returns the type in which d computes: Float32 for the 16-bit floats,
// and d itself otherwise.
func (d DType) Arithmetic() DType {
	if d == Float16 || d == BFloat16 {
		return Float32
	}
	return d
}

// Truncate converts x to the integer type d, the same way on every device: toward
// zero, with NaN as 0. Int32 and Int64 saturate. Uint8 wraps, as in PyTorch.
func Truncate(x float64, d DType) int64 {
	var n int64
	switch {
	case x >= 1<<63:
		n = math.MaxInt64
	case x <= -(1 << 63):
		n = math.MinInt64
	case !math.IsNaN(x):
		n = int64(x)
	}
	switch d {
	case Int32:
		return min(max(n, math.MinInt32), math.MaxInt32)
	case Uint8:
		return n & 0xff
	}
	return n
}

// FromFloat16 widens the bits of an IEEE half-precision number.
func FromFloat16(h uint16) float32 {
	sign, rest := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case rest >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | rest<<13)
	case rest < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}

// ToFloat16 rounds x to IEEE half precision, and returns the bits.
func ToFloat16(x float32) uint16 {
	bits := math.Float32bits(x)
	sign, rest := uint16(bits>>16)&0x8000, bits&0x7fffffff
	switch {
	case rest > 0x7f800000:
		return sign | 0x7e00
	case rest >= (127+16)<<23:
		return sign | 0x7c00
	case rest < (127-14)<<23:
		// The last place of 0.5 is 2^-24, so the addition does the rounding.
		return sign | uint16(math.Float32bits(math.Float32frombits(rest)+0.5)-math.Float32bits(0.5))
	}
	return sign | uint16((rest-(127-15)<<23+0xfff+rest>>13&1)>>13)
}

// FromBFloat16 widens the bits of a bfloat16.
func FromBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// ToBFloat16 rounds x to a bfloat16, and returns the bits.
func ToBFloat16(x float32) uint16 {
	bits := math.Float32bits(x)
	if bits&0x7fffffff > 0x7f800000 {
		return 0x7fc0
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}
