package rt

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/rt/native"
)

// A Prototype is what follows from a static func type: where a frame has the values of a
// call, and how compiled code passes them.
type Prototype struct {
	Params, Results native.Values

	typ             reflect.Type
	params, results Views
	record          native.Type        // a frame that has nothing else
	convention      *native.Convention // nil if only package reflect can make such a function
}

var prototypes sync.Map

// PrototypeOf returns the Prototype of a static func type.
func PrototypeOf(typ reflect.Type) *Prototype {
	if p, ok := prototypes.Load(typ); ok {
		return p.(*Prototype)
	}
	in, out := slices.Collect(typ.Ins()), slices.Collect(typ.Outs())
	layout, resultsAt, paramsAt := frameLayout(out, in)
	p := &Prototype{typ: typ, Params: native.Values{Types: in, Offsets: paramsAt}, Results: native.Values{Types: out, Offsets: resultsAt}}
	p.params, p.results, p.record = ViewsOf(p.Params), ViewsOf(p.Results), layout.Type()
	p.convention = native.NewConvention(p.Params, p.Results)
	prototypes.Store(typ, p)
	return p
}

// Receiver returns what copies the first parameter from its address to a frame.
func (p *Prototype) Receiver() *native.Copy {
	c := new(native.Copy)
	c.Add(p.Params.Offsets[0], 0, p.Params.Types[0])
	return c
}

// butReceiver returns the convention of a caller that passes a pointer to the first
// parameter, which it leaves out.
func (p *Prototype) butReceiver() *native.Convention {
	params := native.Values{Types: slices.Clone(p.Params.Types), Offsets: slices.Clone(p.Params.Offsets)}
	params.Types[0], params.Offsets[0] = reflect.TypeFor[*byte](), native.Elsewhere
	return native.NewConvention(params, p.Results)
}

func frameLayout(results, params []reflect.Type) (layout *native.Layout, resultsAt, paramsAt []uintptr) {
	layout = new(native.Layout)
	layout.Add(frameType)
	return layout, layout.AddAll(results), layout.AddAll(params)
}

// A Closure is what a func value of notebook code points to. Compiled code calls it as it
// calls any function, and notebook code recognises it. Captured values follow it in its
// record.
type Closure struct {
	callback  native.Callback
	slot      *Slot
	prototype *Prototype
}

var closureType = reflect.TypeFor[Closure]()

// Closure returns a Closure that runs the slot's present definition.
func (s *Slot) Closure(p *Prototype) *Closure {
	return &Closure{native.NewCallback(p.convention, serveCall), s, p}
}

// AsClosure returns the Closure of a func value that is not nil, or nil if it has none.
func AsClosure(fn unsafe.Pointer) *Closure {
	if cb := native.AsCallback(fn); cb != nil {
		return (*Closure)(unsafe.Pointer(cb))
	}
	return nil
}

// ClosureOf is AsClosure for a reflect.Value, which may be nil.
func ClosureOf(fn reflect.Value) *Closure {
	if fn.IsNil() {
		return nil
	}
	return AsClosure(native.FuncOf(fn))
}

// Pointer returns c as a func value.
func (c *Closure) Pointer() unsafe.Pointer {
	if c.prototype.convention == nil {
		return native.FuncOf(reflect.MakeFunc(c.prototype.typ, c.Call))
	}
	return unsafe.Pointer(c)
}

// Func returns c as a func value of its static type.
func (c *Closure) Func() reflect.Value {
	return reflect.ValueOf(native.TypeOf(c.prototype.typ).Hold(c.Pointer()))
}

// Closures returns a function that makes a new Closure of f, and where the captured values
// go in it.
func (f *Function) Closures() (newClosure func() *Closure, offsets []uintptr) {
	record, blank := f.closure.Type(), f.own.Closure(f.prototype)
	return func() *Closure {
		c := (*Closure)(record.New())
		*c = *blank
		return c
	}, f.inClosure
}

// Bind returns an Op that makes a func value of f from the values that it captures.
func (f *Function) Bind() Op {
	newClosure, offsets := f.Closures()
	captured := ViewsOf(native.Values{Types: f.captured, Offsets: offsets})
	return func(args []reflect.Value) []reflect.Value {
		c := newClosure()
		captured.Set(unsafe.Pointer(c), args)
		return results(c.Func())
	}
}

// Call is c as an Op.
func (c *Closure) Call(args []reflect.Value) (out []reflect.Value) {
	s := notebookStack()
	if s == nil {
		adopt(task.Current(), func() { out = c.Call(args) })
		return out
	}
	fr := s.push(c)
	c.prototype.params.Set(unsafe.Pointer(fr), args)
	fr.guard(fr.code.Body)
	out = c.prototype.results.Copies(unsafe.Pointer(fr))
	fr.pop()
	return out
}

// serveCall runs a Closure for compiled code, or for yaegi.
func serveCall(cb *native.Callback, call *native.Call) {
	c := (*Closure)(unsafe.Pointer(cb))
	if s := notebookStack(); s != nil {
		s.push(c).serve(call, c.prototype.convention, 0)
	} else {
		c.prototype.serve(call, c.Call)
	}
}

// serve runs a call that has been pushed, on the arguments of compiled code.
func (fr *Frame) serve(call *native.Call, convention *native.Convention, skipped int) {
	call.Load(convention, skipped, unsafe.Pointer(fr))
	fr.guard(fr.code.Body)
	call.Store(convention, unsafe.Pointer(fr))
	fr.pop()
}

// serve answers a call of compiled code with an Op.
func (p *Prototype) serve(call *native.Call, op Op) {
	record := p.record.New()
	call.Load(p.convention, 0, record)
	p.results.Set(record, op(p.params.Copies(record)))
	call.Store(p.convention, record)
}
