package tensor

import (
	"math"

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
		v := x.Sub(x.reduce(name, devices.Mean, f.kept())).Square().reduce(name, devices.Sum, f).Div(max(f.count-correction, 0))
		if rooted {
			return v.root(2)
		}
		return v
	})
}

// root returns the pth root, with a gradient of zero where the slope is infinite.
func (t *Tensor) root(p float64) *Tensor {
	if !t.core().Tracked() {
		return t.Pow(1 / p)
	}
	zero := t.Eq(0)
	return Where(zero, 0, Where(zero, 1, t).Pow(1/p))
}

// LogSumExp returns the logarithm of the sum of Exp(t) along the axes, without overflow.
func (t *Tensor) LogSumExp(axes ...int) *Tensor {
	const name = "LogSumExp"
	f := t.folding(name, axes)
	return t.inFloat(func(x *Tensor) *Tensor {
		shift := x.Detach().reduce(name, devices.ReduceMax, f.kept())
		shift = Where(shift.IsInf(), 0, shift)
		sum := x.Sub(shift).Exp().reduce(name, devices.Sum, f)
		return sum.Log().Add(shift.Reshape(sum.Shape()...))
	})
}

// Norm returns the Euclidean length along the axes, or of all the elements.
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
			return x.Square().reduce(name, devices.Sum, f).root(2)
		case math.Inf(1):
			return x.Abs().reduce(name, devices.ReduceMax, f)
		case math.Inf(-1):
			return x.Abs().reduce(name, devices.ReduceMin, f)
		}
		if p > 0 {
			return x.Abs().root(1/p).reduce(name, devices.Sum, f).root(p)
		}
		return x.Abs().Pow(p).reduce(name, devices.Sum, f).root(p)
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
		squares := Where(x.IsNaN(), 0, x.Sub(x.nanMean(name, f.kept()))).Square()
		v := squares.reduce(name, devices.Sum, f).Div(x.present(name, f).Sub(1).Maximum(0))
		if rooted {
			return v.root(2)
		}
		return v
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

// Median returns the middle value along the axes, or of all. Of an even number it takes
// the mean of the middle two, as NumPy does. PyTorch's median takes the lower.
func (t *Tensor) Median(axes ...int) *Tensor { return t.quantile("Median", 0.5, axes, false) }

// NaNMedian is Median over the elements that are not NaN.
func (t *Tensor) NaNMedian(axes ...int) *Tensor { return t.quantile("NaNMedian", 0.5, axes, true) }

// Quantile returns the value below which the share q of the elements lie, along the
// axes or of all. It interpolates linearly between neighbours.
func (t *Tensor) Quantile(q float64, axes ...int) *Tensor {
	return t.quantile("Quantile", q, axes, false)
}

// NaNQuantile is Quantile over the elements that are not NaN.
func (t *Tensor) NaNQuantile(q float64, axes ...int) *Tensor {
	return t.quantile("NaNQuantile", q, axes, true)
}

func (t *Tensor) quantile(name string, q float64, axes []int, skipNaN bool) *Tensor {
	f := t.nonEmptyFolding(name, axes)
	if !(q >= 0 && q <= 1) {
		engine.Fail(name, ErrArgument, "the share %v is not between 0 and 1", q)
	}
	return t.inFloat(func(x *Tensor) *Tensor {
		rows, shape := x.foldedLast(f)
		sorted, _ := rows.Sort(-1) // NaN goes last
		count := rows.present(name, rows.folding(name, []int{-1, KeepDims}))
		place := count.Sub(1).Maximum(0).widened().Mul(q)
		if !skipNaN {
			place = Where(count.Lt(f.count), f.count-1, place)
		}
		lo, hi := sorted.Gather(-1, place.Floor().As(Int64)), sorted.Gather(-1, place.Ceil().As(Int64))
		share := place.Sub(place.Floor()).As(x.DType())
		// Weighting each side, and not their gap, keeps infinities from making NaN.
		mixed := lo.Mul(share.Neg().Add(1)).Add(hi.Mul(share))
		return Where(share.Eq(0), lo, mixed).Reshape(shape...)
	})
}

// foldedLast joins the folded axes of t into a last one, and gives the reduction's shape.
func (t *Tensor) foldedLast(f folding) (rows *Tensor, reduced []int) {
	var outer, inner, shape []int
	for axis, size := range t.Shape() {
		if !f.has(axis) {
			outer, shape, reduced = append(outer, axis), append(shape, size), append(reduced, size)
		} else if inner = append(inner, axis); f.keep {
			reduced = append(reduced, 1)
		}
	}
	return t.Permute(append(outer, inner...)...).Reshape(append(shape, f.count)...), reduced
}
