package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// CumSum returns the running sum along an axis. Integers and Bool give Int64.
func (t *Tensor) CumSum(axis int) *Tensor { return engine.Run("CumSum", scan{devices.Sum, axis}, t) }

// CumProd returns the running product along an axis. Integers and Bool give Int64.
func (t *Tensor) CumProd(axis int) *Tensor { return engine.Run("CumProd", scan{devices.Prod, axis}, t) }

type scan struct {
	How  devices.Reduction
	Axis int
}

func (*scan) Cast() engine.Casting { return engine.Widened }

func (op *scan) Shape(c *engine.Call) {
	x := c.In(0)
	op.Axis = engine.Axis(c.Name, op.Axis, x.Dims())
	c.Result(x.Dev, devices.Promote(x.DType, devices.Int64), x.Dims()...)
}

func (op *scan) Kernel(c *engine.Call, d devices.Device) error {
	return d.Scan(op.How, withAxis(c.Out(0).View), withAxis(c.In(0).View), op.Axis)
}

func (op *scan) Save(c *engine.Call) {
	if op.How == devices.Prod {
		c.Save(c.In(0), c.Out(0))
	}
}

// The gradient of a running product needs s[i] = g[i] + x[i+1]*s[i+1], which it gets by doubling
// the reach of each step. It is then s times the product of what lies before.
func (op *scan) Gradient(b backward) {
	s, axis := b.Grad(0), op.Axis
	if op.How == devices.Sum {
		b.Set(0, s.Flip(axis).CumSum(axis).Flip(axis))
		return
	}
	x := b.In(0)
	if x.Rank() == 0 || x.Len() == 0 {
		b.Set(0, s)
		return
	}
	factor := x.shift(axis, -1, 0)
	for reach := 1; reach < x.Dim(axis); reach *= 2 {
		s = s.Add(factor.Mul(s.shift(axis, -reach, 0)))
		factor = factor.Mul(factor.shift(axis, -reach, 0))
	}
	b.Set(0, s.Mul(b.Out(0).shift(axis, 1, 1)))
}

// shift moves t along an axis, and fills the places that it leaves.
func (t *Tensor) shift(axis, by int, fill float64) *Tensor {
	if by > 0 {
		return t.Slice(axis, 0, -by).Pad(axis, by, 0, fill)
	}
	return t.Slice(axis, -by, End).Pad(axis, 0, -by, fill)
}

// withAxis gives a scalar one axis, for the device calls that need one.
func withAxis(v devices.View) devices.View {
	if v.Rank == 0 {
		v.Rank, v.Shape[0], v.Strides[0] = 1, 1, 1
	}
	return v
}
