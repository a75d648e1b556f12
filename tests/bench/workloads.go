package main

import "fmt"

// A workload is notebook code. Its setup may use the constant scale, which
// multiplies the batch. peer.py defines the same work under the same name.
type workload struct {
	name        string
	setup, step string
	goal        float64 // for PyTorch's time over ours, on the CPU
	flops       float64 // in the matrix products of one step, at scale 1
	bytes       int     // that a step reads, if memory bounds it
	gpuOnly     bool
}

const trainingStep = `opt.Minimize(func() *tensor.Tensor {
	return nn.CrossEntropy(model.Forward(x), y)
})`

const optimizer = "\nopt := optim.NewAdam(nn.Params(model), 1e-3)"

// With no Scope, the chain's temporaries wait for a sweep, and so for Go's collector.
const (
	chainSetup = `a, b := tensor.Randn(scale<<22), tensor.Randn(scale<<22)`
	chainStep  = `_ = a.Mul(b).Add(1).Tanh().Mul(a).Sum().Item()`
	chainSplit = `t := a.Mul(b)
t = t.Add(1)
t = t.Tanh()
t = t.Mul(a)
_ = t.Sum().Item()`
)

var workloads = []workload{
	matmul(1024, false),
	{name: "chain", setup: chainSetup, step: chainStep, goal: 2},
	{name: "chain-scope", setup: chainSetup, step: scoped(chainStep), goal: 2},
	{name: "chain-split", setup: chainSetup, step: chainSplit, goal: 2},
	{
		name:  "formula",
		setup: `w, x := tensor.Randn(512), tensor.Randn(2048*scale, 512)`,
		step: scoped(`tape := autodiff.Watch(w, x)
h := x.Mul(x.Square().Mean(-1, tensor.KeepDims).Add(1e-5).Rsqrt()).Mul(w)
h = h.Mul(h.Sigmoid())
grads := tape.Grad(h.Square().Mean())
_ = grads.Of(w).Sum().Item() + grads.Of(x).Sum().Item()`),
		goal: 4,
	},
	{name: "waves", setup: `x := tensor.Randn(scale << 21).As(tensor.Float64)`, step: scoped(`_ = x.Sin().Mul(x.Cos()).Sum().Item()`), goal: 1.5},
	{
		name: "decode",
		setup: `var model nn.Sequential
for range 48 {
	model = append(model, nn.NewLinear(1024, 1024, nn.NoBias()))
}
nn.As(model, tensor.BFloat16)
x := tensor.Randn(scale, 1024).As(tensor.BFloat16)`,
		step: scoped(`_ = model.Forward(x)`), goal: 2, bytes: 96 << 20,
	},
	{
		name: "tiny",
		setup: `x, y := tensor.Randn(32*scale, 2), tensor.RandInt(2, 32*scale)
model := nn.Sequential{nn.NewLinear(2, 32), nn.ReLU{}, nn.NewLinear(32, 32), nn.ReLU{}, nn.NewLinear(32, 2)}` + optimizer,
		step:  trainingStep,
		goal:  8,
		flops: 32 * trainingFlops(2*32, 32*32+32*2),
	},
	{
		name: "mlp",
		setup: `x, y := tensor.Randn(128*scale, 784), tensor.RandInt(10, 128*scale)
model := nn.Sequential{nn.NewLinear(784, 256), nn.ReLU{}, nn.NewLinear(256, 256), nn.ReLU{}, nn.NewLinear(256, 10)}` + optimizer,
		step:  trainingStep,
		goal:  1.7,
		flops: 128 * trainingFlops(784*256, 256*256+256*10),
	},
	{
		name: "lenet",
		setup: `x, y := tensor.Randn(128*scale, 1, 28, 28), tensor.RandInt(10, 128*scale)
model := nn.Sequential{
	nn.NewConv2D(1, 6, 5, nn.Padding(2)), nn.ReLU{}, nn.MaxPool2D{Size: 2},
	nn.NewConv2D(6, 16, 5), nn.ReLU{}, nn.MaxPool2D{Size: 2}, nn.Flatten{},
	nn.NewLinear(400, 120), nn.ReLU{}, nn.NewLinear(120, 84), nn.ReLU{}, nn.NewLinear(84, 10),
}` + optimizer,
		step:  trainingStep,
		goal:  3,
		flops: 128 * trainingFlops(28*28*6*25, 10*10*16*150+400*120+120*84+84*10),
	},
	{
		name: "resnet", setup: normed + resnetSetup + optimizer, step: trainingStep, goal: 1.5,
		flops: 64 * trainingFlops(1024*16*27, 2*1024*16*144+256*32*(144+288+16)+64*64*(288+576+32)),
	},
	{
		name: "mobilenet", setup: normed + mobilenetSetup + optimizer, step: trainingStep, goal: 2,
		flops: 32 * trainingFlops(1024*32*27, 1024*32*(9+64)+256*64*(9+128)+256*128*(9+128)),
	},
	{
		name: "lstm",
		setup: `x, y := tensor.RandInt(65, 32*scale, 64), tensor.RandInt(65, 32*scale*64)
rows := nn.Func(func(t *tensor.Tensor) *tensor.Tensor { return t.Reshape(-1, 65) })
model := nn.Sequential{nn.NewEmbedding(65, 64), nn.NewLSTM(64, 256), nn.NewLinear(256, 65), rows}` + optimizer,
		step: trainingStep, goal: 1.4, flops: 32 * 64 * trainingFlops(0, 1024*(64+256)+256*65),
	},
	gpt("gpt-small", "Float32", 4, 4, 128, 64, 12, false),
	factoring("svd", "512", "Float32", "linalg.SVD(a)"),
	factoring("svd-f64", "512", "Float64", "linalg.SVD(a)"),
	factoring("solve", "1024", "Float32", "_ = linalg.Solve(a, b)"),
	factoring("solve-f64", "1024", "Float64", "_ = linalg.Solve(a, b)"),
	matmul(4096, true),
	gpt("gpt", "Float32", 6, 6, 384, 256, 64, true),
	gpt("gpt-bf16", "BFloat16", 6, 6, 384, 256, 64, true),
}

// scoped runs a step as %timeit does, and as Minimize runs the others.
func scoped(step string) string { return "tensor.Scope(func() {\n" + step + "\n})" }

// trainingFlops takes the multiply-adds of a forward pass: those of the first layer,
// whose input needs no gradient, and those of the rest.
func trainingFlops(first, rest int) float64 { return 2 * float64(2*first+3*rest) }

func matmul(n int, gpuOnly bool) workload {
	return workload{
		name:    fmt.Sprint("matmul", n),
		setup:   fmt.Sprintf("a, b := tensor.Randn(%d*scale, %[1]d), tensor.Randn(%[1]d, %[1]d)", n),
		step:    scoped(`_ = a.MatMul(b)`),
		goal:    1,
		flops:   2 * float64(n*n*n),
		gpuOnly: gpuOnly,
	}
}

func gpt(name, dtype string, layers, heads, width, context, batch int, gpuOnly bool) workload {
	const vocabulary = 65
	sizes := fmt.Sprintf("const layers, heads, width, length, batch, vocabulary = %d, %d, %d, %d, %d*scale, %d\n", layers, heads, width, context, batch, vocabulary)
	// Causal attention needs half of its two products.
	perToken := layers*(12*width*width+context*width) + width*vocabulary
	setup := sizes + gptSetup + "\nnn.As(model, tensor." + dtype + ")" + optimizer
	return workload{name: name, setup: setup, step: trainingStep, goal: 1.6, flops: float64(batch*context) * trainingFlops(0, perToken), gpuOnly: gpuOnly}
}

const gptSetup = `
type Block struct {
	Norm1, Norm2       *nn.LayerNorm
	QKV, Out, Up, Down *nn.Linear
}

func (b *Block) Forward(x *tensor.Tensor) *tensor.Tensor {
	qkv := b.QKV.Forward(b.Norm1.Forward(x)).Reshape(batch, length, 3, heads, -1).Permute(2, 0, 3, 1, 4)
	mixed := nn.Attention(qkv.At(0), qkv.At(1), qkv.At(2), nn.Causal())
	x = x.Add(b.Out.Forward(mixed.Transpose(1, 2).Reshape(batch, length, width)))
	return x.Add(b.Down.Forward(b.Up.Forward(b.Norm2.Forward(x)).GELU()))
}

type GPT struct {
	Token, Position *nn.Embedding
	Blocks          nn.Sequential
	Norm            *nn.LayerNorm
	Head            *nn.Linear
}

func (g *GPT) Forward(ids *tensor.Tensor) *tensor.Tensor {
	x := g.Token.Forward(ids).Add(g.Position.Weight)
	return g.Head.Forward(g.Norm.Forward(g.Blocks.Forward(x))).Reshape(-1, vocabulary)
}

model := &GPT{
	Token: nn.NewEmbedding(vocabulary, width), Position: nn.NewEmbedding(length, width),
	Norm: nn.NewLayerNorm(width), Head: nn.NewLinear(width, vocabulary),
}
for range layers {
	model.Blocks = append(model.Blocks, &Block{
		nn.NewLayerNorm(width), nn.NewLayerNorm(width),
		nn.NewLinear(width, 3*width), nn.NewLinear(width, width), nn.NewLinear(width, 4*width), nn.NewLinear(4*width, width),
	})
}
x, y := tensor.RandInt(vocabulary, batch, length), tensor.RandInt(vocabulary, batch*length)`

const normed = `
func normed(in, out, kernel, stride, groups int) nn.Module {
	conv := nn.NewConv2D(in, out, kernel, nn.Stride(stride), nn.Padding(kernel/2), nn.Groups(groups), nn.NoBias())
	return nn.Sequential{conv, nn.NewBatchNorm(out)}
}
`

const resnetSetup = `
type Residual struct{ Body, Skip nn.Module }

func (r *Residual) Forward(x *tensor.Tensor) *tensor.Tensor {
	return r.Body.Forward(x).Add(r.Skip.Forward(x)).ReLU()
}

func residual(in, out, stride int) *Residual {
	r := &Residual{nn.Sequential{normed(in, out, 3, stride, 1), nn.ReLU{}, normed(out, out, 3, 1, 1)}, nn.Identity{}}
	if in != out {
		r.Skip = nn.NewConv2D(in, out, 1, nn.Stride(stride), nn.NoBias())
	}
	return r
}

model := nn.Sequential{
	nn.NewConv2D(3, 16, 3, nn.Padding(1)), residual(16, 16, 1), residual(16, 32, 2), residual(32, 64, 2),
	nn.GlobalAvgPool{}, nn.NewLinear(64, 10),
}
x, y := tensor.Randn(64*scale, 3, 32, 32), tensor.RandInt(10, 64*scale)`

const mobilenetSetup = `
model := nn.Sequential{nn.NewConv2D(3, 32, 3, nn.Stride(2), nn.Padding(1))}
for _, s := range []struct{ in, out, stride int }{{32, 64, 1}, {64, 128, 2}, {128, 128, 1}} {
	model = append(model, normed(s.in, s.in, 3, s.stride, s.in), nn.ReLU{}, normed(s.in, s.out, 1, 1, 1), nn.ReLU{})
}
model = append(model, nn.GlobalAvgPool{}, nn.NewLinear(128, 10))
x, y := tensor.Randn(32*scale, 3, 64, 64), tensor.RandInt(10, 32*scale)`
