package engine

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// DetectNaN makes the first operation, forward or backward, that gives a NaN panic.
func DetectNaN(on bool) { rt.detectNaN.Store(on) }

func (c *Call) hasNaN(v *Value) bool {
	if v.Const {
		return v.DType.IsFloat() && math.IsNaN(math.Float64frombits(v.Bits))
	}
	if v.buf == nil || !v.DType.IsFloat() || v.Len() == 0 {
		return false
	}
	// NaN wins every comparison.
	greatest := c.New(v.Dev, v.DType)
	dst := greatest.View
	for dst.Rank = 0; dst.Rank < v.Rank; dst.Rank++ {
		dst.Shape[dst.Rank] = 1
	}
	c.Check(v.Dev.backend.Reduce(devices.ReduceMax, dst, c.ready(v).View))
	return math.IsNaN(math.Float64frombits(c.Number(greatest).Bits))
}

// checkNaN passes over views, and over values that come from Go: neither computes
// anything. It also passes over the steps of a gradient, which may mask a NaN.
func (c *Call) checkNaN(v *Value) {
	computed := false
	for _, in := range c.inputs {
		if in.buf == v.buf {
			return
		}
		computed = computed || in.buf != nil
	}
	if !computed || c.label().backward || !c.hasNaN(v) {
		return
	}
	origin := "no operand had one"
	for _, in := range c.inputs {
		if c.hasNaN(in) {
			origin = "an operand had one already, from data or from before DetectNaN"
		}
	}
	c.Fail(ErrNaN, "the result%s, of shape %v, holds a NaN; %s", c.site.at(), Dims(v.Dims()), origin)
}

func (p *pass) checkNaN(g *Tensor) {
	c := begin(p.name)
	defer c.end()
	if c.hasNaN(Const(c, g)) {
		c.Fail(ErrNaN, "the gradient of %s%s holds a NaN", p.op, p.site.at())
	}
}
