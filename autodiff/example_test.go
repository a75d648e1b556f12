package autodiff_test

import (
	"fmt"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/tensor"
)

func Example() {
	x, y := tensor.Of([]float32{1, 2, 3}), tensor.Of([]float32{2, 4, 6})
	w := tensor.Zeros()
	for range 50 {
		tensor.Scope(func() {
			tape := autodiff.Watch(w)
			grads := tape.Grad(x.Mul(w).Sub(y).Square().Mean())
			w.Assign(w.Sub(grads.Of(w).Mul(0.1)))
		})
	}
	fmt.Printf("%.3f\n", w)
	// Output: 2.000
}

func ExampleGrad() {
	cube := func(x *tensor.Tensor) *tensor.Tensor { return x.Pow(3) }
	x := tensor.Of([]float32{1, 2})
	fmt.Println(autodiff.Grad(cube)(x).Float32s(), autodiff.Grad(autodiff.Grad(cube))(x).Float32s())
	// Output: [3 12] [6 12]
}

func ExampleJacobian() {
	f := func(x *tensor.Tensor) *tensor.Tensor { return x.CumProd(0) }
	fmt.Println(autodiff.Jacobian(f)(tensor.Of([]float32{2, 3, 4})))
	// Output:
	// float32 [3 3] on cpu
	// [[ 1  0  0]
	//  [ 3  2  0]
	//  [12  8  6]]
}

// A straight-through estimator rounds on the way forward, and lets the gradient pass.
func ExampleCustom() {
	round := autodiff.Custom(
		func(xs ...*tensor.Tensor) *tensor.Tensor { return xs[0].Round() },
		func(grad, _ *tensor.Tensor, _ ...*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{grad} },
	)
	x := tensor.Of([]float32{0.7, 2.2})
	tape := autodiff.Watch(x)
	fmt.Println(tape.Grad(round(x).Square().Sum()).Of(x).Float32s())
	// Output: [2 4]
}

func ExampleCheck() {
	halfHidden := func(xs ...*tensor.Tensor) *tensor.Tensor { return xs[0].Mul(xs[0].Detach()) }
	fmt.Println(autodiff.Check(halfHidden, tensor.Of([]float32{0, 3})) != nil)
	// Output: true
}
