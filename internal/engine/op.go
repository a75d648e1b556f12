package engine

import (
	"errors"
	"sync"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// An Op is the frame of one running operation. It holds a reference to every Value
// that it hands out, until End:
//
//	op := core.Begin("Exp")
//	defer op.End()
//	x := op.In(t)
//	y := op.New(x.Dev, x.DType, x.Dims()...)
//	op.Check(x.Dev.Backend.Map(devices.Exp, x.DType, y.View, x.View, none, none))
//	op.Save(y)
//	return op.Return(y)
type Op struct {
	Name string

	ctx   *task.Context
	local *local
	site  site

	values []*Value // the first held are in use
	held   int

	inputs  []*Value
	tracked bool // whether a tape follows any input
	saved   []*Value
	ints    []int
	attrs   attrs

	scratch   [8]byte
	writer    bool
	allocated int64
	profile   *profile
	began     time.Time
}

// attrs is what a gradient rule is told beside tensors and ints.
type attrs struct {
	rule   Rule
	key    string
	floats [2]float64
	aux    any
}

var frames = sync.Pool{New: func() any { return new(Op) }}

// Begin starts an operation, unless the goroutine has been interrupted. Errors,
// profiles and the record all use the name. The caller defers End.
func Begin(name string) *Op {
	c := task.Current()
	c.Poll()
	op := frames.Get().(*Op)
	op.Name, op.ctx, op.local, op.site = name, c, localOf(c), siteOf(c)
	if op.profile = profiling.Load(); op.profile != nil {
		op.began = time.Now()
	}
	return op
}

// End drops the operation's references. Its Values must not be used afterwards.
func (op *Op) End() {
	if op.profile != nil {
		op.profile.add(op)
	}
	mu.Lock()
	if op.writer {
		op.stopWriting()
	}
	for _, v := range op.values[:op.held] {
		v.unref()
	}
	l := op.local
	due := overBudget(l)
	mu.Unlock()
	op.ctx, op.local, op.attrs = nil, nil, attrs{}
	op.held, op.tracked, op.allocated = 0, false, 0
	op.inputs, op.saved, op.ints = op.inputs[:0], op.saved[:0], op.ints[:0]
	frames.Put(op)
	if due {
		sweepIfDue(l)
	}
}

// Context returns the context of the goroutine, which may be nil.
func (op *Op) Context() *task.Context { return op.ctx }

// Fail panics with an error of the given kind that names the operation.
func (op *Op) Fail(kind error, format string, args ...any) { Fail(op.Name, kind, format, args...) }

// Check turns a device's error into a panic, or ends an interrupted goroutine.
func (op *Op) Check(err error) {
	if err != nil {
		op.raise(err)
	}
}

func (op *Op) raise(err error) {
	kind := ErrDevice
	var index *devices.IndexError
	switch {
	case errors.Is(err, devices.ErrStopped):
		op.ctx.Exit()
	case errors.As(err, &index):
		kind = ErrIndex
	case errors.Is(err, devices.ErrDivideByZero):
		kind = ErrArgument
	case errors.Is(err, ErrOutOfMemory):
		kind = ErrOutOfMemory
	}
	op.Fail(kind, "%v", err)
}

// Fused is Check for a fused kernel. It reports false if the device declined.
func (op *Op) Fused(err error) bool {
	if err != nil && errors.Is(err, devices.ErrDeclined) {
		return false
	}
	op.Check(err)
	return true
}

// value returns a Value that holds nothing yet.
func (op *Op) value() *Value {
	if op.held == len(op.values) {
		op.values = append(op.values, new(Value))
	}
	op.held++
	return op.values[op.held-1]
}

// In takes t as the next input. Gradient rules number the inputs in this order.
func (op *Op) In(t *Tensor) *Value {
	v := op.take(t, op.local == nil || op.local.unrecorded == 0)
	op.inputs = append(op.inputs, v)
	op.tracked = op.tracked || v.node != nil
	return v
}

// Const takes t as an operand that is no input: no gradient flows to it.
func (op *Op) Const(t *Tensor) *Value { return op.take(t, false) }

// Literal takes a number, or the zero View for an absent operand, as the next input.
func (op *Op) Literal(view devices.View) *Value {
	v := op.value()
	v.View, v.Dev = view, nil
	op.inputs = append(op.inputs, v)
	return v
}

func (op *Op) take(t *Tensor, follow bool) *Value {
	if t != nil && t.postponed != nil {
		return op.finish(op.standIn(t.postponed))
	}
	v := op.value()
	s := t.lock(op.Name)
	for s.buf.writing && !isWriter() {
		written.Wait()
		mu.Unlock()
		s = t.lock(op.Name)
	}
	v.View, v.Dev, v.buf = s.View, s.Dev, s.buf
	if follow && s.node != nil {
		if s.tapes = s.tapes.recording(); len(s.tapes) > 0 {
			v.track = s.track
		}
	}
	v.ref()
	mu.Unlock()
	return v
}

// New allocates a dense value, whose content is undefined. The caller may rearrange
// its axes before returning it.
func (op *Op) New(d *Device, dtype devices.DType, shape ...int) *Value {
	if dtype == devices.Float64 && d.NoFloat64 {
		op.Fail(ErrDType, "%s has no float64; convert with As(tensor.Float32) on the cpu first", d.Name)
	}
	bytes := int64(Elements(op.Name, shape)) * int64(dtype.Size())
	v := op.value()
	v.View, v.Dev = devices.Dense(0, dtype, shape...), d
	b, err := op.allocate(d, bytes)
	if err != nil {
		if errors.Is(err, ErrOutOfMemory) {
			op.Fail(ErrOutOfMemory, "%s", outOfMemory(d, &v.View, bytes, err))
		}
		op.raise(err)
	}
	v.buf, v.Mem = b, b.block.Mem
	op.allocated += bytes
	return v
}

// Alias returns another Value on v's buffer, whose layout the caller may change.
func (op *Op) Alias(v *Value) *Value {
	a := op.value()
	a.View, a.Dev, a.buf = v.View, v.Dev, v.buf
	mu.Lock()
	a.ref()
	mu.Unlock()
	return a
}

// Tracked reports whether a tape follows any input, so that Return will record.
func (op *Op) Tracked() bool { return op.tracked }

// Save adds values for the gradient rule, which numbers them in this order. Nil
// holds a place. A saved input or result keeps its history, for higher orders.
func (op *Op) Save(vs ...*Value) {
	if op.tracked {
		op.saved = append(op.saved, vs...)
	}
}

// SaveInts adds numbers for the gradient rule.
func (op *Op) SaveInts(ns ...int) {
	if op.tracked {
		op.ints = append(op.ints, ns...)
	}
}

// SaveFloats gives the gradient rule two numbers.
func (op *Op) SaveFloats(a, b float64) { op.attrs.floats = [2]float64{a, b} }

// SaveAux gives the gradient rule any Go value. Tensors in it stay reachable for as
// long as the record lives, so they belong in Save.
func (op *Op) SaveAux(aux any) { op.attrs.aux = aux }

// SetRule names the gradient rule. The default is package autodiff's rule for the
// operation's name.
func (op *Op) SetRule(rule Rule) { op.attrs.rule = rule }

// ShareRule chooses package autodiff's rule for another name.
func (op *Op) ShareRule(name string) { op.attrs.key = name }

// Return makes a tensor of v, and records the operation if v is a float and a tape
// follows an input.
func (op *Op) Return(v *Value) *Tensor { return op.tensor(v, op.tracked) }

// ReturnConst makes a tensor of v that no tape follows.
func (op *Op) ReturnConst(v *Value) *Tensor { return op.tensor(v, false) }

func (op *Op) tensor(v *Value, record bool) *Tensor {
	if detecting.Load() {
		op.checkNaN(v)
	}
	if op.profile != nil {
		op.settle(v)
	}
	t := new(Tensor)
	mu.Lock()
	makeRoom(op.Name)
	s := t.attach(op.local.owner(), op.site)
	s.View, s.Dev, s.buf = v.View, v.Dev, v.buf
	s.buf.refs++
	if record && v.DType.IsFloat() {
		s.track = op.record(v, op.tapes())
	}
	mu.Unlock()
	return t
}
