package engine

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/gradbook/gradbook/devices"
)

// A Rule gives the gradients of an operation's inputs from that of its result.
type Rule func(b *Backward)

// An Engine is what a backward pass needs of package autodiff.
type Engine struct {
	Rules map[string]Rule
	// Conform sums a gradient over the axes along which its input was broadcast, and
	// gives it the input's dtype and device.
	Conform func(op string, g *Tensor, input Meta) *Tensor
}

// A Backward is a backward pass. A Rule sees it at the step of its own operation.
// All that a rule makes is released after it, save the gradients that it sets.
type Backward struct {
	name   string
	engine *Engine
	handle *Tape
	tape   *tape
	once   bool // whether the pass closes the tape

	steps []step // results before their inputs
	edges []int  // for each input of each step, its step, or -1
	sums  *Scope // owns the gradients that are still growing
	work  *Scope // owns what the present rule makes

	step      *step
	recording bool
	given     []gradient
	// The record may be erased while a rule runs, so the rule reads a copy.
	ints []int
	attrs
	op   string
	site site
}

type step struct {
	node         *node
	grad         *Tensor
	edges, count int // its part of Backward.edges
}

// A gradient is what a rule has set for an input, or for a window on one.
type gradient struct {
	step     int
	grad     *Tensor
	windowed bool
}

var passes = sync.Pool{New: func() any { return new(Backward) }}

// Grad runs the backward pass from result, whose gradient is seed. It returns the
// gradient of each tensor in Watched, or nil for one that result does not depend on.
// A nil seed stands for ones.
func (t *Tape) Grad(name string, e *Engine, result, seed *Tensor) []*Tensor {
	b := passes.Get().(*Backward)
	b.name, b.engine, b.handle = name, e, t
	defer b.end()
	outer := b.plan(result)

	b.sums = open(byBackward)
	defer b.sums.Close()
	grads := make([]*Tensor, len(t.watched))
	b.run(seed, grads)
	for i, g := range grads {
		if g != nil {
			g.follow(outer)
			grads[i] = b.sums.Pass(g)
		}
	}
	return grads
}

// plan lists the nodes that result depends on. It returns the tapes that recorded it.
func (b *Backward) plan(result *Tensor) tapeSet {
	b.tape = b.handle.lock(b.name)
	defer mu.Unlock()
	s := result.find()
	if s == nil {
		panic(result.releasedError(b.name))
	}
	if !slices.Contains(s.tapes, b.tape) {
		Fail(b.name, ErrGradient, "the result%s depends on nothing that this tape watches; compute it after Watch, from the watched tensors, "+
			"and not through Detach, Item, a comparison or an integer dtype", result.madeAt())
	}
	if b.once = !b.tape.persistent; b.once {
		if b.tape.state == sealed {
			b.once = false
			Fail(b.name, ErrReleased, "this tape is already giving its gradient; call Persistent on a tape that must give several")
		}
		b.tape.state = sealed
	}

	lastID++
	visit := func(n *node) {
		if n.pass != lastID {
			n.pass = lastID
			n.refs++
			b.steps = append(b.steps, step{node: n})
		}
	}
	visit(s.node)
	for i := 0; i < len(b.steps); i++ {
		for _, in := range b.inputsOf(b.steps[i].node) {
			if slices.Contains(in.tapes, b.tape) {
				visit(in.node)
			}
		}
	}
	slices.SortFunc(b.steps, func(x, y step) int { return cmp.Compare(y.node.id, x.node.id) })
	for i := range b.steps {
		b.steps[i].node.step = i
	}
	for i := range b.steps {
		st := &b.steps[i]
		inputs := b.inputsOf(st.node)
		st.edges, st.count = len(b.edges), len(inputs)
		for _, in := range inputs {
			to := -1
			if slices.Contains(in.tapes, b.tape) {
				to = in.node.step
			}
			b.edges = append(b.edges, to)
		}
	}
	return s.tapes
}

func (b *Backward) inputsOf(n *node) []track {
	if slices.Contains(n.recordedBy, b.tape) {
		return n.inputs
	}
	return nil
}

func (b *Backward) run(seed *Tensor, grads []*Tensor) {
	b.work = open(byBackward)
	defer b.work.Close()
	l := b.work.local
	defer func(outer string) { l.backwardOf = outer }(l.backwardOf)

	if seed == nil {
		m := &b.steps[0].node.meta
		seed = Fill(b.name, m.Dev, m.DType, Float(1), m.Dims())
	}
	b.op = b.name
	b.accumulate(gradient{step: 0, grad: seed})
	for i := range b.steps {
		b.step = &b.steps[i]
		if b.step.grad == nil {
			continue
		}
		b.report(grads)
		if b.step.count > 0 {
			b.load()
			l.backwardOf = b.op
			b.apply()
		}
		b.finishStep()
	}
}

// report adds the step's gradient to those of the tensors that it is watched for.
func (b *Backward) report(grads []*Tensor) {
	var few [2]uint64
	ids := few[:0]
	mu.Lock()
	for _, w := range b.step.node.watchers {
		if w.tape == b.tape {
			ids = append(ids, w.id)
		}
	}
	mu.Unlock()
	for _, id := range ids {
		at, _ := slices.BinarySearch(b.handle.watched, id)
		switch g := b.step.grad; {
		case grads[at] != nil:
			grads[at] = b.adopt(Map("Add", devices.Add, Of(grads[at]), Of(g)))
		case b.step.count == 0 && len(ids) == 1:
			grads[at], b.step.grad = g, nil
		default:
			grads[at] = b.adopt(Share(b.name, g))
		}
	}
}

// load prepares the step for its rule.
func (b *Backward) load() {
	b.handle.lock(b.name)
	defer mu.Unlock()
	n := b.step.node
	b.op, b.site, b.attrs = n.name, n.site, n.attrs
	b.ints = append(b.ints[:0], n.ints...)
	b.recording = false
	if s := b.step.grad.find(); s != nil {
		b.recording = s.tapes.anyRecording()
		if s.owner == b.sums {
			b.work.take(s)
		}
	}
	b.recording = (b.recording || n.recordedBy.anyRecording()) && b.work.local.unrecorded == 0
}

func (b *Backward) apply() {
	rule := b.rule
	if rule == nil {
		if rule = b.engine.Rules[cmp.Or(b.key, b.op)]; rule == nil {
			Fail(b.name, ErrGradient, "%s%s has no gradient", b.op, b.site.at())
		}
	}
	if p := profiling.Load(); p != nil {
		p.count(profileKey{backwardOf: b.op}, 1, 0, 0)
	}
	rule(b)
	for _, g := range b.given {
		if detecting.Load() {
			b.checkNaN(g.grad)
		}
		b.accumulate(g)
	}
}

func (b *Backward) finishStep() {
	clear(b.given)
	b.given = b.given[:0]
	mu.Lock()
	defer mu.Unlock()
	b.work.releaseUnkept(byBackward)
	b.step.grad = nil
	if n := b.step.node; b.once && b.step.count > 0 && !n.neededBeyond(b.tape) {
		n.erase()
	}
}

// accumulate adds g to the gradient of its step.
func (b *Backward) accumulate(g gradient) {
	to := &b.steps[g.step]
	want := &to.node.meta
	var window *devices.View
	if g.windowed {
		w := b.Window()
		window = &w
	} else if m := g.grad.Meta(b.op); m.Dev != want.Dev || m.DType != want.DType || !slices.Equal(m.Dims(), want.Dims()) {
		g.grad = b.engine.Conform(b.op, g.grad, *want)
	}

	sum := g.grad
	switch {
	case to.grad != nil && !b.inUse(to.grad) && addInPlace(to.grad, g.grad, window):
		return
	case window != nil:
		sum = Paste(b.op, Spread(b.op, want, 0), Of(g.grad), window)
	}
	if to.grad != nil {
		sum = Map("Add", devices.Add, Of(to.grad), Of(sum))
		mu.Lock()
		if s := to.grad.find(); s != nil && s.owner == b.sums {
			b.work.take(s)
		}
		mu.Unlock()
	}
	to.grad = b.adopt(sum)
}

// inUse reports whether the present rule gave t as a gradient, perhaps more than once.
func (b *Backward) inUse(t *Tensor) bool {
	return slices.ContainsFunc(b.given, func(g gradient) bool { return g.grad == t })
}

// adopt returns a handle on g's value that the pass alone has.
func (b *Backward) adopt(g *Tensor) *Tensor {
	s := g.lock(b.op)
	defer mu.Unlock()
	if b.sums.closed {
		panic(b.handle.closedError(b.name))
	}
	if s.owner == b.work && !b.work.keepAll {
		b.sums.take(s)
		return g
	}
	return s.handle(b.sums, g.made)
}

// handle returns a new tensor that has v's buffer and history. The caller holds mu.
func (v *Value) handle(owner *Scope, made site) *Tensor {
	t := new(Tensor)
	t.attach(owner, made).Value = *v
	v.ref()
	return t
}

// addInPlace adds g to sum, or to a window on it, unless a tape follows either or
// something else holds sum's buffer.
func addInPlace(sum, g *Tensor, window *devices.View) bool {
	op := Begin("Add")
	defer op.End()
	dst, src := op.In(sum), op.In(g)
	mu.Lock()
	sole := dst.buf.refs == 2 && sum.slot != nil && sum.slot.owner.cause == byBackward && !sum.slot.owner.keepAll
	mu.Unlock()
	if op.tracked || !sole || !dst.IsDense() || dst.Dev != src.Dev {
		return false
	}
	part := dst.View
	if window != nil {
		part = within(&part, window)
	}
	op.Check(dst.Dev.Backend.Map(devices.Add, dst.DType, part, part, src.View, devices.View{}))
	return true
}

// Follow does for t, a gradient of result that the pass did not reach, what the pass
// does for those that it reached.
func (t *Tensor) Follow(op string, result *Tensor) {
	tapes := result.lock(op).tapes
	mu.Unlock()
	t.follow(tapes)
}

// follow makes the tapes that recorded a result follow its gradient too. Where that
// gradient is a constant, its own gradient is then rightly zero, and no error.
func (t *Tensor) follow(tapes tapeSet) {
	mu.Lock()
	defer mu.Unlock()
	s, tapes := t.find(), tapes.recording()
	if s == nil || s.tapes.covers(tapes) {
		return
	}
	op := Op{Name: "Clone", site: t.made, inputs: []*Value{&s.Value}}
	s.retrack(op.record(&s.Value, tapes.union(s.tapes.recording())))
}

func (b *Backward) end() {
	if b.once {
		b.handle.token.release(byGrad)
	}
	mu.Lock()
	for _, st := range b.steps {
		st.node.unref()
	}
	mu.Unlock()
	clear(b.steps)
	clear(b.given)
	*b = Backward{steps: b.steps[:0], edges: b.edges[:0], given: b.given[:0], ints: b.ints[:0]}
	passes.Put(b)
}

// Name returns the name of the operation.
func (b *Backward) Name() string { return b.op }

// Grad returns the gradient of the operation's result. It may be a broadcast view.
func (b *Backward) Grad() *Tensor { return b.step.grad }

// Inputs returns how many inputs the operation took.
func (b *Backward) Inputs() int { return b.step.count }

// Needs reports whether the gradient of input i is wanted.
func (b *Backward) Needs(i int) bool { return i < b.step.count && b.edges[b.step.edges+i] >= 0 }

// Input describes input i, whose gradient must be wanted.
func (b *Backward) Input(i int) *Meta { return &b.steps[b.edges[b.step.edges+i]].node.meta }

// Recording reports whether a tape is recording this pass. The rule must then use
// operations that have rules of their own.
func (b *Backward) Recording() bool { return b.recording }

// Ints returns what the operation gave to SaveInts.
func (b *Backward) Ints() []int { return b.ints }

// Floats returns what the operation gave to SaveFloats.
func (b *Backward) Floats() (float64, float64) { return b.floats[0], b.floats[1] }

// Aux returns what the operation gave to SaveAux.
func (b *Backward) Aux() any { return b.aux }

// Saved returns saved value i as a tensor, or nil if it was nil, absent or a number.
func (b *Backward) Saved(i int) *Tensor { return b.SavedOperand(i).tensor }

// SavedOperand returns saved value i, which may be a number.
func (b *Backward) SavedOperand(i int) Operand {
	b.handle.lock(b.name)
	defer mu.Unlock()
	switch v := &b.step.node.saved[i]; {
	case v.buf != nil:
		return Of(v.handle(b.work.local.owner(), b.site))
	case v.Const && v.DType == devices.Int64:
		return Int(int64(v.Bits))
	case v.Const:
		return Float(math.Float64frombits(v.Bits))
	}
	return Operand{}
}

// Set gives the gradient of input i, which may be nil for zero. It may have the shape
// to which the input was broadcast, and any float dtype. An unwanted one is ignored.
func (b *Backward) Set(i int, g *Tensor) {
	if g != nil && b.Needs(i) {
		b.given = append(b.given, gradient{step: b.edges[b.step.edges+i], grad: g})
	}
}

// SetWindow gives the gradient of the part of input i that the saved window covers.
// The rest is zero.
func (b *Backward) SetWindow(i int, g *Tensor) {
	b.given = append(b.given, gradient{step: b.edges[b.step.edges+i], grad: g, windowed: true})
}
