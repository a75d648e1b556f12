package engine

import (
	"slices"

	"github.com/gradbook/gradbook/internal/task"
)

// A Tape is the handle of a tape. Nodes point only at the state behind it, so what
// it watches does not keep it reachable.
type Tape struct {
	token   Tensor   // its entry with an owner
	watched []uint64 // the ids of the tensors, sorted
}

type tape struct {
	id         uint64
	state      tapeState
	persistent bool
	opener     *local
	alone      [1]*tape // the set of just this tape
}

type tapeState uint8

const (
	recording tapeState = iota
	sealed              // keeps its records, and makes no more
	closed
)

// Watch opens the tape, which must be new, on n tensors.
func (t *Tape) Watch(name string, n int, tensor func(i int) *Tensor) {
	c := task.Current()
	c.Poll()
	t.watched = make([]uint64, n)
	due := t.open(name, c, tensor)
	slices.Sort(t.watched)
	t.watched = slices.Compact(t.watched)
	if due {
		sweepIfDue(localOf(c))
	}
}

// open reports whether a sweep is due.
func (t *Tape) open(name string, c *task.Context, tensor func(i int) *Tensor) bool {
	state := new(tape)
	state.alone[0] = state
	rt.Lock()
	defer rt.Unlock()
	for i := range t.watched {
		s := tensor(i).find()
		if s == nil {
			panic(tensor(i).releasedError(name))
		}
		if !s.DType.IsFloat() {
			Fail(name, ErrDType, "only float tensors have gradients, and this one is %v %v; convert it with As(tensor.Float32)", s.DType, Dims(s.Dims()))
		}
	}
	if c != nil {
		state.opener = ensureLocal(c)
	}
	t.token.attach(state.opener.owner(), siteOf(c)).tape = state
	state.id, t.token.token = t.token.id, true
	rt.openTapes++
	for i := range t.watched {
		s := tensor(i).find()
		t.watched[i] = s.id
		s.watch(state)
	}
	return overBudget(state.opener)
}

// Watched returns the sorted ids of the watched tensors. The caller must not change them.
func (t *Tape) Watched() []uint64 { return t.watched }

// lock takes the lock and returns the state. If the tape is closed, it panics without the lock.
func (t *Tape) lock(op string) *tape {
	rt.Lock()
	if t != nil {
		if s := t.token.find(); s != nil {
			return s.tape
		}
	}
	defer rt.Unlock()
	panic(t.closedError(op))
}

func (t *Tape) closedError(op string) error {
	if t == nil || t.token.self == nil {
		return &Error{op, ErrArgument, "this is no tape; make one with autodiff.Watch"}
	}
	token := t.token.self
	how, cure := "", "watch the tensors again and repeat the computation"
	switch token.cause {
	case byGrad:
		how, cure = " by Grad"+token.ended.at(), "call Persistent on a tape that must give several gradients"
	case byCall:
		how = " by Close" + token.ended.at()
	case byScope, byBackward:
		how, cure = " when the Scope"+token.ended.at()+" ended", "take the gradient inside it, or open the tape outside"
	case byAbandon:
		how = " by an interrupt"
	case byReset:
		how = " when the session was reset"
	}
	return &Error{op, ErrReleased, "this tape was closed and its records released" + how + token.madeAt() + "; " + cure}
}

// Persist lets the tape give any number of gradients.
func (t *Tape) Persist() {
	t.lock("Persistent").persistent = true
	rt.Unlock()
}

// Seal stops the recording, and keeps what has been recorded for any number of passes.
func (t *Tape) Seal(op string) {
	state := t.lock(op)
	state.persistent, state.state = true, sealed
	rt.Unlock()
}

// Close drops the tape's records, unless that is done already.
func (t *Tape) Close() {
	if t != nil {
		t.token.release(byCall)
	}
}

// close erases the records that no other tape needs. They are all younger than t.
func (t *tape) close() {
	t.state, t.opener = closed, nil
	rt.openTapes--
	for n := rt.lastRecord; n != nil && n.id > t.id; {
		// Erasing n may free the record before it, and then that one's own inputs.
		prev := n.prev
		if prev != nil {
			prev.refs++
		}
		if !n.neededBeyond(t) {
			n.erase()
		}
		for prev != nil && prev.refs == 1 {
			dead := prev
			if prev = dead.prev; prev != nil {
				prev.refs++
			}
			dead.unref()
		}
		if n = prev; n != nil {
			n.refs--
		}
	}
}

// follows reports whether result depends on something that t watches.
func (t *Tape) follows(result *Tensor) bool {
	rt.Lock()
	defer rt.Unlock()
	s, own := result.find(), t.token.find()
	return s != nil && own != nil && slices.Contains(s.tapes, own.tape)
}
