package optim

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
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
