package optim

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type valley struct {
	X, Y ten
	Opt  *Optimizer
}

func newValley(d tensor.DType, opts ...Option) *valley {
	v := &valley{X: tensor.Full(-1.2).As(d), Y: tensor.Ones(1, 1).As(d)}
	v.Opt = NewLBFGS(nn.Params(v), 1, opts...)
	return v
}

func (v *valley) rosenbrock() ten {
	return v.Y.Sub(v.X.Square()).Square().Mul(100).Add(v.X.Sub(1).Square()).Sum()
}

func (v *valley) place() []float64 { return []float64{v.X.Item(), v.Y.Item()} }

func TestLBFGSFindsTheBottomOfRosenbrocksValley(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for d, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-4, tensor.Float64: 1e-10} {
			if caught(func() { tensor.Zeros().As(d) }) != nil {
				continue
			}
			v, calls := newValley(d), 0
			loss := func() ten { calls++; return v.rosenbrock() }
			first := v.Opt.Minimize(loss).Item()
			v.Opt.Minimize(loss)
			buffers := tensor.Memory().Buffers
			v.Opt.Minimize(loss).Release()
			if at := v.place(); math.Abs(first-24.2) > 1e-4 || math.Hypot(at[0]-1, at[1]-1) > tolerance || calls > 150 || v.Opt.Steps() != 3 {
				t.Errorf("%v: from a loss of %v, %d calls reached %v", d, first, calls, at)
			}
			if now := tensor.Memory().Buffers; now != buffers {
				t.Errorf("the buffers went from %d to %d", buffers, now)
			}
		}
	})
}

func TestLBFGSKeepsClearOfNaNAndAddsDecay(t *testing.T) {
	enginetest.Fresh(t)
	x, frozen, unused := tensor.Of([]float64{0.01}), tensor.Of([]float64{1}), tensor.Of([]float32{0})
	nn.Freeze(frozen)
	NewLBFGS([]ten{x, frozen, unused}, 100, WeightDecay(4), Iterations(50)).Minimize(func() ten { return x.Log().Mul(frozen).Neg().Sum() })
	if math.Abs(x.Item()-0.5) > 1e-7 || frozen.Item() != 1 || unused.Item() != 0 || unused.DType() != tensor.Float32 {
		t.Errorf("got %v, %v and %v", x, frozen, unused)
	}
}

func TestLBFGSResumesAndStepsWhole(t *testing.T) {
	enginetest.Fresh(t)
	a, b := newValley(tensor.Float64, Iterations(5), History(3)), newValley(tensor.Float64, Iterations(5), History(3))
	path := filepath.Join(t.TempDir(), "run.safetensors")
	a.Opt.Minimize(a.rosenbrock)
	if err := errors.Join(nn.Save(path, a), nn.Load(path, b)); err != nil {
		t.Fatal(err)
	}
	calls := 0
	err := caught(func() {
		b.Opt.Minimize(func() ten {
			if calls++; calls == 4 {
				b.X.Reshape(7)
			}
			return b.rosenbrock()
		})
	})
	a.Opt.Minimize(a.rosenbrock)
	b.Opt.Minimize(b.rosenbrock)
	if err == nil || !slices.Equal(a.place(), b.place()) {
		t.Errorf("after %v, got %v, want %v", err, b.place(), a.place())
	}
}

func TestLBFGSNamesMisuse(t *testing.T) {
	enginetest.Fresh(t)
	v := newValley(tensor.Float32)
	for words, f := range map[string]func(){
		"use Minimize": func() { v.Opt.Accumulate(2, v.rosenbrock) },
		"too coarse":   func() { newValley(tensor.BFloat16) },
		"ClipNorm":     func() { newValley(tensor.Float32, ClipNorm(1)) },
		"History":      func() { NewAdam([]ten{v.X}, 1, History(3)) },
		"finite":       func() { v.Opt.Minimize(func() ten { return v.X.Log() }) },
	} {
		if err := caught(f); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
