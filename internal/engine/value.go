package engine

import "github.com/gradbook/gradbook/devices"

// A Value is a window on a buffer, with its place in the record of operations. It may
// instead be a number, which has neither a buffer nor a device, or be absent.
type Value struct {
	devices.View // its Mem is 0 while the buffer's work is pending
	Dev          *Device

	buf *buffer
	track
}

// A track ties a value to the tapes that follow it.
type track struct {
	node   *node
	result int     // which of the node's results it is
	tapes  tapeSet // may include tapes that have stopped recording since
}

// Absent reports whether v stands for a nil tensor, or for a value that was not saved.
func (v *Value) Absent() bool { return v.Dev == nil && !v.Const }

// Tracked reports whether a tape was following v when the operation took it.
func (v *Value) Tracked() bool { return len(v.tapes) > 0 }

// If returns v if wanted and nil otherwise, for saving only what a gradient will read.
func (v *Value) If(wanted bool) *Value {
	if wanted {
		return v
	}
	return nil
}

// ref and unref need the lock.
func (v *Value) ref() {
	if v.buf != nil {
		v.buf.refs++
	}
	if v.node != nil {
		v.node.refs++
	}
}

func (v *Value) unref() {
	if v.buf != nil {
		v.buf.unref()
	}
	if v.node != nil {
		v.node.unref()
	}
	v.buf, v.track = nil, track{}
}

// A holder is a Value that outlasts a call: that of a slot, one that a record has saved, or
// an operand of pending work. A buffer lists its holders, so it can tell them of its memory
// and move them out of the way of an update. All of its methods need the lock.
type holder struct {
	Value
	owner        *Scope  // of a slot
	reader       *buffer // whose pending work this is an operand of
	older, newer *holder
}

// hold makes the empty h a counted copy of v.
func (h *holder) hold(v *Value) {
	h.Value = *v
	h.ref()
	h.link()
}

// drop empties h.
func (h *holder) drop() {
	h.unlink()
	h.unref()
}

// move puts h on the storage of v, and keeps its history.
func (h *holder) move(v *Value) {
	old := h.buf
	v.buf.refs++
	h.unlink()
	h.View, h.Dev, h.buf = v.View, v.Dev, v.buf
	h.link()
	old.unref()
}

func (h *holder) link() {
	b := h.buf
	if b == nil {
		return
	}
	if h.Mem, h.older, h.newer = b.block.Mem, b.holders, nil; h.older != nil {
		h.older.newer = h
	}
	b.holders = h
	if b.held++; h.reader != nil {
		b.readers++
	}
}

func (h *holder) unlink() {
	b := h.buf
	if b == nil {
		return
	}
	if h.newer != nil {
		h.newer.older = h.older
	} else {
		b.holders = h.older
	}
	if h.older != nil {
		h.older.newer = h.newer
	}
	h.older, h.newer = nil, nil
	if b.held--; h.reader != nil {
		b.readers--
	}
}
