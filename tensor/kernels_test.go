package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// awkward returns numbers with many ties or none, and perhaps some that are not finite.
func awkward(r *rand.Rand, shape []int) T {
	x := tensor.Randn(shape...)
	if steps := r.IntN(3); steps > 0 {
		x = x.Mul(steps * steps).Round()
	}
	for _, special := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		x = x.MaskedFill(tensor.Rand(shape...).Lt([]float64{0, 0, 0.002, 0.4}[r.IntN(4)]), special)
	}
	return x
}

func TestKernelsAgreeWithComposedForms(t *testing.T) {
	enginetest.Fresh(t)
	r := rand.New(rand.NewPCG(1, 2))
	shapes := [][]int{{1, 1}, {2, 9}, {37, 70}, {3, 5, 19}, {2, 70, 3, 33}, {4200, 2}}
	dtypes := []tensor.DType{tensor.Float32, tensor.Float32, tensor.Float64, tensor.BFloat16, tensor.Int32}
	for round := range 150 {
		tensor.Scope(func() {
			x := awkward(r, shapes[round%len(shapes)]).As(dtypes[r.IntN(len(dtypes))])
			if r.IntN(4) == 0 {
				x = x.Transpose(0, -1)
			}
			axis, q, offset := r.IntN(x.Rank()), []float64{0, 1, 0.5, r.Float64()}[r.IntN(4)], r.IntN(21)-10
			k, rounding := r.IntN(min(x.Dim(axis), 50)+1), map[tensor.DType]float64{tensor.Float64: 1e-13, tensor.BFloat16: 0.02}[x.DType()]+1e-30
			if x.DType() == tensor.Float32 || x.DType() == tensor.Int32 {
				rounding = 1e-5
			}
			for name, c := range map[string]struct {
				f         func() T
				tolerance float64
			}{
				"Quantile":        {func() T { return x.Quantile(q, axis) }, 0},
				"Quantile of all": {func() T { return x.Quantile(q) }, 0},
				"NaNQuantile":     {func() T { return x.NaNQuantile(q, 0, -1, tensor.KeepDims) }, 0},
				"Tril":            {func() T { return x.Tril(offset) }, 0},
				"Triu":            {func() T { return x.Triu(offset) }, 0},
				"TopK":            {func() T { _, places := x.TopK(axis, k); return places }, 0},
				"Softmax":         {func() T { return x.Softmax(axis) }, rounding},
				"LogSoftmax":      {func() T { return x.LogSoftmax(axis) }, rounding},
			} {
				var want T
				enginetest.Composed(func() { want = c.f() })
				agree(t, fmt.Sprint(name, " of ", x.DType(), x.Shape(), " along ", axis), c.f(), want, c.tolerance)
			}
		})
	}
}

func agree(t *testing.T, what string, got, want T, tolerance float64) {
	t.Helper()
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) ||
		!got.IsClose(want, tolerance, tolerance).Or(got.IsNaN().And(want.IsNaN())).All().Bool() {
		t.Fatalf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

func TestSoftmaxGradientsDownColumns(t *testing.T) {
	enginetest.Fresh(t)
	for _, f := range []func(T, int) T{T.Softmax, T.LogSoftmax} {
		x, seed := tensor.Randn(2, 45, 83), tensor.Randn(2, 45, 83)
		got := autodiff.Grad(func(x T) T { return f(x, 1).Mul(seed).Sum() })(x)
		want := autodiff.Grad(func(x T) T { return f(x.T().Copy(), 2).T().Mul(seed).Sum() })(x)
		agree(t, "the gradient", got, want, 1e-5)
	}
}
