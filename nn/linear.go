package nn

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Linear is a fully connected layer: x times the transpose of Weight, plus Bias.
type Linear struct {
	Weight *tensor.Tensor // [out, in]
	Bias   *tensor.Tensor // [out], or nil
}

// NewLinear returns a layer from in features to out. Its weights and biases are uniform
// within ±1/√in. It takes the option NoBias.
func NewLinear(in, out int, opts ...Option) *Linear {
	const op = "NewLinear"
	o := accept(op, opts, "NoBias")
	checkPositive(op, "the number of inputs", in)
	checkPositive(op, "the number of outputs", out)
	return &Linear{Weight: fanInUniform(in, out, in), Bias: newBias(o, in, out)}
}

// Forward maps [..., in] to [..., out].
func (l *Linear) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(l)
	if a, ok := engine.Companion(l.Weight).(*adaptation); ok {
		return a.forward(l, x)
	}
	return linear("Linear", x, l.Weight, l.Bias)
}

// String gives the layer's sizes.
func (l *Linear) String() string {
	return fmt.Sprintf("Linear(%d, %d%s%s)", l.inputs(), side(l.Weight, 0), note(l.Bias == nil, "no bias"), l.remarks())
}

func linear(name string, x, weight, bias *tensor.Tensor) *tensor.Tensor {
	xm, wm := operands(name, x, weight)
	if wm.Rank != 2 {
		failShape(name, "the weight must be [out in], and has shape %v", weight.Shape())
	}
	if xm.Rank == 0 || xm.Shape[xm.Rank-1] != wm.Shape[1] {
		failShape(name, "the input has shape %v, but the weight %v takes a last axis of size %d", x.Shape(), weight.Shape(), wm.Shape[1])
	}
	checkVector(name, "the bias", bias, x, wm.Shape[0])
	return engine.Run(name, affine{}, x, weight, bias)
}

// An affine takes x, a weight [out in], and a bias or nil.
type affine struct{}

func (*affine) Cast() engine.Casting { return engine.Narrowed }
func (*affine) MayOmit(i int) bool   { return i == 2 }

func (*affine) Shape(c *engine.Call) {
	m := c.In(0).Meta()
	m.Shape[m.Rank-1] = c.In(1).Shape[0]
	c.Result(m.Dev, m.DType, m.Dims()...)
}

func (*affine) Kernel(c *engine.Call, d devices.Device) error {
	y, bias := c.Out(0), c.In(2)
	dst, src, wT := asRows(c, y), asRows(c, c.In(0)), c.In(1).Transposed(0, 1)
	if bias.Absent() {
		return d.MatMul(dst, src, wT)
	}
	if k, ok := d.(devices.BiasMatMuler); ok {
		if err := k.MatMulBias(dst, src, wT, bias.View); !errors.Is(err, devices.ErrDeclined) {
			return err
		}
	}
	c.Check(d.MatMul(dst, src, wT))
	c.Map(y.Dev, devices.Add, y.DType, dst, dst, bias.View)
	return nil
}

func (*affine) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	y := in[0].MatMul(in[1].T())
	if in[2] != nil {
		y = y.Add(in[2])
	}
	return only(y)
}

func (*affine) Save(c *engine.Call) {
	c.Save(c.In(0).If(c.In(1).Tracked()), c.In(1).If(c.In(0).Tracked()))
}

func (*affine) GradientKernel(c engine.GradientCall, d devices.Device) error {
	dy := asRows(c.Call, c.Grad(0))
	if c.Needs(2) {
		dbias := c.Wanted(2)
		c.Check(d.Reduce(devices.Sum, devices.Dense(dbias.Mem, dbias.DType, 1, dbias.Shape[0]), dy))
	}
	if c.Needs(1) {
		c.Check(d.MatMul(c.Wanted(1).View, dy.Transposed(0, 1), asRows(c.Call, c.In(0))))
	}
	if c.Needs(0) {
		c.Check(d.MatMul(asRows(c.Call, c.Wanted(0)), dy, c.In(1).View))
	}
	return nil
}

func (*affine) Gradient(b backward) {
	if b.Needs(0) {
		b.Set(0, b.Grad(0).MatMul(b.In(1)))
	}
	if b.Needs(1) {
		b.Set(1, rows(b.Grad(0)).T().MatMul(rows(b.In(0))))
	}
	b.Set(2, b.Grad(0))
}

// asRows views [..., n] as one matrix, so that a batch is one product.
func asRows(c *engine.Call, v *engine.Value) devices.View {
	if v.Rank == 2 {
		return v.View
	}
	v = c.Dense(v)
	matrix := devices.Dense(v.Mem, v.DType, product(v.Shape[:v.Rank-1]), v.Shape[v.Rank-1])
	matrix.Offset = v.Offset
	return matrix
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// rows is asRows as a tensor operation.
func rows(t *tensor.Tensor) *tensor.Tensor {
	shape := t.Shape()
	last := len(shape) - 1
	return t.Reshape(product(shape[:last]), shape[last])
}
