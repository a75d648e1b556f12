package engine

import "slices"

// Stats is the state of memory on one device, or on all.
type Stats struct {
	Live, Peak int64 // bytes that tensors hold, unrounded
	Cached     int64 // bytes held for reuse
	Limit      int64 // on Live
}

// Memory returns the totals over all devices, with the default device's limit, and
// the number of live buffers.
func Memory() (total Stats, buffers int) {
	d := Default()
	settle()
	rt.Lock()
	defer rt.Unlock()
	total = Stats{Live: rt.live, Peak: rt.peak, Limit: d.ceiling()}
	for _, d := range rt.opened {
		total.Cached += d.cache.Cached()
	}
	return total, rt.liveBuffers
}

// ResetPeak lowers the peaks to what is live now.
func ResetPeak() {
	ComputeAll()
	rt.Lock()
	defer rt.Unlock()
	rt.peak = rt.live
	for _, d := range rt.opened {
		d.peak = d.live
	}
}

// EachDevice calls f for the devices in the order that they were opened.
func EachDevice(f func(name string, s Stats)) {
	for _, d := range openedDevices() {
		rt.Lock()
		s := Stats{d.live, d.peak, d.cache.Cached(), d.ceiling()}
		rt.Unlock()
		f(d.Name, s)
	}
}

// LiveByCell returns the bytes that tensors and tapes hold, by the cell that made them.
func LiveByCell() map[int]int64 {
	cells, seen := map[int]int64{}, map[*buffer]bool{}
	count := func(b *buffer) {
		if b != nil && !seen[b] {
			seen[b] = true
			cells[int(b.cell)] += b.bytes
		}
	}
	rt.Lock()
	defer rt.Unlock()
	eachSlot(func(s *slot) { count(s.buf) })
	for n := rt.lastRecord; n != nil; n = n.prev {
		for i := range n.saved {
			count(n.saved[i].buf)
		}
	}
	return cells
}

// A Holding is a tensor that a value holds, or a buffer that a tape in it has saved.
type Holding struct {
	Shape         []int
	DType, Device string
	Bytes         int64 // of the whole buffer, or 0 if an earlier Holding shares it
	Released      bool  // if so, nothing else is known
}

// Holdings lists the tensors that can be reached from v, in the order of its fields.
// It cannot see into closures and channels.
func Holdings(v any) (list []Holding) {
	f := finder{budget: 1 << 22, thorough: true}
	f.search(v)
	listed, counted := map[*Tensor]bool{}, map[*buffer]bool{}
	add := func(v *Value) {
		h := Holding{Shape: Dims(v.Dims()), DType: v.DType.String(), Device: v.Dev.Name}
		if !counted[v.buf] {
			h.Bytes, counted[v.buf] = v.buf.bytes, true
		}
		list = append(list, h)
	}
	rt.Lock()
	defer rt.Unlock()
	for _, t := range f.found {
		switch s := t.find(); {
		case listed[t]:
		case s == nil && !t.token:
			list = append(list, Holding{Released: true})
		case s == nil:
		case s.tape == nil:
			add(&s.Value)
		default:
			for n := rt.lastRecord; n != nil && n.id > s.tape.id; n = n.prev {
				for i := range n.saved {
					if v := &n.saved[i].Value; v.buf != nil && !counted[v.buf] && slices.Contains(n.recordedBy, s.tape) {
						add(v)
					}
				}
			}
		}
		listed[t] = true
	}
	return list
}
