package engine

import (
	"cmp"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// Arithmetic is what a backward pass needs of the operations defined above this package.
type Arithmetic struct {
	Add func(a, b *Tensor) *Tensor
	// Conform sums a gradient over the axes along which its input was broadcast, and
	// gives it the input's dtype and device.
	Conform func(op string, g *Tensor, input Meta) *Tensor
}

// A pass is a backward pass. All that a step makes is released after it, save the
// gradients that it gives.
type pass struct {
	name       string
	arithmetic *Arithmetic
	handle     *Tape
	tape       *tape
	once       bool // whether the pass closes the tape

	steps  []step  // results before their inputs
	totals []total // for each result of each step
	edges  []int   // for each input of each step, its total, or -1
	sums   *Scope  // owns the totals that are still growing
	work   *Scope  // owns what the present step makes

	step      *step
	recording bool
	given     []gradient
	// The record may be erased while its step runs, so the pass holds these itself.
	instance *instance
	op       string
	site     site
}

type step struct {
	node         *node
	totals       int // where its part of pass.totals begins
	edges, count int // its part of pass.edges
}

// A total is the sum so far of the gradients of one value.
type total struct {
	meta    *Meta
	grad    *Tensor
	givenBy *step  // which gave grad, and may have given that tensor again
	parts   []part // that are yet to be added
}

// A gradient is what a step has given for an input.
type gradient struct {
	total int
	grad  *Tensor
}

// Grad runs the backward pass from result, whose gradient is seed. It returns the
// gradient of each tensor in Watched, or nil for one that result does not depend on.
// A nil seed stands for ones.
func Grad[T Handle](t *Tape, name string, a *Arithmetic, result, seed *T) []*T {
	grads := t.grad(name, a, []*Tensor{Convert[Tensor](result)}, []*Tensor{Convert[Tensor](seed)})
	return convertAll[T](grads)
}

func (t *Tape) grad(name string, a *Arithmetic, results, seeds []*Tensor) []*Tensor {
	p := rt.passes.Get().(*pass)
	p.name, p.arithmetic, p.handle = name, a, t
	defer p.end()
	outer := p.plan(results, seeds)

	p.sums = open(byBackward)
	defer p.sums.Close()
	grads := make([]*Tensor, len(t.watched))
	p.run(grads)
	for i, g := range grads {
		if g != nil {
			g.follow(outer)
			grads[i] = Pass(p.sums, g)
		}
	}
	return grads
}

// plan lists the nodes that the results depend on, and gives the seeds. It returns the tapes
// that recorded the results.
func (p *pass) plan(results, seeds []*Tensor) (outer tapeSet) {
	p.tape = p.handle.lock(p.name)
	defer rt.Unlock()
	rt.lastID++
	for _, result := range results {
		s := result.find()
		if s == nil {
			panic(result.releasedError(p.name))
		}
		if !slices.Contains(s.tapes, p.tape) {
			Fail(p.name, ErrGradient, "the result%s depends on nothing that this tape watches; compute it after Watch, from the watched tensors, "+
				"and not through Detach, Item, a comparison or an integer dtype", result.madeAt())
		}
		p.visit(s.node)
		outer = outer.union(s.tapes)
	}
	if !p.tape.persistent {
		if p.tape.state == sealed {
			Fail(p.name, ErrReleased, "this tape is already giving its gradient; call Persistent on a tape that must give several")
		}
		p.once, p.tape.state = true, sealed
	}

	for i := 0; i < len(p.steps); i++ {
		for _, in := range p.inputsOf(p.steps[i].node) {
			if slices.Contains(in.tapes, p.tape) {
				p.visit(in.node)
			}
		}
	}
	slices.SortFunc(p.steps, func(x, y step) int { return cmp.Compare(y.node.id, x.node.id) })
	p.connect()
	for i, result := range results {
		p.given = append(p.given, gradient{result.slot.node.total + result.slot.result, seeds[i]})
	}
	return outer
}

func (p *pass) visit(n *node) {
	if n.pass != rt.lastID {
		n.pass = rt.lastID
		n.refs++
		p.steps = append(p.steps, step{node: n})
	}
}

// connect gives each step its totals and its edges.
func (p *pass) connect() {
	for i := range p.steps {
		n := p.steps[i].node
		n.total, p.steps[i].totals = len(p.totals), len(p.totals)
		for k := range n.results {
			p.totals = append(p.totals, total{meta: &n.results[k]})
		}
	}
	for i := range p.steps {
		st := &p.steps[i]
		inputs := p.inputsOf(st.node)
		st.edges, st.count = len(p.edges), len(inputs)
		for _, in := range inputs {
			to := -1
			if slices.Contains(in.tapes, p.tape) {
				to = in.node.total + in.result
			}
			p.edges = append(p.edges, to)
		}
	}
}

func (p *pass) inputsOf(n *node) []track {
	if slices.Contains(n.recordedBy, p.tape) {
		return n.inputs
	}
	return nil
}

// own returns the totals of the present step's results.
func (p *pass) own() []total { return p.totals[p.step.totals:][:len(p.step.node.results)] }

func (p *pass) run(grads []*Tensor) {
	p.work = open(byBackward)
	defer p.work.Close()
	l := p.work.local
	defer func(outer mode) { l.mode = outer }(l.mode)
	l.autocasting = false // each gradient has the dtype that its operation had

	p.op = p.name
	for _, seed := range p.given {
		if m := p.totals[seed.total].meta; seed.grad == nil {
			seed.grad = Fill[Tensor](p.name, m.Dev, m.DType, Float(1), m.Dims())
		}
		p.accumulate(seed)
	}
	p.forgetGiven()
	herald := p.newHerald(l)
	for i := range p.steps {
		p.step = &p.steps[i]
		for k, own := range p.own() {
			if own.parts != nil {
				p.assemble(p.step.totals + k)
			}
		}
		if !slices.ContainsFunc(p.own(), func(t total) bool { return t.grad != nil }) {
			herald.tell(p.step, grads)
			continue
		}
		p.report(grads)
		herald.tell(p.step, grads)
		if p.step.count > 0 {
			p.load()
			l.backwardOf = p.op
			p.apply()
		}
		p.finishStep()
	}
}

// report adds the step's gradients to those of the tensors that it is watched for.
func (p *pass) report(grads []*Tensor) {
	var few [2]watcher
	watchers := few[:0]
	rt.Lock()
	for _, w := range p.step.node.watchers {
		if w.tape == p.tape {
			watchers = append(watchers, w)
		}
	}
	rt.Unlock()
	for _, w := range watchers {
		at, _ := slices.BinarySearch(p.handle.watched, w.id)
		switch own := &p.own()[w.result]; {
		case own.grad == nil:
		case grads[at] != nil:
			grads[at] = p.sum(grads[at], own.grad, true)
		case p.step.count == 0 && len(watchers) == 1:
			grads[at], own.grad = own.grad, nil
		default:
			grads[at] = p.adopt(Share(p.name, own.grad))
		}
	}
}

// load prepares the step for its operation's gradient.
func (p *pass) load() {
	p.handle.lock(p.name)
	defer rt.Unlock()
	n := p.step.node
	p.op, p.site, p.instance = n.name, n.site, n.instance
	p.instance.users++
	p.recording = n.recordedBy.anyRecording()
	for _, own := range p.own() {
		if s := own.grad.find(); s != nil {
			if p.recording = p.recording || s.tapes.anyRecording(); s.owner == p.sums {
				p.work.take(s)
			}
		}
	}
	p.recording = p.recording && !p.work.local.unrecorded
}

func (p *pass) apply() {
	if profile := rt.profile.Load(); profile != nil {
		profile.count(label{p.op, true}, 1, 0, 0)
	}
	switch in := p.instance; {
	case in.reverse != nil && !p.recording && p.runKernel():
	case in.gradient != nil:
		in.gradient(p)
	case in.compose != nil:
		p.recompose()
	default:
		Fail(p.name, ErrGradient, "%s%s has no gradient", p.op, p.site.at())
	}
	for _, g := range p.given {
		if rt.detectNaN.Load() {
			p.checkNaN(g.grad)
		}
		p.accumulate(g)
	}
}

// recompose finds the gradients by running the composed form again under a tape of its own.
func (p *pass) recompose() {
	b := Backward[Tensor]{p}
	in := make([]*Tensor, b.Inputs())
	var wanted []*Tensor
	for i := range in {
		if in[i] = b.In(i); b.Needs(i) {
			in[i] = Share(p.op, in[i]) // one tensor may be several inputs
			wanted = append(wanted, in[i])
		}
	}
	tape := new(Tape)
	tape.Watch(p.op, len(wanted), func(i int) *Tensor { return wanted[i] })
	var results, seeds []*Tensor
	for i, result := range p.instance.compose(in) {
		if g := b.Grad(i); g != nil && tape.follows(result) {
			results, seeds = append(results, result), append(seeds, g)
		}
	}
	grads := tape.grad(p.op, p.arithmetic, results, seeds)
	for i, t := range in {
		if b.Needs(i) {
			at, _ := slices.BinarySearch(tape.watched, t.id)
			b.Set(i, grads[at])
		}
	}
}

func (p *pass) forgetGiven() {
	clear(p.given)
	p.given = p.given[:0]
}

func (p *pass) finishStep() {
	p.forgetGiven()
	rt.Lock()
	defer rt.Unlock()
	for i := range p.own() {
		own := &p.own()[i]
		if s := own.grad.find(); s != nil && s.owner == p.sums && p.step.count == 0 {
			p.work.take(s)
		}
		own.grad = nil
	}
	p.work.releaseUnkept(byBackward)
	p.dropInstance()
	if n := p.step.node; p.once && p.step.count > 0 && !n.neededBeyond(p.tape) {
		n.erase()
	}
}

func (p *pass) dropInstance() {
	if p.instance != nil {
		p.instance.unref()
		p.instance = nil
	}
}

// accumulate adds g to its total.
func (p *pass) accumulate(g gradient) {
	to := &p.totals[g.total]
	s := g.grad.lock(p.op)
	fits := s.Dev == to.meta.Dev && s.DType == to.meta.DType && slices.Equal(s.Dims(), to.meta.Dims())
	if fits && to.grad == nil {
		defer rt.Unlock()
		to.grad, to.givenBy = p.adoptSlot(g.grad, s), p.step
		return
	}
	if rt.Unlock(); !fits {
		g.grad = p.arithmetic.Conform(p.op, g.grad, *to.meta)
	}
	if to.grad == nil {
		to.grad, to.givenBy = p.adopt(g.grad), p.step
	} else {
		to.grad = p.sum(to.grad, g.grad, to.givenBy != p.step)
	}
}

// sum returns total plus g. The pass owns total, and gives it up.
func (p *pass) sum(total, g *Tensor, inPlace bool) *Tensor {
	if inPlace && addInPlace(total, g) {
		return total
	}
	sum := p.arithmetic.Add(total, g)
	rt.Lock()
	if s := total.find(); s != nil && s.owner == p.sums {
		p.work.take(s)
	}
	rt.Unlock()
	return p.adopt(sum)
}

// adopt returns a handle on g's value that the pass alone has.
func (p *pass) adopt(g *Tensor) *Tensor {
	s := g.lock(p.op)
	defer rt.Unlock()
	return p.adoptSlot(g, s)
}

func (p *pass) adoptSlot(g *Tensor, s *slot) *Tensor {
	if p.sums.closed {
		panic(p.handle.closedError(p.name))
	}
	if s.owner == p.work && !p.work.doubtful {
		p.sums.take(s)
		return g
	}
	return s.handle(p.sums, g.made)
}

// addInPlace adds g to sum, unless a tape follows either, either is pending, or something
// else holds sum's buffer.
func addInPlace(sum, g *Tensor) bool {
	c := begin("Add")
	defer c.end()
	c.given = append(c.given, Of(sum), Of(g))
	c.takeInputs()
	dst, src := c.In(0), c.In(1)
	if c.tracked || dst.Mem == 0 || src.Mem == 0 || !c.claimTotal(sum, dst) {
		return false
	}
	c.Map(dst.Dev, devices.Add, dst.DType, dst.View, dst.View, src.View)
	return true
}

// claimTotal reports whether v, which c took from a total, may be changed in place.
func (c *Call) claimTotal(t *Tensor, v *Value) bool {
	rt.Lock()
	defer rt.Unlock()
	s := t.find()
	return v.buf.refs == 2 && s != nil && s.owner.cause == byBackward && !s.owner.doubtful && v.IsDense()
}

// Follow does for t, a gradient of result that the pass did not reach, what the pass
// does for those that it reached.
func Follow[T Handle](op string, t, result *T) {
	tapes := Convert[Tensor](result).lock(op).tapes
	rt.Unlock()
	Convert[Tensor](t).follow(tapes)
}

// follow makes the tapes that recorded a result follow its gradient too. Where that
// gradient is a constant, its own gradient is then rightly zero, and no error.
func (t *Tensor) follow(tapes tapeSet) {
	rt.Lock()
	defer rt.Unlock()
	s, tapes := t.find(), tapes.recording()
	if s == nil || s.tapes.covers(tapes) {
		return
	}
	c := Call{Name: "Clone", site: t.made, inputs: []*Value{&s.Value}, instance: instantiate[Tensor](&Clone{})}
	s.retrack(c.record(c.inputs, tapes.union(s.tapes.recording())))
	c.instance.unref()
}

func (p *pass) end() {
	if p.once {
		p.handle.token.release(byGrad)
	}
	rt.Lock()
	for _, st := range p.steps {
		st.node.unref()
	}
	p.dropInstance()
	rt.Unlock()
	clear(p.steps)
	clear(p.totals)
	p.forgetGiven()
	*p = pass{steps: p.steps[:0], totals: p.totals[:0], edges: p.edges[:0], given: p.given}
	rt.passes.Put(p)
}
