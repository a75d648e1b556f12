package tensor

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// KeepDims, among the axes of a reduction, keeps the reduced axes with size 1.
// So x.Sum() reduces all, x.Sum(-1) drops an axis, and x.Sum(-1, KeepDims) keeps it.
const KeepDims = math.MinInt

// A folding says which axes a reduction folds.
type folding struct {
	axes  uint // a bit for each
	keep  bool
	count int // of the elements that fold into one
}

func foldingOf(op string, shape, axes []int) folding {
	f := folding{count: 1}
	for _, axis := range axes {
		if axis == KeepDims {
			f.keep = true
			continue
		}
		bit := uint(1) << engine.Axis(op, axis, shape)
		if f.axes&bit != 0 {
			engine.Fail(op, ErrShape, "axis %d of shape %v is given twice", axis, engine.Dims(shape))
		}
		f.axes |= bit
	}
	if f.axes == 0 {
		f.axes = 1<<len(shape) - 1
	}
	for axis, size := range shape {
		if f.has(axis) {
			f.count *= size
		}
	}
	return f
}

func (f folding) has(axis int) bool { return f.axes>>axis&1 != 0 }

func (f folding) kept() folding {
	f.keep = true
	return f
}

func (t *Tensor) folding(op string, axes []int) folding {
	m := t.meta(op)
	return foldingOf(op, m.Dims(), axes)
}

// nonEmptyFolding is for the reductions that have no value over no elements.
func (t *Tensor) nonEmptyFolding(op string, axes []int) folding {
	f := t.folding(op, axes)
	if f.count == 0 {
		engine.Fail(op, ErrShape, "shape %v has no elements along the reduced axes", t.Shape())
	}
	return f
}

func (t *Tensor) reduce(name string, how devices.Reduction, f folding) *Tensor {
	return engine.Run(name, reduction{how, f.axes, f.keep}, t)
}

type reduction struct {
	How  devices.Reduction
	Axes uint // a bit for each
	Keep bool
}

// kept returns the shape of the result as KeepDims would give it.
func (op *reduction) kept(input engine.Meta) engine.Meta {
	for axis := range input.Rank {
		if op.Axes>>axis&1 != 0 {
			input.Shape[axis] = 1
		}
	}
	return input
}

func (op *reduction) Cast() engine.Casting {
	if op.How == devices.Sum || op.How == devices.Mean || op.How == devices.Prod {
		return engine.Widened
	}
	return engine.AsGiven
}

func (op *reduction) Shape(c *engine.Call) {
	m := op.kept(c.In(0).Meta())
	switch {
	case op.How == devices.ArgMax || op.How == devices.ArgMin:
		m.DType = devices.Int64
	case m.DType.IsFloat():
	case op.How == devices.Mean:
		m.DType = devices.Float32
	case op.How == devices.Sum || op.How == devices.Prod:
		m.DType = devices.Int64
	}
	shape := m.Shape[:0]
	for axis, size := range m.Dims() {
		if op.Keep || op.Axes>>axis&1 == 0 {
			shape = append(shape, size)
		}
	}
	c.Result(m.Dev, m.DType, shape...)
}

func (op *reduction) Fold(c *engine.Call) (devices.Reduction, devices.View) {
	y, kept := c.Out(0), op.kept(c.In(0).Meta())
	return op.How, devices.Dense(y.Mem, y.DType, kept.Dims()...)
}

func (op *reduction) Save(c *engine.Call) {
	if op.How != devices.Sum && op.How != devices.Mean {
		c.Save(c.In(0), c.Out(0))
	}
}

func (op *reduction) Gradient(b backward) {
	input, kept, g := b.Input(0), op.kept(*b.Input(0)), b.Grad(0)
	if op.How == devices.Mean {
		g = g.Div(input.Len() / max(kept.Len(), 1))
	}
	if !op.Keep && g.Rank() > 0 {
		g = g.Reshape(kept.Dims()...)
	}
	switch op.How {
	case devices.Sum, devices.Mean:
		b.Set(0, g.BroadcastTo(input.Dims()...))
	case devices.Prod:
		b.Set(0, g.Mul(op.productOfOthers(b.In(0))))
	default: // the elements that tie share it
		x := b.In(0)
		won := x.Eq(b.Out(0).Reshape(kept.Dims()...)).Or(x.IsNaN())
		ties := won.As(DType(input.DType.Arithmetic())).reduce("Sum", devices.Sum, folding{axes: op.Axes, keep: true})
		b.Set(0, Where(won, g.Div(ties), 0))
	}
}

// productOfOthers multiplies what lies before and after each element. Dividing would fail at zero.
func (op *reduction) productOfOthers(x *Tensor) *Tensor {
	var reduced, others []int
	for axis, size := range x.Shape() {
		if op.Axes>>axis&1 != 0 && size != 1 {
			reduced = append(reduced, axis)
		} else {
			others = append(others, axis)
		}
	}
	if reduced == nil || x.Len() == 0 {
		return OnesLike(x)
	}
	order := append(others, reduced...)
	x = x.Permute(order...)
	rows := x.Flatten(len(others))
	before := rows.shift(-1, 1, 1).CumProd(-1)
	after := rows.Flip(-1).shift(-1, 1, 1).CumProd(-1).Flip(-1)
	return before.Mul(after).Reshape(x.Shape()...).unpermute(order)
}

// Sum adds the elements along the axes, or all of them if none is given. See [KeepDims].
// Integers and Bool give Int64.
func (t *Tensor) Sum(axes ...int) *Tensor {
	return t.reduce("Sum", devices.Sum, t.folding("Sum", axes))
}

// Mean averages along the axes, or over all. Integers and Bool give Float32.
func (t *Tensor) Mean(axes ...int) *Tensor {
	return t.reduce("Mean", devices.Mean, t.folding("Mean", axes))
}

// Prod multiplies along the axes, or over all. Integers and Bool give Int64.
func (t *Tensor) Prod(axes ...int) *Tensor {
	return t.reduce("Prod", devices.Prod, t.folding("Prod", axes))
}

// Max returns the greatest element along the axes, or of all. NaN wins. Equal elements
// share the gradient.
func (t *Tensor) Max(axes ...int) *Tensor {
	return t.reduce("Max", devices.ReduceMax, t.nonEmptyFolding("Max", axes))
}

// Min returns the least element along the axes, or of all. NaN wins.
func (t *Tensor) Min(axes ...int) *Tensor {
	return t.reduce("Min", devices.ReduceMin, t.nonEmptyFolding("Min", axes))
}

// ArgMax returns the Int64 index of the first greatest element along an axis.
func (t *Tensor) ArgMax(axis int) *Tensor {
	return t.reduce("ArgMax", devices.ArgMax, t.along("ArgMax", axis))
}

// ArgMin returns the Int64 index of the first least element along an axis.
func (t *Tensor) ArgMin(axis int) *Tensor {
	return t.reduce("ArgMin", devices.ArgMin, t.along("ArgMin", axis))
}

func (t *Tensor) along(op string, axis int) folding {
	m := t.meta(op)
	return t.nonEmptyFolding(op, []int{engine.Axis(op, axis, m.Dims())})
}

// Any returns a Bool tensor that is true where an element along the axes is not zero.
func (t *Tensor) Any(axes ...int) *Tensor {
	f := t.folding("Any", axes)
	return Scoped(func() *Tensor { return t.As(Bool).reduce("Any", devices.ReduceMax, f) })
}

// All returns a Bool tensor that is true where no element along the axes is zero.
func (t *Tensor) All(axes ...int) *Tensor {
	f := t.folding("All", axes)
	return Scoped(func() *Tensor { return t.As(Bool).reduce("All", devices.ReduceMin, f) })
}

// inFloat applies f in a Scope, to t in a dtype of at least Float32. The result has
// t's dtype if that is a float, except under Autocast.
func (t *Tensor) inFloat(f func(x *Tensor) *Tensor) *Tensor {
	d := t.meta("DType").DType
	return Scoped(func() *Tensor {
		switch {
		case d.IsFloat() && d == d.Arithmetic():
			return f(t)
		case d.IsFloat():
			return f(t.As(Float32)).As(DType(engine.Widened.Of(d)))
		}
		return f(t.As(Float32))
	})
}
