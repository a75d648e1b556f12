package torch

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// cast runs a trial under autocast on both sides, from inputs of the given dtype.
func cast(d, from tensor.DType, c trial) trial {
	run := c.run
	c.python, c.dtypes, c.coarse = fmt.Sprintf("cast('%v', lambda: %s)", d, c.python), []tensor.DType{from}, d
	c.run = func(m any, in []ten) (out []ten) {
		tensor.Autocast(d, func() { out = run(m, in) })
		return out
	}
	return c.upTo(1)
}

func autocasts() (all []trial) {
	x, labels := normal(2, 3, 8), below(8, 3)
	unary := func(python string, f func(ten) ten) trial {
		return call(python, func(in []ten) ten { return f(in[0]) }, x)
	}
	same := []trial{
		op("a @ b", "MatMul", x, normal(8, 4)), op("torch.einsum('bij,bkj->bik', a, b)", "Einsum", "bij,bkj->bik", x, x),
		op("a + b", "Add", x, x), op("a.tanh()", "Tanh", x), op("a.amax(1)", "Max", x, 1), op("torch.cat([a, b], 1)", "Concat", 1, x, x),
		unary("F.gelu(a @ a.mT) + a[..., :3]", func(a ten) ten { return a.MatMul(a.T()).GELU().Add(a.Slice(-1, 0, 3)) }),
		unary("F.scaled_dot_product_attention(a, a, a, is_causal=True)", func(a ten) ten { return nn.Attention(a, a, a, nn.Causal()) }),
		call("F.cross_entropy(a, b)", func(in []ten) ten { return nn.CrossEntropy(in[0], in[1]) }, normal(3, 8), labels),
		call("F.mse_loss(a, b)", func(in []ten) ten { return nn.MSE(in[0], in[1]) }, x, x),
		call("F.binary_cross_entropy_with_logits(a, b)", func(in []ten) ten { return nn.BinaryCrossEntropy(in[0], in[1]) }, x, between(0, 1, 2, 3, 8)),
		layer("nn.Linear(8, 4)", func() *nn.Linear { return nn.NewLinear(8, 4) }, x),
		layer("nn.Conv1d(3, 2, 3)", func() *nn.Conv { return nn.NewConv1D(3, 2, 3) }, x),
		layer("nn.ConvTranspose1d(3, 2, 3)", func() *nn.ConvTranspose { return nn.NewConvTranspose1D(3, 2, 3) }, x),
		layer("nn.Embedding(8, 2)", func() *nn.Embedding { return nn.NewEmbedding(8, 2) }, labels),
		unary("F.avg_pool1d(a, 2)", nn.AvgPool1D{Size: 2}.Forward),
		layer("nn.TransformerEncoderLayer(8, 2, 32, 0, 'gelu', batch_first=True, norm_first=True)", func() *nn.TransformerBlock { return nn.NewTransformerBlock(8, 2) }, x),
	}
	// PyTorch widens these on CUDA only, and the tests have its CPU, so the widening is spelled out.
	widened := []trial{
		op("a.float().sum(1)", "Sum", x, 1), op("a.float().mean(1)", "Mean", x, 1), op("a.float().cumsum(1)", "CumSum", x, 1),
		op("a.float().softmax(1)", "Softmax", x, 1), op("a.float().log_softmax(1)", "LogSoftmax", x, 1),
		op("a.float().logsumexp(1)", "LogSumExp", x, 1), op("a.float().norm(dim=1)", "Norm", x, 1),
		unary("F.layer_norm(a.float(), [8])", nn.NewLayerNorm(8, nn.NoAffine()).Forward),
		unary("F.group_norm(a.float(), 1)", nn.NewGroupNorm(1, 3, nn.NoAffine()).Forward),
	}
	for _, d := range []tensor.DType{tensor.BFloat16, tensor.Float16} {
		for _, c := range slices.Concat(same, widened) {
			all = append(all, cast(d, tensor.Float32, c), cast(d, d, c))
			if exact := cast(d, tensor.Float64, c); c.pyModel != "" {
				exact.coarse = tensor.Float64
				all = append(all, exact)
			}
		}
	}
	return all
}
