package engine

import "github.com/gradbook/gradbook/internal/task"

// A Scope owns the tensors and tapes that its goroutine makes while it is innermost.
type Scope struct {
	first      *slot
	parent     *Scope // on the same goroutine
	prev, next *Scope // in the list of all open scopes, which root heads
	local      *local
	entered    *task.Context // made for this scope, in a compiled program
	site       site
	cause      cause
	keepAll    bool // something that could not be traced may hold its tensors
	closed     bool
}

// local is the state of one goroutine, kept in its task.Context. Only that goroutine
// writes it, and it holds mu to write scope.
type local struct {
	scope      *Scope
	unrecorded int    // the depth of calls of Unrecorded
	backwardOf string // the operation whose gradient rule is running
	postponing bool   // the next Map may postpone its work
}

// These are guarded by mu.
var (
	root   Scope // the cell and the session, which differ only in when they are swept
	scopes pool[Scope]
)

func localOf(c *task.Context) *local {
	if c == nil {
		return nil
	}
	l, _ := c.Memory.(*local)
	return l
}

// ensureLocal needs mu.
func ensureLocal(c *task.Context) *local {
	l := localOf(c)
	if l == nil {
		l = new(local)
		c.Memory = l
	}
	return l
}

// owner returns where the goroutine's new tensors go. The caller holds mu.
func (l *local) owner() *Scope {
	if l == nil || l.scope == nil || l.scope.closed {
		return &root
	}
	return l.scope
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
	mu.Lock()
	l := ensureLocal(c)
	s := scopes.get()
	*s = Scope{parent: l.scope, prev: &root, next: root.next, local: l, entered: entered, site: siteOf(c), cause: why}
	if s.next != nil {
		s.next.prev = s
	}
	root.next, l.scope = s, s
	mu.Unlock()
	return s
}

// Close ends the scope and releases what it owns.
func (s *Scope) Close() {
	mu.Lock()
	s.close(s.cause)
	entered := s.entered
	s.local.scope = s.parent
	s.entered, s.local, s.parent = nil, nil, nil
	scopes.put(s)
	mu.Unlock()
	if entered != nil {
		entered.Leave()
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

func (s *Scope) releaseUnkept(why cause) {
	for s.keepAll && s.first != nil {
		root.take(s.first)
	}
	s.releaseAll(why, s.site)
}

func (s *Scope) releaseAll(why cause, at site) {
	for s.first != nil {
		s.first.release(why, at)
	}
}

// Pass hands t to the enclosing owner, if this scope owns it.
func (s *Scope) Pass(t *Tensor) *Tensor {
	mu.Lock()
	defer mu.Unlock()
	if slot := t.find(); slot != nil && slot.owner == s && !s.keepAll {
		if s.parent == nil || s.parent.closed {
			root.take(slot)
		} else {
			s.parent.take(slot)
		}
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
// holds mu.
func eachSlot(f func(*slot)) {
	for scope := &root; scope != nil; scope = scope.next {
		for s := scope.first; s != nil; {
			next := s.next
			f(s)
			s = next
		}
	}
}

// InScope reports whether a scope is open on c, which is the caller's own context.
func InScope(c *task.Context) bool {
	l := localOf(c)
	return l != nil && l.scope != nil
}

// Abandon closes the scopes that are open on c. Called from another goroutine, it
// also closes the tapes that c opened, since c's stack would keep them reachable.
func Abandon(c *task.Context) {
	stuck := c != task.Current()
	mu.Lock()
	defer mu.Unlock()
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

// Unrecorded runs f with no tape recording what the calling goroutine does.
func Unrecorded(f func()) {
	c := task.Current()
	if c == nil {
		c = task.Enter(nil)
		defer c.Leave()
	}
	mu.Lock()
	l := ensureLocal(c)
	mu.Unlock()
	l.unrecorded++
	defer func() { l.unrecorded-- }()
	f()
}
