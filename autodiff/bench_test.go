package autodiff_test

import (
	"runtime/debug"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// These benchmarks use tensors so small that the runtime's own work is all that counts.

func smallOperations() map[string]func() {
	x, w, bias := tensor.Randn(4, 4), tensor.Randn(4, 4), tensor.Randn(4)
	return map[string]func(){
		"Scope":  func() {},
		"Add":    func() { x.Add(w) },
		"Number": func() { x.Mul(0.5) },
		"View":   func() { x.T() },
		"At":     func() { x.At(1, 2).Item() },
		"Sum":    func() { x.Sum(-1) },
		"MatMul": func() { x.MatMul(w) },
		"Set":    func() { x.Set(1, 1, 2) },
		"Step": func() {
			tape := autodiff.Watch(w, bias)
			tape.Grad(x.MatMul(w).Add(bias).ReLU().MatMul(w).Sum())
		},
	}
}

func BenchmarkSmallOperations(b *testing.B) {
	for name, f := range smallOperations() {
		b.Run(name, func(b *testing.B) {
			defer task.Enter(nil).Leave() // as a notebook's goroutine has
			b.ReportAllocs()
			for b.Loop() {
				tensor.Scope(f)
			}
		})
	}
}

func BenchmarkAddWithNoScope(b *testing.B) {
	x := tensor.Randn(4, 4)
	for b.Loop() {
		x.Add(x)
	}
	lifetime.Reset()
}

func TestAnOperationMakesNoGarbageButItsResult(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector defeats the recycling of frames")
	}
	enginetest.Fresh(t)
	defer task.Enter(nil).Leave()
	for name, f := range smallOperations() {
		limit, special := map[string]float64{"Scope": 0, "Set": 0, "Step": 25}[name]
		if !special {
			limit = 1
		}
		if got := testing.AllocsPerRun(100, func() { tensor.Scope(f) }); got > limit {
			t.Errorf("%s made %v allocations, want at most %v", name, got, limit)
		}
	}
}
