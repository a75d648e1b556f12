//go:build linux

package gpu_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

// A workload makes a model and a batch for five classes, on the default device.
type workload func() (model nn.Module, x *tensor.Tensor, rows int)

var workloads = map[string]workload{
	"mlp": func() (nn.Module, *tensor.Tensor, int) {
		return nn.Sequential{nn.NewLinear(12, 20), nn.NewBatchNorm(20), nn.Tanh{}, nn.NewDropout(0.2), nn.NewLinear(20, 5)}, tensor.Randn(16, 12), 16
	},
	"convolution": func() (nn.Module, *tensor.Tensor, int) {
		return nn.Sequential{
			nn.NewConv2D(1, 4, 3, nn.Padding(1)), nn.ReLU{}, nn.MaxPool2D{Size: 2}, nn.NewConvTranspose2D(4, 2, 2, nn.Stride(2)),
			nn.AvgPool2D{Size: 4}, nn.Flatten{}, nn.NewLinear(8, 5),
		}, tensor.Randn(3, 1, 8, 8), 3
	},
	"transformer": func() (nn.Module, *tensor.Tensor, int) {
		flatten := nn.Func(func(x *tensor.Tensor) *tensor.Tensor { return x.Reshape(-1, 5) })
		return nn.Sequential{nn.NewEmbedding(7, 16), nn.NewTransformerBlock(16, 2, nn.Causal()), nn.NewRMSNorm(16), nn.NewLinear(16, 5), flatten},
			tensor.RandInt(7, 2, 6), 12
	},
	"normalised": func() (nn.Module, *tensor.Tensor, int) {
		return nn.Sequential{
			nn.NewConv2D(2, 4, 3, nn.NoBias()), nn.NewBatchNorm(4), nn.ReLU{}, nn.NewGroupNorm(2, 4), nn.Flatten{}, nn.NewLinear(16, 5),
		}, tensor.Randn(6, 2, 4, 4), 6
	},
	"recurrent": func() (nn.Module, *tensor.Tensor, int) {
		return nn.Sequential{nn.NewLSTM(3, 4, nn.Bidirectional()), nn.NewGRU(8, 4), nn.Flatten{}, nn.NewLinear(12, 5)}, tensor.Randn(4, 3, 3), 4
	},
	// Low-rank adapters over 4-bit weights, with rotary attention over a padded batch.
	"adapted": func() (nn.Module, *tensor.Tensor, int) {
		lengths := tensor.Of([]int64{3, 2})
		attend := nn.Func(func(x *tensor.Tensor) *tensor.Tensor {
			turned := nn.RoPE(x, 0)
			return nn.Attention(turned, turned, x, nn.Lengths(lengths)).Reshape(6, 32)
		})
		model := nn.Sequential{nn.NewLinear(32, 32), attend, nn.NewLinear(32, 5)}
		nn.Quantize(model, 4)
		nn.LoRA(model, 2)
		return model, tensor.Randn(2, 3, 32), 6
	},
}

// A regime is a workload and a way to train it.
type regime struct {
	workload   string
	optimizer  func(params []*tensor.Tensor, rate float64, opts ...optim.Option) *optim.Optimizer
	options    []optim.Option
	precision  tensor.DType
	leastFused int // 0 for the default, at which these sizes are not fused
}

var (
	clipped  = []optim.Option{optim.ClipNorm(0.5), optim.Epsilon(1e-4)}
	momentum = []optim.Option{optim.ClipValue(0.2), optim.Momentum(0.9), optim.WeightDecay(0.01)}
)

var regimes = map[string]regime{
	"mlp":                  {"mlp", optim.NewAdamW, clipped, tensor.Float32, 0},
	"mlp/fused":            {"mlp", optim.NewSGD, momentum, tensor.Float32, 300},
	"mlp/float16":          {"mlp", optim.NewAdamW, clipped, tensor.Float16, 0},
	"adapted":              {"adapted", optim.NewAdamW, clipped, tensor.Float32, 0},
	"adapted/bfloat16":     {"adapted", optim.NewSGD, momentum, tensor.BFloat16, 0},
	"convolution":          {"convolution", optim.NewAdamW, clipped, tensor.Float32, 0},
	"transformer":          {"transformer", optim.NewAdamW, clipped, tensor.Float32, 0},
	"transformer/bfloat16": {"transformer", optim.NewSGD, momentum, tensor.BFloat16, 0},
	"normalised":           {"normalised", optim.NewRMSProp, clipped, tensor.Float32, 0},
	"normalised/bfloat16":  {"normalised", optim.NewSGD, momentum, tensor.BFloat16, 0},
	"recurrent":            {"recurrent", optim.NewAdam, clipped, tensor.Float32, 0},
	"recurrent/bfloat16":   {"recurrent", optim.NewSGD, momentum, tensor.BFloat16, 0},
}

// train takes three steps on a device, and returns the losses, the number of steps that counted,
// and the last outputs. It gives the later two steps to watch.
func (r regime) train(t *testing.T, device string, watch func(steps func())) (numbers []float64) {
	enginetest.FreshWith(t, engine.Settings{LeastFused: r.leastFused})
	must(0, tensor.Use(device))
	tensor.Seed(1)
	model, x, rows := workloads[r.workload]()
	y := tensor.RandInt(5, rows)
	opt := r.optimizer(nn.Params(model), 0.01, append([]optim.Option{optim.Mixed(r.precision), optim.Cosine(10, 0)}, r.options...)...)
	loss := func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) }
	losses := []*tensor.Tensor{opt.Minimize(loss)}
	watch(func() { losses = append(losses, opt.Minimize(loss), opt.Accumulate(1, loss)) })
	if got := losses[0].Device(); got != device {
		t.Errorf("the loss is on %s, not %s", got, device)
	}
	return slices.Concat(tensor.Stack(0, losses...).Float64s(), []float64{float64(opt.Steps())}, model.Forward(x).Float64s())
}

func TestTrainingAgreesWithTheCPUAndNeverWaits(t *testing.T) {
	for title, r := range regimes {
		t.Run(title, func(t *testing.T) {
			want := r.train(t, "cpu", func(steps func()) { steps() })
			tolerance, wantWaits := 1e-4, 0
			switch r.precision {
			case tensor.BFloat16:
				tolerance = 2e-2
			case tensor.Float16:
				// A step that overflows is not counted, so each reads its verdict, and with that the record of faults.
				tolerance, wantWaits = 1e-2, 2*2
			}
			enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
				var launches, waits int
				got := r.train(t, g.Name, func(steps func()) { launches, waits = g.Count(steps) })
				for i := range want {
					if !(math.Abs(got[i]-want[i]) < tolerance) {
						t.Fatalf("number %d is %v, and %v on the CPU", i, got[i], want[i])
					}
				}
				if waits != wantWaits || launches == 0 || got[2] >= got[0] {
					t.Errorf("two steps made %d launches and %d waits, and the losses are %v", launches, waits, got[:3])
				}
			})
		})
	}
}

func TestAnOverflowSkipsItsStep(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, _ enginetest.GPU) {
		w := tensor.Zeros(1, 1)
		opt := optim.NewSGD([]*tensor.Tensor{w}, 0.25, optim.Mixed(tensor.Float16))
		for _, factor := range []float64{4, 4, math.Inf(1), 4, 4} {
			opt.Minimize(func() *tensor.Tensor { return tensor.Ones(1, 1).MatMul(w).Sum().Mul(factor) })
		}
		if w.Item() != -1 || opt.Steps() != 1 || opt.LossScale() != 8192 {
			t.Errorf("got %v from %v with the scale %v", w, opt, opt.LossScale())
		}
	})
}

func TestAFormulaAndItsGradientAreFused(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
		gradient := func(x, w *tensor.Tensor) *tensor.Tensor {
			tape := autodiff.Watch(x)
			h := x.Mul(w).Add(1)
			h = tensor.Where(h.Gt(0), h, h.As(tensor.BFloat16).Tanh())
			return tape.Grad(h.Square().Mean()).Of(x)
		}
		engine.Reset(engine.Settings{}) // poison takes launches
		x, w := tensor.Randn(256, 128), tensor.Randn(128)
		want := gradient(x, w)
		x, w = x.To(g.Name), w.To(g.Name)
		var got *tensor.Tensor
		launches, waits := g.Count(func() { got = gradient(x, w).To("cpu") })
		// The mean takes two, and its gradient two on scalars. The one wait is the copy's.
		if launches > 5 || waits != 1 || !got.AllClose(want, 1e-2, 1e-9) {
			t.Errorf("%d launches and %d waits gave %v, want %v", launches, waits, got, want)
		}
	})
}

func TestErrorsLeaveTheDeviceUsable(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, _ enginetest.GPU) {
		x := tensor.Arange(4)
		for fragment, f := range map[string]func(){
			"index 9 is out of range": func() { x.Take(0, x.Add(9).Slice(0, 0, 1)).Sum().Item() },
			"memory":                  func() { x.BroadcastTo(1<<28, 4).Add(1) },
		} {
			if got := panicOf(f); !strings.Contains(got, fragment) {
				t.Errorf("%q is not in the panic: %s", fragment, got)
			}
			if sum := x.Sum().Item(); sum != 6 {
				t.Errorf("after the panic, the sum is %v", sum)
			}
		}
	})
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}
