package nn_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

func Example() {
	tensor.Seed(0)
	x := tensor.Of([][]float32{{0, 0}, {0, 1}, {1, 0}, {1, 1}})
	xor := tensor.Of([]int{0, 1, 1, 0})
	model := nn.Sequential{nn.NewLinear(2, 16), nn.Tanh{}, nn.NewLinear(16, 2)}
	opt := optim.NewAdam(nn.Params(model), 0.05)
	for range 100 {
		opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), xor) })
	}
	fmt.Println(nn.Accuracy(model.Forward(x), xor))
	// Output: 1
}

func ExampleNamedParams() {
	type block struct{ up, down *nn.Linear }
	model := struct {
		Blocks []block
		Mask   *tensor.Tensor `nn:"frozen"`
	}{[]block{{nn.NewLinear(4, 8), nn.NewLinear(8, 4, nn.NoBias())}}, tensor.Ones(4)}
	for name, p := range nn.NamedParams(model) {
		fmt.Println(name, p.Shape())
	}
	// Output:
	// blocks.0.up.weight [8 4]
	// blocks.0.up.bias [8]
	// blocks.0.down.weight [4 8]
}

func ExampleEval() {
	model := nn.NewDropout(1)
	x := tensor.Ones(3)
	nn.Eval(model, func() { fmt.Println(model.Forward(x).Float32s()) })
	fmt.Println(model.Forward(x).Float32s())
	// Output:
	// [1 1 1]
	// [0 0 0]
}

func ExampleSave() {
	type run struct {
		Model *nn.Linear
		Opt   *optim.Optimizer
		Epoch int
	}
	newRun := func() *run {
		model := nn.NewLinear(3, 1)
		return &run{Model: model, Opt: optim.NewAdam(nn.Params(model), 1e-3)}
	}
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "run.safetensors")

	first, resumed := newRun(), newRun()
	first.Epoch = 7
	fmt.Println(nn.Save(path, first), nn.Load(path, resumed))
	fmt.Println(resumed.Epoch, resumed.Model.Weight.Equal(first.Model.Weight))
	// Output:
	// <nil> <nil>
	// 7 true
}

func ExampleAttention() {
	same := tensor.Zeros(3, 1)
	values := tensor.Of([][]float32{{2}, {4}, {9}})
	fmt.Printf("%.1f\n", nn.Attention(same, same, values, nn.Causal()).Float32s())
	// Output: [2.0 3.0 5.0]
}
