package engine

import (
	"math"
	"reflect"

	"github.com/gradbook/gradbook/devices"
)

// An Operand is a tensor or a Go number. The zero Operand is a nil tensor.
type Operand struct {
	tensor *Tensor
	bits   uint64
	kind   devices.DType // of a number: Bool, Int64 or Float64
	number bool
}

// Of returns t as an operand.
func Of[T Handle](t *T) Operand { return Operand{tensor: Convert[Tensor](t)} }

// Float returns x as an operand.
func Float(x float64) Operand {
	return Operand{bits: math.Float64bits(x), kind: devices.Float64, number: true}
}

// Int returns n as an operand.
func Int(n int64) Operand { return Operand{bits: uint64(n), kind: devices.Int64, number: true} }

// Bool returns b as an operand.
func Bool(b bool) Operand {
	if b {
		return Operand{bits: 1, number: true}
	}
	return Operand{number: true}
}

// OperandOf reads an argument that is a *T or a number of any Go type.
func OperandOf[T Handle](op string, v any) Operand {
	switch v := v.(type) {
	case *T:
		return Of(v)
	case int:
		return Int(int64(v))
	case float64:
		return Float(v)
	}
	switch r := reflect.ValueOf(v); {
	case r.CanFloat():
		return Float(r.Float())
	case r.CanInt():
		return Int(r.Int())
	case r.CanUint() && r.Uint() <= math.MaxInt64:
		return Int(int64(r.Uint()))
	case r.CanUint():
		Fail(op, ErrDType, "%d does not fit in int64", r.Uint())
	case r.Kind() == reflect.Bool:
		return Bool(r.Bool())
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		Fail(op, ErrArgument, "the operand must be a tensor or a number, not %v; make a tensor with tensor.Of", reflect.TypeOf(v))
	}
	Fail(op, ErrArgument, "the operand must be a tensor or a number, not %v", reflect.TypeOf(v))
	return Operand{}
}

// Tensor returns the tensor, or nil for a number.
func (o Operand) Tensor() *Tensor { return o.tensor }

// Number returns the value of a number.
func (o Operand) Number() (x float64, ok bool) {
	if o.kind == devices.Float64 {
		return math.Float64frombits(o.bits), o.number
	}
	return float64(int64(o.bits)), o.number
}

// Kind returns the dtype of a number: Bool, Int64 or Float64.
func (o Operand) Kind() devices.DType { return o.kind }

// view returns a number as devices take it.
func (o Operand) view() devices.View {
	if o.kind == devices.Float64 {
		return devices.Scalar(math.Float64frombits(o.bits))
	}
	return devices.IntScalar(int64(o.bits))
}

// Fits reports whether a number lies in the range of a dtype. Only integers have one.
func Fits(number *devices.View, d devices.DType) bool {
	if !d.IsInteger() || d == number.DType {
		return true
	}
	x := float64(int64(number.Bits))
	if number.DType == devices.Float64 {
		x = math.Trunc(math.Float64frombits(number.Bits))
	}
	least, beyond := d.Range()
	return x >= least && x < beyond
}

// CheckFits panics if v is a number outside the range of a dtype.
func (c *Call) CheckFits(v *Value, d devices.DType) {
	if v.Const && !Fits(&v.View, d) {
		c.Fail(ErrDType, "%v does not fit in %v; convert the tensor with As first", v.View, d)
	}
}
