package live

import (
	"fmt"
	"html"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/petermattis/goid"

	"github.com/gradbook/gradbook/internal/show/output"
)

// A Bar shows how far some work has come. Only the goroutine that started it may use it.
type Bar struct {
	slot      *slot
	outer     *Bar
	goroutine int64

	label string
	bytes bool
	total int
	start time.Time
	done  atomic.Int64
	took  atomic.Int64 // nanoseconds, once the bar has ended
}

// A slot is a place on the screen. The bars of an inner loop take turns in one, so that
// a hundred epochs do not leave a hundred bars.
type slot struct {
	view  *View
	bar   atomic.Pointer[Bar]
	inner *slot
	over  atomic.Bool // no other bar will use the slot
}

// innermost maps the id of a goroutine to its open Bar.
var innermost sync.Map

// StartBar shows a bar that counts to total, in bytes or in rounds. The caller defers End.
func StartBar(label string, total int, bytes bool) *Bar {
	b := &Bar{goroutine: goid.Get(), label: label, bytes: bytes, total: total, start: time.Now()}
	if outer, ok := innermost.Swap(b.goroutine, b); ok {
		b.outer = outer.(*Bar)
		b.slot = b.outer.slot.inner
	}
	if b.slot != nil {
		b.slot.bar.Store(b)
		b.Set(0)
		return b
	}
	s := new(slot)
	s.bar.Store(b)
	s.view = Show(func(bool) output.Bundle { return s.bar.Load().bundle(s.over.Load()) })
	if b.slot = s; b.outer != nil {
		b.outer.slot.inner = s
	}
	if s.view.home == nil && columns() > 0 {
		s.view.pause = usualPause
	}
	return b
}

// Set records how much is done.
func (b *Bar) Set(done int) {
	b.done.Store(int64(done))
	if b.visible() {
		b.slot.view.Changed()
	}
}

// visible is false for an inner bar on a console, which has one line for bars.
func (b *Bar) visible() bool { return b.outer == nil || b.slot.view.home != nil }

// End stops the clock, where the bar stands.
func (b *Bar) End() {
	b.took.Store(max(1, int64(time.Since(b.start))))
	b.Set(int(b.done.Load()))
	if b.outer != nil {
		innermost.Store(b.goroutine, b.outer)
		return
	}
	innermost.Delete(b.goroutine)
	for s := b.slot; s != nil && s.bar.Load().visible(); s = s.inner {
		s.over.Store(true)
		s.view.Changed()
		s.view.Flush()
	}
	if b.slot.view.home == nil {
		console.flush()
	}
}

func (b *Bar) bundle(final bool) output.Bundle {
	took, done := time.Duration(b.took.Load()), int(b.done.Load())
	ended := took > 0
	if !ended {
		took = time.Since(b.start)
	}
	share, color := 1.0, "#2f81e0"
	if b.total > 0 {
		share = min(1, float64(done)/float64(b.total))
	}
	status := b.status(done, took, ended)
	if ended && done < b.total {
		color = "#e87d1e"
	} else if ended {
		color = "#1fa179"
	}
	label, filled := strings.TrimLeft(b.label+" ", " "), int(20*share)
	return output.Bundle{
		Data: map[string]string{
			"text/plain": fmt.Sprintf("%s%3d%% |%s%s| %s", label, int(100*share), strings.Repeat("█", filled), strings.Repeat(" ", 20-filled), status),
			"text/html": fmt.Sprintf(`<div style="font-variant-numeric:tabular-nums">%s`+
				`<span style="display:inline-block;width:240px;height:8px;margin-right:10px;border-radius:4px;background-color:rgba(128,132,140,0.25)">`+
				`<span style="display:block;width:%.1f%%;height:8px;border-radius:4px;background-color:%s"></span></span>%s</div>`,
				html.EscapeString(label), 100*share, color, status),
		},
		Progress: &output.Progress{Done: done, Total: b.total, Final: final},
	}
}

// status gives the count, the time so far, the rate and the time left.
func (b *Bar) status(done int, took time.Duration, ended bool) string {
	parts := []string{fmt.Sprintf("%d/%d", done, b.total), clock(took.Seconds())}
	if b.bytes {
		parts[0] = fmt.Sprintf("%.1f/%.1f MB", float64(done)/1e6, float64(b.total)/1e6)
	}
	if done > 0 && took > 0 {
		rate := float64(done) / took.Seconds()
		switch {
		case b.bytes:
			parts = append(parts, fmt.Sprintf("%.1f MB/s", rate/1e6))
		case rate >= 100:
			parts = append(parts, fmt.Sprintf("%.0f/s", rate))
		case rate >= 1:
			parts = append(parts, fmt.Sprintf("%.1f/s", rate))
		default:
			parts = append(parts, clock(1/rate)+" each")
		}
		if !ended && done < b.total {
			parts = append(parts, clock(float64(b.total-done)/rate)+" left")
		}
	}
	if ended && done < b.total {
		parts = append(parts, "stopped")
	}
	return strings.Join(parts, " · ")
}

func clock(seconds float64) string {
	switch s := int(min(seconds, 1e9) + 0.5); {
	case seconds < 59.95:
		return fmt.Sprintf("%.1f s", seconds)
	case s < 3600:
		return fmt.Sprintf("%d min %02d s", s/60, s%60)
	case seconds < 1e7:
		return fmt.Sprintf("%d h %02d min", s/3600, s/60%60)
	}
	return fmt.Sprintf("%.0f days", seconds/86400)
}
