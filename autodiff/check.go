package autodiff

import (
	"fmt"
	"math"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

const (
	checkStep     = 1e-6
	checkRelative = 1e-4
	checkAbsolute = 1e-6
)

// Check compares the gradients of f at xs with central finite differences, and returns an
// error that names the first element where they disagree. It gives f Float64 copies of the
// float arguments, since Float32 is too coarse for the comparison, and the others as they
// are. It calls f twice for each element, so keep xs small, and away from kinks.
func Check(f func(xs ...*tensor.Tensor) *tensor.Tensor, xs ...*tensor.Tensor) error {
	args := make([]*tensor.Tensor, len(xs))
	var floats []*tensor.Tensor
	for i, x := range xs {
		if args[i] = x; engine.Describe("Check", x).DType.IsFloat() {
			args[i] = x.Detach().As(tensor.Float64)
			floats = append(floats, args[i])
		}
	}
	y, p := record("Check", func() *tensor.Tensor { return f(args...) }, floats)
	defer p.close()
	if y.DType() != tensor.Float64 {
		return fmt.Errorf("autodiff.Check: f returned %v, and must compute in float64", y.DType())
	}
	// One random mixture of the results shows an error in any of them.
	mix := tensor.NewGenerator(1).RandLike(y).Add(0.5)
	grads := p.tape.backward("Check", p.result, mix)
	for i, x := range args {
		if x == xs[i] {
			continue
		}
		for at, got := range grads.Of(x).Float64s() {
			index := unravel(at, x.Shape())
			want, noise := slope(func() *tensor.Tensor { return f(args...).Mul(mix) }, x, index)
			if !(math.Abs(got-want) <= checkAbsolute+checkRelative*math.Abs(want)+noise) {
				return fmt.Errorf("autodiff.Check: argument %d at %v: the gradient is %.6g, and finite differences give %.6g", i, index, got, want)
			}
		}
	}
	return nil
}

// slope estimates the derivative of the sum of f by one element of x, and the rounding
// error in that estimate.
func slope(f func() *tensor.Tensor, x *tensor.Tensor, index []int) (estimate, noise float64) {
	scalar := func(t *tensor.Tensor) float64 {
		defer t.Release()
		return t.Item()
	}
	centre := scalar(x.At(index...))
	step := checkStep * max(1, math.Abs(centre))
	x.Set(centre+step, index...)
	above := f()
	x.Set(centre-step, index...)
	below := f()
	x.Set(centre, index...)

	defer engine.Open().Close()
	moved := above.Ne(below)
	estimate = tensor.Where(moved, above.Sub(below), 0).Sum().Item() / (2 * step)
	return estimate, 0x1p-50 * tensor.Where(moved, above.Abs(), 0).Sum().Item() / step
}

func unravel(position int, shape []int) []int {
	index := make([]int, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis], position = position%shape[axis], position/shape[axis]
	}
	return index
}
