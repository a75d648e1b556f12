package optim

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/tensor"
)

// An Optimizer changes parameters in place to lower a loss. Any goroutine may use it.
type Optimizer struct {
	// The fields that are not tagged "-" are its part of a checkpoint.
	state []state `nn:"frozen"` // for each of params
	steps int
	rate  float64
	scaler

	config `nn:"-"`
	mu     sync.Mutex // guards the fields above, and work
	work   workspace  `nn:"-"`
}

// config does not change once the optimizer is made.
type config struct {
	method              *method
	params              []*tensor.Tensor
	groupOf             []int      // for each of params
	groups              []settings // the optimizer's own come first
	clipNorm, clipValue float64    // 0 for none
	schedule            schedule
	mixed               bool
	autocast            tensor.DType // if mixed
	distributed         bool
	world               *ranks.World // nil unless it is distributed over several ranks
}

// state is what an optimizer remembers of one parameter, under PyTorch's names. The tensors
// that a method does not use are nil.
type state struct {
	statedict.Trained
	step                      int
	groupRate, baseRate       float64 // of its group and of the optimizer, as they were made
	expAvg, expAvgSq          *tensor.Tensor
	momentumBuffer, squareAvg *tensor.Tensor
	moves, turns              *tensor.Tensor // of LBFGS: [History, elements]
}

// rateAt returns the parameter's rate when the optimizer's is rate.
func (s *state) rateAt(rate float64) float64 {
	if s.groupRate == s.baseRate {
		return rate
	}
	return s.groupRate * (rate / s.baseRate)
}

// NewSGD returns stochastic gradient descent. Beside the options of every optimizer
// (WeightDecay, Group, clipping, schedules and Mixed) it takes Momentum and Nesterov.
func NewSGD(params []*tensor.Tensor, rate float64, opts ...Option) *Optimizer {
	return newOptimizer(sgd, params, rate, opts)
}

// NewAdam returns Adam. Beside the options of every optimizer (WeightDecay, Group, clipping,
// schedules and Mixed) it takes Betas and Epsilon.
func NewAdam(params []*tensor.Tensor, rate float64, opts ...Option) *Optimizer {
	return newOptimizer(adam, params, rate, opts)
}

// NewAdamW returns Adam with decoupled weight decay, which is 0.01 unless WeightDecay says
// otherwise. It takes the options of NewAdam.
func NewAdamW(params []*tensor.Tensor, rate float64, opts ...Option) *Optimizer {
	return newOptimizer(adamW, params, rate, opts)
}

// NewRMSProp returns RMSProp. Beside the options of every optimizer (WeightDecay, Group,
// clipping, schedules and Mixed) it takes Alpha, Epsilon and Momentum.
func NewRMSProp(params []*tensor.Tensor, rate float64, opts ...Option) *Optimizer {
	return newOptimizer(rmsProp, params, rate, opts)
}

func newOptimizer(m *method, params []*tensor.Tensor, rate float64, opts []Option) *Optimizer {
	op := "New" + m.name
	checkNotNegative(op, "the rate", rate)
	o := &Optimizer{rate: rate, config: config{method: m}}
	own := m.defaults
	own.rate = rate
	for _, opt := range opts {
		switch {
		case opt.name == "":
			fail(op, "an Option is the zero value; make it with a function such as optim.WeightDecay")
		case opt.name == "Rate":
			fail(op, "the option Rate belongs in a Group")
		case opt.whole != nil:
			opt.whole(o)
		case opt.group != nil:
			m.apply(op, opt, &own)
		}
	}
	if s := o.schedule; s.cosine > 0 && s.cosine <= s.warmup {
		fail(op, "Cosine ends at step %d, which is not after the Warmup of %d steps", s.cosine, s.warmup)
	}

	index := map[*tensor.Tensor]int{}
	o.addGroup(op, own, params, index)
	for _, group := range opts {
		if group.name == "Group" {
			s := own
			for _, opt := range group.opts {
				m.apply(op, opt, &s)
			}
			o.addGroup(op, s, group.params, index)
		}
	}
	if len(o.params) == 0 {
		fail(op, "there are no parameters; nn.Params finds none in a frozen model, nor in layers that only a function has captured")
	}
	o.joinRanks(op)
	o.state = make([]state, len(o.params))
	for i, p := range o.params {
		s, group := &o.state[i], &o.groups[o.groupOf[i]]
		s.Param, s.groupRate, s.baseRate = p, group.rate, rate
		s.Settle()
		for _, t := range m.buffers(s, group) {
			if t != nil {
				*t = tensor.Scoped(func() *tensor.Tensor { return tensor.ZerosLike(p.Detach().As(stateType(p.DType()))) }).Keep()
			}
		}
	}
	return o
}

// stateType is the dtype of the state for a parameter. In 16 bits, a running average would stall.
func stateType(d tensor.DType) tensor.DType {
	if d == tensor.Float64 {
		return d
	}
	return tensor.Float32
}

func (o *Optimizer) addGroup(op string, s settings, params []*tensor.Tensor, index map[*tensor.Tensor]int) {
	if s.nesterov && s.momentum == 0 {
		fail(op, "Nesterov needs a Momentum")
	}
	if o.rate == 0 && s.rate != 0 {
		fail(op, "a Group's Rate is kept in proportion to the optimizer's, so that cannot be 0")
	}
	group := len(o.groups)
	o.groups = append(o.groups, s)
	for _, p := range params {
		if d := engine.Describe(op, p).DType; !d.IsFloat() {
			engine.Fail(op, tensor.ErrDType, "only floats can be trained, and a parameter is %v %v", d, p.Shape())
		}
		i, known := index[p]
		switch {
		case !known:
			index[p] = len(o.params)
			o.params, o.groupOf = append(o.params, p), append(o.groupOf, group)
		case o.groupOf[i] != 0 && o.groupOf[i] != group:
			fail(op, "a parameter of shape %v is in two groups", p.Shape())
		default:
			o.groupOf[i] = group
		}
	}
}

// Params returns the tensors that the optimizer changes.
func (o *Optimizer) Params() []*tensor.Tensor { return slices.Clone(o.params) }

// Steps returns how many steps the optimizer has taken.
func (o *Optimizer) Steps() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.steps
}

// SetRate replaces the learning rate that the optimizer was made with. Schedules go on
// multiplying it, and groups keep their proportion to it.
func (o *Optimizer) SetRate(rate float64) {
	checkNotNegative("SetRate", "the rate", rate)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rate = rate
}

// Rate returns the learning rate of the next step, with the schedules applied.
func (o *Optimizer) Rate() float64 {
	o.mu.Lock()
	rate, steps := o.rate, o.steps
	o.mu.Unlock()
	return rate * o.schedule.at(steps) // which may call the user's code, so it holds no lock
}

// String describes the optimizer in a line.
func (o *Optimizer) String() string {
	if o.method == nil {
		return "Optimizer"
	}
	return fmt.Sprintf("%s of %d tensors, rate %.4g, after %d steps", o.method.name, len(o.params), o.Rate(), o.Steps())
}

// A method is one of the update rules.
type method struct {
	name     string
	options  []string // those that it takes beside WeightDecay and Rate
	defaults settings
	buffers  func(*state, *settings) [2]**tensor.Tensor // where its state goes; nil for none
	compose  func(*update)
	adam     bool // whether devices.AdamStepper can do the work
	decouple bool
	searches bool // it is LBFGS, which has no update of one parameter
}

func (m *method) apply(op string, o Option, s *settings) {
	if o.name != "WeightDecay" && o.name != "Rate" && !slices.Contains(m.options, o.name) {
		fail(op, "the option %s does not apply to %s, which takes %v", o.name, m.name, m.options)
	}
	o.group(s)
}

// fuses reports whether the device has a kernel that can update a parameter.
func (m *method) fuses(u *update) bool {
	return m.adam && engine.Has[devices.AdamStepper](u.dev) && u.param.DType == u.state[0].DType
}
