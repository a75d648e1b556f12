package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// Linear is a fully connected layer: x times the transpose of Weight, plus Bias.
type Linear struct {
	Weight *tensor.Tensor // [out, in]
	Bias   *tensor.Tensor // [out], or nil
}

// NewLinear returns a layer from in features to out. Its weights and biases are uniform
// within ±1/√in. It takes the option NoBias.
func NewLinear(in, out int, opts ...Option) *Linear {
	const op = "NewLinear"
	o := accept(op, opts, "NoBias")
	checkPositive(op, "the number of inputs", in)
	checkPositive(op, "the number of outputs", out)
	return &Linear{Weight: fanInUniform(in, out, in), Bias: newBias(o, in, out)}
}

// Forward maps [..., in] to [..., out].
func (l *Linear) Forward(x *tensor.Tensor) *tensor.Tensor {
	return linear("Linear", x, l.Weight, l.Bias)
}

// String gives the layer's sizes.
func (l *Linear) String() string {
	return fmt.Sprintf("Linear(%d, %d%s)", side(l.Weight, 1), side(l.Weight, 0), note(l.Bias == nil, "no bias"))
}

func linear(name string, x, weight, bias *tensor.Tensor) *tensor.Tensor {
	xm, wm := operands(name, x, weight)
	if wm.Rank != 2 {
		failShape(name, "the weight must be [out in], and has shape %v", weight.Shape())
	}
	if xm.Rank == 0 || xm.Shape[xm.Rank-1] != wm.Shape[1] {
		failShape(name, "the input has shape %v, but the weight %v takes a last axis of size %d", x.Shape(), weight.Shape(), wm.Shape[1])
	}
	checkVector(name, "the bias", bias, x, wm.Shape[0])
	if !fusing {
		return composedLinear(x, weight, bias)
	}

	op := ext.Begin(name)
	defer op.End()
	in, w, b := op.In(x), op.In(weight), op.Optional(bias)
	xm.Shape[xm.Rank-1] = wm.Shape[0]
	y := op.New(xm.Dev, xm.DType, xm.Dims()...)
	dst, src, wT := asRows(op, y), asRows(op, in), w.Transposed(0, 1)
	k, ok := kernel[devices.BiasMatMuler](y.Dev)
	if !ok || bias == nil || !op.Fused(k.MatMulBias(dst, src, wT, b.View)) {
		op.Check(y.Dev.Backend.MatMul(dst, src, wT))
		if bias != nil {
			op.Check(y.Dev.Backend.Map(devices.Add, y.DType, dst, dst, b.View, devices.View{}))
		}
	}
	op.Save(in.If(w.Tracked()), w.If(in.Tracked()))
	op.SetRule(linearRule)
	return op.Return(y)
}

func composedLinear(x, weight, bias *tensor.Tensor) *tensor.Tensor {
	y := x.MatMul(weight.T())
	if bias != nil {
		y = y.Add(bias)
	}
	return y
}

// asRows views [..., n] as one matrix, so that a batch is one product.
func asRows(op ext.Op, v *ext.Value) devices.View {
	if v.Rank == 2 {
		return v.View
	}
	v = op.Dense(v)
	matrix := devices.Dense(v.Mem, v.DType, product(v.Shape[:v.Rank-1]), v.Shape[v.Rank-1])
	matrix.Offset = v.Offset
	return matrix
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// rows is asRows as a tensor operation.
func rows(t *tensor.Tensor) *tensor.Tensor {
	shape := t.Shape()
	last := len(shape) - 1
	return t.Reshape(product(shape[:last]), shape[last])
}

var linearRule = ext.NewRule(func(b ext.Backward) {
	if b.Recording() {
		if b.Needs(0) {
			b.Set(0, b.Grad().MatMul(b.Saved(1)))
		}
		if b.Needs(1) {
			b.Set(1, rows(b.Grad()).T().MatMul(rows(b.Saved(0))))
		}
		b.Set(2, b.Grad())
		return
	}
	op := beginGradient(b)
	defer op.End()
	g := op.Const(b.Grad())
	dy, dev := asRows(op.Op, g), g.Dev.Backend
	if dbias := op.wanted(2); b.Needs(2) {
		op.Check(dev.Reduce(devices.Sum, devices.Dense(dbias.Mem, dbias.DType, 1, dbias.Shape[0]), dy))
	}
	if dweight := op.wanted(1); b.Needs(1) {
		op.Check(dev.MatMul(dweight, dy.Transposed(0, 1), asRows(op.Op, op.Const(b.Saved(0)))))
	}
	if op.wanted(0); b.Needs(0) {
		op.Check(dev.MatMul(asRows(op.Op, op.grads[0]), dy, op.saved(1)))
	}
	op.finish(nil)
})
