package display_test

import (
	"github.com/gradbook/gradbook/display"
	"github.com/gradbook/gradbook/tensor"
)

// In a notebook each of these draws a picture. A compiled program prints the text.

func ExampleCurve() {
	curve := display.NewCurve("loss", display.LogY(), display.XLabel("step"))
	for step := range 100 {
		curve.Add("train", 1/float64(step+1))
	}
	curve.Add("validation", 0.02)
	display.Show(curve)
	// Output:
	// loss
	// train: 0.01 at 100 (100 points, first 1, min 0.01, max 1)
	// validation: 0.02 at 100 (1 point)
}

func ExampleLine() {
	x := tensor.Linspace(0, 2, 101)
	display.Line(x, tensor.Stack(1, x, x.Mul(x)), display.Names("x", "x²"))
	// Output:
	// x: 2 at 2 (101 points, first 0, min 0, max 2)
	// x²: 4 at 2 (101 points, first 0, min 0, max 4)
}

func ExampleConfusion() {
	predicted, labels := tensor.Of([]int{0, 1, 1, 1}), tensor.Of([]int{0, 0, 1, 1})
	display.Confusion(predicted, labels, display.Names("cat", "dog"))
	// Output:
	// confusion matrix: 3 of 4 right (75.0%)
	// true \ predicted  cat  dog
	//              cat    1    1
	//              dog    0    2
}

func ExampleShow() {
	display.Show(map[string]*tensor.Tensor{"weight": tensor.Zeros(10, 64)})
	// Output:
	// map["weight":<float32 [10 64] on cpu>]
}
