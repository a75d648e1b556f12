//go:build linux

package gpu_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu/host"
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
}

// train takes some steps on a device, and returns the losses and then the last outputs.
// It calls around before the steps that should not wait, and after them.
func train(t *testing.T, device string, w workload, around func()) (numbers []float64) {
	must(0, tensor.Use(device))
	defer func() { must(0, tensor.Use("cpu")) }()
	tensor.Seed(1)
	model, x, rows := w()
	y := tensor.RandInt(5, rows)
	opt := optim.NewAdamW(nn.Params(model), 0.01, optim.ClipNorm(0.5), optim.Epsilon(1e-4))
	step := func() *tensor.Tensor {
		return opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
	}
	losses := []*tensor.Tensor{step()}
	around()
	losses = append(losses, step(), step())
	around()
	if got := losses[0].Device(); got != device {
		t.Errorf("the loss is on %s, not %s", got, device)
	}
	return append(tensor.Stack(0, losses...).Float64s(), model.Forward(x).Float64s()...)
}

func TestTrainingAgreesWithTheCPUAndNeverWaits(t *testing.T) {
	for _, dialect := range dialects {
		d, driver := host.Open(t, dialect)
		name := d.Info().Name
		driver.Chains = true
		devices.Register(name, func(int) (devices.Device, error) { return d, nil })
		for title, w := range workloads {
			t.Run(title+"/"+name, func(t *testing.T) {
				var waits, launches int
				want := train(t, "cpu", w, func() {})
				got := train(t, name, w, func() { waits, launches = driver.Waits-waits, driver.Launches-launches })
				for i := range want {
					if !(math.Abs(got[i]-want[i]) < 1e-4) {
						t.Fatalf("number %d is %v, and %v on the CPU", i, got[i], want[i])
					}
				}
				if waits != 0 || launches == 0 || got[2] >= got[0] {
					t.Errorf("two steps made %d launches and %d waits, and the losses are %v", launches, waits, got[:3])
				}
				t.Logf("%d launches a step", launches/2)
			})
		}

		t.Run("formula/"+name, func(t *testing.T) {
			gradient := func(x, w *tensor.Tensor) *tensor.Tensor {
				tape := autodiff.Watch(x)
				h := x.Mul(w).Add(1)
				h = tensor.Where(h.Gt(0), h, h.As(tensor.BFloat16).Tanh())
				return tape.Grad(h.Square().Mean()).Of(x)
			}
			x, w := tensor.Randn(256, 128), tensor.Randn(128)
			want := gradient(x, w)
			x, w = x.To(name), w.To(name)
			before := driver.Launches
			got := gradient(x, w).To("cpu")
			// The mean takes two, and its gradient two on scalars.
			if launches := driver.Launches - before; launches > 5 || !got.AllClose(want, 1e-2, 1e-9) {
				t.Errorf("%d launches gave %v, want %v", launches, got, want)
			}
		})

		t.Run("errors/"+name, func(t *testing.T) {
			x := tensor.Arange(4).To(name)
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
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}
