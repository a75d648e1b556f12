//go:build linux

package oclgrind_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/oclgrind"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

// A run is a function of random tensors of these shapes.
type run struct {
	shapes [][]int
	f      func(x ...ten) ten
}

// runs must launch each kernel that has a barrier, in the function or in its gradient. Oclgrind
// is slow, so the sizes are the least at which each loop with a barrier goes round twice.
var runs = map[string]run{
	"reduce": {[][]int{{2, 2100}}, func(x ...ten) ten { return x[0].Max(1).Add(x[0].ArgMax(1)) }},
	"chain":  {[][]int{{70, 3}}, func(x ...ten) ten { return x[0].Mul(2).Sum(0) }},
	"matmul": {[][]int{{20, 17}, {17, 20}}, func(x ...ten) ten { return x[0].MatMul(x[1]) }},

	"softmax": {[][]int{{2, 1025}}, func(x ...ten) ten { return x[0].LogSoftmax(1) }},
	"norm":    {[][]int{{2, 1025}, {1025}, {1025}}, func(x ...ten) ten { return (&nn.LayerNorm{Weight: x[1], Bias: x[2]}).Forward(x[0]) }},
	"loss":    {[][]int{{2, 1025}}, func(x ...ten) ten { return nn.CrossEntropy(x[0], tensor.Arange(2)) }},

	"dots":      {[][]int{{1, 1024}, {2, 1024}}, func(x ...ten) ten { return x[0].MatMul(x[1].T()) }},
	"quantised": {[][]int{{17, 32}}, func(x ...ten) ten { return quantised(x[0]) }},
	"batchNorm": {[][]int{{40, 2}}, func(x ...ten) ten { return movedTo(x[0], nn.NewBatchNorm(2)).Forward(x[0]) }},

	"conv":      {[][]int{{1, 9, 4, 5}, {10, 9, 2, 2}, {10}}, func(x ...ten) ten { return nn.Convolve(x[0], x[1], x[2], nn.Padding(1)) }},
	"attention": {[][]int{{1, 65, 4}, {1, 65, 4}, {1, 65, 4}}, func(x ...ten) ten { return nn.Attention(x[0], x[1], x[2], nn.Causal()) }},

	// A tile of shared memory is used again after two others.
	"many keys":    {[][]int{{1, 8}, {129, 8}}, halfAttention},
	"many queries": {[][]int{{129, 8}, {2, 8}}, halfAttention},
}

func halfAttention(x ...ten) ten {
	keys := x[1].As(tensor.BFloat16)
	return nn.Attention(x[0].As(tensor.BFloat16), keys, keys)
}

func movedTo(x ten, m nn.Module) nn.Module {
	nn.To(m, x.Device())
	return m
}

func quantised(x ten) ten {
	layer := nn.NewLinear(32, 2, nn.NoBias())
	nn.Quantize(layer, 8)
	return movedTo(x, layer).Forward(x)
}

// on returns the run's result and gradients on a device.
func (r run) on(device string) (results []ten, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	tensor.Seed(1)
	var in []ten
	for _, shape := range r.shapes {
		in = append(in, tensor.Randn(shape...).To(device))
	}
	y, pullback := autodiff.ValueWithPullback(func() ten { return r.f(in...) }, in...)
	grads := pullback(tensor.Randn(y.Shape()...).As(y.DType()).To(device))
	results = []ten{y.To("cpu")}
	for _, x := range in {
		results = append(results, grads.Of(x).To("cpu"))
	}
	return results, nil
}

var opened int

// open registers a new device, in a session that fuses even small tensors.
func open(t *testing.T) (name string, driver *oclgrind.Driver) {
	opened++
	name = fmt.Sprint("oclgrind", opened)
	d, driver := oclgrind.Open(t, name)
	devices.Register(name, func(int) (devices.Device, error) { return d, nil })
	enginetest.FreshWith(t, engine.Settings{LeastFused: 200})
	return name, driver
}

// The kernels of a family differ only in their dtype, operation or chain.
var variant = regexp.MustCompile(`_([A-Z\d]|floats|bool|u?int\d|b?float\d).*`)

func family(kernel string) string { return variant.ReplaceAllString(kernel, "") }

func TestKernelsWithBarriersHaveNoRaces(t *testing.T) {
	device, driver := open(t)
	// The check of the tensor cores' first use is too large for Oclgrind.
	driver.Paused = true
	if _, err := (run{[][]int{{1, 8}, {1, 8}}, halfAttention}).on(device); err != nil {
		t.Fatal(err)
	}
	driver.Paused = false
	passed := 0
	for name, r := range runs {
		t.Run(name, func(t *testing.T) {
			want, err := r.on("cpu")
			if err != nil {
				t.Fatal(err)
			}
			got, err := r.on(device)
			if err != nil {
				t.Fatal(err)
			}
			for i := range want {
				tolerance := 1e-4
				if want[0].DType() != tensor.Float32 {
					tolerance = 5e-2
				}
				if !got[i].AllClose(want[i], tolerance, tolerance) {
					t.Fatalf("result %d is %v, and %v on the CPU", i, got[i], want[i])
				}
			}
			passed++
		})
	}
	if passed < len(runs) {
		return
	}

	missing := map[string]bool{}
	for _, k := range gpu.Kernels(gpu.CUDA) {
		if oclgrind.HasBarrier(gpu.Prelude(gpu.CUDA) + k.Source(gpu.CUDA)) {
			missing[family(k.Name())] = true
		}
	}
	for name := range driver.Ran {
		delete(missing, family(name))
	}
	if len(missing) > 0 {
		t.Errorf("these kernels have a barrier, and none of the runs launches them: %v", slices.Sorted(maps.Keys(missing)))
	}
}

// Softmax also exchanges values between its barriers, which must not stand in for them.
func TestAMissingBarrierDrawsAReport(t *testing.T) {
	for _, name := range []string{"softmax", "matmul"} {
		t.Run(name, func(t *testing.T) {
			device, driver := open(t)
			driver.Edit = func(_, source string) string { return strings.ReplaceAll(source, "barrier();", ";") }
			_, err := runs[name].on(device)
			if text := fmt.Sprint(err); !strings.Contains(text, "data race at local memory") || !strings.Contains(text, "kernel "+name) {
				t.Errorf("got %v", err)
			}
		})
	}
}
