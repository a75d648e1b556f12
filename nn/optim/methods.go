package optim

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

var (
	sgd = &method{
		name: "SGD", options: []string{"Momentum", "Nesterov"}, compose: (*update).sgd,
		buffers: func(s *state, g *settings) [2]**tensor.Tensor { return [2]**tensor.Tensor{s.momentum(g)} },
	}
	rmsProp = &method{
		name: "RMSProp", options: []string{"Alpha", "Epsilon", "Momentum"}, compose: (*update).rmsProp,
		defaults: settings{beta2: 0.99, epsilon: 1e-8},
		buffers:  func(s *state, g *settings) [2]**tensor.Tensor { return [2]**tensor.Tensor{s.momentum(g), &s.squareAvg} },
	}
	adam  = newAdam("Adam", 0, false)
	adamW = newAdam("AdamW", 0.01, true)
)

func newAdam(name string, decay float64, decouple bool) *method {
	return &method{
		name: name, options: []string{"Betas", "Epsilon"}, compose: (*update).adam, adam: true, decouple: decouple,
		defaults: settings{beta1: 0.9, beta2: 0.999, epsilon: 1e-8, weightDecay: decay},
		buffers:  func(s *state, _ *settings) [2]**tensor.Tensor { return [2]**tensor.Tensor{&s.expAvg, &s.expAvgSq} },
	}
}

func (s *state) momentum(g *settings) **tensor.Tensor {
	if g.momentum == 0 {
		return nil
	}
	return &s.momentumBuffer
}

// An update is one parameter's part of a step. The composed methods work in place, in
// elementwise operations that every device has, and allocate nothing.
type update struct {
	settings // with the rate of this step
	op       *engine.Call
	dev      *engine.Device
	index    int // of the parameter
	step     int // 1 for its first
	decouple bool

	param, grad devices.View
	narrow      devices.View // a 16-bit parameter, whose master weights are then param; or absent
	state       [2]devices.View
	scale       devices.View    // from clipping, or absent
	scratch     [2]devices.View // of the parameter's shape
}

func (u *update) set(dst devices.View, op devices.Op, operands ...devices.View) {
	u.op.Map(u.dev, op, u.param.DType.Arithmetic(), dst, operands...)
}

// reconcile gives master weights the value of their parameter wherever they no longer round
// to it, because something else has changed it.
func (u *update) reconcile() {
	if u.narrow.Absent() {
		return
	}
	rounded := devices.Dense(u.scratch[0].Mem, u.narrow.DType, u.narrow.Dims()...)
	u.set(rounded, devices.Copy, u.param)
	u.set(u.scratch[1], devices.Eq, rounded, u.narrow)
	u.set(u.param, devices.Where, u.scratch[1], u.param, u.narrow)
}

// addScaled sets dst to x*by + y.
func (u *update) addScaled(dst, x devices.View, by float64, y devices.View) {
	u.set(dst, devices.MulAdd, x, devices.Scalar(by), y)
}

// gradient applies clipping and weight decay. Its result may lie in the first scratch.
func (u *update) gradient() devices.View {
	g := u.grad
	if !u.scale.Absent() {
		u.set(u.scratch[0], devices.Mul, g, u.scale)
		g = u.scratch[0]
	}
	if u.weightDecay != 0 && !u.decouple {
		u.addScaled(u.scratch[0], u.param, u.weightDecay, g)
		g = u.scratch[0]
	}
	return g
}

// bounded is gradient, held so that its square is finite: see devices.AdamLimit.
func (u *update) bounded() devices.View {
	g, limit := u.gradient(), devices.AdamLimit(u.param.DType)
	u.set(u.scratch[1], devices.Clamp, g, devices.Scalar(-limit), devices.Scalar(limit))
	u.addScaled(u.scratch[0], g, 0, u.scratch[1])
	return u.scratch[0]
}

// average moves a running average toward x, through the second scratch.
func (u *update) average(running devices.View, decay float64, x devices.View) {
	u.set(u.scratch[1], devices.Mul, x, devices.Scalar(1-decay))
	u.addScaled(running, running, decay, u.scratch[1])
}

// divisor adds g to the running average of squares, and returns its root times by, plus
// epsilon, in the second scratch.
func (u *update) divisor(g devices.View, by float64) devices.View {
	d := u.scratch[1]
	u.set(d, devices.Square, g)
	u.average(u.state[1], u.beta2, d)
	u.set(d, devices.Sqrt, u.state[1])
	u.addScaled(d, d, by, devices.Scalar(u.epsilon))
	return d
}

// descend moves the parameter against a direction, through any momentum.
func (u *update) descend(direction devices.View) {
	if velocity := u.state[0]; u.momentum != 0 {
		u.addScaled(velocity, velocity, u.momentum, direction)
		if u.nesterov {
			u.addScaled(u.scratch[1], velocity, u.momentum, direction)
			velocity = u.scratch[1]
		}
		direction = velocity
	}
	u.addScaled(u.param, direction, -u.rate, u.param)
}

func (u *update) sgd() { u.descend(u.gradient()) }

func (u *update) rmsProp() {
	g := u.bounded()
	d := u.divisor(g, 1)
	u.set(d, devices.Div, g, d)
	u.descend(d)
}

func (u *update) adam() {
	g, step := u.bounded(), float64(u.step)
	u.average(u.state[0], u.beta1, g)
	d := u.divisor(g, 1/math.Sqrt(1-math.Pow(u.beta2, step)))
	u.set(d, devices.Div, u.state[0], d)
	if u.decouple && u.weightDecay != 0 {
		u.set(u.param, devices.Mul, u.param, devices.Scalar(1-u.rate*u.weightDecay))
	}
	u.addScaled(u.param, d, -u.rate/(1-math.Pow(u.beta1, step)), u.param)
}
