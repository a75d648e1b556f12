package engine

import "slices"

// A node records how a value was made, or stands for a watched value. Tapes that
// record the same operation share its node, which keeps what it saved until the last
// of them is done. It lives while a value or a later node refers to it.
type node struct {
	id   uint64 // greater than the ids of its inputs
	refs int
	meta Meta

	watchers []watcher

	// The rest is set while a tape needs the record.
	recordedBy tapeSet
	*record
	prev, next *node // in the list of records, oldest first

	pass uint64 // the last backward pass to visit, and its step for this node
	step int
}

// A record is the bulk of a node. It is recycled as soon as it is erased, while the node
// lasts as long as its tensor.
type record struct {
	name   string
	site   site
	inputs []track
	saved  []Value // the node's own result holds no count on the node
	ints   []int
	attrs
}

// A watcher is a tape that wants a node's gradient, for the tensor with the given id.
type watcher struct {
	tape *tape
	id   uint64
}

// These are guarded by mu.
var (
	nodes      pool[node]
	records    pool[record]
	liveNodes  int
	lastRecord *node
	orphans    []*node // a work list, since a history can be too long for recursion
	unlinking  bool
)

func newNode(v *Value) *node {
	n := nodes.get()
	liveNodes++
	lastID++
	n.id, n.refs, n.meta = lastID, 1, v.Meta()
	return n
}

// tapes returns the tapes that follow any input. The caller holds mu.
func (op *Op) tapes() (all tapeSet) {
	for _, in := range op.inputs {
		all = all.union(in.tapes.recording())
	}
	return all
}

// record makes the node for the operation's result. The caller holds mu.
func (op *Op) record(result *Value, tapes tapeSet) track {
	if len(tapes) == 0 {
		return track{}
	}
	n := newNode(result)
	n.record = records.get()
	n.recordedBy, n.name, n.site, n.attrs = tapes, op.Name, op.site, op.attrs
	n.ints = append(n.ints, op.ints...)
	for _, in := range op.inputs {
		var edge track
		if in != nil && in.node != nil {
			edge = in.track
			edge.node.refs++
		}
		n.inputs = append(n.inputs, edge)
	}
	for _, v := range op.saved {
		if v == nil {
			n.saved = append(n.saved, Value{})
			continue
		}
		n.saved = append(n.saved, *v)
		kept := &n.saved[len(n.saved)-1]
		if v == result {
			kept.track = track{n, tapes}
			kept.buf.refs++
		} else {
			kept.ref()
		}
	}
	if n.prev = lastRecord; n.prev != nil {
		n.prev.next = n
	}
	lastRecord = n
	return track{n, tapes}
}

func (n *node) unref() {
	if n.refs--; n.refs > 0 {
		return
	}
	orphans = append(orphans, n)
	if unlinking {
		return
	}
	unlinking = true
	for len(orphans) > 0 {
		last := len(orphans) - 1
		n, orphans[last], orphans = orphans[last], nil, orphans[:last]
		n.erase()
		clear(n.watchers)
		n.watchers = n.watchers[:0]
		liveNodes--
		nodes.put(n)
	}
	unlinking = false
}

// erase drops the record, and with it the saved values and the inputs.
func (n *node) erase() {
	if n.recordedBy == nil {
		return
	}
	n.recordedBy, n.attrs = nil, attrs{}
	if n.prev != nil {
		n.prev.next = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		lastRecord = n.prev
	}
	n.prev, n.next = nil, nil
	for i := range n.saved {
		if n.saved[i].node == n {
			n.saved[i].node = nil
		}
		n.saved[i].unref()
	}
	for _, in := range n.inputs {
		if in.node != nil {
			in.node.unref()
		}
	}
	clear(n.inputs)
	n.inputs, n.saved, n.ints = n.inputs[:0], n.saved[:0], n.ints[:0]
	records.put(n.record)
	n.record = nil
}

// neededBeyond reports whether a tape other than t may yet use the record.
func (n *node) neededBeyond(t *tape) bool {
	return slices.ContainsFunc(n.recordedBy, func(u *tape) bool { return u != t && u.state != closed })
}

// watch makes w.tape follow s. The caller holds mu.
func (s *slot) watch(w watcher) {
	if s.node == nil {
		s.node = newNode(&s.Value)
	}
	n := s.node
	n.watchers = slices.DeleteFunc(n.watchers, func(old watcher) bool { return old.tape.state == closed || old == w })
	n.watchers = append(n.watchers, w)
	s.tapes = s.tapes.recording().union(w.tape.alone[:])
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

// without returns the members that do not watch n, which may be nil.
func (s tapeSet) without(n *node) tapeSet {
	return s.filter(func(t *tape) bool {
		return n == nil || !slices.ContainsFunc(n.watchers, func(w watcher) bool { return w.tape == t })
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
