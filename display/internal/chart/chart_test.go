package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var nan, inf = math.NaN(), math.Inf(1)

// hard holds the data that makes plotting libraries hang or panic.
var hard = [][]float64{
	{}, {0}, {nan}, {inf, -inf}, {1e17, 1e17}, {1e17, 1e17 + 16}, {1e308, -1e308, 0}, {math.MaxFloat64, math.MaxFloat64},
	{-math.MaxFloat64, math.MaxFloat64}, {5e-324, 1e-323}, {5e-324, 1e308}, {-1, 0, 1, nan, 2}, {1, 1 + 1e-12}, {-3, -3},
}

// texts parses an SVG, and returns its lettering.
func texts(t *testing.T, svg string) (all []string) {
	t.Helper()
	for d := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			if s := strings.TrimSpace(string(token)); s != "" {
				all = append(all, s)
			}
		case xml.StartElement:
			for _, a := range token.Attr {
				if a.Name.Local != "href" && (strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf")) {
					t.Fatalf("the SVG has %v", a)
				}
			}
		}
	}
}

func painted(t *testing.T, f *Figure) image.Image {
	t.Helper()
	img, err := png.Decode(bytes.NewReader(f.PNG(Paper, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return img
}

// extent returns the bounds of the pixels of one colour.
func extent(img image.Image, c color.NRGBA) (r image.Rectangle) {
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			if color.NRGBAModel.Convert(img.At(x, y)) == c {
				r = r.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return r
}

func TestHardDataAndHostileLabels(t *testing.T) {
	const label, shown = "<b>&\"\x1b\xff", "<b>&\"\\x1b\ufffd"
	for _, values := range hard {
		for _, log := range []bool{false, true} {
			f := Frame{Zone: map[bool]*time.Location{false: time.UTC}[log], Title: label, XLabel: label, YLabel: label, LogX: log, LogY: log, Width: 200, Height: 150}
			s, stack := Series{Name: label}, Stack{Count: 1, Channels: 1, Height: 1, Width: len(values), Captions: []string{label}}
			for _, v := range values {
				s.Points, stack.Values = append(s.Points, Point{v, v}), append(stack.Values, float32(v))
			}
			for _, figure := range []*Figure{
				Lines(f, []Series{s}, true), Scatter(f, values, values, Groups{}), Histogram(f, values, nil, Groups{}, 0), Bars(f, Matrix{Values: values, Rows: len(values), Columns: 1, RowNames: slices.Repeat([]string{label}, len(values))}),
				Heatmap(f, Matrix{Values: values, Rows: 1, Columns: len(values), RowNames: []string{label}}, nil), Images(f, stack, 0, 1, 0),
			} {
				if !slices.Contains(texts(t, figure.SVG(Notebook)), shown) || !strings.HasPrefix(figure.Text, shown) {
					t.Errorf("%v: the title is missing from %q", values, figure.Text)
				}
				if size := painted(t, figure).Bounds().Size(); size != image.Pt(200, 150) {
					t.Errorf("%v: the picture is %v", values, size)
				}
			}
		}
	}
}

func TestTicksAreDistinctAndInOrder(t *testing.T) {
	r, cases := rand.New(rand.NewPCG(1, 2)), slices.Clone(hard)
	for range 2000 {
		v := r.NormFloat64() * math.Pow10(r.IntN(40)-20)
		cases = append(cases, []float64{v, v + math.Abs(v)*r.Float64()*math.Pow10(r.IntN(16)-8)})
	}
	for _, values := range cases {
		for _, log := range []bool{false, true} {
			s := newScale(log)
			for _, v := range values {
				s.include(v)
			}
			s.settle(nil, 0.04)
			ticks := s.ticks(r.IntN(7))
			ok := len(ticks) >= 2 && len(ticks) <= 10
			for i := 1; i < len(ticks); i++ {
				ok = ok && ticks[i].Value > ticks[i-1].Value && ticks[i].Label != ticks[i-1].Label
			}
			if !ok {
				t.Errorf("%v, log %v: %v", values, log, ticks)
			}
		}
	}
}

func TestTickLabels(t *testing.T) {
	for want, s := range map[string]scale{
		"0 20k 40k 60k 80k 100k":    {lo: 0, hi: 1e5},
		"−0.2 0 0.2 0.4":            {lo: -0.3, hi: 0.5, fraction: true},
		"1 2":                       {lo: 1, hi: 2},
		"1e-5 0.0001 0.001 0.01":    {lo: 1e-5, hi: 0.05, log: true},
		"0.2 0.5 1 2":               {lo: 0.15, hi: 3, log: true},
		"0 2e-7 4e-7 6e-7 8e-7":     {lo: 0, hi: 9e-7, fraction: true},
		"2019 2020 2021 2022 2023":  {lo: 2019, hi: 2023},
		"1.00 1.01 1.02 1.03 1.04 ": {lo: 1, hi: 1.04, fraction: true},
	} {
		var labels []string
		for _, tick := range s.ticks(5) {
			labels = append(labels, strings.Replace(tick.Label, "e−", "e-", 1))
		}
		if got := strings.Join(labels, " "); got != strings.TrimSpace(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func noisy(n int) *Trace {
	r, trace := rand.New(rand.NewPCG(3, 4)), &Trace{Frame: new(Frame)}
	for i := range n {
		trace.Add(Point{float64(i), r.Float64()})
	}
	return trace
}

func TestATraceKeepsWhatMatters(t *testing.T) {
	trace := Trace{Frame: new(Frame)}
	special := map[int]float64{0: 0.25, 1234: 9, 55_555: nan, 700_001: -9, 999_999: 0.75}
	for i := range 1_000_000 {
		v, ok := special[i]
		if !ok {
			v = 0.5 + math.Sin(float64(i))/2
		}
		trace.Add(Point{float64(i), v})
	}
	s := trace.Series("s", 512)
	for i, v := range special {
		if !slices.ContainsFunc(s.Points, func(p Point) bool { return fmt.Sprint(p) == fmt.Sprint(Point{float64(i), v}) }) {
			t.Errorf("point %d was lost", i)
		}
	}
	figure := Lines(Frame{}, []Series{s}, true)
	if want := "s: 0.75 at 999999 (1,000,000 points, first 0.25, min -9, max 9, 1 NaN or Inf)"; figure.Text != want {
		t.Errorf("got %q, want %q", figure.Text, want)
	}
	svg := figure.SVG(Notebook)
	if all := texts(t, svg); len(svg) > 30_000 || !slices.Contains(all, "0.75") || !slices.Contains(all, "× 1 NaN or Inf") {
		t.Errorf("the SVG has %d bytes and the lettering %q", len(svg), all)
	}
}

func TestSmootherHasNoBias(t *testing.T) {
	var s Smoother
	got := fmt.Sprintf("%.4g", []float64{s.Add(3, 0.5), s.Add(nan, 0.5), s.Add(6, 0.5)})
	if got != "[3 NaN 5]" {
		t.Errorf("got %s", got)
	}
}

func TestTheLastPointIsDrawnAfterAGap(t *testing.T) {
	points := []Point{{0, 0}, {1, 0}, {2, nan}, {3, 1}}
	for range 50 {
		points = slices.Insert(points, 0, Point{0, 0})
	}
	img := painted(t, Lines(Frame{}, []Series{{Points: points}}, true))
	if r := extent(img, colorOf(0)); r.Max.X < 620 {
		t.Errorf("the line covers only %v", r)
	}
}

func TestHeatmapsAndImagesAreTheRightWayUp(t *testing.T) {
	heat := painted(t, Heatmap(Frame{}, Matrix{Values: []float64{1, 2, 2, 3}, Rows: 2, Columns: 2}, nil))
	low, high := extent(heat, viridis[0]), extent(heat, viridis[len(viridis)-1])
	if low.Empty() || low.Min.X >= high.Min.X {
		t.Errorf("the first cell is at %v and the last at %v", low, high)
	}
	rgb := painted(t, Images(Frame{}, Stack{Values: []float32{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}, Count: 1, Channels: 3, Height: 2, Width: 2}, 0, 1, 0))
	red, green, blue := extent(rgb, color.NRGBA{255, 0, 0, 255}), extent(rgb, color.NRGBA{0, 255, 0, 255}), extent(rgb, color.NRGBA{0, 0, 255, 255})
	if red.Empty() || green != red.Add(image.Pt(red.Dx(), 0)) || blue != red.Add(image.Pt(0, red.Dy())) {
		t.Errorf("red is at %v, green at %v and blue at %v", red, green, blue)
	}
}

func TestHistogramCounts(t *testing.T) {
	got := Histogram(Frame{}, []float64{1, 3, 3, nan}, nil, Groups{}, 0).Text
	want := "histogram of 3 values from 1 to 3\n1 NaN or Inf\n1  1  " + strings.Repeat("█", 15) + "\n2  0\n3  2  " + strings.Repeat("█", 30)
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSVGLabelsKeepTheirWidthsInAnyFont(t *testing.T) {
	// Each digit of the font is 0.556 of its size, which is 14 in a title.
	for title, want := range map[string]string{"0123456789": "77.9", "<text 損失": ""} {
		label := regexp.MustCompile(`<text (?:textLength="(.*?)")?[^>]*>` + html.EscapeString(title) + "<")
		if got := label.FindStringSubmatch(Lines(Frame{Title: title}, nil, false).SVG(Notebook)); got == nil || got[1] != want {
			t.Errorf("%s: got %q, want the width %q", title, got, want)
		}
	}
}

func TestLettersThatTheFontLacksBringAnSVG(t *testing.T) {
	for title, want := range map[string]bool{"loss": false, "потеря": false, "損失": true} {
		if _, got := Lines(Frame{Title: title}, nil, false).Still().Data["image/svg+xml"]; got != want {
			t.Errorf("%s: SVG is %v", title, got)
		}
	}
}

func BenchmarkRedraw(b *testing.B) {
	for _, n := range []int{1000, 10_000_000} {
		trace := noisy(n)
		for _, final := range []bool{false, true} {
			b.Run(fmt.Sprintf("points=%d/final=%v", n, final), func(b *testing.B) {
				for b.Loop() {
					frame := Lines(Frame{Title: "loss"}, []Series{trace.Series("train", 512)}, true).Live(final)
					b.ReportMetric(float64(len(frame.Data["image/svg+xml"])+len(frame.Data["text/html"])+len(frame.Data["image/png"])), "B/frame")
				}
			})
		}
	}
}
