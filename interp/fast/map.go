package fast

import (
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// Each access holds the map's lock, as rt's Ops do. A nil map or a key that cannot be
// hashed panics under it.

//go:noinline
func (c *compiler) lookup(s *core.Statement) step {
	typ := s.Args[0].Type
	maps, move, line := native.MapOf(typ), moverOf(typ.Elem()), s.Line
	mapAt, key, to, okAt, zero := c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), c.register(s.Defines[0]), c.flag(s, 1), c.zero(typ.Elem())
	return func(f *frame) {
		f.Site.Line = line
		m := *slot[unsafe.Pointer](f, mapAt)
		lock := rt.MapLock(m)
		lock.Lock()
		defer lock.Unlock()
		element, found := maps.Find(m, addressIn(f, key))
		if *slot[bool](f, okAt) = found; !found {
			element = addressIn(f, zero)
		}
		if to != nowhere {
			move(addressIn(f, to), element)
		}
	}
}

//go:noinline
func (c *compiler) update(s *core.Statement) step {
	maps, move, line := native.MapOf(s.Args[0].Type), moverOf(s.Args[2].Type), s.Line
	mapAt, key, value := c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), c.slotOf(s.Args[2])
	return func(f *frame) {
		f.Site.Line = line
		m := *slot[unsafe.Pointer](f, mapAt)
		lock := rt.MapLock(m)
		lock.Lock()
		defer lock.Unlock()
		move(maps.Assign(m, addressIn(f, key)), addressIn(f, value))
	}
}

//go:noinline
func (c *compiler) delete(s *core.Statement) step {
	maps, mapAt, key, line := native.MapOf(s.Args[0].Type), c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), s.Line
	return func(f *frame) {
		f.Site.Line = line
		m := *slot[unsafe.Pointer](f, mapAt)
		lock := rt.MapLock(m)
		lock.Lock()
		defer lock.Unlock()
		maps.Delete(m, addressIn(f, key))
	}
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
