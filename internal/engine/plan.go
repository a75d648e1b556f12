package engine

import (
	"math/bits"
	"slices"
	"time"

	"github.com/gradbook/gradbook/devices"
)

const (
	// The bounds of a chain keep a device's scratch memory in its cache, and its kernel small.
	mostSteps, mostLeaves = 32, 8
	// These are on the scale of devices.Chainer.Cost, for Float32.
	storeCost, loadCost = 10, 3
)

// A plan is the pending work under one buffer, on its way to being a devices.Chain. Its
// methods need the lock.
type plan struct {
	steps    []planned // operands before their readers
	leaves   []*Value  // the operands that have memory, each once
	operands [3]*Value
	chain    devices.Chain
	shape    [devices.MaxRank]int
	labels   []label
}

type planned struct {
	*pending
	steps, leaves uint64 // a bit for each that it depends on, itself included
	inside        int    // how many of its readers are in the plan
}

func (p *plan) reset() {
	rt.visits++
	p.steps, p.leaves = p.steps[:0], p.leaves[:0]
}

// add takes in an operand and all the work under it, and returns what that depends on.
func (p *plan) add(v *Value) (steps, leaves uint64) {
	switch {
	case v.buf == nil:
		return 0, 0
	case v.buf.pending == nil:
		return 0, 1 << p.leaf(v)
	}
	s := p.addWork(v.buf.pending)
	s.inside++
	return s.steps, s.leaves
}

func (p *plan) addWork(work *pending) *planned {
	if work.visit != rt.visits {
		s := planned{pending: work}
		for i := range work.operands() {
			steps, leaves := p.add(&work.args[i].Value)
			s.steps, s.leaves = s.steps|steps, s.leaves|leaves
		}
		work.visit, work.index = rt.visits, len(p.steps)
		s.steps |= 1 << work.index
		p.steps = append(p.steps, s)
	}
	return &p.steps[work.index]
}

func (p *plan) leaf(v *Value) int {
	i := slices.IndexFunc(p.leaves, func(u *Value) bool { return u.buf == v.buf && u.View == v.View })
	if i < 0 {
		i, p.leaves = len(p.leaves), append(p.leaves, v)
	}
	return i
}

// joins reports whether v, which is pending, is all of its buffer in the given shape.
func (v *Value) joins(shape []int) bool {
	return slices.Equal(v.buf.pending.Dims(), shape) && slices.Equal(v.Dims(), shape) && v.IsDense()
}

// obstacle returns an operand that must be computed before a step can join the others, or nil.
func (p *plan) obstacle(operands []*Value, result *devices.View, compute devices.DType) (largest *Value) {
	p.reset()
	most := 0
	for _, v := range operands {
		if v.buf != nil && v.buf.pending != nil && (v.buf.pending.compute != compute || !v.joins(result.Dims())) {
			return v
		}
		if steps, _ := p.add(v); bits.OnesCount64(steps) > most {
			largest, most = v, bits.OnesCount64(steps)
		}
	}
	if len(p.steps) < mostSteps && len(p.leaves) <= mostLeaves {
		return nil
	}
	return largest
}

// worthStoring returns the last of the first n steps that costs more to compute again than
// to store, or nil. A step is likely to be wanted once more if a tape has saved it, and if
// other work waits for it. Counting the passes so far bounds the loss when that guess is wrong.
func (p *plan) worthStoring(n int) *buffer {
	for i := n - 1; i >= 0; i-- {
		s := &p.steps[i]
		if uses := s.passes + s.expectedUses(); uses > 0 && uses*p.cost(s) > storeCost*s.compute.Size()/4 {
			return s.buf
		}
	}
	return nil
}

func (s *planned) expectedUses() int {
	if s.passes == 0 && *s.memory() == s.habit {
		return 2
	}
	saved, awaited := 0, 0
	for h := s.buf.holders; h != nil; h = h.older {
		switch {
		case h.owner != nil:
		case h.reader == nil:
			saved = 1
		case h.reader.pending.passes == 0 && h.reader.pending.visit != rt.visits:
			awaited = 1
		}
	}
	return max(saved, awaited)
}

// memory is where it is noted that results with this habit are wanted again.
func (p *pending) memory() *uint64 { return &rt.reused[p.habit%uint64(len(rt.reused))] }

// cost is that of computing s from its leaves, over that of loading it.
func (p *plan) cost(s *planned) int {
	load := loadCost * s.compute.Size() / 4
	cost := -load
	for i, step := range p.steps {
		if s.steps>>i&1 != 0 {
			cost += s.Dev.chainer.Cost(step.row, s.compute)
		}
	}
	for i, v := range p.leaves {
		if s.leaves>>i&1 != 0 && v.IsDense() && v.Len() == s.Len() {
			cost += load
		}
	}
	return max(cost, 1)
}

// prepare makes c.plan.chain compute b, and holds its inputs. It first computes whatever is worth
// storing, which may be b itself unless that is stored anyway. It reports whether b is still pending.
func (c *Call) prepare(b *buffer, stored bool) (pending bool) {
	p := &c.plan
	c.computeFirst(func() *buffer {
		if pending = b.pending != nil; !pending {
			return nil
		}
		p.reset()
		p.addWork(b.pending)
		candidates := len(p.steps)
		if stored {
			candidates--
		}
		first := p.worthStoring(candidates)
		if first == nil {
			c.writeChain()
		}
		return first
	})
	return pending
}

// writeChain needs the lock.
func (c *Call) writeChain() {
	p := &c.plan
	last := p.steps[len(p.steps)-1]
	last.buf.markRead()
	p.shape, p.labels = last.Shape, p.labels[:0]
	chain := devices.Chain{DType: last.compute, Shape: p.shape[:last.Rank], Inputs: p.chain.Inputs[:0], Steps: p.chain.Steps[:0]}
	for _, v := range p.leaves {
		chain.Inputs = append(chain.Inputs, c.share(v).View)
	}
	for _, s := range p.steps {
		step := devices.Step{Op: s.row, DType: s.DType}
		for i := range s.operands() {
			switch v := &s.args[i].Value; {
			case v.buf == nil:
				step.Args[i], chain.Inputs = len(chain.Inputs), append(chain.Inputs, v.View)
			case v.buf.pending == nil:
				step.Args[i] = p.leaf(v)
			default:
				step.Args[i] = ^v.buf.pending.index
			}
		}
		s.passes++
		chain.Steps, p.labels = append(chain.Steps, step), append(p.labels, s.label)
	}
	p.chain = chain
}

// fill does the pending work of b, which c holds, in a call of its own. Two goroutines may do
// so at once: the first to finish gives b its memory.
func (c *Call) fill(b *buffer) {
	if c.profile != nil {
		defer c.pause()()
	}
	f := begin(c.Name)
	defer f.end()
	profile := f.profile
	f.profile, f.promised = nil, true
	if !f.prepare(b, true) {
		return
	}
	chain, began := &f.plan.chain, time.Time{}
	if profile != nil {
		began = time.Now()
	}
	out := f.New(b.dev, chain.Steps[len(chain.Steps)-1].DType, chain.Shape...)
	if len(chain.Steps) == 1 || !f.launched(b.dev.chainer.MapChain(out.View, *chain)) {
		f.stepwise(out, chain)
	}
	if profile != nil {
		f.await(b.dev)
		profile.countChain(f.plan.labels, time.Since(began), f.allocated)
	}

	rt.Lock()
	defer rt.Unlock()
	if b.pending == nil {
		return
	}
	if p := b.pending; p.passes > 1 {
		*p.memory() = p.habit
	}
	b.block = out.buf.block
	out.buf.refs = 0
	rt.buffers.put(out.buf)
	out.buf = nil
	for h := b.holders; h != nil; h = h.older {
		h.Mem = b.block.Mem
	}
	b.endPending()
}

// stepwise runs a chain one step at a time.
func (c *Call) stepwise(out *Value, chain *devices.Chain) {
	var results [mostSteps]*Value
	for i, s := range chain.Steps {
		var in [3]devices.View
		for k, arg := range s.Args[:devices.Ops[s.Op].Arity] {
			if arg < 0 {
				in[k] = results[^arg].View
			} else {
				in[k] = chain.Inputs[arg]
			}
		}
		if results[i] = out; i < len(chain.Steps)-1 {
			results[i] = c.New(out.Dev, s.DType, chain.Shape...)
		}
		c.Check(out.Dev.backend.Map(s.Op, chain.DType, results[i].View, in[0], in[1], in[2]))
	}
}

// fold reduces the input. If that is pending, it is not stored.
func (c *Call) fold(op Folder) {
	x := c.inputs[0]
	how, dst := op.Fold(c)
	if x.Mem == 0 && c.endsChain(x, how, &dst) && c.prepare(x.buf, false) {
		began := time.Now()
		if c.launched(x.Dev.chainer.ReduceChain(how, dst, c.plan.chain)) {
			if c.profile != nil {
				c.await(x.Dev)
				took := time.Since(began)
				c.profile.countChain(append(c.plan.labels, c.label()), took, 0)
				c.began = c.began.Add(took)
			}
			return
		}
	}
	c.Check(x.Dev.backend.Reduce(how, dst, c.ready(x).View))
}

func (c *Call) endsChain(x *Value, how devices.Reduction, dst *devices.View) bool {
	rt.Lock()
	defer rt.Unlock()
	work := x.buf.pending
	return work != nil && x.joins(x.Dims()) && x.DType.IsFloat() && (how >= devices.ArgMax || dst.DType.Arithmetic() == work.compute)
}
