package lifetime_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/tensor"
)

// Each test here repeats a failure of another framework that keeps tensors outside a
// managed heap. Two more are TestTwoTapesOverOneForwardPassFreeNothingTwice, in package
// autodiff, and package nn's test of a slice of layers with frozen fields.

// Swift X10: a barrier walked every live tensor, and met one with no device data.
func TestSyncAndSweepAreSafeWhateverStateAHandleIsIn(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		released, empty, watched := tensor.Ones(2), tensor.Zeros(0), tensor.Ones(2)
		view := released.At(1)
		released.Release()
		autodiff.Watch(watched).Close()
		_ = failure(func() { tensor.Zeros(1 << 50) })
		var wg sync.WaitGroup
		wg.Go(func() {
			for range 500 {
				tensor.Scope(func() { autodiff.Watch(watched).Grad(watched.Exp().Sum()) })
			}
		})
		for range 20 {
			tensor.Sync()
			lifetime.Sweep()
			lifetime.Report()
		}
		wg.Wait()
		expectBuffers(t, 3, empty, watched, view, released)
		if view.Item() != 1 {
			t.Errorf("the view holds %v", view)
		}
	})
}

// MXNet: an executor was freed while its operators still ran.
func TestQueuedWorkHoldsItsBuffers(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		a := tensor.Ones(64, 64)
		b := a.MatMul(a)
		a.Release()
		tensor.Full(9, 64, 64).Release()
		tensor.SetMemoryLimit(1) // gives the cached blocks back to the device
		tensor.SetMemoryLimit(0)
		if !b.Eq(64).All().Bool() {
			t.Errorf("got %v", b)
		}

		for range 100 {
			a := tensor.Ones(64, 64)
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					err := failure(func() {
						if got := a.MatMul(a).Sum().Item(); got != 64*64*64 {
							t.Errorf("got %v", got)
						}
					})
					if err != nil && !errors.Is(err, tensor.ErrReleased) {
						t.Error(err)
					}
				})
			}
			runtime.Gosched()
			a.Release()
			wg.Wait()
		}
	})
}

// TensorFlow Scala: a disposer lagged, an array became one native tensor per element, and
// an iterator pinned its tensor.
func TestConversionsAndIteratorsLeaveNothingBehind(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		rows := slices.Repeat([][]float32{{1, 2, 3}}, 1000)
		var x T
		tensor.Scope(func() {
			x = tensor.Of(rows)
			if m := tensor.Memory(); m.Buffers != 1 || m.Peak != 12_000 {
				t.Errorf("one conversion made %+v", m)
			}
		})
		expectBuffers(t, 0, x)

		x = tensor.Of(rows)
		err := failure(func() {
			for v := range x.Values() {
				x.Release()
				if expectBuffers(t, 0); !slices.Contains(rows[0], float32(v)) {
					t.Fatalf("read %v", v)
				}
			}
		})
		expectError(t, err, tensor.ErrReleased, "Values")
	})
}

func TestUpdatesFromSeveralGoroutinesAreWhole(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		const workers, rounds = 4, 200
		x := tensor.Zeros(workers, 512)
		var wg sync.WaitGroup
		for row := range workers {
			wg.Go(func() {
				for i := range rounds {
					tensor.Scope(func() {
						x.Set(i+1, row)
						if snapshot := x.Clone(); !snapshot.Min(1).Equal(snapshot.Max(1)) || snapshot.At(row, 0).Int() != i+1 {
							t.Errorf("round %d of row %d saw %v", i, row, snapshot)
						}
					})
				}
			})
		}
		wg.Wait()
	})
}
