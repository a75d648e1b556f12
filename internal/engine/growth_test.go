package engine_test

import (
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// These tests count bytes and collections. The command tests/growth measures the time.

func allocated(f func()) (bytes int64) {
	for _, s := range profileOf(f) {
		bytes += s.Bytes
	}
	return bytes
}

func collections(f func()) uint32 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.NumForcedGC - before.NumForcedGC
}

func TestLoopsOverRowsDoNotCopyTheWhole(t *testing.T) {
	const rows, width = 300, 64
	ones := func() ten { return tensor.Ones(rows, width) }
	for name, c := range map[string]struct {
		run  func() float64
		want float64
	}{
		"Set from a formula of a view": {func() float64 {
			out := ones()
			for i := 1; i < rows; i++ {
				out.Set(out.At(i-1).Add(1), i)
			}
			return out.At(-1, 0).Item()
		}, rows},
		"Set from a view, which keeps its value": {func() float64 {
			out, sum := ones(), 0.0
			for i := 1; i < rows; i++ {
				old := out.At(i)
				out.Set(7, i)
				out.Set(out.At(i), i-1)
				sum += old.At(0).Item()
			}
			return sum + out.At(0, 0).Item()
		}, rows - 1 + 7},
		"Set under a tape": {func() float64 {
			w, out := tensor.Ones(width), ones()
			tape := autodiff.Watch(w)
			for i := 1; i < rows; i++ {
				out.Set(out.At(i-1).Mul(w), i)
			}
			return tape.Grad(out.At(-1).Sum()).Of(w).At(0).Item()
		}, rows - 1},
		"Take under a tape": {func() float64 {
			table, total := ones(), tensor.Zeros()
			tape := autodiff.Watch(table)
			for i := range rows {
				total = total.Add(table.Take(0, tensor.Of([]int{i, 0})).Sum())
			}
			return tape.Grad(total).Of(table).At(0, 0).Item()
		}, rows + 1},
		"Take and At under a tape that records its backward pass": {func() float64 {
			table, total := ones(), tensor.Zeros()
			tape := autodiff.Watch(table).Persistent()
			defer tape.Close()
			for i := range rows {
				total = total.Add(table.Take(0, tensor.Of(i)).Dot(table.At(i)))
			}
			return tape.Grad(tape.Grad(total).Of(table).Sum()).Of(table).At(0, 0).Item()
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.Each(t, func(t *testing.T) {
				var got float64
				if bytes := allocated(func() { got = c.run() }); got != c.want || bytes > 20*4*rows*width {
					t.Errorf("got %v, want %v, and allocated %d times the tensor", got, c.want, bytes/(4*rows*width))
				}
			})
		})
	}
}

func TestALargeGoHeapMakesSweepsRare(t *testing.T) {
	enginetest.Fresh(t)
	heap, x := make([]*int, 6<<20), tensor.Ones(large).As(tensor.Int32)
	if n := collections(func() {
		for range 200 {
			x.Add(1)
		}
	}); n > 2 {
		t.Errorf("a loop forced %d collections", n)
	}
	lifetime.EndCell()
	if x = nil; collections(func() { lifetime.EndCell() }) != 0 {
		t.Error("a cell that made no tensor forced a collection")
	}
	if live := tensor.Memory().Live; live != 0 {
		t.Errorf("%d bytes are reported as live", live)
	}
	runtime.KeepAlive(heap)
}

func TestAScopeReleasesWhatAStoredMapOrClosureDoesNotHold(t *testing.T) {
	for name, wrap := range map[string]func(ten) any{
		"map":     func(x ten) any { return map[string][]ten{"x": {x}} },
		"closure": func(x ten) any { return func() ten { return x } },
	} {
		enginetest.Fresh(t)
		c := task.Enter(task.NewJob(1, nil))
		var stored any
		tensor.Scope(func() {
			stored = wrap(tensor.Ones(large).CumSum(0).Sum())
			lifetime.Keep(c, stored)
		})
		if c.Leave(); tensor.Memory().Live != 4 {
			t.Errorf("%s: %+v", name, tensor.Memory())
		}
		runtime.KeepAlive(stored)
	}
}

func TestKeepInStopsAtItsScope(t *testing.T) {
	enginetest.Fresh(t)
	c := task.Enter(nil)
	defer c.Leave()
	var kept, other, outer ten
	tensor.Scope(func() {
		outer = tensor.Ones()
		tensor.Scope(func() {
			middle := lifetime.Innermost(c)
			tensor.Scope(func() {
				kept, other = tensor.Ones(), tensor.Ones()
				lifetime.KeepIn(c, middle, []ten{kept, outer})
			})
			if kept.Released() || !other.Released() {
				t.Errorf("got %v and %v", kept, other)
			}
		})
		if !kept.Released() || outer.Released() {
			t.Errorf("got %v and %v", kept, outer)
		}
	})
}
