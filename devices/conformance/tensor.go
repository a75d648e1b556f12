package conformance

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// A value is one element: n if it is an integer, and f in either case.
type value struct {
	f       float64
	n       int64
	integer bool
}

func floatValue(f float64) value { return value{f: f} }
func intValue(n int64) value     { return value{float64(n), n, true} }

// as converts v by the rules of devices.DType.
func (v value) as(d devices.DType) value {
	switch {
	case v.integer && d.Arithmetic() == devices.Float32:
		return floatValue(rounded(float64(float32(v.n)), d))
	case d.IsFloat():
		return floatValue(rounded(v.f, d))
	case v.integer:
		return intValue(wrapped(v.n, d))
	case d == devices.Bool && v.f != 0:
		return intValue(1)
	}
	return intValue(devices.Truncate(v.f, d))
}

func rounded(x float64, d devices.DType) float64 {
	switch d {
	case devices.Float16:
		return float64(devices.FromFloat16(devices.ToFloat16(float32(x))))
	case devices.BFloat16:
		return float64(devices.FromBFloat16(devices.ToBFloat16(float32(x))))
	case devices.Float32:
		return float64(float32(x))
	}
	return x
}

func wrapped(n int64, d devices.DType) int64 {
	switch {
	case d == devices.Bool && n != 0:
		return 1
	case d == devices.Uint8:
		return int64(uint8(n))
	case d == devices.Int32:
		return int64(int32(n))
	}
	return n
}

// A tensor is a view on the device, with the host's copy of its allocation.
type tensor struct {
	devices.View
	raw     []byte
	written bool // the device may change it
}

// none is an absent argument.
var none = &tensor{}

// A layout is a way to place a shape in memory.
type layout int

const (
	dense       layout = iota
	transposed         // the last two axes exchanged
	padded             // a gap after each row
	scattered          // axes in any order, with gaps, some reversed
	repeated           // some axes of stride 0, which only an input may have
	interleaved        // the two axes before the last exchanged, as heads that were split from one vector are
)

var layouts = []layout{dense, transposed, padded, scattered}

func (t *trial) anyLayout() layout { return layout(t.rand.IntN(int(repeated) + 1)) }

// guard is the elements around a tensor. It is odd, so that nothing is aligned.
const guard = 67

// toSixteenBytes is the shift that aligns a tensor of any dtype to that.
const toSixteenBytes = 80 - guard

func (t *trial) place(d devices.DType, l layout, shape []int) *tensor {
	x := &tensor{View: devices.Dense(0, d, shape...)}
	order := make([]int, len(shape)) // innermost first
	for i := range order {
		order[i] = len(shape) - 1 - i
	}
	if l == transposed && len(order) > 1 {
		order[0], order[1] = order[1], order[0]
	} else if l == interleaved && len(order) > 2 {
		order[1], order[2] = order[2], order[1]
	} else if l == scattered {
		order = t.rand.Perm(len(shape))
	}
	x.Offset = guard + t.shift
	span := 1
	for i, axis := range order {
		size := max(shape[axis], 1)
		switch {
		case l == repeated && t.rand.IntN(2) == 0:
			x.Strides[axis] = 0
			continue
		case l == padded && i == 1:
			span += 3
		case l == scattered && i < 2:
			span *= 1 + t.rand.IntN(2)
		}
		if x.Strides[axis] = span; l == scattered && t.rand.IntN(3) == 0 {
			x.Strides[axis] = -span
			x.Offset += (size - 1) * span
		}
		span *= size
	}
	x.raw = bytes.Repeat([]byte{0xff}, (span+2*guard+t.shift)*d.Size())
	return x
}

func (t *trial) upload(x *tensor) *tensor {
	var err error
	x.Mem, err = t.device.Alloc(len(x.raw))
	t.must(err)
	t.live = append(t.live, x)
	t.must(t.device.Write(x.Mem, 0, x.raw))
	return x
}

// output returns a tensor that holds guard bytes.
func (t *trial) output(d devices.DType, l layout, shape ...int) *tensor {
	if l == repeated {
		l = dense
	}
	x := t.upload(t.place(d, l, shape))
	x.written = true
	return x
}

// input returns a tensor whose elements, in row-major order, come from next.
func (t *trial) input(d devices.DType, l layout, next func() value, shape ...int) *tensor {
	x := t.place(d, l, shape)
	for _, at := range x.places() {
		x.set(at, next())
	}
	return t.upload(x)
}

// random returns a tensor of ordinary values.
func (t *trial) random(d devices.DType, l layout, shape ...int) *tensor {
	return t.input(d, l, t.ordinary(d), shape...)
}

// ordinary returns a source of normal numbers, or of small integers.
func (t *trial) ordinary(d devices.DType) func() value {
	switch {
	case d.IsFloat():
		return func() value { return floatValue(t.rand.NormFloat64()) }
	case d == devices.Bool:
		return t.between(0, 2)
	}
	return t.between(-20, 21)
}

func (t *trial) between(lo, hi int) func() value {
	return func() value { return intValue(int64(lo + t.rand.IntN(hi-lo))) }
}

// sometimes returns a source that takes one in n of its values from rare.
func (t *trial) sometimes(n int, usual func() value, rare ...value) func() value {
	return func() value {
		if t.rand.IntN(n) == 0 {
			return pick(t, rare...)
		}
		return usual()
	}
}

func always(x float64) func() value { return func() value { return floatValue(x) } }

// places returns where the elements lie, in row-major order.
func (x *tensor) places() []int {
	places := []int{x.Offset}
	for axis, size := range x.Dims() {
		inner := make([]int, 0, len(places)*size)
		for _, at := range places {
			for i := range size {
				inner = append(inner, at+i*x.Strides[axis])
			}
		}
		places = inner
	}
	return places
}

// broadcast returns the host's view of x at a larger shape.
func (x *tensor) broadcast(shape ...int) *tensor {
	y := *x
	y.Rank = len(shape)
	for axis, size := range shape {
		y.Shape[axis], y.Strides[axis] = size, x.StrideAlong(axis, len(shape))
	}
	return &y
}

func (x *tensor) values() []value { return mapped(x.places(), x.get) }
func (x *tensor) floats() []float64 {
	return mapped(x.places(), func(at int) float64 { return x.get(at).f })
}
func (x *tensor) ints() []int64 { return mapped(x.places(), func(at int) int64 { return x.get(at).n }) }

// floatsOr is floats, with n copies of a default for an absent tensor.
func (x *tensor) floatsOr(n int, otherwise float64) []float64 {
	if x.Absent() {
		return slices.Repeat([]float64{otherwise}, n)
	}
	return x.floats()
}

var endian = binary.LittleEndian

func (x *tensor) get(at int) value {
	switch {
	case x.Const && x.DType == devices.Int64:
		return intValue(int64(x.Bits))
	case x.Const:
		return floatValue(math.Float64frombits(x.Bits))
	}
	switch b := x.raw[at*x.DType.Size():]; x.DType {
	case devices.Int32:
		return intValue(int64(int32(endian.Uint32(b))))
	case devices.Int64:
		return intValue(int64(endian.Uint64(b)))
	case devices.Float16:
		return floatValue(float64(devices.FromFloat16(endian.Uint16(b))))
	case devices.BFloat16:
		return floatValue(float64(devices.FromBFloat16(endian.Uint16(b))))
	case devices.Float32:
		return floatValue(float64(math.Float32frombits(endian.Uint32(b))))
	case devices.Float64:
		return floatValue(math.Float64frombits(endian.Uint64(b)))
	default:
		return intValue(int64(b[0]))
	}
}

func (x *tensor) set(at int, v value) {
	v = v.as(x.DType)
	switch b := x.raw[at*x.DType.Size():]; x.DType {
	case devices.Int32:
		endian.PutUint32(b, uint32(v.n))
	case devices.Int64:
		endian.PutUint64(b, uint64(v.n))
	case devices.Float16:
		endian.PutUint16(b, devices.ToFloat16(float32(v.f)))
	case devices.BFloat16:
		endian.PutUint16(b, devices.ToBFloat16(float32(v.f)))
	case devices.Float32:
		endian.PutUint32(b, math.Float32bits(float32(v.f)))
	case devices.Float64:
		endian.PutUint64(b, math.Float64bits(v.f))
	default:
		b[0] = byte(v.n)
	}
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// unravel returns the index of element i of a shape, and ravel undoes it.
func unravel(i int, shape []int) (index [devices.MaxRank]int) {
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis], i = i%shape[axis], i/shape[axis]
	}
	return index
}

func ravel(index [devices.MaxRank]int, shape []int) (i int) {
	for axis, size := range shape {
		i = i*size + index[axis]
	}
	return i
}
