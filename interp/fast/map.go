package fast

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// An access is a statement's map and key. It holds the map's lock, as rt's Ops do, so it
// must not panic: a nil map is left to them, and a doubtful key is hashed beforehand.
type access struct {
	maps       native.Map
	mapAt, key uintptr
	mover      mover // of an element, unless that is one word and no pointer
	private    bool
}

func (a *access) move(to, from unsafe.Pointer) {
	if a.mover == nil {
		*(*uint)(to) = *(*uint)(from)
	} else {
		a.mover(to, from)
	}
}

// lock returns the lock that it has taken, or nil if the map needs none.
func (a *access) lock(m unsafe.Pointer) (lock *sync.Mutex) {
	if !a.private {
		lock = rt.LockMap(m)
	}
	return lock
}

func unlock(lock *sync.Mutex) {
	if lock != nil {
		lock.Unlock()
	}
}

func (c *compiler) access(s *core.Statement) *access {
	typ := s.Args[0].Type
	a := &access{maps: native.MapOf(typ), mapAt: c.slotOf(s.Args[0]), key: c.slotOf(s.Args[1])}
	a.private = s.Args[0].Kind == core.Read && c.private[s.Args[0].Reg]
	if element := typ.Elem(); element.Size() != native.Word || native.HasPointers(element) {
		a.mover = moverOf(element)
	}
	return a
}

func holdsInterface(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return holdsInterface(f.Type) })
	}
	return t.Kind() == reflect.Interface || t.Kind() == reflect.Array && holdsInterface(t.Elem())
}

// hashed returns a step that first hashes the key outside the lock, if that may panic.
//
//go:noinline
func (c *compiler) hashed(s *core.Statement, quick step) step {
	if !holdsInterface(s.Args[1].Type) {
		return quick
	}
	a, line := c.access(s), s.Line
	return func(f *frame) {
		f.Site.Line = line
		a.maps.Find(nil, addressIn(f, a.key))
		quick(f)
	}
}

//go:noinline
func (c *compiler) lookup(s *core.Statement) step {
	a, to, okAt, zero := c.access(s), c.register(s.Defines[0]), c.flag(s, 1), c.zero(s.Args[0].Type.Elem())
	return func(f *frame) {
		m := *slot[unsafe.Pointer](f, a.mapAt)
		lock := a.lock(m)
		element, found := a.maps.Find(m, addressIn(f, a.key))
		if *slot[bool](f, okAt) = found; !found {
			element = addressIn(f, zero)
		}
		if to != nowhere {
			a.move(addressIn(f, to), element)
		}
		unlock(lock)
	}
}

//go:noinline
func (c *compiler) update(s *core.Statement, slow step) step {
	a, value := c.access(s), c.slotOf(s.Args[2])
	return func(f *frame) {
		m := *slot[unsafe.Pointer](f, a.mapAt)
		if m == nil {
			slow(f)
		}
		lock := a.lock(m)
		a.move(a.maps.Assign(m, addressIn(f, a.key)), addressIn(f, value))
		unlock(lock)
	}
}

//go:noinline
func (c *compiler) delete(s *core.Statement) step {
	a := c.access(s)
	return func(f *frame) {
		m := *slot[unsafe.Pointer](f, a.mapAt)
		lock := a.lock(m)
		a.maps.Delete(m, addressIn(f, a.key))
		unlock(lock)
	}
}

// tally returns the steps of three statements such as those of m[k] += n, which find the
// key once. It returns nil for any others.
//
//go:noinline
func (c *compiler) tally(next []statement) []step {
	if len(next) < 3 || !next[0].Is(core.Lookup) || next[1].Do != core.Assign || !next[2].Is(core.Update) {
		return nil
	}
	get, change, set := next[0], next[1], next[2]
	sum := change.args[0]
	if len(get.Defines) > 1 || !same(get.Args[0], set.Args[0]) || !same(get.Args[1], set.Args[1]) || holdsInterface(get.Args[1].Type) ||
		sum.Kind != core.Binary || sum.Op == "/" || sum.Op == "%" || !c.isSlot(sum.args[0]) || !c.isSlot(sum.args[1]) ||
		isRead(set.Args[1], get.Defines[0]) || isRead(set.Args[1], change.Defines[0]) {
		return nil
	}
	a, old, value := c.access(set.Statement), c.register(get.Defines[0]), c.slotOf(set.Args[2])
	compute, slow := classOf(sum.Type).assign(c, c.register(change.Defines[0]), sum), c.viaOp(set.Statement)
	return append([]step{func(f *frame) {
		m := *slot[unsafe.Pointer](f, a.mapAt)
		if m == nil {
			slow(f)
		}
		lock := a.lock(m)
		element := a.maps.Assign(m, addressIn(f, a.key))
		a.move(addressIn(f, old), element)
		compute(f)
		a.move(element, addressIn(f, value))
		unlock(lock)
	}}, c.release(slices.Concat(get.releases, change.releases, set.releases))...)
}

//go:noinline
func (c *compiler) nextEntry(s *core.Statement) step {
	entries, okAt := c.slotOf(s.Args[0]), c.flag(s, 0)
	target := func(i int) func(*frame) reflect.Value {
		at, viewer := c.register(s.Defines[i]), native.ViewerOf(s.Operation.Results[i])
		return func(f *frame) (v reflect.Value) {
			if at != nowhere {
				v = viewer.At(addressIn(f, at))
			}
			return v
		}
	}
	key, value := target(1), target(2)
	return func(f *frame) { *slot[bool](f, okAt) = (*slot[*rt.Entries](f, entries)).Next(key(f), value(f)) }
}
