package main

import (
	"fmt"
	"strings"
)

// An operation is a case of the sweep, as a cell and as PyTorch would have it.
type operation struct {
	name         string
	cell, python code
}

type code struct{ setup, step string }

// operands returns the code that makes what the operations work on. Matrices are n × n,
// and images and sequences come in batches of b, with c channels.
func operands(python bool, dtype, size string) string {
	sizes := map[string]string{"small": "32, 2, 8, 8, 8", "large": "768, 8, 32, 32, 128"}[size]
	if python {
		return "n, b, c, side, width = " + sizes + "\ndtype = torch." + strings.ToLower(dtype) + `
def randn(*shape): return torch.randn(*shape, device=device).to(dtype)
x, y, row, few = randn(n, n), randn(n, n), randn(n), randn(4, n)
p = (torch.rand(n, n, device=device) * 0.9 + 0.05).to(dtype)
mask, ids, index = x > 0, torch.randint(n, (n,), device=device), torch.randint(n, (n, n), device=device)
images, signals, volumes = randn(b, c, side, side), randn(b, c, side * side), randn(b, c, side // 4, side // 2, side // 2)
tokens, heads, single = randn(b, side, width), randn(b, 4, 2 * side, side), torch.randn(n, n, device=device)`
	}
	return "const n, b, c, side, width = " + sizes + "\ndtype := tensor." + dtype + `
func randn(shape ...int) *tensor.Tensor { return tensor.Randn(shape...).As(dtype) }
x, y, row, few := randn(n, n), randn(n, n), randn(n), randn(4, n)
p := tensor.Rand(n, n).Mul(0.9).Add(0.05).As(dtype)
mask, ids, index := x.Gt(0), tensor.RandInt(n, n), tensor.RandInt(n, n, n)
images, signals, volumes := randn(b, c, side, side), randn(b, c, side*side), randn(b, c, side/4, side/2, side/2)
tokens, heads, single := randn(b, side, width), randn(b, 4, 2*side, side), tensor.Randn(n, n)`
}

// Each line is a name, a Go expression and PyTorch's. A line of one part is a method that
// has the same name in both, but for case.
const expressions = `
x.Neg() x.Abs() x.Sign() x.Square() x.Reciprocal() p.Sqrt() p.Rsqrt() x.Exp() x.Expm1() p.Log() p.Log1p() p.Log2() p.Log10()
x.Sin() x.Cos() x.Tan() p.Asin() p.Acos() x.Atan() x.Sinh() x.Cosh() x.Tanh() x.Erf() x.Floor() x.Ceil() x.Round() x.Trunc()
x.Sigmoid() x.ReLU() x.IsNaN() x.IsInf() x.IsFinite() x.Add(y) x.Sub(y) x.Mul(y) x.Div(y) p.Pow(y) x.Atan2(y) x.Maximum(y)
x.Minimum(y) x.Eq(y) x.Lt(y) x.Clamp(-1,1) x.Sum() x.Mean() x.Max() x.Min() x.Std() x.Var(1) x.Norm() x.Median() p.Prod(1)
x.ArgMax(1) x.ArgMin(0) x.CumSum(1) p.CumProd(0) x.LogSumExp(1) x.Softmax(1) x.ArgSort(1) x.MatMul(y) row.Dot(row)
row.Outer(row) x.Tril(0) x.Flip(1) x.Gather(1,index) x.NaNSum()
GELU | x.GELU() | F.gelu(x)
GELUTanh | x.GELUTanh() | F.gelu(x, approximate="tanh")
SiLU | x.SiLU() | F.silu(x)
Softplus | x.Softplus() | F.softplus(x)
LeakyReLU | x.LeakyReLU(0.1) | F.leaky_relu(x, 0.1)
Mod | x.Mod(p) | x % p
FloorDiv | x.FloorDiv(p) | x // p
Add-scalar | x.Add(1) | x + 1
Add-row | x.Add(row) | x + row
Add-transposed | x.Add(y.T()) | x + y.T
Pow-cube | x.Pow(3) | x**3
Pow-half | p.Pow(0.5) | p**0.5
Where | tensor.Where(mask, x, y) | torch.where(mask, x, y)
MaskedFill | x.MaskedFill(mask, 0) | x.masked_fill(mask, 0)
Mask | x.Mask(mask) | x[mask]
As-from | single.As(dtype).Copy() | single.to(dtype).clone()
As-int | x.As(tensor.Int64) | x.long()
Copy-transposed | x.T().Copy() | x.T.contiguous()
Sum-rows | x.Sum(1) | x.sum(1)
Sum-columns | x.Sum(0) | x.sum(0)
Sum-channels | images.Sum(0, 2, 3) | images.sum((0, 2, 3))
Sum-mask | mask.Sum() | mask.sum()
Eq-integers | index.Eq(3) | index == 3
Clamp-integers | index.Clamp(3, 20) | index.clamp(3, 20)
Max-rows | x.Max(1) | x.amax(1)
Softmax-columns | x.Softmax(0) | x.softmax(0)
LogSoftmax | x.LogSoftmax(1) | x.log_softmax(1)
TopK | x.TopK(1, 5) | x.topk(5)
Take | x.Take(0, ids) | x[ids]
ScatterAdd | x.ScatterAdd(1, index, y) | x.scatter_add(1, index, y)
Concat | tensor.Concat(1, x, y) | torch.cat((x, y), 1)
Pad | x.Pad(1, 2, 2, 0) | F.pad(x, (2, 2))
Roll | x.Roll(1, 3) | x.roll(3, 1)
Rand | tensor.RandLike(x) | torch.rand_like(x)
Randn | tensor.RandnLike(x) | torch.randn_like(x)
Zeros | tensor.ZerosLike(x) | torch.zeros_like(x)
MatMul-transposed | x.MatMul(y.T()) | x @ y.T
MatMul-vector | x.MatMul(row) | x @ row
MatMul-few | few.MatMul(y) | few @ y
MatMul-few-transposed | few.MatMul(y.T()) | few @ y.T
MatMul-batched | heads.MatMul(heads.Transpose(2, 3)) | heads @ heads.mT`

// Each line is a name, an input, a Go layer and PyTorch's. A layer is timed alone, and with
// the gradients of its input and parameters. One that starts with t is a function of t.
const layers = `
Linear | x | nn.NewLinear(n, n) | nn.Linear(n, n)
Linear-few | few | nn.NewLinear(n, n) | nn.Linear(n, n)
Conv1D | signals | nn.NewConv1D(c, c, 5, nn.Padding(2)) | nn.Conv1d(c, c, 5, padding=2)
Conv2D | images | nn.NewConv2D(c, c, 3, nn.Padding(1)) | nn.Conv2d(c, c, 3, padding=1)
Conv2D-1x1 | images | nn.NewConv2D(c, 2*c, 1) | nn.Conv2d(c, 2 * c, 1)
Conv2D-strided | images | nn.NewConv2D(c, 2*c, 3, nn.Stride(2), nn.Padding(1)) | nn.Conv2d(c, 2 * c, 3, 2, 1)
Conv2D-patches | images | nn.NewConv2D(c, 2*c, 4, nn.Stride(4)) | nn.Conv2d(c, 2 * c, 4, 4)
Conv2D-dilated | images | nn.NewConv2D(c, c, 3, nn.Dilation(2), nn.Padding(2)) | nn.Conv2d(c, c, 3, 1, 2, 2)
Conv2D-grouped | images | nn.NewConv2D(c, c, 3, nn.Groups(4), nn.Padding(1)) | nn.Conv2d(c, c, 3, 1, 1, groups=4)
Conv2D-depthwise | images | nn.NewConv2D(c, c, 3, nn.Groups(c), nn.Padding(1)) | nn.Conv2d(c, c, 3, 1, 1, groups=c)
Conv2D-depthwise-7x7 | images | nn.NewConv2D(c, c, 7, nn.Groups(c), nn.Padding(3)) | nn.Conv2d(c, c, 7, 1, 3, groups=c)
Conv2D-whole | images | nn.NewConv2D(c, c, side) | nn.Conv2d(c, c, side)
Conv3D | volumes | nn.NewConv3D(c, c/2, 3, nn.Padding(1)) | nn.Conv3d(c, c // 2, 3, padding=1)
ConvTranspose1D | signals | nn.NewConvTranspose1D(c, c/2, 4, nn.Stride(2), nn.Padding(1)) | nn.ConvTranspose1d(c, c // 2, 4, 2, 1)
ConvTranspose2D | images | nn.NewConvTranspose2D(c, c/2, 4, nn.Stride(2), nn.Padding(1)) | nn.ConvTranspose2d(c, c // 2, 4, 2, 1)
MaxPool1D | signals | nn.MaxPool1D{Size: 2} | nn.MaxPool1d(2)
MaxPool2D | images | nn.MaxPool2D{Size: 2} | nn.MaxPool2d(2)
MaxPool2D-overlapping | images | nn.MaxPool2D{Size: 3, Stride: 2, Padding: 1} | nn.MaxPool2d(3, 2, 1)
MaxPool3D | volumes | nn.MaxPool3D{Size: 2} | nn.MaxPool3d(2)
AvgPool1D | signals | nn.AvgPool1D{Size: 2} | nn.AvgPool1d(2)
AvgPool2D | images | nn.AvgPool2D{Size: 2} | nn.AvgPool2d(2)
AdaptiveAvgPool | images | nn.AdaptiveAvgPool{Size: 4} | nn.AdaptiveAvgPool2d(4)
GlobalAvgPool | images | nn.GlobalAvgPool{} | nn.AdaptiveAvgPool2d(1)
Upsample | images | nn.Upsample{Scale: 2} | nn.Upsample(scale_factor=2)
BatchNorm | images | nn.NewBatchNorm(c) | nn.BatchNorm2d(c)
BatchNorm-flat | x | nn.NewBatchNorm(n) | nn.BatchNorm1d(n)
GroupNorm | images | nn.NewGroupNorm(4, c) | nn.GroupNorm(4, c)
LayerNorm | x | nn.NewLayerNorm(n) | nn.LayerNorm(n)
RMSNorm | x | nn.NewRMSNorm(n) | nn.RMSNorm(n)
Dropout | x | nn.NewDropout(0.1) | nn.Dropout(0.1)
ELU | x | nn.ELU{} | nn.ELU()
GELU-layer | x | nn.GELU{} | nn.GELU()
Softmax-layer | x | nn.Softmax{} | nn.Softmax(-1)
LSTM | tokens | nn.NewLSTM(width, width) | First(nn.LSTM(width, width, batch_first=True))
GRU | tokens | nn.NewGRU(width, width) | First(nn.GRU(width, width, batch_first=True))
TransformerBlock | tokens | nn.NewTransformerBlock(width, 4) | nn.TransformerEncoderLayer(width, 4, 4 * width, 0, "gelu", batch_first=True, norm_first=True)
Attention | heads | t nn.Attention(t, t, t, nn.Causal()) | t F.scaled_dot_product_attention(t, t, t, is_causal=True)
Embedding | x | t (&nn.Embedding{Weight: t}).Forward(ids) | t F.embedding(ids, t)
CrossEntropy | x | t nn.CrossEntropy(t, ids) | t F.cross_entropy(t, ids)
BinaryCrossEntropy | x | t nn.BinaryCrossEntropy(t, p) | t F.binary_cross_entropy_with_logits(t, p)
MSE | x | t nn.MSE(t, y) | t F.mse_loss(t, y)
Huber | x | t nn.Huber(t, y) | t F.huber_loss(t, y)`

// computed is a step that works an expression out, though nothing reads it.
func computed(expression string) string {
	if strings.Contains(expression, "TopK") {
		return scoped("result, _ := " + expression + "; tensor.Sync(); _ = result")
	}
	return scoped("result := " + expression + "; tensor.Sync(); _ = result")
}

func operations() (all []operation) {
	for line := range strings.SplitSeq(expressions[1:], "\n") {
		if parts := strings.Split(line, " | "); len(parts) == 3 {
			all = append(all, operation{parts[0], code{step: computed(parts[1])}, code{step: parts[2]}})
			continue
		}
		for call := range strings.FieldsSeq(line) {
			name := call[strings.Index(call, ".")+1 : strings.Index(call, "(")]
			all = append(all, operation{name, code{step: computed(call)}, code{step: strings.ToLower(call)}})
		}
	}
	for line := range strings.SplitSeq(layers[1:], "\n") {
		parts := strings.Split(line, " | ")
		all = append(all, layer(parts[0], parts[1], parts[2], parts[3])...)
	}
	return all
}

func layer(name, input, ours, theirs string) []operation {
	if body, ok := strings.CutPrefix(ours, "t "); ok {
		ours = "nn.Func(func(t *tensor.Tensor) *tensor.Tensor { return " + body + " })"
		theirs = "Function(lambda t: " + theirs[2:] + ")"
	}
	ours = fmt.Sprintf("layer := %s\nnn.As(layer, dtype)\n", ours)
	theirs = fmt.Sprintf("layer = %s.to(device, dtype)\n", theirs)
	return []operation{
		{name, code{ours, computed("layer.Forward(" + input + ")")}, code{theirs + "layer.requires_grad_(False)", "layer(" + input + ")"}},
		{
			name + "+gradient",
			code{
				ours + fmt.Sprintf("wrt, dy := append(nn.Params(layer), %s), tensor.RandnLike(layer.Forward(%[1]s))", input),
				scoped("_, pullback := autodiff.ValueWithPullback(func() *tensor.Tensor { return layer.Forward(" + input + ") }, wrt...); " +
					"grads := pullback(dy); tensor.Sync(); _ = grads"),
			},
			code{
				theirs + fmt.Sprintf("t = %s.clone().requires_grad_()\nwrt, dy = [*layer.parameters(), t], torch.randn_like(layer(t))", input),
				"torch.autograd.grad(layer(t), wrt, dy)",
			},
		},
	}
}
