package rt

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/interp/rt/native"
)

// A Function is one lowered function. It starts in yaegi, and moves to the second tier
// once it has proved hot.
type Function struct {
	Name    string
	Cell    int      // 0 for a function that no cell wrote, which tracebacks omit
	Line    int      // where it begins
	Source  []string // the cell's lines
	Wrapper bool     // it only forwards a call, so recover looks through it
	Defers  bool     // it has a defer statement
	// Body is the function in yaegi. It takes the address of the line mark, that of the
	// interrupt flag, the parameters and the captured values.
	Body Op
	// Patience is how many calls, or rounds of the loops of one call, yaegi runs.
	Patience int
	// Compile builds the function for the second tier.
	Compile func() *Code

	prototype *Prototype
	captured  []reflect.Type // nil if it captures nothing
	capture   native.Copy    // from a Closure to a Frame
	closure   native.Layout  // of a Closure with its captured values
	inClosure []uintptr
	own       Slot

	code    atomic.Pointer[Code]
	calls   atomic.Int64
	promote sync.Once
}

// NewFunction returns a Function of a static func type.
func NewFunction(typ reflect.Type, captured []reflect.Type) *Function {
	f := &Function{prototype: PrototypeOf(typ)}
	f.own.Set(f)
	if len(captured) > 0 {
		f.captured = captured
		f.closure.Add(closureType)
		f.inClosure = f.closure.AddAll(captured)
		_, _, params := f.Layout()
		for i, at := range params[len(params)-len(captured):] {
			f.capture.Add(at, f.inClosure[i], captured[i])
		}
	}
	return f
}

// Layout returns the start of the function's frame, with the offsets of the results, and
// of the parameters followed by the captured values.
func (f *Function) Layout() (layout *native.Layout, results, params []uintptr) {
	layout, results, params = frameLayout(f.prototype.Results.Types, f.prototype.Params.Types)
	return layout, results, append(params, layout.AddAll(f.captured)...)
}

// Slot returns a slot that always holds f.
func (f *Function) Slot() *Slot { return &f.own }

// Call runs a function that captures nothing.
func (f *Function) Call(args []reflect.Value) []reflect.Value {
	return f.own.Closure(f.prototype).Call(args)
}

// A Code is a function as one tier runs it.
type Code struct {
	Body      func(*Frame)
	Recovered func(*Frame) // sets the results of a call whose panic was recovered
	// For a call that comes from yaegi: Carry takes the value of each carried register,
	// and Loops goes on from the start of each loop.
	Carry []func(*Frame, reflect.Value)
	Loops []func(*Frame)

	function *Function
	number   int
	guarded  bool
	way      uint8 // which of a frame's callees serves it
	record   native.Type
	fill     func(*Frame)
	wipe     native.Wipe
}

var codes, leaves atomic.Int64

// NewCode returns a Code whose frames have a layout that extends f's. Each new frame is
// filled, and is wiped after each call.
func (f *Function) NewCode(layout *native.Layout, fill func(*Frame), wipe native.Wipe) *Code {
	return &Code{function: f, number: int(codes.Add(1)), guarded: f.Defers, record: layout.Type(), fill: fill, wipe: wipe}
}

// MarkLeaf says that the Code calls nothing. Leaves that become hot together get different ways.
func (c *Code) MarkLeaf() { c.way = 1 + uint8(leaves.Add(1)%(ways-1)) }

func (c *Code) newFrame(s *stack) *Frame {
	fr := (*Frame)(c.record.New())
	fr.stack, fr.code, fr.Site.Cell = s, c, c.function.Cell
	if c.fill != nil {
		c.fill(fr)
	}
	return fr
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

// Reset empties every variable, slot and method table.
func (u *Universe) Reset() {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer epoch.Add(1)
	for _, s := range u.slots {
		s.Retire("the notebook was reset")
	}
	for _, v := range u.variables {
		v.Unbind("the notebook was reset")
	}
	for _, t := range u.types {
		t.setTable(nil)
		t.dynamic.Store(nil)
	}
}
