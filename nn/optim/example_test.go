package optim_test

import (
	"fmt"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

func ExampleOptimizer_Minimize() {
	w := tensor.Zeros()
	opt := optim.NewSGD([]*tensor.Tensor{w}, 0.25)
	for range 3 {
		loss := opt.Minimize(func() *tensor.Tensor { return w.Sub(8).Square() })
		fmt.Println(loss.Item(), w.Item())
	}
	// Output:
	// 64 4
	// 16 6
	// 4 7
}

func ExampleOptimizer_Step() {
	w := tensor.Of([]float32{3, 4})
	opt := optim.NewSGD([]*tensor.Tensor{w}, 1, optim.ClipNorm(1))
	tape := autodiff.Watch(opt.Params()...)
	opt.Step(tape.Grad(w.Square().Sum()))
	fmt.Printf("%.1f\n", w.Float32s())
	// Output: [2.4 3.2]
}

func ExampleCosine() {
	w := tensor.Zeros()
	opt := optim.NewAdam([]*tensor.Tensor{w}, 1, optim.Warmup(2), optim.Cosine(6, 0.1))
	for range 8 {
		fmt.Printf("%.2f ", opt.Rate())
		opt.Minimize(func() *tensor.Tensor { return w.Exp() })
	}
	// Output: 0.50 1.00 1.00 0.87 0.55 0.23 0.10 0.10
}
