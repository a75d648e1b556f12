package enginetest

import (
	"testing"

	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/internal/engine"
)

// A GPU is a device that runs the kernels and launch plans of one dialect on the CPU.
type GPU struct {
	Name   string
	counts func() (launches, waits int)
}

var emulated = map[gpu.Dialect]GPU{}

// Count returns how many kernels f launches, and how often it waits for the queue.
func (g GPU) Count(f func()) (launches, waits int) {
	launched, waited := g.counts()
	f()
	launches, waits = g.counts()
	return launches - launched, waits - waited
}

// EachEmulated is Each for the emulated GPUs, which Each leaves out since they are slow.
func EachEmulated(t *testing.T, f func(t *testing.T, g GPU)) {
	for _, dialect := range []gpu.Dialect{gpu.CUDA, gpu.Metal} {
		t.Run(dialect.String(), func(t *testing.T) {
			g := emulate(t, dialect)
			Fresh(t)
			if err := engine.Use(g.Name); err != nil {
				t.Fatal(err)
			}
			f(t, g)
		})
	}
}

func isEmulated(kind string) bool {
	for _, g := range emulated {
		if g.Name == kind {
			return true
		}
	}
	return false
}
