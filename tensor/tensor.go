package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// A Tensor is an n-dimensional array of one dtype, on one device. Use pointers to it,
// as this package returns them.
type Tensor engine.Tensor

// backward is what the gradients of this package's operations are given.
type backward = engine.Backward[Tensor]

func (t *Tensor) meta(op string) engine.Meta { return engine.Describe(op, t) }
func (t *Tensor) operand() engine.Operand    { return engine.Of(t) }

// A DType is the type of a tensor's elements.
type DType int

// The dtypes. The 16-bit floats compute through Float32.
const (
	Bool     = DType(devices.Bool)
	Uint8    = DType(devices.Uint8)
	Int32    = DType(devices.Int32)
	Int64    = DType(devices.Int64)
	Float16  = DType(devices.Float16)
	BFloat16 = DType(devices.BFloat16)
	Float32  = DType(devices.Float32) // the default
	Float64  = DType(devices.Float64)
)

// String returns the dtype's name in lower case, such as "float32".
func (d DType) String() string {
	if !d.valid() {
		return "invalid dtype"
	}
	return devices.DType(d).String()
}

// Size returns the bytes in one element.
func (d DType) Size() int { return d.check("Size").Size() }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return d.valid() && devices.DType(d).IsFloat() }

func (d DType) valid() bool { return d >= 0 && d < devices.NumDTypes }

func (d DType) check(op string) devices.DType {
	if !d.valid() {
		engine.Fail(op, ErrDType, "%d is not a dtype", int(d))
	}
	return devices.DType(d)
}

// Shape returns the size of each axis, in a new slice. A scalar has none.
func (t *Tensor) Shape() []int {
	m := t.meta("Shape")
	return engine.Dims(m.Dims())
}

// Dim returns the size of one axis.
func (t *Tensor) Dim(axis int) int {
	m := t.meta("Dim")
	return m.Shape[realAxis("Dim", axis, m.Dims())]
}

// Rank returns the number of axes, which is at most 12.
func (t *Tensor) Rank() int { return t.meta("Rank").Rank }

// Len returns the number of elements.
func (t *Tensor) Len() int {
	m := t.meta("Len")
	return m.Len()
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return DType(t.meta("DType").DType) }

// Device returns the name of the device that holds t, such as "cpu" or "cuda".
func (t *Tensor) Device() string { return t.meta("Device").Dev.Name }

// As returns t converted to a dtype. Floats become integers by dropping the fraction,
// and anything but zero becomes true.
func (t *Tensor) As(d DType) *Tensor { return engine.As("As", t, d.check("As")) }

// To returns t on a device: "cpu", "cuda", "cuda:1" or "metal". It does not move t.
func (t *Tensor) To(device string) *Tensor {
	d, err := engine.OpenDevice(device)
	if err != nil {
		engine.Fail("To", ErrDevice, "%v", err)
	}
	return engine.Moved("To", t, d)
}

// Clone returns t's present value, which a later Assign or Set on either leaves
// untouched. Gradients flow through it. It copies nothing until one of them changes.
func (t *Tensor) Clone() *Tensor { return engine.Share("Clone", t) }

// Detach is like Clone, but no tape follows the result.
func (t *Tensor) Detach() *Tensor { return engine.Detach("Detach", t) }

// Copy returns t in memory of its own, in row-major order. A small view keeps all of
// its source's memory alive, and its copy does not.
func (t *Tensor) Copy() *Tensor { return engine.Copied("Copy", t) }

// Assign sets all of t to v, a tensor or a number, which is broadcast and converted.
// The owner, shape, dtype and device of t stay, and no other tensor changes.
//
// A tape that watches t ignores the assignment, and keeps the old value for what it has
// recorded. Any other tape records it, so that gradients flow to v.
func (t *Tensor) Assign(v any) {
	engine.Store("Assign", t, operand("Assign", v), func(all devices.View) devices.View { return all })
}

// Set is Assign for the part of t that At(index...) selects.
func (t *Tensor) Set(v any, index ...int) {
	engine.Store("Set", t, operand("Set", v), func(all devices.View) devices.View {
		engine.Select("Set", &all, index)
		return all
	})
}

// SetSlice is Set for the part of t that Slice(axis, lo, hi) selects.
func (t *Tensor) SetSlice(v any, axis, lo, hi int) {
	const name = "SetSlice"
	engine.Store(name, t, operand(name, v), func(all devices.View) devices.View { return sliced(name, all, axis, lo, hi, 1) })
}

// operand reads an argument of type any.
func operand(op string, v any) engine.Operand { return engine.OperandOf[Tensor](op, v) }

// realAxis is engine.Axis for operations that make no sense on a scalar.
func realAxis(op string, axis int, shape []int) int {
	if len(shape) == 0 {
		engine.Fail(op, ErrShape, "axis %d is out of range for a scalar, whose shape is []", axis)
	}
	return engine.Axis(op, axis, shape)
}
