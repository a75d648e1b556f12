package devices

import (
	"math"
	"strconv"
)

// A DType is the type of an element. Its values are public, as those of tensor.DType.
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

// A Category is a kind of dtype. Promotion never goes to a lower one.
type Category uint8

// The categories.
const (
	Logical Category = iota
	Integer
	Floating
)

// dtypes is the table of all that the runtime knows of a dtype.
var dtypes = [NumDTypes]struct {
	name       string
	size       int
	category   Category
	arithmetic DType // in which it computes
	// An integer has so many bits, and a sign or none. A float has so many of significand and exponent.
	digits, exponent int
	signed           bool
}{
	Bool:     {"bool", 1, Logical, Bool, 1, 0, false},
	Uint8:    {"uint8", 1, Integer, Uint8, 8, 0, false},
	Int32:    {"int32", 4, Integer, Int32, 31, 0, true},
	Int64:    {"int64", 8, Integer, Int64, 63, 0, true},
	Float16:  {"float16", 2, Floating, Float32, 11, 5, true},
	BFloat16: {"bfloat16", 2, Floating, Float32, 8, 8, true},
	Float32:  {"float32", 4, Floating, Float32, 24, 8, true},
	Float64:  {"float64", 8, Floating, Float64, 53, 11, true},
}

func (d DType) String() string {
	if d >= NumDTypes {
		return "DType(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypes[d].name
}

// Size returns the bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// Category returns the kind of dtype that d is.
func (d DType) Category() Category { return dtypes[d].category }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d.Category() == Floating }

// IsInteger reports whether d is an integer type, which Bool is not.
func (d DType) IsInteger() bool { return d.Category() == Integer }

// Arithmetic returns the type in which d computes: Float32 for the 16-bit floats,
// and d itself otherwise.
func (d DType) Arithmetic() DType { return dtypes[d].arithmetic }

// Range returns the least value of an integer type, and one more than its greatest.
func (d DType) Range() (least, beyond float64) {
	if beyond = math.Ldexp(1, dtypes[d].digits); dtypes[d].signed {
		least = -beyond
	}
	return least, beyond
}

// covers reports whether promotion may take other to d.
func (d DType) covers(other DType) bool {
	a, b := &dtypes[d], &dtypes[other]
	if a.category != b.category {
		return a.category > b.category
	}
	return a.digits >= b.digits && a.exponent >= b.exponent && (a.signed || !b.signed)
}

// Promote returns the dtype of an operation on two others, as PyTorch does: the one of the
// higher category, or else the smallest that holds every value of both.
func Promote(a, b DType) DType {
	switch {
	case a.covers(b):
		return a
	case b.covers(a):
		return b
	}
	both := Float64
	for d := range DType(NumDTypes) {
		if d.covers(a) && d.covers(b) && (d.Category() < both.Category() || d.Category() == both.Category() && d.Size() < both.Size()) {
			both = d
		}
	}
	return both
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
