package engine

import "github.com/gradbook/gradbook/devices"

// These operations give the same elements again, so a gradient passes through them as it is.
// The backward pass itself undoes a conversion or a move.
type passThrough struct{}

// Gradient implements Differentiable.
func (passThrough) Gradient(b Backward[Tensor]) { b.Set(0, b.Grad(0)) }

// Clone is the operation that gives another tensor on the same buffer.
type Clone struct{ passThrough }

// Shape implements Operation.
func (*Clone) Shape(c *Call) { c.View(c.In(0)) }

// Share returns another tensor on t's buffer. Gradients flow through it.
func Share[T Handle](name string, t *T) *T { return Convert[T](Run(name, Clone{}, Convert[Tensor](t))) }

// Detach is like Share, but no tape follows the result.
func Detach[T Handle](name string, t *T) *T {
	c := begin(name)
	defer c.end()
	c.instance, c.given = instantiate[Tensor](&Clone{}), append(c.given, Of(t))
	c.takeInputs()
	c.tracked = false
	return Convert[T](c.run())
}

// Conversion is the operation that gives the elements in a dtype.
type Conversion struct {
	passThrough
	DType devices.DType
	Copy  bool // whether it must have memory of its own

	from devices.DType
}

// As returns t in a dtype. If it has that already, they share a buffer.
func As[T Handle](name string, t *T, dtype devices.DType) *T {
	return Convert[T](Run(name, Conversion{DType: dtype}, Convert[Tensor](t)))
}

// Copied returns t in memory of its own, in row-major order.
func Copied[T Handle](name string, t *T) *T {
	return Convert[T](Run(name, Conversion{Copy: true}, Convert[Tensor](t)))
}

// Shape implements Operation.
func (op *Conversion) Shape(c *Call) {
	x := c.In(0)
	if op.from = x.DType; op.Copy {
		op.DType = x.DType
	} else if op.DType == x.DType {
		c.View(x)
		return
	}
	c.Result(x.Dev, op.DType, x.Dims()...)
}

// Step implements Stepper. Either end's dtype lets the device convert just once.
func (op *Conversion) Step() (devices.Op, devices.DType) {
	if op.DType.IsFloat() {
		return devices.Copy, op.DType
	}
	return devices.Copy, op.from
}

// Move is the operation that gives the elements on a device.
type Move struct {
	passThrough
	To *Device
}

// Moved returns t on a device.
func Moved[T Handle](name string, t *T, to *Device) *T {
	return Convert[T](Run(name, Move{To: to}, Convert[Tensor](t)))
}

// Shape implements Operation.
func (op *Move) Shape(c *Call) {
	if x := c.In(0); x.Dev == op.To {
		c.View(x)
	} else {
		c.Result(op.To, x.DType, x.Dims()...)
	}
}

// Kernel implements Computer.
func (*Move) Kernel(c *Call, _ devices.Device) error {
	c.transfer(c.Out(0), c.In(0))
	return nil
}

// Constant is the operation that gives a tensor that is its one input, a number, everywhere.
type Constant struct {
	Meta
	Spread bool // whether it takes the room of one element
}

// Fill returns a new tensor that is number everywhere.
func Fill[T Handle](name string, d *Device, dtype devices.DType, number Operand, shape []int) *T {
	Elements(name, shape)
	op := Constant{Meta: Meta{Dev: d, DType: dtype}}
	op.Rank = copy(op.Meta.Shape[:], shape)
	return Convert[T](Apply[Tensor](name, op, number))
}

// Spread returns a tensor like m that is x everywhere, and takes the room of one element.
func Spread[T Handle](name string, m *Meta, x float64) *T {
	return Convert[T](Apply[Tensor](name, Constant{*m, true}, Float(x)))
}

// Shape implements Operation.
func (op *Constant) Shape(c *Call) {
	if c.CheckFits(c.In(0), op.DType); op.Spread {
		c.Result(op.Dev, op.DType)
	} else {
		c.Result(op.Dev, op.DType, op.Dims()...)
	}
}

// Kernel implements Computer.
func (op *Constant) Kernel(c *Call, _ devices.Device) error {
	y := c.Out(0)
	c.CopyTo(y.Dev, y.View, c.In(0).View)
	y.Rank, y.Shape = op.Rank, op.Meta.Shape
	return nil
}
