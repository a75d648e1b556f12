package nn

import (
	"fmt"
	"math"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// The values of the layers are compared with PyTorch's in tests/torch.

func TestMisuseIsNamed(t *testing.T) {
	enginetest.Fresh(t)
	z, ints := tensor.Zeros, func(v ...int) ten { return tensor.Of(v) }
	shape, dtype, argument, index := tensor.ErrShape, tensor.ErrDType, tensor.ErrArgument, tensor.ErrIndex
	heads := NewMultiHeadAttention(4, 2)
	cycle := Sequential{nil}
	cycle[0] = cycle
	for _, c := range []struct {
		kind  error
		f     func()
		words []string
	}{
		{shape, func() { NewLinear(3, 2).Forward(z(5, 4)) }, []string{"Linear", "[5 4]", "[2 3]"}},
		{shape, func() { NewLinear(1, 2).Forward(z()) }, []string{"[]"}},
		{shape, func() { (&Linear{z(2, 3), z(3)}).Forward(z(3)) }, []string{"bias", "[2]", "[3]"}},
		{dtype, func() { NewLinear(1, 2).Forward(tensor.Of([]float64{1})) }, []string{"float64", "float32", "As"}},
		{tensor.ErrDevice, func() { NewLinear(1, 2).Forward(z(1).To(enginetest.Queued)) }, []string{"queued", "nn.To"}},
		{argument, func() { new(Linear).Forward(z(1)) }, []string{"no weight"}},
		{argument, func() { NewLinear(1, 2).Forward(nil) }, []string{"nil"}},
		{argument, func() { NewLinear(0, 2) }, []string{"at least 1"}},
		{tensor.ErrOutOfMemory, func() { NewLinear(1<<40, 1<<40) }, nil},
		{argument, func() { NewLinear(1, 2, Padding(1)) }, []string{"NewLinear", "Padding", "NoBias"}},
		{argument, func() { NewLinear(1, 2, Option{}) }, []string{"zero value"}},
		{argument, func() { Sequential{ReLU{}, nil}.Forward(z(1)) }, []string{"module 1"}},
		{argument, func() { cycle.Forward(z(1)) }, []string{"holds itself"}},
		{index, func() { NewEmbedding(4, 2).Forward(ints(1, 4)) }, []string{"Embedding", "0 to 3", "is 4"}},
		{index, func() { NewEmbedding(4, 2).Forward(ints(-1)) }, []string{"is -1"}},
		{dtype, func() { NewEmbedding(4, 2).Forward(z(2)) }, []string{"integers"}},
		{argument, func() { NewEmbedding(4, 2, PaddingIndex(4)) }, []string{"PaddingIndex(4)"}},
		{shape, func() { NewConv2D(1, 2, 3).Forward(z(8, 5, 5)) }, []string{"Conv2D", "[8 5 5]", "[batch channels height width]"}},
		{shape, func() { NewConv2D(1, 2, 3).Forward(z(8, 25)) }, []string{"[8 25]"}},
		{shape, func() { NewConv2D(1, 2, 3).Forward(z(1, 1, 2, 5)) }, []string{"spans 3", "axis 2"}},
		{shape, func() { NewConvTranspose1D(1, 1, 1, Padding(1)).Forward(z(1, 1, 2)) }, []string{"leaves nothing"}},
		{shape, func() { Convolve(z(1, 2, 4), z(3, 1, 2), nil, Groups(2)) }, []string{"2 groups"}},
		{argument, func() { NewConv2D(3, 4, 3, Groups(2)) }, []string{"Groups(2)", "3 and 4"}},
		{argument, func() { NewConv2D(1, 1, 3, Stride(1, 2, 3)) }, []string{"3 values", "2 spatial"}},
		{argument, func() { Stride(0) }, []string{"Stride"}},
		{argument, func() { Padding(math.MaxInt) }, []string{"Padding"}},
		{argument, func() { NewConv2D(1, 1, 3, SamePadding(), Stride(2)) }, []string{"SamePadding"}},
		{argument, func() { NewConvTranspose2D(1, 1, 3, OutputPadding(1)) }, []string{"OutputPadding"}},
		{argument, func() { MaxPool2D{}.Forward(z(1, 1, 2, 2)) }, []string{"Size"}},
		{argument, func() { MaxPool2D{Size: 2, Padding: 2}.Forward(z(1, 1, 2, 2)) }, []string{"half of Size"}},
		{shape, func() { Flatten{}.Forward(z(3)) }, []string{"[3]"}},
		{shape, func() { NewLayerNorm(4).Forward(z(4, 3)) }, []string{"[4 3]", "[4]"}},
		{shape, func() { NewLayerNorm(4, NoAffine()).Forward(z(4, 3)) }, []string{"[4 3]", "size 4"}},
		{shape, func() { NewBatchNorm(4).Forward(z(1, 4)) }, []string{"nn.Eval"}},
		{shape, func() { NewBatchNorm(4).Forward(z(4, 3)) }, []string{"[batch 4 ...]"}},
		{argument, func() { new(BatchNorm).Forward(z(4, 3)) }, []string{"NewBatchNorm"}},
		{argument, func() { NewGroupNorm(3, 4) }, []string{"3 groups"}},
		{argument, func() { NewDropout(math.NaN()) }, []string{"0 to 1"}},
		{shape, func() { Attention(z(2, 3), z(2, 4), z(2, 4)) }, []string{"[2 3]", "[2 4]"}},
		{shape, func() { Attention(z(), z(), z()) }, []string{"Attention"}},
		{shape, func() { Attention(z(2, 3), z(2, 3), z(2, 3), Mask(z(5, 2, 2))) }, []string{"[5 2 2]", "[2 2]"}},
		{dtype, func() { Attention(z(2, 3), z(2, 3), z(2, 3), Mask(ints(1, 0))) }, []string{"int64", "Ne(0)"}},
		{shape, func() { heads.Attend(z(2, 3, 4), z(2, 3, 4), z(2, 3, 4), Mask(z(2, 3, 3))) }, []string{"Unsqueeze(1)"}},
		{shape, func() { heads.Forward(z(2, 3, 5)) }, []string{"[2 3 5]"}},
		{argument, func() { NewTransformerBlock(10, 4) }, []string{"4 heads"}},
		{shape, func() { NewLSTM(3, 4).Forward(z(2, 3)) }, []string{"[batch length 3]"}},
		{shape, func() { NewGRU(3, 4).Run(z(2, 5, 3), z(2, 4)) }, []string{"[1 2 4]", "[2 4]"}},
		{argument, func() { NewGRU(3, 4, DropoutRate(0.1)) }, []string{"Layers"}},
		{shape, func() { MSE(z(8, 1), z(8)) }, []string{"[8 1]", "[8]"}},
		{shape, func() { BinaryCrossEntropy(z(8), z(8), PositiveWeight(z(8, 1))) }, []string{"[8 1]"}},
		{argument, func() { MSE(z(8), z(8), Summed(), Unreduced()) }, []string{"exclude"}},
		{shape, func() { CrossEntropy(z(2, 3), ints(0, 1, 2)) }, []string{"[2 3]", "[3]"}},
		{shape, func() { CrossEntropy(z(2, 3), ints(0, 1).Unsqueeze(1)) }, []string{"[2 1]"}},
		{shape, func() { CrossEntropy(z(1, 2, 2), ints(0, 1).Unsqueeze(0)) }, []string{"ClassAxis"}},
		{shape, func() { CrossEntropy(z(2, 3), ints(0, 1), ClassAxis(5)) }, []string{"[2 3]"}},
		{shape, func() { CrossEntropy(z(2, 3), ints(0, 1), ClassWeights(z(2))) }, []string{"3 classes"}},
		{dtype, func() { CrossEntropy(z(2, 3), z(2)) }, []string{"As(tensor.Int64)"}},
		{index, func() { CrossEntropy(z(2, 3), ints(0, 3)) }, []string{"CrossEntropy", "0 to 2", "is 3"}},
		{index, func() { CrossEntropy(z(2, 3), ints(0, -1)) }, []string{"is -1"}},
		{index, func() { CrossEntropy(z(2, 3), ints(0, -1), Smoothing(0.1)) }, []string{"is -1"}},
		{index, func() { Accuracy(z(2, 3), ints(1, 3)) }, []string{"is 3"}},
		{shape, func() { Accuracy(z(2, 3), z(2, 3)) }, []string{"one-hot"}},
		{shape, func() { Accuracy(z(2), ints(1, 7)) }, []string{"[2]"}},
		{shape, func() { InitKaimingNormal(z(3)) }, []string{"two axes"}},
	} {
		panics(t, c.kind, c.f, c.words...)
	}
}

func TestNegativeIndicesFailOnEveryDevice(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		panics(t, tensor.ErrIndex, func() { NewEmbedding(4, 2).Forward(tensor.Of([]int{-1})).Float32s() })
		panics(t, tensor.ErrIndex, func() { CrossEntropy(tensor.Zeros(1, 4), tensor.Of([]int{-1})).Item() })
	})
}

func TestPoolingBeforeReLUChangesNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.RandInt(5, 4, 3, 7, 7).Sub(3).As(tensor.Float32) // many ties, zeros and negative windows
		pool := MaxPool2D{Size: 3, Stride: 2, Padding: 1}
		reordered, written := Sequential{ReLU{}, pool}, Sequential{ReLU{}, Identity{}, pool}
		near(t, "the result", reordered.Forward(x), written.Forward(x), 0)
		near(t, "the gradient", autodiff.Grad(reordered.Forward)(x), autodiff.Grad(written.Forward)(x), 0)
	})
}

func TestAccuracy(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		nan := float32(math.NaN())
		logits := tensor.Of([][]float32{{1, 2, 0}, {3, 1, 0}, {nan, 0, 0}, {0, 0, 1}})
		scores := tensor.Of([]float32{2, -1, nan, 3})
		for _, c := range []struct {
			logits, labels ten
			want           float64
		}{
			{logits, tensor.Of([]uint8{1, 0, 0, 1}), 0.5},
			{logits, tensor.Of([]int{1, -100, -100, 2}), 1},
			{logits.Reshape(2, 2, 3), tensor.Of([][]int{{1, 0}, {0, 2}}), 0.75},
			{scores, tensor.Of([]float32{1, 0, 0, 0}), 0.5},
			{scores.Unsqueeze(1), tensor.Of([]int{1, 0, 1, 1}), 0.75},
			{scores.Unsqueeze(1), tensor.Of([][]bool{{false}, {true}, {true}, {true}}), 0.25},
		} {
			if got := Accuracy(c.logits, c.labels); got != c.want {
				t.Errorf("against %v: got %v, want %v", c.labels, got, c.want)
			}
		}
	})
}

func TestDropout(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.Ones(100, 100, 4)
		y := NewDropout(0.2).Forward(x)
		if dropped := y.Eq(0).Mean().Item(); math.Abs(dropped-0.2) > 0.01 || y.Max().Item() != 1.25 {
			t.Errorf("dropped %v, and scaled by %v", dropped, y.Max().Item())
		}
		tensor.Seed(5)
		grad := autodiff.Grad(NewDropout(0.2).Forward)(x)
		tensor.Seed(5)
		near(t, "the gradient", grad, NewDropout(0.2).Forward(x), 0)

		y = NewChannelDropout(0.5).Forward(x)
		near(t, "the least of each channel", y.Min(2), y.Max(2), 0)
		near(t, "the mean", y.Mean(), tensor.Ones(), 0.03)
	})
}

func TestDropoutInsideLayersFollowsTheMode(t *testing.T) {
	enginetest.Fresh(t)
	x, rate := tensor.Randn(2, 5, 4), DropoutRate(0.5)
	for _, m := range []Module{NewMultiHeadAttention(4, 2, rate), NewTransformerBlock(4, 2, rate), NewLSTM(4, 4, Layers(2), rate), NewGRU(4, 4, Layers(2), rate)} {
		repeats := func() bool { return m.Forward(x).Equal(m.Forward(x)) }
		if repeats() {
			t.Errorf("%v drops nothing in training", m)
		}
		Eval(m, func() {
			if !repeats() {
				t.Errorf("%v drops in evaluation", m)
			}
		})
	}
}

func TestInitialWeights(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		filled := func(init func(ten)) ten {
			w := tensor.Zeros(100, 50, 4) // fan in 200, fan out 400
			init(w)
			return w
		}
		uniform, inf := math.Sqrt(3), math.Inf(1)
		for name, c := range map[string]struct {
			w               ten
			mean, std, tail float64 // tail is the furthest element, in standard deviations
		}{
			"Linear":         {NewLinear(400, 50).Weight, 0, 0.05 / uniform, uniform},
			"Conv":           {NewConv2D(8, 200, 5, Groups(2)).Weight, 0, 0.1 / uniform, uniform},
			"ConvTranspose":  {NewConvTranspose2D(200, 4, 5).Weight, 0, 0.1 / uniform, uniform},
			"Embedding":      {NewEmbedding(200, 100).Weight, 0, 1, inf},
			"LSTM":           {NewLSTM(50, 100).Weights["weight_ih_l0"], 0, 0.1 / uniform, uniform},
			"attention":      {NewMultiHeadAttention(100, 2).InProjWeight, 0, math.Sqrt(2.0 / 400), uniform},
			"Uniform":        {filled(func(w ten) { InitUniform(w, 1, 3) }), 2, 1 / uniform, uniform},
			"Normal":         {filled(func(w ten) { InitNormal(w, 1, 3) }), 1, 3, inf},
			"Truncated":      {filled(func(w ten) { InitTruncatedNormal(w, 1, 3) }), 1, 3 * 0.8796, 2 / 0.8796},
			"XavierUniform":  {filled(func(w ten) { InitXavierUniform(w, 2) }), 0, 2 * math.Sqrt(2.0/600), uniform},
			"XavierNormal":   {filled(func(w ten) { InitXavierNormal(w, 2) }), 0, 2 * math.Sqrt(2.0/600), inf},
			"KaimingUniform": {filled(InitKaimingUniform), 0, 0.1, uniform},
			"KaimingNormal":  {filled(InitKaimingNormal), 0, 0.1, inf},
		} {
			z := c.w.Sub(c.mean).Div(c.std)
			mean, std, tail := z.Mean().Item(), z.Std().Item(), z.Abs().Max().Item()
			if math.Abs(mean) > 0.03 || math.Abs(std-1) > 0.02 || tail > c.tail+1e-4 || tail < min(c.tail, 3)-0.01 {
				t.Errorf("%s, standardised, has mean %v, deviation %v and reach %v", name, mean, std, tail)
			}
		}
		wide, tall := tensor.Zeros(3, 2, 4), tensor.Zeros(7, 3)
		InitOrthogonal(wide, 2)
		InitOrthogonal(tall, 1)
		near(t, "the products of rows", wide.Flatten(1).MatMul(wide.Flatten(1).T()), tensor.Eye(3).Mul(4), 1e-5)
		near(t, "the products of columns", tall.T().MatMul(tall), tensor.Eye(3), 1e-5)
		near(t, "the padding row", NewEmbedding(3, 2, PaddingIndex(-1)).Weight.At(2), tensor.Zeros(2), 0)
	})
}

func everyLayer() Sequential {
	return Sequential{
		NewConv2D(2, 4, 3, Padding(1), Groups(2)), NewBatchNorm(4), NewConvTranspose2D(4, 2, 2, Stride(2, 1), NoBias()), NewGroupNorm(1, 2),
		NewDropout(0.1), Unflatten{-1, 4}, NewLinear(4, 4), NewLayerNorm(4), NewRMSNorm(4), NewLSTM(4, 2, Bidirectional()), NewGRU(4, 4, Layers(2)),
		NewMultiHeadAttention(4, 2, Causal()), NewTransformerBlock(4, 2),
	}
}

func TestLayerStateNeverBelongsToAScope(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		var model Sequential
		var table *Embedding
		var restore func()
		step := func() { model.Forward(table.Forward(tensor.RandInt(5, 2, 2, 3))).Sum().Item() }
		tensor.Scope(func() {
			tensor.Scope(func() { model, table = everyLayer(), NewEmbedding(5, 3) })
			restore = Snapshot(model)
			step()
		})
		before := tensor.Memory().Buffers
		tensor.Scope(step)
		if after := tensor.Memory().Buffers; after != before {
			t.Errorf("a forward pass took the buffers from %d to %d", before, after)
		}
		restore()
		tensor.Scope(step)
	})
}

func TestLayersDescribeThemselves(t *testing.T) {
	const want = "[Conv2D(2, 4, 3x3, padding 1x1, 2 groups) BatchNorm(4) ConvTranspose2D(4, 2, 2x2, stride 2x1, no bias) GroupNorm(1, 2) " +
		"Dropout(0.1) Unflatten(-1x4) Linear(4, 4) LayerNorm(4) RMSNorm(4) LSTM(4, 2, bidirectional) GRU(4, 4, 2 layers) " +
		"MultiHeadAttention(4, 2 heads, causal) TransformerBlock(4)]"
	if got := fmt.Sprint(everyLayer()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := fmt.Sprint(new(Linear), new(Conv), new(TransformerBlock)); got != "Linear(0, 0, no bias) Conv TransformerBlock" {
		t.Errorf("empty layers print as %s", got)
	}
}

func TestANilLayerIsNamed(t *testing.T) {
	for name, layer := range map[string]Module{
		"Linear": (*Linear)(nil), "Embedding": (*Embedding)(nil), "Conv": (*Conv)(nil), "ConvTranspose": (*ConvTranspose)(nil),
		"LayerNorm": (*LayerNorm)(nil), "RMSNorm": (*RMSNorm)(nil), "GroupNorm": (*GroupNorm)(nil), "BatchNorm": (*BatchNorm)(nil),
		"Dropout": (*Dropout)(nil), "LSTM": (*LSTM)(nil), "GRU": (*GRU)(nil),
		"MultiHeadAttention": (*MultiHeadAttention)(nil), "TransformerBlock": (*TransformerBlock)(nil),
	} {
		panics(t, tensor.ErrArgument, func() { layer.Forward(tensor.Ones(1, 1, 1)) }, name+": the layer is nil", "nn.New"+name)
	}
}

func TestSequentialReleasesOnlyWhatNoLayerCanHaveKept(t *testing.T) {
	enginetest.Fresh(t)
	var seen, made ten
	spy := Func(func(x ten) ten { seen, made = x, x.Neg(); return made })
	x := tensor.Ones(2, 3)
	model := Sequential{Identity{}, NewLinear(3, 3), Tanh{}, Identity{}, Sigmoid{}, spy, Identity{}, Tanh{}, Sigmoid{}}
	before := tensor.Memory().Buffers
	y := model.Forward(x)
	if grown := tensor.Memory().Buffers - before; x.Released() || y.Released() || seen.Released() || made.Released() || grown != 3 {
		t.Errorf("got %v, %v, %v and %v, in %d new buffers", x, y, seen, made, grown)
	}
}
