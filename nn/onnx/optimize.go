package onnx

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// optimize moves all that depends on no input into the program's setup, folds batch norms into
// convolutions there, and notes where each value is last used. It changes no function of the
// weights, so gradients stay right.
func (c *compiler) optimize(p *program, trained []bool) {
	o := optimizer{compiler: c, trained: trained, setup: new(graph), static: map[slot]bool{0: true}, shaped: map[slot]bool{}, uses: map[slot]int{}}
	for at, v := range c.values {
		o.static[at] = at == 0 || v.tensor != nil
	}
	p.main.reads(func(s slot) { o.uses[s]++ })
	o.hoist(p.main, false)
	p.main.reads(func(s slot) { o.setup.out = append(o.setup.out, s) })
	p.setup = o.setup
	p.setup.plan()
	p.main.plan()
}

type optimizer struct {
	*compiler
	trained []bool
	setup   *graph
	static  map[slot]bool // it depends on no input
	shaped  map[slot]bool // or on shapes alone
	uses    map[slot]int
}

// reads visits each use of a value by a graph and its subgraphs.
func (g *graph) reads(visit func(slot)) {
	for _, n := range g.nodes {
		n.reads(visit)
	}
	for _, s := range g.out {
		visit(s)
	}
}

func (n *node) reads(visit func(slot)) {
	for _, s := range n.in {
		visit(s)
	}
	for _, g := range n.graphs {
		g.reads(visit)
	}
}

func (o *optimizer) allStatic(slots []slot) bool {
	return !slices.ContainsFunc(slots, func(s slot) bool { return !o.static[s] })
}

func (o *optimizer) toSetup(n *node, optional bool) {
	o.setup.nodes, n.optional = append(o.setup.nodes, n), optional
	for _, s := range n.out {
		o.static[s] = true
	}
}

func (o *optimizer) hoist(g *graph, optional bool) {
	var left []*node
	makers := map[slot]*node{}
	for _, n := range g.nodes {
		for _, name := range [...]string{"then_branch", "else_branch", "body"} {
			if sub := n.graphs[name]; sub != nil {
				o.hoist(sub, true)
			}
		}
		if n.graphs == nil && !n.random() && o.allStatic(n.in) {
			o.toSetup(n, optional)
			continue
		}
		varies := func(s slot) bool { return !o.static[s] && !o.shaped[s] }
		if n.graphs == nil && !n.random() && len(n.out) == 1 && n.out[0] != 0 && (n.measures() || !slices.ContainsFunc(n.in, varies)) {
			n.memo, o.shaped[n.out[0]] = new(atomic.Pointer[memo]), true
		}
		if conv := makers[firstOr(n.in, 0)]; conv != nil && conv.op == "Conv" && o.foldNorm(conv, n, optional) {
			n = conv
		} else {
			left = append(o.foldHardSwish(left, n, makers), n)
		}
		if len(n.out) == 1 && n.out[0] != 0 {
			makers[n.out[0]] = n
		}
	}
	g.nodes = left
}

// foldNorm makes a convolution do the work of the batch norm that follows it.
func (o *optimizer) foldNorm(conv, norm *node, optional bool) bool {
	if norm.op != "BatchNormalization" || norm.is("training_mode") || len(norm.in) != 5 || len(norm.out) != 1 ||
		len(conv.in) < 2 || o.uses[norm.in[0]] != 1 || !o.allStatic(norm.in[1:]) || !o.allStatic(conv.in[1:]) {
		return false
	}
	fold := node{op: norm.op, name: norm.name, attributes: norm.attributes}
	fold.in = slices.Concat(conv.in[1:2], norm.in[1:], conv.in[2:])
	fold.out = []slot{o.newSlot(value{}), o.newSlot(value{})}
	fold.run = func(c *call) *tensor.Tensor {
		weight := c.x(0)
		gain, shift := normAffine(c, c.x(3), c.x(4))
		if c.has(5) {
			shift = shift.Add(gain.Mul(c.x(5)))
		}
		return c.results(weight.Mul(along(gain, 0, weight.Rank())).As(weight.DType()), shift.As(weight.DType()))
	}
	o.toSetup(&fold, optional)
	conv.in, conv.out = append(conv.in[:1:1], fold.out...), norm.out
	return true
}

// foldHardSwish makes one node of x * Clip(x + 3, 0, 6) / 6, which is how the activation of mobile
// networks is written before opset 14. It takes the last node, and returns what is left of those before it.
func (o *optimizer) foldHardSwish(before []*node, div *node, makers map[slot]*node) []*node {
	if div.op != "Div" || len(before) < 3 {
		return before
	}
	add, clip, mul := before[len(before)-3], before[len(before)-2], before[len(before)-1]
	feeds := func(from *node, op string, to *node, i int) bool {
		return from.op == op && i < len(to.in) && makers[to.in[i]] == from && o.uses[to.in[i]] == 1
	}
	holds := func(n *node, i int, v float64) bool {
		if i >= len(n.in) || o.values[n.in[i]].tensor == nil || o.trained[n.in[i]] {
			return false
		}
		t := o.values[n.in[i]].tensor
		return t.Type == wire.Float && len(t.Shape) <= 1 && bytes.Equal(t.Data, wire.FloatTensor([]float64{v}, true).Data)
	}
	bounded := holds(clip, 1, 0) && holds(clip, 2, 6) || clip.float("min", 1) == 0 && clip.float("max", 0) == 6
	x := firstOr(add.in, 0) // as a convolution's result, it has more axes than the constants
	if makers[x] == nil || makers[x].op != "Conv" || !holds(add, 1, 3) || !bounded || !holds(div, 1, 6) ||
		!feeds(add, "Add", clip, 0) || !feeds(clip, "Clip", mul, 1) || mul.in[0] != x || !feeds(mul, "Mul", div, 0) {
		return before
	}
	div.op, div.operator, div.in = "HardSwish", operators()["HardSwish"], []slot{x}
	return before[:len(before)-3]
}

// plan fills in the fields called last.
func (g *graph) plan() {
	last := map[slot]*node{} // of the values that this graph's nodes make
	var made []slot
	for _, n := range g.nodes {
		n.reads(func(s slot) {
			if last[s] != nil {
				last[s] = n
			}
		})
		for _, s := range n.out {
			if s != 0 {
				last[s], made = n, append(made, s)
			}
		}
		for _, sub := range n.graphs {
			sub.plan()
		}
	}
	for _, s := range g.out {
		if last[s] != nil {
			last[s], g.last = nil, append(g.last, s)
		}
	}
	for _, s := range made {
		if n := last[s]; n != nil {
			n.last = append(n.last, s)
		}
	}
}
