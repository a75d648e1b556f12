package gpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// A tile of Float64 scores does not fit in a group's shared memory.
var (
	attentionKernels     = newFamily[attentionArgs]("attention", narrowFloats...).with(including("prelude/attention.h"))
	attentionDQKernels   = newFamily[attentionArgs]("attention_dq", narrowFloats...).with(including("prelude/attention.h"))
	attentionDKVKernels  = newFamily[attentionArgs]("attention_dkv", narrowFloats...).with(including("prelude/attention.h"))
	attentionJoinKernels = newFamily[attentionArgs]("attention_join", narrowFloats...)
)

// A plane is a matrix whose distances fit in 32 bits, which halves the registers that they take.
type plane struct{ rows, cols, rowStride, colStride int32 }

// A sight says which keys each query may look at.
type sight struct {
	pairs         matrix // queries by keys, with the mask's strides
	ahead, masked int32  // query i sees no key past i+ahead
}

type attentionArgs struct {
	inputs, outputs, grads loop // q, k, v and mask; out and dout; dq, dk and dv
	q, k, v, out           plane
	dq, dk, dv, dout       plane
	sight                  sight
	tileRows, tileCols     divisor
	parts                  divisor // of the keys, in the forward pass
	span                   int     // keys in a part
	scale, one             number
	savedAt                int
}

// An attention is the views of one call. In the forward pass, those of gradients are absent.
type attention struct {
	out, saved, q, k, v, mask devices.View
	dq, dk, dv, dout          devices.View
	devices.AttentionParams
}

// An attentionSet is one way to compute an attention. A group makes a tile of a result.
type attentionSet struct {
	forward, dq, dkv   Kernel
	tileRows, tileCols int
}

func plainAttention(dtype devices.DType) attentionSet {
	return attentionSet{attentionKernels.of(dtype), attentionDQKernels.of(dtype), attentionDKVKernels.of(dtype), tile, 2 * tile}
}

// matrices returns the views that are batches of matrices, but for the mask. Some may be absent.
func (a *attention) matrices() [8]*devices.View {
	return [...]*devices.View{&a.q, &a.k, &a.v, &a.out, &a.dq, &a.dk, &a.dv, &a.dout}
}

// fits reports whether the kernels can take the views.
func (a *attention) fits() bool {
	for _, v := range a.matrices() {
		if v.Absent() {
			continue
		}
		// A tile may reach past the edges, and the numbers of rows are added.
		m := matrixOf(v)
		if m.cols == 0 || (m.rows+2*tile)*max(abs(m.rowStride), 2)+(m.cols+2*tile)*max(abs(m.colStride), 1) > math.MaxInt32 {
			return false
		}
	}
	return a.q.DType != devices.Float64 && a.q.Len() > 0 && a.k.Len() > 0
}

func (a *attention) plan() attentionArgs {
	q, axes := &a.q, a.q.Rank-2
	pairs := matrix{q.Shape[axes], a.k.Shape[axes], a.mask.StrideAlong(axes, q.Rank), a.mask.StrideAlong(axes+1, q.Rank)}
	args := attentionArgs{
		inputs: rowMajor(q, axes, q, &a.k, &a.v, &a.mask), outputs: rowMajor(q, axes, &a.out, &a.dout), grads: rowMajor(q, axes, &a.dq, &a.dk, &a.dv),
		sight: sight{pairs, int32(pairs.cols), int32(flag(!a.mask.Absent()))},
		parts: by(1), scale: floatNumber(a.Scale, q.DType), one: floatNumber(1, q.DType), savedAt: a.saved.Offset,
	}
	if a.Causal {
		args.sight.ahead = int32(a.Position)
	}
	views := a.matrices()
	for i, p := range [...]*plane{&args.q, &args.k, &args.v, &args.out, &args.dq, &args.dk, &args.dv, &args.dout} {
		if !views[i].Absent() {
			m := matrixOf(views[i])
			*p = plane{int32(m.rows), int32(m.cols), int32(m.rowStride), int32(m.colStride)}
		}
	}
	return args
}

// tiles gives a group to each tile of each batch's result, and returns their number.
func (a *attentionArgs) tiles(set *attentionSet, rows, cols int32) int {
	a.tileRows, a.tileCols = by(ceilDiv(int(rows), set.tileRows)), by(ceilDiv(int(cols), set.tileCols))
	return a.inputs.count * a.tileRows.size * a.tileCols.size
}

// Attention computes scaled dot-product attention.
func (d *Device) Attention(out, saved, q, k, v, mask devices.View, p devices.AttentionParams) (err error) {
	a := attention{out: out, saved: saved, q: q, k: k, v: v, mask: mask, AttentionParams: p}
	if !a.fits() {
		return devices.ErrDeclined
	}
	defer d.begin().end(&err)
	d.attend(d.kernelsFor(&a), &a)
	return nil
}

func (d *Device) attend(set attentionSet, a *attention) {
	args := a.plan()
	groups, keys := args.tiles(&set, args.q.rows, args.v.cols), int(min(args.k.rows, args.q.rows+args.sight.ahead))
	// A few queries, as in decoding, would leave a few groups to read all the keys.
	args.span = ceilDiv(keys, tile) * tile
	if groups <= busyGroups/8 && keys > 4*tile {
		args.span = ceilDiv(keys, tile*(busyGroups/groups)) * tile
	}
	args.parts = by(ceilDiv(keys, args.span))

	var partials devices.View
	if args.parts.size > 1 {
		partials = d.temp(devices.Float32, a.saved.Len(), args.parts.size, int(args.v.cols)+2)
	}
	launch(d, set.forward, groups*args.parts.size, &args, a.out.Mem, a.saved.Mem, partials.Mem, a.q.Mem, a.k.Mem, a.v.Mem, a.mask.Mem)
	if args.parts.size > 1 {
		launch(d, attentionJoinKernels.of(a.q.DType), groupsFor(a.out.Len()), &args, a.out.Mem, a.saved.Mem, partials.Mem)
	}
}

// AttentionGrad computes the gradients of Attention.
func (d *Device) AttentionGrad(dq, dk, dv, dout, out, saved, q, k, v, mask devices.View, p devices.AttentionParams) (err error) {
	a := attention{out, saved, q, k, v, mask, dq, dk, dv, dout, p}
	if !a.fits() {
		return devices.ErrDeclined
	}
	defer d.begin().end(&err)
	d.attendGrad(d.kernelsFor(&a), &a)
	return nil
}

func (d *Device) attendGrad(set attentionSet, a *attention) {
	args, notes := a.plan(), d.temp(devices.Float32, a.saved.Len(), 4)
	launch(d, set.dq, args.tiles(&set, args.q.rows, args.q.cols), &args,
		a.dq.Mem, notes.Mem, a.dout.Mem, a.out.Mem, a.saved.Mem, a.q.Mem, a.k.Mem, a.v.Mem, a.mask.Mem)
	launch(d, set.dkv, args.tiles(&set, args.k.rows, max(args.k.cols, args.v.cols)), &args,
		a.dk.Mem, a.dv.Mem, notes.Mem, a.dout.Mem, a.q.Mem, a.k.Mem, a.v.Mem, a.mask.Mem)
}
