package chart

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

func numbered(format string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func row(values ...float64) Matrix { return Matrix{Values: values, Rows: 1, Columns: len(values)} }

func TestFiguresSayWhatTheyShowAndWhatTheyDrop(t *testing.T) {
	small := Frame{Width: 240, Height: 150}
	var many []Series
	for i, name := range numbered("run %d", 30) {
		many = append(many, Series{Name: name, Color: i, Points: []Point{{0, nan}}})
	}
	large := Matrix{Values: make([]float64, 60*60), Rows: 60, Columns: 60, RowNames: numbered("class %d", 60)}
	for _, c := range []struct {
		figure *Figure
		want   []string
	}{
		{Heatmap(Frame{}, row(216110, 268757), nil), []string{"216110", "268757"}},
		{Heatmap(Frame{}, row(0.979, 0.984, 0.1), nil), []string{"0.979", "0.984", "0.100"}},
		{Heatmap(Frame{}, row(0.979, 0.984, 268757), nil), []string{"0.979", "0.984", "268757"}},
		{Heatmap(Frame{}, row(1.2e-7, 1.3e-7, 12345678), &[2]float64{0, 1}), []string{"1.2e-7", "12345678", "1 out of range"}},
		{Heatmap(small, row(0.97901, 0.97904, 0.1, 0.2, 0.3), nil), []string{"0.979", "values are rounded"}},
		{Confusion(Frame{}, Matrix{Values: []float64{9998, 2, 0, 0}, Rows: 2, Columns: 2}), []string{"9998 of 10000 right (99.98%)"}},
		{Confusion(Frame{}, large), []string{"no room for the counts", "1 name in 2 is shown"}},
		{Lines(Frame{}, many, false), []string{"run 29", "× 30 NaN or Inf"}},
		{Lines(small, many, false), []string{"run 0", "and 21 more", "× 30 NaN or Inf"}},
		{Histogram(Frame{YRange: &[2]float64{0, 1}}, []float64{1, 1, 2}, nil, Groups{}, 2), []string{"1 bar cut off"}},
		{Bars(small, Matrix{Values: make([]float64, 300), Rows: 300, Columns: 1, RowNames: numbered("%d", 300)}), []string{"the first 256 of 300", noRoom}},
	} {
		all := texts(t, c.figure.SVG(Notebook))
		for _, want := range c.want {
			if !slices.Contains(all, want) {
				t.Errorf("there is no %q in %q", want, all)
			}
		}
	}
}

func TestAbridgedNamesStayApart(t *testing.T) {
	for want, names := range map[string][]string{
		"short|a rather long nam…":              {"short", "a rather long name indeed"},
		"transf…0.001|transf…0.003":             {"transformer, wide, lr=0.001", "transformer, wide, lr=0.003"},
		"cat on…1|cat on…2|dog on…1|dog on…2":   {"cat on the long mat 1", "cat on the long mat 2", "dog on the long mat 1", "dog on the long mat 2"},
		"the same long na…|the same long na…":   {"the same long name again", "the same long name again"},
		"model.…1.attentio…|model.…2.attentio…": {"model.encoder.layers 1.attention.query", "model.encoder.layers 2.attention.query"},
	} {
		got := abridge(names, func(s string) bool { return len([]rune(s)) <= 18 })
		if got := strings.Join(got, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// A stencil records where text is drawn.
type stencil struct {
	vg.Canvas
	boxes []vg.Rectangle
}

func (s *stencil) FillString(face font.Face, at vg.Point, text string) {
	s.boxes = append(s.boxes, box(at.X, at.Y, at.X+face.Width(text), at.Y+0.75*face.Font.Size))
}

func TestTheLabelsOfBarsNeverOverprint(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 150 {
		m := Matrix{Rows: 1 + r.IntN(1+r.IntN(50)), Columns: 1 + r.IntN(3)}
		m.RowNames = numbered(strings.Repeat("name ", r.IntN(3)*r.IntN(8))+"%d", m.Rows)
		size, shift := []float64{1e-6, 1, 1e6}[r.IntN(3)], float64(r.IntN(3))/2
		for range m.Rows * m.Columns {
			m.Values = append(m.Values, (r.Float64()-shift)*size)
		}
		var f Frame
		if r.IntN(2) == 0 {
			f.Width, f.Height = 150+r.IntN(600), 150+r.IntN(400)
		}
		figure, s := Bars(f, m), &stencil{Canvas: vg.MultiCanvas()}
		figure.paint(&painter{Canvas: draw.NewCanvas(s, vg.Length(figure.width), vg.Length(figure.height)), Theme: Paper, density: 1})
		for i, a := range s.boxes {
			if slices.ContainsFunc(s.boxes[:i], func(b vg.Rectangle) bool {
				return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
			}) || a.Min.X < 0 || a.Max.X > vg.Length(figure.width) {
				t.Fatalf("label %d at %v overprints or is cut, in %d×%d:\n%s", i, a, figure.width, figure.height, figure.Text)
			}
		}
	}
}

func TestDateTicks(t *testing.T) {
	start := time.Date(2023, 12, 30, 22, 10, 0, 0, time.FixedZone("", 5*3600+1800))
	for want, span := range map[string]time.Duration{
		"23:00\nDec 30, 2023|00:00\nDec 31, 2023|01:00|02:00": 4 * time.Hour,
		"Dec 31\n2023|Jan 1\n2024|Jan 2|Jan 3":                4 * 24 * time.Hour,
		"Jan 2024|Apr 2024|Jul 2024|Oct 2024":                 365 * 24 * time.Hour,
		"2030|2040|2050|2060":                                 40 * 365 * 24 * time.Hour,
	} {
		s := scale{lo: Seconds(start), hi: Seconds(start.Add(span)), zone: start.Location()}
		var labels []string
		for _, tick := range s.ticks(4) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMinorTicks(t *testing.T) {
	for length, want := range map[vg.Length]int{300: 19, 60: 7, 20: 3, 5: 0} {
		if got := (&scale{lo: 1, hi: 100, log: true}).minorTicks(length); len(got) != want {
			t.Errorf("%v pixels have %d ticks, want %d", length, len(got), want)
		}
	}
}
