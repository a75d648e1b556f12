package engine

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// In x.Sub(y).Square().Mean(), only the next operation ever sees each intermediate result.
// A caller that knows this says so with Postpone. Map then checks its operands as usual, but
// returns a description of the work, and the operation that ends the expression has the
// device do it all in one pass over memory.

const (
	// leastPostponed is the fewest elements that repay the bookkeeping.
	leastPostponed = 1 << 15
	// mostSteps ends a chain, and so bounds the scratch memory that a device needs for it.
	mostSteps = 32
)

// A postponed result has not been computed. It holds its inputs through handles of its own,
// so it keeps their values whatever is assigned or released meanwhile.
type postponed struct {
	Meta
	steps   []devices.Step
	inputs  []devices.View
	holders []*Tensor
}

// A Postponement lasts for one call.
type Postponement struct{ local *local }

// Postpone allows the goroutine's next Map to postpone its work. The result may then be
// described with Meta, and be taken once as an operand, and nothing else. The caller defers End.
func Postpone() Postponement {
	c := task.Current()
	if c == nil {
		return Postponement{}
	}
	l := localOf(c)
	if l == nil {
		mu.Lock()
		l = ensureLocal(c)
		mu.Unlock()
	}
	l.postponing = true
	return Postponement{l}
}

// End withdraws the permission, if no Map has used it.
func (p Postponement) End() {
	if p.local != nil {
		p.local.postponing = false
	}
}

// LazyOperand is Operand, but leaves a postponed result uncomputed. Only Map and Op.Reduce can read it.
func (op *Op) LazyOperand(o Operand) *Value {
	if o.tensor == nil || o.tensor.postponed == nil {
		return op.Operand(o)
	}
	v := op.standIn(o.tensor.postponed)
	op.inputs = append(op.inputs, v)
	return v
}

func (op *Op) standIn(p *postponed) *Value {
	v := op.value()
	v.View, v.Dev, v.postponed = devices.Dense(0, p.DType, p.Dims()...), p.Dev, p
	return v
}

// chain makes the operation a step of a chain and returns its result, or returns nil.
func (op *Op) chain(code devices.Op, compute devices.DType, out *Meta) *Tensor {
	mayPostpone := op.local != nil && op.local.postponing
	if mayPostpone {
		op.local.postponing = false
	}
	continues := false
	for _, v := range op.inputs {
		continues = continues || v.postponed != nil
	}
	if !mayPostpone && !continues || !op.chainable(compute, out) {
		return nil
	}
	p := &postponed{Meta: *out}
	step := devices.Step{Op: code}
	for i, v := range op.inputs {
		if v.postponed != nil && v.DType == out.DType && v.Len() == out.Len() {
			step.Args[i] = p.absorb(v.postponed)
			continue
		}
		step.Args[i], p.inputs = len(p.inputs), append(p.inputs, op.finish(v).View)
		if !v.Const {
			p.holders = append(p.holders, op.ReturnConst(v))
		}
	}
	if p.steps = append(p.steps, step); mayPostpone && len(p.steps) < mostSteps {
		return &Tensor{postponed: p}
	}
	return op.ReturnConst(op.finish(op.standIn(p)))
}

// chainable reports whether an elementwise operation can be, and gains by being, a step of a chain.
// A tape, a profile and the search for NaN each need to see every result.
func (op *Op) chainable(compute devices.DType, out *Meta) bool {
	if op.tracked || op.profile != nil || detecting.Load() || compute != out.DType || !compute.IsFloat() || compute != compute.Arithmetic() {
		return false
	}
	n := Elements(op.Name, out.Dims())
	if _, ok := out.Dev.Backend.(devices.Chainer); !ok || n < leastPostponed {
		return false
	}
	// A chain holds all its inputs at once, so it needs memory to spare. And a broadcast that is too
	// large by mistake should fail now, not run for hours.
	mu.Lock()
	spare := out.Dev.ceiling()/2 - out.Dev.live
	mu.Unlock()
	if int64(n) > spare/int64(compute.Size()) {
		return false
	}
	result := devices.Dense(0, out.DType, out.Dims()...)
	for _, v := range op.inputs {
		if v.Dev != nil && (v.Dev != out.Dev || !streams(&result, &v.View)) {
			return false
		}
	}
	return true
}

// streams reports whether an operand is quick to read in the order of the result.
func streams(result, operand *devices.View) bool {
	const leastRow = 1024
	var l devices.Loop
	var none devices.View
	l.Elementwise(result, operand, &none, &none)
	last := l.Rank - 1
	stride := l.Strides[last][1]
	return (stride == 0 || stride == 1) && l.Shape[last] >= leastRow
}

// absorb appends the work of another chain, and returns the argument that names its result.
func (p *postponed) absorb(other *postponed) int {
	inputs, steps := len(p.inputs), len(p.steps)
	for _, s := range other.steps {
		for i, arg := range s.Args {
			if s.Args[i] = arg + inputs; arg < 0 {
				s.Args[i] = arg - steps
			}
		}
		p.steps = append(p.steps, s)
	}
	p.inputs, p.holders = append(p.inputs, other.inputs...), append(p.holders, other.holders...)
	return ^(len(p.steps) - 1)
}

// takeChain moves the references of v's chain to the operation, and returns the chain with its device.
func (op *Op) takeChain(v *Value) (devices.Chainer, devices.Chain) {
	p := v.postponed
	for _, holder := range p.holders {
		op.Const(holder)
		holder.Release()
	}
	v.postponed = nil
	return p.Dev.Backend.(devices.Chainer), devices.Chain{DType: p.DType, Shape: p.Dims(), Inputs: p.inputs, Steps: p.steps}
}

// finish computes v if it was postponed, and returns it.
func (op *Op) finish(v *Value) *Value {
	if v.postponed != nil {
		device, chain := op.takeChain(v)
		y := op.New(v.Dev, v.DType, v.Dims()...)
		op.Check(device.MapChain(y.View, chain))
		v.Mem, v.buf, y.buf = y.Mem, y.buf, nil
	}
	return v
}

// Reduce folds x into y, as devices.Device.Reduce does.
func (op *Op) Reduce(how devices.Reduction, y, x *Value) {
	if x.postponed != nil && foldsLastAxes(y.Dims(), x.Dims()) {
		device, chain := op.takeChain(x)
		op.Check(device.ReduceChain(how, y.View, chain))
		return
	}
	op.Check(x.Dev.Backend.Reduce(how, y.View, op.finish(x).View))
}

func foldsLastAxes(to, from []int) bool {
	folding := false
	for axis, size := range to {
		if folding && size != 1 {
			return false
		}
		folding = folding || size != from[axis]
	}
	return true
}
