package engine

import (
	"slices"
	"sync"

	"github.com/petermattis/goid"

	"github.com/gradbook/gradbook/devices"
)

// One goroutine at a time may change tensors. So updates of one tensor never lose
// each other's work, and a writer never waits for a buffer that another is writing.
// Readers wait only for the buffers being written.
type writerState struct {
	writer      int64 // the goroutine's id
	writerDepth int
	written     sync.Cond
}

func isWriter() bool { return rt.writerDepth > 0 && rt.writer == goid.Get() }

// awaitWriter needs the lock.
func awaitWriter() {
	for rt.writerDepth > 0 && !isWriter() {
		rt.written.Wait()
	}
}

func (c *Call) startWriting() {
	if c.writer {
		return
	}
	rt.Lock()
	awaitWriter()
	rt.writer, c.writer = goid.Get(), true
	rt.writerDepth++
	rt.Unlock()
}

// stopWriting needs the lock.
func (c *Call) stopWriting() {
	for _, v := range c.counted.all[:c.counted.used] {
		if v.buf != nil {
			v.buf.writing = false
		}
	}
	c.writer = false
	rt.writerDepth--
	rt.written.Broadcast()
}

// claim reports whether v, which the call took from t, may be changed in place. If so, no other
// goroutine can take it before the call ends. Where small views are all that stand in the way,
// they move to copies: copying the tensor for each of many updates would be quadratic.
func (c *Call) claim(t *Tensor, v *Value) bool {
	if !v.IsDense() {
		return false
	}
	for checked := false; ; checked = true {
		rt.Lock()
		s, b := t.find(), v.buf
		if s == nil || s.buf != b || b.refs != b.held+1 || b.held > 1 && !checked && !s.dwarfsOthers() {
			rt.Unlock()
			return false
		}
		other := b.holders
		if other == &s.holder {
			other = other.older
		}
		if other == nil {
			b.writing = true
			rt.Unlock()
			return true
		}
		view := c.share(&other.Value)
		rt.Unlock()
		c.evict(other, view)
	}
}

// holderCost is the bytes that could be copied in the time that it takes to move a holder.
const holderCost = 4 << 10

// dwarfsOthers reports whether copying s costs much more than copying all that shares its buffer.
func (s *slot) dwarfsOthers() bool {
	left := s.bytes() / 2
	for h := s.buf.holders; h != nil && left > 0; h = h.older {
		if h != &s.holder {
			left -= holderCost + h.bytes()
		}
	}
	return left > 0
}

// evict moves h to a copy of view, which the call took from it and now gives up.
func (c *Call) evict(h *holder, view *Value) {
	copied := c.Copy(view, view.DType)
	rt.Lock()
	defer rt.Unlock()
	if h.buf == view.buf && h.View == view.View { // it may have been released meanwhile
		h.move(copied)
	}
	view.unref()
	copied.unref()
}

// Update runs f in a frame of its own, where it may change tensors through Writable.
func Update(name string, f func(c *Call)) {
	c := begin(name)
	defer c.end()
	f(c)
}

// Writable returns t's value, dense, for the caller to change in place before the call ends.
// If anything else holds the buffer, t first moves to a copy. No tape records the change, and
// what was recorded keeps the old value. Other goroutines that use t wait.
func Writable[T Handle](c *Call, handle *T) *Value {
	t := Convert[Tensor](handle)
	c.startWriting()
	if s := t.lock(c.Name); s.buf.refs == 1 && s.Mem != 0 && s.IsDense() {
		defer rt.Unlock()
		s.buf.writing = true
		s.forget()
		return c.share(&s.Value)
	}
	rt.Unlock()
	v := c.takeToChange(Const(c, t))
	if !c.claim(t, v) {
		v = c.Copy(v, v.DType)
	}
	s := t.lock(c.Name)
	v.buf.writing = true
	s.move(v)
	s.forget()
	rt.Unlock()
	return v
}

// takeToChange readies v, which the call is to change. A view that is alone in a larger buffer
// is changed there, so pending work on that buffer is done first, as it would have been.
func (c *Call) takeToChange(v *Value) *Value {
	if c.ready(v); v.bytes() < v.buf.bytes {
		c.computeFirst(func() *buffer {
			return v.buf.wantedReader(func(*buffer) bool { return true })
		})
	}
	return v
}

// Replace makes t share src's buffer, and take its dtype and device. The shapes must be
// equal. The owner of t stays, and tapes go on watching it. Replace allocates nothing,
// ignores interrupts, and is not recorded.
func Replace[T Handle](op string, dst, src *T) {
	t, with := Convert[Tensor](dst), Convert[Tensor](src)
	rt.Lock()
	defer rt.Unlock()
	awaitWriter()
	s, from := t.find(), with.find()
	switch {
	case s == nil:
		panic(t.releasedError(op))
	case from == nil:
		panic(with.releasedError(op))
	case !slices.Equal(s.Dims(), from.Dims()):
		Fail(op, ErrShape, "cannot replace shape %v by %v", Dims(s.Dims()), Dims(from.Dims()))
	}
	s.move(&from.Value)
	s.forget()
}

// forget cuts s from the operations that made it. Tapes that watch it go on doing so.
func (s *slot) forget() {
	if n := s.node; n != nil && (len(n.recordedBy) > 0 || n.results[s.result].Dev != s.Dev || n.results[s.result].DType != s.DType) {
		s.retrack(track{})
	}
}

// retrack gives s a new history, and carries its watchers over.
func (s *slot) retrack(fresh track) {
	old := s.track
	s.track = fresh
	if old.node == nil {
		return
	}
	for _, w := range old.node.watchers {
		if w.tape.state == recording && w.id == s.id && s.DType.IsFloat() {
			s.watch(w.tape)
		}
	}
	old.node.unref()
}

// Store writes value, a tensor or a number, into the part of t that pick narrows
// a view to. The tapes that watch t ignore the change, and any others record it.
func Store[T Handle](name string, handle *T, value Operand, pick func(devices.View) devices.View) {
	t := Convert[Tensor](handle)
	c := begin(name)
	defer c.end()
	c.startWriting()
	c.given = append(c.given, Of(t), value)
	c.takeInputs()
	old, src := c.In(0), c.In(1)
	window := pick(Whole(old.Dims()))
	shape := src.Dims()
	for len(shape) > window.Rank && shape[0] == 1 {
		shape = shape[1:]
	}
	if !Broadcasts(shape, window.Dims()) {
		c.Fail(ErrShape, "cannot broadcast a value of shape %v to %v", Dims(src.Dims()), Dims(window.Dims()))
	}
	from := c.fit(c.ready(src), old, &window)
	if from.buf == old.buf && 2*from.Len() < old.Len() { // a part of t itself
		from = c.Copy(from, from.DType)
		rt.Lock()
		src.buf.unref()
		src.buf = nil
		rt.Unlock()
	}
	for from.Rank > window.Rank {
		dropAxis(&from.View, 0)
	}

	dst := c.takeToChange(old)
	if c.claim(t, old) {
		c.ctx.Critical(func() { c.CopyTo(old.Dev, within(&old.View, &window), from.View) })
	} else {
		if dst = c.New(old.Dev, old.DType, old.Dims()...); window.Len() < old.Len() {
			c.CopyTo(dst.Dev, dst.View, old.View)
		}
		c.CopyTo(dst.Dev, within(&dst.View, &window), from.View)
	}
	c.commit(t, dst, &window)
}

// fit returns src in a form that can be copied into dst.
func (c *Call) fit(src, dst *Value, window *devices.View) *Value {
	if c.CheckFits(src, dst.DType); src.Const || src.Dev == dst.Dev || window.Len() == 0 {
		return src
	}
	if dst.Dev.NoFloat64 && src.DType == devices.Float64 {
		src = c.Copy(src, dst.DType)
	}
	return c.Move(src, dst.Dev)
}

func (c *Call) commit(t *Tensor, v *Value, window *devices.View) {
	tracing := c.local.tracing() != nil
	if c.tracked || tracing {
		c.instance = instantiate[Tensor](&Paste{*window})
	}
	s := t.lock(c.Name)
	s.move(v)
	var recorded track
	if c.tracked {
		tapes := c.tapes().without(s.track)
		if window.Len() == v.Len() {
			c.inputs[0] = &absent // nothing of the old value is left, so its history may go
		}
		recorded = c.record([]*Value{v}, tapes)
	}
	if recorded.node != nil {
		s.retrack(recorded)
	} else {
		s.forget()
	}
	rt.Unlock()
	if tracing {
		c.made = append(c.made, t)
		c.trace(c.traced())
	}
}
