package tensor

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// A Tensor is an n-dimensional array of one dtype, on one device. Use pointers to it,
// as this package returns them.
type Tensor struct{ handle engine.Tensor }

// A Tensor and its handle have one address, so both conversions are free and keep nil.
func (t *Tensor) core() *engine.Tensor { return (*engine.Tensor)(unsafe.Pointer(t)) }
func wrap(h *engine.Tensor) *Tensor    { return (*Tensor)(unsafe.Pointer(h)) }

func (t *Tensor) meta(op string) engine.Meta { return t.core().Meta(op) }
func (t *Tensor) operand() engine.Operand    { return engine.Of(t.core()) }

// A DType is the type of a tensor's elements.
type DType int

// The dtypes. The 16-bit floats compute through Float32.
const (
	Bool DType = iota
	Uint8
	Int32
	Int64
	Float16
	BFloat16
	Float32 // the default
	Float64
)

// String returns the dtype's name in lower case, such as "float32".
func (d DType) String() string {
	if d < Bool || d > Float64 {
		return "invalid dtype"
	}
	return devices.DType(d).String()
}

// Size returns the bytes in one element.
func (d DType) Size() int { return d.check("Size").Size() }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return d >= Float16 && d <= Float64 }

func (d DType) check(op string) devices.DType {
	if d < Bool || d > Float64 {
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
func (t *Tensor) As(d DType) *Tensor {
	op := engine.Begin("As")
	defer op.End()
	op.ShareRule("Clone")
	return wrap(op.Return(op.As(op.In(t.core()), d.check("As"))))
}

// To returns t on a device: "cpu", "cuda", "cuda:1" or "metal". It does not move t.
func (t *Tensor) To(device string) *Tensor {
	d, err := engine.OpenDevice(device)
	if err != nil {
		engine.Fail("To", ErrDevice, "%v", err)
	}
	op := engine.Begin("To")
	defer op.End()
	op.ShareRule("Clone")
	return wrap(op.Return(op.Move(op.In(t.core()), d)))
}

// Clone returns t's present value, which a later Assign or Set on either leaves
// untouched. Gradients flow through it. It copies nothing until one of them changes.
func (t *Tensor) Clone() *Tensor { return wrap(engine.Share("Clone", t.core())) }

// Detach is like Clone, but no tape follows the result.
func (t *Tensor) Detach() *Tensor {
	op := engine.Begin("Detach")
	defer op.End()
	return wrap(op.Return(op.Const(t.core())))
}

// Copy returns t in memory of its own, in row-major order. A small view keeps all of
// its source's memory alive, and its copy does not.
func (t *Tensor) Copy() *Tensor {
	op := engine.Begin("Copy")
	defer op.End()
	v := op.In(t.core())
	op.ShareRule("Clone")
	return wrap(op.Return(op.Copy(v, v.DType)))
}

// Assign sets all of t to v, a tensor or a number, which is broadcast and converted.
// The owner, shape, dtype and device of t stay, and no other tensor changes.
//
// A tape that watches t ignores the assignment, and keeps the old value for what it has
// recorded. Any other tape records it, so that gradients flow to v.
func (t *Tensor) Assign(v any) {
	engine.Store("Assign", t.core(), operand("Assign", v), func(all devices.View) devices.View { return all })
}

// Set is Assign for the part of t that At(index...) selects.
func (t *Tensor) Set(v any, index ...int) {
	engine.Store("Set", t.core(), operand("Set", v), func(all devices.View) devices.View {
		engine.Select("Set", &all, index)
		return all
	})
}

// SetSlice is Set for the part of t that Slice(axis, lo, hi) selects.
func (t *Tensor) SetSlice(v any, axis, lo, hi int) {
	const name = "SetSlice"
	engine.Store(name, t.core(), operand(name, v), func(all devices.View) devices.View { return sliced(name, all, axis, lo, hi, 1) })
}

// operand reads an argument of type any.
func operand(op string, v any) engine.Operand {
	switch v := v.(type) {
	case *Tensor:
		return v.operand()
	case int:
		return engine.Int(int64(v))
	case float64:
		return engine.Float(v)
	}
	switch r := reflect.ValueOf(v); {
	case r.CanFloat():
		return engine.Float(r.Float())
	case r.CanInt():
		return engine.Int(r.Int())
	case r.CanUint() && r.Uint() <= math.MaxInt64:
		return engine.Int(int64(r.Uint()))
	case r.CanUint():
		engine.Fail(op, ErrDType, "%d does not fit in int64", r.Uint())
	case r.Kind() == reflect.Bool:
		return engine.Bool(r.Bool())
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		engine.Fail(op, ErrArgument, "the operand must be a tensor or a number, not %v; make a tensor with tensor.Of", reflect.TypeOf(v))
	}
	engine.Fail(op, ErrArgument, "the operand must be a tensor or a number, not %v", reflect.TypeOf(v))
	return engine.Operand{}
}

// realAxis is engine.Axis for operations that make no sense on a scalar.
func realAxis(op string, axis int, shape []int) int {
	if len(shape) == 0 {
		engine.Fail(op, ErrShape, "axis %d is out of range for a scalar, whose shape is []", axis)
	}
	return engine.Axis(op, axis, shape)
}
