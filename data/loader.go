package data

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Loader calls get for the rows from 0 to n-1, and yields what it returns in stacked batches,
// so that each range over it is one epoch in a new random order. y may be nil in every row.
//
//	batches := data.Loader(len(paths), 32, func(i int) (x, y *tensor.Tensor) {
//		return vision.Resize(vision.RGB(must(vision.Load(paths[i]))), 64, 64), tensor.Of(labels[i])
//	})
//
// get runs on several goroutines, at most two batches and a row for each goroutine ahead of the
// loop. Each call has a Scope and random numbers of its own, so an epoch depends on the seed
// alone. A panic in get fails the loop when it reaches that row, and names it. However the loop
// ends, the goroutines stop and what they have loaded is released.
//
// It takes [InOrder], [DropLast], [Generator], [Shard] and [Workers].
func Loader(n, size int, get func(i int) (x, y *tensor.Tensor), opts ...Option) iter.Seq2[*tensor.Tensor, *tensor.Tensor] {
	s := settleBatches("Loader", n, size, opts, "Workers")
	if get == nil {
		misuse("Loader", "the function is nil")
	}
	return func(yield func(x, y *tensor.Tensor) bool) {
		e := s.startEpoch(n, size, get)
		defer e.stop()
		place := 0
		for lo, hi := range s.spans(n, size) {
			x, y := e.batch(place, place+max(hi-lo, 1))
			if place += max(hi-lo, 1); lo == hi {
				x, y = rowsBetween(x, 0, 0), rowsBetween(y, 0, 0)
			}
			if !yield(x, y) {
				return
			}
		}
	}
}

// A sample is what get made of one row. Its tensors are the epoch's own.
type sample struct {
	row  int
	x, y *tensor.Tensor
	err  error
}

func (s sample) release() {
	for _, t := range [...]*tensor.Tensor{s.x, s.y} {
		if t != nil {
			t.Release()
		}
	}
}

// An epoch is one range over a Loader. The sample for the place p in the order goes to
// slots[p%len(slots)], and p is put on the queue only once that slot is free.
type epoch struct {
	get   func(int) (x, y *tensor.Tensor)
	order []int
	seed  uint64
	job   *task.Job

	queue   chan int
	queued  int
	slots   []chan sample
	workers sync.WaitGroup

	mu      sync.Mutex
	stopped bool
}

func (s settings) startEpoch(n, size int, get func(int) (x, y *tensor.Tensor)) *epoch {
	e := &epoch{get: get, job: currentJob()}
	tensor.Scope(func() {
		e.order = s.order(n).Ints()
		for _, bits := range s.random().RandInt(1<<16, 4).Ints() {
			e.seed = e.seed<<16 | uint64(bits)
		}
	})
	own := e.order[:0]
	for lo, hi := range s.wholeSpans(n, size) {
		// An empty shard takes its shape from the last row of its batch.
		lo, hi = s.part(lo, hi)
		own = append(own, e.order[min(lo, hi-1):hi]...)
	}
	e.order = own
	workers := cmp.Or(s.workers, min(runtime.GOMAXPROCS(0), 8))
	e.slots = make([]chan sample, min(2*min(size, n)+workers, len(e.order)))
	e.queue = make(chan int, len(e.slots))
	for i := range e.slots {
		e.slots[i] = make(chan sample, 1)
		e.enqueue()
	}
	for range workers {
		e.workers.Go(e.work)
	}
	return e
}

func (e *epoch) enqueue() {
	if e.queued < len(e.order) {
		e.queue <- e.queued
		e.queued++
	}
}

// work ends at its first failure. The rows before that one are in other hands already.
func (e *epoch) work() {
	place := -1
	task.Work(e.job, func() {
		for more := true; more; {
			select {
			case place, more = <-e.queue:
				more = more && e.deliver(place, e.load(e.order[place]))
			case <-doneOf(e.job): // an iter.Pull may have left the loop hanging
				return
			}
		}
	}, func(err error) {
		if place >= 0 {
			e.deliver(place, sample{row: e.order[place], err: err})
		}
	})
}

// load copies what get returns, which may be a tensor that the caller keeps, or a small view
// of a large one.
func (e *epoch) load(row int) (s sample) {
	s.row = row
	tensor.Scope(func() {
		tensor.NewGenerator(e.seed + uint64(row)).Use(func() {
			x, y := e.get(row)
			if x == nil {
				misuse("Loader", "the function returned nil for x")
			}
			if x = x.Copy(); y != nil {
				s.y = y.Copy().Keep()
			}
			s.x = x.Keep()
		})
	})
	return s
}

func (e *epoch) deliver(place int, s sample) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		s.release()
	} else {
		e.slots[place%len(e.slots)] <- s
	}
	return !e.stopped
}

// batch waits for the samples between two places, and stacks them.
func (e *epoch) batch(lo, hi int) (x, y *tensor.Tensor) {
	samples := make([]sample, 0, hi-lo)
	defer func() {
		for _, s := range samples {
			s.release()
		}
	}()
	for place := lo; place < hi; place++ {
		s := e.await(place)
		if samples = append(samples, s); s.err != nil {
			panic(fmt.Errorf("Loader: row %d failed: %w", s.row, s.err)) //nolint:staticcheck // it names a function
		}
		e.enqueue()
	}
	return stack("x", samples, func(s sample) *tensor.Tensor { return s.x }), stack("y", samples, func(s sample) *tensor.Tensor { return s.y })
}

// doneOf returns nil, which never receives, in a compiled program.
func doneOf(job *task.Job) <-chan struct{} {
	if job == nil {
		return nil
	}
	return job.Done()
}

func currentJob() *task.Job {
	if c := task.Current(); c != nil {
		return c.Job
	}
	return nil
}

// await may be called by a later cell than began the epoch, through iter.Pull.
func (e *epoch) await(place int) sample {
	s := sample{row: e.order[place], err: errors.New("the cell that began the epoch was stopped")}
	select {
	case s = <-e.slots[place%len(e.slots)]:
	case <-doneOf(e.job):
	case <-doneOf(currentJob()):
	}
	if s.err != nil && task.Current().Stopped() {
		task.Current().Exit()
	}
	return s
}

func stack(name string, samples []sample, part func(sample) *tensor.Tensor) *tensor.Tensor {
	describe := func(t *tensor.Tensor) string {
		if t == nil {
			return "nil"
		}
		return fmt.Sprint(t.DType(), " ", t.Shape())
	}
	first, parts := part(samples[0]), make([]*tensor.Tensor, len(samples))
	for i, s := range samples {
		t := part(s)
		if (t == nil) != (first == nil) || t != nil && (t.DType() != first.DType() || !slices.Equal(t.Shape(), first.Shape())) {
			fail("Loader", tensor.ErrShape, "%s is %s in row %d but %s in row %d; the rows of a batch must be alike, as vision.RGB and vision.Resize make images",
				name, describe(first), samples[0].row, describe(t), s.row)
		}
		parts[i] = t
	}
	if first == nil {
		return nil
	}
	return tensor.Stack(0, parts...)
}

// stop lets the calls of get that are under way finish, since ending one might leave a lock
// held. One that takes long is not waited for, and releases its own result.
func (e *epoch) stop() {
	e.mu.Lock()
	e.stopped = true
	e.mu.Unlock()
	close(e.queue)
	for range e.queue {
		continue // so that no further row is begun
	}
	for _, slot := range e.slots {
		select {
		case s := <-slot:
			s.release()
		default:
		}
	}
	patience, done := 2*time.Second, make(chan struct{})
	if e.job != nil && e.job.Cause() != nil {
		patience = 100 * time.Millisecond
	}
	go func() {
		defer close(done)
		e.workers.Wait()
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}
