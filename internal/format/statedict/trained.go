package statedict

import "github.com/gradbook/gradbook/tensor"

// Trained heads what an optimizer remembers of one parameter. It tells a checkpoint whose
// state lies beside it.
type Trained struct {
	Param *tensor.Tensor `nn:"-"`
	// Master is a 16-bit Param in Float32, where small updates add up. It counts only
	// where it still rounds to Param, so whatever else changes Param need not know of it.
	Master *tensor.Tensor
}

// Settle makes or drops Master, as the present dtype of Param requires.
func (t *Trained) Settle() {
	switch d := t.Param.DType(); {
	case d != tensor.Float16 && d != tensor.BFloat16:
		t.Master = nil
	case t.Master == nil:
		t.Master = tensor.Scoped(func() *tensor.Tensor { return t.Param.Detach().As(tensor.Float32) }).Keep()
	}
}

// InOptimizer reports whether the place is a part of an optimizer.
func (p *Place) InOptimizer() bool {
	for p != nil && !IsOptimizer(p.Value) {
		p = p.Parent
	}
	return p != nil
}
