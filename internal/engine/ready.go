package engine

import (
	"cmp"
	"slices"
)

// WhenReady runs f, whose first backward pass calls ready once for each tensor that its tape
// watches, as soon as that tensor's gradient is whole. The gradient is nil if the pass does not
// reach the tensor. Ready must not keep or change it.
func WhenReady[T Handle](ready func(id uint64, grad *T), f func()) {
	withLocal(func(l *local) {
		defer func() { l.ready = nil }()
		l.ready = func(id uint64, grad *Tensor) { ready(id, Convert[T](grad)) }
		f()
	})
}

// A herald tells of gradients as they become whole. The nil herald does nothing.
type herald struct {
	ready   func(id uint64, grad *Tensor)
	watched []uint64
	whole   map[*node][]int // the places in watched that are whole after each step
}

// newHerald returns nil unless WhenReady has asked for one.
func (p *pass) newHerald(l *local) *herald {
	if l.ready == nil {
		return nil
	}
	h := &herald{l.ready, p.handle.watched, map[*node][]int{}}
	l.ready = nil // a pass inside this one has other tensors
	p.hastenLeaves()
	last := make([]*node, len(h.watched))
	rt.Lock()
	for _, st := range p.steps {
		for _, w := range st.node.watchers {
			if w.tape == p.tape {
				at, _ := slices.BinarySearch(h.watched, w.id)
				last[at] = st.node
			}
		}
	}
	rt.Unlock()
	for at, n := range last {
		h.whole[n] = append(h.whole[n], at)
	}
	for _, at := range h.whole[nil] {
		h.ready(h.watched[at], nil)
	}
	return h
}

// hastenLeaves moves each step with no inputs, which as the oldest come last, to just after
// the last step that gives it a gradient.
func (p *pass) hastenLeaves() {
	lastGiver := make([]int, len(p.totals))
	place := make(map[*node]int, len(p.steps))
	for i, st := range p.steps {
		for _, to := range p.edges[st.edges:][:st.count] {
			if to >= 0 {
				lastGiver[to] = i
			}
		}
		if place[st.node] = 2 * i; st.count == 0 && len(st.node.results) > 0 {
			place[st.node] = 2*slices.Max(lastGiver[st.totals:][:len(st.node.results)]) + 1
		}
	}
	slices.SortStableFunc(p.steps, func(x, y step) int { return cmp.Compare(place[x.node], place[y.node]) })
}

// tell follows a step.
func (h *herald) tell(st *step, grads []*Tensor) {
	if h == nil {
		return
	}
	for _, at := range h.whole[st.node] {
		h.ready(h.watched[at], grads[at])
	}
}
