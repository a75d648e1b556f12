package autodiff_test

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

func TestGradientsAreToldOfAsSoonAsTheyAreWhole(t *testing.T) {
	tied, first, last, unused := tensor.Of(2.0), tensor.Of(3.0), tensor.Of(5.0), tensor.Of(7.0)
	tape := autodiff.Watch(last, first, tied, unused)
	loss := tied.Square().Mul(first).Mul(tied).Mul(last)
	var ids []uint64
	var values []float64
	engine.WhenReady(func(id uint64, grad *tensor.Tensor) {
		if ids = append(ids, id); grad != nil {
			values = append(values, grad.Item())
		}
	}, func() {
		if got := tape.Grad(loss).Of(tied).Item(); got != 180 {
			t.Errorf("the pass itself gives %v", got)
		}
	})
	want := []uint64{engine.ID(unused), engine.ID(last), engine.ID(first), engine.ID(tied)}
	if !slices.Equal(ids, want) || !slices.Equal(values, []float64{24, 40, 180}) {
		t.Errorf("told of %v with %v, want %v", ids, values, want)
	}
}
