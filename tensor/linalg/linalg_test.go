package linalg

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// Values and gradients are compared with PyTorch's in tests/torch.

func Example() {
	a := tensor.Of([][]float64{{1, 0}, {1, 1}, {1, 2}})
	fmt.Printf("%.4f %.4f\n", LstSq(a, tensor.Of([]float64{1, 2, 4})).Float64s(), SVDVals(a).Float64s())
	fmt.Printf("%.1f\n", autodiff.Grad(Det)(tensor.Of([][]float64{{2, 1}, {6, 3}})).Float64s())
	// Output:
	// [0.8333 1.5000] [2.6762 0.9153]
	// [3.0 -6.0 -1.0 2.0]
}

func TestFailuresAreNamed(t *testing.T) {
	enginetest.Fresh(t)
	singular, wide := tensor.Arange(9).Add(1).Reshape(3, 3).As(tensor.Float32), tensor.Ones(2, 3)
	for _, c := range []struct {
		kind  error
		words string
		f     func()
	}{
		{ErrSingular, "Solve: the matrix", func() { Solve(singular, tensor.Ones(3)) }},
		{ErrSingular, "Inv: matrix 1 of the batch", func() { Inv(tensor.Stack(0, tensor.Eye(3), singular)) }},
		{ErrSingular, "SolveLower", func() { SolveLower(singular.Tril(-1), singular) }},
		{ErrIndefinite, "Cholesky", func() { Cholesky(singular) }},
		{ErrIndefinite, "Cholesky", func() { Cholesky(tensor.Full(math.NaN(), 2, 2)) }},
		{tensor.ErrArgument, "NaN", func() { SVD(wide.Div(0)) }},
		{tensor.ErrArgument, "NaN", func() { Eigh(tensor.Full(math.NaN(), 2, 2)) }},
		{tensor.ErrShape, "square, and has shape [2 3]", func() { Det(wide) }},
		{tensor.ErrShape, "two axes", func() { QR(tensor.Ones(3)) }},
		{tensor.ErrShape, "must be [2] or", func() { LstSq(wide, tensor.Ones(3)) }},
		{tensor.ErrShape, "but has shape []", func() { LstSq(wide, tensor.Ones()) }},
		{tensor.ErrDType, "not int64", func() { PInv(wide.As(tensor.Int64)) }},
		{tensor.ErrDevice, "queued", func() { Solve(singular, singular.To(enginetest.Queued)) }},
		{tensor.ErrOutOfMemory, "SVD", func() {
			tensor.SetMemoryLimit(40 << 20)
			defer tensor.SetMemoryLimit(0)
			SVD(tensor.Ones(1000, 1000))
		}},
	} {
		func() {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) {
					t.Errorf("got %v, want %q with %q", err, c.kind, c.words)
				}
			}()
			c.f()
		}()
	}
}

func TestOnlyTheResultsRemain(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for _, shape := range [][]int{{2, 3, 3}, {3, 4}, {0, 2, 2}, {0, 0}, {3, 0}, {0, 3}} {
			a := tensor.Randn(shape...)
			square := a.MatMul(a.T()).Add(tensor.Eye(a.Dim(-2)))
			buffers := tensor.Memory().Buffers
			u, s, vh := SVD(a)
			q, r := QR(a)
			values, vectors := Eigh(square)
			sign, log := SLogDet(square)
			for _, y := range []ten{u, s, vh, q, r, values, vectors, sign, log, SVDVals(a), PInv(a), MatrixRank(a), LstSq(a, a), Solve(square, a), Inv(square), Det(square), Cholesky(square)} {
				if y.Device() != a.Device() || y.DType() == tensor.Float64 || y.Len() > 0 && slices.ContainsFunc(y.Float64s(), math.IsNaN) {
					t.Errorf("for %v, a result is %v", shape, y)
				}
				y.Release()
			}
			if now := tensor.Memory().Buffers; now > buffers {
				t.Errorf("for %v, the buffers went from %d to %d", shape, buffers, now)
			}
		}
	})
}

func TestLeastSquaresOfManyRowsKeepsASmallColumn(t *testing.T) {
	enginetest.Fresh(t)
	x := tensor.Randn(20_000, 2).Mul(tensor.Of([]float32{1000, 1}))
	x = tensor.Concat(1, x, x.Slice(1, 1, 2)) // the two equal columns share their weight
	if got := LstSq(x, x.MatMul(tensor.Of([]float32{0.001, 2, 0}))); !got.AllClose(tensor.Of([]float32{0.001, 1, 1}), 1e-4) || MatrixRank(x).Int() != 2 {
		t.Errorf("got %v", got)
	}
}

func TestTiesAmongUnusedVectorsDoNoHarm(t *testing.T) {
	enginetest.Fresh(t)
	a := tensor.Of([]float64{3, 0, 0}).Diag()
	for name, top := range map[string]func(ten) ten{
		"Eigh": func(a ten) ten { _, v := Eigh(a); return v.Select(1, 2) },
		"SVD":  func(a ten) ten { u, _, _ := SVD(a.Pad(0, 0, 1, 0)); return u.Select(1, 0) },
	} {
		if g := autodiff.Grad(func(a ten) ten { return top(a).Sum().Square() })(a); !g.IsFinite().All().Bool() || !g.Any().Bool() {
			t.Errorf("%s: the gradient is %v", name, g)
		}
	}
}
