package tensor

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Softmax returns Exp(t) over its sum along an axis, without overflow. Elements of +Inf share
// their row equally, and a row that is all masked with -Inf gives zeros.
func (t *Tensor) Softmax(axis int) *Tensor { return engine.Run("Softmax", softmax{axis, false}, t) }

// LogSoftmax returns the logarithm of Softmax, accurately.
func (t *Tensor) LogSoftmax(axis int) *Tensor {
	return engine.Run("LogSoftmax", softmax{axis, true}, t)
}

type softmax struct {
	Axis int
	Log  bool
}

func (*softmax) Cast() engine.Casting { return engine.Widened }

func (op *softmax) Shape(c *engine.Call) {
	x := c.In(0)
	if op.Axis = engine.Axis(c.Name, op.Axis, x.Dims()); x.DType.IsFloat() {
		c.Result(x.Dev, x.DType, x.Dims()...)
	} else {
		c.Result(x.Dev, devices.Float32, x.Dims()...)
	}
}

// last exchanges the axis with the last one, along which kernels work.
func (op *softmax) last(v *engine.Value) devices.View { return v.Transposed(op.Axis, v.Rank-1) }

func (op *softmax) Kernel(c *engine.Call, d devices.Device) error {
	x := c.In(0)
	k, ok := d.(devices.Softmaxer)
	if !ok || !x.DType.IsFloat() || x.Rank == 0 || x.Len() == 0 {
		return devices.ErrDeclined
	}
	return k.Softmax(op.last(c.Out(0)), op.last(x), op.Log)
}

func (op *softmax) Composed(in []*Tensor) []*Tensor {
	const name = "Softmax"
	f := in[0].folding(name, []int{op.Axis}).kept()
	return []*Tensor{in[0].inFloat(func(x *Tensor) *Tensor {
		gaps, _ := x.belowTop(name, f)
		e := gaps.Exp()
		if op.Log {
			return gaps.Sub(e.softmaxSum(name, f).Log())
		}
		return e.Div(e.softmaxSum(name, f))
	})}
}

func (*softmax) Save(c *engine.Call) { c.Save(c.Out(0)) }

// The forward pass had a kernel, or the composed form would have been recorded instead.
func (op *softmax) GradientKernel(c engine.GradientCall, d devices.Device) error {
	return d.(devices.Softmaxer).SoftmaxGrad(op.last(c.Wanted(0)), op.last(c.Grad(0)), op.last(c.Out(0)), op.Log)
}

func (op *softmax) Gradient(b backward) {
	if g, y := b.Grad(0), b.Out(0); op.Log {
		b.Set(0, g.Sub(y.Exp().Mul(g.Sum(op.Axis, KeepDims))))
	} else {
		b.Set(0, g.Sub(g.Mul(y).Sum(op.Axis, KeepDims)).Mul(y))
	}
}

// belowTop returns t less its greatest element along the folded axes, and that element.
// Infinite tops tie at 0, and a row of -Inf stays so.
func (t *Tensor) belowTop(name string, f folding) (gaps, top *Tensor) {
	top = t.Detach().reduce(name, devices.ReduceMax, f.kept())
	return t.binary(devices.Gap, Where(top.Eq(math.Inf(-1)), 0, top)), top
}

// softmaxSum adds the exponentials of gaps. Only a row of -Inf has less than 1, and gets 1.
func (t *Tensor) softmaxSum(name string, f folding) *Tensor {
	return t.reduce(name, devices.Sum, f).Clamp(1, nil)
}
