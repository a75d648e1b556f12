package engine

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A Scope owns the tensors and tapes that its goroutine makes while it is innermost.
type Scope struct {
	first      *slot
	parent     *Scope // on the same goroutine
	prev, next *Scope // in the list of all open scopes, which the root heads
	id         uint64 // greater than its parent's
	local      *local
	entered    *task.Context // made for this scope, in a compiled program
	site       site
	cause      cause
	doubtful   bool // something that could not be traced may hold its tensors
	closed     bool
}

type ownerState struct {
	root      Scope // the cell and the session, which differ only in when they are swept
	scopes    pool[Scope]
	slots     pool[slot]
	liveSlots int
	lastScope uint64
}

// local is the state of one goroutine, kept in its task.Context. Only that goroutine
// writes it, and it holds the lock to write scope.
type local struct {
	scope  *Scope
	stream *Stream
	ready  func(id uint64, grad *Tensor) // see WhenReady
	mode
}

// A mode is how the dispatcher treats a goroutine's operations.
type mode struct {
	unrecorded  bool
	autocasting bool
	autocast    devices.DType
	tracer      Tracer
	backwardOf  string // the operation whose gradient is being found
}

func localOf(c *task.Context) *local {
	if c == nil {
		return nil
	}
	l, _ := c.Memory.(*local)
	return l
}

// ensureLocal needs the lock.
func ensureLocal(c *task.Context) *local {
	l := localOf(c)
	if l == nil {
		l = new(local)
		c.Memory = l
	}
	return l
}

// withLocal calls f with the goroutine's state, which in a compiled program it may have to make.
func withLocal(f func(*local)) {
	c := task.Current()
	if c == nil {
		c = task.Enter(nil)
		defer c.Leave()
	}
	rt.Lock()
	l := ensureLocal(c)
	rt.Unlock()
	f(l)
}

// Unrecorded runs f with no tape recording what the calling goroutine does.
func Unrecorded(f func()) {
	withLocal(func(l *local) {
		defer func(outer bool) { l.unrecorded = outer }(l.unrecorded)
		l.unrecorded = true
		f()
	})
}

// owner returns where the goroutine's new tensors go. The caller holds the lock.
func (l *local) owner() *Scope {
	if l == nil {
		return &rt.root
	}
	return l.scope.orRoot()
}

func (s *Scope) orRoot() *Scope {
	if s == nil || s.closed {
		return &rt.root
	}
	return s
}

// Open begins a scope on the calling goroutine, which must defer its Close.
func Open() *Scope { return open(byScope) }

func open(why cause) *Scope {
	var entered *task.Context
	c := task.Current()
	if c == nil {
		c = task.Enter(nil)
		entered = c
	}
	rt.Lock()
	l := ensureLocal(c)
	s := rt.scopes.get()
	rt.lastScope++
	*s = Scope{parent: l.scope, prev: &rt.root, next: rt.root.next, id: rt.lastScope, local: l, entered: entered, site: siteOf(c), cause: why}
	if s.next != nil {
		s.next.prev = s
	}
	rt.root.next, l.scope = s, s
	rt.Unlock()
	return s
}

// Close ends the scope and releases what it owns.
func (s *Scope) Close() {
	rt.Lock()
	if len(rt.unread) == 0 || s.cause == byBackward || s.doubtful {
		s.leave()
		return
	}
	rt.Unlock()
	defer func() {
		rt.Lock()
		s.leave()
	}()
	computeUnread(func(b *buffer) bool {
		for h := b.holders; h != nil; h = h.older {
			if h.owner != s {
				return false
			}
		}
		return b.refs == b.held
	})
}

// leave is the rest of Close. It gives up the lock.
func (s *Scope) leave() {
	// Within a backward pass, a gradient stays pending from one step to the next.
	inPass, judge := s.local.backwardOf != "", s.doubtful && s.first != nil && s.parent.orRoot() == &rt.root
	s.close(s.cause)
	entered, stranded := s.entered, len(rt.stranded) > 0
	s.local.scope = s.parent
	s.entered, s.local, s.parent = nil, nil, nil
	rt.scopes.put(s)
	rt.Unlock()
	if entered != nil {
		entered.Leave()
	}
	if judge {
		sweepIfRested()
	}
	if stranded && !inPass {
		freeStranded()
	}
}

func (s *Scope) close(why cause) {
	if s.closed {
		return
	}
	s.closed = true
	s.releaseUnkept(why)
	if s.prev.next = s.next; s.next != nil {
		s.next.prev = s.prev
	}
	s.prev, s.next = nil, nil
}

// releaseUnkept leaves doubtful tensors for a sweep to judge.
func (s *Scope) releaseUnkept(why cause) {
	for s.doubtful && s.first != nil {
		s.parent.orRoot().take(s.first)
		rt.owed = true
	}
	s.releaseAll(why, s.site)
}

func (s *Scope) releaseAll(why cause, at site) {
	for s.first != nil {
		s.first.release(why, at)
	}
}

// Pass hands t to the enclosing owner, if s owns it.
func Pass[T Handle](s *Scope, t *T) *T {
	rt.Lock()
	defer rt.Unlock()
	if slot := Convert[Tensor](t).find(); slot != nil && slot.owner == s {
		s.parent.orRoot().take(slot)
	}
	return t
}

func (s *Scope) push(x *slot) {
	x.owner, x.prev, x.next = s, nil, s.first
	if s.first != nil {
		s.first.prev = x
	}
	s.first = x
}

func (s *Scope) remove(x *slot) {
	if x.prev != nil {
		x.prev.next = x.next
	} else {
		s.first = x.next
	}
	if x.next != nil {
		x.next.prev = x.prev
	}
	x.owner, x.prev, x.next = nil, nil, nil
}

func (s *Scope) take(x *slot) {
	if x.owner != s {
		x.owner.remove(x)
		s.push(x)
	}
}

// eachSlot calls f, which may release its argument, for every slot. The caller
// holds the lock.
func eachSlot(f func(*slot)) {
	for scope := &rt.root; scope != nil; scope = scope.next {
		for s := scope.first; s != nil; {
			next := s.next
			f(s)
			s = next
		}
	}
}

// Innermost returns a number that names the innermost scope open on c, the caller's own
// context, and no other ever. It is 0 if none is open.
func Innermost(c *task.Context) uint64 {
	if l := localOf(c); l != nil && l.scope != nil {
		return l.scope.id
	}
	return 0
}

// Abandon closes the scopes that are open on c. Called from another goroutine, it
// also closes the tapes that c opened, since c's stack would keep them reachable.
func Abandon(c *task.Context) {
	stuck := c != task.Current()
	rt.Lock()
	defer rt.Unlock()
	l := localOf(c)
	if l == nil {
		return
	}
	for s := l.scope; s != nil; s = s.parent {
		s.close(byAbandon)
	}
	if stuck {
		eachSlot(func(s *slot) {
			if s.tape != nil && s.tape.opener == l {
				s.release(byAbandon, site{})
			}
		})
	}
}
