package autodiff

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

var backward = engine.Engine{Rules: map[string]engine.Rule{}, Conform: conform}

func init() {
	for _, table := range []map[string]func(ext.Backward){rules, elementwiseRules} {
		for name, rule := range table {
			backward.Rules[name] = ext.NewRule(rule)
		}
	}
}

// rules holds the gradient of each primitive that is not elementwise. All other operations
// are composed of these. The pass itself undoes broadcasting and conversion, in conform.
var rules = map[string]func(ext.Backward){
	"Clone":   func(b ext.Backward) { b.Set(0, b.Grad()) },
	"Reshape": func(b ext.Backward) { b.Set(0, b.Grad().Reshape(b.Input(0).Dims()...)) },
	"Permute": func(b ext.Backward) { b.Set(0, unpermute(b.Grad(), b.Ints())) },
	"Crop":    func(b ext.Backward) { b.SetWindow(0, ext.Handle(b.Grad())) },
	"Paste":   paste,
	"Concat":  func(b ext.Backward) { unjoin(b, false) },
	"Stack":   func(b ext.Backward) { unjoin(b, true) },

	"Sum":        func(b ext.Backward) { b.Set(0, unreduce(b, b.Grad())) },
	"Mean":       func(b ext.Backward) { b.Set(0, unreduce(b, b.Grad().Div(b.Input(0).Len()/max(b.Grad().Len(), 1)))) },
	"Max":        extreme,
	"Min":        extreme,
	"Prod":       prod,
	"CumSum":     func(b ext.Backward) { b.Set(0, b.Grad().Flip(b.Ints()[0]).CumSum(b.Ints()[0]).Flip(b.Ints()[0])) },
	"CumProd":    cumProd,
	"Softmax":    func(b ext.Backward) { softmax(b, false) },
	"LogSoftmax": func(b ext.Backward) { softmax(b, true) },

	"MatMul":     matMul,
	"Gather":     gather,
	"Scatter":    func(b ext.Backward) { scatter(b, false) },
	"ScatterAdd": func(b ext.Backward) { scatter(b, true) },
}

// conform sums g over the axes along which the input was broadcast, and converts it.
func conform(op string, h *engine.Tensor, input engine.Meta) *engine.Tensor {
	g := ext.Wrap(h)
	m, shape := ext.Describe(op, g), input.Dims()
	for len(shape) > m.Rank && shape[0] == 1 { // Assign and Set accept such a value
		shape = shape[1:]
	}
	if !engine.Broadcasts(shape, m.Dims()) {
		ext.Fail(op, tensor.ErrShape, "a gradient of shape %v does not fit an argument of shape %v", g.Shape(), engine.Dims(input.Dims()))
	}
	axes := make([]int, 0, devices.MaxRank)
	for axis, size := range m.Dims() {
		if own := axis + len(shape) - m.Rank; size != 1 && (own < 0 || shape[own] == 1) {
			axes = append(axes, axis)
		}
	}
	if len(axes) > 0 {
		g = g.Sum(axes...)
	}
	if now := ext.Describe(op, g); !slices.Equal(now.Dims(), input.Dims()) {
		g = g.Reshape(input.Dims()...)
	}
	if m.Dev != input.Dev && m.Dev.NoFloat64 {
		g = g.To(input.Dev.Name)
	}
	if m.DType != input.DType {
		g = g.As(tensor.DType(input.DType))
	}
	if m.Dev != input.Dev {
		g = g.To(input.Dev.Name)
	}
	return ext.Handle(g)
}

func unpermute(g *tensor.Tensor, axes []int) *tensor.Tensor {
	var back [devices.MaxRank]int
	for i, axis := range axes {
		back[axis] = i
	}
	return g.Permute(back[:len(axes)]...)
}

func paste(b ext.Backward) {
	g, window := ext.Handle(b.Grad()), b.Window()
	if b.Needs(0) {
		b.Set(0, ext.Wrap(engine.Paste("Paste", g, engine.Int(0), &window)))
	}
	if b.Needs(1) {
		b.Set(1, ext.Wrap(engine.Crop("Crop", g, &window)))
	}
}

// unjoin reads the axis, and then the size of each part.
func unjoin(b ext.Backward, stacked bool) {
	axis, lo := b.Ints()[0], 0
	for i, size := range b.Ints()[1:] {
		if b.Needs(i) && stacked {
			b.Set(i, b.Grad().Select(axis, i))
		} else if b.Needs(i) {
			b.Set(i, b.Grad().Slice(axis, lo, lo+size))
		}
		lo += size
	}
}

// A reduction saves the shape of its result as KeepDims would give it.

// unreduce stretches t, which is shaped like a reduction's result, over its input.
func unreduce(b ext.Backward, t *tensor.Tensor) *tensor.Tensor {
	if t.Rank() > 0 {
		t = t.Reshape(b.Ints()...)
	}
	return t.BroadcastTo(b.Input(0).Dims()...)
}

// reducedAxes returns the axes that shrank, and the others.
func reducedAxes(b ext.Backward) (reduced, others []int) {
	for axis, size := range b.Input(0).Dims() {
		if size != b.Ints()[axis] {
			reduced = append(reduced, axis)
		} else {
			others = append(others, axis)
		}
	}
	return reduced, others
}

// extreme shares the gradient among the elements that tie.
func extreme(b ext.Backward) {
	x, g := b.Saved(0), b.Grad().Reshape(b.Ints()...)
	won := x.Eq(b.Saved(1).Reshape(b.Ints()...)).Or(x.IsNaN())
	if axes, _ := reducedAxes(b); axes != nil {
		g = g.Div(won.Sum(append(axes, tensor.KeepDims)...))
	}
	b.Set(0, tensor.Where(won, g, 0))
}

// prod multiplies what lies before and after each element. Dividing would fail at zero.
func prod(b ext.Backward) {
	x, g := b.Saved(0), unreduce(b, b.Grad())
	reduced, others := reducedAxes(b)
	if reduced == nil || x.Len() == 0 {
		b.Set(0, g)
		return
	}
	order := append(others, reduced...)
	x = x.Permute(order...)
	rows := x.Flatten(len(others))
	before := shift(rows, -1, 1, 1).CumProd(-1)
	after := shift(rows.Flip(-1), -1, 1, 1).CumProd(-1).Flip(-1)
	b.Set(0, g.Mul(unpermute(before.Mul(after).Reshape(x.Shape()...), order)))
}

// shift moves t along an axis, and fills the places that it leaves.
func shift(t *tensor.Tensor, axis, by int, fill float64) *tensor.Tensor {
	if by > 0 {
		return t.Slice(axis, 0, -by).Pad(axis, by, 0, fill)
	}
	return t.Slice(axis, -by, tensor.End).Pad(axis, 0, -by, fill)
}

// cumProd needs s[i] = g[i] + x[i+1]*s[i+1], which it gets by doubling the reach of each
// step. The gradient is then s times the product of what lies before.
func cumProd(b ext.Backward) {
	x, s, axis := b.Saved(0), b.Grad(), b.Ints()[0]
	if x.Rank() == 0 || x.Len() == 0 {
		b.Set(0, s)
		return
	}
	factor := shift(x, axis, -1, 0)
	for reach := 1; reach < x.Dim(axis); reach *= 2 {
		s = s.Add(factor.Mul(shift(s, axis, -reach, 0)))
		factor = factor.Mul(shift(factor, axis, -reach, 0))
	}
	b.Set(0, s.Mul(shift(b.Saved(1), axis, 1, 1)))
}

func softmax(b ext.Backward, log bool) {
	g, y, axis := b.Grad(), b.Saved(0), b.Ints()[0]
	if !b.Recording() {
		if dx := fusedSoftmaxGrad(g, y, axis, log); dx != nil {
			b.Set(0, dx)
			return
		}
	}
	if log {
		b.Set(0, g.Sub(y.Exp().Mul(g.Sum(axis, tensor.KeepDims))))
	} else {
		b.Set(0, g.Sub(g.Mul(y).Sum(axis, tensor.KeepDims)).Mul(y))
	}
}

func fusedSoftmaxGrad(grad, result *tensor.Tensor, axis int, log bool) *tensor.Tensor {
	op := ext.Begin("SoftmaxGrad")
	defer op.End()
	g, y := op.Const(grad), op.Const(result)
	dx, last := op.New(y.Dev, y.DType, y.Dims()...), y.Rank-1
	// The forward pass was fused, or this rule would not have been recorded.
	dev := y.Dev.Backend.(devices.Softmaxer)
	if !op.Fused(dev.SoftmaxGrad(dx.Transposed(axis, last), g.Transposed(axis, last), y.Transposed(axis, last), log)) {
		return nil
	}
	return op.Return(dx)
}

// matMul reads the ranks of the operands, and whether the right one is transposed.
func matMul(b ext.Backward) {
	g, leftRank, rightRank := b.Grad(), b.Ints()[0], b.Ints()[1]
	if rightRank == 1 {
		g = g.Unsqueeze(-1)
	}
	if leftRank == 1 {
		g = g.Unsqueeze(-2)
	}
	if b.Needs(0) {
		right := b.Saved(1)
		if rightRank == 1 {
			right = right.Unsqueeze(1)
		}
		b.Set(0, g.MatMul(right.T()))
	}
	if !b.Needs(1) {
		return
	}
	left := b.Saved(0)
	switch {
	case leftRank == 1:
		left = left.Unsqueeze(0)
	case leftRank > 2 && rightRank <= 2: // one product sums over the whole batch
		left, g = left.Flatten(0, -2), g.Flatten(0, -2)
	}
	switch {
	case rightRank == 1:
		b.Set(1, g.T().MatMul(left))
	case b.Ints()[2] == 1:
		b.Set(1, g.T().MatMul(left).T())
	default:
		b.Set(1, left.T().MatMul(g))
	}
}

func gather(b ext.Backward) {
	index := b.Saved(0)
	zeros := ext.Wrap(engine.Spread("Zeros", b.Input(0), 0))
	b.Set(0, zeros.ScatterAdd(b.Ints()[0], index, b.Grad().Reshape(index.Shape()...)))
}

func scatter(b ext.Backward, added bool) {
	g, index, axis := b.Grad(), b.Saved(0), b.Ints()[0]
	if added {
		b.Set(0, g)
	} else if b.Needs(0) {
		b.Set(0, g.Scatter(axis, index, 0))
	}
	if b.Needs(1) {
		b.Set(1, g.Gather(axis, index))
	}
}
