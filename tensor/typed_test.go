package tensor_test

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/gradbook/gradbook/tensor"
)

func ExampleDType_Linspace() {
	fmt.Println(tensor.Float64.Linspace(0, 0.2, 3).Float64s(), tensor.Float64.Full(math.Pi).Item())
	for _, t := range []*tensor.Tensor{tensor.Int32.Eye(2), tensor.Bool.Ones(1), tensor.Uint8.Zeros(1), tensor.BFloat16.Linspace(0, 1, 3)} {
		fmt.Println(t.DType(), t.Float64s())
	}
	x := tensor.Float64.Rand(9)
	fmt.Println(x.Equal(x.As(tensor.Float32)), tensor.Float16.Randn(1).DType())
	// Output:
	// [0 0.1 0.2] 3.141592653589793
	// int32 [1 0 0 1]
	// bool [1]
	// uint8 [0]
	// bfloat16 [0 0.5 1]
	// false float16
}

func ExampleOf_matrix() {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	for _, t := range []*tensor.Tensor{tensor.Of(m), tensor.Of(m.T()), tensor.Of(m.ColView(1)), tensor.Of(&mat.Dense{})} {
		fmt.Println(t.Shape(), t.Float64s())
	}
	defer func() { fmt.Println(recover()) }()
	tensor.Of((*mat.Dense)(nil))
	// Output:
	// [2 3] [1 2 3 4 5 6]
	// [3 2] [1 4 2 5 3 6]
	// [2] [2 5]
	// [0 0] []
	// Of: cannot make a tensor of a nil *mat.Dense
}
