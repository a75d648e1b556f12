package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func attentionCases() []Case {
	return slices.Concat(
		each("Attention", floats, true, fused(attentions)), each("Attention/Aligned", floats[:2], false, fused(alignedAttentions)),
		each("Attention/Later", floats[1:3], false, fused(laterAttentions)), each("Attention/Decoding", floats[1:3], false, fused(longAttentions)),
		[]Case{{Name: "Attention/Heads/bfloat16", DType: devices.BFloat16, Quick: true, run: fused(splitHeads)}},
	)
}

type attentionShape struct {
	batch          []int
	n, m, d, e     int
	causal, masked bool
}

func attentions(t *trial, device devices.Attender) {
	for _, s := range []attentionShape{
		{nil, 1, 1, 1, 1, false, false}, {[]int{2}, 5, 9, 7, 3, false, false}, {[]int{2, 3}, 33, 33, 16, 16, true, false},
		{[]int{2}, 7, 40, 5, 9, true, false}, {[]int{1}, 40, 7, 5, 9, true, true}, {[]int{2, 2}, 9, 3, 8, 8, false, true},
		{nil, 131, 139, 9, 17, true, false}, {[]int{3}, 1, 150, 19, 6, false, true}, {[]int{2}, 3, 6, 32, 17, true, false},
	} {
		for _, l := range []layout{dense, pick(t, padded, scattered)} {
			checkAttention(t, device, s, l)
			t.next()
		}
	}
}

// splitHeads is a transformer's attention, which a GPU can give to its tensor cores.
func splitHeads(t *trial, device devices.Attender) {
	t.shift = toSixteenBytes
	checkAttention(t, device, attentionShape{[]int{2}, 35, 35, 16, 16, true, false}, interleaved)
	t.next()
}

// alignedAttentions has such heads of all widths.
func alignedAttentions(t *trial, device devices.Attender) {
	t.shift = toSixteenBytes
	for i, s := range []attentionShape{
		{nil, 1, 1, 8, 8, false, false}, {[]int{2, 2}, 17, 35, 16, 24, false, true}, {[]int{1}, 133, 150, 8, 64, true, false},
		{nil, 70, 20, 128, 8, true, true}, {[]int{2}, 33, 66, 8, 72, false, false}, {nil, 16, 48, 24, 128, true, false},
	} {
		checkAttention(t, device, s, []layout{dense, interleaved}[i%2])
		t.next()
	}
}

// longAttentions has few queries and many keys, which a device may share among its processors.
func longAttentions(t *trial, device devices.Attender) {
	for i, s := range []attentionShape{{[]int{2}, 3, 270, 8, 16, false, false}, {nil, 2, 321, 8, 72, false, true}, {nil, 1, 257, 3, 130, false, true}, {nil, 260, 260, 8, 8, true, false}} {
		t.shift = []int{toSixteenBytes, toSixteenBytes, 0}[i%3]
		checkAttention(t, device, s, dense)
		t.next()
	}
}

// laterAttentions has causal queries that follow a cache of keys.
func laterAttentions(t *trial, device devices.Attender) {
	t.shift = toSixteenBytes
	for i, s := range []attentionShape{{[]int{2}, 3, 9, 16, 8, true, false}, {nil, 80, 150, 8, 8, true, false}, {nil, 20, 140, 8, 72, true, true}, {nil, 4, 290, 8, 8, true, false}} {
		checkAttentionFrom(t, device, s, dense, []int{6, 57, 127, 283}[i])
		t.next()
	}
}

func checkAttention(t *trial, device devices.Attender, s attentionShape, l layout) {
	checkAttentionFrom(t, device, s, l, 0)
}

func checkAttentionFrom(t *trial, device devices.Attender, s attentionShape, l layout, position int) {
	shape := func(sizes ...int) []int { return slices.Concat(s.batch, sizes) }
	p, mask := devices.AttentionParams{Scale: 1 / math.Sqrt(float64(s.d)), Causal: s.causal, Position: position}, none
	allowed := none.floatsOr(product(shape(s.n, s.m)), 1)
	if s.masked {
		mask = t.random(devices.Bool, l, s.n, s.m)
		allowed = mask.broadcast(shape(s.n, s.m)...).floats()
	}
	q, k, v := t.random(t.dtype, l, shape(s.n, s.d)...), t.random(t.dtype, l, shape(s.m, s.d)...), t.random(t.dtype, l, shape(s.m, s.e)...)
	out, saved := t.output(t.dtype, l, shape(s.n, s.e)...), t.output(t.dtype.Arithmetic(), dense, shape(s.n)...)
	if !t.ran(device.Attention(out.View, saved.View, q.View, k.View, v.View, mask.View, p)) {
		return
	}
	dout := t.random(t.dtype, l, shape(s.n, s.e)...)
	qs, ks, vs, gs := q.floats(), k.floats(), v.floats(), dout.floats()
	wantOut, wantSaved := make([]float64, len(gs)), make([]float64, saved.Len())
	wantDq, wantDk, wantDv := make([]float64, len(qs)), make([]float64, len(ks)), make([]float64, len(vs))
	for i := range wantSaved {
		query, g, o, first := qs[i*s.d:][:s.d], gs[i*s.e:][:s.e], wantOut[i*s.e:][:s.e], i/s.n*s.m
		weights := none.floatsOr(s.m, math.Inf(-1))
		for j := range weights {
			if allowed[i*s.m+j] != 0 && (!s.causal || j <= position+i%s.n) {
				weights[j] = p.Scale * dot(query, ks[(first+j)*s.d:])
			}
		}
		weights, wantSaved[i] = softmax(weights)
		for j, w := range weights {
			axpy(o, w, vs[(first+j)*s.e:])
		}
		for j, w := range weights {
			dscore := p.Scale * w * (dot(g, vs[(first+j)*s.e:]) - dot(g, o))
			axpy(wantDq[i*s.d:][:s.d], dscore, ks[(first+j)*s.d:])
			axpy(wantDk[(first+j)*s.d:][:s.d], dscore, query)
			axpy(wantDv[(first+j)*s.e:][:s.e], w, g)
		}
	}
	t.expectClose("out", out, wantOut)
	t.expectClose("saved", saved, wantSaved)
	dq, dk, dv := t.output(t.dtype, l, q.Dims()...), t.output(t.dtype, l, k.Dims()...), t.output(t.dtype, l, v.Dims()...)
	if t.ran(device.AttentionGrad(dq.View, dk.View, dv.View, dout.View, out.View, saved.View, q.View, k.View, v.View, mask.View, p)) {
		t.expectClose("dq", dq, wantDq)
		t.expectClose("dk", dk, wantDk)
		t.expectClose("dv", dv, wantDv)
	}
}
