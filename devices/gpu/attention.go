package gpu

import "github.com/gradbook/gradbook/devices"

// A tile of Float64 scores does not fit in a group's shared memory.
var (
	attentionKernels    = newFamily[attentionArgs]("attention", narrowFloats...)
	attentionDQKernels  = newFamily[attentionArgs]("attention_dq", narrowFloats...)
	attentionDKVKernels = newFamily[attentionArgs]("attention_dkv", narrowFloats...)
)

// A sight says which keys each query may look at.
type sight struct {
	pairs          matrix // queries by keys, with the mask's strides
	causal, masked int
}

type attentionArgs struct {
	inputs, outputs, grads loop // q, k, v and mask; out and dout; dq, dk and dv
	q, k, v, out           matrix
	dq, dk, dv, dout       matrix
	sight                  sight
	tileRows, tileCols     divisor
	scale                  number
	savedAt                int
}

func planAttention(out, dout, saved, q, k, v, mask *devices.View, p devices.AttentionParams) (args attentionArgs, ok bool) {
	axes := q.Rank - 2
	args = attentionArgs{
		inputs: rowMajor(q, axes, q, k, v, mask), outputs: rowMajor(q, axes, out, dout),
		q: matrixOf(q), k: matrixOf(k), v: matrixOf(v), out: matrixOf(out),
		scale: floatNumber(p.Scale, q.DType), savedAt: saved.Offset,
	}
	pairs := matrix{args.q.rows, args.k.rows, mask.StrideAlong(axes, q.Rank), mask.StrideAlong(axes+1, q.Rank)}
	args.sight = sight{pairs, flag(p.Causal), flag(!mask.Absent())}
	return args, q.DType != devices.Float64 && args.q.cols > 0 && args.v.cols > 0
}

// tiles gives a group to each tile of each batch's result, and returns their number.
func (a *attentionArgs) tiles(rows, cols int) int {
	a.tileRows, a.tileCols = by(ceilDiv(rows, tile)), by(ceilDiv(cols, tile))
	return a.inputs.count * a.tileRows.size * a.tileCols.size
}

// Attention computes scaled dot-product attention.
func (d *Device) Attention(out, saved, q, k, v, mask devices.View, p devices.AttentionParams) (err error) {
	args, ok := planAttention(&out, &devices.View{}, &saved, &q, &k, &v, &mask, p)
	if !ok {
		return devices.ErrDeclined
	}
	defer d.begin().end(&err)
	launch(d, attentionKernels.of(q.DType), args.tiles(args.q.rows, args.v.cols), &args, out.Mem, saved.Mem, q.Mem, k.Mem, v.Mem, mask.Mem)
	return nil
}

// AttentionGrad computes the gradients of Attention.
func (d *Device) AttentionGrad(dq, dk, dv, dout, out, saved, q, k, v, mask devices.View, p devices.AttentionParams) (err error) {
	args, ok := planAttention(&out, &dout, &saved, &q, &k, &v, &mask, p)
	if !ok {
		return devices.ErrDeclined
	}
	defer d.begin().end(&err)
	args.grads = rowMajor(&q, q.Rank-2, &dq, &dk, &dv)
	args.dq, args.dk, args.dv, args.dout = matrixOf(&dq), matrixOf(&dk), matrixOf(&dv), matrixOf(&dout)
	dots := d.temp(devices.Float32, args.inputs.count, args.q.rows, 2)
	launch(d, attentionDQKernels.of(q.DType), args.tiles(args.q.rows, args.q.cols), &args,
		dq.Mem, dots.Mem, dout.Mem, out.Mem, saved.Mem, q.Mem, k.Mem, v.Mem, mask.Mem)
	launch(d, attentionDKVKernels.of(q.DType), args.tiles(args.k.rows, max(args.k.cols, args.v.cols)), &args,
		dk.Mem, dv.Mem, dots.Mem, dout.Mem, saved.Mem, q.Mem, k.Mem, v.Mem, mask.Mem)
	return nil
}
