package fast

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/interp/core"
	"github.com/gradbook/gradbook/interp/rt"
	"github.com/gradbook/gradbook/interp/rt/native"
)

type (
	frame = rt.Frame
	// A step is one statement.
	step = func(*frame)
)

// nowhere is the offset of a result that goes to no slot.
const nowhere = native.Elsewhere

func addressIn(f *frame, at uintptr) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(f), at) }

func slot[T any](f *frame, at uintptr) *T { return (*T)(unsafe.Add(unsafe.Pointer(f), at)) }

// A compiler builds one function.
type compiler struct {
	*usage
	body    *core.Function
	layout  *native.Layout
	results []uintptr
	slots   map[core.Reg]uintptr // for a local, that of the value that it points to
	wipe    native.Wipe

	constants map[any]uintptr
	fills     []func(*frame)
}

// Compile builds the function f from its core.
func Compile(f *rt.Function, body *core.Function) *rt.Code {
	c := &compiler{usage: survey(body), body: body, slots: map[core.Reg]uintptr{}, constants: map[any]uintptr{}}
	var params []uintptr
	c.layout, c.results, params = f.Layout()
	for i, at := range c.results {
		c.wipe.Add(at, body.Results[i])
	}
	for i, at := range params {
		c.slots[core.Reg(i)] = at
		c.wipe.Add(at, body.Registers[i].Type)
	}
	if r, ok := c.returned(body); ok {
		c.slots[r] = c.results[0]
	}
	entry, loops := c.blocks()
	var carry []func(*frame, reflect.Value)
	for _, r := range c.carried {
		carry = append(carry, c.carry(r))
	}
	recovered, fills := c.recovered(), c.fills
	code := f.NewCode(c.layout, inOrder(fills), c.wipe)
	code.Body, code.Loops, code.Carry, code.Recovered = entry, loops, carry, recovered
	if !c.calls {
		code.MarkLeaf()
	}
	return code
}

//go:noinline
func inOrder(steps []step) step {
	switch len(steps) {
	case 1:
		return steps[0]
	case 2:
		first, second := steps[0], steps[1]
		return func(f *frame) {
			first(f)
			second(f)
		}
	}
	return func(f *frame) {
		for _, s := range steps {
			s(f)
		}
	}
}

// isAt reports whether a node's value is in a slot already.
func (c *compiler) isAt(n *node, at uintptr) bool {
	return n.Kind == core.Read && c.register(n.Reg) == at
}

// typeIn returns the type of what a register's slot holds.
func (c *compiler) typeIn(r core.Reg) reflect.Type {
	if c.local[r] {
		return c.body.Registers[r].Type.Elem()
	}
	return c.body.Registers[r].Type
}

// register returns the slot of a register, or nowhere for the blank.
func (c *compiler) register(r core.Reg) uintptr {
	if r == core.Blank {
		return nowhere
	}
	if _, ok := c.slots[r]; !ok {
		c.slots[r] = c.layout.Add(c.typeIn(r))
		c.wipe.Add(c.slots[r], c.typeIn(r))
	}
	return c.slots[r]
}

// slotOf returns the slot of an operand.
func (c *compiler) slotOf(e *core.Expr) uintptr {
	var key any
	switch {
	case e.Kind == core.Read:
		return c.register(e.Reg)
	case e.Kind == core.Zero:
		key = e.Type
	case e.Name == "":
		key = e.Value.Interface()
	default:
		key = e
	}
	at, ok := c.constants[key]
	if !ok {
		at = c.layout.Add(e.Type)
		if c.constants[key] = at; e.Kind == core.Constant {
			value, move := reflect.New(e.Type), moverOf(e.Type)
			value.Elem().Set(e.Value)
			from := value.UnsafePointer()
			c.fills = append(c.fills, func(f *frame) { move(addressIn(f, at), from) })
		}
	}
	return at
}

func (c *compiler) zero(t reflect.Type) uintptr {
	return c.slotOf(&core.Expr{Kind: core.Zero, Type: t})
}

// values returns the slots of some operands.
func (c *compiler) values(operands []*core.Expr) (v native.Values) {
	for _, e := range operands {
		v.Types, v.Offsets = append(v.Types, e.Type), append(v.Offsets, c.slotOf(e))
	}
	return v
}

// defined returns the slots of a statement's results.
func (c *compiler) defined(s *core.Statement, types []reflect.Type) native.Values {
	v := native.Values{Types: types}
	for _, r := range s.Defines {
		v.Offsets = append(v.Offsets, c.register(r))
	}
	return v
}

// carry returns the function that takes a register's value over from yaegi.
func (c *compiler) carry(r core.Reg) func(*frame, reflect.Value) {
	at, viewer, isLocal := c.register(r), native.ViewerOf(c.typeIn(r)), c.local[r]
	return func(f *frame, v reflect.Value) {
		if isLocal {
			v = v.Elem() // not valid if the register is dead here
		}
		if v.IsValid() {
			viewer.At(addressIn(f, at)).Set(v)
		}
	}
}

// recovered returns the step that sets the results of a call whose panic was recovered.
func (c *compiler) recovered() step {
	var steps []step
	for i, t := range c.body.Results {
		value := &core.Expr{Kind: core.Zero, Type: t}
		if i < len(c.cells) {
			value = &core.Expr{Kind: core.Deref, Type: t, Args: []*core.Expr{c.body.Use(c.cells[i])}}
		}
		steps = append(steps, classOf(t).assign(c, c.results[i], flat(value)))
	}
	return inOrder(steps)
}

// wipeOf returns what releases some registers.
func (c *compiler) wipeOf(registers []core.Reg) (wipe native.Wipe) {
	for _, r := range registers {
		if array, ok := c.appended[r]; ok {
			r = array
		} else if c.absorbed[r] || c.lent[r] {
			continue
		}
		wipe.Add(c.register(r), c.typeIn(r))
	}
	return wipe
}

// release returns the step that wipes some registers, if they need one.
//
//go:noinline
func (c *compiler) release(registers []core.Reg) []step {
	wipe := c.wipeOf(registers)
	if wipe.IsEmpty() {
		return nil
	}
	return []step{func(f *frame) {
		wipe.DoPointers(unsafe.Pointer(f))
		wipe.DoBulk(unsafe.Pointer(f))
	}}
}

// statement returns the steps of a statement.
func (c *compiler) statement(s statement, later []statement) (steps []step) {
	switch s.Do {
	case core.Assign:
		steps = c.assign(s, later)
	case core.Store:
		steps = []step{classOf(s.args[0].Type).store(c, s.args[0], s.args[1])}
	case core.Call:
		steps = []step{c.call(s.Statement)}
	case core.Apply:
		if s.Is(core.Invoke) { // an interface may hold a tensor, so there is nearly always something to release
			return []step{c.invoke(s.Statement, c.wipeOf(s.releases))}
		}
		if !s.Is(core.ResultsAt) { // recovered knows where they are
			steps = []step{c.apply(s.Statement)}
		}
	case core.Check:
		steps = []step{c.check(s)}
	case core.Keep:
		steps = []step{c.keep(s.Statement)}
	case core.Return:
		for i, n := range s.args {
			if !c.isAt(n, c.results[i]) {
				steps = append(steps, classOf(n.Type).assign(c, c.results[i], n))
			}
		}
		return steps
	}
	return append(steps, c.release(s.releases)...)
}

func (c *compiler) assign(s statement, later []statement) []step {
	r, value := s.Defines[0], s.args[0]
	if _, ok := c.appended[r]; ok {
		return nil
	}
	if c.local[r] {
		if isOverwritten(r, c.typeIn(r), later) {
			return nil
		}
		value = flat(&core.Expr{Kind: core.Zero, Type: c.typeIn(r)})
	}
	return []step{classOf(value.Type).assign(c, c.register(r), value)}
}

// isOverwritten reports whether the next statement stores to the whole of a new local.
func isOverwritten(r core.Reg, t reflect.Type, later []statement) bool {
	if len(later) == 0 || later[0].Do != core.Store || later[0].Args[0].Type.Size() != t.Size() {
		return false
	}
	place := later[0].Args[0]
	for place.Kind == core.Field || place.Kind == core.Index && place.Args[1].Kind == core.Constant {
		place = place.Args[0]
	}
	return place.Kind == core.Deref && isRead(place.Args[0], r) && !slices.ContainsFunc(later[0].args[1:], func(n *node) bool { return n.reads(r) })
}

func isRead(e *core.Expr, r core.Reg) bool { return e.Kind == core.Read && e.Reg == r }

//go:noinline
func (c *compiler) keep(s *core.Statement) step {
	at, viewer, scope := c.slotOf(s.Args[0]), native.ViewerOf(s.Args[0].Type), nowhere
	if len(s.Args) > 1 {
		scope = c.slotOf(s.Args[1])
	}
	return func(f *frame) {
		if !f.InScope() {
			return
		}
		if v := viewer.At(addressIn(f, at)).Interface(); scope == nowhere {
			rt.Keep(v)
		} else {
			rt.KeepIn(v, *slot[uint64](f, scope))
		}
	}
}
