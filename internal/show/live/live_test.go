package live

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gradbook/gradbook/internal/show/live/livetest"
	"github.com/gradbook/gradbook/internal/show/output"
)

// These tests run on a fake clock, so they check the pace without depending on the machine.

func TestDrawingTakesASmallShareOfTheTime(t *testing.T) {
	for _, cost := range []time.Duration{0, time.Millisecond, 30 * time.Millisecond, 200 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			const run = time.Minute
			frames := len(livetest.Run(func(*livetest.Cell) {
				v := Show(func(bool) output.Bundle { time.Sleep(cost); return output.Text("") })
				for start := time.Now(); time.Since(start) < run; time.Sleep(10 * time.Millisecond) {
					v.Changed()
				}
				time.Sleep(time.Hour) // so that the end does not meet a frame in progress
			}).Frames())
			if share := float64(time.Duration(frames)*cost) / float64(run); share > 0.035 || frames < 5 || frames > 310 {
				t.Errorf("frames of %v: %d of them took %.1f%% of the time", cost, frames, 100*share)
			}
		})
	}
}

func TestAPanicWhileDrawingIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		cell := livetest.Run(func(*livetest.Cell) {
			Show(func(final bool) output.Bundle {
				if calls++; calls == 2 {
					panic("device lost")
				}
				return output.Text(fmt.Sprint(final))
			}).Changed()
			time.Sleep(time.Second)
		})
		if saved := cell.Saved(); !strings.Contains(cell.Streams(), "device lost") || len(saved) != 1 || saved[0].Text() != "true" {
			t.Errorf("got %q and %v", cell.Streams(), saved)
		}
	})
}

func TestABarTellsTheRateAndTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cell := livetest.Run(func(*livetest.Cell) {
			b := StartBar("<a>", 1000, false)
			defer b.End()
			time.Sleep(100*time.Second - firstPause)
			b.Set(250)
			time.Sleep(time.Second)
		})
		frames := cell.Frames()
		if got, want := frames[1].Text(), "<a>  25% |█████               | 250/1000 · 1 min 40 s · 2.5/s · 5 min 00 s left"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		last := frames[len(frames)-1]
		if !strings.HasSuffix(last.Text(), "stopped") || *last.Progress != (output.Progress{Done: 250, Total: 1000, Final: true}) || strings.Contains(last.Data["text/html"], "<a>") {
			t.Errorf("the last frame is %v", last)
		}
	})
}

func TestACompiledProgramPrintsAFewLines(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	defer func(out, err *os.File) { os.Stdout, os.Stderr = out, err }(os.Stdout, os.Stderr)
	os.Stdout, os.Stderr = f, f
	synctest.Test(t, func(*testing.T) {
		v := Show(func(final bool) output.Bundle { return output.Text(fmt.Sprint("curve ", final)) })
		outer := StartBar("", 70, false)
		for i := range 70 {
			StartBar("", 1, false).End()
			time.Sleep(99 * time.Millisecond)
			v.Changed()
			outer.Set(i + 1)
		}
		outer.End()
	})
	log, _ := os.ReadFile(f.Name())
	if lines := strings.Split(strings.TrimSpace(string(log)), "\n"); len(lines) != 4 || !strings.Contains(lines[2], "70/70") || lines[3] != "curve true" {
		t.Errorf("got\n%s", log)
	}
}
