package picture

import (
	"math"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

func TestUsersPlots(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, values := range [][]float64{
		{}, {0}, {nan}, {inf, -inf}, {1e17, 1e17}, {1e17, 1e17 + 16}, {1e308, -1e308, 0}, {math.MaxFloat64, math.MaxFloat64},
		{-math.MaxFloat64, math.MaxFloat64}, {5e-324, 1e-323}, {5e-324, 1e308}, {-1, 0, 1, nan, 2}, {1, 1 + 1e-12}, {-3, -3},
	} {
		for _, log := range []bool{false, true} {
			p, line := plot.New(), &plotter.Line{LineStyle: plotter.DefaultLineStyle}
			for i, v := range values {
				line.XYs = append(line.XYs, plotter.XY{X: float64(i), Y: v})
			}
			if p.Add(line); log {
				p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{}
			}
			if b, err := Plot(p); (err == nil) != (b.Data["image/png"] != "") {
				t.Errorf("%v: neither a picture nor an error", values)
			}
		}
	}
	p := plot.New()
	p.Add(plotter.NewFunction(math.Log))
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -1, 1, -1, 1
	if b, err := Plot(p); err != nil || b.Data["text/plain"] != "plot: x from -1 to 1, y from -1 to 1" {
		t.Errorf("a function that gives NaN: %q, %v", b.Data["text/plain"], err)
	}
}
