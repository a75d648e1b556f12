package check

import (
	"strings"
	"testing"
)

func TestHabitsAreToldWhatToWrite(t *testing.T) {
	b := newBook(t, "x, y, model := tensor.Ones(2), tensor.Ones(2), nn.NewLinear(2, 2)", "data, i := 1, 0")
	for code, hint := range map[string]string{
		"x + 1": "x.Add(1)", "z := x * y": "x.Mul(y)", "1 - x": "x.Neg().Add(1)", "0.5 < x": "x.Gt(0.5)", "x == 0": "x.Eq(0)", "x ** 2": "x.Pow(2)",
		"func f() { _ = x.Sum() / 2 }": "x.Sum().Div(2)", "-x": "x.Neg()", "x -= y": "x = x.Sub(y)", "x += 1": "x = x.Add(1)",
		"x[0]": "x.At(0)", "x[0, 1]": "x.At(i, j)", "x[i, i]": "x.At(i, i)", "x[1] = 2": "x.Set(value, 1)", "x[1:]": "x.Slice(0, 1, tensor.End)", "x[:, 0]": "x.Select(axis, i)", "x[0, :]": "x.Select(",
		"len(x)": "x.Dim(0)", "float64(x)": "x.Item()", "for range x {}": "Unstack", "x @ y": "MatMul", "model(x)": "model.Forward(",
		"x.backward()": "autodiff.Watch", "x.view(2)": "Reshape", "x.shape": "Shape", "torch.zeros(2)": "packages tensor", "ok := True": "write true",
		"z = 1": ":=", "# note": "//", "import numpy as np": "runs Go", "from torch import nn": "runs Go", "def f(x):\n  return x": "func f(",
		"for i in range(3):\n  print(i)": "range n", "s := 'hello'": "double quotes",
		"data.Digits()": "the variable data of cell 2 hides package data", "var t *data.Table": "%drop data",
		"func f(nn int) { nn.NewLinear(1, 1) }": "hides package nn", "time := 1\ntime.Now()": "hides package time",
	} {
		if got := b.errorOf(code).Message; !strings.Contains(got, hint) {
			t.Errorf("%q: %q is not in %q", code, hint, got)
		}
	}
	for _, code := range []string{"x.Nope()", "data.Nope", "\"a\" + 1", "x == nil && 1", "f := (", "x.Add()", "s := \"it's @ it's\" 1"} {
		if got := b.errorOf(code).Message; strings.Contains(got, "; ") {
			t.Errorf("%q gets a hint: %s", code, got)
		}
	}
}
