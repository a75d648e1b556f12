package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// A sinCos has two results, and the gradient of its composed form.
type sinCos struct{}

func (*sinCos) Shape(c *engine.Call) {
	x := c.In(0)
	c.Result(x.Dev, x.DType, x.Dims()...)
	c.Result(x.Dev, x.DType, x.Dims()...)
}

func (*sinCos) Kernel(c *engine.Call, _ devices.Device) error {
	for i, row := range []devices.Op{devices.Sin, devices.Cos} {
		c.Map(c.In(0).Dev, row, c.In(0).DType, c.Out(i).View, c.In(0).View)
	}
	return nil
}

func (*sinCos) Composed(in []ten) []ten { return []ten{in[0].Sin(), in[0].Cos()} }

// An ownSinCos has a gradient that reads both its results.
type ownSinCos struct{ sinCos }

func (*ownSinCos) Save(c *engine.Call) { c.Save(c.Out(0), c.Out(1)) }

func (*ownSinCos) Gradient(b engine.Backward[tensor.Tensor]) {
	if g := b.Grad(0); g != nil {
		b.Set(0, g.Mul(b.Out(1)))
	}
	if g := b.Grad(1); g != nil {
		b.Set(0, g.Mul(b.Out(0)).Neg())
	}
}

func TestSeveralResultsHaveGradientsOfEveryOrder(t *testing.T) {
	enginetest.Fresh(t)
	for name, op := range map[string]func(ten) []ten{
		"composed": func(x ten) []ten { return engine.RunAll("SinCos", sinCos{}, x) },
		"own":      func(x ten) []ten { return engine.RunAll("SinCos", ownSinCos{}, x) },
	} {
		for use, f := range map[string]func(...ten) ten{
			"both":   func(x ...ten) ten { y := op(x[0]); return y[0].Mul(y[1].Exp()) },
			"second": func(x ...ten) ten { y := op(x[0]); y[0].Release(); return y[1].Square() },
		} {
			slope := autodiff.Grad(func(x ten) ten { return f(x) })
			if err := errors.Join(autodiff.Check(f, tensor.Randn(3)), autodiff.Check(func(x ...ten) ten { return slope(x[0]) }, tensor.Randn(3))); err != nil {
				t.Errorf("%s, %s: %v", name, use, err)
			}
		}
	}
}

type diary struct {
	expand bool
	lines  []string
}

func (d *diary) Expands(*engine.Traced) bool { return d.expand }

func (d *diary) Saw(t *engine.Traced) {
	line := fmt.Sprint(t.Name, ":", t.Kind(), len(t.Inputs), len(t.Results))
	if t.Kind() == "softmax" {
		line += fmt.Sprint(" axis ", engine.Param[int](t, "Axis"), ten(t.Results[0]).Sum().Item())
	}
	d.lines = append(d.lines, line)
}

func TestATracerSeesOutermostOperations(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		layer, x, d := nn.NewLinear(2, 1), tensor.Ones(3, 2), &diary{}
		engine.Trace(d, func() {
			y := layer.Forward(x).Softmax(-1)
			y.Set(2, 0)
			y.At(0).Item()
		})
		if got, want := strings.Join(d.lines, "; "), "Linear:affine3 1; Softmax:softmax1 1 axis 1 3; Set:Paste2 1; At:Crop1 1; Item:1 0"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		d = &diary{expand: true}
		engine.Trace(d, func() { layer.Forward(x) })
		if got, want := strings.Join(d.lines, "; "), "T:permutation1 1; MatMul:product2 1; Add:Map2 1"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestAutocast(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x, labels := tensor.Randn(2, 4, 4), tensor.Arange(2)
		half, layer := x.As(tensor.BFloat16), nn.NewLinear(4, 4)
		for want, cases := range map[tensor.DType][]func() ten{
			tensor.BFloat16: {
				func() ten { return x.MatMul(half) },
				func() ten { return layer.Forward(x).Tanh().Max(0) },
				func() ten { return tensor.Einsum("bij,bjk->bik", x, x) },
				func() ten { return nn.NewConv1D(4, 2, 3).Forward(half) },
				func() ten { return nn.NewConvTranspose1D(4, 2, 3).Forward(x) },
				func() ten { return nn.Attention(x, half, x, nn.DropoutRate(0.5)) },
				func() ten { return nn.AvgPool1D{Size: 2}.Forward(half) },
			},
			tensor.Float32: {
				func() ten { return half.Sum() },
				func() ten { return half.Norm() },
				func() ten { return half.Softmax(0) },
				func() ten { return nn.NewLayerNorm(4).Forward(half) },
				func() ten { return nn.NewGroupNorm(2, 4).Forward(half) },
				func() ten { return nn.NewBatchNorm(4).Forward(half) },
				func() ten { return nn.MSE(half, half, nn.Unreduced()) },
				func() ten { return nn.CrossEntropy(half.Select(1, 0), labels) },
				func() ten { return nn.CrossEntropy(half.Select(1, 0), labels, nn.Smoothing(0.1)) },
				func() ten { return nn.AvgPool1D{Size: 2}.Forward(x) },
				func() (y ten) { tensor.Autocast(tensor.Float32, func() { y = x.MatMul(x) }); return y },
			},
			tensor.Int64: {func() ten { return labels.Dot(labels) }},
		} {
			for i, f := range cases {
				tensor.Autocast(tensor.BFloat16, func() {
					if got := f().DType(); got != want {
						t.Errorf("case %d gave %v, want %v", i, got, want)
					}
				})
			}
		}

		gradient := func(forward func() ten) ten {
			return autodiff.Watch(layer.Weight).Grad(forward().Sum()).Of(layer.Weight)
		}
		want := gradient(func() ten { return half.MatMul(layer.Weight.As(tensor.BFloat16)) })
		tensor.Autocast(tensor.BFloat16, func() {
			if got := gradient(func() ten { return x.MatMul(layer.Weight) }); got.DType() != tensor.Float32 || !got.Equal(want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
		if err := failure(func() { tensor.Autocast(tensor.Int32, func() {}) }); !errors.Is(err, tensor.ErrDType) || x.MatMul(x).DType() != tensor.Float32 {
			t.Errorf("got %v", err)
		}
	})
}
