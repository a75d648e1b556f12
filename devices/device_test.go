package devices

import (
	"math"
	"strings"
	"testing"
)

func TestHalfPrecisionRoundsToNearestEven(t *testing.T) {
	for _, c := range []struct {
		from     func(uint16) float32
		to       func(float32) uint16
		one, inf uint16
	}{{FromFloat16, ToFloat16, 0x3c00, 0x7c00}, {FromBFloat16, ToBFloat16, 0x3f80, 0x7f80}} {
		nan := float64(c.from(c.to(math.Float32frombits(0x7f800001))))
		if c.from(c.one) != 1 || !math.IsInf(float64(c.from(c.inf)), 1) || c.to(math.MaxFloat32) != c.inf || !math.IsNaN(nan) {
			t.Errorf("one, infinity or NaN is wrong where one is %#x", c.one)
		}
		for h := range c.inf - 1 {
			x := c.from(h)
			middle := x + (c.from(h+1)-x)/2
			got := [...]uint16{c.to(x), c.to(-x), c.to(math.Nextafter32(middle, 0)), c.to(middle), c.to(math.Nextafter32(middle, math.MaxFloat32))}
			if want := [...]uint16{h, h | 0x8000, h, h + h&1, h + 1}; got != want {
				t.Fatalf("around %v: got %#x, want %#x", x, got, want)
			}
		}
	}
}

func TestTruncate(t *testing.T) {
	for _, c := range []struct {
		x    float64
		d    DType
		want int64
	}{
		{-2.9, Int64, -2}, {math.NaN(), Int32, 0}, {1e30, Int64, math.MaxInt64}, {-1e30, Int64, math.MinInt64},
		{3e9, Int32, math.MaxInt32}, {-1, Uint8, 255}, {256.5, Uint8, 0},
	} {
		if got := Truncate(c.x, c.d); got != c.want {
			t.Errorf("Truncate(%v, %v) = %d, want %d", c.x, c.d, got, c.want)
		}
	}
}

func TestPhiloxMatchesItsPublishedValue(t *testing.T) {
	if got, want := Philox(0, 0), [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}; got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

func TestEveryOperationHasAWholeRow(t *testing.T) {
	names := map[string]bool{}
	for op, row := range Ops {
		if row.Name == "" || names[row.Name] || row.Arity < 1 || row.C == "" || row.Float == nil || (row.CInt == "") != (row.Int == nil) {
			t.Errorf("row %d (%q) is missing, repeated or incomplete", op, row.Name)
		}
		names[row.Name] = true
	}
}

func TestDivisionFollowsPython(t *testing.T) {
	for _, c := range [][4]float64{{7, 2, 3, 1}, {-7, 2, -4, 1}, {7, -2, -4, -1}, {-7, -2, 3, -1}, {-6, 2, -3, 0}} {
		a, b := int64(c[0]), int64(c[1])
		floats := [4]float64{c[0], c[1], Ops[FloorDiv].Float(c[0], c[1], 0), Ops[Mod].Float(c[0], c[1], 0)}
		if ints := [4]float64{c[0], c[1], float64(Ops[FloorDiv].Int(a, b, 0)), float64(Ops[Mod].Int(a, b, 0))}; floats != c || ints != c {
			t.Errorf("got %v and %v, want %v", floats, ints, c)
		}
	}
	if got := Ops[FloorDiv].Float(1, 0.1, 0); got != 9 {
		t.Errorf("1 // 0.1 = %v, want 9", got)
	}
}

func TestGradientRowsAreSlopes(t *testing.T) {
	for op, of := range map[Op]Op{ReLUGrad: ReLU, SigmoidGrad: Sigmoid, TanhGrad: Tanh, GELUGrad: GELU, GELUTanhGrad: GELUTanh, SiLUGrad: SiLU} {
		f := func(x float64) float64 { return Ops[of].Float(x, 0, 0) }
		for _, x := range []float64{-3, -0.4, 0.7, 2} {
			saved := x
			if op == SigmoidGrad || op == TanhGrad {
				saved = f(x)
			}
			if got, want := Ops[op].Float(3, saved, 0), 3*(f(x+1e-6)-f(x-1e-6))/2e-6; math.Abs(got-want) > 1e-8 {
				t.Errorf("%v at %v is %v, want %v", op, x, got, want)
			}
		}
	}
}

func TestLoopMergesAxes(t *testing.T) {
	dst, row, none := Dense(1, Float32, 2, 3, 1, 5).Transposed(0, 1), Dense(1, Float32, 5), View{}
	var l Loop
	l.Elementwise(&dst, &dst, &row, &none)
	if l.Rank != 2 || l.Shape[0] != 6 || l.Shape[1] != 5 || l.Offsets(13) != [4]int{13, 13, 3, 0} {
		t.Errorf("got %+v", l)
	}
}

func TestOpenNamesTheProblem(t *testing.T) {
	for name, want := range map[string]string{"tpu": `unknown device "tpu"`, "cpu:x": "a number must follow", "cpu:-1": "a number must follow"} {
		if _, err := Open(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) gave %v, want %q", name, err, want)
		}
	}
}

func TestPromotionIsPyTorchs(t *testing.T) {
	for a := range DType(NumDTypes) {
		for b := range DType(NumDTypes) {
			want := max(a, b) // the released dtypes are numbered in the order of promotion
			if min(a, b) == Float16 && max(a, b) == BFloat16 {
				want = Float32
			}
			if got := Promote(a, b); got != want {
				t.Errorf("%v with %v gave %v, want %v", a, b, got, want)
			}
		}
	}
}
