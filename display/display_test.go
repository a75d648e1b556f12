package display

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/show/live/livetest"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/tensor"
)

func TestFigures(t *testing.T) {
	m, v := tensor.Of([][]float32{{1, 2}, {3, 4}, {5, 6}}), tensor.Of([]int{0, 1, 1})
	defer autodiff.Watch(m).Close()
	small := Size(150, 150)
	for want, draw := range map[string]func(){
		"line: 6 at 2 (3 points, first 4":                         func() { Line(nil, []int{4, 5, 6}, small, Smooth(0.5)) },
		"a: 5 at 9 (3 points, first 1":                            func() { Line([]uint8{7, 8, 9}, m, small, Names("a", "b")) },
		"2: 6 at 1 (2 points, first 5":                            func() { Line([2]int{0, 1}, m, small) },
		"1: 4 at 2 (3 points, first 2":                            func() { Line(nil, [][]float64{{1, 1, 1}, {2, 3, 4}}, small) },
		"b: 6 at 1 (2 points, first 4":                            func() { Line(nil, [][]int{{1, 2}, {4, 6}}, small, Names("a", "b")) },
		"c: 6 at 1 (2 points, first 5":                            func() { Line(nil, m, small, Names("a", "b", "c")) },
		"c: 3 at 0 (1 point)":                                     func() { Line(nil, tensor.Of([][]int{{1}, {2}, {3}}), small, Names("a", "b", "c")) },
		"0: 1 at 7 (1 point)\n1: 4 at 9":                          func() { Line([]int{7, 8, 9}, [][]int{{1}, {2, 3, 4}}, small) },
		"0: 1 at 2 (3 points, first 0":                            func() { Line(nil, []*tensor.Tensor{v, m.At(0)}, small, MarkMax()) },
		"0: 2 at 20 (2 points, first 1, min 1, max 2)\n1: 4 at 6": func() { Line([][]int{{10, 20}, {5, 6}}, [][]int{{1, 2}, {3, 4}}, small) },
		"2 at 2024-03-01 12:30:00 (3 points":                      func() { Line([]string{"2024-02-29", "", "2024-03-01 12:30:00"}, []int{1, 5, 2}, small) },
		"x from 2020-01-02 to 2020-01-02":                         func() { Scatter([]time.Time{time.Date(2020, 1, 2, 0, 0, 0, 0, time.Local)}, []int{1}, small) },
		"max 9, 1 out of range)":                                  func() { Line(nil, []int{1, 9, 2}, small, YRange(0, 3)) },
		"to 9\n1 out of range":                                    func() { Scatter(nil, []int{1, 9, 2}, small, YRange(0, 3)) },
		"bar chart, 2 bars\nwren  216110\nrook":                   func() { Bar([]string{"wren", "rook"}, []int{216110, 268757}) },
		"6 bars\n   p  q\na  1  2":                                func() { Bar([]string{"a", "b", "c"}, m, small, Names("p", "q")) },
		"bar chart, 0 bars":                                       func() { Bar(nil, []int{}) },
		"line: no points":                                         func() { Line(nil, []float64{}, small) },
		"line: 1 at 0 (1 point)":                                  func() { Line(nil, []*tensor.Tensor{v.At(1)}, small) },
		"3 points in 2 groups, x from 0 to 1":                     func() { Scatter(v, []float32{1, 2, 3}, small, Groups(v), Names("no", "yes")) },
		"1 point in 2 groups, x from 1 to 1":                      func() { Scatter(nil, []int{0, 5}, small, LogY(), Groups([]string{"b", "a"})) },
		"2 values from 1 to 2\n1 NaN or Inf":                      func() { Histogram(tensor.Of([]float64{1, 2, math.NaN()}), small) },
		"2 out of range":                                          func() { Histogram(m, small, XRange(2, 5), Bins(3), LogY()) },
		"heat map, 3×3, from 0 to 0":                              func() { Heatmap(tensor.Zeros(3, 3), small) },
		"heat map, 3×2, from 1 to 6\n   a  b":                     func() { Heatmap(m.Unsqueeze(0), small, XNames("a", "b"), Range(0, 9)) },
		"heat map, 0×4":                                           func() { Heatmap(tensor.Zeros(0, 4), small) },
		"2 of 3 right (66.7%)":                                    func() { Confusion(m, v, small, Names("cat", "dog")) },
		"0 of 0 right":                                            func() { Confusion(tensor.Zeros(0), tensor.Zeros(0), small) },
		"16 images, 28×28 pixels, grey":                           func() { Image(tensor.Rand(16, 1, 28, 28)) },
		"1 image, 6×5 pixels, RGB":                                func() { Image(tensor.Rand(5, 6, 3)) },
		"1 image, 9×8 pixels, RGB":                                func() { Image(tensor.Rand(3, 8, 9)) },
		"3 images, 9×8 pixels, grey\nno  yes  y":                  func() { Image(tensor.Rand(3, 8, 9), Labels(v), Names("no", "yes")) },
		"2 images, 6×5 pixels, RGBA":                              func() { Image(tensor.Rand(2, 5, 6, 4)) },
		"the first 256 of 1,000":                                  func() { Image(tensor.Zeros(1000, 2, 2), small) },
		"0 images":                                                func() { Image(tensor.Zeros(0, 8, 8)) },
	} {
		t.Run(want, func(t *testing.T) {
			if got := picture(t, livetest.Run(func(*livetest.Cell) { draw() })).Text(); !strings.Contains(got, want) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestMisuseIsNamed(t *testing.T) {
	m := tensor.Zeros(3, 2)
	for want, f := range map[string]func(){
		"Heatmap: the option Smooth() does not apply": func() { Heatmap(m, Smooth(0.5)) },
		"Line: x has 4 values":                        func() { Line([]int{1, 2, 3, 4}, m) },
		"Line: y holds a string":                      func() { Line(nil, []string{"a"}) },
		"the size of neither axis":                    func() { Line(nil, m, Names("a")) },
		"shape [3 2] as 3 lines":                      func() { Line([]int{1, 2, 3}, m, Names("a", "b", "c")) },
		"the longest line has 2":                      func() { Line([]int{1}, [][]int{{1}, {1, 2}}) },
		"line 1 has 1 values, but its x has 2":        func() { Line([][]int{{1}, {1, 2}}, [][]int{{1}, {1}}) },
		`"01/02/2024", which is no date`:              func() { Line([]string{"01/02/2024"}, []int{1}) },
		"dates cannot be on a log axis":               func() { NewCurve("", LogX()).AddAt("a", time.Now(), 1) },
		"shape [2] or [2 k], not [3 2]":               func() { Bar([]string{"a", "b"}, m) },
		"a run needs a name":                          func() { NewCurve("").Run("") },
		"Line: y is nil":                              func() { Line(nil, nil) },
		"must be equally long":                        func() { Scatter(nil, [][]int{{1}, {1, 2}}) },
		"log axis must start above 0":                 func() { Line(nil, m, LogY(), YRange(0, 1)) },
		"Scatter: y must have one axis":               func() { Scatter(nil, m) },
		"Groups has 1":                                func() { Scatter(nil, []int{1, 2}, Groups([]int{1})) },
		"Histogram: the tensor is nil":                func() { Histogram(nil) },
		"limit of a figure":                           func() { Histogram(tensor.Zeros().BroadcastTo(1<<20, 1<<20)) },
		"[2 3 4] is not a matrix":                     func() { Heatmap(tensor.Zeros(2, 3, 4)) },
		"[64] is no image":                            func() { Image(tensor.Zeros(64)) },
		"0.5 is not a class":                          func() { Confusion(tensor.Full(0.5, 2), tensor.Zeros(2)) },
		"Add: y must be one number":                   func() { NewCurve("").Add("a", m) },
		"AddAt: x must be finite":                     func() { NewCurve("").AddAt("a", math.NaN(), 1) },
		"not made by display.NewCurve":                func() { new(Curve).Add("a", 1) },
		`no series "a"`:                               func() { NewCurve("").Points("a") },
	} {
		err, _ := livetest.Run(func(*livetest.Cell) { f() }).Panic.(error)
		if _, typed := errors.AsType[*tensor.Error](err); !typed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The counts are those of numpy.histogram, in NumPy 2.
func TestHistogramsMatchNumPy(t *testing.T) {
	tenths := tensor.Of([]float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9})
	for _, c := range []struct {
		dtype tensor.DType
		opts  []Option
		want  string
	}{
		{tensor.Float32, []Option{Bins(10), XRange(0, 1)}, "1111111111"},
		{tensor.Float16, []Option{Bins(10), XRange(0, 1)}, "1111111111"},
		{tensor.Float64, []Option{Bins(10), XRange(0, 1)}, "1120121011"},
		{tensor.Float32, []Option{Bins(9)}, "111111112"},
		{tensor.Float32, []Option{Bins(2), XRange(0.1, 0.3)}, "12"},
	} {
		text := picture(t, livetest.Run(func(*livetest.Cell) { Histogram(tenths.As(c.dtype), append(c.opts, Size(150, 150))...) })).Text()
		got := ""
		for _, found := range regexp.MustCompile(`(?m)^ *[\d.]+ to [\d.]+ +(\d+)`).FindAllStringSubmatch(text, -1) {
			got += found[1]
		}
		if got != c.want {
			t.Errorf("%v: want %s in\n%s", c.dtype, c.want, text)
		}
	}
}

func TestImageLevels(t *testing.T) {
	for _, c := range []struct {
		dtype        tensor.DType
		values       []float32
		black, white float64
	}{
		{tensor.Float32, []float32{0.4, 0.5}, 0, 1},
		{tensor.Float32, []float32{-1, 3, float32(math.Inf(1))}, -1, 3},
		{tensor.Float32, []float32{5, 5}, 0, 5},
		{tensor.Uint8, []float32{20, 30}, 0, 255},
	} {
		if black, white := levels(c.dtype, c.values); black != c.black || white != c.white {
			t.Errorf("%v: got %v to %v", c, black, white)
		}
	}
}

func TestSaveAs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.svg")
	livetest.Run(func(*livetest.Cell) { Heatmap(tensor.Eye(2), Title("a & b"), SaveAs(path)) })
	if svg, err := os.ReadFile(path); err != nil || !strings.Contains(string(svg), ">a &amp; b<") {
		t.Errorf("got %.100s, %v", svg, err)
	}
}

func TestText(t *testing.T) {
	saved := livetest.Run(func(*livetest.Cell) {
		HTML("<style>p{}</style><p>a &lt; <b>b</b></p>c")
		Markdown("# a")
	}).Saved()
	if saved[0].Text() != "a < b\nc" || saved[0].Data["text/html"] == "" || saved[1].Text() != "# a" || saved[1].Data["text/markdown"] != "# a" {
		t.Errorf("got %v", saved)
	}
}

func TestNestedProgressLeavesTwoBars(t *testing.T) {
	sum := 0
	cell := livetest.Run(func(cell *livetest.Cell) {
		for i := range Progress(1000) {
			for k := range Progress(10) {
				if sum += k; i == 500 && k == 3 {
					cell.Interrupt()
				}
			}
		}
	})
	saved := cell.Saved()
	if len(saved) != 2 || len(cell.Frames()) > 100 || sum != 500*45+6 {
		t.Fatalf("%d bars, %d frames, and the sum %d", len(saved), len(cell.Frames()), sum)
	}
	for i, want := range []output.Progress{{Done: 500, Total: 1000, Final: true}, {Done: 3, Total: 10, Final: true}} {
		if *saved[i].Progress != want {
			t.Errorf("bar %d is at %v, want %v", i, *saved[i].Progress, want)
		}
	}
}
