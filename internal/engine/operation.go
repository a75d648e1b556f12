package engine

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
)

// An Operation is a struct whose fields are its parameters, and whose methods define it:
//
//	type scaling struct{ By float64 }
//
//	func (s *scaling) Shape(c *engine.Call) { x := c.In(0); c.Result(x.Dev, x.DType, x.Dims()...) }
//
//	func (s *scaling) Kernel(c *engine.Call, d devices.Device) error {
//		k, ok := d.(devices.Scaler)
//		if !ok {
//			return devices.ErrDeclined
//		}
//		return k.Scale(c.Out(0).View, c.In(0).View, s.By)
//	}
//
//	func (s *scaling) Gradient(b engine.Backward[tensor.Tensor]) { b.Set(0, b.Grad(0).Mul(s.By)) }
//
//	func (s *scaling) Composed(in []*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{in[0].Mul(s.By)} }
//
//	y := engine.Run("Scale", scaling{2}, x)
//
// Only Shape is required. The other methods are those of the interfaces below. A tape keeps
// the struct, so it must hold no tensor, and only Shape may change it.
type Operation interface {
	// Shape checks the inputs, which may have no memory yet, and declares the results.
	Shape(c *Call)
}

// A Computer fills its results on d, the device of the first. If it returns
// devices.ErrDeclined, its composed form does the work. A view needs no kernel.
type Computer interface {
	Kernel(c *Call, d devices.Device) error
}

// A Composer can do its work in other operations, which run in a Scope.
type Composer[T Handle] interface {
	Composed(in []*T) (results []*T)
}

// A Saver names the inputs and results that its gradient reads. It is asked only under a tape.
type Saver interface {
	Save(c *Call)
}

// A Differentiable gives the gradients of its inputs, in operations that have gradients
// themselves. Any other operation saves all its inputs, and its composed form is differentiated.
type Differentiable[T Handle] interface {
	Gradient(b Backward[T])
}

// A GradientComputer has a kernel for its gradients, which serves when no tape is recording
// the backward pass. It may return devices.ErrDeclined.
type GradientComputer interface {
	GradientKernel(c GradientCall, d devices.Device) error
}

// An Optional has inputs that may be nil. Their Values are then absent.
type Optional interface {
	MayOmit(input int) bool
}

// A Caster has its inputs converted under Autocast.
type Caster interface {
	Cast() Casting
}

// A Stepper is one row of devices.Ops, applied to all its inputs. It may wait, to be fused.
type Stepper interface {
	// Step returns the row, and the dtype in which it computes.
	Step() (row devices.Op, compute devices.DType)
}

// A Folder reduces its one input, and so can end a fused chain.
type Folder interface {
	// Fold returns the reduction, and the result as devices.Device.Reduce takes it.
	Fold(c *Call) (how devices.Reduction, dst devices.View)
}

// An instance is the heap's copy of an operation, with its optional methods looked up. They
// are recycled by type, so that a call makes no garbage.
type instance struct {
	op       Operation
	computer Computer
	saver    Saver
	reverse  GradientComputer
	optional Optional
	caster   Caster
	stepper  Stepper
	folder   Folder
	gradient func(*pass)
	compose  func([]*Tensor) []*Tensor

	users int // a call, a record and backward passes; under the lock once it is recorded
	zero  func()
	home  *sync.Pool
}

// definedBy is the constraint on a pointer to an operation's struct.
type definedBy[O any] interface {
	*O
	Operation
}

func instantiate[T Handle, O any, P definedBy[O]](op *O) *instance {
	kind := reflect.TypeFor[P]()
	home, ok := rt.kinds.Load(kind)
	if !ok {
		home, _ = rt.kinds.LoadOrStore(kind, new(sync.Pool))
	}
	pool := home.(*sync.Pool)
	in, _ := pool.Get().(*instance)
	if in == nil {
		in = newInstance[T, O, P](pool)
	}
	*in.op.(P), in.users = *op, 1
	return in
}

func newInstance[T Handle, O any, P definedBy[O]](home *sync.Pool) *instance {
	op := new(O)
	in := &instance{op: P(op), home: home, zero: func() { var zero O; *op = zero }}
	in.computer, _ = in.op.(Computer)
	in.saver, _ = in.op.(Saver)
	in.reverse, _ = in.op.(GradientComputer)
	in.optional, _ = in.op.(Optional)
	in.caster, _ = in.op.(Caster)
	in.stepper, _ = in.op.(Stepper)
	in.folder, _ = in.op.(Folder)
	if d, ok := in.op.(Differentiable[T]); ok {
		in.gradient = func(p *pass) { d.Gradient(Backward[T]{p}) }
	}
	if c, ok := in.op.(Composer[T]); ok {
		in.compose = func(ts []*Tensor) []*Tensor { return convertAll[Tensor](c.Composed(convertAll[T](ts))) }
	}
	return in
}

// convertAll is Convert for a slice, which the result shares.
func convertAll[To, From Handle](ts []*From) []*To { return *(*[]*To)(unsafe.Pointer(&ts)) }

// unref needs the lock.
func (in *instance) unref() {
	if in.users--; in.users == 0 {
		in.zero()
		in.home.Put(in)
	}
}
