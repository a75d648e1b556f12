package engine

import (
	"weak"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A Tensor is the handle that users hold.
type Tensor struct {
	self        *Tensor    // keeps the original alive for a copy of the struct
	slot        *slot      // nil once released
	id          uint64     // never reused, unlike slots
	postponed   *postponed // set instead of slot
	made, ended site
	cause       cause
	frozen      bool
	token       bool // whether it stands for a tape
}

// A Value is a window on a buffer, with its place in the record of operations. It
// may instead be a number, which has neither a buffer nor a device.
type Value struct {
	devices.View
	Dev *Device

	buf       *buffer
	postponed *postponed // set instead of buf
	track
}

// A track ties a value to the tapes that follow it.
type track struct {
	node  *node
	tapes tapeSet // may include tapes that have stopped recording since
}

// Tracked reports whether a tape was following v when the operation took it.
func (v *Value) Tracked() bool { return v != nil && len(v.tapes) > 0 }

// ref and unref need mu.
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
	v.buf, v.postponed, v.track = nil, nil, track{}
}

// A slot is an owner's entry for a tensor or a tape.
type slot struct {
	Value
	tape *tape // set instead of Value

	id         uint64
	strong     *Tensor
	weak       weak.Pointer[Tensor]
	owner      *Scope
	prev, next *slot
}

// These are guarded by mu.
var (
	slots     pool[slot]
	liveSlots int
	lastID    uint64 // of handles, tapes and nodes
)

// attach gives t an empty slot in owner. The caller holds mu.
func (t *Tensor) attach(owner *Scope, made site) *slot {
	lastID++
	liveSlots++
	s := slots.get()
	s.id, s.strong = lastID, t
	owner.push(s)
	t.self, t.slot, t.id, t.made = t, s, lastID, made
	return s
}

// find returns t's slot, or nil if it has been released. The caller holds mu.
func (t *Tensor) find() *slot {
	if t == nil || t.slot == nil || t.slot.id != t.id {
		return nil
	}
	return t.slot
}

// lock takes mu and returns t's slot. If there is none, it panics without mu.
func (t *Tensor) lock(op string) *slot {
	mu.Lock()
	s := t.find()
	if s == nil {
		err := t.releasedError(op)
		mu.Unlock()
		panic(err)
	}
	return s
}

func (s *slot) release(why cause, at site) {
	t := s.strong
	if t == nil {
		t = s.weak.Value()
	}
	if t != nil && t.id == s.id {
		t.slot, t.cause, t.ended = nil, why, at
	}
	if s.tape != nil {
		s.tape.close()
	}
	s.owner.remove(s)
	s.unref()
	s.id, s.tape, s.strong, s.weak = 0, nil, nil, weak.Pointer[Tensor]{}
	liveSlots--
	lowWater = min(lowWater, weight())
	slots.put(s)
}

// Release gives up t's reference to its buffer, unless that is done already.
func (t *Tensor) Release() { t.release(byCall) }

func (t *Tensor) release(why cause) {
	at := siteOf(task.Current())
	mu.Lock()
	defer mu.Unlock()
	if s := t.find(); s != nil {
		s.release(why, at)
	}
}

// Released reports whether t can no longer be used.
func (t *Tensor) Released() bool {
	mu.Lock()
	defer mu.Unlock()
	return t.find() == nil
}

// Keep hands t to the cell.
func (t *Tensor) Keep() {
	root.take(t.lock("Keep"))
	mu.Unlock()
}

// ID returns a number that no other tensor has had or will have.
func (t *Tensor) ID() uint64 { return t.id }

// Meta describes a tensor without holding its buffer.
type Meta struct {
	Dev   *Device
	DType devices.DType
	Rank  int
	Shape [devices.MaxRank]int
}

// Dims returns the shape. The slice points into m.
func (m *Meta) Dims() []int { return m.Shape[:m.Rank] }

// Len returns the number of elements.
func (m *Meta) Len() int {
	n := 1
	for _, size := range m.Dims() {
		n *= size
	}
	return n
}

// Meta returns the description of v.
func (v *Value) Meta() Meta { return Meta{v.Dev, v.DType, v.Rank, v.Shape} }

// Meta describes t. If t cannot be used, it panics in the name of op.
func (t *Tensor) Meta(op string) Meta {
	if t != nil && t.postponed != nil {
		return t.postponed.Meta
	}
	m := t.lock(op).Meta()
	mu.Unlock()
	return m
}

// Tracked reports whether a tape is following t.
func (t *Tensor) Tracked() bool {
	mu.Lock()
	defer mu.Unlock()
	s := t.find()
	return s != nil && s.tapes.anyRecording()
}

// Frozen returns the mark that SetFrozen left.
func (t *Tensor) Frozen() bool {
	mu.Lock()
	defer mu.Unlock()
	return t.frozen
}

// SetFrozen marks t for optimizers to leave alone. Results do not inherit the mark.
func (t *Tensor) SetFrozen(frozen bool) {
	mu.Lock()
	defer mu.Unlock()
	t.frozen = frozen
}
