package engine

import (
	"math"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices"
)

var detecting atomic.Bool

// DetectNaN makes the first operation, forward or backward, that gives a NaN panic.
func DetectNaN(on bool) { detecting.Store(on) }

func (op *Op) hasNaN(v *Value) bool {
	if v.Const {
		return v.DType.IsFloat() && math.IsNaN(math.Float64frombits(v.Bits))
	}
	if v.buf == nil || !v.DType.IsFloat() || v.Len() == 0 {
		return false
	}
	// NaN wins every comparison.
	greatest := op.New(v.Dev, v.DType)
	dst := greatest.View
	for dst.Rank = 0; dst.Rank < v.Rank; dst.Rank++ {
		dst.Shape[dst.Rank] = 1
	}
	op.Check(v.Dev.Backend.Reduce(devices.ReduceMax, dst, v.View))
	return math.IsNaN(math.Float64frombits(op.Number(greatest).Bits))
}

// checkNaN passes over views, and over values that come from Go: neither computes
// anything. It also passes over the steps of a gradient rule, which may mask a NaN.
func (op *Op) checkNaN(v *Value) {
	computed := false
	for _, in := range op.inputs {
		if in.buf == v.buf {
			return
		}
		computed = computed || in.buf != nil
	}
	if !computed || op.local != nil && op.local.backwardOf != "" || !op.hasNaN(v) {
		return
	}
	origin := "no operand had one"
	for _, in := range op.inputs {
		if op.hasNaN(in) {
			origin = "an operand had one already, from data or from before DetectNaN"
		}
	}
	op.Fail(ErrNaN, "the result%s, of shape %v, holds a NaN; %s", op.site.at(), Dims(v.Dims()), origin)
}

func (b *Backward) checkNaN(g *Tensor) {
	op := Begin(b.name)
	defer op.End()
	if op.hasNaN(op.Const(g)) {
		op.Fail(ErrNaN, "the gradient of %s%s holds a NaN", b.op, b.site.at())
	}
}
