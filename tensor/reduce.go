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
	op := engine.Begin(name)
	defer op.End()
	x := op.LazyOperand(t.operand())
	m := x.Meta()
	for axis := range m.Rank {
		if f.has(axis) {
			m.Shape[axis] = 1
		}
	}
	switch {
	case how == devices.ArgMax || how == devices.ArgMin:
		m.DType = devices.Int64
	case m.DType.IsFloat():
	case how == devices.Mean:
		m.DType = devices.Float32
	case how == devices.Sum || how == devices.Prod:
		m.DType = devices.Int64
	}
	y := op.New(m.Dev, m.DType, m.Dims()...)
	op.Reduce(how, y, x)
	if !f.keep {
		y.Rank = 0
		for axis := range m.Rank {
			if !f.has(axis) {
				y.Shape[y.Rank], y.Strides[y.Rank] = y.Shape[axis], y.Strides[axis]
				y.Rank++
			}
		}
	}
	op.ShareRule(how.String())
	op.SaveInts(m.Dims()...)
	if how != devices.Sum && how != devices.Mean {
		op.Save(x, y)
	}
	return wrap(op.Return(y))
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

// CumSum returns the running sum along an axis. Integers and Bool give Int64.
func (t *Tensor) CumSum(axis int) *Tensor { return t.scan("CumSum", devices.Sum, axis) }

// CumProd returns the running product along an axis. Integers and Bool give Int64.
func (t *Tensor) CumProd(axis int) *Tensor { return t.scan("CumProd", devices.Prod, axis) }

func (t *Tensor) scan(name string, how devices.Reduction, axis int) *Tensor {
	op := engine.Begin(name)
	defer op.End()
	x := op.In(t.core())
	axis = engine.Axis(name, axis, x.Dims())
	y := op.New(x.Dev, max(x.DType, devices.Int64), x.Dims()...)
	op.Check(x.Dev.Backend.Scan(how, withAxis(y.View), withAxis(x.View), axis))
	op.SaveInts(axis)
	op.Save(x.If(how == devices.Prod), y.If(how == devices.Prod))
	return wrap(op.Return(y))
}

// withAxis gives a scalar one axis, for the device calls that need one.
func withAxis(v devices.View) devices.View {
	if v.Rank == 0 {
		v.Rank, v.Shape[0], v.Strides[0] = 1, 1, 1
	}
	return v
}

// Softmax returns Exp(t) over its sum along an axis, without overflow. Elements of +Inf share
// their row equally, and a row that is all masked with -Inf gives zeros.
func (t *Tensor) Softmax(axis int) *Tensor { return t.softmax("Softmax", axis, false) }

// LogSoftmax returns the logarithm of Softmax, accurately.
func (t *Tensor) LogSoftmax(axis int) *Tensor { return t.softmax("LogSoftmax", axis, true) }

func (t *Tensor) softmax(name string, axis int, log bool) *Tensor {
	m := t.meta(name)
	axis = engine.Axis(name, axis, m.Dims())
	if y := t.fusedSoftmax(name, axis, log); y != nil {
		return y
	}
	f := t.folding(name, []int{axis}).kept()
	return t.inFloat(func(x *Tensor) *Tensor {
		gaps, _ := x.belowTop(name, f)
		e := gaps.Exp()
		if log {
			return gaps.Sub(e.softmaxSum(name, f).Log())
		}
		return e.Div(e.softmaxSum(name, f))
	})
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

func (t *Tensor) fusedSoftmax(name string, axis int, log bool) *Tensor {
	op := engine.Begin(name)
	defer op.End()
	x := op.In(t.core())
	dev, ok := x.Dev.Backend.(devices.Softmaxer)
	if !ok || !x.DType.IsFloat() || x.Rank == 0 || x.Len() == 0 {
		return nil
	}
	y, last := op.New(x.Dev, x.DType, x.Dims()...), x.Rank-1
	if !op.Fused(dev.Softmax(y.Transposed(axis, last), x.Transposed(axis, last), log)) {
		return nil
	}
	op.SaveInts(axis)
	op.Save(y)
	return wrap(op.Return(y))
}

// inFloat applies f in a Scope, to t in a dtype of at least Float32. The result has
// t's dtype if that is a float.
func (t *Tensor) inFloat(f func(x *Tensor) *Tensor) *Tensor {
	d := t.DType()
	return Scoped(func() *Tensor {
		switch {
		case d >= Float32:
			return f(t)
		case d.IsFloat():
			return f(t.As(Float32)).As(d)
		}
		return f(t.As(Float32))
	})
}
