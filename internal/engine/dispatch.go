package engine

import (
	"errors"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// Run applies an operation to tensors, and returns its first result, or nil if it has none.
// Errors, profiles and the record all use the name.
func Run[T Handle, O any, P definedBy[O]](name string, op O, in ...*T) *T {
	c := begin(name)
	defer c.end()
	c.instance = instantiate[T, O, P](&op)
	for _, t := range in {
		c.given = append(c.given, Of(t))
	}
	return Convert[T](c.dispatch())
}

// RunAll is Run for an operation with several results.
func RunAll[T Handle, O any, P definedBy[O]](name string, op O, in ...*T) []*T {
	c := begin(name)
	defer c.end()
	c.instance = instantiate[T, O, P](&op)
	for _, t := range in {
		c.given = append(c.given, Of(t))
	}
	c.dispatch()
	return convertAll[T](slices.Clone(c.made))
}

// Apply is Run for inputs that may be numbers.
func Apply[T Handle, O any, P definedBy[O]](name string, op O, in ...Operand) *T {
	c := begin(name)
	defer c.end()
	c.instance, c.given = instantiate[T, O, P](&op), append(c.given, in...)
	return Convert[T](c.dispatch())
}

// dispatch runs c.instance on c.given. It leaves the results in c.made, and returns the first.
func (c *Call) dispatch() *Tensor {
	if l := c.local; l != nil && l.autocasting && c.instance.caster != nil {
		defer release(c.cast(c.instance.caster.Cast()))
	}
	c.takeInputs()
	return c.run()
}

// run is dispatch once the inputs are taken.
func (c *Call) run() *Tensor {
	c.instance.op.Shape(c)
	tracer := c.local.tracing()
	switch {
	case tracer != nil && c.instance.compose != nil && tracer.Expands(c.traced()):
		c.compose(tracer)
		return c.made[0]
	case c.compute():
		c.publish()
	default:
		c.compose(nil)
	}
	if tracer != nil {
		c.trace(c.traced())
	}
	if len(c.made) == 0 {
		return nil
	}
	return c.made[0]
}

// compute gives the results their content, now or as pending work. It reports false if the
// operation must be composed.
func (c *Call) compute() bool {
	in := c.instance
	switch {
	case len(c.results) > 0 && c.views == len(c.results):
		return true
	case in.stepper != nil:
		c.step(in.stepper.Step())
		return true
	case in.folder != nil:
		c.fold(in.folder)
		return true
	case in.computer == nil:
		return false
	}
	for _, v := range c.inputs {
		c.ready(v)
	}
	on := c.results
	if len(on) == 0 {
		on = c.inputs
	}
	return c.launched(in.computer.Kernel(c, on[0].Dev.backend))
}

// Launch runs a kernel on any device, and reports false if that declined.
func (c *Call) Launch(d *Device, kernel func(devices.Device) error) bool {
	return c.launched(kernel(d.backend))
}

func (c *Call) launched(err error) bool {
	if err != nil && errors.Is(err, devices.ErrDeclined) {
		return false
	}
	c.Check(err)
	return true
}

// compose runs the composed form, whose operations only the given tracer sees. Autocast has
// done its work on the inputs, so it is off.
func (c *Call) compose(tracer Tracer) {
	if c.instance.compose == nil {
		c.Fail(ErrDevice, "%s has no kernel for this case", c.results[0].Dev.Name)
	}
	in := make([]*Tensor, len(c.given))
	for i, o := range c.given {
		in[i] = o.tensor
	}
	rt.Lock()
	c.dropValues()
	rt.Unlock()
	c.profile = nil // its parts are counted

	s := Open()
	defer s.Close()
	l := s.local
	defer func(outer mode) { l.mode = outer }(l.mode)
	l.autocasting, l.tracer = false, tracer
	for _, t := range c.instance.compose(in) {
		c.made = append(c.made, Pass(s, t))
	}
}

// publish makes tensors of the results, and records the operation if a tape follows an input.
func (c *Call) publish() {
	shown := c.results[:len(c.results)-c.extras]
	if c.tracked {
		c.chooseSaved()
	}
	for i := range shown {
		if v := c.Out(i); rt.detectNaN.Load() {
			c.checkNaN(v)
		}
		c.made = append(c.made, new(Tensor))
	}
	if c.profile != nil && len(shown) > 0 {
		c.await(shown[0].Dev)
	}
	rt.Lock()
	makeRoom(c.Name)
	var recorded track
	if c.tracked {
		recorded = c.record(shown, c.tapes())
	}
	for i, v := range shown {
		s := c.made[i].attach(c.local.owner(), c.site)
		if s.hold(v); recorded.node != nil && v.DType.IsFloat() {
			s.track = track{recorded.node, i, recorded.tapes}
			s.node.refs++
		}
	}
	if recorded.node != nil {
		recorded.node.unref()
	}
	rt.Unlock()
}

func (c *Call) chooseSaved() {
	if c.instance.gradient == nil {
		for i := range c.inputs {
			c.saved = append(c.saved, i)
		}
	}
	if c.instance.saver != nil {
		c.instance.saver.Save(c)
	}
	slices.Sort(c.saved)
	c.saved = slices.Compact(c.saved)
}

func release(ts []*Tensor) {
	for _, t := range ts {
		t.release(byCall)
	}
}
