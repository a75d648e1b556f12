package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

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
	return engine.Run(name, ranking{name, f, q, skipNaN}, t)
}

// A ranking finds a quantile. Its gradient is that of its composed form, which sorts.
type ranking struct {
	name    string
	folding folding
	q       float64
	skipNaN bool
}

// mean is the reduction whose result has the same shape and dtype.
func (op *ranking) mean() *reduction {
	return &reduction{devices.Mean, op.folding.axes, op.folding.keep}
}

func (*ranking) Cast() engine.Casting    { return engine.Widened }
func (op *ranking) Shape(c *engine.Call) { op.mean().Shape(c) }

func (op *ranking) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Quantiler)
	if !ok {
		return devices.ErrDeclined
	}
	_, dst := op.mean().Fold(c)
	return k.Quantile(dst, c.In(0).View, op.q, op.skipNaN)
}

func (op *ranking) Composed(in []*Tensor) []*Tensor {
	name, f := op.name, op.folding
	return []*Tensor{in[0].inFloat(func(x *Tensor) *Tensor {
		rows, shape := x.foldedLast(f)
		sorted, _ := rows.Sort(-1) // NaN goes last
		count := rows.present(name, rows.folding(name, []int{-1, KeepDims}))
		place := count.Sub(1).Maximum(0).widened().Mul(op.q)
		if !op.skipNaN {
			place = Where(count.Lt(f.count), f.count-1, place)
		}
		lo, hi := sorted.Gather(-1, place.Floor().As(Int64)), sorted.Gather(-1, place.Ceil().As(Int64))
		share := place.Sub(place.Floor()).As(x.DType())
		// Weighting each side, and not their gap, keeps infinities from making NaN.
		mixed := lo.Mul(share.Neg().Add(1)).Add(hi.Mul(share))
		return Where(share.Eq(0), lo, mixed).Reshape(shape...)
	})}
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
