package tensor_test

import (
	"errors"
	"fmt"

	"github.com/gradbook/gradbook/tensor"
)

func Example() {
	x := tensor.Of([][]float32{{1, 2, 3}, {4, 5, 6}})
	fmt.Println(x.Sub(x.Mean(0)).MatMul(x.T()))
	// Output:
	// float32 [2 2] on cpu
	// [[ -9.0 -22.5]
	//  [  9.0  22.5]]
}

func ExampleTensor_Sum() {
	x := tensor.Arange(6).Reshape(2, 3)
	fmt.Println(x.Sum().Item(), x.Sum(-1).Ints(), x.Sum(-1, tensor.KeepDims).Shape())
	// Output: 15 [3 12] [2 1]
}

func ExampleTensor_Set() {
	x := tensor.Zeros(2, 2)
	row := x.At(1)
	x.Set(7, 1)
	fmt.Println(x.Ints(), row.Ints())
	// Output: [0 0 7 7] [0 0]
}

func ExampleTensor_Mask() {
	x := tensor.Of([]int{3, -1, 4, -5})
	fmt.Println(x.Mask(x.Gt(0)).Ints())
	// Output: [3 4]
}

func ExampleTensor_Format() {
	fmt.Printf("%.2f\n", tensor.Linspace(0, 1, 4))
	// Output: [0.00 0.33 0.67 1.00]
}

func ExampleEinsum() {
	a := tensor.Of([][]int{{1, 2}, {3, 4}})
	fmt.Println(tensor.Einsum("ij,ji->", a, a).Int(), tensor.Einsum("ii->i", a).Ints())
	// Output: 29 [1 4]
}

func ExampleScoped() {
	var temporary *tensor.Tensor
	total := tensor.Scoped(func() *tensor.Tensor {
		temporary = tensor.Ones(1000)
		return temporary.Sum()
	})
	fmt.Println(total.Item(), temporary.Released())
	// Output: 1000 true
}

func ExampleError() {
	defer func() {
		err := recover().(error)
		fmt.Println(err)
		fmt.Println(errors.Is(err, tensor.ErrShape))
	}()
	tensor.Zeros(2, 3).MatMul(tensor.Zeros(4, 5))
	// Output:
	// MatMul: cannot multiply [2 3] by [4 5]: the inner sizes 3 and 4 differ
	// true
}
