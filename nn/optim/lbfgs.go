package optim

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

var lbfgs = &method{
	name: "LBFGS", searches: true, options: []string{"History", "Iterations"}, defaults: settings{history: 20, iterations: 20},
	buffers: func(*state, *settings) [2]**tensor.Tensor { return [2]**tensor.Tensor{} },
}

// NewLBFGS returns limited-memory BFGS, for a smooth loss over all the data. The rate is the
// first length that its line search tries, and is usually 1. It takes History, Iterations,
// WeightDecay, Distributed and schedules.
//
// Its Minimize calls the loss many times, so that must give the same value for the same
// weights: no dropout, and no new batch. It returns the loss at the start, and never leaves a
// greater one. Step and Accumulate do not apply. The parameters must be Float32 or Float64.
func NewLBFGS(params []*tensor.Tensor, rate float64, opts ...Option) *Optimizer {
	const op = "NewLBFGS"
	for _, opt := range opts {
		if slices.Contains([]string{"Group", "ClipNorm", "ClipValue", "Mixed"}, opt.name) {
			fail(op, "the option %s does not apply to LBFGS, whose line search needs the true gradient of one loss", opt.name)
		}
	}
	o := newOptimizer(lbfgs, params, rate, opts)
	for i, p := range o.params {
		checkWide(op, p)
		for _, t := range []**tensor.Tensor{&o.state[i].moves, &o.state[i].turns} {
			*t = tensor.Scoped(func() *tensor.Tensor {
				return tensor.Zeros().To(p.Device()).As(p.DType()).BroadcastTo(o.groups[0].history, p.Len())
			}).Keep()
		}
	}
	return o
}

func checkWide(op string, p *tensor.Tensor) {
	if d := p.DType(); stateType(d) != d {
		engine.Fail(op, tensor.ErrDType, "a parameter is %v, which is too coarse for the line search of LBFGS; convert the model with nn.As", d)
	}
}

// History is how many of its latest moves LBFGS remembers. Each takes twice the memory of the
// parameters. The default is 20.
func History(moves int) Option {
	checkPositive("History", float64(moves))
	return Option{name: "History", group: func(s *settings) { s.history = moves }}
}

// Iterations is the most moves that LBFGS makes in one Minimize. It stops sooner if it finds
// no lower loss. The default is 20.
func Iterations(n int) Option {
	checkPositive("Iterations", float64(n))
	return Option{name: "Iterations", group: func(s *settings) { s.iterations = n }}
}

// A search is one Minimize of LBFGS. It works on the trained parameters as one vector.
type search struct {
	*Optimizer
	loss    func() *tensor.Tensor
	indices []int // of the parameters that are not frozen
	sizes   []int
	memory  []pair // the oldest first
}

// A pair is a move, the turn that it gave the gradient, and their product, which is positive.
type pair struct {
	move, turn *tensor.Tensor
	curvature  float64
}

// A point is a place with its loss and gradient. The two vectors are rows of one tensor, so
// that a Scope can return them.
type point struct {
	rows  *tensor.Tensor
	value float64
}

func (p point) x() *tensor.Tensor        { return p.rows.At(0) }
func (p point) gradient() *tensor.Tensor { return p.rows.At(1) }

// search runs in a Scope. If it does not finish, the parameters go back to where they were.
func (o *Optimizer) search(loss func() *tensor.Tensor) *tensor.Tensor {
	const op = "Minimize"
	s, rate := &search{Optimizer: o, loss: loss}, o.Rate()
	checkNotNegative(op, "the rate that the schedule gives", rate)
	before := map[*tensor.Tensor]*tensor.Tensor{}
	for i, p := range o.params {
		if checkWide(op, p); !engine.Frozen(p) {
			s.indices, s.sizes, before[p] = append(s.indices, i), append(s.sizes, p.Len()), p.Detach()
		}
	}
	defer func() { replaceAll(before) }()

	first, here := s.evaluate()
	if math.IsNaN(here.value-here.value) || !here.rows.IsFinite().All().Bool() {
		fail(op, "the loss is %v, and LBFGS must start where it and its gradient are finite", here.value)
	}
	s.recall()
	for range o.groups[0].iterations {
		next, ok := s.advance(here, rate)
		if !ok && s.memory != nil { // it may be of another loss, so try plain descent
			s.memory = nil
			next, ok = s.advance(here, rate)
		}
		if !ok {
			break
		}
		s.remember(tensor.Scoped(func() *tensor.Tensor { return next.rows.Sub(here.rows) }))
		here.rows.Release()
		here = next
	}
	after := s.changes(here)
	o.mu.Lock()
	defer o.mu.Unlock()
	before, o.steps = after, o.steps+1
	return first
}

func replaceAll(values map[*tensor.Tensor]*tensor.Tensor) {
	task.Current().Critical(func() {
		for t, value := range values {
			engine.Replace("Minimize", t, value)
		}
	})
}

// joined lays a tensor for each trained parameter end to end, along the last axis.
func (s *search) joined(part func(i int) *tensor.Tensor) *tensor.Tensor {
	var parts []*tensor.Tensor
	for _, i := range s.indices {
		parts = append(parts, part(i).Detach().To(s.params[s.indices[0]].Device()))
	}
	return tensor.Concat(-1, parts...)
}

// scatter undoes joined, giving each part the shape and dtype of a target and its own memory.
func (s *search) scatter(values map[*tensor.Tensor]*tensor.Tensor, whole *tensor.Tensor, target func(i int) *tensor.Tensor) map[*tensor.Tensor]*tensor.Tensor {
	at := 0
	for k, i := range s.indices {
		t, p := target(i), s.params[i]
		values[t] = whole.Slice(-1, at, at+s.sizes[k]).As(p.DType()).To(p.Device()).Mul(1).Reshape(t.Shape()...)
		at += s.sizes[k]
	}
	return values
}

func (s *search) param(i int) *tensor.Tensor { return s.params[i] }

// evaluate returns the loss at the present parameters, and that point with any weight decay.
func (s *search) evaluate() (loss *tensor.Tensor, p point) {
	loss, grads := s.differentiate("Minimize", s.loss)
	x := s.joined(func(i int) *tensor.Tensor { return s.params[i].Flatten() })
	g := s.joined(func(i int) *tensor.Tensor {
		if grads[i] == nil {
			return tensor.ZerosLike(s.params[i]).Flatten()
		}
		return grads[i].Flatten()
	})
	p.value = loss.Item()
	if decay := s.groups[0].weightDecay; decay != 0 {
		p.value, g = p.value+decay/2*dot(x, x), x.Mul(decay).Add(g)
	}
	p.rows = tensor.Stack(0, x, g)
	return loss, p
}

// dot multiplies by elements, which Autocast leaves alone.
func dot(a, b *tensor.Tensor) (product float64) {
	tensor.Scope(func() { product = a.Mul(b).Sum().Item() })
	return product
}

// direction applies the inverse Hessian that the memory implies to the downhill gradient, by
// the two loops of Nocedal (1980). With no memory, the move has a length of at most 1.
func (s *search) direction(g *tensor.Tensor) *tensor.Tensor {
	if len(s.memory) == 0 {
		return g.Div(-max(1, g.Norm().Item()))
	}
	d, shares := g.Neg(), make([]float64, len(s.memory))
	add := func(v *tensor.Tensor, by float64) { tensor.Scope(func() { d.Assign(v.Mul(by).Add(d)) }) }
	for i, p := range slices.Backward(s.memory) {
		shares[i] = dot(p.move, d) / p.curvature
		add(p.turn, -shares[i])
	}
	last := s.memory[len(s.memory)-1]
	d = d.Mul(last.curvature / dot(last.turn, last.turn))
	for i, p := range s.memory {
		add(p.move, shares[i]-dot(p.turn, d)/p.curvature)
	}
	return d
}

// advance looks along the direction for a point that meets the weak Wolfe conditions, by
// doubling and bisection. Failing that, it takes the last one that was low enough.
func (s *search) advance(from point, length float64) (to point, ok bool) {
	const trials, decrease, flattening = 30, 1e-4, 0.9
	rows := tensor.Scoped(func() *tensor.Tensor {
		d, best := s.direction(from.gradient()), from.rows
		slope, short, long := dot(d, from.gradient()), 0.0, math.Inf(1)
		for trial := 0; trial < trials && slope < 0 && length > 0; trial++ {
			var p point
			p.rows = tensor.Scoped(func() *tensor.Tensor {
				replaceAll(s.scatter(map[*tensor.Tensor]*tensor.Tensor{}, d.Mul(length).Add(from.x()), s.param))
				_, p = s.evaluate()
				return p.rows
			})
			next := dot(d, p.gradient())
			if !(p.value <= from.value+decrease*length*slope) || math.IsNaN(p.value*0+next*0) {
				long = length
			} else if p.x().Equal(from.x()) && !math.IsInf(long, 1) {
				break // the move has shrunk to nothing
			} else if best, to.value, short = p.rows, p.value, length; next >= flattening*slope {
				break
			}
			length = min(2*length, (short+long)/2)
		}
		ok = best != from.rows && !best.At(0).Equal(from.x())
		return best.Clone()
	})
	to.rows = rows
	return to, ok
}

// remember takes a move and its turn as two rows, unless the loss did not curve upward there.
func (s *search) remember(rows *tensor.Tensor) {
	p := pair{move: rows.At(0), turn: rows.At(1)}
	rows.Release()
	if p.curvature = dot(p.move, p.turn); p.curvature > 0 {
		s.memory = append(s.memory, p)
	}
	if len(s.memory) > s.groups[0].history {
		s.memory[0].move.Release()
		s.memory[0].turn.Release()
		s.memory = s.memory[1:]
	}
}

// recall reads the memory from the parameters' state, in which unused rows are zeros.
func (s *search) recall() {
	for row := range s.groups[0].history {
		s.remember(tensor.Scoped(func() *tensor.Tensor {
			return s.joined(func(i int) *tensor.Tensor { return tensor.Stack(0, s.state[i].moves.At(row), s.state[i].turns.At(row)) })
		}))
	}
}

// changes returns the new value of each parameter and of its state.
func (s *search) changes(end point) map[*tensor.Tensor]*tensor.Tensor {
	moves := slices.Repeat([]*tensor.Tensor{tensor.ZerosLike(end.x())}, s.groups[0].history)
	turns := slices.Clone(moves)
	for i, p := range s.memory {
		moves[i], turns[i] = p.move, p.turn
	}
	values := s.scatter(map[*tensor.Tensor]*tensor.Tensor{}, end.x(), s.param)
	s.scatter(values, tensor.Stack(0, moves...), func(i int) *tensor.Tensor { return s.state[i].moves })
	return s.scatter(values, tensor.Stack(0, turns...), func(i int) *tensor.Tensor { return s.state[i].turns })
}
