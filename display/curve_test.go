package display

import (
	"bytes"
	"fmt"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/live/livetest"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/tensor"
)

// picture returns the one final picture that a cell leaves.
func picture(t *testing.T, cell *livetest.Cell) livetest.Frame {
	t.Helper()
	saved := cell.Saved()
	if len(saved) != 1 || saved[0].Data["image/png"] == "" {
		t.Fatalf("the cell left %d outputs, and the panic %v", len(saved), cell.Panic)
	}
	return saved[0]
}

func TestTheLastPointIsDrawnHoweverTheCellEnds(t *testing.T) {
	for name, end := range map[string]func(*livetest.Cell){
		"return":    func(*livetest.Cell) {},
		"panic":     func(*livetest.Cell) { panic("bug") },
		"interrupt": (*livetest.Cell).Interrupt,
	} {
		got := picture(t, livetest.Run(func(cell *livetest.Cell) {
			c := NewCurve("loss", LogY())
			for i := range 100_000 {
				c.Add("train", 1/float64(i+1))
			}
			c.Add("train", tensor.Of(0.125))
			end(cell)
		}))
		if !strings.Contains(got.Text(), "train: 0.125 at 100001") || !strings.Contains(got.Data["image/svg+xml"], ">0.125<") {
			t.Errorf("%s: got %q", name, got.Text())
		}
	}
}

func TestACurveGrowsWhileTheCellRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cell := livetest.Run(func(cell *livetest.Cell) {
			c := NewCurve("loss")
			for i := range 3 {
				c.Add("train", i)
				time.Sleep(time.Minute) // a long step must not hold back the point before it
				if got := cell.Saved()[0].Text(); !strings.Contains(got, fmt.Sprintf("train: %d at %d", i, i+1)) {
					t.Errorf("after point %d: %q", i, got)
				}
			}
			if _, ok := render.Value(c); ok {
				t.Error("the curve would be shown twice")
			}
		})
		picture(t, cell)
	})
}

func TestLaterCellsAndGoroutinesAddToACurve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c *Curve
		first := livetest.Run(func(*livetest.Cell) { c = NewCurve("") })
		second := livetest.Run(func(cell *livetest.Cell) {
			var workers []<-chan struct{}
			for range 4 {
				workers = append(workers, cell.Go(func() {
					for range 5000 {
						c.Add("a", 1)
					}
				}))
			}
			for _, done := range workers {
				<-done
			}
		})
		if got := picture(t, second); !got.Update || got.ID != picture(t, first).ID || !strings.Contains(got.Text(), "at 20000 (20,000 points") {
			t.Errorf("the second cell sent %q", got.Text())
		}
		<-first.Go(func() { c.Add("a", 7) })
		time.Sleep(time.Minute)
		if got := picture(t, second).Text(); !strings.Contains(got, "7 at 20001") {
			t.Errorf("after the cell: %q", got)
		}
		if b, ok := render.Value(c); !ok || b.Data["image/png"] == "" {
			t.Error("the curve does not show as a later cell's value")
		}
	})
}

func TestFramesStaySmall(t *testing.T) {
	cell := livetest.Run(func(*livetest.Cell) {
		c := NewCurve("", Smooth(0.5))
		for i := range 100_000 {
			v := math.Sin(float64(i))
			if i%7 == 0 {
				v = math.NaN()
			}
			c.Add(fmt.Sprint("series ", i%50), v)
		}
	})
	if n := len(picture(t, cell).Data["image/svg+xml"]); n > 200_000 {
		t.Errorf("the SVG has %d bytes", n)
	}
}

func TestStepsAndFiles(t *testing.T) {
	dir := t.TempDir()
	var c *Curve
	livetest.Run(func(*livetest.Cell) {
		c = NewCurve("loss")
		tensor.Scope(func() { c.Add("train", tensor.Of([]float32{3})) })
		c.Add("train", float32(2.5))
		c.Add("a,b", math.NaN())
		c.AddAt("train", tensor.Of(10), uint8(1))
		c.Add("train", 1e-9)
		c.Add("a,b", 4)
	})
	if x, y := c.Points("train"); fmt.Sprint(x, y) != "[1 2 10 11] [3 2.5 1 1e-09]" {
		t.Errorf("got %v %v", x, y)
	}
	read := func(name string) []byte {
		if err := c.Save(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return data
	}
	if got, want := string(read("c.csv")), "series,x,y\ntrain,1,3\ntrain,2,2.5\ntrain,10,1\ntrain,11,1e-09\n\"a,b\",2,NaN\n\"a,b\",11,4\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if config, err := png.DecodeConfig(bytes.NewReader(read("c.PNG"))); err != nil || config.Width != 1280 {
		t.Errorf("the PNG is %v, %v", config, err)
	}
	if !bytes.HasPrefix(read("c.svg"), []byte("<svg")) || c.Save(filepath.Join(dir, "c.gif")) == nil || c.Save(filepath.Join(dir, "no", "c.png")) == nil {
		t.Error("a bad name was accepted, or the SVG is none")
	}
}

func TestAddDoesNotWaitForAGPU(t *testing.T) {
	enginetest.Fresh(t)
	synctest.Test(t, func(t *testing.T) {
		cell := livetest.Run(func(*livetest.Cell) {
			c := NewCurve("")
			for _, v := range []any{float32(0.5), []int{7}, float32(2)} {
				tensor.Scope(func() {
					y := tensor.Of(v).To(enginetest.Queued)
					c.Add("a", y)
					y.Assign(0)
				})
			}
			if c.Add("a", 9); tensor.Memory().Buffers != 3 {
				t.Errorf("%d scalars are waiting, not 3", tensor.Memory().Buffers)
			}
			if seen := lifetime.Holdings(c); len(seen) > 0 {
				t.Errorf("a walk of the curve found %v", seen)
			}
			if _, y := c.Points("a"); fmt.Sprint(y) != "[0.5 7 2 9]" || tensor.Memory().Buffers != 0 {
				t.Errorf("got %v, and %d buffers", y, tensor.Memory().Buffers)
			}
		})
		picture(t, cell)
	})
}

func TestADevicesErrorIsNotLostInAFrame(t *testing.T) {
	enginetest.Fresh(t)
	synctest.Test(t, func(t *testing.T) {
		cell := livetest.Run(func(*livetest.Cell) {
			c, x := NewCurve(""), tensor.Ones(2).To(enginetest.Queued)
			c.Add("a", x.Take(0, tensor.Of([]int{5}).To(enginetest.Queued)))
			time.Sleep(time.Second)
			c.Add("a", 1)
		})
		if got := picture(t, cell).Text(); !strings.Contains(fmt.Sprint(cell.Panic), "out of range") || !strings.Contains(got, "NaN") {
			t.Errorf("got the panic %v and %q", cell.Panic, got)
		}
	})
}

func BenchmarkAdd(b *testing.B) {
	livetest.Run(func(*livetest.Cell) {
		c, loss := NewCurve("loss"), tensor.Of(float32(0.5))
		for b.Loop() {
			c.Add("train", loss)
		}
	})
}

// BenchmarkCurveShare runs the same steps with and without a curve and a bar, in turns,
// and reports the median extra time. Each turn is a cell of about two seconds, with its
// last frame.
func BenchmarkCurveShare(b *testing.B) {
	x, w := tensor.Randn(128, 256), tensor.Randn(256, 256)
	step := func() (loss float64) {
		tensor.Scope(func() { loss = x.MatMul(w).Tanh().Mean().Item() })
		return loss
	}
	var extra []float64
	for b.Loop() {
		steps, start := 0, time.Now()
		livetest.Run(func(*livetest.Cell) {
			for ; time.Since(start) < 2*time.Second; steps++ {
				step()
			}
		})
		plain := time.Since(start)
		livetest.Run(func(*livetest.Cell) {
			c := NewCurve("loss")
			for i := range Progress(steps) {
				c.Add("train", step()+(2+math.Sin(float64(i)))/math.Sqrt(float64(i+10)))
			}
		})
		extra = append(extra, 100*(time.Since(start).Seconds()/plain.Seconds()-2))
	}
	slices.Sort(extra)
	b.ReportMetric(extra[len(extra)/2], "%extra")
}
