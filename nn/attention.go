package nn

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Attention is scaled dot-product attention: softmax(q kᵀ / √width) v. It maps queries
// [..., n, width], keys [..., m, width] and values [..., m, e] to [..., n, e]. The leading
// axes, usually batch and heads, broadcast. It takes the options Causal, CausalFrom, Mask,
// Lengths, Scale and DropoutRate.
func Attention(q, k, v *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "Attention"
	o := accept(op, opts, "Causal", "CausalFrom", "Mask", "Lengths", "Scale", "DropoutRate")
	if o.has("Lengths") {
		o = o.maskingPadding(op, k, engine.Describe(op, k).Rank)
		defer o.tensor("Mask").Release()
	}
	a := newAttention(o, false, o.number("DropoutRate", 0))
	if m := engine.Describe(op, q); m.Rank > 0 {
		a.Scale = o.number("Scale", defaultScale(m.Shape[m.Rank-1]))
	}
	return a.run(q, k, v)
}

func defaultScale(width int) float64 { return 1 / math.Sqrt(float64(max(width, 1))) }

// An attention is the settings of one call.
type attention struct {
	devices.AttentionParams
	mask    *tensor.Tensor
	dropout float64
	placed  bool // by CausalFrom
	ownAxes int  // leading axes that the layer added, which the user cannot take for a batch
}

func newAttention(o options, causal bool, dropout float64) attention {
	a := attention{mask: o.tensor("Mask"), dropout: dropout, placed: o.has("CausalFrom")}
	a.Causal, a.Position = causal || a.placed || o.has("Causal"), o.whole("CausalFrom", 0)
	return a
}

func (a attention) run(q, k, v *tensor.Tensor) *tensor.Tensor {
	batch := a.check(q, k, v)
	a.warnOfTraps(&batch, q.Dim(-2), k.Dim(-2))
	if a.Position > 0 && a.Position >= k.Dim(-2)-1 { // as in decoding, nothing lies ahead
		a.Causal, a.Position = false, 0
	}
	return engine.Run("Attention", attending{a.AttentionParams, a.dropout}, spread(q, &batch), spread(k, &batch), spread(v, &batch), a.mask)
}

// warnOfTraps speaks up where the call is valid, and likely not what was meant.
func (a attention) warnOfTraps(batch *engine.Meta, queries, keys int) {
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

// past returns [queries, keys], true where the key does not lie ahead.
func (a attention) past(q, k *tensor.Tensor) *tensor.Tensor {
	return tensor.Arange(q.Dim(-2)).To(q.Device()).Add(a.Position).Unsqueeze(1).Ge(tensor.Arange(k.Dim(-2)).To(q.Device()))
}

// check returns the shape to which the leading axes broadcast.
func (a attention) check(q, k, v *tensor.Tensor) (batch engine.Meta) {
	const op = "Attention"
	qm, km, vm := floats(op, "the queries", q), floats(op, "the keys", k), floats(op, "the values", v)
	if !meet(qm.DType, km.DType) || !meet(qm.DType, vm.DType) {
		engine.Fail(op, tensor.ErrDType, "the queries, keys and values are %v, %v and %v; convert them to one dtype with As", qm.DType, km.DType, vm.DType)
	}
	if qm.Dev != km.Dev || qm.Dev != vm.Dev {
		engine.Fail(op, tensor.ErrDevice, "the queries, keys and values are on %s, %s and %s; move them with To", qm.Dev.Name, km.Dev.Name, vm.Dev.Name)
	}
	if min(qm.Rank, km.Rank, vm.Rank) < 2 || qm.Shape[qm.Rank-1] != km.Shape[km.Rank-1] || km.Shape[km.Rank-2] != vm.Shape[vm.Rank-2] ||
		!batch.Broadcast(qm.Shape[:qm.Rank-2]) || !batch.Broadcast(km.Shape[:km.Rank-2]) || !batch.Broadcast(vm.Shape[:vm.Rank-2]) {
		failShape(op, "the queries, keys and values have shapes %v, %v and %v; they must be [... n width], [... m width] and [... m e]", q.Shape(), k.Shape(), v.Shape())
	}
	if a.mask != nil {
		scores := batch
		checkBroadcasts(op, "the mask", a.mask, append(scores.Dims(), q.Dim(-2), k.Dim(-2)))
		if d := a.mask.DType(); d != tensor.Bool && !d.IsFloat() {
			engine.Fail(op, tensor.ErrDType, "the mask must be bool, or floats to add to the scores, not %v; compare it, as in mask.Ne(0)", d)
		}
		if a.mask.Device() != qm.Dev.Name {
			engine.Fail(op, tensor.ErrDevice, "the queries are on %s and the mask is on %s; move it with To", qm.Dev.Name, a.mask.Device())
		}
	}
	return batch
}

// spread gives t the leading axes of batch.
func spread(t *tensor.Tensor, batch *engine.Meta) *tensor.Tensor {
	m := engine.Describe("Attention", t)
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

// heads makes [..., length, width] in the memory order of like. Heads that were split
// from one vector are joined again by a view, with no copy.
func heads(like *engine.Value, width int, dense func(*engine.Device, devices.DType, ...int) *engine.Value) *engine.Value {
	shape, last := like.Shape, like.Rank-1
	shape[last] = width
	if like.Rank < 3 || like.Strides[last-2] == 0 || like.Strides[last-2] >= like.Strides[last-1] {
		return dense(like.Dev, like.DType, shape[:like.Rank]...)
	}
	shape[last-2], shape[last-1] = shape[last-1], shape[last-2]
	v := dense(like.Dev, like.DType, shape[:like.Rank]...)
	v.View = v.Transposed(last-2, last-1)
	return v
}

// An attending takes queries, keys and values with equal leading axes, and a mask or nil.
// It also finds each query's log-sum-exp, for the gradient.
type attending struct {
	devices.AttentionParams
	Dropout float64
}

func (*attending) Cast() engine.Casting { return engine.Narrowed }
func (*attending) MayOmit(i int) bool   { return i == 3 }

func (*attending) Shape(c *engine.Call) {
	q, v := c.In(0), c.In(2)
	heads(q, v.Shape[v.Rank-1], c.Result)
	c.Extra(q.Dev, q.DType.Arithmetic(), q.Shape[:q.Rank-1]...)
}

func (a *attending) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Attender)
	if !ok || a.Dropout != 0 || c.In(3).DType != devices.Bool {
		return devices.ErrDeclined
	}
	return k.Attention(c.Out(0).View, c.Out(1).View, c.In(0).View, c.In(1).View, c.In(2).View, c.In(3).View, a.AttentionParams)
}

func (a *attending) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	return only(attention{AttentionParams: a.AttentionParams, mask: in[3], dropout: a.Dropout}.composed(in[0], in[1], in[2]))
}

func (*attending) Save(c *engine.Call) { c.Save(c.Out(0), c.Out(1)) }

func (a *attending) GradientKernel(c engine.GradientCall, d devices.Device) error {
	var grads [3]devices.View
	for i := range grads { // the kernel fills all three
		v := c.In(i)
		grads[i] = c.Set(i, heads(v, v.Shape[v.Rank-1], c.New)).View
	}
	return d.(devices.Attender).AttentionGrad(grads[0], grads[1], grads[2], c.Grad(0).View, c.Out(0).View, c.Out(1).View,
		c.In(0).View, c.In(1).View, c.In(2).View, c.In(3).View, a.AttentionParams)
}
