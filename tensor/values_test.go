package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func brief(t T) string { return fmt.Sprint(t.DType(), " ", t.Shape(), " ", t.Float64s()) }

// The expected values are PyTorch's, or NumPy's where PyTorch lacks the operation.
func TestEdgeValues(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		if widest() != tensor.Float64 {
			t.Skip("some cases need float64")
		}
		type celsius float32
		of, nan, inf := tensor.Of, float32(math.NaN()), float32(math.Inf(1))
		f := func(x ...float32) T { return of(x) }
		half, bytes, holes := f(1).As(tensor.Float16), of([]uint8{200, 3}), of([][]float32{{1, nan, 4}, {nan, nan, nan}})
		for i, c := range []struct {
			got  T
			want string
		}{
			{of(3), "int64 [] [3]"},
			{of(1.5), "float64 [] [1.5]"},
			{of([2][]int16{{-1}, {2}}), "int32 [2 1] [-1 2]"},
			{of([][2]celsius{{1, 2}}), "float32 [1 2] [1 2]"},
			{of([]uint32{math.MaxUint32}), "int64 [1] [4.294967295e+09]"},
			{of([][]bool{}), "bool [0 0] []"},
			{tensor.Eye(2), "float32 [2 2] [1 0 0 1]"},
			{tensor.Eye(0), "float32 [0 0] []"},
			{tensor.Arange(3), "int64 [3] [0 1 2]"},
			{tensor.Linspace(-1, 1, 5), "float32 [5] [-1 -0.5 0 0.5 1]"},
			{tensor.Linspace(2, 3, 1), "float32 [1] [2]"},
			{tensor.OnesLike(bytes), "uint8 [2] [1 1]"},

			{half.Mul(1e-3).Mul(0), "float16 [1] [0]"},
			{half.Add(of(1.0)), "float16 [1] [2]"},
			{half.Add(f(1).As(tensor.BFloat16)), "float32 [1] [2]"},
			{half.Add(of([]int{1})), "float16 [1] [2]"},
			{f(0.1).As(tensor.Float16).Eq(0.1), "bool [1] [1]"},
			{f(0.1).Eq(0.1), "bool [1] [1]"},
			{f(1).Add(of([]float64{1})), "float64 [1] [2]"},
			{bytes.Add(100), "uint8 [2] [44 103]"},
			{bytes.Add(of(1)), "uint8 [2] [201 4]"},
			{bytes.Add(of(0.5)), "float64 [2] [200.5 3.5]"},
			{bytes.Mul(0.5), "float32 [2] [100 1.5]"},
			{bytes.Gt(-1), "bool [2] [1 1]"},
			{bytes.Eq(259), "bool [2] [0 0]"},
			{of([]bool{true}).Add(1), "int64 [1] [2]"},
			{tensor.Where(of([]bool{true, false}), 1, 0.5), "float32 [2] [1 0.5]"},
			{of([]int{1<<53 + 1}).Sub(1 << 53), "int64 [1] [1]"},
			{f(-1.7, 1.7).As(tensor.Int32), "int32 [2] [-1 1]"},
			{of([]int{-7, 7}).Mod(3), "int64 [2] [2 1]"},
			{of([]int{-7, 7}).FloorDiv(-2), "int64 [2] [3 -4]"},
			{of([]int{-7, 7}).Clamp(0, nil), "int64 [2] [0 7]"},
			{f(0.5, 1.5, 2.5).Round(), "float32 [3] [0 2 2]"},
			{f(nan, 1).Clamp(0, 2), "float32 [2] [NaN 1]"},
			{f(nan, inf, 1).IsFinite(), "bool [3] [0 0 1]"},
			{f(nan, inf, inf).IsClose(f(nan, inf, 1), 1, 1), "bool [3] [0 1 0]"},

			{f().Sum(), "float32 [] [0]"},
			{f().Prod(), "float32 [] [1]"},
			{f().Mean(), "float32 [] [NaN]"},
			{f().All(), "bool [] [1]"},
			{f().Any(), "bool [] [0]"},
			{f().LogSumExp(), "float32 [] [-Inf]"},
			{f(1).Var(), "float32 [] [NaN]"},
			{f(1, 2).Sum(tensor.KeepDims), "float32 [1] [3]"},
			{f(1, nan, 3).Max(), "float32 [] [NaN]"},
			{f(1, nan, 3).ArgMax(0), "int64 [] [1]"},
			{f(1, nan, 3).Median(), "float32 [] [NaN]"},
			{f(1, inf, inf, inf).Median(), "float32 [] [+Inf]"},
			{f(1000, -inf).LogSumExp(), "float32 [] [1000]"},
			{f(-inf, -inf).LogSumExp(), "float32 [] [-Inf]"},
			{f(1000, 1000, -inf).Softmax(0), "float32 [3] [0.5 0.5 0]"},
			{f(1e6+1, 1e6+2, 1e6+3).Var(), "float32 [] [1]"},
			{f(0, 2, 3).PNorm(0), "float32 [] [2]"},
			{holes.NaNSum(1), "float32 [2] [5 0]"},
			{holes.NaNMean(1), "float32 [2] [2.5 NaN]"},
			{holes.NaNVar(1), "float32 [2] [4.5 NaN]"},
			{holes.NaNMax(1), "float32 [2] [4 NaN]"},
			{holes.NaNMin(1), "float32 [2] [1 NaN]"},
			{holes.NaNMedian(1), "float32 [2] [2.5 NaN]"},
			{tensor.Ones(18_000_000).Sum(), "float32 [] [1.8e+07]"},
			{tensor.Ones(4096).As(tensor.Float16).Sum(), "float16 [] [4096]"},
			{bytes.Sum(), "int64 [] [203]"},

			{first(f(2, nan, 1).Sort(0)), "float32 [3] [1 2 NaN]"},
			{of([]int{2, 0}).OneHot(3), "float32 [2 3] [0 0 1 1 0 0]"},
			{of(1).OneHot(2), "float32 [2] [0 1]"},
			{of([][]uint8{{2, 0}, {2, 2}}).BinCount(4), "int64 [4] [1 0 3 0]"},
			{of([][]float32{{0, 2}, {nan, 0}}).NonZero(), "int64 [2 2] [0 1 1 0]"},
			{of([][]int{{3, 1}, {3, 2}}).Unique(), "int64 [3] [1 2 3]"},
			{of(7).Unique(), "int64 [1] [7]"},
			{tensor.Concat(0, bytes, f(0.5)), "float32 [3] [200 3 0.5]"},
			{f(1, 2, 3).SliceStep(0, 1, tensor.End, math.MaxInt), "float32 [1] [2]"},
			{f(1, 2).Add(of(float32(1)).To("cpu")).Take(0, of([]int{1}).To("cpu")), "float32 [1] [3]"},
		} {
			if got := brief(c.got); got != c.want {
				t.Errorf("case %d: got %s, want %s", i, got, c.want)
			}
		}
	})
}

func TestComparingWholeTensors(t *testing.T) {
	x := tensor.Of([]float32{1, 2})
	got := []bool{
		x.Equal(tensor.Of([]int{1, 2})), x.Equal(x.Unsqueeze(0)), x.Equal(x.Flip()),
		x.AllClose(x.Add(1e-6)), x.AllClose(x.Add(1e-3)), x.AllClose(x.Add(1e-3), 1e-2), x.AllClose(x.Add(0.4), 0, 0.5),
		tensor.Of([]uint8{0}).AllClose(tensor.Of([]uint8{1}), 0, 1),
	}
	if want := []bool{true, false, false, true, false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// randomView applies a few random views to t.
func randomView(r *rand.Rand, t T) T {
	for range 3 {
		axis := r.IntN(t.Rank())
		switch r.IntN(4) {
		case 0:
			t = t.Transpose(axis, r.IntN(t.Rank()))
		case 1:
			t = t.Flip(axis)
		case 2:
			t = t.SliceStep(axis, r.IntN(t.Dim(axis)), tensor.End, 1+r.IntN(2))
		case 3:
			shape := slices.Insert(t.Shape(), axis, 1+r.IntN(2))
			t = t.Unsqueeze(axis).BroadcastTo(shape...)
		}
	}
	return t
}

func TestEveryWayOfReadingAViewAgrees(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(5, 6))
		for range 200 {
			a, b, c := 1+r.IntN(6), 1+r.IntN(30), 1+r.IntN(30)
			view := randomView(r, tensor.Arange(a*b*c).Reshape(a, b, c))
			want := view.Copy().Float64s()
			var shape []int
			for n := view.Len(); n > 1; n /= shape[len(shape)-1] {
				factor := 2 + r.IntN(12)
				for n%factor != 0 && factor < n {
					factor++
				}
				shape = append(shape, min(factor, n))
			}
			for name, got := range map[string][]float64{"Values": slices.Collect(view.Values()), "Reshape": view.Reshape(shape...).Float64s()} {
				if !slices.Equal(got, want) {
					t.Fatalf("%s of %v, reshaped to %v, differs from its copy", name, view.Shape(), shape)
				}
			}
		}
	})
}

func TestLargeConversions(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		rows := make([][]int16, 300)
		var want []int
		for i := range rows {
			for j := range 301 {
				rows[i], want = append(rows[i], int16(i-j)), append(want, i-j)
			}
		}
		x := tensor.Of(rows)
		if !slices.Equal(x.Ints(), want) || !slices.Equal(tensor.Of([][]int{want, want}).At(1).To("cpu").Ints(), want) {
			t.Error("the elements changed on the way in or out")
		}
		if got := tensor.Of([]int{1<<62 + 1}).Int(); got != 1<<62+1 {
			t.Errorf("Int gave %d", got)
		}
	})
}

func TestAssignChangesOnlyItsTensor(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.Of([][]float32{{1, 2}, {3, 4}})
		row, clone, wide := x.At(0), x.Clone(), x.At(1).BroadcastTo(2, 2)
		x.Assign(x.T())
		row.Set(9, -1)
		wide.Set(0, 0, 0)
		got := fmt.Sprint(x.Ints(), row.Ints(), clone.Ints(), wide.Ints())
		if want := "[1 3 2 4] [1 9] [1 2 3 4] [0 4 3 4]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}

		tensor.ResetPeak()
		before := tensor.Memory()
		x.Set(5, 1)
		if after := tensor.Memory(); after.Peak != before.Peak {
			t.Errorf("Set on the only holder of a buffer copied it: %+v, then %+v", before, after)
		}
		x.Assign(tensor.Of([]int{7, 8}).To("cpu"))
		if got := brief(x); got != "float32 [2 2] [7 8 7 8]" {
			t.Errorf("got %s", got)
		}
	})
}

func TestText(t *testing.T) {
	enginetest.Fresh(t)
	gone := tensor.Ones(2)
	gone.Release()
	for _, c := range []struct{ got, want string }{
		{tensor.Full(0.1).String(), "0.1 (float32 scalar on cpu)"},
		{tensor.Zeros(2, 0).String(), "float32 [2 0] on cpu\n[]"},
		{tensor.Of([]float64{1, -2.5, math.NaN()}).String(), "float64 [3] on cpu\n[ 1.0 -2.5  NaN]"},
		{tensor.Of([]float32{1e-5, 2}).String(), "float32 [2] on cpu\n[1.0000e-05 2.0000e+00]"},
		{tensor.Of([]bool{true, false}).String(), "bool [2] on cpu\n[ true false]"},
		{tensor.Arange(4).Reshape(2, 1, 2).String(), "int64 [2 1 2] on cpu\n[[[0 1]]\n\n [[2 3]]]"},
		{tensor.Arange(2000).Reshape(2, -1).String(), "int64 [2 1000] on cpu\n[[   0    1    2 ...  997  998  999]\n [1000 1001 1002 ... 1997 1998 1999]]"},
		{fmt.Sprintf("%.2f %d %5.1f", tensor.Full(0.126), tensor.Of([]int{1, 20}), tensor.Of(3)), "0.13 [ 1 20]   3.0"},
		{fmt.Sprint(gone), "<this tensor was released by Release; remove that call, or Clone the tensor before it>"},
		{fmt.Sprint(T(nil)), "<nil>"},
	} {
		if c.got != c.want {
			t.Errorf("got\n%s\nwant\n%s", c.got, c.want)
		}
	}
	for _, shape := range [][]int{{1 << 40}, {1 << 20, 1 << 20}, {9, 9, 9, 9, 9, 9}, slices.Repeat([]int{2}, 12), slices.Repeat([]int{7}, 12)} {
		if text := tensor.Ones().BroadcastTo(shape...).String(); len(text) > 40_000 || !strings.Contains(text, "...") {
			t.Errorf("shape %v gave %d bytes", shape, len(text))
		}
	}
}
