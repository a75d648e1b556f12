package lifetime_test

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

type T = *tensor.Tensor

// mebibytes returns a tensor of that size.
func mebibytes(n int) T { return tensor.Ones(n << 18) }

// spawn runs f on a goroutine of the job, as the interpreter does.
func spawn(wg *sync.WaitGroup, job *task.Job, f func(c *task.Context)) {
	wg.Go(func() {
		c := task.Enter(job)
		defer c.Leave()
		defer lifetime.Abandon(c)
		c.At = &task.Site{Cell: job.Cell, Line: 1}
		lifetime.Run(func() { f(c) })
	})
}

// cell runs f as the cell with the given number, and returns what it released.
func cell(number int, f func(c *task.Context)) lifetime.Released {
	lifetime.BeginCell()
	var wg sync.WaitGroup
	spawn(&wg, task.NewJob(number, nil), f)
	wg.Wait()
	return lifetime.EndCell()
}

func failure(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if err, ok = r.(*tensor.Error); !ok {
				panic(r)
			}
		}
	}()
	f()
	return nil
}

func expectError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %v with %q", err, kind, part)
		}
	}
}

func expectBuffers(t *testing.T, want int, reachable ...any) {
	t.Helper()
	if m := tensor.Memory(); m.Buffers != want {
		t.Errorf("got %+v, want %d buffers", m, want)
	}
	runtime.KeepAlive(reachable)
}

func TestACellLeavesWhatCanBeReached(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		var held func() float64
		var tape *autodiff.Tape
		var x, loss T
		inbox := make(chan T, 1)
		released := cell(1, func(*task.Context) {
			hidden := mebibytes(1).Add(1)
			held = func() float64 { return hidden.Max().Item() }
			inbox <- mebibytes(2)
			x = tensor.Full(3)
			tape = autodiff.Watch(x)
			loss = x.Mul(2).Square()
			autodiff.Watch(hidden)
			hidden.Exp()
			tensor.Sync() // as the interpreter does
		})
		if want := (lifetime.Released{Bytes: 2 << 20, Buffers: 2}); released != want {
			t.Errorf("released %+v, want %+v", released, want)
		}
		cell(2, func(*task.Context) {
			if got := fmt.Sprint(held(), (<-inbox).Len(), tape.Grad(loss).Of(x).Item()); got != "2 524288 24" {
				t.Errorf("got %s", got)
			}
			held, x, loss = nil, nil, nil
		})
		expectBuffers(t, 0)
	})
}

func TestAScopeReleasesHoweverItEnds(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for _, end := range []func(c *task.Context){
			func(*task.Context) {},
			func(*task.Context) { tensor.Zeros(-1) },
			func(c *task.Context) { c.Job.Stop(errors.New("interrupt")); tensor.Zeros(); t.Error("ran on") },
		} {
			var made, kept T
			cell(4, func(c *task.Context) {
				c.At.Line = 2
				_ = failure(func() {
					tensor.Scope(func() {
						c.At.Line = 3
						made, kept = tensor.Scoped(func() T { return tensor.Ones(2).Add(1) }), tensor.Ones(2).Keep()
						end(c)
					})
				})
			})
			expectBuffers(t, 1, kept)
			expectError(t, failure(func() { made.Sum() }), tensor.ErrReleased,
				"Sum: this tensor was released when the Scope at cell 4, line 2 ended (made at cell 4, line 3); call Keep on it there")
		}
	})
}

func TestAReleasedTensorNamesBothLines(t *testing.T) {
	enginetest.Fresh(t)
	cell(7, func(c *task.Context) {
		x := tensor.Of([]float32{1, 2, 3})
		view, copied := x.Slice(0, 1, 3), reflect.New(reflect.TypeOf(x).Elem())
		copied.Elem().Set(reflect.ValueOf(x).Elem())
		c.At.Line = 2
		x.Release()
		c.At.Line = 3
		x.Release()
		tensor.Full(9, 3) // takes over the slot
		for _, x := range []T{x, copied.Interface().(T)} {
			expectError(t, failure(func() { x.Shape() }), tensor.ErrReleased, "by Release at cell 7, line 2 (made at cell 7, line 1)")
		}
		if got := view.Ints(); !slices.Equal(got, []int{2, 3}) {
			t.Errorf("the view holds %v", got)
		}
	})
}

func TestKeepFindsTensorsInAnyValue(t *testing.T) {
	type link struct {
		next    *link
		weights [1][]T
		extra   any
	}
	type guarded struct {
		sync.Mutex
		t T
	}
	for name, c := range map[string]struct {
		wrap  func(T) any
		exact bool // whether the Scope still releases the rest
	}{
		"tensor":    {func(x T) any { return x }, true},
		"cycle":     {func(x T) any { l := &link{weights: [1][]T{{x}}}; l.next = l; return l }, true},
		"interface": {func(x T) any { return []any{"a", make([]float64, 1e6), map[string]int{}, link{extra: &x}} }, true},
		"capacity":  {func(x T) any { return []T{nil, x}[:1] }, true},
		"closure":   {func(x T) any { return func() T { return x } }, false},
		"map":       {func(x T) any { return map[int]T{0: x} }, true},
		"channel":   {func(x T) any { c := make(chan T, 1); c <- x; return c }, false},
		"atomic":    {func(x T) any { p := new(atomic.Pointer[tensor.Tensor]); p.Store(x); return p }, false},
		"guarded":   {func(x T) any { return &guarded{t: x} }, false},
		"long":      {func(x T) any { return append(make([]T, 5000), x) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Fresh(t)
			var stored any
			cell(1, func(ctx *task.Context) {
				var x, other T
				tensor.Scope(func() {
					other = tensor.Ones(1)
					x = tensor.Ones(2)
					tensor.Scope(func() {
						stored = c.wrap(x)
						lifetime.Keep(ctx, stored)
					})
				})
				if x.Released() || other.Released() != c.exact || lifetime.InScope(ctx) {
					t.Errorf("the stored tensor is %v, and the other is %v", x, other)
				}
			})
			expectBuffers(t, 1, stored)
		})
	}
}

func TestKeepFindsTapesAndGradients(t *testing.T) {
	enginetest.Fresh(t)
	cell(1, func(c *task.Context) {
		x := tensor.Full(3)
		var tape *autodiff.Tape
		var grads autodiff.Gradients
		tensor.Scope(func() {
			tape = autodiff.Watch(x).Persistent()
			grads = tape.Grad(x.Pow(3))
			lifetime.Keep(c, tape)
			lifetime.Keep(c, grads)
		})
		if got := tape.Grad(grads.Of(x)).Of(x).Item(); got != 18 {
			t.Errorf("got %v", got)
		}
	})
}

func TestLongLoopsStayBounded(t *testing.T) {
	loop := func(x T) {
		for range 300 {
			x.Add(1)
		}
	}
	for name, run := range map[string]func(T){
		"compiled":   loop,
		"in a Scope": func(x T) { tensor.Scope(func() { loop(x) }) },
		"in a cell":  func(x T) { cell(1, func(*task.Context) { loop(x) }) },
		"abandoned tapes": func(x T) {
			for range 300 {
				autodiff.Watch(x)
				x.ReLU()
			}
		},
	} {
		enginetest.Fresh(t)
		run(mebibytes(1))
		if peak := tensor.Memory().Peak; peak > 132<<20 {
			t.Errorf("%s: the peak was %d", name, peak)
		}
	}
}

func TestViewsAloneBringOnASweep(t *testing.T) {
	enginetest.Fresh(t)
	mebibytes(1)
	x := tensor.Ones(1)
	for range 70_000 {
		x.Clone()
	}
	expectBuffers(t, 1, x)
}

func TestAScopedLoopNeverRunsTheCollector(t *testing.T) {
	enginetest.Fresh(t)
	x := mebibytes(1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 200 {
		tensor.Scope(func() { x.Add(1) })
	}
	x.Release()
	lifetime.Sweep()
	runtime.ReadMemStats(&after)
	if after.NumForcedGC != before.NumForcedGC {
		t.Errorf("the collector was forced %d times", after.NumForcedGC-before.NumForcedGC)
	}
}

func TestOutOfMemorySweepsAndThenNamesTheHolders(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		tensor.SetMemoryLimit(10 << 20)
		weights := mebibytes(5)
		lifetime.SetHolders(func() []lifetime.Holder {
			return []lifetime.Holder{{Name: "bias", Bytes: 4}, {Name: "n"}, {Name: "weights", Bytes: lifetime.Holdings(weights)[0].Bytes}}
		})
		defer lifetime.SetHolders(nil)
		for i := range 10 {
			// The operand is reachable from the operation alone while the result is allocated.
			if got := mebibytes(2).Add(i).Max().Int(); got != 1+i {
				t.Fatalf("got %d", got)
			}
		}
		expectError(t, failure(func() { mebibytes(6) }), tensor.ErrOutOfMemory, "needs 6.0 MiB", "limit of 10.0 MiB", "weights (5.0 MiB), bias (4 B);")
		if m := tensor.Memory(); m.Live != 5<<20 || m.Cached != 0 || m.Peak > 10<<20 || weights.Min().Item() != 1 {
			t.Errorf("afterwards: %+v", m)
		}
		tensor.SetMemoryLimit(0)
		mebibytes(6)
	})
}

func TestOtherGoroutinesGarbageIsNoReasonToRunOutOfMemory(t *testing.T) {
	enginetest.Fresh(t)
	tensor.SetMemoryLimit(256 << 10)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			err := failure(func() {
				x := tensor.Ones(1 << 10)
				for range 2000 {
					x = x.Neg()
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestAnIdleSessionGivesMemoryBack(t *testing.T) {
	enginetest.Fresh(t)
	cell(1, func(*task.Context) { mebibytes(80) })
	if m := tensor.Memory(); m.Live != 0 || m.Cached != 0 {
		t.Errorf("got %+v", m)
	}
}

func TestResetReleasesEverythingAndRestoresTheSettings(t *testing.T) {
	enginetest.Fresh(t)
	want := tensor.Rand(3).Float32s()
	if err := tensor.Use(enginetest.Queued); err != nil {
		t.Fatal(err)
	}
	tensor.SetMemoryLimit(1000)
	x := tensor.Ones(2)
	tape := autodiff.Watch(x)
	loss := x.Exp().Sum()
	tensor.Scope(func() {
		tensor.Ones(2)
		lifetime.Reset()
		if m := tensor.Memory(); m != (tensor.MemoryStats{}) {
			t.Errorf("left %+v", m)
		}
	})
	expectError(t, failure(func() { x.Sum() }), tensor.ErrReleased, "reset")
	expectError(t, failure(func() { tape.Grad(loss) }), tensor.ErrReleased, "reset")
	if got := tensor.Rand(3).Float32s(); !slices.Equal(got, want) || mebibytes(1).Device() != "cpu" {
		t.Errorf("got %v, want %v on the cpu", got, want)
	}
}

func TestConfigure(t *testing.T) {
	enginetest.Fresh(t)
	machine := lifetime.Report().Limit
	for text, want := range map[string]int64{"4096": 4096, "512MiB": 512 << 20, "1.5g": 3 << 29, " 2 GB": 2 << 30, "0": machine, "lots": -1, "-1": -1, "NaN": -1, "1e30": -1} {
		t.Setenv("GRADBOOK_MEMORY_LIMIT", text)
		err := lifetime.Configure()
		tensor.SetMemoryLimit(1)
		tensor.SetMemoryLimit(0)
		if got := lifetime.Report().Limit; (err != nil) != (want < 0) || got != want && (err == nil || got != machine) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
	t.Setenv("GRADBOOK_MEMORY_LIMIT", "")
	for name, want := range map[string]string{enginetest.Queued: enginetest.Queued, "abacus": "cpu"} {
		t.Setenv("GRADBOOK_DEVICE", name)
		if err := lifetime.Configure(); lifetime.DefaultDevice() != want || (err == nil) != (name == want) {
			t.Errorf("%q gave %s, %v", name, lifetime.DefaultDevice(), err)
		}
	}
}

func TestAbandonClosesTheScopesAndTapesOfAStuckGoroutine(t *testing.T) {
	for name, stick := range map[string]func(x T, block func()){
		"in a Scope": func(x T, block func()) {
			tape := autodiff.Watch(x)
			tensor.Scoped(func() T {
				loss := x.Exp().Sum()
				tensor.Scope(block)
				defer tape.Grad(loss)
				return tensor.Scoped(x.Exp)
			})
		},
		"in a gradient": func(x T, block func()) {
			stuck := autodiff.Custom(func(xs ...T) T { return xs[0] }, func(g, _ T, _ ...T) []T { block(); return []T{x.Neg()} })
			tensor.Scope(func() { autodiff.Watch(x).Grad(stuck(x.Exp()).Exp().Add(x).Sum()) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Fresh(t)
			x, stuck, wake := tensor.Ones(4), make(chan *task.Context), make(chan bool)
			var wg sync.WaitGroup
			spawn(&wg, task.NewJob(1, nil), func(c *task.Context) {
				expectError(t, failure(func() { stick(x, func() { stuck <- c; <-wake }) }), tensor.ErrReleased, "interrupt")
			})
			lifetime.Abandon(<-stuck)
			expectBuffers(t, 1, x)
			close(wake)
			wg.Wait()
			lifetime.Sweep()
			expectBuffers(t, 1, x)
		})
	}
}

func TestHoldingsAndReport(t *testing.T) {
	enginetest.Fresh(t)
	var model struct {
		w, gone T
		byName  map[string]T
		tape    *autodiff.Tape
	}
	var loss T
	cell(1, func(*task.Context) { model.w, model.gone = tensor.Ones(2, 3), tensor.Ones(1) })
	cell(3, func(*task.Context) {
		model.gone.Release()
		model.byName = map[string]T{"same": model.w, "view": model.w.T(), "ids": tensor.Arange(2).To(enginetest.Queued)}
		model.tape = autodiff.Watch(model.w)
		loss = model.w.Exp().Sum()
	})
	want := "[{[2 3] float32 cpu 24 false} {[]   0 true} {[3 2] float32 cpu 0 false} {[2] int64 queued 16 false} {[2 3] float32 cpu 24 false}]"
	if got := fmt.Sprint(lifetime.Holdings(&model)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	u := lifetime.Report()
	if got := fmt.Sprint(u.Live, u.Buffers, u.Cells, u.Devices[0].Name, u.Devices[0].Live); got != "68 4 [{1 24} {3 44}]cpu52" {
		t.Errorf("got %s", got)
	}
	runtime.KeepAlive([]any{loss, &model})
}

func TestProfileCountsBackwardOperations(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.Ones(4, 4)
		stop := lifetime.Profile()
		autodiff.Watch(x).Grad(x.MatMul(x).MatMul(x).Sum())
		stats := map[string]lifetime.OpStat{}
		for _, s := range stop() {
			stats[s.Name] = s
		}
		if forward, backward := stats["MatMul"], stats["MatMul backward"]; forward.Calls != 2 || forward.Bytes != 128 || backward.Calls != 2 || backward.Bytes < 256 {
			t.Errorf("got %+v", stats)
		}
	})
}
