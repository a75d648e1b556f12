package nn

import (
	"cmp"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// ReLU is the activation max(x, 0).
type ReLU struct{}

// Forward applies the activation to each element.
func (ReLU) Forward(x *tensor.Tensor) *tensor.Tensor { return x.ReLU() }

// LeakyReLU is x where that is positive, and Slope times x elsewhere.
type LeakyReLU struct {
	Slope float64 // zero means 0.01
}

// Forward applies the activation to each element.
func (l LeakyReLU) Forward(x *tensor.Tensor) *tensor.Tensor {
	return x.LeakyReLU(cmp.Or(l.Slope, 0.01))
}

// ELU is x where that is positive, and Alpha times (exp(x) - 1) elsewhere.
type ELU struct {
	Alpha float64 // zero means 1
}

// Forward applies the activation to each element.
func (e ELU) Forward(x *tensor.Tensor) *tensor.Tensor {
	return elementwise.Apply[tensor.Tensor]("ELU", devices.ELU, engine.Of(x), engine.Float(cmp.Or(e.Alpha, 1)))
}

// GELU is x times the standard normal distribution function of x.
type GELU struct {
	Tanh bool // use GPT-2's approximation
}

// Forward applies the activation to each element.
func (g GELU) Forward(x *tensor.Tensor) *tensor.Tensor {
	if g.Tanh {
		return x.GELUTanh()
	}
	return x.GELU()
}

// SiLU is x times the sigmoid of x, also called swish.
type SiLU struct{}

// Forward applies the activation to each element.
func (SiLU) Forward(x *tensor.Tensor) *tensor.Tensor { return x.SiLU() }

// Softplus is the activation log(1 + exp(x)).
type Softplus struct{}

// Forward applies the activation to each element.
func (Softplus) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Softplus() }

// Tanh is the hyperbolic tangent as an activation.
type Tanh struct{}

// Forward applies the activation to each element.
func (Tanh) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Tanh() }

// Sigmoid is the activation 1 / (1 + exp(-x)). BinaryCrossEntropy applies it itself.
type Sigmoid struct{}

// Forward applies the activation to each element.
func (Sigmoid) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Sigmoid() }

// Softmax turns logits into probabilities. CrossEntropy applies it itself.
type Softmax struct{}

// Forward works along the last axis.
func (Softmax) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Softmax(-1) }

// LogSoftmax turns logits into log-probabilities, which [NLL] takes.
type LogSoftmax struct{}

// Forward works along the last axis.
func (LogSoftmax) Forward(x *tensor.Tensor) *tensor.Tensor { return x.LogSoftmax(-1) }
