package engine

import (
	"math"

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
func Of(t *Tensor) Operand { return Operand{tensor: t} }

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

// Tensor returns the tensor, or nil for a number.
func (o Operand) Tensor() *Tensor { return o.tensor }

// Number returns the value of a number.
func (o Operand) Number() (x float64, ok bool) {
	if o.kind == devices.Float64 {
		return math.Float64frombits(o.bits), o.number
	}
	return float64(int64(o.bits)), o.number
}

// Operand takes o as the next input.
func (op *Op) Operand(o Operand) *Value {
	switch {
	case !o.number:
		return op.In(o.tensor)
	case o.kind == devices.Float64:
		return op.Literal(devices.Scalar(math.Float64frombits(o.bits)))
	}
	return op.Literal(devices.IntScalar(int64(o.bits)))
}

// category ranks Bool below the integers, and those below the floats.
func category(d devices.DType) int {
	switch {
	case d.IsFloat():
		return 2
	case d != devices.Bool:
		return 1
	}
	return 0
}

// Promote returns the narrowest dtype that holds both, by PyTorch's table.
func Promote(a, b devices.DType) devices.DType {
	if min(a, b) == devices.Float16 && max(a, b) == devices.BFloat16 {
		return devices.Float32
	}
	return max(a, b)
}

// resultType promotes as PyTorch does. Tensors with axes outrank scalar tensors, which
// outrank numbers, and a lower rank counts only if it is of a higher category.
func resultType(operands []Operand, values []*Value) devices.DType {
	var byRank [3]devices.DType
	for i, v := range values {
		switch {
		case v.Const && operands[i].kind == devices.Float64:
			byRank[2] = devices.Float32
		case v.Const:
			byRank[2] = max(byRank[2], operands[i].kind)
		case v.Rank == 0:
			byRank[1] = Promote(byRank[1], v.DType)
		default:
			byRank[0] = Promote(byRank[0], v.DType)
		}
	}
	result := byRank[0]
	for _, d := range byRank[1:] {
		if category(d) > category(result) {
			result = d
		}
	}
	return result
}

// fits reports whether the number v lies in the range of an integer dtype.
func fits(v *Value, d devices.DType) bool {
	if d.IsFloat() || d == devices.Bool || d == v.DType {
		return true
	}
	x := float64(int64(v.Bits))
	if v.DType == devices.Float64 {
		x = math.Trunc(math.Float64frombits(v.Bits))
	}
	switch d {
	case devices.Uint8:
		return x >= 0 && x <= math.MaxUint8
	case devices.Int32:
		return x >= math.MinInt32 && x <= math.MaxInt32
	}
	return x >= -(1<<63) && x < 1<<63
}

func (op *Op) checkFits(number *Value, d devices.DType) {
	if number.Const && !fits(number, d) {
		op.Fail(ErrDType, "%v does not fit in %v; convert the tensor with As first", number.View, d)
	}
}

// Broadcasts reports whether shape from can be stretched to shape to.
func Broadcasts(from, to []int) bool {
	if len(from) > len(to) {
		return false
	}
	to = to[len(to)-len(from):]
	for i, size := range from {
		if size != 1 && size != to[i] {
			return false
		}
	}
	return true
}

// Broadcast widens m's shape to take in another, and reports whether the two agree.
func (m *Meta) Broadcast(shape []int) bool {
	if extra := len(shape) - m.Rank; extra > 0 {
		copy(m.Shape[extra:], m.Dims())
		copy(m.Shape[:], shape[:extra])
		m.Rank = len(shape)
	}
	own := m.Shape[m.Rank-len(shape):]
	for i, size := range shape {
		if own[i] == 1 {
			own[i] = size
		} else if size != 1 && size != own[i] {
			return false
		}
	}
	return true
}

// Device returns the device of the values, of which scalars on the CPU do not count.
// It ignores numbers and absent values.
func (op *Op) Device(values ...*Value) *Device {
	var d, host *Device
	for _, v := range values {
		switch {
		case v.Dev == nil || v.Dev == d:
		case v.Rank == 0 && v.Dev == CPU():
			host = v.Dev
		case d == nil:
			d = v.Dev
		default:
			op.Fail(ErrDevice, "the operands are on %s and on %s; move one with To", d.Name, v.Dev.Name)
		}
	}
	switch {
	case d != nil:
		return d
	case host != nil:
		return host
	}
	return Default()
}

// What the gradient rule of an elementwise operation reads. The saved values are the
// operands and then the result, with nil for those that it does not read.
const (
	savesOperands = iota
	savesNothing
	savesResult
	savesOther // each operand's gradient reads the other
	savesFirst
	savesDivisor // and the dividend, for the divisor's gradient
)

var saves = [devices.NumOps]uint8{
	devices.Copy: savesNothing, devices.Neg: savesNothing, devices.Add: savesNothing, devices.Sub: savesNothing, devices.Gap: savesNothing,
	devices.Sign: savesNothing, devices.Floor: savesNothing, devices.Ceil: savesNothing, devices.Round: savesNothing,
	devices.Trunc: savesNothing, devices.FloorDiv: savesNothing,
	devices.Reciprocal: savesResult, devices.Sqrt: savesResult, devices.Rsqrt: savesResult, devices.Exp: savesResult,
	devices.Tan: savesResult, devices.Tanh: savesResult, devices.Sigmoid: savesResult, devices.ReLU: savesResult,
	devices.Mul: savesOther, devices.Div: savesDivisor, devices.Where: savesFirst,
}

// Map applies a row of the table of elementwise operations, with broadcasting and
// type promotion. The gradient rule is the one for the row's name.
func Map(name string, code devices.Op, operands ...Operand) *Tensor {
	op := Begin(name)
	defer op.End()
	var out Meta
	for _, o := range operands {
		if v := op.LazyOperand(o); !out.Broadcast(v.Dims()) {
			op.failBroadcast()
		}
	}
	in := op.inputs
	out.Dev = op.Device(in...)
	compute := op.computeType(code, operands)
	if out.DType = compute; devices.Ops[code].Predicate {
		out.DType = devices.Bool
	}
	compute = op.widenForScalars(code, compute)
	if t := op.chain(code, compute, &out); t != nil {
		return t
	}
	var views [3]devices.View
	for i, v := range in {
		if views[i] = op.finish(v).View; v.Dev != nil && v.Dev != out.Dev {
			views[i] = op.Number(v)
		}
		if out.DType == devices.Bool && v.Const {
			views[i] = rounded(views[i], compute)
		}
	}
	y := op.New(out.Dev, out.DType, out.Dims()...)
	op.Check(out.Dev.Backend.Map(code, compute, y.View, views[0], views[1], views[2]))

	if op.tracked {
		op.ShareRule(devices.Ops[code].Name)
		switch saves[code] {
		case savesOperands:
			op.Save(in...)
		case savesResult:
			op.Save(nil, y)
		case savesFirst:
			op.Save(in[0])
		case savesDivisor:
			op.Save(in[0].If(in[1].Tracked()), in[1])
		case savesOther:
			op.Save(in[0].If(in[1].Tracked()), in[1].If(in[0].Tracked()))
		}
	}
	return op.Return(y)
}

// If returns v if wanted and nil otherwise, for saving only what a rule will read.
func (v *Value) If(wanted bool) *Value {
	if wanted {
		return v
	}
	return nil
}

func (op *Op) failBroadcast() {
	in := op.inputs
	last := in[len(in)-1]
	for _, v := range in[:len(in)-1] {
		if m := v.Meta(); !m.Broadcast(last.Dims()) {
			op.Fail(ErrShape, "cannot broadcast %v with %v: counted from the end, sizes must be equal or 1", Dims(v.Dims()), Dims(last.Dims()))
		}
	}
}

func (op *Op) computeType(code devices.Op, operands []Operand) devices.DType {
	in, info := op.inputs, &devices.Ops[code]
	if code == devices.Where {
		if in[0].DType != devices.Bool {
			op.Fail(ErrDType, "the condition must be bool, not %v; compare it, as in x.Ne(0)", in[0].DType)
		}
		in, operands = in[1:], operands[1:]
	}
	d := resultType(operands, in)
	switch {
	case d.IsFloat():
		return d
	case info.Int == nil:
		return devices.Float32
	case d == devices.Bool && (code == devices.Sub || code == devices.Neg):
		op.Fail(ErrDType, "bool has no subtraction; use Xor or Not, or convert with As")
	}
	for i, v := range in {
		switch {
		case !v.Const:
		case code == devices.Pow && i == 1 && int64(v.Bits) < 0:
			op.Fail(ErrDType, "%v cannot be raised to the negative power %v; convert with As(tensor.Float32)", d, v.View)
		case info.Predicate && !fits(v, d):
			return devices.Int64
		case code != devices.Add && code != devices.Sub && code != devices.Mul: // these wrap
			op.checkFits(v, d)
		}
	}
	return d
}

// widenForScalars returns the dtype in which to compute, so that a scalar tensor of wider
// integers is not wrapped to d before it is compared or divides. One that would itself be
// the result must fit, as a number must, but no queued device is waited for to tell.
func (op *Op) widenForScalars(code devices.Op, d devices.DType) devices.DType {
	if d.IsFloat() || code == devices.Add || code == devices.Sub || code == devices.Mul { // these wrap
		return d
	}
	compute := d
	for i, v := range op.inputs {
		if v.Const || Promote(d, v.DType) == d {
			continue
		}
		compute = Promote(compute, v.DType)
		floor, ceiling := code == devices.Maximum || code == devices.Clamp && i < 2, code == devices.Minimum || code == devices.Clamp && i != 1
		if v.Dev.Queued || !floor && !ceiling && code != devices.Where {
			continue
		}
		number := Value{View: op.Number(op.finish(v))}
		if negative := int64(number.Bits) < 0; code == devices.Where || floor && !negative || ceiling && negative {
			op.checkFits(&number, d)
		}
	}
	return compute
}

// rounded gives a number the precision of a 16-bit float, so that it can equal one.
func rounded(number devices.View, d devices.DType) devices.View {
	if number.DType != devices.Float64 {
		return number
	}
	switch x := float32(math.Float64frombits(number.Bits)); d {
	case devices.Float16:
		return devices.Scalar(float64(devices.FromFloat16(devices.ToFloat16(x))))
	case devices.BFloat16:
		return devices.Scalar(float64(devices.FromBFloat16(devices.ToBFloat16(x))))
	}
	return number
}
