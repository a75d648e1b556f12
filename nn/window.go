package nn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// A window slides over the one to three spatial axes of [batch, channels, space...].
type window struct {
	devices.Window
	rank  int
	size  [3]int
	after [3]int // the padding at the far end
}

// span returns how many elements the window covers along an axis.
func (w *window) span(axis int) int { return w.Dilation[axis]*(w.size[axis]-1) + 1 }

// slid returns the shape that comes of sliding over x.
func (w *window) slid(op string, x *tensor.Tensor, channels int) []int {
	shape := x.Shape()
	shape[1] = channels
	for i := range w.rank {
		room := shape[2+i] + w.Padding[i] + w.after[i] - w.span(i)
		if room < 0 || shape[2+i] == 0 {
			failShape(op, "the input has shape %v, but the window spans %d along axis %d, with a padding of %d", x.Shape(), w.span(i), 2+i, w.Padding[i])
		}
		shape[2+i] = room/w.Stride[i] + 1
	}
	return shape
}

// taps returns [kernel elements, places]: the row-major position in the space of x that
// each element of the kernel reads at each place of y. The padding is one past the last.
func (w *window) taps(x, y []int, device string) *tensor.Tensor {
	outside := product(x[2:])
	sum := tensor.Of(0).To(device)
	for i := range w.rank {
		shape := slices.Repeat([]int{1}, 2*w.rank)
		shape[i], shape[w.rank+i] = w.size[i], y[2+i]
		tap, place := tensor.Arange(w.size[i]).Unsqueeze(1), tensor.Arange(y[2+i])
		at := tap.Mul(w.Dilation[i]).Add(place.Mul(w.Stride[i]).Sub(w.Padding[i])).To(device).Reshape(shape...)
		sum = sum.Add(tensor.Where(at.Ge(0).And(at.Lt(x[2+i])), at.Mul(product(x[3+i:])), outside))
	}
	return sum.Minimum(outside).Reshape(product(w.size[:w.rank]), product(y[2:]))
}

// unfold returns [batch, channels, kernel elements, places of y].
func (w *window) unfold(x *tensor.Tensor, y []int, padding float64) *tensor.Tensor {
	return x.Flatten(2).Pad(2, 0, 1, padding).Take(2, w.taps(x.Shape(), y, x.Device()))
}

// batched applies f to x, which may lack the batch axis.
func batched(op string, rank int, x *tensor.Tensor, f func(*tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	switch engine.Describe(op, x).Rank {
	case rank + 2:
		return f(x)
	case rank + 1:
		return f(x.Unsqueeze(0)).Squeeze(0)
	}
	failShape(op, "the input must be [batch channels %s], and has shape %v", spaceNames[rank], x.Shape())
	return nil
}

var spaceNames = [...]string{1: "length", 2: "height width", 3: "depth height width"}

// sides spells a size for each axis, as in "3x5".
func sides(sizes []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", "x")
}
