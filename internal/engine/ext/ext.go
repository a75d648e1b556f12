// Package ext lets the packages above tensor add operations and reach into tensors.
// It is not public API.
//
// # Writing an operation
//
// An [Op] takes a counted reference to each operand, so nothing can free one while
// the device runs, and drops them all at End:
//
//	func scale(x, w *tensor.Tensor) *tensor.Tensor {
//		op := ext.Begin("Scale") // names errors and profiles; polls for an interrupt
//		defer op.End()
//		a, b := op.In(x), op.In(w) // inputs 0 and 1; each has a View and a Dev
//		dev, ok := op.Device(a, b).Backend.(devices.Scaler)
//		if !ok {
//			return nil // the caller composes it from tensor operations
//		}
//		y := op.New(a.Dev, a.DType, a.Dims()...)
//		if !op.Fused(dev.Scale(y.View, a.View, b.View)) {
//			return nil
//		}
//		op.Save(a.If(b.Tracked()), b.If(a.Tracked())) // saved values 0 and 1
//		op.SetRule(scaleRule)
//		return op.Return(y)
//	}
//
//	var scaleRule = ext.NewRule(func(b ext.Backward) {
//		if b.Needs(0) {
//			b.Set(0, b.Grad().Mul(b.Saved(1)))
//		}
//		...
//	})
//
// Take all operands before the first New. Op also has Alias, Dense, As, Copy, Move and
// CopyTo for layouts, SaveInts, SaveFloats and SaveAux for settings, and Check and Fail
// for errors. A rule may call a fused kernel, with Begin, Const and Return, unless
// Backward.Recording says that a tape is recording the pass. What a rule makes is
// released after it, so it needs no Scope.
//
// # State
//
// Tensor.Keep makes a tensor that no Scope owns. [Op.Writable] and [Replace] change one
// without a record. Updates that must happen whole go in Op.Context().Critical.
package ext

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

type (
	// A Value is an operand or a result: a devices.View, and the Dev that it is on.
	Value = engine.Value
	// A Device has a Backend, and that back end's Info.
	Device = engine.Device
	// Meta is a tensor's Dev, DType and shape.
	Meta = engine.Meta
	// A Rule is a gradient rule, from NewRule.
	Rule = engine.Rule
)

// Handle returns the handle inside t, which has t's address. Nil stays nil.
func Handle(t *tensor.Tensor) *engine.Tensor { return (*engine.Tensor)(unsafe.Pointer(t)) }

// Wrap undoes Handle.
func Wrap(h *engine.Tensor) *tensor.Tensor { return (*tensor.Tensor)(unsafe.Pointer(h)) }

// Describe returns t's Meta with no garbage. If t is nil or released, it panics in the
// name of op.
func Describe(op string, t *tensor.Tensor) Meta { return Handle(t).Meta(op) }

// Fail panics with a *tensor.Error. The kind is one of tensor's Err variables.
func Fail(op string, kind error, format string, args ...any) { engine.Fail(op, kind, format, args...) }

// An Op is the frame of one running operation.
type Op struct{ *engine.Op }

// Begin starts an operation. The caller defers End.
func Begin(name string) Op { return Op{engine.Begin(name)} }

// In takes t as the next input. Gradient rules number the inputs in this order.
func (op Op) In(t *tensor.Tensor) *Value { return op.Op.In(Handle(t)) }

// Optional is In for an input that may be nil. The Value's View is then absent.
func (op Op) Optional(t *tensor.Tensor) *Value {
	if t == nil {
		return op.Literal(devices.View{})
	}
	return op.In(t)
}

// Const takes t as an operand that is no input: no gradient flows to it.
func (op Op) Const(t *tensor.Tensor) *Value { return op.Op.Const(Handle(t)) }

// Writable returns t's value, dense, to be changed in place before End. If anything else
// holds the buffer, this Op's other Values included, t first moves to a copy. No tape
// records the change. Other goroutines that use t wait until End.
func (op Op) Writable(t *tensor.Tensor) *Value { return op.Op.Writable(Handle(t)) }

// Return makes a tensor of v, and records the operation if v is a float and a tape
// follows an input.
func (op Op) Return(v *Value) *tensor.Tensor { return Wrap(op.Op.Return(v)) }

// ReturnConst makes a tensor of v that no tape follows.
func (op Op) ReturnConst(v *Value) *tensor.Tensor { return Wrap(op.Op.ReturnConst(v)) }

// A Backward is a gradient rule's view of its operation. It also has Needs, Input,
// Recording, Ints, Floats and Aux.
type Backward struct{ *engine.Backward }

// NewRule wraps f for Op.SetRule. Make each rule once.
func NewRule(f func(Backward)) Rule { return func(b *engine.Backward) { f(Backward{b}) } }

// Grad returns the gradient of the result. It may be a broadcast or transposed view.
func (b Backward) Grad() *tensor.Tensor { return Wrap(b.Backward.Grad()) }

// Saved returns saved value i, or nil if it was nil or absent.
func (b Backward) Saved(i int) *tensor.Tensor { return Wrap(b.Backward.Saved(i)) }

// Set gives the gradient of input i, which may be nil for zero. It may have the shape to
// which the input was broadcast, and any float dtype. An unwanted one is ignored.
func (b Backward) Set(i int, g *tensor.Tensor) { b.Backward.Set(i, Handle(g)) }

// Map applies any row of devices.Ops to tensors, with broadcasting and promotion.
func Map(code devices.Op, ts ...*tensor.Tensor) *tensor.Tensor {
	var operands [3]engine.Operand
	for i, t := range ts {
		operands[i] = engine.Of(Handle(t))
	}
	return Wrap(engine.Map(code.String(), code, operands[:len(ts)]...))
}

// Replace makes t share src's buffer, and take its dtype and device. The shapes must be
// equal. The owner of t stays, and tapes go on watching it. Replace allocates nothing,
// ignores interrupts, and is not recorded.
func Replace(op string, t, src *tensor.Tensor) { engine.Replace(op, Handle(t), Handle(src)) }

// Unrecorded runs f with no tape recording what the calling goroutine does.
func Unrecorded(f func()) { engine.Unrecorded(f) }

// Tracked reports whether a tape is following t.
func Tracked(t *tensor.Tensor) bool { return Handle(t).Tracked() }

// Frozen returns the mark that SetFrozen left.
func Frozen(t *tensor.Tensor) bool { return Handle(t).Frozen() }

// SetFrozen marks t for optimizers to leave alone. Results do not inherit the mark.
func SetFrozen(t *tensor.Tensor, frozen bool) { Handle(t).SetFrozen(frozen) }
