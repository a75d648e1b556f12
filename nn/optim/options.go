package optim

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// An Option is a setting of an optimizer. Giving one where it does not apply is an error.
type Option struct {
	name  string
	group func(*settings)  // for one that a Group may have
	whole func(*Optimizer) // for one that it may not

	params []*tensor.Tensor // of a Group
	opts   []Option
}

// settings are what may differ between the groups of an optimizer.
type settings struct {
	rate                  float64 // as the optimizer was made; SetRate scales it
	weightDecay, momentum float64
	nesterov              bool
	beta1, beta2, epsilon float64
	history, iterations   int
}

func fail(op, format string, args ...any) { engine.Fail(op, tensor.ErrArgument, format, args...) }

func checkNotNegative(op, what string, x float64) {
	if !(x >= 0) || math.IsInf(x, 0) {
		fail(op, "%s must be finite and not negative, and is %v", what, x)
	}
}

func checkDecay(op string, x float64) {
	if !(x >= 0 && x < 1) {
		fail(op, "the value must be at least 0 and less than 1, and is %v", x)
	}
}

func checkPositive(op string, x float64) {
	if !(x > 0) {
		fail(op, "the value must be positive, and is %v", x)
	}
}

// WeightDecay pulls the parameters toward zero. SGD, Adam and RMSProp add decay times each
// parameter to its gradient, and their default is 0. AdamW shrinks the parameter itself by
// the rate times decay, and its default is 0.01.
func WeightDecay(decay float64) Option {
	checkNotNegative("WeightDecay", "the value", decay)
	return Option{name: "WeightDecay", group: func(s *settings) { s.weightDecay = decay }}
}

// Momentum makes SGD or RMSProp add this share of the last update to the next. The default is 0.
func Momentum(m float64) Option {
	checkNotNegative("Momentum", "the value", m)
	return Option{name: "Momentum", group: func(s *settings) { s.momentum = m }}
}

// Nesterov makes the Momentum of SGD look ahead.
func Nesterov() Option {
	return Option{name: "Nesterov", group: func(s *settings) { s.nesterov = true }}
}

// Betas sets how slowly Adam and AdamW forget the gradient and its square. The defaults are
// 0.9 and 0.999.
func Betas(first, second float64) Option {
	checkDecay("Betas", first)
	checkDecay("Betas", second)
	return Option{name: "Betas", group: func(s *settings) { s.beta1, s.beta2 = first, second }}
}

// Alpha sets how slowly RMSProp forgets the squared gradient. The default is 0.99.
func Alpha(alpha float64) Option {
	checkDecay("Alpha", alpha)
	return Option{name: "Alpha", group: func(s *settings) { s.beta2 = alpha }}
}

// Epsilon is what Adam, AdamW and RMSProp add to their divisor. The default is 1e-8.
func Epsilon(e float64) Option {
	checkNotNegative("Epsilon", "the value", e)
	return Option{name: "Epsilon", group: func(s *settings) { s.epsilon = e }}
}

// ClipNorm scales the gradients down, when the Euclidean length of all of them together is
// above limit, to that length.
func ClipNorm(limit float64) Option {
	checkPositive("ClipNorm", limit)
	return Option{name: "ClipNorm", whole: func(o *Optimizer) { o.clipNorm = limit }}
}

// ClipValue holds each element of each gradient within ±limit, before any ClipNorm.
func ClipValue(limit float64) Option {
	checkPositive("ClipValue", limit)
	return Option{name: "ClipValue", whole: func(o *Optimizer) { o.clipValue = limit }}
}

// Group gives some parameters settings of their own, and the optimizer's for the rest. They
// join the optimizer if it does not have them already. Clipping and schedules apply to the
// whole optimizer, and cannot be among the options.
//
//	optim.NewAdamW(nn.Params(model), 1e-4, optim.Group(nn.Params(model.Head), optim.Rate(1e-3)))
func Group(params []*tensor.Tensor, opts ...Option) Option {
	for _, o := range opts {
		if o.group == nil {
			fail("Group", "the option %s applies to a whole optimizer, not to a group", o.name)
		}
	}
	return Option{name: "Group", params: slices.Clone(params), opts: slices.Clone(opts)}
}

// Rate is the learning rate of a Group. Schedules and SetRate keep its proportion to the
// optimizer's rate.
func Rate(rate float64) Option {
	checkNotNegative("Rate", "the rate", rate)
	return Option{name: "Rate", group: func(s *settings) { s.rate = rate }}
}
