package ranks

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/task"
)

const (
	// joinTime is how long the other ranks may take to start.
	joinTime = 2 * time.Minute
	// listenGap is the time between two looks for an alarm.
	listenGap = 50 * time.Millisecond
	// alarmAfter is how long a rank in trouble waits for the others to come by themselves.
	alarmAfter = 200 * time.Millisecond
	// spinTime is how long a rank that has nothing else to do waits without sleeping.
	spinTime = 20 * time.Millisecond
)

// A World is all the ranks, as one of them sees them. Any goroutine may use it.
type World struct {
	Rank, Size int
	Local      int // the number of this rank among those of its host
	Neighbours int // how many ranks may run on just the CPUs that this one may, itself included

	queue   chan func()
	wake    chan struct{}           // ends a pause when a goroutine begins to wait
	waiters atomic.Int32            // goroutines that wait for a call
	trouble atomic.Pointer[Failure] // this rank's own, in this cell
	share   atomic.Pointer[float64]

	// The rest belongs to the goroutine that serves the queue.
	link      Link
	interrupt func()   // ends the running cell; nil between cells
	verdict   *Failure // why the cell has failed, which all the ranks know
	comparing bool
	closing   bool
	alarmed   bool      // this rank has sent an alarm that the others have yet to take
	since     time.Time // when the present wait began
}

// Join opens the link, and makes the World the Current one. It returns nil for a lone rank.
func Join(open Opener) (*World, error) {
	w := &World{queue: make(chan func(), 1024), wake: make(chan struct{}, 1)}
	joined := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		err := w.open(open)
		if joined <- err; err == nil && w.Size > 1 {
			w.serve()
		}
		select {} // MPI may have left state with this thread, which would end with the goroutine
	}()
	select {
	case err := <-joined:
		if err != nil || w.Size == 1 {
			return nil, err
		}
	case <-time.After(joinTime):
		return nil, fmt.Errorf("the other ranks have not joined in %v; see whether they started, and whether the hosts can reach each other", joinTime)
	}
	current.Store(w)
	return w, nil
}

func (w *World) open(open Opener) (err error) {
	if w.link, err = open(w.pause); err != nil {
		return err
	}
	if w.Rank, w.Size = w.link.Rank(), w.link.Size(); w.Size == 1 {
		w.link.Close()
		return w.link.Err()
	}
	w.findNeighbours()
	return w.link.Err()
}

func (w *World) serve() {
	ticker := time.NewTicker(listenGap)
	for {
		select {
		case f := <-w.queue:
			f()
		case <-ticker.C:
			if w.interrupt != nil && w.verdict == nil && (w.link.Alarmed() || w.link.Err() != nil) {
				w.meet(statement{Busy: true})
			}
		}
	}
}

// pause leaves the CPU to a cell that still computes, and to other processes in a long wait.
func (w *World) pause() {
	waited := time.Since(w.since)
	if w.comparing && !w.alarmed && waited > alarmAfter && (w.closing || w.trouble.Load() != nil) {
		w.link.Alarm()
		w.alarmed = true
	}
	if w.waiters.Load() == 0 || w.comparing && waited > spinTime {
		select {
		case <-w.wake:
		case <-time.After(200 * time.Microsecond):
		}
	}
}

// A Call is under way, or done.
type Call struct {
	w    *World
	done chan struct{}
	err  error
}

var errNoCell = errors.New("the ranks work together only while a cell runs")

func (w *World) enqueue(f func() error) *Call {
	c := &Call{w: w, done: make(chan struct{})}
	w.queue <- func() {
		defer close(c.done)
		c.err = f()
	}
	return c
}

// Start queues a call. Once every rank has come to a call of the same description, move runs,
// unless it is nil. If they have come to different ones, the cell fails.
func (w *World) Start(description string, move func(Link) error) *Call {
	return w.enqueue(func() error {
		if w.interrupt == nil {
			return errNoCell
		}
		if w.meet(statement{Call: description}); w.verdict != nil {
			return w.verdict
		}
		if move == nil {
			return nil
		}
		return errors.Join(move(w.link), w.link.Err())
	})
}

// Done is closed when the call no longer uses its memory.
func (c *Call) Done() <-chan struct{} { return c.done }

// Wait returns when the call is done. An interrupt ends the goroutine, and not the call.
func (c *Call) Wait() error {
	var interrupted <-chan struct{}
	ctx := task.Current()
	if ctx != nil && ctx.Job != nil {
		interrupted = ctx.Job.Done()
	}
	c.w.waiters.Add(1)
	defer c.w.waiters.Add(-1)
	select {
	case c.w.wake <- struct{}{}:
	default:
	}
	select {
	case <-c.done:
	case <-interrupted:
		ctx.Exit()
	}
	return c.err
}

// WriteOnce runs write on rank 0, and returns on every rank when that is done. The ranks need not
// all call it: one that names a file which rank 0 is not writing writes that itself.
func WriteOnce(path string, write func() error) (err error) {
	w := Current()
	if w == nil {
		return write()
	}
	own := statement{Call: "writing " + path, Optional: true}
	if w.Rank == 0 {
		if err = write(); err != nil {
			own.Error = err.Error()
		}
	}
	var first statement
	stopped := w.enqueue(func() error {
		if w.interrupt == nil {
			return nil
		}
		if first = w.meet(own); w.verdict != nil {
			return w.verdict
		}
		return nil
	}).Wait()
	switch {
	case w.Rank == 0:
		return err
	case stopped != nil:
		return stopped
	case first.Call != own.Call:
		return write()
	case first.Error != "":
		return errors.New("on rank 0: " + first.Error)
	}
	return nil
}

// Share returns this rank's part of the rows of the present batch.
func (w *World) Share() float64 {
	if share := w.share.Load(); share != nil {
		return *share
	}
	return 1 / float64(w.Size)
}

// SetShare sets what Share returns, until the cell ends at the latest.
func (w *World) SetShare(share float64) { w.share.Store(&share) }
