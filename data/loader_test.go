package data

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gradbook/gradbook/tensor"
)

func TestAnEpochDependsOnTheSeedAlone(t *testing.T) {
	kept := tensor.Ones(2)
	get := func(i int) (x, y *tensor.Tensor) { return tensor.Rand(1), tensor.Of(i) }
	epoch := func(opts ...Option) (noise []float32, rows []int) {
		for x, y := range Loader(23, 5, get, opts...) {
			noise, rows = append(noise, x.Float32s()...), append(rows, y.Ints()...)
		}
		return noise, rows
	}
	tensor.Seed(1)
	noise, rows := epoch(Workers(1))
	second := fmt.Sprint(epoch())
	tensor.Seed(1)
	check(t, fmt.Sprint(epoch(Workers(7))), fmt.Sprint(noise, rows))
	if second == fmt.Sprint(noise, rows) || slices.IsSorted(rows) || len(slices.Compact(slices.Sorted(slices.Values(noise)))) != 23 {
		t.Errorf("the epochs are %v %v and %s", noise, rows, second)
	}
	check(t, slices.Sorted(slices.Values(rows)), fmt.Sprint(tensor.Arange(23).Ints()))
	_, rows = epoch(InOrder(), DropLast())
	check(t, rows, fmt.Sprint(tensor.Arange(20).Ints()))

	for x, y := range Loader(3, 3, func(int) (x, y *tensor.Tensor) { return kept, nil }) {
		check(t, []any{x.Shape(), y == nil, kept.Released()}, "[[3 2] true false]")
	}
	for range Loader(0, 3, get) {
		t.Error("a batch of nothing")
	}
}

func TestALoaderStaysCloseAndLeavesNothing(t *testing.T) {
	before := tensor.Memory().Live
	var calls atomic.Int64
	tensor.Scope(func() {
		for range Loader(1000, 10, func(int) (x, y *tensor.Tensor) { calls.Add(1); return tensor.Ones(1000).Add(1), tensor.Ones(1) }, Workers(3)) {
			break
		}
	})
	if n, left := calls.Load(), tensor.Memory().Live-before; n > 10+2*10+3 || left > 0 {
		t.Errorf("%d rows were loaded, and %d bytes are left", n, left)
	}
}

func TestAFailedRowFailsTheLoopAtItsBatch(t *testing.T) {
	before, batches := tensor.Memory().Live, 0
	func() {
		defer func() {
			if err, _ := recover().(error); !errors.Is(err, tensor.ErrShape) || !strings.Contains(err.Error(), "Loader: row 57 failed") {
				t.Errorf("got the panic %v", err)
			}
		}()
		tensor.Scope(func() {
			for range Loader(100, 10, func(i int) (x, y *tensor.Tensor) { return tensor.Ones(2).Add(tensor.Ones(2 + i/57)), nil }, InOrder(), Workers(4)) {
				batches++
			}
		})
	}()
	check(t, []any{batches, tensor.Memory().Live <= before}, "[5 true]")
	panics(t, "x is float32 [1] in row 0 but float32 [2] in row 1", func() {
		Loader(2, 2, func(i int) (x, y *tensor.Tensor) { return tensor.Ones(1 + i), nil }, InOrder())(nil)
	})
}
