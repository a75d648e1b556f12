package limits

import (
	"math"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

func TestProductsAndQuantiles(t *testing.T) {
	prod := func(x ten) ten { return x.Prod() }
	cumProd := func(x ten) ten { return x.CumProd(0) }
	median := func(x ten) ten { return x.Median() }
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			for _, c := range []struct {
				name        string
				f           func(ten) ten
				x, y, slope []float64
			}{
				{"Prod", prod, []float64{0, 2, 3}, []float64{0}, []float64{6, 0, 0}},
				{"Prod", prod, []float64{0, 0, 3}, []float64{0}, []float64{0, 0, 0}},
				{"Prod", prod, []float64{1e-30, 1e-30, 2}, nil, []float64{2e-30, 2e-30}},
				{"Prod", prod, []float64{inf, 2, 3}, []float64{inf}, []float64{6, inf, inf}},
				{"CumProd", cumProd, []float64{2, 0, 3}, []float64{2, 0, 0}, []float64{1, 8, 0}},
				{"CumProd", cumProd, []float64{0, 0, 3}, []float64{0, 0, 0}, []float64{1, 0, 0}},
				{"CumProd", cumProd, []float64{1e-30, 1e-30, 2}, nil, []float64{1, 3e-30}},
				{"CumSum", func(x ten) ten { return x.CumSum(0) }, []float64{1, inf, 2}, []float64{1, inf, inf}, []float64{3, 2, 1}},
				{"Median", median, []float64{-inf, 1, inf}, []float64{1}, []float64{0, 1, 0}},
				{"Median", median, []float64{1, inf, inf, inf}, []float64{inf}, []float64{0}},
				{"Median", median, []float64{-inf, 1}, []float64{-inf}, []float64{0.5, 0.5}},
				{"Median", median, []float64{-3e38, 3e38}, []float64{0}, []float64{0.5, 0.5}},
				{"Median", median, []float64{3e38, 3e38}, []float64{3e38}, []float64{0.5, 0.5}},
				{"Quantile", func(x ten) ten { return x.Quantile(0) }, []float64{1, inf}, []float64{1}, []float64{1, 0}},
				{"Quantile", func(x ten) ten { return x.Quantile(0.25) }, []float64{1, inf}, []float64{inf}, []float64{0.75, 0.25}},
			} {
				y, slope := withGradient(c.f, of(d, c.x...), false)
				if got := slices.Concat(y[:len(c.y)], slope[:len(c.slope)]); !slices.EqualFunc(got, slices.Concat(c.y, c.slope), near) {
					t.Errorf("%v %s of %g is %g with slopes %g, want %g and %g", d, c.name, c.x, y, slope, c.y, c.slope)
				}
			}
		}
	})
}

func near(got, want float64) bool { return agrees(got, want, 0) }

func TestRemainders(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			u, v := of(d, 0, 2, -2, 0x1p100, 0x1p-100, -0x1p-100, 2), of(d, 2, inf, inf, 3, 2, 2, 2)
			expect(t, "Mod", u.Mod(v), 0, 2, inf, 1, 0x1p-100, 2, 0)
			expect(t, "FloorDiv", u.FloorDiv(v), 0, 0, -1, 0x1p100/3, 0, -1, 1)
		}
	})
}

// Gates saturate, so no input that fits may lead to NaN.
func TestRecurrentLayersStayFinite(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			x := of(d, slices.Concat(finiteRows...)...).Reshape(2, -1, 3)
			for _, m := range []nn.Module{nn.NewLSTM(3, 4), nn.NewGRU(3, 4)} {
				y, slope := withGradient(func(x ten) ten { return layer(m, x) }, x, false)
				if slices.ContainsFunc(slices.Concat(y, slope), func(v float64) bool { return !(math.Abs(v) < 100) }) {
					t.Errorf("%v %T gives %g with slopes %g", d, m, y, slope)
				}
			}
		}
	})
}
