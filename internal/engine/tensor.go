package engine

import (
	"unsafe"
	"weak"

	"github.com/gradbook/gradbook/internal/task"
)

// A Tensor is the handle that users hold. Package tensor defines its own type from it.
type Tensor handle

type handle = struct {
	self        *Tensor // keeps the original alive for a copy of the struct
	slot        *slot   // nil once released
	id          uint64  // never reused, unlike slots
	companion   *any    // see SetCompanion
	made, ended site
	cause       cause
	frozen      bool
	token       bool // whether it stands for a tape
}

// A Handle is Tensor or a type defined from it. The functions that take one serve the
// packages above this one in their own type.
type Handle interface{ ~handle }

// Convert is the conversion that Go allows between any two such types, but cannot spell
// for a type parameter.
func Convert[To, From Handle](t *From) *To { return (*To)(unsafe.Pointer(t)) }

// A slot is an owner's entry for a tensor or a tape.
type slot struct {
	holder
	tape *tape // set instead of the holder's Value

	id         uint64
	strong     *Tensor
	weak       weak.Pointer[Tensor]
	prev, next *slot
}

// attach gives t an empty slot in owner. The caller holds the lock.
func (t *Tensor) attach(owner *Scope, made site) *slot {
	rt.lastID++
	rt.liveSlots++
	s := rt.slots.get()
	s.id, s.strong = rt.lastID, t
	owner.push(s)
	t.self, t.slot, t.id, t.made = t, s, s.id, made
	return s
}

// handle returns a new tensor that has v's buffer and history. The caller holds the lock.
func (v *Value) handle(owner *Scope, made site) *Tensor {
	t := new(Tensor)
	t.attach(owner, made).hold(v)
	return t
}

// find returns t's slot, or nil if it has been released. The caller holds the lock.
func (t *Tensor) find() *slot {
	if t == nil || t.slot == nil || t.slot.id != t.id {
		return nil
	}
	return t.slot
}

// lock takes the lock and returns t's slot. If there is none, it panics without the lock.
func (t *Tensor) lock(op string) *slot {
	rt.Lock()
	return t.need(op)
}

// need is lock for a caller that holds the lock already.
func (t *Tensor) need(op string) *slot {
	s := t.find()
	if s == nil {
		err := t.releasedError(op)
		rt.Unlock()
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
	s.drop()
	s.id, s.tape, s.strong, s.weak = 0, nil, nil, weak.Pointer[Tensor]{}
	rt.liveSlots--
	rt.lowWater = min(rt.lowWater, weight())
	rt.slots.put(s)
}

// Release gives up t's reference to its buffer, unless that is done already.
func (t *Tensor) Release() {
	at := siteOf(task.Current())
	rt.Lock()
	s := t.find()
	if s == nil || s.buf == nil || s.buf.pending == nil && s.buf.readers == 0 {
		if s != nil {
			s.release(byCall, at)
		}
		rt.Unlock()
		return
	}
	b := s.buf
	rt.Unlock()
	defer freeStranded()
	defer t.release(byCall)
	computeUnread(func(unread *buffer) bool { return unread == b && b.refs == 1 })
}

func (t *Tensor) release(why cause) {
	at := siteOf(task.Current())
	rt.Lock()
	defer rt.Unlock()
	if s := t.find(); s != nil {
		s.release(why, at)
	}
}

// Released reports whether t can no longer be used.
func (t *Tensor) Released() bool {
	rt.Lock()
	defer rt.Unlock()
	return t.find() == nil
}

// Keep hands t to the cell.
func (t *Tensor) Keep() {
	rt.root.take(t.lock("Keep"))
	rt.Unlock()
}

// ID returns a number that no other tensor has had or will have.
func ID[T Handle](t *T) uint64 { return Convert[Tensor](t).id }

// Describe returns t's Meta. If t is nil or released, it panics in the name of op.
func Describe[T Handle](op string, t *T) Meta {
	m := Convert[Tensor](t).lock(op).Meta()
	rt.Unlock()
	return m
}

// Tracked reports whether a tape is following t.
func Tracked[T Handle](t *T) bool {
	rt.Lock()
	defer rt.Unlock()
	s := Convert[Tensor](t).find()
	return s != nil && s.tapes.anyRecording()
}

// Frozen returns the mark that SetFrozen left.
func Frozen[T Handle](t *T) bool {
	rt.Lock()
	defer rt.Unlock()
	return Convert[Tensor](t).frozen
}

// SetFrozen marks t for optimizers to leave alone. Results do not inherit the mark.
func SetFrozen[T Handle](t *T, frozen bool) {
	rt.Lock()
	defer rt.Unlock()
	Convert[Tensor](t).frozen = frozen
}
