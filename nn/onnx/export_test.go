package onnx

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// gpt is the model of the GPT notebook.
type gpt struct {
	token, position *nn.Embedding
	blocks          nn.Sequential
}

func (g *gpt) Forward(ids val) val {
	return g.blocks.Forward(g.token.Forward(ids).Add(g.position.Weight.Slice(0, 0, ids.Dim(1))))
}

// An export is a model, the shape of its example, and another shape that the file must take.
type export struct {
	name           string
	model          nn.Module
	example, other []int
	opts           []Option
}

func (e export) input(shape []int) val {
	if strings.HasPrefix(e.name, "gpt") {
		return tensor.RandInt(11, shape...)
	}
	return tensor.Randn(shape...)
}

func exports() []export {
	tensor.Seed(1)
	text := &gpt{nn.NewEmbedding(11, 16), nn.NewEmbedding(8, 16), nn.Sequential{
		nn.NewTransformerBlock(16, 2, nn.Causal(), nn.DropoutRate(0.5)), nn.NewTransformerBlock(16, 4, nn.Causal()), nn.NewLayerNorm(16), nn.NewLinear(16, 11),
	}}
	norm := nn.NewBatchNorm(4)
	norm.Forward(tensor.Randn(8, 4).Add(3))
	tuned := nn.Sequential{nn.NewLinear(32, 32), nn.NewRMSNorm(32), nn.NewLinear(32, 3, nn.NoBias())}
	nn.Quantize(tuned[0], 4)
	nn.Quantize(tuned[2], 8)
	nn.LoRA(tuned, 2)
	all := []export{
		{"digits", nn.Sequential{nn.NewLinear(64, 128), nn.ReLU{}, nn.NewDropout(0.5), nn.NewLinear(128, 10)}, []int{1, 64}, []int{7, 64}, nil},
		{"lenet", nn.Sequential{
			nn.NewConv2D(1, 6, 5, nn.Padding(2)), nn.ReLU{}, nn.MaxPool2D{Size: 2}, nn.NewConv2D(6, 16, 5), nn.ReLU{}, nn.AvgPool2D{Size: 2},
			nn.Flatten{}, nn.NewLinear(400, 120), nn.Tanh{}, nn.NewLinear(120, 10), nn.LogSoftmax{},
		}, []int{4, 1, 28, 28}, []int{1, 1, 28, 28}, nil},
		{"gpt", text, []int{2, 8}, []int{7, 8}, nil},
		{"gpt-free", text, []int{1, 8}, []int{1, 3}, []Option{FreeAxes(0, 1), Names("ids", "logits")}},
		{"images", nn.Sequential{
			nn.NewConv2D(2, 4, 4, nn.SamePadding(), nn.Groups(2)), norm, nn.LeakyReLU{}, nn.NewGroupNorm(2, 4), nn.ELU{}, nn.Upsample{Scale: 2},
			nn.NewConvTranspose2D(4, 2, 3, nn.Stride(2), nn.Padding(1), nn.OutputPadding(1)), nn.GELU{Tanh: true}, nn.GlobalAvgPool{},
		}, []int{2, 2, 6, 6}, []int{3, 2, 9, 4}, []Option{FreeAxes(0, 2, 3)}},
		{"recurrent", nn.Sequential{nn.NewLSTM(3, 4, nn.Bidirectional()), nn.NewGRU(8, 2), nn.AdaptiveAvgPool{Size: 1}}, []int{2, 3, 3}, []int{4, 3, 3}, nil},
		{"loaded", must(parse("", encoded(sample()))), []int{2, 1, 2}, []int{4, 1, 2}, nil},
		{"tuned", tuned, []int{2, 32}, []int{4, 32}, nil},
	}
	for i, f := range []nn.Func{
		func(x val) val {
			return nn.Huber(x.Log().FillNaN(2), x, nn.Unreduced()).Add(nn.BinaryCrossEntropy(x, x.Sigmoid().Round(), nn.Unreduced()))
		},
		func(x val) val {
			return tensor.Stack(0, x.Flip(0, 2).Select(1, -1), x.SliceStep(2, 1, 4, 2).Tile(2).Sum(1)).Roll(1, 1)
		},
		func(x val) val {
			return tensor.Concat(1, x.Pad(2, 1, 2, 0.5), x.PadReflect(2, 2, 1)).Tril(1).CumSum(0).Div(x.Dim(0))
		},
		func(x val) val {
			y := tensor.Zeros(x.Dim(0), 3, 4)
			y.SetSlice(x.Slice(1, 0, 2).Softmax(1), 1, 1, 3)
			y.Set(7, 0, 1)
			return y.Add(tensor.Eye(4).Diagonal(0))
		},
		func(x val) val {
			top, at := x.TopK(2, 2)
			return x.ScatterAdd(2, at, top).Scatter(2, x.ArgMin(2).Unsqueeze(2), 1).Gather(2, at.FloorDiv(-2).Mod(3))
		},
		func(x val) val {
			return x.Norm(1).Add(x.Std(1)).Add(x.LogSumExp(1)).Add(x.Prod(1)).Add(x.Gt(0).Any(1)).Sub(x.Min())
		},
		func(x val) val {
			p := x.Abs().Add(0.5)
			return tensor.Stack(1, x.Expm1(), p.Log1p(), p.Log2(), p.Log10(), p.Rsqrt(), p.Pow(x), x.Trunc(), x.Mod(0.7), x.Clamp(-0.5, 1), x.SiLU(),
				x.Softplus(), x.Erf(), x.Log().IsNaN(), x.MaskedFill(x.Gt(0), math.Inf(1)).IsInf().Xor(x.IsFinite()), x.Ne(0).As(tensor.Uint8).Add(3))
		},
		func(x val) val {
			same := autodiff.Custom(func(xs ...val) val { return xs[0].Sin() }, func(g, _ val, _ ...val) []val { return []val{g} })
			return nn.GroupedAttention(nn.RoPE(same(x), 2).Unsqueeze(1).Tile(2, 1, 1), x.Unsqueeze(1), tensor.Einsum("bij,bkj->bik", x, x).Unsqueeze(1))
		},
	} {
		all = append(all, export{fmt.Sprint("operations-", i), f, []int{2, 3, 4}, []int{6, 3, 4}, nil})
	}
	return all
}

// exportAll checks each file with Load, and returns what any runtime should make of it.
func exportAll(t *testing.T) (trials []trial) {
	for _, e := range exports() {
		path := filepath.Join(t.TempDir(), e.name+".onnx")
		if err := Export(path, e.model, e.input(e.example), e.opts...); err != nil {
			t.Errorf("%s: %v", e.name, err)
			continue
		}
		m, x := must(Load(path)), e.input(e.other)
		var want val
		nn.Eval(e.model, func() { want = e.model.Forward(x) })
		if d := differs(m.Forward(x), want, 1e-3, 2e-5); d != "" {
			t.Errorf("%s: %s", e.name, d)
		}
		if e.name == "digits" && (m.String() != `ONNX("input" float32[batch 64] → "output" float32[batch 10])` || m.Weights["3.bias"] == nil || len(m.Weights) != 4) {
			t.Errorf("the digits are %v with the weights %v", m, m.Weights)
		}
		trials = append(trials, trial{path, tensors{m.Inputs()[0]: x}, tensors{m.Outputs()[0]: want}})
	}
	large := must(wire.Decode(must(os.ReadFile(trials[0].path))))
	must(0, write(trials[0].path, large, 1000))
	if info := must(os.Stat(trials[0].path)); info.Size() > 2000 || len(must(Load(trials[0].path)).Weights) != 4 {
		t.Errorf("with external data, the file has %d bytes", info.Size())
	}
	return trials
}

func TestExportedModelsLoad(t *testing.T) { enginetest.Each(t, func(t *testing.T) { exportAll(t) }) }

func TestOtherRuntimeTakesWhatWeWrite(t *testing.T) { agreeWithRuntime(t, exportAll(t)) }

func TestExportRefusals(t *testing.T) {
	count, path := tensor.Zeros(1), filepath.Join(t.TempDir(), "m.onnx")
	for want, f := range map[string]nn.Func{
		"reads a value that depends on the input, with Item": func(x val) val { return x.Mul(x.Max().Item()) },
		"with Bool": func(x val) val {
			if x.Sum().Gt(0).Bool() {
				return x
			}
			return x.Neg()
		},
		"reads a value":             func(x val) val { return x.Mask(x.Gt(0)) },
		"draws random numbers":      func(x val) val { return x.Add(tensor.RandLike(x)) },
		"outlives the call":         func(x val) val { count.Assign(count.Add(1)); return x },
		"no translation of CumProd": func(x val) val { return x.CumProd(1) },
		"runs other operations":     func(x val) val { return tensor.Stack(0, x.Unstack(0)...) },
		"values change":             func(x val) val { return x.Mul(1 / float64(x.Dim(0))) },
		"gives another output":      func(x val) val { return x.Mul(x.Dim(0) * x.Dim(0)) },
	} {
		wantError(t, Export(path, f, tensor.Randn(2, 3)), want)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a refused model was written")
	}
	must(0, Export(path, nn.Func(func(x val) val { return x.Mul(1 / float64(x.Dim(0))) }), tensor.Randn(4, 3), FreeAxes()))
	expect(t, must(Load(path)).Forward(tensor.Ones(4, 3)).Sum(), 3)
}
