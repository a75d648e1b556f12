package nn

import (
	"fmt"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// Each of these shapes takes a way of its own through the CPU's kernels.
func TestSpecialShapesAgreeWithComposedForms(t *testing.T) {
	enginetest.Fresh(t)
	offCentre := Func(func(x ten) ten { return x.Add(tensor.Arange(x.Dim(0)).Gt(40).Unsqueeze(1).As(x.DType()).Mul(-9)) })
	for _, c := range []struct {
		layer Module
		shape []int
	}{
		{NewBatchNorm(150), []int{40, 150}},
		{Sequential{NewBatchNorm(47), ReLU{}}, []int{9, 47, 3, 1}},
		{Sequential{offCentre, NewBatchNorm(17)}, []int{1100, 17}},
		{NewConv2D(3, 5, 4), []int{6, 3, 4, 4}},
		{NewConvTranspose2D(7, 3, 4), []int{6, 7, 1, 1}},
		{NewConv2D(2, 3, 5, Stride(4), Padding(1)), []int{2, 2, 9, 150}},
		{NewConv1D(2, 3, 7, Stride(5)), []int{2, 2, 61}},
		{NewConv2D(19, 19, 5, Groups(19), Padding(2)), []int{3, 19, 7, 6}},
		{NewConv2D(32, 32, 3, Groups(32), Stride(2), Dilation(2), NoBias()), []int{1, 32, 20, 17}},
		{NewConv1D(16, 16, 2, Groups(16), Padding(3)), []int{2, 16, 9}},
		{AvgPool2D{Size: 3, Padding: 1}, []int{3, 7, 11, 10}},
		{NewConv2D(2, 3, 5), []int{5, 2, 14, 14}},
		{NewConv2D(2, 3, 3, Dilation(2)), []int{5, 2, 8, 9}},
		{NewConv2D(2, 3, 4, Stride(2)), []int{2, 2, 40, 64}},
		{NewConv2D(14, 16, 3, Padding(1)), []int{31, 14, 5, 4}},
		{NewConv2D(6, 16, 5), []int{16, 6, 9, 7}},
		{NewConv2D(14, 100, 3, Padding(3, 5), Dilation(3, 2), Stride(2, 1)), []int{16, 14, 5, 3}},
		{NewConv2D(30, 12, 4, SamePadding()), []int{16, 30, 9, 25}},
		{AdaptiveAvgPool{Size: 6}, []int{2, 17, 13, 24}},
		{AdaptiveAvgPool{Size: 1}, []int{2, 3, 4, 2}},
		{AdaptiveAvgPool{Size: 3}, []int{2, 3, 3, 7, 6}},
		{MaxPool1D{Size: 2}, []int{2, 3, 71}},
		{MaxPool1D{Size: 4}, []int{2, 3, 171}},
		{AvgPool2D{Size: 5}, []int{2, 3, 5, 5}},
	} {
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float64: 1e-10, tensor.Float32: 2e-4, tensor.Float16: 0.05} {
			layer := Clone(Sequential{c.layer})
			As(layer, dtype)
			tensor.Seed(1)
			x := tensor.Randn(c.shape...).As(dtype)
			watched, seed := append(Params(layer), x), tensor.RandnLike(layer.Forward(x))
			run := func() []ten {
				y, pullback := autodiff.ValueWithPullback(func() ten { return layer.Forward(x) }, watched...)
				results, grads := []ten{y}, pullback(seed)
				for _, p := range watched {
					results = append(results, grads.Of(p))
				}
				return results
			}
			var want []ten
			enginetest.Composed(func() { want = run() })
			for i, got := range run() {
				near(t, fmt.Sprintf("result %d of %v on %v%v", i, c.layer, dtype, c.shape), got, want[i], tolerance)
			}
		}
	}
}
