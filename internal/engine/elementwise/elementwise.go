// Package elementwise defines the operation that applies a row of devices.Ops to tensors and
// numbers: its broadcasting, its promotion, and the gradient of each row. It is not public API.
package elementwise

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Apply applies a row to tensors and numbers, under a name for errors and profiles.
func Apply[T engine.Handle](name string, row devices.Op, operands ...engine.Operand) *T {
	return engine.Convert[T](engine.Apply[term](name, Map{Row: row}, operands...))
}

// Of is Apply for tensors alone, under the row's name.
func Of[T engine.Handle](row devices.Op, ts ...*T) *T {
	var operands [3]engine.Operand
	for i, t := range ts {
		operands[i] = engine.Of(t)
	}
	return Apply[T](row.String(), row, operands[:len(ts)]...)
}

// Map is the operation.
type Map struct {
	Row devices.Op

	compute devices.DType
}

// Shape implements engine.Operation.
func (op *Map) Shape(c *engine.Call) {
	var out engine.Meta
	for i, v := range c.Inputs() {
		if !out.Broadcast(v.Dims()) {
			failBroadcast(c, i)
		}
	}
	out.Dev, out.DType = c.Device(c.Inputs()...), computeType(c, op.Row)
	if op.compute = widenForScalars(c, op.Row, out.DType); devices.Ops[op.Row].Predicate {
		out.DType = devices.Bool
	}
	c.Result(out.Dev, out.DType, out.Dims()...)
}

func failBroadcast(c *engine.Call, i int) {
	last := c.In(i)
	for _, v := range c.Inputs()[:i] {
		if m := v.Meta(); !m.Broadcast(last.Dims()) {
			c.Fail(engine.ErrShape, "cannot broadcast %v with %v: counted from the end, sizes must be equal or 1", engine.Dims(v.Dims()), engine.Dims(last.Dims()))
		}
	}
}

// Step implements engine.Stepper.
func (op *Map) Step() (devices.Op, devices.DType) { return op.Row, op.compute }

// Save implements engine.Saver.
func (op *Map) Save(c *engine.Call) {
	switch rules[op.Row].reads {
	case operands:
		c.Save(c.Inputs()...)
	case result:
		c.Save(c.Out(0))
	case firstOperand:
		c.Save(c.In(0))
	case otherFactor:
		c.Save(c.In(0).If(c.In(1).Tracked()), c.In(1).If(c.In(0).Tracked()))
	case divisor:
		c.Save(c.In(0).If(c.In(1).Tracked()), c.In(1))
	case nothing:
	}
}

// Gradient implements engine.Differentiable.
func (op *Map) Gradient(b backward) { rules[op.Row].gradient(b) }

// promoted follows PyTorch, for the inputs from first on. Tensors with axes outrank scalar
// tensors, which outrank numbers, and a lower rank counts only if it is of a higher category.
func promoted(c *engine.Call, first int) devices.DType {
	var byRank [3]devices.DType
	for i, v := range c.Inputs()[first:] {
		rank, d := 0, v.DType
		if v.Const {
			if rank, d = 2, c.Given(first+i).Kind(); d.IsFloat() {
				d = devices.Float32
			}
		} else if v.Rank == 0 {
			rank = 1
		}
		byRank[rank] = devices.Promote(byRank[rank], d)
	}
	best := byRank[0]
	for _, d := range byRank[1:] {
		if d.Category() > best.Category() {
			best = d
		}
	}
	return best
}

// wraps reports whether a row lets an integer operand wrap to the result's dtype.
func wraps(row devices.Op) bool {
	return row == devices.Add || row == devices.Sub || row == devices.Mul
}

func computeType(c *engine.Call, row devices.Op) devices.DType {
	first, info := 0, &devices.Ops[row]
	if row == devices.Where {
		if first = 1; c.In(0).DType != devices.Bool {
			c.Fail(engine.ErrDType, "the condition must be bool, not %v; compare it, as in x.Ne(0)", c.In(0).DType)
		}
	}
	d := promoted(c, first)
	switch {
	case d.IsFloat():
		return d
	case info.Int == nil:
		return devices.Float32
	case d == devices.Bool && (row == devices.Sub || row == devices.Neg):
		c.Fail(engine.ErrDType, "bool has no subtraction; use Xor or Not, or convert with As")
	}
	for i, v := range c.Inputs()[first:] {
		switch {
		case !v.Const:
		case row == devices.Pow && i == 1 && int64(v.Bits) < 0:
			c.Fail(engine.ErrDType, "%v cannot be raised to the negative power %v; convert with As(tensor.Float32)", d, v.View)
		case info.Predicate && !engine.Fits(&v.View, d):
			return devices.Int64
		case !wraps(row):
			c.CheckFits(v, d)
		}
	}
	return d
}

// widenForScalars returns the dtype in which to compute, so that a scalar tensor of wider
// integers is not wrapped to d before it is compared or divides. One that would itself be
// the result must fit, as a number must, but no queued device is waited for to tell.
func widenForScalars(c *engine.Call, row devices.Op, d devices.DType) devices.DType {
	if d.IsFloat() || wraps(row) {
		return d
	}
	compute := d
	for i, v := range c.Inputs() {
		if v.Const || devices.Promote(d, v.DType) == d {
			continue
		}
		compute = devices.Promote(compute, v.DType)
		floor, ceiling := row == devices.Maximum || row == devices.Clamp && i < 2, row == devices.Minimum || row == devices.Clamp && i != 1
		if v.Dev.Queued || !floor && !ceiling && row != devices.Where {
			continue
		}
		number := engine.Value{View: c.Number(v)}
		if negative := int64(number.Bits) < 0; row == devices.Where || floor && !negative || ceiling && negative {
			c.CheckFits(&number, d)
		}
	}
	return compute
}
