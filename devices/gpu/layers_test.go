//go:build linux

package gpu_test

import (
	"math"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/data/vision"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

// A layer makes a step on the default device. A step of training gives its result and the
// gradient of its input.
type layer struct {
	mostLaunches int
	make         func() (step func() []ten)
}

func trained(x ten, f func(ten) ten) func() []ten {
	return func() []ten {
		tape := autodiff.Watch(x)
		y := f(x)
		return []ten{y, tape.Grad(y.Sin().Sum()).Of(x)}
	}
}

// decoding is the attention of a language model, over a prompt and then a token at a time.
func decoding(bits int) func() func() []ten {
	return func() func() []ten {
		projections := nn.Sequential{nn.NewLinear(32, 32, nn.NoBias()), nn.NewLinear(32, 16, nn.NoBias()), nn.NewLinear(32, 16, nn.NoBias())}
		if bits > 0 {
			nn.Quantize(projections, bits)
		}
		cache := nn.NewKVCache(400)
		read := func(x ten) []ten {
			heads := func(i int) ten { return projections[i].Forward(x).Reshape(1, x.Dim(1), -1, 8).Transpose(1, 2) }
			position := cache.Len()
			k, v := cache.Append(nn.RoPE(heads(1), position), heads(2))
			return []ten{nn.GroupedAttention(nn.RoPE(heads(0), position), k, v, nn.CausalFrom(position))}
		}
		read(tensor.Randn(1, 300, 32))
		token := tensor.Randn(1, 1, 32)
		return func() []ten { return read(token) }
	}
}

var layers = map[string]layer{
	"decoding":           {10, decoding(0)},
	"decoding in 8 bits": {10, decoding(8)},
	"decoding in 4 bits": {10, decoding(4)},
	"a prompt's later part": {20, func() func() []ten {
		k := tensor.Randn(2, 9, 4)
		return trained(tensor.Randn(4, 3, 4), func(q ten) ten { return nn.GroupedAttention(nn.RoPE(q, 6, nn.Interleaved()), k, k, nn.CausalFrom(6)) })
	}},
	"a rotation too wide for its kernel": {20, func() func() []ten {
		return trained(tensor.Randn(3, 514), func(x ten) ten { return nn.RoPE(x, 5) })
	}},
	"a quantised layer": {30, func() func() []ten {
		l := nn.NewLinear(32, 5)
		nn.Quantize(l, 4)
		return trained(tensor.Randn(20, 32), l.Forward)
	}},
	"batch norm": {25, func() func() []ten {
		return trained(tensor.Randn(4, 3, 2, 2), nn.Sequential{nn.NewBatchNorm(3), nn.ReLU{}}.Forward)
	}},
	"group norm": {10, func() func() []ten { return trained(tensor.Randn(2, 4, 5), nn.NewGroupNorm(2, 4).Forward) }},
	"LSTM":       {40, func() func() []ten { return trained(tensor.Randn(2, 6, 3), nn.NewLSTM(3, 8).Forward) }},
	"padded GRU": {80, func() func() []ten {
		gru, lengths := nn.NewGRU(3, 4, nn.Bidirectional()), nn.Lengths(tensor.Of([]int{2, 4}))
		return trained(tensor.Randn(2, 4, 3), func(x ten) ten { y, _ := gru.RunWith(x, nil, lengths); return y })
	}},
	"resizing an image": {80, func() func() []ten {
		return trained(tensor.Randn(2, 5, 9), func(x ten) ten { return vision.Resize(x, 7, 4) })
	}},
	"resizing": {40, func() func() []ten {
		return trained(tensor.Randn(1, 2, 3, 5), nn.Sequential{nn.Upsample{Scale: 2}, nn.AdaptiveAvgPool{Size: 3}}.Forward)
	}},
}

func TestLayersAgreeWithTheCPUAndNeverWait(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
		engine.Reset(engine.Settings{}) // poisoning would add launches
		for title, l := range layers {
			t.Run(title, func(t *testing.T) {
				var waits, launches int
				second := func(device string) (results []ten) {
					must(0, tensor.Use(device))
					tensor.Seed(1)
					step := l.make()
					step()
					launches, waits = g.Count(func() { results = step() })
					return results
				}
				want, got := second("cpu"), second(g.Name)
				if waits != 0 || launches == 0 || launches > l.mostLaunches {
					t.Errorf("a step made %d launches and %d waits", launches, waits)
				}
				for i := range want {
					if !got[i].To("cpu").AllClose(want[i], 1e-4, 1e-4) {
						t.Errorf("result %d is %v, and %v on the CPU", i, got[i], want[i])
					}
				}
			})
		}
	})
}

// The CPU's kernel declines such data, which a GPU could not do without a wait.
func TestBatchNormTakesExtremeChannels(t *testing.T) { enginetest.EachEmulated(t, extremeChannels) }

func extremeChannels(t *testing.T, g enginetest.GPU) {
	must(0, tensor.Use("cpu"))
	tensor.Seed(1)
	scales, means := tensor.Of([]float32{1e30, 1e15, 0, 1, 1}), tensor.Of([]float32{0, 0, 1e9 / 3, 1e5, float32(math.Inf(1))})
	x, seed := tensor.Randn(700, 5).Mul(scales).Add(means), tensor.Randn(700, 5)
	on := func(device string, dtype tensor.DType) (y, dx ten) {
		norm, x := nn.NewBatchNorm(5), x.As(dtype).To(device)
		nn.As(norm, dtype)
		nn.To(norm, device)
		y, pullback := autodiff.ValueWithPullback(func() ten { return norm.Forward(x) }, x)
		dx = pullback(seed.As(dtype).To(device)).Of(x)
		return y.To("cpu").As(tensor.Float32), dx.To("cpu").As(tensor.Float32).Mul(scales.Maximum(0.003))
	}
	wantY, wantDx := on("cpu", tensor.Float64)
	y, dx := on(g.Name, tensor.Float32)
	for _, pair := range [][2]ten{{y, wantY}, {dx, wantDx}} {
		if !pair[0].Slice(1, 0, 4).AllClose(pair[1].Slice(1, 0, 4), 1e-5, 1e-5) || !pair[0].Select(1, 4).IsNaN().All().Bool() {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
}

func TestLayersTakeEmptyInputs(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, _ enginetest.GPU) {
		quantised, some := nn.NewLinear(32, 3), tensor.Ones(2, 8)
		nn.Quantize(quantised, 8)
		for i, c := range []struct {
			x, want ten
			f       func(ten) ten
		}{
			{tensor.Zeros(0, 8), tensor.Zeros(2, 8), func(k ten) ten { return nn.Attention(some, k, k) }},
			{tensor.Zeros(0, 8), tensor.Zeros(0, 8), func(q ten) ten { return nn.Attention(q, some, some, nn.CausalFrom(0)) }},
			{tensor.Zeros(3, 0), tensor.Zeros(3, 0), func(x ten) ten { return nn.RoPE(x, 1) }},
			{tensor.Zeros(0, 32), tensor.Zeros(0, 3), quantised.Forward},
			{tensor.Zeros(0, 4, 2), tensor.Zeros(0, 4, 2), nn.NewGroupNorm(2, 4).Forward},
			{tensor.Zeros(0, 2, 3), tensor.Zeros(0, 2, 4), nn.NewGRU(3, 4).Forward},
		} {
			if got := trained(c.x, c.f)(); !got[0].Equal(c.want) || !got[1].Equal(c.x) {
				t.Errorf("case %d gives %v", i, got)
			}
		}
	})
}
