package rt

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/internal/system/hostmem"
	"github.com/gradbook/gradbook/internal/task"
)

// maxStack returns the bytes of stack at which a goroutine is ended: room for about
// 120,000 calls, or less on a small machine. A stack doubles as it grows, and both
// copies exist for a moment.
var maxStack = sync.OnceValue(func() uintptr { return uintptr(min(500<<20, hostmem.Read().Total/8)) })

// A Function is one lowered function.
type Function struct {
	Name    string
	Cell    int      // 0 for a function that no cell wrote, which tracebacks omit
	Line    int      // where it begins
	Source  []string // the cell's lines
	Wrapper bool     // it only forwards a call, so recover looks through it
	Results []reflect.Type
	// Body takes the address of the line mark, that of the interrupt flag, the
	// captured values and the parameters.
	Body Op
}

// Call runs the function.
func (f *Function) Call(args []reflect.Value) []reflect.Value { return f.call(nil, args) }

// Closure returns an Op that binds its arguments to f as captured values.
func (f *Function) Closure(t *Type) Op {
	return func(captured []reflect.Value) []reflect.Value {
		return results(reflect.MakeFunc(t.Static(), func(args []reflect.Value) []reflect.Value { return f.call(captured, args) }))
	}
}

func (f *Function) call(captured, args []reflect.Value) (out []reflect.Value) {
	c := task.Current()
	if c == nil || c.Frames == nil {
		adopt(c, func() { out = f.call(captured, args) })
		return out
	}
	c.Poll()
	s := c.Frames.(*stack)
	fr := s.push(f)
	defer fr.pop()

	in := append(fr.room[:0], reflect.ValueOf(&fr.site.Line), s.flag)
	in = append(append(in, captured...), args...)
	out, p := fr.try(f.Body, in)
	if p == nil {
		return out
	}
	if p = fr.runDefers(p); p != nil {
		// Panicking anew from here, not from a deferred call, lets the stack
		// shrink, so that unwinding takes time in proportion to the depth.
		s.flight = p
		panic(p.value)
	}
	return fr.recovered()
}

// A Slot holds the present definition of a declared function with one signature.
// Callers go through it, so they follow a redefinition.
type Slot struct {
	function atomic.Pointer[Function]
	problem  atomic.Pointer[Stale]
}

// Slot returns the slot with the given key. It is empty at first.
func (u *Universe) Slot(key, name string) *Slot {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.slots[key] == nil {
		u.slots[key] = new(Slot)
		u.slots[key].Retire(name + " is stale: run the cell that declares it again")
	}
	return u.slots[key]
}

// Set defines the function.
func (s *Slot) Set(f *Function) { s.function.Store(f) }

// Retire empties the slot. A call then reports the problem.
func (s *Slot) Retire(problem string) {
	s.problem.Store((*Stale)(&problem))
	s.function.Store(nil)
}

// Call runs the present definition.
func (s *Slot) Call(args []reflect.Value) []reflect.Value {
	f := s.function.Load()
	if f == nil {
		panic(*s.problem.Load())
	}
	return f.call(nil, args)
}

// Reset empties every variable, slot and method table.
func (u *Universe) Reset() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, s := range u.slots {
		s.Retire("the notebook was reset")
	}
	for _, v := range u.variables {
		v.Unbind("the notebook was reset")
	}
	for _, t := range u.types {
		t.methods.Store(nil)
		t.dynamic.Store(nil)
	}
}
