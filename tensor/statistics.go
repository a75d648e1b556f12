package tensor

import (
	"math"
	"math/bits"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Var returns the variance along the axes, or of all. As in PyTorch it divides by n-1.
func (t *Tensor) Var(axes ...int) *Tensor { return t.spread("Var", axes, 1, false) }

// Std returns the square root of Var.
func (t *Tensor) Std(axes ...int) *Tensor { return t.spread("Std", axes, 1, true) }

// PopVar returns the variance of a whole population. As in NumPy it divides by n.
func (t *Tensor) PopVar(axes ...int) *Tensor { return t.spread("PopVar", axes, 0, false) }

// PopStd returns the square root of PopVar.
func (t *Tensor) PopStd(axes ...int) *Tensor { return t.spread("PopStd", axes, 0, true) }

func (t *Tensor) spread(name string, axes []int, correction int, rooted bool) *Tensor {
	f := t.folding(name, axes)
	return t.inFloat(func(x *Tensor) *Tensor {
		if f.count > 1 && x.canLook(name) { // most data needs no guard against overflow
			centred := x.Sub(x.reduce(name, devices.Mean, f.kept()))
			squares := centred.Sub(centred.reduce(name, devices.Mean, f.kept())).Square().reduce(name, devices.Sum, f)
			if squares.within(x.reach()) {
				y := squares.Div(f.count - correction)
				if rooted {
					y = y.Sqrt()
				}
				return y
			}
		}
		centred := x.centred(name, f, f.count)
		return centred.meanSquare(name, f, max(f.count-correction, 0), rooted)
	})
}

// headroom is a power of two by which terms can be divided, exactly, so that their sum
// overflows no sooner than their mean.
func (f folding) headroom() float64 { return math.Ldexp(1, bits.Len(uint(f.count))) }

// centred subtracts the mean of count elements, a number or a tensor. The second pass
// takes out what rounding left of the first, so equal elements give exactly 0.
func (t *Tensor) centred(name string, f folding, count any) *Tensor {
	sum := func(x *Tensor) *Tensor {
		if _, skipsNaN := count.(*Tensor); skipsNaN {
			x = x.FillNaN(0)
		}
		return x.reduce(name, devices.Sum, f.kept())
	}
	t = t.Sub(sum(t.Detach().Div(f.headroom())).Div(count).Mul(f.headroom()))
	return t.Sub(sum(t).Div(count))
}

// meanSquare returns the sum of squares over a divisor, or the root of that. It overflows
// or vanishes only if the result does.
func (t *Tensor) meanSquare(name string, f folding, divisor any, rooted bool) *Tensor {
	if !rooted {
		return t.Mul(t.Div(f.headroom())).reduce(name, devices.Sum, f).Div(divisor).Mul(f.headroom())
	}
	return t.rescaled(name, f, 2, func(x *Tensor) *Tensor {
		return x.Square().reduce(name, devices.Sum, f).Div(divisor).root(2)
	})
}

// reach returns how large, or as its inverse how small, a power can be and be safe to sum.
func (t *Tensor) reach() float64 {
	if t.DType() == Float64 {
		return 0x1p900
	}
	return 0x1p80
}

// canLook reports whether reading a result of t costs no wait, and hides nothing from a tracer.
func (t *Tensor) canLook(name string) bool { return !t.meta(name).Dev.Queued && !engine.Tracing() }

// within reports whether all elements lie between a bound and its inverse.
func (t *Tensor) within(bound float64) bool {
	switch t.Len() {
	case 0:
		return true
	case 1:
		x := t.Item()
		return x > 1/bound && x < bound
	}
	return t.Min().Item() > 1/bound && t.Max().Item() < bound
}

// rescaled returns length(t), which takes pth powers and grows in proportion to t. Where
// those would leave the dtype's range, it measures in units of the element that counts most.
func (t *Tensor) rescaled(name string, f folding, p float64, length func(x *Tensor) *Tensor) *Tensor {
	if f.count == 0 {
		return length(t)
	}
	reach := t.reach()
	bound := math.Pow(reach, 1/max(1, math.Abs(p)))
	ordinary := func(x *Tensor) *Tensor { return x.Gt(1 / bound).And(x.Lt(bound)) }
	if t.canLook(name) {
		if plain := length(t); plain.within(bound) {
			return plain
		}
	}
	how := devices.ReduceMax
	if p < 0 {
		how = devices.ReduceMin
	}
	most := t.Abs().reduce(name, how, f.kept())
	alone := most.Eq(0).Or(most.IsInf()) // that element is the whole length
	unit := Where(alone.Or(ordinary(most)), 1, most.Detach())
	if math.Abs(p) <= 2 { // a gradient passes through the unit, so it keeps clear of the range's ends
		unit = unit.Clamp(0x1p-20/reach, 0x1p20*reach)
	}
	y := length(Where(alone, 1, t).Div(unit))
	shape := y.Shape()
	return Where(alone.Reshape(shape...).And(y.IsNaN().Not()), most.Reshape(shape...), y.Mul(unit.Reshape(shape...)))
}

// root returns the pth root, with a gradient of zero where the slope is infinite.
func (t *Tensor) root(p float64) *Tensor {
	if !engine.Tracked(t) {
		return t.Pow(1 / p)
	}
	zero := t.Eq(0)
	return Where(zero, 0, Where(zero, 1, t).Pow(1/p))
}

// LogSumExp returns the logarithm of the sum of Exp(t) along the axes, without overflow.
// A row that is all masked with -Inf gives -Inf, and has the gradient 0.
func (t *Tensor) LogSumExp(axes ...int) *Tensor {
	const name = "LogSumExp"
	f := t.folding(name, axes)
	return t.inFloat(func(x *Tensor) *Tensor {
		gaps, top := x.belowTop(name, f)
		sum := gaps.Exp().softmaxSum(name, f)
		return sum.Log().Add(top.Reshape(sum.Shape()...))
	})
}

// Norm returns the Euclidean length along the axes, or of all the elements. It is right
// even where the squares are too large or too small for the dtype.
func (t *Tensor) Norm(axes ...int) *Tensor { return t.norm("Norm", 2, axes) }

// PNorm returns the pth root of the sum of |t| to the power p, along the axes or over
// all. An infinite p gives the greatest magnitude, and 0 counts what is not zero.
func (t *Tensor) PNorm(p float64, axes ...int) *Tensor { return t.norm("PNorm", p, axes) }

func (t *Tensor) norm(name string, p float64, axes []int) *Tensor {
	f := t.folding(name, axes)
	if math.IsInf(p, 0) {
		f = t.nonEmptyFolding(name, axes)
	}
	return t.inFloat(func(x *Tensor) *Tensor {
		switch p {
		case 0:
			return x.Ne(0).As(x.DType()).reduce(name, devices.Sum, f)
		case 1:
			return x.Abs().reduce(name, devices.Sum, f)
		case 2:
			return x.rescaled(name, f, 2, func(x *Tensor) *Tensor { return x.Square().reduce(name, devices.Sum, f).root(2) })
		case math.Inf(1):
			return x.Abs().reduce(name, devices.ReduceMax, f)
		case math.Inf(-1):
			return x.Abs().reduce(name, devices.ReduceMin, f)
		}
		return x.rescaled(name, f, p, func(x *Tensor) *Tensor {
			if p > 0 {
				return x.Abs().root(1/p).reduce(name, devices.Sum, f).root(p)
			}
			return x.Abs().Pow(p).reduce(name, devices.Sum, f).root(p)
		})
	})
}

// NaNSum is Sum over the elements that are not NaN.
func (t *Tensor) NaNSum(axes ...int) *Tensor {
	f := t.folding("NaNSum", axes)
	return Scoped(func() *Tensor { return t.FillNaN(0).reduce("NaNSum", devices.Sum, f) })
}

// NaNMean is Mean over the elements that are not NaN. Where all are, it is NaN.
func (t *Tensor) NaNMean(axes ...int) *Tensor {
	f := t.folding("NaNMean", axes)
	return t.inFloat(func(x *Tensor) *Tensor { return x.nanMean("NaNMean", f) })
}

func (t *Tensor) nanMean(name string, f folding) *Tensor {
	return t.FillNaN(0).reduce(name, devices.Sum, f).Div(t.present(name, f))
}

// present counts the elements that are not NaN.
func (t *Tensor) present(name string, f folding) *Tensor {
	return t.IsNaN().Not().reduce(name, devices.Sum, f)
}

// NaNVar is Var over the elements that are not NaN.
func (t *Tensor) NaNVar(axes ...int) *Tensor { return t.nanSpread("NaNVar", axes, false) }

// NaNStd is Std over the elements that are not NaN.
func (t *Tensor) NaNStd(axes ...int) *Tensor { return t.nanSpread("NaNStd", axes, true) }

func (t *Tensor) nanSpread(name string, axes []int, rooted bool) *Tensor {
	f := t.folding(name, axes)
	return t.inFloat(func(x *Tensor) *Tensor {
		centred := Where(x.IsNaN(), 0, x.centred(name, f, x.present(name, f.kept()).Maximum(1)))
		return centred.meanSquare(name, f, x.present(name, f).Sub(1).Maximum(0), rooted)
	})
}

// NaNMax is Max over the elements that are not NaN. Where all are, it is NaN.
func (t *Tensor) NaNMax(axes ...int) *Tensor {
	return t.nanExtreme("NaNMax", devices.ReduceMax, math.Inf(-1), axes)
}

// NaNMin is Min over the elements that are not NaN. Where all are, it is NaN.
func (t *Tensor) NaNMin(axes ...int) *Tensor {
	return t.nanExtreme("NaNMin", devices.ReduceMin, math.Inf(1), axes)
}

func (t *Tensor) nanExtreme(name string, how devices.Reduction, loser float64, axes []int) *Tensor {
	f := t.nonEmptyFolding(name, axes)
	if !t.DType().IsFloat() {
		return t.reduce(name, how, f)
	}
	return Scoped(func() *Tensor {
		return Where(t.present(name, f).Eq(0), math.NaN(), t.FillNaN(loser).reduce(name, how, f))
	})
}
