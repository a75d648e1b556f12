package nn

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// A sample is a function of float tensors with the given shapes.
type sample struct {
	f      func(in ...ten) ten
	shapes [][]int
}

func (s sample) run(fused bool, in []ten) (y ten) {
	if fused {
		return s.f(in...)
	}
	enginetest.Composed(func() { y = s.f(in...) })
	return y
}

// samplers draw a random case of each operation that has a fused kernel.
var samplers = map[string]func(n func(lo, hi int) int) sample{
	"Linear": func(n func(lo, hi int) int) sample {
		in, out := n(1, 20), n(1, 20)
		return sample{func(x ...ten) ten { return (&Linear{x[1], x[2]}).Forward(x[0]) },
			[][]int{append([]int{n(1, 3), n(0, 5)}[n(0, 2):], in), {out, in}, {out}}}
	},
	"CrossEntropy": func(n func(lo, hi int) int) sample {
		rows, classes := n(2, 9), n(2, 20)
		labels := tensor.RandInt(classes, rows)
		labels.Set(1, 0)
		opts := append([]Option{Ignore(0)}, [][]Option{nil, {Summed()}, {Unreduced()}}[n(0, 2)]...)
		return sample{func(x ...ten) ten { return CrossEntropy(x[0], labels, opts...) }, [][]int{{rows, classes}}}
	},
	"LayerNorm": func(n func(lo, hi int) int) sample {
		width := n(4, 20)
		return sample{func(x ...ten) ten { return (&LayerNorm{Weight: x[1], Bias: x[2]}).Forward(x[0]) }, [][]int{{n(1, 3), n(1, 3), width}, {width}, {width}}}
	},
	"RMSNorm": func(n func(lo, hi int) int) sample {
		width := n(4, 20)
		return sample{func(x ...ten) ten { return (&RMSNorm{Weight: x[1]}).Forward(x[0]) }, [][]int{{n(1, 5), width}, {width}}}
	},
	"BatchNorm": func(n func(lo, hi int) int) sample {
		channels, rectify := n(1, 4), n(0, 1) == 1
		return sample{func(x ...ten) ten {
			norm := NewBatchNorm(channels)
			As(norm, x[0].DType())
			norm.Weight, norm.Bias = x[1], x[2]
			if rectify {
				return Sequential{Sequential{Identity{}, norm}, ReLU{}}.Forward(x[0])
			}
			return norm.Forward(x[0])
		}, [][]int{[]int{n(4, 6), channels, n(2, 5), n(4, 6)}[:n(2, 4)], {channels}, {channels}}}
	},
	"GroupNorm": func(n func(lo, hi int) int) sample {
		groups := n(1, 3)
		channels := groups * n(1, 3)
		return sample{func(x ...ten) ten { return (&GroupNorm{x[1], x[2], groups, channels, 1e-5}).Forward(x[0]) },
			[][]int{{n(1, 3), channels, n(4, 20)}, {channels}, {channels}}}
	},
	"Recurrence": func(n func(lo, hi int) int) sample {
		p := devices.RecurrenceParams{GRU: n(0, 1) == 1, Reverse: n(0, 1) == 1}
		batch, length, hidden, use := n(1, 3), n(1, 4), n(1, 5), n(0, 2)
		within := []ten{nil, tensor.Rand(batch, length, 1).Lt(0.7)}[n(0, 1)]
		return sample{func(x ...ten) ten {
			state := x[3].Unstack(0)
			y := scan("Recurrence", p, x[0], x[1], x[2], within, state)
			return tensor.Concat(1, [][]ten{{y}, {tensor.Stack(1, state...)}, {y, tensor.Stack(1, state...)}}[use]...)
		}, [][]int{{batch, length, p.Gates() * hidden}, {p.Gates() * hidden, hidden}, {p.Gates() * hidden}, {p.States(), batch, hidden}}}
	},
	"Attention": func(n func(lo, hi int) int) sample {
		batch, heads, queries, keys, width := n(1, 2), n(1, 3), n(1, 6), n(1, 6), n(1, 9)
		opts := []Option{Causal(), Mask(tensor.Rand(batch, 1, queries, keys).Lt(0.6)), Scale(0.7)}[n(0, 2):]
		return sample{func(x ...ten) ten { return Attention(x[0].Transpose(1, 2), x[1], x[2], opts...) },
			[][]int{{batch, queries, heads, width}, {batch, heads, keys, width}, {1, heads, keys, n(1, 9)}}}
	},
	"Conv": func(n func(lo, hi int) int) sample {
		s, x, weight := randomConv(n)
		x[1], weight[0] = weight[1]*s.groups, s.groups*n(1, 3)
		return sample{func(x ...ten) ten { return (&Conv{x[1], x[2], s}).Forward(x[0]) }, [][]int{x, weight, weight[:1]}}
	},
	"ConvTranspose": func(n func(lo, hi int) int) sample {
		s, x, weight := randomConv(n)
		x[1] = s.groups * n(1, 2)
		weight[0] = x[1]
		return sample{func(x ...ten) ten { return (&ConvTranspose{x[1], x[2], s}).Forward(x[0]) }, [][]int{x, weight, {weight[1] * s.groups}}}
	},
	"MaxPool": func(n func(lo, hi int) int) sample {
		size := n(1, 3)
		s, rank := poolSettings{size, n(0, 3), n(0, size/2)}, n(1, 3)
		return sample{func(x ...ten) ten { return pool("MaxPool", rank, s, x[0], (*pooling).max) }, [][]int{[]int{2, 2, n(3, 6), n(3, 5), 3}[:2+rank]}}
	},
}

func randomConv(n func(lo, hi int) int) (s convSettings, x, weight []int) {
	s.groups = n(1, 2)
	x, weight = []int{n(1, 2), 0}, []int{0, n(1, 2)}
	for i := range n(1, 3) {
		s.stride[i], s.dilation[i], s.padding[i] = n(1, 2), n(1, 2), n(0, 1)
		s.outputPadding[i] = n(0, max(s.stride[i], s.dilation[i])-1)
		x, weight = append(x, n(5, 6)), append(weight, n(1, 3))
	}
	return s, x, weight
}

func eachSample(t *testing.T, count int, dtype tensor.DType, f func(t *testing.T, r *rand.Rand, s sample, in []ten)) {
	for name, draw := range samplers {
		t.Run(name, func(t *testing.T) {
			tensor.Seed(1)
			r := rand.New(rand.NewPCG(1, 2))
			for range count {
				tensor.Scope(func() {
					s := draw(func(lo, hi int) int { return lo + r.IntN(hi-lo+1) })
					var in []ten
					for _, shape := range s.shapes {
						in = append(in, scrambled(r, tensor.Randn(shape...).As(dtype)))
					}
					f(t, r, s, in)
				})
			}
		})
	}
}

// scrambled returns x's value, often in a layout that is not dense.
func scrambled(r *rand.Rand, x ten) ten {
	switch r.IntN(5) {
	case 0:
		return x.Transpose(0, -1).Copy().Transpose(0, -1)
	case 1:
		return x.Pad(-1, 1, 2, 9).Slice(-1, 1, 1+x.Dim(-1))
	case 2:
		return x.Flip(-1).Copy().Flip(-1)
	}
	return x
}

func TestFusedKernelsAgreeWithComposedForms(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) { eachSample(t, 25, tensor.Float32, compareForms) })
}

func TestEmulatedKernelsAgreeWithComposedForms(t *testing.T) {
	enginetest.EachEmulated(t, func(t *testing.T, _ enginetest.GPU) { eachSample(t, 10, tensor.Float32, compareForms) })
}

func compareForms(t *testing.T, r *rand.Rand, s sample, in []ten) {
	// Only some inputs are watched, so each gradient is also found without the others.
	first := r.IntN(len(in))
	watched := in[first : first+1+r.IntN(len(in)-first)]
	var seed ten
	run := func(forward, backward bool) []ten {
		if !backward { // a pass that a tape records uses no gradient kernel
			defer autodiff.Watch(watched...).Close()
		}
		y, pullback := autodiff.ValueWithPullback(func() ten { return s.run(forward, in) }, watched...)
		if seed == nil {
			if seed = tensor.RandnLike(y); y.Rank() > 0 && r.IntN(4) > 0 {
				seed = scrambled(r, seed)
			} else {
				seed = tensor.Full(0.5).BroadcastTo(y.Shape()...)
			}
		}
		results, grads := []ten{y}, pullback(seed)
		for _, x := range watched {
			results = append(results, grads.Of(x))
		}
		return results
	}
	want := run(false, false)
	for _, backward := range []bool{true, false} {
		for i, got := range run(true, backward) {
			near(t, fmt.Sprintf("for shapes %v, with fused backward %v, result %d", s.shapes, backward, i), got, want[i], 2e-4)
		}
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	enginetest.Fresh(t)
	eachSample(t, 2, tensor.Float64, func(t *testing.T, _ *rand.Rand, s sample, in []ten) {
		if err := autodiff.Check(s.f, in...); err != nil {
			t.Errorf("for shapes %v: %v", s.shapes, err)
		}
	})
}

// A gradient penalty differentiates a gradient that a second, inner tape has given.
func TestNestedTapesPassThroughFusedKernels(t *testing.T) {
	enginetest.Fresh(t)
	eachSample(t, 5, tensor.Float64, func(t *testing.T, _ *rand.Rand, s sample, in []ten) {
		penalty := func(fused bool) autodiff.Gradients {
			outer := autodiff.Watch(in...)
			slope := autodiff.Grad(func(x ten) ten { return s.run(fused, append([]ten{x}, in[1:]...)).Sin() })(in[0])
			return outer.Grad(slope.Square().Sum())
		}
		got, want := penalty(true), penalty(false)
		for i, x := range in {
			near(t, fmt.Sprintf("for shapes %v, gradient %d", s.shapes, i), got.Of(x), want.Of(x), 1e-8)
		}
	})
}
