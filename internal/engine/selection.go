package engine

import "github.com/gradbook/gradbook/devices"

// A Selection is an operation that picks elements of its first input, perhaps by indices. Its
// gradient touches only those, so a loop of them must not cost a whole tensor each time.
type Selection interface {
	// Pick applies it to t. The indices may be nil.
	Pick(t, indices *Tensor) *Tensor
	// AddBack adds g to the picked places of total, which is dense.
	AddBack(c *Call, d devices.Device, total, g, indices *Value) error
}

// A part is the gradient of a selection, on its way into a total.
type part struct {
	Selection
	grad, indices *Tensor
}

// SetPart gives g as the gradient of what s picked from input i. The pass keeps s, and adds up
// all the parts of a total in one operation.
func (b Backward[T]) SetPart(i int, s Selection, g, indices *T) {
	if rt.detectNaN.Load() {
		b.checkNaN(Convert[Tensor](g))
	}
	next := part{Selection: s, grad: b.adopt(Convert[Tensor](g))}
	if indices != nil {
		next.indices = b.adopt(Convert[Tensor](indices))
	}
	to := b.totalOf(i)
	to.parts = append(to.parts, next)
}

// assemble adds the parts of a total to it.
func (p *pass) assemble(index int) {
	to := &p.totals[index]
	op, inputs := assembly{meta: *to.meta}, make([]*Tensor, 0, 2*len(to.parts))
	for _, part := range to.parts {
		op.selections, inputs = append(op.selections, part.Selection), append(inputs, part.grad, part.indices)
	}
	to.parts = nil
	defer release(inputs)
	p.accumulate(gradient{index, Run(p.name, op, inputs...)})
}

// An assembly takes a gradient and indices for each selection, and gives their sum in place.
type assembly struct {
	meta       Meta
	selections []Selection
}

func (*assembly) MayOmit(i int) bool { return i%2 == 1 }

func (op *assembly) Shape(c *Call) { c.Result(op.meta.Dev, op.meta.DType, op.meta.Dims()...) }

func (op *assembly) Kernel(c *Call, d devices.Device) error {
	total := c.Out(0)
	c.CopyTo(total.Dev, total.View, devices.Scalar(0))
	for i, s := range op.selections {
		c.Check(s.AddBack(c, d, total, c.In(2*i), c.In(2*i+1)))
	}
	return nil
}

func (op *assembly) Save(c *Call) {
	for i := range op.selections {
		c.saved = append(c.saved, 2*i+1)
	}
}

func (op *assembly) Gradient(b Backward[Tensor]) {
	g := b.Grad(0)
	if len(op.selections) > 1 {
		g = Copied(b.Name(), g) // once, and not for each window on it
	}
	for i, s := range op.selections {
		if b.Needs(2 * i) {
			b.Set(2*i, s.Pick(g, b.In(2*i+1)))
		}
	}
}
