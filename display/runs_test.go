package display

import (
	"encoding/base64"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/show/live/livetest"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/tensor"
)

func TestWhereAPointLands(t *testing.T) {
	// Each letter adds a point to the series of that name.
	for order, want := range map[string]string{
		"tttvtttv":       "t[1 2 3 4 5 6] v[3 6]",
		"tvtvtv":         "t[1 2 3] v[1 2 3]",
		"aaabbbccc":      "a[1 2 3] b[1 2 3] c[1 2 3]",
		"vtttvttt":       "v[0 3] t[1 2 3 4 5 6]",
		"vttt":           "v[0] t[1 2 3]",
		"aaAaaAbbBbbB":   "a[1 2 3 4] A[2 4] b[1 2 3 4] B[2 4]",
		"AaaAaaBbbBbb":   "A[0 2] a[1 2 3 4] B[0 2] b[1 2 3 4]",
		"aAaAaAbBbBbB":   "a[1 2 3] A[1 2 3] b[1 2 3] B[1 2 3]",
		"aaaAbbB":        "a[1 2 3] A[3] b[1 2] B[2]",
		"aabbaab":        "a[1 2 3 4] b[1 2 3]",
		"ababbbab":       "a[1 2 3] b[1 2 3 4 5]",
		"ttvttvvtttv":    "t[1 2 3 4 5 6 7] v[2 4 5 7]",
		"ttvwttvwttvwxy": "t[1 2 3 4 5 6] v[2 4 6] w[2 4 6] x[6] y[6]",
	} {
		for _, eager := range []bool{false, true} { // a frame may record the points at any time
			c := NewCurve("", Smooth(0.5))
			var got []string
			for _, name := range order {
				if c.Add(string(name), 1); eager {
					c.Points(string(name))
				}
			}
			for i, name := range order {
				if x, _ := c.Points(string(name)); strings.IndexRune(order, name) == i {
					got = append(got, fmt.Sprintf("%c%v", name, x))
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %v, want %s", order, got, want)
			}
		}
	}
}

func TestConcurrentRuns(t *testing.T) {
	var c *Curve
	got := picture(t, livetest.Run(func(cell *livetest.Cell) {
		c = NewCurve("loss")
		var done []<-chan struct{}
		for _, name := range []string{"=a", "b"} {
			done = append(done, cell.Go(func() {
				for range 3 {
					c.Run(name).Add("val", 2)
					for range 1000 {
						c.Run(name).Add("train", 1)
					}
				}
			}))
		}
		<-done[0]
		<-done[1]
	}))
	x, _ := c.Run("b").Points("val")
	if whole, _ := c.Points("=a/val"); fmt.Sprint(x, whole) != "[0 1000 2000] [0 1000 2000]" || !strings.Contains(got.Text(), "b/train: 1 at 3000") {
		t.Errorf("got %v, %v and %s", x, whole, got.Text())
	}
	r := c.state()
	styles := map[string][2]int{}
	for _, line := range r.settings.outlines(r.series) {
		styles[line.Name] = [2]int{line.Color, line.Dash}
	}
	if a := styles["=a/train"][0]; styles["=a/val"] != [2]int{a, 1} || styles["b/train"] != [2]int{1 - a, 0} || styles["b/val"] != [2]int{1 - a, 1} {
		t.Errorf("the colours and dashes are %v", styles)
	}
	path := filepath.Join(t.TempDir(), "c.csv")
	if err := c.Save(path); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); !strings.HasPrefix(string(text), "series,x,y,run\n") || !strings.Contains(string(text), "\nval,1000,2,'=a\n") {
		t.Errorf("got %.100q", text)
	}
}

func TestEqualDataIsSmoothedEqually(t *testing.T) {
	got := picture(t, livetest.Run(func(*livetest.Cell) {
		c := NewCurve("loss", Smooth(0.5))
		for _, name := range []string{"a", "b", "c"} {
			for _, y := range []int{3, 6} {
				c.Add(name, y)
			}
		}
	}))
	// The average of 3 and 6 is 5, in the legend and under the pointer.
	if svg := got.Data["image/svg+xml"]; strings.Count(svg, `12px;fill:#787D85">5<`) != 3 || strings.Count(svg, ">min 3<") != 3 {
		t.Errorf("the legend is wrong in %s", svg)
	}
	if want := `title="step 2&#10;a: 5 (raw 6)&#10;b: 5 (raw 6)&#10;c: 5 (raw 6)"`; !strings.Contains(got.Data["text/html"], want) {
		t.Errorf("there is no %s", want)
	}
}

func TestWhichValueIsBest(t *testing.T) {
	for _, c := range []struct {
		title, series string
		opts          []Option
		want          string
	}{
		{"Loss", "train", nil, "min 1"}, {"loss", "val_acc", nil, "max 9"}, {"", "rising", nil, "max 9"}, {"accuracy", "a", []Option{MarkMin()}, "min 1"},
	} {
		got := picture(t, livetest.Run(func(*livetest.Cell) {
			curve := NewCurve(c.title, append(c.opts, Size(400, 150))...)
			for _, y := range []int{2, 1, 9, 5} {
				curve.Add(c.series, y)
			}
		}))
		if !strings.Contains(got.Data["image/svg+xml"], ">"+c.want+"<") {
			t.Errorf("%s, %s: no %q", c.title, c.series, c.want)
		}
	}
}

func TestTipsGiveRealPointsAndStayText(t *testing.T) {
	got := picture(t, livetest.Run(func(*livetest.Cell) {
		c := NewCurve(`"><b>`, YRange(0, 50_000))
		for i := 1; i <= 100_000; i++ {
			if c.Add(`"><b>`, i); i == 12_345 {
				c.Add("val", 7)
			}
		}
	}))
	page := got.Data["text/html"]
	for _, want := range []string{`"step 1&#10;`, `"step 100000&#10;`, `"step 12345&#10;&#34;&gt;&lt;b&gt;: 12345&#10;val: 7"`, "50,000 out of range"} {
		if !strings.Contains(page, want) {
			t.Errorf("there is no %s", want)
		}
	}
	if strings.Contains(page, "<b>") || strings.Contains(page, "<script") || len(page) > 60_000 {
		t.Errorf("the page has %d bytes: %.300s", len(page), page)
	}
}

func TestACurveOverDates(t *testing.T) {
	c := NewCurve("")
	c.AddAt("a", time.Date(2024, 2, 29, 0, 0, 0, 0, time.FixedZone("", 3600)), 1)
	if got := c.String(); got != "a: 1 at 2024-02-29 (1 point)" {
		t.Errorf("got %q", got)
	}
	if cell := livetest.Run(func(*livetest.Cell) { c.Add("a", 1) }); !strings.Contains(fmt.Sprint(cell.Panic), "for all its points") {
		t.Errorf("got %v", cell.Panic)
	}
}

func TestARowIsOneLiveOutput(t *testing.T) {
	var loss *Curve
	first := livetest.Run(func(cell *livetest.Cell) {
		Row(func() {
			loss = NewCurve("loss", Size(200, 150))
			Row(func() { <-cell.Go(func() { Bar([]string{"wren"}, []int{3}, Size(150, 160)) }) })
		})
		if loss.Add("train", 2); func() bool { _, again := render.Value(loss); return again }() {
			t.Error("the curve would be shown twice")
		}
	})
	got := picture(t, first)
	config, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(got.Data["image/png"])))
	if err != nil || config.Width != 350 || config.Height != 160 || strings.Count(got.Data["text/html"], "<img ") != 2 ||
		got.Text() != "loss\ntrain: 2 at 1 (1 point)\nbar chart, 1 bar\nwren  3" {
		t.Errorf("got %v, %v and %q", config, err, got.Text())
	}

	saved := livetest.Run(func(*livetest.Cell) {
		func() {
			defer func() { _ = recover() }()
			Row(func() {
				Show(tensor.Eye(2))
				Show("<b>")
				Show(loss)
				panic("bug")
			})
		}()
		Show(loss)
		loss.Add("train", 1)
	}).Saved()
	if len(saved) != 3 || !strings.Contains(saved[0].Data["text/html"], "<table") || strings.Contains(saved[0].Data["text/html"], "<b>") {
		t.Fatalf("got %d outputs", len(saved))
	}
	for _, copy := range saved {
		if !strings.Contains(copy.Text(), "train: 1 at 2") {
			t.Errorf("a copy stands at %q", copy.Text())
		}
	}
}

func TestALaterRunIsSmoothedAsTheFirstIs(t *testing.T) {
	for _, run := range []string{"tttvtttvtttv", "vtttvtttv", "tvtvtv"} {
		for _, given := range []bool{false, true} {
			c := NewCurve("", Smooth(0.9))
			for _, prefix := range []string{"a", "b"} {
				for i, name := range run {
					if given {
						c.AddAt(prefix+string(name), i, i*i)
					} else {
						c.Add(prefix+string(name), i*i)
					}
				}
			}
			all := c.state().record()
			if a, b := fmt.Sprint(all[0].smoothed, all[1].smoothed), fmt.Sprint(all[2].smoothed, all[3].smoothed); a != b {
				t.Errorf("%s, with x %v: got %s and %s", run, given, a, b)
			}
		}
	}
}
