package fast

import (
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A memo holds what one statement has learnt about each dynamic type that it has met, by
// the first word of the interface value. It forgets when a method changes.
type memo[V any] struct {
	known  atomic.Pointer[lessons[V]]
	viewer native.Viewer
	learn  func(v reflect.Value) *V // nil where the Op must do the work each time
}

type lessons[V any] struct {
	epoch int64
	list  []lesson[V]
}

type lesson[V any] struct {
	word  unsafe.Pointer
	value *V
}

func newMemo[V any](iface reflect.Type, learn func(reflect.Value) *V) *memo[V] {
	m := &memo[V]{viewer: native.ViewerOf(iface), learn: learn}
	m.known.Store(new(lessons[V]))
	return m
}

// of returns the lesson for an interface value, or nil.
func (m *memo[V]) of(x *native.Interface) *V {
	if known := m.known.Load(); known.epoch == rt.Epoch() {
		for _, l := range known.list {
			if l.word == x.Type {
				return l.value
			}
		}
	}
	return m.study(x)
}

func (m *memo[V]) study(x *native.Interface) *V {
	const mostTypes = 64
	known, epoch := m.known.Load(), rt.Epoch()
	if known.epoch != epoch {
		known = &lessons[V]{epoch: epoch}
	}
	if len(known.list) == mostTypes {
		return nil
	}
	var value *V
	if v := m.viewer.At(unsafe.Pointer(x)); v.IsNil() || !rt.DependsOnValue(v.Elem().Type()) {
		value = m.learn(v)
	}
	m.known.Store(&lessons[V]{epoch, append(slices.Clip(known.list), lesson[V]{x.Type, value})})
	return value
}

// wordOf returns the first word of the value as an interface of a static type.
func wordOf(v reflect.Value, iface reflect.Type) unsafe.Pointer {
	held := reflect.New(iface)
	held.Elem().Set(v)
	return (*native.Interface)(held.UnsafePointer()).Type
}

//go:noinline
func (c *compiler) hold(s *core.Statement, slow step) step {
	x := s.Args[0]
	if x.Type.Kind() == reflect.Interface {
		return c.assert(s, slow)
	}
	if rt.DependsOnValue(x.Type) {
		return nil
	}
	type lesson struct {
		epoch int64
		word  unsafe.Pointer
	}
	var known atomic.Pointer[lesson]
	to, data := c.register(s.Defines[0]), c.boxer(x)
	return func(f *frame) {
		if l, epoch := known.Load(), rt.Epoch(); l != nil && l.epoch == epoch {
			*slot[native.Interface](f, to) = native.Interface{Type: l.word, Data: data(f)}
		} else {
			slow(f)
			known.Store(&lesson{epoch, slot[native.Interface](f, to).Type})
		}
	}
}

// boxer returns what gives the second word of an interface that holds an operand.
//
//go:noinline
func (c *compiler) boxer(x *core.Expr) func(*frame) unsafe.Pointer {

	from, t := c.slotOf(x), native.TypeOf(x.Type)
	switch {
	case native.IsDirect(x.Type):
		return func(f *frame) unsafe.Pointer { return *slot[unsafe.Pointer](f, from) }
	case x.Kind == core.Constant:
		data := native.DataOf(x.Value.Interface())
		return func(*frame) unsafe.Pointer { return data }
	case x.Type.Size() == native.Word: // small numbers need no allocation
		return func(f *frame) unsafe.Pointer { return native.DataOf(*slot[uint64](f, from)) }
	}
	move := moverOf(x.Type)
	return func(f *frame) unsafe.Pointer {
		data := t.New()
		move(data, addressIn(f, from))
		return data
	}
}

// assert serves a type assertion, and a conversion from one interface to another.
//
//go:noinline
func (c *compiler) assert(s *core.Statement, slow step) step {
	type outcome struct {
		ok   bool
		word unsafe.Pointer
	}
	op, result, line := s.Operation.Op, s.Operation.Results[0], s.Line
	toInterface, direct, move := result.Kind() == reflect.Interface, native.IsDirect(result), moverOf(result)
	outcomes := newMemo(s.Args[0].Type, func(v reflect.Value) *outcome {
		out := op([]reflect.Value{v}) // which panics where the statement must
		o := &outcome{ok: len(out) == 1 || out[1].Bool()}
		if toInterface {
			o.word = wordOf(out[0], result)
		}
		return o
	})
	from, to, okAt, zero := c.slotOf(s.Args[0]), c.register(s.Defines[0]), c.flag(s, 1), c.zero(result)
	return func(f *frame) {
		f.Site.Line = line
		x := slot[native.Interface](f, from)
		o := outcomes.of(x)
		if o == nil {
			slow(f)
			return
		}
		switch *slot[bool](f, okAt) = o.ok; {
		case to == nowhere:
		case !o.ok:
			move(addressIn(f, to), addressIn(f, zero))
		case toInterface:
			*slot[native.Interface](f, to) = native.Interface{Type: o.word, Data: x.Data}
		case direct:
			*slot[unsafe.Pointer](f, to) = x.Data
		default:
			move(addressIn(f, to), x.Data)
		}
	}
}

//go:noinline
func (c *compiler) equal(s *core.Statement, slow step) step {
	operands, want, line := s.Operation.From, s.Is(core.Equal), s.Line
	typ, to, left, right := s.Args[0].Type, c.register(s.Defines[0]), c.slotOf(s.Args[0]), c.slotOf(s.Args[1])
	switch {
	case typ != s.Args[1].Type || native.IsDirect(typ):
		return nil
	case typ.Kind() != reflect.Interface:
		return func(f *frame) {
			f.Site.Line = line
			t := native.TypeOf(operands.Dynamic())
			*slot[bool](f, to) = (t.Hold(addressIn(f, left)) == t.Hold(addressIn(f, right))) == want
		}
	}
	hasTable := typ.NumMethod() > 0
	identities := newMemo(typ, func(v reflect.Value) *any { return new(rt.Identity(v.Elem().Type())) })
	return func(f *frame) {
		f.Site.Line = line
		equal := false
		switch x, y := slot[native.Interface](f, left), slot[native.Interface](f, right); {
		case x.Type == y.Type && hasTable:
			equal = *slot[error](f, left) == *slot[error](f, right) //nolint:errorlint // any interface with methods compares so
		case x.Type == y.Type:
			equal = *slot[any](f, left) == *slot[any](f, right)
		case x.Type != nil && y.Type != nil: // they may be two forms of one type
			if a, b := identities.of(x), identities.of(y); a == nil || b == nil || *a == *b {
				slow(f)
				return
			}
		}
		*slot[bool](f, to) = equal == want
	}
}

// A target is the method that an interface call reaches for one dynamic type.
type target struct {
	*site
	fn       unsafe.Pointer
	closure  *rt.Closure // of fn, if it has one
	indirect bool        // the method takes what the interface points to
}

//go:noinline
func (c *compiler) invoke(s *core.Statement, dead native.Wipe) step {
	slow := c.viaOp(s)
	params, results, method, line := c.values(s.Args), c.defined(s, s.Operation.Results), s.Operation.Method, s.Line
	from := params.Offsets[0]
	targets := newMemo(params.Types[0], func(v reflect.Value) *target {
		if v.IsNil() {
			return nil
		}
		return newTarget(v.Elem().Type(), method, params, results)
	})
	return func(f *frame) {
		f.Site.Line = line
		x := slot[native.Interface](f, from)
		switch t := targets.of(x); {
		case t == nil || t.indirect && x.Data == nil:
			slow(f)
		case t.closure != nil:
			f.Call(t.closure, &t.Passage)
		default:
			t.compiled(t.fn, unsafe.Pointer(f))
		}
		if f.Stopping() {
			poll(f, line)
		}
		dead.DoPointers(unsafe.Pointer(f))
		dead.DoBulk(unsafe.Pointer(f))
	}
}

//go:noinline
func newTarget(dynamic reflect.Type, method rt.Signature, params, results native.Values) *target {
	fn, indirect := rt.MethodOf(dynamic, method)
	if !fn.IsValid() {
		return nil
	}
	t, receiver := &target{fn: native.FuncOf(fn)}, fn.Type().In(0)
	params = native.Values{Types: slices.Clone(params.Types), Offsets: slices.Clone(params.Offsets)}
	params.Types[0] = receiver
	data := params.Offsets[0] + native.Word
	t.closure, t.indirect = rt.AsClosure(t.fn), indirect || !native.IsDirect(receiver) && receiver.Size() > 0
	if params.Offsets[0] = data; !t.indirect {
		t.site = newSite(fn.Type(), params, results)
		return t
	}
	if t.closure == nil {
		return nil
	}
	params.Offsets[0] = nowhere
	t.site = newSite(fn.Type(), params, results)
	t.Receiver, t.ReceiverAt = rt.PrototypeOf(fn.Type()).Receiver(), data
	return t
}
