package torch

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

var everyFloat = []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}

// layer compares the Forward of two models. The Go one saves weights for PyTorch to load.
func layer[M nn.Module](python string, model func() M, x input) trial {
	return method(python, "m(a)", model, func(m M, in []ten) []ten { return []ten{m.Forward(in[0])} }, x)
}

func method[M any](pyModel, python string, model func() M, run func(m M, in []ten) []ten, in ...input) trial {
	return trial{
		name: fmt.Sprintf("%T", *new(M)), python: python, inputs: in, order: 2, dtypes: everyFloat, pyModel: pyModel,
		model: func() any { return model() },
		run:   func(m any, in []ten) []ten { return run(m.(M), in) },
	}
}

// evaluated is layer in evaluation mode.
func evaluated[M nn.Module](python string, model func() M, x input) trial {
	return method(python+".eval()", "m(a)", model, func(m M, in []ten) (y []ten) {
		nn.Eval(m, func() { y = []ten{m.Forward(in[0])} })
		return y
	}, x)
}

// call compares two functions of the inputs.
func call(python string, f func(in []ten) ten, in ...input) trial {
	return trial{name: "nn", python: python, inputs: in, order: 2, dtypes: everyFloat, run: func(_ any, in []ten) []ten { return []ten{f(in)} }}
}

// stateless is layer for a model with no tensors.
func stateless(python string, m nn.Module, x input) trial {
	return call(python+"(a)", func(in []ten) ten { return m.Forward(in[0]) }, x)
}

// inWide leaves out the 16-bit floats, where PyTorch has no kernel or rounds at every step.
func inWide(trials ...trial) []trial {
	for i := range trials {
		trials[i].dtypes = wide
	}
	return trials
}

func layers() []trial {
	return slices.Concat(basics(), convolutions(), pools(), norms(), attentions(), inWide(recurrents()...), inWide(models()...))
}

func basics() []trial {
	x := normal(3, 5)
	linear := func() *nn.Linear { return nn.NewLinear(5, 4) }
	return []trial{
		layer("nn.Linear(5, 4)", linear, x), layer("nn.Linear(5, 4)", linear, normal(5)),
		layer("nn.Linear(5, 4)", linear, normal(2, 3, 5)), layer("nn.Linear(5, 4)", linear, normal(0, 5)),
		layer("nn.Linear(5, 4, bias=False)", func() *nn.Linear { return nn.NewLinear(5, 4, nn.NoBias()) }, x),
		method("nn.Linear(5, 4)", "m(a.transpose(1, 2)).transpose(0, 2)", linear,
			func(m *nn.Linear, in []ten) []ten { return []ten{m.Forward(in[0].Transpose(1, 2)).Transpose(0, 2)} }, normal(2, 5, 3)),
		layer("nn.Embedding(4, 3)", func() *nn.Embedding { return nn.NewEmbedding(4, 3) }, below(4, 2, 5)),
		layer("nn.Embedding(4, 3, padding_idx=-3)", func() *nn.Embedding { return nn.NewEmbedding(4, 3, nn.PaddingIndex(-3)) }, exactly([]int{1, 0, 1, 3})),
		stateless("nn.ReLU()", nn.ReLU{}, x), stateless("nn.LeakyReLU()", nn.LeakyReLU{}, x), stateless("nn.LeakyReLU(0.2)", nn.LeakyReLU{Slope: 0.2}, x),
		stateless("nn.ELU(0.5)", nn.ELU{Alpha: 0.5}, values([]float64{-200, -1, 0.1, 200})), stateless("nn.GELU()", nn.GELU{}, x),
		stateless("nn.GELU('tanh')", nn.GELU{Tanh: true}, x), stateless("nn.SiLU()", nn.SiLU{}, x), stateless("nn.Softplus()", nn.Softplus{}, x),
		stateless("nn.Tanh()", nn.Tanh{}, x), stateless("nn.Sigmoid()", nn.Sigmoid{}, x), stateless("nn.Identity()", nn.Identity{}, x),
		stateless("nn.Softmax(-1)", nn.Softmax{}, x), stateless("nn.LogSoftmax(-1)", nn.LogSoftmax{}, x),
		stateless("nn.Flatten()", nn.Flatten{}, normal(2, 3, 4)), stateless("nn.Unflatten(1, (3, -1))", nn.Unflatten{3, -1}, normal(2, 12)),
		stateless("nn.Dropout(0)", nn.NewDropout(0), x), stateless("nn.Dropout(1)", nn.NewDropout(1), x),
		stateless("nn.Dropout1d(1)", nn.NewChannelDropout(1), normal(2, 3, 4)),
	}
}

func convolutions() []trial {
	type maker[M any] = func(in, out, kernel int, opts ...nn.Option) M
	conv := func(python string, f maker[*nn.Conv], in, out, kernel int, x input, opts ...nn.Option) trial {
		return layer(python, func() *nn.Conv { return f(in, out, kernel, opts...) }, x)
	}
	transposed := func(python string, f maker[*nn.ConvTranspose], in, out, kernel int, x input, opts ...nn.Option) trial {
		return layer(python, func() *nn.ConvTranspose { return f(in, out, kernel, opts...) }, x)
	}
	line, image, volume := normal(2, 4, 9), normal(2, 4, 7, 6), normal(2, 2, 4, 5, 3)
	return []trial{
		conv("nn.Conv1d(4, 3, 3)", nn.NewConv1D, 4, 3, 3, line),
		conv("nn.Conv1d(4, 6, 2, 3, 4, 2, 2)", nn.NewConv1D, 4, 6, 2, line, nn.Stride(3), nn.Padding(4), nn.Dilation(2), nn.Groups(2)),
		conv("nn.Conv2d(4, 3, 3, padding=1)", nn.NewConv2D, 4, 3, 3, image, nn.Padding(1)),
		conv("nn.Conv2d(4, 3, 1, bias=False)", nn.NewConv2D, 4, 3, 1, image, nn.NoBias()),
		conv("nn.Conv2d(4, 3, 3)", nn.NewConv2D, 4, 3, 3, normal(4, 5, 5)), conv("nn.Conv2d(4, 3, 3)", nn.NewConv2D, 4, 3, 3, normal(0, 4, 5, 5)),
		conv("nn.Conv2d(4, 8, 3, 2, groups=4)", nn.NewConv2D, 4, 8, 3, image, nn.Stride(2), nn.Groups(4)),
		conv("nn.Conv2d(4, 2, (3, 2), (2, 1), (0, 2), (1, 3))", nn.NewConv2D, 4, 2, 0, image, nn.Kernel(3, 2), nn.Stride(2, 1), nn.Padding(0, 2), nn.Dilation(1, 3)),
		conv("nn.Conv2d(4, 2, (4, 3), padding='same', dilation=(1, 2))", nn.NewConv2D, 4, 2, 0, image, nn.Kernel(4, 3), nn.SamePadding(), nn.Dilation(1, 2)),
		conv("nn.Conv3d(2, 3, 2)", nn.NewConv3D, 2, 3, 2, volume),
		conv("nn.Conv3d(2, 4, 3, (1, 2, 1), 1, groups=2)", nn.NewConv3D, 2, 4, 3, volume, nn.Stride(1, 2, 1), nn.Padding(1), nn.Groups(2)),
		call("F.conv2d(a, b, None, 2, 1)", func(in []ten) ten { return nn.Convolve(in[0], in[1], nil, nn.Stride(2), nn.Padding(1)) }, image, normal(3, 4, 2, 2)),
		call("F.conv2d(a, a)", func(in []ten) ten { return nn.Convolve(in[0], in[0], nil) }, normal(2, 2, 3, 3)),
		transposed("nn.ConvTranspose1d(4, 3, 3)", nn.NewConvTranspose1D, 4, 3, 3, line),
		transposed("nn.ConvTranspose1d(4, 2, 2, 1, 0, 2, dilation=3)", nn.NewConvTranspose1D, 4, 2, 2, line, nn.OutputPadding(2), nn.Dilation(3)),
		transposed("nn.ConvTranspose2d(4, 3, 4, 2, 1, bias=False)", nn.NewConvTranspose2D, 4, 3, 4, image, nn.Stride(2), nn.Padding(1), nn.NoBias()),
		transposed("nn.ConvTranspose2d(4, 6, (3, 1), (2, 3), (2, 0), (1, 2), 2)", nn.NewConvTranspose2D, 4, 6, 0, image,
			nn.Kernel(3, 1), nn.Stride(2, 3), nn.Padding(2, 0), nn.OutputPadding(1, 2), nn.Groups(2)),
		transposed("nn.ConvTranspose3d(2, 2, 2, 2)", nn.NewConvTranspose3D, 2, 2, 2, volume, nn.Stride(2)),
	}
}

func pools() []trial {
	line, image, volume := normal(2, 3, 9), normal(2, 3, 7, 6), normal(2, 2, 4, 5, 4)
	return append(inWide(stateless("nn.AvgPool3d(2)", nn.AvgPool3D{Size: 2}, volume)),
		stateless("nn.MaxPool1d(3, 2, 1)", nn.MaxPool1D{Size: 3, Stride: 2, Padding: 1}, line),
		stateless("nn.MaxPool2d(2)", nn.MaxPool2D{Size: 2}, image), stateless("nn.MaxPool2d(2)", nn.MaxPool2D{Size: 2}, normal(3, 4, 4)),
		stateless("nn.MaxPool2d(3, 1, 1)", nn.MaxPool2D{Size: 3, Stride: 1, Padding: 1}, between(-2, -1, 2, 2, 4, 5)),
		stateless("nn.MaxPool2d(2)", nn.MaxPool2D{Size: 2}, values([][][]float64{{{1, 1, 0, 2}, {1, 0, 2, 2}}})),
		stateless("nn.MaxPool2d(2)", nn.MaxPool2D{Size: 2}, values([][][]float64{{{1, nan, 0, -inf}, {3, 0, 2, inf}}})).upTo(0),
		stateless("nn.MaxPool3d(2)", nn.MaxPool3D{Size: 2}, volume),
		stateless("nn.AvgPool1d(2)", nn.AvgPool1D{Size: 2}, line), stateless("nn.AvgPool2d(3, 2, 1)", nn.AvgPool2D{Size: 3, Stride: 2, Padding: 1}, image),
		stateless("nn.AdaptiveAvgPool2d(4)", nn.AdaptiveAvgPool{Size: 4}, image), stateless("nn.AdaptiveAvgPool1d(11)", nn.AdaptiveAvgPool{Size: 11}, line),
		stateless("nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())", nn.GlobalAvgPool{}, image),
		stateless("nn.Upsample(scale_factor=2)", nn.Upsample{Scale: 2}, image),
	)
}

func norms() []trial {
	x, image := normal(2, 3, 20), normal(3, 4, 2, 5)
	layerNorm := func(python string, x input, opts ...nn.Option) trial {
		return layer(python, func() *nn.LayerNorm { return nn.NewLayerNorm(20, opts...) }, x)
	}
	batchNorm := func(opts ...nn.Option) func() *nn.BatchNorm {
		return func() *nn.BatchNorm { return nn.NewBatchNorm(4, opts...) }
	}
	return []trial{
		layerNorm("nn.LayerNorm(20)", x), layerNorm("nn.LayerNorm(20)", normal(20)), layerNorm("nn.LayerNorm(20)", normal(0, 20)),
		layerNorm("nn.LayerNorm(20, 0.1, bias=False)", x, nn.Epsilon(0.1), nn.NoBias()),
		stateless("nn.LayerNorm(20, elementwise_affine=False)", nn.NewLayerNorm(20, nn.NoAffine()), x),
		layer("nn.RMSNorm(20)", func() *nn.RMSNorm { return nn.NewRMSNorm(20) }, between(-1e-3, 1e-3, 2, 20)),
		layer("nn.RMSNorm(20, 0.1)", func() *nn.RMSNorm { return nn.NewRMSNorm(20, nn.Epsilon(0.1)) }, x),
		layer("nn.GroupNorm(2, 4)", func() *nn.GroupNorm { return nn.NewGroupNorm(2, 4) }, image),
		stateless("nn.InstanceNorm2d(4)", nn.NewGroupNorm(4, 4, nn.NoAffine()), image),
		layer("nn.BatchNorm1d(4)", batchNorm(), normal(6, 4)), layer("nn.BatchNorm2d(4)", batchNorm(), image),
		layer("nn.BatchNorm3d(4, 0.1, 0.3, False)", batchNorm(nn.Epsilon(0.1), nn.Momentum(0.3), nn.NoAffine()), normal(1, 4, 2, 2, 2)),
		evaluated("nn.BatchNorm2d(4)", batchNorm(), image), evaluated("nn.BatchNorm1d(4)", batchNorm(), normal(1, 4)),
	}
}

func attentions() []trial {
	const sdpa = "F.scaled_dot_product_attention"
	attend := func(opts ...nn.Option) func([]ten) ten {
		return func(in []ten) ten { return nn.Attention(in[0], in[1], in[2], opts...) }
	}
	masked := func(in []ten) ten { return nn.Attention(in[0], in[1], in[2], nn.Mask(in[3])) }
	q, k, v := normal(2, 2, 3, 4), normal(2, 2, 5, 4), normal(2, 2, 5, 6)
	blind := exactly([][]bool{{true, false, true, true, false}, {false, false, false, false, false}, {false, false, false, false, true}})

	type heads = *nn.MultiHeadAttention
	const pyHeads = "nn.MultiheadAttention(8, 2, batch_first=True)"
	newHeads := func(opts ...nn.Option) func() heads {
		return func() heads { return nn.NewMultiHeadAttention(8, 2, opts...) }
	}
	self := func(m heads, in []ten) []ten { return []ten{m.Forward(in[0])} }
	cross := func(m heads, in []ten) []ten { return []ten{m.Attend(in[0], in[1], in[2])} }
	x, memory := normal(2, 3, 8), normal(2, 5, 8)
	const future = "torch.ones(3, 3, dtype=torch.bool).triu(1)"

	type block = *nn.TransformerBlock
	const pyBlock = "nn.TransformerEncoderLayer(8, 2, 32, 0, 'gelu', batch_first=True, norm_first=True)"
	newBlock := func(opts ...nn.Option) func() block {
		return func() block { return nn.NewTransformerBlock(8, 2, opts...) }
	}
	return append(inWide(
		method(pyHeads, "m(a, a, a)[0]", newHeads(), self, x), method(pyHeads, "m(a, a, a)[0]", newHeads(), self, normal(3, 8)),
		method(pyHeads, "m(a, a, a, attn_mask="+future+")[0]", newHeads(nn.Causal()), self, x),
		method(pyHeads, "m(a, b, c)[0]", newHeads(), cross, x, memory, memory),
		method("nn.MultiheadAttention(8, 2, bias=False, batch_first=True)", "m(a, b, c)[0]", newHeads(nn.NoBias()), cross, x, memory, memory),
		method(pyHeads, "m(a, b, b, key_padding_mask=~c)[0]", newHeads(), func(m heads, in []ten) []ten {
			return []ten{m.Attend(in[0], in[1], in[1], nn.Mask(in[2].Reshape(2, 1, 1, 5)))}
		}, x, memory, exactly([][]bool{{true, true, true, false, false}, {true, true, true, true, true}})),
		method(pyHeads, "m(a, b, b, key_padding_mask=torch.arange(5) >= c[:, None])[0]", newHeads(), func(m heads, in []ten) []ten {
			return []ten{m.Attend(in[0], in[1], in[1], nn.Lengths(in[2]))}
		}, x, memory, exactly([]int{2, 5})),
		layer(pyBlock, newBlock(), x),
		method(pyBlock, "m(a, "+future+")", newBlock(nn.Causal()), func(m block, in []ten) []ten { return []ten{m.Forward(in[0])} }, x),
		evaluated("nn.TransformerEncoderLayer(8, 2, 12, layer_norm_eps=0.01, batch_first=True, bias=False)",
			newBlock(nn.Hidden(12), nn.PostNorm(), nn.Activation(nn.ReLU{}), nn.DropoutRate(0.1), nn.Epsilon(0.01), nn.NoBias()), x),
	),
		call(sdpa+"(a, b, c)", attend(), q, k, v), call(sdpa+"(a, b, c, is_causal=True)", attend(nn.Causal()), q, k, v),
		call(sdpa+"(a, b, c, is_causal=True, scale=0.3)", attend(nn.Causal(), nn.Scale(0.3)), normal(7, 4), normal(5, 4), normal(5, 2)),
		call(sdpa+"(a, b, c, is_causal=True)", attend(nn.Causal()), normal(1, 70, 16), normal(1, 70, 16), normal(1, 70, 16)),
		call(sdpa+"(a, b, c)", attend(), q, normal(2, 1, 5, 4), normal(5, 6)),
		call(sdpa+"(a, a, a)", func(in []ten) ten { return nn.Attention(in[0], in[0], in[0]) }, q),
		call(sdpa+"(a, b, c, d)", masked, q, k, v, blind), call(sdpa+"(a, b, c, d)", masked, q, k, v, normal(2, 1, 3, 5)),
	)
}

func recurrents() []trial {
	x := normal(2, 5, 3)
	lstm := func(opts ...nn.Option) func() *nn.LSTM { return func() *nn.LSTM { return nn.NewLSTM(3, 4, opts...) } }
	gru := func(opts ...nn.Option) func() *nn.GRU { return func() *nn.GRU { return nn.NewGRU(3, 4, opts...) } }
	return []trial{
		method("nn.LSTM(3, 4, batch_first=True)", "m(a)[0]", lstm(), func(m *nn.LSTM, in []ten) []ten { return []ten{m.Forward(in[0])} }, x),
		method("nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)", "(lambda y, state: (y, *state))(*m(a, (b, c)))", lstm(nn.Layers(2), nn.Bidirectional()),
			func(m *nn.LSTM, in []ten) []ten {
				y, h, c := m.Run(in[0], in[1], in[2])
				return []ten{y, h, c}
			}, x, normal(4, 2, 4), normal(4, 2, 4)),
		method("nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)", "packed(m, a, b)", lstm(nn.Layers(2), nn.Bidirectional()),
			func(m *nn.LSTM, in []ten) []ten {
				y, h, c := m.RunWith(in[0], nil, nil, nn.Lengths(in[1]))
				return []ten{y, h, c}
			}, x, exactly([]int{2, 4})),
		method("nn.GRU(3, 4, batch_first=True, bidirectional=True)", "packed(m, a, b)", gru(nn.Bidirectional()), func(m *nn.GRU, in []ten) []ten {
			y, h := m.RunWith(in[0], nil, nn.Lengths(in[1]))
			return []ten{y, h}
		}, values([][][]float64{{{1, 2, 3}, {0, 1, 0}}, {{2, 0, 1}, {inf, -inf, 0}}}), exactly([]int{2, 1})),
		method("nn.GRU(3, 4, bias=False, batch_first=True)", "m(a)[0]", gru(nn.NoBias()), func(m *nn.GRU, in []ten) []ten { return []ten{m.Forward(in[0])} }, x),
		method("nn.GRU(3, 4, 2, batch_first=True, bidirectional=True)", "m(a, b)", gru(nn.Layers(2), nn.Bidirectional()),
			func(m *nn.GRU, in []ten) []ten {
				y, h := m.Run(in[0], in[1])
				return []ten{y, h}
			}, x, normal(4, 2, 4)),
	}
}

// block and gpt are the twins of Block and GPT in reference.py.
type block struct {
	heads           int
	norm1, norm2    *nn.LayerNorm
	QKV, out, MLPUp *nn.Linear
	mlpDown         *nn.Linear
}

func (b block) Forward(x ten) ten {
	qkv := b.QKV.Forward(b.norm1.Forward(x)).Reshape(x.Dim(0), x.Dim(1), 3, b.heads, -1).Permute(2, 0, 3, 1, 4)
	mixed := nn.Attention(qkv.At(0), qkv.At(1), qkv.At(2), nn.Causal())
	x = x.Add(b.out.Forward(mixed.Transpose(1, 2).Reshape(x.Shape()...)))
	return x.Add(b.mlpDown.Forward(b.MLPUp.Forward(b.norm2.Forward(x)).GELU()))
}

type gpt struct {
	token    *nn.Embedding `nn:"name=wte"`
	position ten           `nn:"frozen"`
	blocks   nn.Sequential
	head     *nn.Linear
}

func (g gpt) Forward(ids ten) ten {
	return g.head.Forward(g.blocks.Forward(g.token.Forward(ids).Add(g.position)))
}

func newGPT() gpt {
	const width = 8
	g := gpt{token: nn.NewEmbedding(6, width), position: tensor.Zeros(5, width)}
	g.head = &nn.Linear{Weight: g.token.Weight}
	for range 2 {
		g.blocks = append(g.blocks, block{2, nn.NewLayerNorm(width), nn.NewLayerNorm(width),
			nn.NewLinear(width, 3*width), nn.NewLinear(width, width), nn.NewLinear(width, 4*width), nn.NewLinear(4*width, width)})
	}
	return g
}

func models() []trial {
	const pyNet = "nn.Sequential(nn.Conv2d(1, 3, 3, padding=1, bias=False), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0), nn.Linear(27, 4))"
	net := func() nn.Sequential {
		return nn.Sequential{nn.NewConv2D(1, 3, 3, nn.Padding(1), nn.NoBias()), nn.NewBatchNorm(3), nn.ReLU{}, nn.MaxPool2D{Size: 2}, nn.Flatten{}, nn.NewDropout(0), nn.NewLinear(27, 4)}
	}
	return []trial{layer(pyNet, net, normal(2, 1, 6, 6)), evaluated(pyNet, net, normal(2, 1, 6, 6)), layer("GPT(6, 5, 8)", newGPT, below(6, 2, 5))}
}
