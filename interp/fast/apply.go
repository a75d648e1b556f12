package fast

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// apply returns the step of an operation.
func (c *compiler) apply(s *core.Statement) step {
	slow := c.viaOp(s)
	if quick := c.shortWay(s, slow); quick != nil {
		return quick
	}
	return slow
}

// viaOp runs an operation as yaegi does, on copies, since an Op may keep its arguments.
//
//go:noinline
func (c *compiler) viaOp(s *core.Statement) step {
	if s.Is(core.Append) && c.lentBy(s.Args[1]) != nil {
		return nil // the slice of elements does not exist
	}
	args, results := c.values(s.Args), c.defined(s, s.Operation.Results)
	views := sync.OnceValues(func() (in, out rt.Views) { return rt.ViewsOf(args), rt.ViewsOf(results) })
	op, line, polls := s.Operation.Op, s.Line, s.Polls
	return func(f *frame) {
		if line != 0 {
			f.Site.Line = line
		}
		in, out := views()
		if out.Set(unsafe.Pointer(f), op(in.Copies(unsafe.Pointer(f)))); polls && f.Stopping() {
			poll(f, line)
		}
	}
}

// shortWay returns nil for an operation that has none. Each step reads all its operands
// before it sets a result, which may have the slot of one.
//
//go:noinline
func (c *compiler) shortWay(s *core.Statement, slow step) step {
	switch o := s.Operation; o.Name {
	case core.Append:
		return c.append(s)
	case core.Copy:
		return c.copy(s)
	case core.Slice:
		return c.slice(s, slow)
	case core.MakeSlice:
		return c.makeSlice(s, slow)
	case core.ConvertText:
		return c.convertText(s)
	case core.NextRune:
		return c.nextRune(s)
	case core.Lookup:
		return c.hashed(s, c.lookup(s))
	case core.Update:
		return c.hashed(s, c.update(s, slow))
	case core.Delete:
		return c.hashed(s, c.delete(s))
	case core.NextEntry:
		return c.nextEntry(s)
	case core.Send:
		return c.send(s, slow)
	case core.Receive:
		return c.receive(s, slow)
	case core.Hold:
		return c.hold(s, slow)
	case core.Assert:
		return c.assert(s, slow)
	case core.Equal, core.Unequal:
		return c.equal(s, slow)
	case core.Closure:
		return c.closure(s)
	case core.Defer:
		return c.postpone(s)
	case core.Real, core.Imag, core.Complex:
		return c.complexPart(s)
	case core.Retype, core.FieldOf:
		to, from, move := c.register(s.Defines[0]), c.slotOf(s.Args[0])+o.Offset, moverOf(o.Results[0])
		return func(f *frame) { move(addressIn(f, to), addressIn(f, from)) }
	case core.FieldAddress:
		to, from, offset := c.register(s.Defines[0]), c.slotOf(s.Args[0]), o.Offset
		return func(f *frame) { *slot[unsafe.Pointer](f, to) = unsafe.Add(*slot[unsafe.Pointer](f, from), offset) }
	case core.Deferrals:
		to := c.register(s.Defines[0])
		return func(f *frame) { *slot[unsafe.Pointer](f, to) = f.Deferrals() }
	case core.RunDefers:
		line := s.Line
		return func(f *frame) {
			f.Site.Line = line
			f.RunDefers()
		}
	}
	return nil
}

// flag returns the slot of a statement's i-th result, a bool or an integer, or a spare slot
// if nothing takes it.
func (c *compiler) flag(s *core.Statement, i int) uintptr {
	if i < len(s.Defines) && s.Defines[i] != core.Blank {
		return c.register(s.Defines[i])
	}
	return c.layout.Add(reflect.TypeFor[int]())
}

//go:noinline
func (c *compiler) send(s *core.Statement, slow step) step {
	channel, value, line := c.slotOf(s.Args[0]), c.slotOf(s.Args[1]), s.Line
	return func(f *frame) {
		if f.Site.Line = line; !native.TrySend(*slot[unsafe.Pointer](f, channel), addressIn(f, value)) {
			slow(f)
		}
	}
}

//go:noinline
func (c *compiler) receive(s *core.Statement, slow step) step {
	channel, to, okAt := c.slotOf(s.Args[0]), c.register(s.Defines[0]), c.flag(s, 1)
	return func(f *frame) {
		var value unsafe.Pointer
		if to != nowhere {
			value = addressIn(f, to)
		}
		if done, ok := native.TryReceive(*slot[unsafe.Pointer](f, channel), value); done {
			*slot[bool](f, okAt) = ok
		} else {
			slow(f)
		}
	}
}
