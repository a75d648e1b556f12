package engine

import (
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A large elementwise operation is checked and recorded at once, but its result gets a buffer
// with no memory, only a note of the work. Handles, views and tapes hold that buffer as they
// would any other. When something needs the content, all the pending work under it runs as one
// chain, and the results in between are not stored. They stay pending, so they can be
// computed again; see plan.go.
//
// Pending work holds its operands, so no Assign or Release can change it, and its room under
// the limit is reserved, so it cannot run out later. No work is skipped, and past a point of
// release none holds more memory than its result would.

const (
	// leastFused is the fewest elements that repay the bookkeeping.
	leastFused = 1 << 15
	// mostUnread is how many results may wait with nothing to read them.
	mostUnread = 8
)

// A pending is the work that will fill a buffer, densely.
type pending struct {
	Meta
	buf     *buffer
	row     devices.Op
	compute devices.DType
	args    [3]holder
	label   label
	habit   uint64 // the same for the work that a loop repeats
	passes  int    // how often it has been computed and not stored

	prev, next *pending
	visit      uint64 // the last plan to reach it, and its place in that
	index      int
	search     uint64 // the last search for readers to reach it
}

// A habit tells the work at one place in a program from that at others, well enough for a guess.
type habit struct {
	site     site
	label    label
	row      devices.Op
	operands [3]uint64 // their values or sizes
}

type pendingState struct {
	pendings    pool[pending]
	lastPending *pending // the newest of a list
	seed        maphash.Seed
	unread      []*buffer // pending, and read by nothing so far; oldest first
	stranded    []*buffer // may have memory that only pending work holds
	visits      uint64
	audit       plan
	reused      [256]uint64  // habits of results that were wanted again after a pass over them
	leastFused  atomic.Int64 // a copy of the setting, which every elementwise operation reads
}

func (p *pending) operands() []holder { return p.args[:devices.Ops[p.row].Arity] }

// step applies a row to the inputs, or leaves that pending.
func (c *Call) step(row devices.Op, compute devices.DType) {
	out := c.results[0]
	for i, v := range c.inputs {
		if v.Dev != nil && v.Dev != out.Dev { // a scalar on the CPU
			v = c.literal(c.Number(v))
		}
		if v.Const && out.DType == devices.Bool {
			v = c.literal(rounded(v.View, compute))
		}
		c.plan.operands[i] = v
	}
	operands := c.plan.operands[:len(c.inputs)]
	if c.postpone(row, compute, operands) {
		return
	}
	var views [3]devices.View
	for i, v := range operands {
		views[i] = c.ready(v).View
	}
	c.Check(out.Dev.backend.Map(row, compute, c.Out(0).View, views[0], views[1], views[2]))
}

// rounded gives a number the precision of a 16-bit float, so that it can equal one.
func rounded(number devices.View, d devices.DType) devices.View {
	if number.DType != devices.Float64 {
		return number
	}
	switch x := float32(math.Float64frombits(number.Bits)); d {
	case devices.Float16:
		return devices.Scalar(float64(devices.FromFloat16(devices.ToFloat16(x))))
	case devices.BFloat16:
		return devices.Scalar(float64(devices.FromBFloat16(devices.ToBFloat16(x))))
	}
	return number
}

// postpone gives the result a pending buffer, if that is allowed and gains.
func (c *Call) postpone(row devices.Op, compute devices.DType, operands []*Value) bool {
	out := c.results[0]
	if out.Dev.chainer == nil || int64(out.Len()) < rt.leastFused.Load() || rt.detectNaN.Load() {
		return false
	}
	if compute == devices.Bool && devices.Ops[row].Predicate && operands[0].Mem == 0 {
		compute = devices.Float32 // logic on pending comparisons joins their chain
	}
	if compute = compute.Arithmetic(); !compute.IsFloat() || !out.DType.IsFloat() && !devices.Ops[row].Predicate {
		return false
	}
	for _, v := range operands {
		if !v.Const && !streams(&out.View, &v.View) {
			return false
		}
	}
	for {
		rt.Lock()
		first := c.plan.obstacle(operands, &out.View, compute)
		if first == nil {
			break
		}
		rt.Unlock()
		c.ready(first)
	}

	// A chain holds all its operands at once, so it needs memory to spare.
	d, bytes := out.Dev, out.bytes()
	if bytes > d.ceiling()/2-d.live-d.promised || isWriter() {
		rt.Unlock()
		return false
	}
	c.promise(out, row, compute, operands)
	crowded, swollen := len(rt.unread) > mostUnread, d.promised-d.promisedAtSweep > d.ceiling()/8
	rt.Unlock()
	if swollen { // what was promised to unreachable tensors is in no budget
		sweepNow()
	}
	if crowded {
		c.computeFirst(func() *buffer {
			if len(rt.unread) > mostUnread {
				return rt.unread[0]
			}
			return nil
		})
	}
	return true
}

// streams reports whether an operand is quick to read in the order of the result.
func streams(result, operand *devices.View) bool {
	const leastRow, leastPlane = 16, 256
	var l devices.Loop
	var none devices.View
	if l.Elementwise(result, operand, &none, &none); l.Rank == 0 {
		return true
	}
	last := l.Rank - 1
	stride, row := l.Strides[last][1], l.Shape[last]
	return (stride == 0 || stride == 1) && (last == 0 || row >= leastRow && (last == 1 || row*l.Shape[last-1] >= leastPlane))
}

// promise needs the lock.
func (c *Call) promise(out *Value, row devices.Op, compute devices.DType, operands []*Value) {
	b, p := rt.buffers.get(), rt.pendings.get()
	*b = buffer{pending: p, dev: out.Dev, bytes: out.bytes(), refs: 1, cell: c.site.cell}
	p.Meta, p.buf, p.row, p.compute, p.label, p.passes = out.Meta(), b, row, compute, c.label(), 0
	h := habit{site: c.site, label: p.label, row: row}
	for i, v := range operands {
		h.operands[i] = v.Bits + uint64(v.Len())
		operand := Value{View: v.View, Dev: v.Dev, buf: v.buf}
		p.args[i].reader = b
		p.args[i].hold(&operand)
		if v.buf != nil {
			v.buf.markRead()
		}
	}
	p.habit = maphash.Comparable(rt.seed, h)
	if p.prev, p.next = rt.lastPending, nil; p.prev != nil {
		p.prev.next = p
	}
	rt.lastPending, rt.unread = p, append(rt.unread, b)
	b.dev.promised += b.bytes
	out.buf = b
}

func (b *buffer) markRead() {
	if i := slices.Index(rt.unread, b); i >= 0 {
		rt.unread = slices.Delete(rt.unread, i, i+1)
	}
}

// endPending drops b's work, because it is done or no longer wanted. It needs the lock.
func (b *buffer) endPending() {
	p := b.pending
	b.pending = nil
	b.markRead()
	b.dev.promised -= b.bytes
	b.dev.promisedAtSweep = min(b.dev.promisedAtSweep, b.dev.promised)
	if p.prev != nil {
		p.prev.next = p.next
	}
	if p.next != nil {
		p.next.prev = p.prev
	} else {
		rt.lastPending = p.prev
	}
	for i := range p.operands() {
		p.args[i].drop()
	}
	rt.pendings.put(p)
}

// ready gives v its content, if that is pending, and returns it.
func (c *Call) ready(v *Value) *Value {
	if v.Mem == 0 && v.buf != nil {
		c.fill(v.buf)
		v.Mem = v.buf.block.Mem
	}
	return v
}

// computeFirst computes the buffer that next names, until it names none. It calls next under the lock.
func (c *Call) computeFirst(next func() *buffer) {
	held := c.counted.next()
	for {
		rt.Lock()
		held.unref()
		if held.buf = next(); held.buf == nil {
			rt.Unlock()
			return
		}
		held.ref()
		rt.Unlock()
		c.fill(held.buf)
	}
}

// tidy is computeFirst for work that the caller does not need, so an error or an interrupt
// only leaves it pending. Whoever needs it will meet the error again.
func tidy(next func() *buffer) {
	rt.Lock()
	some := next() != nil
	rt.Unlock()
	if !some || task.Current().Stopped() {
		return
	}
	var err error
	defer catch(&err)
	c := begin("")
	defer c.end()
	c.profile, c.promised = nil, true
	c.computeFirst(next)
}

// ComputeAll does all pending work, oldest first.
func ComputeAll() {
	var queue []*buffer // which may be freed and reused meanwhile, and that does no harm
	listed := false
	tidy(func() *buffer {
		for p := rt.lastPending; p != nil && !listed; p = p.prev {
			queue = append(queue, p.buf)
		}
		for listed = true; len(queue) > 0; queue = queue[:len(queue)-1] {
			if b := queue[len(queue)-1]; b.pending != nil && b.refs > b.readers {
				return b
			}
		}
		return nil
	})
}

// computeUnread computes the results that nothing has read and that doomed picks, before they
// are released. So the time of a loop is that of its work, even if it drops its results.
func computeUnread(doomed func(*buffer) bool) {
	tidy(func() *buffer {
		if i := slices.IndexFunc(rt.unread, doomed); i >= 0 {
			return rt.unread[i]
		}
		return nil
	})
}

// freeStranded computes the pending work that alone holds more memory than its result would take.
func freeStranded() {
	tidy(func() *buffer {
		for n := len(rt.stranded); n > 0; n-- {
			b := rt.stranded[n-1]
			if b.refs > 0 && b.refs == b.readers && b.pending == nil {
				if reader := b.wantedReader(overdrawn); reader != nil {
					return reader
				}
			}
			b.stranded, rt.stranded[n-1], rt.stranded = false, nil, rt.stranded[:n-1]
		}
		return nil
	})
}

// overdrawn reports whether the pending b alone holds more memory than its own, small operands aside.
func overdrawn(b *buffer) bool {
	p := &rt.audit
	p.reset()
	p.addWork(b.pending)
	held := int64(0)
	for _, v := range p.leaves {
		if v.buf.refs == v.buf.readers {
			held += v.buf.bytes
		}
	}
	return held > b.bytes+b.bytes/8
}

// wantedReader returns a pending buffer that depends on b, that more than other pending work holds,
// and that is chosen. It may be nil. The caller holds the lock.
func (b *buffer) wantedReader(chosen func(*buffer) bool) *buffer {
	rt.visits++
	return b.searchReaders(rt.visits, chosen)
}

func (b *buffer) searchReaders(search uint64, chosen func(*buffer) bool) *buffer {
	for h := b.holders; h != nil; h = h.older {
		r := h.reader
		if r == nil || r.pending.search == search {
			continue
		}
		if r.pending.search = search; r.refs > r.readers && chosen(r) {
			return r
		}
		if r = r.searchReaders(search, chosen); r != nil {
			return r
		}
	}
	return nil
}
