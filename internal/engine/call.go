package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A Call is the frame of one running operation. It holds a reference to every Value that it
// hands out, until the operation ends.
type Call struct {
	Name string

	ctx      *task.Context
	local    *local
	site     site
	instance *instance

	given   []Operand
	inputs  []*Value
	results []*Value // the last extras of them get no tensor
	extras  int
	views   int   // how many of the results are views
	tracked bool  // whether a tape follows any input
	saved   []int // i for input i, and ^i for result i
	made    []*Tensor

	incoming  []*Value // of a GradientCall
	gradients []outgoing

	counted, borrowed values // those that hold references, and the views that need none
	plan              plan
	scratch           [8]byte
	writer            bool
	promised          bool // its allocation is for pending work, whose room is reserved

	profile   *profile
	began     time.Time
	allocated int64
}

// values is a stack of Values that keep their addresses.
type values struct {
	all  []*Value
	used int
}

// next returns a Value that holds nothing. The rest of it is left from its last use.
func (s *values) next() *Value {
	if s.used == len(s.all) {
		s.all = append(s.all, new(Value))
	}
	s.used++
	return s.all[s.used-1]
}

// begin starts a call, unless the goroutine has been interrupted. The caller defers end.
func begin(name string) *Call {
	ctx := task.Current()
	ctx.Poll()
	c := rt.calls.Get().(*Call)
	c.Name, c.ctx, c.local, c.site = name, ctx, localOf(ctx), siteOf(ctx)
	if c.profile = rt.profile.Load(); c.profile != nil {
		c.began = time.Now()
	}
	return c
}

// end drops the call's references. Its Values must not be used afterwards.
func (c *Call) end() {
	if c.profile != nil {
		c.profile.count(c.label(), c.calls(), time.Since(c.began), c.allocated)
	}
	rt.Lock()
	if c.writer {
		c.stopWriting()
	}
	c.dropValues()
	if c.instance != nil {
		c.instance.unref()
	}
	l := c.local
	due := !c.promised && overBudget(l)
	rt.Unlock()
	clear(c.given)
	clear(c.made)
	c.ctx, c.local, c.instance = nil, nil, nil
	c.extras, c.views, c.allocated, c.tracked, c.promised = 0, 0, 0, false, false
	c.given, c.inputs, c.results, c.saved, c.made = c.given[:0], c.inputs[:0], c.results[:0], c.saved[:0], c.made[:0]
	rt.calls.Put(c)
	if due {
		sweepIfDue(l)
		freeStranded()
	}
}

// dropValues needs the lock.
func (c *Call) dropValues() {
	for _, v := range c.counted.all[:c.counted.used] {
		v.unref()
	}
	for _, v := range c.borrowed.all[:c.borrowed.used] {
		v.buf = nil
	}
	c.counted.used, c.borrowed.used = 0, 0
}

// Context returns the context of the goroutine, which may be nil.
func (c *Call) Context() *task.Context { return c.ctx }

// Fail panics with an error of the given kind that names the operation.
func (c *Call) Fail(kind error, format string, args ...any) { Fail(c.Name, kind, format, args...) }

// Check turns a device's error into a panic, or ends an interrupted goroutine.
func (c *Call) Check(err error) {
	if err != nil {
		c.raise(err)
	}
}

func (c *Call) raise(err error) {
	kind := ErrDevice
	var index *devices.IndexError
	switch {
	case errors.Is(err, devices.ErrStopped):
		c.ctx.Exit()
	case errors.As(err, &index):
		kind = ErrIndex
	case errors.Is(err, devices.ErrDivideByZero):
		kind = ErrArgument
	case errors.Is(err, ErrOutOfMemory):
		kind = ErrOutOfMemory
	}
	c.Fail(kind, "%v", err)
}

func (c *Call) takeInputs() {
	follow := c.local == nil || !c.local.unrecorded
	rt.Lock()
	for i, o := range c.given {
		var v *Value
		switch {
		case o.number:
			v = c.literal(o.view())
		case o.tensor == nil && c.instance != nil && c.instance.optional != nil && c.instance.optional.MayOmit(i):
			v = c.literal(devices.View{})
		default:
			v = c.take(o.tensor, follow)
		}
		c.inputs, c.tracked = append(c.inputs, v), c.tracked || v.node != nil
	}
	rt.Unlock()
}

// literal returns a number, or an absent Value for the zero View.
func (c *Call) literal(view devices.View) *Value {
	v := c.counted.next()
	v.View, v.Dev = view, nil
	return v
}

// take returns t's value, with its history if follow is set. The caller holds the lock,
// which a panic gives up.
func (c *Call) take(t *Tensor, follow bool) *Value {
	s := t.need(c.Name)
	for s.buf.writing && !isWriter() {
		rt.written.Wait()
		s = t.need(c.Name)
	}
	v := c.share(&s.Value)
	if follow && s.node != nil {
		if s.tapes = s.tapes.recording(); len(s.tapes) > 0 {
			v.track = s.track
			v.node.refs++
		}
	}
	return v
}

// share returns a counted copy of from, with no history. The caller holds the lock.
func (c *Call) share(from *Value) *Value {
	v := c.counted.next()
	v.View = from.View
	v.Dev, v.buf = from.Dev, from.buf
	v.ref()
	return v
}

// Const takes t, with its content, as an operand that is no input: no gradient flows to it.
func Const[T Handle](c *Call, t *T) *Value {
	rt.Lock()
	v := c.take(Convert[Tensor](t), false)
	rt.Unlock()
	return c.ready(v)
}

// Inputs returns all the inputs. Neither the slice nor its Values may be changed.
func (c *Call) Inputs() []*Value { return c.inputs }

// In returns input i, which must not be changed.
func (c *Call) In(i int) *Value { return c.inputs[i] }

// Given returns input i as the caller gave it.
func (c *Call) Given(i int) Operand { return c.given[i] }

// Result declares the next result. It is dense, but the caller may rearrange its axes.
func (c *Call) Result(d *Device, dtype devices.DType, shape ...int) *Value {
	v := c.declare(d, dtype, shape)
	c.results = append(c.results, v)
	return v
}

// Extra declares a result that only the gradient sees. They come after all the others.
func (c *Call) Extra(d *Device, dtype devices.DType, shape ...int) *Value {
	c.extras++
	return c.Result(d, dtype, shape...)
}

// View declares the next result as a view of an input, whose layout the caller may change.
func (c *Call) View(of *Value) *Value {
	v := c.borrowed.next()
	v.View = of.View
	v.Dev, v.buf = of.Dev, of.buf
	c.results, c.views = append(c.results, v), c.views+1
	return v
}

// Out returns result i. The first use allocates it, with undefined content.
func (c *Call) Out(i int) *Value {
	v := c.results[i]
	if v.buf == nil && v.Dev != nil {
		c.provide(v)
	}
	return v
}

// New allocates a dense value for the length of the call. Its content is undefined.
func (c *Call) New(d *Device, dtype devices.DType, shape ...int) *Value {
	return c.provide(c.declare(d, dtype, shape))
}

func (c *Call) declare(d *Device, dtype devices.DType, shape []int) *Value {
	if dtype == devices.Float64 && d.NoFloat64 {
		c.Fail(ErrDType, "%s has no float64; convert with As(tensor.Float32) on the cpu first", d.Name)
	}
	Elements(c.Name, shape)
	v := c.counted.next()
	v.View, v.Dev = devices.View{}, d
	v.DType, v.Rank = dtype, len(shape)
	for i, stride := len(shape)-1, 1; i >= 0; i-- {
		v.Shape[i], v.Strides[i] = shape[i], stride
		stride *= shape[i]
	}
	return v
}

func (v *Value) bytes() int64 { return int64(v.Len()) * int64(v.DType.Size()) }

// provide gives a declared value its memory.
func (c *Call) provide(v *Value) *Value {
	bytes := v.bytes()
	b, err := c.allocate(v.Dev, bytes)
	if err != nil {
		if errors.Is(err, ErrOutOfMemory) {
			c.Fail(ErrOutOfMemory, "%s", outOfMemory(v.Dev, &v.View, bytes, err))
		}
		c.raise(err)
	}
	v.buf, v.Mem = b, b.block.Mem
	c.allocated += bytes
	return v
}

// Save keeps inputs and results for the gradient. It passes over nil.
func (c *Call) Save(vs ...*Value) {
	for _, v := range vs {
		if v == nil {
			continue
		}
		place := slices.Index(c.inputs, v)
		if place < 0 {
			place = ^slices.Index(c.results, v)
		}
		c.saved = append(c.saved, place)
	}
}

// Device returns the device of the values, of which scalars on the CPU do not count.
// It ignores numbers and absent values.
func (c *Call) Device(values ...*Value) *Device {
	var d, host *Device
	for _, v := range values {
		switch {
		case v.Dev == nil || v.Dev == d:
		case v.Rank == 0 && v.Dev == CPU():
			host = v.Dev
		case d == nil:
			d = v.Dev
		default:
			c.Fail(ErrDevice, "the operands are on %s and on %s; move one with To", d.Name, v.Dev.Name)
		}
	}
	switch {
	case d != nil:
		return d
	case host != nil:
		return host
	}
	return Default()
}
