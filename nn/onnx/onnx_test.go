package onnx

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

// nodeOf makes a node from text such as "y = Add a b".
func nodeOf(text string, attributes ...*wire.Attribute) *wire.Node {
	out, in, _ := strings.Cut(text, "=")
	words := strings.Fields(in)
	return &wire.Node{Op: words[0], Inputs: words[1:], Outputs: strings.Fields(out), Attributes: attributes}
}

func floats(name string, shape []int, values ...float64) *wire.Tensor {
	t := wire.FloatTensor(values, false)
	t.Name, t.Shape = name, shape
	return t
}

// sample computes min(6, (2x + 1 - 3) / 2 * 4 + 5) as a convolution, a batch norm and a clip.
func sample() *wire.Model {
	one := []int{1}
	return &wire.Model{Opsets: map[string]int{"": 17}, Metadata: map[string]string{"classes": "a b"}, Graph: &wire.Graph{
		Inputs:  []*wire.Value{{Name: "x", Type: wire.Float, Shape: []wire.Dim{{Size: -1, Name: "batch"}, {Size: 1}, {Size: 2}}}},
		Outputs: []*wire.Value{{Name: "y", Type: wire.Float}},
		Initializers: []*wire.Tensor{
			floats("weight", []int{1, 1, 1}, 2), floats("bias", one, 1), floats("gain", one, 4), floats("shift", one, 5),
			floats("mean", one, 3), floats("variance", one, 4), floats("top", nil, 6),
		},
		Nodes: []*wire.Node{
			nodeOf("c = Conv x weight bias"), nodeOf("n = BatchNormalization c gain shift mean variance", wire.Attr("epsilon", 0.0)), nodeOf("y = Min n top"),
		},
	}}
}

func encoded(m *wire.Model) []byte {
	pieces, _ := wire.Encode(m)
	return bytes.Join(pieces, nil)
}

func expect(t *testing.T, got *tensor.Tensor, want ...float64) {
	t.Helper()
	if d := differs(got.Flatten().As(tensor.Float64), tensor.Of(want), 1e-5, 1e-6); d != "" {
		t.Errorf("%v: %s", got, d)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
}

func TestFineTuning(t *testing.T) {
	m, x := must(parse("", encoded(sample()))), tensor.Of([][][]float32{{{0, 1}}, {{-1, 2}}})
	expect(t, m.Forward(x), 1, 5, -3, 6)
	if got := slices.Sorted(maps.Keys(maps.Collect(nn.NamedParams(m)))); !slices.Equal(got, []string{"bias", "gain", "shift", "weight"}) {
		t.Errorf("the parameters are %v", got)
	}
	path := filepath.Join(t.TempDir(), "weights.safetensors")
	must(0, nn.Save(path, m))
	opt := optim.NewSGD(nn.Params(m), 0.01)
	for range 300 {
		opt.Minimize(func() *tensor.Tensor { return nn.MSE(m.Forward(x), x) })
	}
	if loss := nn.MSE(m.Forward(x), x).Item(); loss > 0.01 {
		t.Errorf("the loss is %v", loss)
	}
	must(0, nn.Load(path, m))
	expect(t, m.Forward(x), 1, 5, -3, 6)
	twin := nn.Clone(m)
	m.Constants["mean"].Assign(4)
	expect(t, twin.Forward(x), 1, 5, -3, 6)
	expect(t, m.Forward(x), -1, 3, -5, 6)
	nn.As(m, tensor.Float64)
	expect(t, m.Forward(x.As(tensor.Float64)), -1, 3, -5, 6)
}

func TestMovingAModel(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.Of([][][]float32{{{0, 1}}})
		must(0, tensor.Use("cpu"))
		m := must(parse("", encoded(sample())))
		expect(t, m.Forward(x.To("cpu")), 1, 5)
		if nn.To(m, x.Device()); m.Forward(x).Device() != x.Device() {
			t.Errorf("the result is on %s", m.Forward(x).Device())
		}
		expect(t, m.Forward(x), 1, 5)
	})
}

func TestRunsLeaveNothingBehind(t *testing.T) {
	var m *Model
	tensor.Scope(func() { m = must(parse("", encoded(sample()))) })
	x := tensor.Ones(1, 1, 2)
	m.Forward(x).Release()
	before := tensor.Memory().Buffers
	m.Forward(x).Release()
	if after := tensor.Memory().Buffers; after > before {
		t.Errorf("%d buffers became %d", before, after)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { expect(t, m.Forward(x), 5, 5) })
	}
	wg.Wait()
}

func TestResultsFromShapesFollowTheInput(t *testing.T) {
	file := sample()
	zero := wire.IntTensor([]int{0}, true)
	zero.Name = "zero"
	file.Graph.Initializers = append(file.Graph.Initializers, zero)
	file.Graph.Nodes = []*wire.Node{nodeOf("shape = Shape x"), nodeOf("n = Gather shape zero"), nodeOf("y = Mul n n")}
	m := must(parse("", encoded(file)))
	for _, batch := range []int{2, 2, 3, 3, 2} {
		tensor.Scope(func() {
			y := m.Forward(tensor.Ones(batch, 1, 2))
			expect(t, y, float64(batch*batch))
			y.Assign(-1)
		})
	}
}

func TestOnlyHardSwishIsFolded(t *testing.T) {
	for _, c := range []struct {
		divisor, output string
		nodes           int
		want            []float64
	}{{"top", "y", 2, []float64{-1.0 / 3, 5}}, {"mean", "y", 5, []float64{-2.0 / 3, 10}}, {"top", "m", 5, []float64{-2, 30}}} {
		file := sample()
		file.Graph.Initializers[4].Shape, file.Graph.Outputs[0].Name = nil, c.output
		file.Graph.Nodes = []*wire.Node{
			nodeOf("c = Conv x weight bias"), nodeOf("a = Add c mean"), nodeOf("r = Clip a", wire.Attr("min", 0.0), wire.Attr("max", 6.0)),
			nodeOf("m = Mul c r"), nodeOf("y = Div m " + c.divisor),
		}
		m := must(parse("", encoded(file)))
		if expect(t, m.Forward(tensor.Of([][][]float32{{{-1, 2}}})), c.want...); len(m.program.main.nodes) != c.nodes {
			t.Errorf("%v runs as %d nodes", c, len(m.program.main.nodes))
		}
	}
}

func TestMisuse(t *testing.T) {
	m := must(parse("", encoded(sample())))
	if m.String() != `ONNX("x" float32[batch 1 2] → "y" float32)` || m.Metadata()["classes"] != "a b" {
		t.Errorf("got %v and %v", m, m.Metadata())
	}
	wantError(t, caught(func() { m.Run(tensors{"X": tensor.Ones(1, 1, 2)}) }), `takes "x" float32[batch 1 2], and was given ["X"]`)
	wantError(t, caught(func() { m.Forward(tensor.Ones(1, 1, 3)) }), "[1 1 3]")
	wantError(t, caught(func() { m.Forward(tensor.Ones(1, 1, 2).As(tensor.Int64)) }), "must be float32")
	file := sample()
	file.Graph.Nodes[2] = nodeOf("y = MatMul n x")
	err := caught(func() { must(parse("", encoded(file))).Forward(tensor.Ones(1, 1, 2)) })
	if wantError(t, err, `node "y" (MatMul)`, "[1 1 2]"); !errors.Is(err, tensor.ErrShape) {
		t.Errorf("%v is no ErrShape", err)
	}
}

func TestAllThatIsUnsupportedIsListed(t *testing.T) {
	file := sample()
	file.Graph.Initializers = append(file.Graph.Initializers, &wire.Tensor{Name: "small", Type: wire.Int8, Data: []byte{1}})
	file.Graph.Nodes = append(file.Graph.Nodes,
		nodeOf("a = Quux y"), &wire.Node{Domain: "com.example", Op: "Relu"}, nodeOf("b = Relu y", wire.Attr("slope", 2)),
		nodeOf("d = Pad y", wire.Attr("mode", "mirror")), nodeOf("e = Cast y", wire.Attr("to", 17)), nodeOf("f = Add small small"),
		nodeOf("g = If y", wire.Attr("then_branch", &wire.Graph{Nodes: []*wire.Node{nodeOf("h = Deep y")}})))
	_, err := parse("", encoded(file))
	wantError(t, err, "operator Quux", "operator com.example.Relu", "Relu with the attribute slope", `Pad with mode "mirror"`,
		"Cast with the type float8e4m3fn", "Add of int8", "operator Deep")
}

func TestInt8Weights(t *testing.T) {
	file := sample()
	file.Graph.Initializers = append(file.Graph.Initializers, &wire.Tensor{Name: "codes", Type: wire.Int8, Shape: []int{2}, Data: []byte{0xff, 3}},
		&wire.Tensor{Name: "zero", Type: wire.Int8, Data: []byte{0}})
	file.Graph.Nodes = []*wire.Node{
		nodeOf("w = DequantizeLinear codes gain"), nodeOf("p = Mul x w"), nodeOf("q = QuantizeLinear p bias zero"), nodeOf("y = DequantizeLinear q bias zero"),
	}
	expect(t, must(parse("", encoded(file))).Forward(tensor.Of([][][]float32{{{2, 20}}})), -8, 127)
}

func TestFunctions(t *testing.T) {
	file := sample()
	call := func(text string, attributes ...*wire.Attribute) *wire.Node {
		n := nodeOf(text, attributes...)
		n.Domain = "local"
		return n
	}
	file.Functions = []*wire.Function{{
		Domain: "local", Name: "Leak", Inputs: []string{"a"}, Outputs: []string{"b"}, Defaults: []*wire.Attribute{wire.Attr("slope", 0.5)},
		Nodes: []*wire.Node{nodeOf("b = LeakyRelu a", &wire.Attribute{Name: "alpha", Ref: "slope"})},
	}}
	file.Graph.Nodes = []*wire.Node{call("h = Leak x"), call("y = Leak h", wire.Attr("slope", 3.0))}
	expect(t, must(compile("", file)).Forward(tensor.Of([][][]float32{{{-2, 2}}})), -3, 2)
	file.Functions[0].Nodes = []*wire.Node{call("c = Leak a"), call("b = Leak c")}
	_, err := compile("", file)
	wantError(t, err, "nests more than")
}

func TestExternalData(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "model")
	must(0, os.Mkdir(dir, 0o700))
	for _, folder := range []string{outside, dir} {
		must(0, os.WriteFile(filepath.Join(folder, "data"), floats("", nil, 9, 1).Data, 0o600))
	}
	load := func(location, offset string) (*Model, error) {
		file := sample()
		file.Graph.Initializers[0].External = map[string]string{"location": location, "offset": offset}
		must(0, os.WriteFile(filepath.Join(dir, "m.onnx"), encoded(file), 0o600))
		return Load(filepath.Join(dir, "m.onnx"))
	}
	expect(t, must(load("data", "4")).Weights["weight"], 1)
	cases := [][3]string{{"../data", "0", "outside"}, {filepath.Join(outside, "data"), "0", "outside"},
		{"data", "6", "needs 4 bytes"}, {"data", "9", "cut short"}, {"data", "-1", "cut short"}, {"lost", "0", "lost"}}
	if os.Symlink("../data", filepath.Join(dir, "link")) == nil {
		cases = append(cases, [3]string{"link", "0", "outside"})
	}
	for _, c := range cases {
		_, err := load(c[0], c[1])
		wantError(t, err, c[2])
	}
}

func TestDamagedFiles(t *testing.T) {
	file := sample()
	file.Metadata = nil
	whole := encoded(file)
	for n := range whole {
		if _, err := parse("", whole[:n]); err == nil {
			t.Fatalf("the first %d of %d bytes load", n, len(whole))
		}
	}
	file.Graph.Initializers[0].Shape = []int{1 << 40, 1 << 40}
	_, err := parse("", encoded(file))
	wantError(t, err, `"weight"`, "the file has 4 for it")

	file = sample()
	for range wire.MaxNesting {
		file.Graph = &wire.Graph{Nodes: []*wire.Node{nodeOf("y = Loop", wire.Attr("body", file.Graph))}}
	}
	_, err = parse("", encoded(file))
	wantError(t, err, "nest more than 32")

	file = sample()
	slices.Reverse(file.Graph.Nodes)
	_, err = parse("", encoded(file))
	wantError(t, err, `"n" is used, and nothing before that makes it`)
}

// FuzzLoad wants no panic from Load, and from Run none but a tensor.Error.
func FuzzLoad(f *testing.F) {
	f.Add(encoded(sample()))
	for _, op := range []string{"Gather", "Resize", "LSTM", "MaxPool", "Pad", "Split", "Scan", "Unique"} {
		file := sample()
		file.Graph.Nodes[2] = nodeOf("y z = "+op+" n top gain", wire.Attr(strings.Fields(operators()[op].heeds)[0], []int{1}))
		f.Add(encoded(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tensor.SetMemoryLimit(64 << 20)
		defer tensor.SetMemoryLimit(0)
		tensor.Scope(func() {
			if m, err := parse(filepath.Join("testdata", "m.onnx"), file); err == nil && !bytes.Contains(file, []byte("Loop")) {
				_ = caught(func() { m.Forward(tensor.Ones(1, 1, 2)) })
			}
		})
	})
}
