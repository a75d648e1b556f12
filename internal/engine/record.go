package engine

import (
	"slices"
	"sort"
)

// A node records how some values were made, or stands for a watched value. Tapes that
// record the same operation share its node, which keeps what it saved until the last
// of them is done. It lives while a value or a later node refers to it.
type node struct {
	id      uint64 // greater than the ids of its inputs
	refs    int
	results []Meta

	watchers []watcher

	// The rest is set while a tape needs the record.
	recordedBy tapeSet
	*record
	prev, next *node // in the list of records, oldest first

	pass  uint64 // the last backward pass to visit, and its first total for this node
	total int
}

// A record is the bulk of a node. It is recycled as soon as it is erased, while the node
// lasts as long as its tensor.
type record struct {
	name     string
	site     site
	instance *instance
	inputs   []track
	saved    []saved // by rising place
}

// A saved value is an input or a result. The node's own results hold no count on it.
type saved struct {
	holder
	place int // i for input i, and ^i for result i
}

// A watcher is a tape that wants the gradient of a node's result, for the tensor with the given id.
type watcher struct {
	tape   *tape
	id     uint64
	result int
}

type recordState struct {
	nodes                pool[node]
	records              pool[record]
	liveNodes, openTapes int
	lastRecord           *node
	orphans              []*node // a work list, since a history can be too long for recursion
	unlinking            bool
}

func newNode(results ...*Value) *node {
	n := rt.nodes.get()
	rt.liveNodes++
	rt.lastID++
	n.id, n.refs, n.results = rt.lastID, 1, n.results[:0]
	for _, v := range results {
		n.results = append(n.results, v.Meta())
	}
	return n
}

// tapes returns the tapes that follow any input. The caller holds the lock.
func (c *Call) tapes() (all tapeSet) {
	for _, in := range c.inputs {
		all = all.union(in.tapes.recording())
	}
	return all
}

// record makes the call's node, with one reference, unless no result can have a gradient.
// The caller holds the lock.
func (c *Call) record(results []*Value, tapes tapeSet) track {
	if len(tapes) == 0 || !slices.ContainsFunc(results, func(v *Value) bool { return v.DType.IsFloat() }) {
		return track{}
	}
	n := newNode(results...)
	n.record = rt.records.get()
	n.recordedBy, n.name, n.site, n.instance = tapes, c.Name, c.site, c.instance
	n.instance.users++
	for _, in := range c.inputs {
		if n.inputs = append(n.inputs, in.track); in.node != nil {
			in.node.refs++
		}
	}
	n.saved = slices.Grow(n.saved, len(c.saved))[:len(c.saved)] // holders must not move
	for i, place := range c.saved {
		kept := &n.saved[i]
		if kept.place = place; place >= 0 {
			kept.hold(c.inputs[place])
		} else if kept.hold(c.results[^place]); ^place < len(results) && kept.DType.IsFloat() {
			kept.track = track{n, ^place, tapes}
		}
	}
	if n.prev = rt.lastRecord; n.prev != nil {
		n.prev.next = n
	}
	rt.lastRecord = n
	return track{node: n, tapes: tapes}
}

// find returns the saved value at a place, or an absent one.
func (r *record) find(place int) *Value {
	if i := sort.Search(len(r.saved), func(i int) bool { return r.saved[i].place >= place }); i < len(r.saved) && r.saved[i].place == place {
		return &r.saved[i].Value
	}
	return &absent
}

// absent is never changed.
var absent Value

func (n *node) unref() {
	if n.refs--; n.refs > 0 {
		return
	}
	rt.orphans = append(rt.orphans, n)
	if rt.unlinking {
		return
	}
	rt.unlinking = true
	for len(rt.orphans) > 0 {
		last := len(rt.orphans) - 1
		n, rt.orphans[last], rt.orphans = rt.orphans[last], nil, rt.orphans[:last]
		n.erase()
		clear(n.watchers)
		n.watchers = n.watchers[:0]
		rt.liveNodes--
		rt.nodes.put(n)
	}
	rt.unlinking = false
}

// erase drops the record, and with it the saved values and the inputs.
func (n *node) erase() {
	if n.recordedBy == nil {
		return
	}
	n.instance.unref()
	n.recordedBy, n.instance = nil, nil
	if n.prev != nil {
		n.prev.next = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		rt.lastRecord = n.prev
	}
	n.prev, n.next = nil, nil
	for i := range n.saved {
		if n.saved[i].node == n {
			n.saved[i].node = nil
		}
		n.saved[i].drop()
	}
	for _, in := range n.inputs {
		if in.node != nil {
			in.node.unref()
		}
	}
	clear(n.inputs)
	n.inputs, n.saved = n.inputs[:0], n.saved[:0]
	rt.records.put(n.record)
	n.record = nil
}

// neededBeyond reports whether a tape other than t may yet use the record.
func (n *node) neededBeyond(t *tape) bool {
	return slices.ContainsFunc(n.recordedBy, func(u *tape) bool { return u != t && u.state != closed })
}

// watch makes t follow s. The caller holds the lock.
func (s *slot) watch(t *tape) {
	if s.node == nil {
		s.node = newNode(&s.Value)
	}
	n, w := s.node, watcher{t, s.id, s.result}
	n.watchers = slices.DeleteFunc(n.watchers, func(old watcher) bool { return old.tape.state == closed || old == w })
	n.watchers = append(n.watchers, w)
	s.tapes = s.tapes.recording().union(t.alone[:])
}

// A tapeSet lists tapes by rising id. It is never changed, so sets share storage.
type tapeSet []*tape

func (s tapeSet) anyRecording() bool {
	return slices.ContainsFunc(s, func(t *tape) bool { return t.state == recording })
}

// recording returns the members that still record.
func (s tapeSet) recording() tapeSet {
	for _, t := range s {
		if t.state != recording {
			return s.filter(func(t *tape) bool { return t.state == recording })
		}
	}
	return s
}

// without returns the members that do not watch a value.
func (s tapeSet) without(watched track) tapeSet {
	return s.filter(func(t *tape) bool {
		return watched.node == nil ||
			!slices.ContainsFunc(watched.node.watchers, func(w watcher) bool { return w.tape == t && w.result == watched.result })
	})
}

func (s tapeSet) filter(keep func(*tape) bool) (kept tapeSet) {
	for _, t := range s {
		switch {
		case !keep(t):
		case kept == nil:
			kept = t.alone[:]
		default:
			kept = append(kept, t)
		}
	}
	return kept
}

func (s tapeSet) union(u tapeSet) tapeSet {
	switch {
	case s.covers(u):
		return s
	case u.covers(s):
		return u
	}
	all := slices.Concat(s, u)
	slices.SortFunc(all, func(a, b *tape) int { return int(a.id - b.id) })
	return slices.Compact(all)
}

func (s tapeSet) covers(u tapeSet) bool {
	for _, t := range s {
		if len(u) > 0 && u[0] == t {
			u = u[1:]
		}
	}
	return len(u) == 0
}
