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

var narrowTypes = []tensor.DType{tensor.Float16, tensor.BFloat16}

func TestSmallUpdatesAddUpInSixteenBits(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for name, newOptimizer := range makers {
			for _, d := range narrowTypes {
				wide, narrow := tensor.Ones(3), tensor.Ones(3).As(d)
				opt := newOptimizer([]ten{wide, narrow})
				opt.SetRate(2e-5)
				for range 200 {
					opt.Minimize(func() ten { return wide.Add(narrow).Sum() })
				}
				if want := wide.As(d); !narrow.Equal(want) || narrow.DType() != d || want.Max().Item() == 1 {
					t.Errorf("%s: got %v, want %v", name, narrow, want)
				}
			}
		}
	})
}

func TestMasterWeightsFollowAnAssign(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w := tensor.Ones(2).As(tensor.BFloat16)
		opt := NewSGD([]ten{w}, 0.25)
		opt.Minimize(func() ten { return w.Sum() })
		w.Set(8, 1)
		opt.Minimize(func() ten { return w.Sum() })
		if got := w.Float64s(); !slices.Equal(got, []float64{0.5, 7.75}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestLossScalingKeepsSmallGradients(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w, x := tensor.Ones(1, 1), tensor.Full(0x1p-10, 1, 1)
		opt := NewSGD([]ten{w}, 0x1p28, Mixed(tensor.Float16), ClipNorm(1))
		loss := func() ten { return x.MatMul(w).Sum().Mul(0x1p-20) } // its gradient, 2⁻³⁰, is 0 in Float16
		first := opt.Minimize(loss).Item()
		opt.Accumulate(2, loss)
		if w.Item() != 0.5 || first != 0x1p-30 {
			t.Errorf("got %v, from a loss of %v", w, first)
		}
	})
}

func TestTheLossScaleFindsItsLevelAndResumes(t *testing.T) {
	enginetest.Fresh(t)
	type run struct {
		W   ten
		Opt *Optimizer
	}
	start := func() *run {
		w := tensor.Zeros(1, 1)
		return &run{w, NewAdam([]ten{w}, 1e-3, Mixed(tensor.Float16))}
	}
	steps := func(r *run, n int, factor float64) {
		for range n {
			r.Opt.Minimize(func() ten { return tensor.Ones(1, 1).MatMul(r.W).Sum().Mul(factor) })
		}
	}
	a, b, path := start(), start(), filepath.Join(t.TempDir(), "run.safetensors")
	steps(a, 3, 4)
	if steps(a, 1, math.Inf(1)); a.W.Item() != 0 || a.Opt.Steps() != 0 || a.Opt.LossScale() != 8192 {
		t.Errorf("after overflows, got %v from %v with the scale %v", a.W, a.Opt, a.Opt.LossScale())
	}
	steps(a, 1999, 4)
	if err := errors.Join(nn.Save(path, a), nn.Load(path, b)); err != nil || b.Opt.LossScale() != 8192 {
		t.Fatal(err, b.Opt.LossScale())
	}
	if steps(b, 1, 4); b.Opt.LossScale() != 16384 || b.Opt.Steps() != 2000 {
		t.Errorf("%v has the scale %v", b.Opt, b.Opt.LossScale())
	}

	c := start()
	err := caught(func() {
		for range 40 {
			c.Opt.Minimize(func() ten { return c.W.Sqrt().Sum() })
		}
	})
	if err == nil || !strings.Contains(err.Error(), "any loss scale") || c.W.Item() != 0 {
		t.Errorf("got %v and %v", err, c.W)
	}
}
