package engine

import (
	"slices"
	"sync"

	"github.com/petermattis/goid"

	"github.com/gradbook/gradbook/devices"
)

// One goroutine at a time may change tensors. So updates of one tensor never lose
// each other's work, and a writer never waits for a buffer that another is writing.
// Readers wait only for the buffers being written. These are guarded by mu.
var (
	writer      int64 // the goroutine's id
	writerDepth int
	written     = sync.NewCond(&mu)
)

func isWriter() bool { return writerDepth > 0 && writer == goid.Get() }

func (op *Op) startWriting() {
	if op.writer {
		return
	}
	mu.Lock()
	for writerDepth > 0 && !isWriter() {
		written.Wait()
	}
	writer, op.writer = goid.Get(), true
	writerDepth++
	mu.Unlock()
}

// stopWriting needs mu.
func (op *Op) stopWriting() {
	for _, v := range op.values[:op.held] {
		if v.buf != nil {
			v.buf.writing = false
		}
	}
	op.writer = false
	writerDepth--
	written.Broadcast()
}

// claim reports whether v, which the operation took from t, may be changed in place.
// If so, no other goroutine can take it before End.
func (op *Op) claim(t *Tensor, v *Value) bool {
	if !v.IsDense() {
		return false
	}
	mu.Lock()
	defer mu.Unlock()
	s := t.find()
	sole := s != nil && s.buf == v.buf && v.buf.refs == 2
	if sole {
		v.buf.writing = true
	}
	return sole
}

// Writable returns t's value, dense, for the caller to change in place before End.
// If anything else holds the buffer, t first moves to a copy. No tape records the
// change, and what was recorded keeps the old value.
func (op *Op) Writable(t *Tensor) *Value {
	op.startWriting()
	v := op.Const(t)
	if !op.claim(t, v) {
		v = op.Copy(v, v.DType)
	}
	s := t.lock(op.Name)
	v.buf.writing = true
	s.setStorage(v)
	s.forget()
	mu.Unlock()
	return v
}

// Replace makes t share src's buffer, and take its dtype and device. The shapes must
// be equal. It allocates nothing, ignores interrupts, and is not recorded.
func Replace(op string, t, src *Tensor) {
	mu.Lock()
	defer mu.Unlock()
	for writerDepth > 0 && !isWriter() {
		written.Wait()
	}
	s, from := t.find(), src.find()
	switch {
	case s == nil:
		panic(t.releasedError(op))
	case from == nil:
		panic(src.releasedError(op))
	case !slices.Equal(s.Dims(), from.Dims()):
		Fail(op, ErrShape, "cannot replace shape %v by %v", Dims(s.Dims()), Dims(from.Dims()))
	}
	s.setStorage(&from.Value)
	s.forget()
}

func (s *slot) setStorage(v *Value) {
	v.buf.refs++
	s.buf.unref()
	s.View, s.Dev, s.buf = v.View, v.Dev, v.buf
}

// forget cuts s from the operations that made it. Tapes that watch it go on doing so.
func (s *slot) forget() {
	if n := s.node; n != nil && (len(n.recordedBy) > 0 || n.meta.Dev != s.Dev || n.meta.DType != s.DType) {
		s.retrack(track{})
	}
}

// retrack gives s a new history, and carries its watchers over.
func (s *slot) retrack(fresh track) {
	old := s.node
	s.track = fresh
	if old == nil {
		return
	}
	for _, w := range old.watchers {
		if w.tape.state == recording && s.DType.IsFloat() {
			s.watch(w)
		}
	}
	old.unref()
}

// Store writes value, a tensor or a number, into the part of t that pick narrows
// a view to. The tapes that watch t ignore the change, and any others record it.
func Store(name string, t *Tensor, value Operand, pick func(devices.View) devices.View) {
	op := Begin(name)
	defer op.End()
	op.startWriting()
	old, src := op.In(t), op.Operand(value)
	window := pick(Whole(old.Dims()))
	from := op.fit(src, old, &window)
	for from.Rank > window.Rank && from.Shape[0] == 1 {
		dropAxis(&from, 0)
	}
	if !Broadcasts(from.Dims(), window.Dims()) {
		op.Fail(ErrShape, "cannot broadcast a value of shape %v to %v", Dims(src.Dims()), Dims(window.Dims()))
	}

	if op.claim(t, old) {
		op.ctx.Critical(func() { op.CopyTo(old.Dev, within(&old.View, &window), from) })
		op.commit(t, old, &window)
		return
	}
	dst := op.New(old.Dev, old.DType, old.Dims()...)
	if window.Len() < old.Len() {
		op.CopyTo(dst.Dev, dst.View, old.View)
	}
	op.CopyTo(dst.Dev, within(&dst.View, &window), from)
	op.commit(t, dst, &window)
}

// fit returns src in a form that can be copied into dst.
func (op *Op) fit(src, dst *Value, window *devices.View) devices.View {
	switch {
	case src.Const:
		op.checkFits(src, dst.DType)
	case src.Dev != dst.Dev && window.Len() > 0:
		if dst.Dev.NoFloat64 && src.DType == devices.Float64 {
			src = op.Copy(src, dst.DType)
		}
		return op.Move(src, dst.Dev).View
	}
	return src.View
}

func (op *Op) commit(t *Tensor, v *Value, window *devices.View) {
	op.ShareRule("Paste")
	op.saveWindow(window)
	s := t.lock(op.Name)
	defer mu.Unlock()
	s.setStorage(v)
	var tapes tapeSet
	if op.tracked && v.DType.IsFloat() {
		tapes = op.tapes().without(s.node)
	}
	if len(tapes) == 0 {
		s.forget()
		return
	}
	if window.Len() == v.Len() {
		op.inputs[0] = nil // nothing of the old value is left, so its history may go
	}
	s.retrack(op.record(v, tapes))
}
