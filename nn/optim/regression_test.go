package optim

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// These are the reported failures of other frameworks that need layers. The others are in
// internal/engine/lifetime.

// TensorFlow on macOS: two gradient tapes over one forward pass freed the same buffers twice.
func TestRegressionTwoTapesOverOneForwardPass(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		gen, disc := nn.NewConv2D(1, 2, 1), nn.Sequential{nn.NewConv2D(2, 1, 3), nn.Tanh{}}
		genOpt, discOpt := NewAdam(nn.Params(gen), 0.01), NewAdam(nn.Params(disc), 0.01)
		buffers := tensor.Memory().Buffers
		for range 50 {
			tensor.Scope(func() {
				x, ones := tensor.Randn(1, 1, 8, 8), tensor.Ones(1, 1, 6, 6)
				alone := autodiff.Watch(genOpt.Params()...)
				want := alone.Grad(nn.BinaryCrossEntropy(disc.Forward(gen.Forward(x)), ones)).Of(gen.Weight)

				genTape, discTape := autodiff.Watch(genOpt.Params()...), autodiff.Watch(discOpt.Params()...)
				score := disc.Forward(gen.Forward(x))
				genLoss, discLoss := nn.BinaryCrossEntropy(score, ones), nn.BinaryCrossEntropy(score, ones.Sub(1))
				discOpt.Step(discTape.Grad(discLoss))
				grads := genTape.Grad(genLoss)
				if got := grads.Of(gen.Weight); !got.AllClose(want, 1e-5, 1e-7) || !want.Any().Bool() {
					t.Fatalf("with another tape the gradient is %v, and alone it is %v", got, want)
				}
				genOpt.Step(grads)
			})
		}
		if now := tensor.Memory().Buffers; now != buffers {
			t.Errorf("the buffers went from %d to %d", buffers, now)
		}
	})
}

// Swift for TensorFlow: the pullback through an array of Conv3D layers with frozen fields crashed.
func TestRegressionPullbackThroughASliceOfConv3DWithFrozenFields(t *testing.T) {
	type block struct {
		conv  *nn.Conv
		spare *nn.Conv      `nn:"frozen"`
		norm  *nn.BatchNorm `nn:"frozen"`
		act   func(ten) ten
	}
	enginetest.Each(t, func(t *testing.T) {
		var blocks []block
		for range 2 {
			conv := nn.NewConv3D(1, 1, 2)
			conv.Weight.Assign(1)
			conv.Bias.Assign(0)
			blocks = append(blocks, block{conv, nn.NewConv3D(1, 1, 2), nn.NewBatchNorm(1), ten.ReLU})
		}
		params := nn.Params(blocks)
		out, pullback := autodiff.ValueWithPullback(func() ten {
			x := tensor.Ones(100, 1, 3, 3, 3)
			for _, b := range blocks {
				x = b.act(b.conv.Forward(x))
			}
			return x
		}, params...)
		grads := pullback(tensor.OnesLike(out))
		got := []float64{out.Min().Item(), out.Max().Item()}
		for _, p := range params {
			got = append(got, grads.Of(p).Mean().Item())
		}
		if want := []float64{64, 64, 800, 800, 800, 100}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
