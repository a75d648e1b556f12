// Package live keeps a changing picture up to date, at a pace that costs the work
// behind it little. It is not public API.
package live

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

const (
	// The pause between frames doubles from the first to the usual, so that even a
	// short run is seen to move.
	firstPause = 50 * time.Millisecond
	usualPause = 200 * time.Millisecond
	// restFactor makes a pause at least so many times as long as the frame before it
	// took, which holds drawing to 2% of one core.
	restFactor = 50
	maxPause   = 10 * time.Second
)

// A View is one picture. Its frames are drawn on a timer's goroutine, so reporting a
// change costs a few atomic loads, and a change is shown even if no other follows it.
// The last frame is drawn before the cell that made the change ends.
type View struct {
	draw  func(final bool) output.Bundle
	id    string
	order int64     // among all views
	home  *task.Job // the job that showed the view, or nil in a compiled program

	watched atomic.Pointer[task.Job] // the running job whose end will call Flush
	due     atomic.Bool              // a frame is scheduled

	mu    sync.Mutex // guards the next four, and is never held while drawing
	sink  output.Sink
	timer *time.Timer
	pause time.Duration
	busy  bool // a frame is being drawn, and will schedule the next

	drawing sync.Mutex // keeps frames in order, and guards final
	final   bool       // the latest frame was drawn as a final one
}

var shown atomic.Int64

// Show displays the first frame of a new view. Any goroutine may be asked to draw.
func Show(draw func(final bool) output.Bundle) *View {
	v := &View{draw: draw, id: rand.Text(), order: shown.Add(1), home: Job(), pause: firstPause}
	if v.home == nil {
		v.pause = logPause
		return v
	}
	v.sink = v.home.Sink
	v.Again()
	return v
}

// Job returns the calling goroutine's job, or nil.
func Job() *task.Job {
	if c := task.Current(); c != nil {
		return c.Job
	}
	return nil
}

// Display shows a bundle in the calling goroutine's cell. With no cell it prints the
// plain text.
func Display(b output.Bundle) {
	if job := Job(); job != nil {
		job.Sink.Display("", b)
	} else {
		console.print(b)
	}
}

// Again shows the view in the calling goroutine's cell too. All its copies change together.
func (v *View) Again() {
	job := Job()
	if job == nil || v.home == nil {
		v.due.Store(false)
		Display(v.draw(true))
		return
	}
	v.watch(job)
	v.drawing.Lock()
	defer v.drawing.Unlock()
	v.final = v.watched.Load() == nil
	job.Sink.Display(v.id, v.draw(v.final))
}

// ShownHere reports whether the calling goroutine's cell made the view.
func (v *View) ShownHere() bool { return v.home != nil && v.home == Job() }

// watch sends further frames through a job, if that is still running: some clients
// ignore what an earlier cell sends.
func (v *View) watch(job *task.Job) {
	v.mu.Lock()
	defer v.mu.Unlock()
	end := func() {
		v.watched.CompareAndSwap(job, nil)
		v.Flush()
	}
	if v.watched.Load() != job && job.AtEnd(end) {
		v.watched.Store(job)
		v.sink = job.Sink
	}
}

// Changed schedules a frame.
func (v *View) Changed() {
	if job := Job(); job != nil && v.home != nil && job != v.watched.Load() {
		v.watch(job)
	}
	if v.due.Load() || v.due.Swap(true) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.busy {
		v.schedule()
	}
}

// schedule needs v.mu.
func (v *View) schedule() {
	if v.home == nil {
		console.waiting.Store(v, nil)
	}
	if v.timer != nil {
		v.timer.Stop()
	}
	v.timer = time.AfterFunc(v.pause, func() { v.frame(v.home != nil && v.watched.Load() == nil) })
}

// Flush draws a final frame now, unless one is showing and nothing has changed.
func (v *View) Flush() {
	task.Current().Critical(func() { v.frame(true) }) // an interrupt may be what ended the cell
}

func (v *View) frame(final bool) {
	v.drawing.Lock()
	defer v.drawing.Unlock()
	sink, ok := v.begin(final)
	if !ok {
		return
	}
	start := time.Now()
	if b := v.safely(final, sink); sink != nil {
		sink.Update(v.id, b)
	} else {
		console.print(b)
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	if v.busy = false; sink != nil {
		v.pause = min(max(min(2*v.pause, usualPause), restFactor*time.Since(start)), maxPause)
	}
	if v.due.Load() {
		v.schedule()
	}
}

// begin reports whether a frame is needed, and takes on all changes so far.
func (v *View) begin(final bool) (output.Sink, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	console.waiting.Delete(v)
	if v.timer != nil {
		v.timer.Stop()
	}
	if v.busy = v.due.Swap(false) || final && !v.final; v.busy {
		v.final = final
	}
	return v.sink, v.busy
}

// safely draws a frame, since a panic on the timer's goroutine would end the kernel. It
// reports a panic, and tries once more so that the picture is not lost.
func (v *View) safely(final bool, sink output.Sink) output.Bundle {
	b := output.Text("cannot draw")
	try := func() (cause any) {
		defer func() { cause = recover() }()
		b = v.draw(final)
		return nil
	}
	if cause := try(); cause != nil {
		if sink != nil {
			sink.Stream(output.Stderr, fmt.Sprintln("while drawing:", cause))
		} else {
			fmt.Fprintln(os.Stderr, "while drawing:", cause)
		}
		try()
	}
	return b
}
