package engine

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// A Backward is a backward pass, as an operation's Gradient method sees it. All that the method
// makes is released after it, save the gradients that it sets, so it needs no Scope.
type Backward[T Handle] struct{ *pass }

// Name returns the name of the operation.
func (p *pass) Name() string { return p.op }

// Inputs returns how many inputs the operation took.
func (p *pass) Inputs() int { return p.step.count }

// Needs reports whether the gradient of input i is wanted.
func (p *pass) Needs(i int) bool { return i < p.step.count && p.edges[p.step.edges+i] >= 0 }

// Input describes input i, whose gradient must be wanted.
func (p *pass) Input(i int) *Meta { return p.totalOf(i).meta }

func (p *pass) totalOf(input int) *total { return &p.totals[p.edges[p.step.edges+input]] }

// Recording reports whether a tape is recording this pass.
func (p *pass) Recording() bool { return p.recording }

// Operand returns input i, which may be a number. It is a nil tensor unless it was saved.
func (p *pass) Operand(i int) Operand { return p.savedAt(i) }

func (p *pass) savedAt(place int) Operand {
	p.handle.lock(p.name)
	defer rt.Unlock()
	switch v := p.step.node.find(place); {
	case v.buf != nil:
		return Of(v.handle(p.work.local.owner(), p.site))
	case v.Const && v.DType == devices.Int64:
		return Int(int64(v.Bits))
	case v.Const:
		return Float(math.Float64frombits(v.Bits))
	}
	return Operand{}
}

func (p *pass) give(i int, g *Tensor) {
	if g != nil && p.Needs(i) {
		p.given = append(p.given, gradient{p.edges[p.step.edges+i], g})
	}
}

// Grad returns the gradient of result i, which may be a broadcast or transposed view. Of
// several results, it is nil for those that the pass has not reached.
func (b Backward[T]) Grad(i int) *T { return Convert[T](b.own()[i].grad) }

// In returns input i, or nil if it was absent, a number or not saved.
func (b Backward[T]) In(i int) *T { return Convert[T](b.savedAt(i).tensor) }

// Out returns result i, or nil if it was not saved.
func (b Backward[T]) Out(i int) *T { return Convert[T](b.savedAt(^i).tensor) }

// Set gives the gradient of input i, which may be nil for zero. It may have the shape
// to which the input was broadcast, and any float dtype. An unwanted one is ignored.
func (b Backward[T]) Set(i int, g *T) { b.give(i, Convert[Tensor](g)) }

// A GradientCall is the frame of an operation's GradientKernel. Its In and Out are the values
// that the operation saved, and the others are absent.
type GradientCall struct {
	*Call
	pass *pass
}

// runKernel reports false if the kernel declined.
func (p *pass) runKernel() bool {
	c := begin(p.op)
	defer c.end()
	p.takeSaved(c)
	for _, v := range c.counted.all[:c.counted.used] {
		c.ready(v)
	}
	c.gradients = c.gradients[:0]
	if !c.launched(p.instance.reverse.GradientKernel(GradientCall{c, p}, p.own()[0].meta.Dev.backend)) {
		return false
	}
	if c.profile != nil {
		c.await(p.own()[0].meta.Dev)
	}
	rt.Lock()
	defer rt.Unlock()
	for _, g := range c.gradients {
		p.give(g.input, g.value.handle(p.work.local.owner(), p.site))
	}
	return true
}

// takeSaved gives c the record's values, and the gradients of its results.
func (p *pass) takeSaved(c *Call) {
	p.handle.lock(p.name)
	n := p.step.node
	results := len(n.results)
	for i := range n.saved {
		results = max(results, -n.saved[i].place)
	}
	for i := range p.step.count {
		c.inputs = append(c.inputs, c.shareSaved(n.find(i)))
	}
	for i := range results {
		c.results = append(c.results, c.shareSaved(n.find(^i)))
	}
	c.incoming = c.incoming[:0]
	for _, own := range p.own() {
		if own.grad == nil {
			c.incoming = append(c.incoming, &absent)
		} else {
			c.incoming = append(c.incoming, c.take(own.grad, false))
		}
	}
	rt.Unlock()
}

func (c *Call) shareSaved(v *Value) *Value {
	if v == &absent {
		return v
	}
	return c.share(v)
}

// An outgoing gradient is one that a kernel has made for an input.
type outgoing struct {
	input int
	value *Value
}

// Grad returns the gradient of result i, which is absent if the pass has not reached that.
func (c GradientCall) Grad(i int) *Value { return c.incoming[i] }

// Needs reports whether the gradient of input i is wanted.
func (c GradientCall) Needs(i int) bool { return c.pass.Needs(i) }

// Input describes input i, whose gradient must be wanted.
func (c GradientCall) Input(i int) *Meta { return c.pass.Input(i) }

// Set gives a value from New as the gradient of input i. An unwanted one is ignored.
func (c GradientCall) Set(i int, v *Value) *Value {
	if c.Needs(i) {
		c.gradients = append(c.gradients, outgoing{i, v})
	}
	return v
}

// Wanted allocates and sets the gradient of input i. If nothing needs that, it is absent.
func (c GradientCall) Wanted(i int) *Value {
	if !c.Needs(i) {
		return &absent
	}
	m := c.Input(i)
	return c.Set(i, c.New(m.Dev, m.DType, m.Dims()...))
}

// Total returns a dense value for the kernel to add the gradient of input i to. Where it can, that
// is the sum so far, so a gradient that touches few elements costs little. Otherwise it is fresh
// zeros. The kernel must not decline afterwards.
func (c GradientCall) Total(i int) (v *Value, fresh bool) {
	if t := c.pass.totalOf(i).grad; t != nil && !Tracked(t) && !rt.detectNaN.Load() {
		if v = Const(c.Call, t); !c.claimTotal(t, v) {
			v = c.Copy(v, v.DType)
			t.lock(c.Name).move(v)
			rt.Unlock()
		}
		return v, false
	}
	v = c.Wanted(i)
	c.CopyTo(v.Dev, v.View, devices.Scalar(0))
	return v, true
}
