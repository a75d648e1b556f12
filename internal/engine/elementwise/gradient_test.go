package elementwise_test

import (
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// Package tensor's table checks the public operations. This covers the rows that only
// other packages and other rules use, and any row that is added.
func TestEveryElementwiseRowHasARightRule(t *testing.T) {
	g := tensor.NewGenerator(1)
	for code, info := range devices.Ops {
		op := devices.Op(code)
		if info.Predicate || op == devices.Where {
			continue
		}
		var xs []*tensor.Tensor
		for range info.Arity {
			xs = append(xs, g.Rand(4).Mul(0.8).Add(0.1))
		}
		if err := autodiff.Check(func(xs ...*tensor.Tensor) *tensor.Tensor { return elementwise.Of(op, xs...) }, xs...); err != nil {
			t.Errorf("%s: %v", op, err)
		}
	}
}
