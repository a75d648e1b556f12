package cpu

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/task"
)

// A job is an operation cut into items that can run in any order, on any thread.
type job interface {
	// run does the items from lo up to hi.
	run(w *worker, lo, hi int)
}

// Costs are rough nanoseconds on one core.
const (
	blockCost    = 4_000   // the least work worth claiming
	parallelCost = 12_000  // the least work worth sharing
	longCost     = 200_000 // the least work worth interrupting

	// A thread that has nothing to do watches for this long before it sleeps, which
	// bridges the gaps between the operations of a step.
	spinTime = 200 * time.Microsecond
)

// The states of a helper.
const (
	spinning = iota
	asleep
	offered // a job awaits it, which the caller may still take back
	running
	awaited // it is running, and the caller sleeps until it is done
)

// A helper is a goroutine that lends its thread to the current job.
type helper struct {
	state      atomic.Int32
	_          [124]byte
	wake, done chan struct{}
	w          worker
}

// A share is the items that one thread starts with. Equal operations give a thread
// the same part of a tensor, which is then in its cache. A thread that has finished
// its share takes from the others.
type share struct {
	next atomic.Int64
	end  int
	_    [112]byte
}

// pool runs one job at a time. A caller that finds it busy works alone.
var pool struct {
	sync.Mutex
	helpers []*helper
	shares  []share
	job     job
	grain   int
	failed  atomic.Bool
}

func threads() int { return runtime.GOMAXPROCS(0) }

// expect lets an interrupt stop the operation, if its cost makes that worth looking for.
func (w *worker) expect(cost int) {
	if cost >= longCost && w.ctx == nil && !w.steady {
		w.ctx = task.Current()
	}
}

// parallel runs the n items of a job, which cost about the same.
func (w *worker) parallel(j job, n, itemCost int) {
	itemCost = max(itemCost, 1)
	total, grain := n*itemCost, ceilDiv(blockCost, itemCost)
	w.expect(total)
	if total >= parallelCost && n > grain && w.err == nil {
		if team := min(threads(), ceilDiv(n, grain), 2*total/parallelCost); team > 1 && pool.TryLock() {
			defer pool.Unlock()
			w.lead(j, n, grain, team)
			return
		}
	}
	grain = ceilDiv(longCost, itemCost)
	for lo := 0; lo < n && !w.stopped(); lo += grain {
		w.block(j, lo, min(lo+grain, n))
	}
}

func (w *worker) block(j job, lo, hi int) {
	m := w.mark()
	j.run(w, lo, hi)
	w.release(m)
}

// lead runs a job with team-1 helpers.
func (w *worker) lead(j job, n, grain, team int) {
	for len(pool.helpers) < team-1 {
		h := &helper{wake: make(chan struct{}, 1), done: make(chan struct{}, 1)}
		pool.helpers = append(pool.helpers, h)
		go h.serve(len(pool.helpers))
	}
	if cap(pool.shares) < team {
		pool.shares = make([]share, team)
	}
	pool.shares, pool.job, pool.grain = pool.shares[:team], j, grain
	pool.failed.Store(false)
	for i := range pool.shares {
		pool.shares[i].next.Store(int64(n * i / team))
		pool.shares[i].end = n * (i + 1) / team
	}
	helpers := pool.helpers[:team-1]
	for _, h := range helpers {
		h.w.kernels, h.w.ctx = w.kernels, w.ctx
		if h.state.Swap(offered) == asleep {
			h.wake <- struct{}{}
		}
	}
	w.work(0)
	for _, h := range helpers {
		if !h.state.CompareAndSwap(offered, spinning) && !h.leaves(running) && h.state.CompareAndSwap(running, awaited) {
			<-h.done
		}
		if h.w.err != nil {
			w.fail(h.w.err)
		}
		h.w.ctx, h.w.err = nil, nil
	}
	pool.job = nil
}

// work claims items until there are none. A panic becomes the job's error, since
// the other threads must finish before anything unwinds.
func (w *worker) work(own int) {
	level := w.mark()
	defer func() {
		if r := recover(); r != nil {
			err, ok := r.(error)
			if !ok {
				err = fmt.Errorf("%v", r)
			}
			w.fail(err)
			w.release(level)
		}
		if w.err != nil {
			pool.failed.Store(true)
		}
	}()
	for i := range pool.shares {
		s := &pool.shares[(own+i)%len(pool.shares)]
		for int(s.next.Load()) < s.end {
			if w.stopped() || pool.failed.Load() {
				return
			}
			if lo := int(s.next.Add(int64(pool.grain))) - pool.grain; lo < s.end {
				w.block(pool.job, lo, min(lo+pool.grain, s.end))
			}
		}
	}
}

func (h *helper) serve(index int) {
	for {
		if !h.leaves(spinning) && h.state.CompareAndSwap(spinning, asleep) {
			<-h.wake
		}
		if h.state.CompareAndSwap(offered, running) {
			h.w.work(index)
			if h.state.Swap(spinning) == awaited {
				h.done <- struct{}{}
			}
		}
	}
}

// leaves reports whether h leaves a state within spinTime. It lets others run now
// and then: the pool may occupy every processor, and on a busy machine the thread that
// it waits for may want this very core.
func (h *helper) leaves(state int32) bool {
	start := time.Now()
	for yielded := time.Duration(0); ; {
		for range 256 {
			if h.state.Load() != state {
				return true
			}
		}
		waited := time.Since(start)
		if waited > spinTime {
			return false
		}
		if waited-yielded > spinTime/8 {
			yielded = waited
			runtime.Gosched()
			yieldCore()
		}
	}
}
