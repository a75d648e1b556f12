package nn

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// Attention is scaled dot-product attention: softmax(q kᵀ / √width) v. It maps queries
// [..., n, width], keys [..., m, width] and values [..., m, e] to [..., n, e]. The leading
// axes, usually batch and heads, broadcast. It takes the options Causal, CausalFrom, Mask,
// Scale and DropoutRate.
func Attention(q, k, v *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "Attention"
	o := accept(op, opts, "Causal", "CausalFrom", "Mask", "Scale", "DropoutRate")
	a := newAttention(o, false, o.number("DropoutRate", 0))
	if m := ext.Describe(op, q); m.Rank > 0 {
		a.Scale = o.number("Scale", defaultScale(m.Shape[m.Rank-1]))
	}
	return a.run(q, k, v)
}

func defaultScale(width int) float64 { return 1 / math.Sqrt(float64(max(width, 1))) }

// An attention is the settings of one call.
type attention struct {
	devices.AttentionParams
	mask     *tensor.Tensor
	dropout  float64
	position int  // of the first query among the keys, if placed
	placed   bool // by CausalFrom
	ownAxes  int  // leading axes that the layer added, which the user cannot take for a batch
}

func newAttention(o options, causal bool, dropout float64) attention {
	a := attention{mask: o.tensor("Mask"), dropout: dropout, position: o.whole("CausalFrom", 0), placed: o.has("CausalFrom")}
	a.Causal = causal || a.placed || o.has("Causal")
	return a
}

func (a attention) run(q, k, v *tensor.Tensor) *tensor.Tensor {
	batch := a.check(q, k, v)
	a.warnOfTraps(&batch, q.Dim(-2), k.Dim(-2))
	if a.position > 0 {
		return tensor.Scoped(func() *tensor.Tensor { return a.masking(q, k).attend(q, k, v, &batch) })
	}
	return a.attend(q, k, v, &batch)
}

func (a attention) attend(q, k, v *tensor.Tensor, batch *ext.Meta) *tensor.Tensor {
	if a.dropout == 0 && (a.mask == nil || a.mask.DType() == tensor.Bool) {
		if y := a.fused(spread(q, batch), spread(k, batch), spread(v, batch)); y != nil {
			return y
		}
	}
	return tensor.Scoped(func() *tensor.Tensor { return a.composed(q, k, v) })
}

// warnOfTraps speaks up where the call is valid, and likely not what was meant.
func (a attention) warnOfTraps(batch *ext.Meta, queries, keys int) {
	if a.Causal && !a.placed && queries > 0 && queries < keys {
		warnOnce("Attention: Causal puts the first query at the first key, so of %d keys the last %d are never seen; "+
			"for queries that follow a cache use nn.CausalFrom(%d), or nn.CausalFrom(0) if this is meant", keys, keys-queries, keys-queries)
	}
	if a.mask != nil && a.mask.Rank() == 2 && batch.Rank > a.ownAxes && queries > 1 && a.mask.Dim(0) == queries && batch.Shape[0] == queries {
		perItem := append(append([]int{queries}, slices.Repeat([]int{1}, batch.Rank)...), a.mask.Dim(1))
		perQuery := append(slices.Repeat([]int{1}, batch.Rank), a.mask.Shape()...)
		warnOnce("Attention: the mask of shape %v is taken as [queries keys], but fits [batch keys] too; "+
			"reshape it to %v if it marks padding, or to %v if it is meant so", a.mask.Shape(), perItem, perQuery)
	}
}

// masking returns a with its causal order as a part of its mask.
func (a attention) masking(q, k *tensor.Tensor) attention {
	a.Causal = false
	if a.position >= k.Dim(-2)-1 { // as in decoding, nothing lies ahead
		return a
	}
	return a.within(a.past(q, k))
}

// within returns a with a mask that hides, too, what is not allowed.
func (a attention) within(allowed *tensor.Tensor) attention {
	switch {
	case a.mask == nil:
		a.mask = allowed
	case a.mask.DType() == tensor.Bool:
		a.mask = a.mask.And(allowed)
	default:
		a.mask = tensor.Where(allowed, a.mask, math.Inf(-1))
	}
	return a
}

// past returns [queries, keys], true where the key does not lie ahead.
func (a attention) past(q, k *tensor.Tensor) *tensor.Tensor {
	return tensor.Arange(q.Dim(-2)).To(q.Device()).Add(a.position).Unsqueeze(1).Ge(tensor.Arange(k.Dim(-2)).To(q.Device()))
}

// check returns the shape to which the leading axes broadcast.
func (a attention) check(q, k, v *tensor.Tensor) (batch ext.Meta) {
	const op = "Attention"
	qm, km, vm := floats(op, "the queries", q), floats(op, "the keys", k), floats(op, "the values", v)
	if qm.DType != km.DType || qm.DType != vm.DType {
		ext.Fail(op, tensor.ErrDType, "the queries, keys and values are %v, %v and %v; convert them to one dtype with As", qm.DType, km.DType, vm.DType)
	}
	if qm.Dev != km.Dev || qm.Dev != vm.Dev {
		ext.Fail(op, tensor.ErrDevice, "the queries, keys and values are on %s, %s and %s; move them with To", qm.Dev.Name, km.Dev.Name, vm.Dev.Name)
	}
	if min(qm.Rank, km.Rank, vm.Rank) < 2 || qm.Shape[qm.Rank-1] != km.Shape[km.Rank-1] || km.Shape[km.Rank-2] != vm.Shape[vm.Rank-2] ||
		!batch.Broadcast(qm.Shape[:qm.Rank-2]) || !batch.Broadcast(km.Shape[:km.Rank-2]) || !batch.Broadcast(vm.Shape[:vm.Rank-2]) {
		failShape(op, "the queries, keys and values have shapes %v, %v and %v; they must be [... n width], [... m width] and [... m e]", q.Shape(), k.Shape(), v.Shape())
	}
	if a.mask != nil {
		scores := batch
		checkBroadcasts(op, "the mask", a.mask, append(scores.Dims(), q.Dim(-2), k.Dim(-2)))
		if d := a.mask.DType(); d != tensor.Bool && !d.IsFloat() {
			ext.Fail(op, tensor.ErrDType, "the mask must be bool, or floats to add to the scores, not %v; compare it, as in mask.Ne(0)", d)
		}
		if a.mask.Device() != qm.Dev.Name {
			ext.Fail(op, tensor.ErrDevice, "the queries are on %s and the mask is on %s; move it with To", qm.Dev.Name, a.mask.Device())
		}
	}
	return batch
}

// spread gives t the leading axes of batch.
func spread(t *tensor.Tensor, batch *ext.Meta) *tensor.Tensor {
	m := ext.Describe("Attention", t)
	if slices.Equal(m.Shape[:m.Rank-2], batch.Dims()) {
		return t
	}
	return t.BroadcastTo(slices.Concat(batch.Dims(), m.Shape[m.Rank-2:m.Rank])...)
}

func (a attention) composed(q, k, v *tensor.Tensor) *tensor.Tensor {
	never := math.Inf(-1)
	scores := widened(q).Mul(a.Scale).MatMul(widened(k).Transpose(-1, -2))
	switch {
	case a.mask == nil:
	case a.mask.DType() == tensor.Bool:
		scores = tensor.Where(a.mask, scores, never)
	default:
		scores = scores.Add(a.mask.As(scores.DType()))
	}
	if a.Causal {
		scores = tensor.Where(a.past(q, k), scores, never)
	}
	return as(dropout(scores.Softmax(-1), a.dropout).MatMul(widened(v)), q.DType())
}

// newHeads allocates [..., length, width] in the memory order of like. Heads that were split
// from one vector are joined again by a view, with no copy.
func newHeads(op ext.Op, like *ext.Value, width int) *ext.Value {
	shape, last := like.Shape, like.Rank-1
	shape[last] = width
	if like.Rank < 3 || like.Strides[last-2] == 0 || like.Strides[last-2] >= like.Strides[last-1] {
		return op.New(like.Dev, like.DType, shape[:like.Rank]...)
	}
	shape[last-2], shape[last-1] = shape[last-1], shape[last-2]
	v := op.New(like.Dev, like.DType, shape[:like.Rank]...)
	v.View = v.Transposed(last-2, last-1)
	return v
}

func (a attention) fused(queries, keys, values *tensor.Tensor) *tensor.Tensor {
	op := ext.Begin("Attention")
	defer op.End()
	q, k, v := op.In(queries), op.In(keys), op.In(values)
	attender, ok := kernel[devices.Attender](q.Dev)
	if !ok {
		return nil
	}
	var mask *ext.Value
	var allowed devices.View
	if a.mask != nil {
		mask = op.Const(a.mask)
		allowed = mask.View
	}
	y, saved := newHeads(op, q, v.Shape[v.Rank-1]), op.New(q.Dev, q.DType.Arithmetic(), q.Shape[:q.Rank-1]...)
	if !op.Fused(attender.Attention(y.View, saved.View, q.View, k.View, v.View, allowed, a.AttentionParams)) {
		return nil
	}
	op.Save(q, k, v, mask, y, saved)
	op.SaveFloats(a.Scale, oneIf(a.Causal))
	op.SetRule(attentionRule)
	return op.Return(y)
}

var attentionRule = ext.NewRule(func(b ext.Backward) {
	scale, causal := b.Floats()
	a := attention{AttentionParams: devices.AttentionParams{Scale: scale, Causal: causal == 1}}
	if b.Recording() || !a.fusedGradient(b) {
		a.mask = b.Saved(3)
		recompose(b, func(in []*tensor.Tensor) *tensor.Tensor { return a.composed(in[0], in[1], in[2]) })
	}
})

func (a attention) fusedGradient(b ext.Backward) bool {
	op := beginGradient(b)
	defer op.End()
	g := op.Const(b.Grad())
	attender, ok := kernel[devices.Attender](g.Dev)
	if !ok {
		return false
	}
	var in [3]devices.View
	for i := range in {
		v := op.Const(b.Saved(i))
		in[i], op.grads[i] = v.View, newHeads(op.Op, v, v.Shape[v.Rank-1]) // the kernel fills all three
	}
	return op.finish(attender.AttentionGrad(op.grads[0].View, op.grads[1].View, op.grads[2].View,
		g.View, op.saved(4), op.saved(5), in[0], in[1], in[2], op.saved(3), a.AttentionParams))
}
