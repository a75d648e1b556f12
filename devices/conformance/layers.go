package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func layerCases() []Case {
	return slices.Concat(each("ChannelNorm", floats, true, fused(channelNorms)), each("Recur", floats[2:], true, fused(recurrences)),
		each("ChannelNorm/Aligned", floats, false, fused(alignedChannelNorms)), each("Rotate", floats[:3], true, fused(rotations)))
}

func rotations(t *trial, device devices.Rotator) {
	for i, shape := range [][]int{{1, 2}, {2, 3, 5, 14}, {0, 4}, {3, 7, 128}, {249, 33, 64}} {
		if i == 4 && t.dtype != devices.BFloat16 { // only there to share an angle among matrices
			break
		}
		p := devices.RotationParams{Position: []int{0, 3, 1 << 24}[i%3] + i/3<<20, Interleaved: i%2 == 1, Backward: i > 2}
		length, width := shape[len(shape)-2], shape[len(shape)-1]
		for pair := range width / 2 {
			p.Frequencies = append(p.Frequencies, pick(t, 1.0, 1, -9)*math.Pow(1e4, -2*float64(pair)/float64(width)))
		}
		x, y := t.random(t.dtype, t.anyLayout(), shape...), t.output(t.dtype, t.anyLayout(), shape...)
		if t.ran(device.Rotate(y.View, x.View, p)) {
			want := x.floats()
			for n := range len(want) / 2 {
				row, pair := n/(width/2), n%(width/2)
				a, b := &want[row*width+pair], &want[row*width+pair+width/2]
				if p.Interleaved {
					a, b = &want[2*n], &want[2*n+1]
				}
				sin, cos := math.Sincos(float64(p.Position+row%length) * p.Frequencies[pair])
				if p.Backward {
					sin = -sin
				}
				*a, *b = *a*cos-*b*sin, *b*cos+*a*sin
			}
			t.expect("Rotate", y, want, 8, 4)
		}
		t.next()
	}
}

// alignedChannelNorms has rows that a device can read several elements at a time, and enough
// items for a sum over the batch to be cut into parts.
func alignedChannelNorms(t *trial, device devices.ChannelNormer) {
	t.shift = 1
	for i, shape := range [][]int{{3, 6, 2, 6}, {301, 34}, {130, 2, 4}, {2, 2, 16_388}} {
		if i == 3 && t.dtype == devices.Float64 { // the reference's own sums would be less accurate
			break
		}
		for _, groups := range []int{0, 2} {
			checkChannelNorm(t, device, devices.ChannelNormParams{Epsilon: 1e-3, Groups: groups, Rectify: i == 0}, shape, dense, true, true)
			t.next()
		}
	}
}

func channelNorms(t *trial, device devices.ChannelNormer) {
	for i, shape := range [][]int{{5, 6}, {37, 18, 3}, {3, 4, 5, 7}, {2, 2, 9001}, {40, 8, 33}, {3, 6, 2, 10}} {
		for _, groups := range []int{0, 2} {
			p := devices.ChannelNormParams{Epsilon: 1e-3, Groups: groups, Rectify: i%2 == 1}
			checkChannelNorm(t, device, p, shape, []layout{dense, dense, scattered}[i%3], i != 4, i != 2)
			t.next()
		}
	}
}

func checkChannelNorm(t *trial, device devices.ChannelNormer, p devices.ChannelNormParams, shape []int, l layout, affine, wantsDx bool) {
	channels, space := shape[1], product(shape[2:])
	units, unitOf := channels, func(i int) int { return i / space % channels }
	if p.Groups > 0 {
		units, unitOf = shape[0]*p.Groups, func(i int) int { return i / space / (channels / p.Groups) }
	}
	drawn := 0.0 // the mean drifts, so the first elements are no guide to it
	x := t.input(t.dtype, l, func() value { drawn++; return floatValue(t.rand.NormFloat64() + 9*drawn/float64(product(shape))) }, shape...)
	y, moments := t.output(t.dtype, l, shape...), t.output(t.dtype.Arithmetic(), dense, 3, units)
	dy, dx, weight, bias, dweight, dbias := t.random(t.dtype, l, shape...), none, none, none, none, none
	if affine {
		weight, bias, dweight, dbias = t.random(t.dtype, l, channels), t.random(t.dtype, l, channels), t.output(t.dtype, l, channels), t.output(t.dtype, l, channels)
	}
	if wantsDx {
		dx = t.output(t.dtype, l, shape...)
	}
	if !t.ran(device.ChannelNorm(y.View, moments.View, x.View, weight.View, bias.View, p)) {
		return
	}
	xs, gs, ws, bs := x.floats(), dy.floats(), weight.floatsOr(channels, 1), bias.floatsOr(channels, 0)
	means := func(f func(i int) float64) []float64 {
		m := make([]float64, units)
		for i := range xs {
			m[unitOf(i)] += f(i)
		}
		return mapped(m, func(sum float64) float64 { return sum / float64(len(xs)/units) })
	}
	mean := means(func(i int) float64 { return xs[i] })
	variance := means(func(i int) float64 { return math.Pow(xs[i]-mean[unitOf(i)], 2) })
	ns, wantY, wantDw, wantDb := make([]float64, len(xs)), make([]float64, len(xs)), make([]float64, channels), make([]float64, channels)
	for i := range xs {
		c := i / space % channels
		ns[i] = (xs[i] - mean[unitOf(i)]) / math.Sqrt(variance[unitOf(i)]+p.Epsilon)
		if wantY[i] = ns[i]*ws[c] + bs[c]; p.Rectify && wantY[i] <= 0 {
			wantY[i], gs[i] = 0, 0
		}
		wantDw[c], wantDb[c], gs[i] = wantDw[c]+gs[i]*ns[i], wantDb[c]+gs[i], gs[i]*ws[c]
	}
	t.expectClose("y", y, wantY)
	t.fetch(moments)
	centres := moments.floats()[:units]
	wantMoments := slices.Concat(centres, mean, variance)
	for u, centre := range centres {
		wantMoments[units+u] -= centre
	}
	t.expectClose("moments", moments, wantMoments)

	if t.ran(device.ChannelNormGrad(dx.View, dweight.View, dbias.View, dy.View, moments.View, x.View, weight.View, bias.View, p)) {
		level, tilt := means(func(i int) float64 { return gs[i] }), means(func(i int) float64 { return gs[i] * ns[i] })
		for i := range gs {
			gs[i] = (gs[i] - level[unitOf(i)] - ns[i]*tilt[unitOf(i)]) / math.Sqrt(variance[unitOf(i)]+p.Epsilon)
		}
		t.expectClose("dx", dx, gs)
		t.expectClose("dweight", dweight, wantDw)
		t.expectClose("dbias", dbias, wantDb)
	}
}

func recurrences(t *trial, device devices.Recurrer) {
	for i, s := range [][3]int{{1, 1, 1}, {2, 3, 5}, {1, 2, 70}, {7, 4, 67}, {50, 2, 9}} {
		for _, gru := range []bool{false, true} {
			checkRecurrence(t, device, devices.RecurrenceParams{GRU: gru, Reverse: i%2 == 1}, s[0], s[1], s[2], []layout{dense, scattered}[i/4], i%2 == 1)
			t.next()
		}
	}
}

// A dual number carries the gradient of a reference back to its operands.
type dual struct{ x, grad float64 }

// A tape lists the steps of the way back.
type tape []func()

// apply returns a function's value, given with its slopes by two operands.
func (p *tape) apply(x float64, a *dual, byA float64, b *dual, byB float64) *dual {
	y := &dual{x: x}
	*p = append(*p, func() { a.grad += y.grad * byA; b.grad += y.grad * byB })
	return y
}

func (p *tape) add(a, b *dual) *dual { return p.apply(a.x+b.x, a, 1, b, 1) }
func (p *tape) sub(a, b *dual) *dual { return p.apply(a.x-b.x, a, 1, b, -1) }
func (p *tape) mul(a, b *dual) *dual { return p.apply(a.x*b.x, a, b.x, b, a.x) }

func (p *tape) tanh(a *dual) *dual {
	y := math.Tanh(a.x)
	return p.apply(y, a, 1-y*y, a, 0)
}

func (p *tape) sigmoid(a *dual) *dual {
	y := 1 / (1 + math.Exp(-a.x))
	return p.apply(y, a, y*(1-y), a, 0)
}

// step returns the next state from the two products of a step.
func (p *tape) step(gru bool, state, u, v []*dual, hidden int) []*dual {
	next := slices.Clone(state)
	for j := range hidden {
		gate := func(n int) *dual { return p.add(u[n*hidden+j], v[n*hidden+j]) }
		if gru {
			candidate := p.tanh(p.add(u[2*hidden+j], p.mul(p.sigmoid(gate(0)), v[2*hidden+j])))
			next[j] = p.add(candidate, p.mul(p.sub(state[j], candidate), p.sigmoid(gate(1))))
			continue
		}
		next[hidden+j] = p.add(p.mul(p.sigmoid(gate(0)), p.tanh(gate(2))), p.mul(p.sigmoid(gate(1)), state[hidden+j]))
		next[j] = p.mul(p.sigmoid(gate(3)), p.tanh(next[hidden+j]))
	}
	return next
}

// affine sets each of dst to a row of the weights times h, plus its bias.
func (p *tape) affine(dst, h []*dual, weights, biases []float64) {
	for i, v := range dst {
		v.x = biases[i] + dot(duals(h).values(), weights[i*len(h):])
	}
	*p = append(*p, func() {
		for i, v := range dst {
			for j := range h {
				h[j].grad += v.grad * weights[i*len(h)+j]
			}
		}
	})
}

type duals []*dual

func newDuals(xs []float64) duals    { return mapped(xs, func(x float64) *dual { return &dual{x: x} }) }
func (d duals) values() []float64    { return mapped(d, func(v *dual) float64 { return v.x }) }
func (d duals) gradients() []float64 { return mapped(d, func(v *dual) float64 { return v.grad }) }

func checkRecurrence(t *trial, device devices.Recurrer, p devices.RecurrenceParams, batch, length, hidden int, l layout, padded bool) {
	width, states := p.Gates()*hidden, p.States()*hidden
	small := func() value { return floatValue(t.rand.NormFloat64() / math.Sqrt(float64(hidden))) }
	inputs, weight, first := t.random(t.dtype, l, batch, length, width), t.input(t.dtype, l, small, width, hidden), t.random(t.dtype, l, batch, p.States(), hidden)
	y, last := t.output(t.dtype, l, batch, length, hidden), t.output(t.dtype, l, first.Dims()...)
	saved, bias, within, dproducts := t.output(t.dtype, dense, batch, length, p.Saved()*hidden), none, none, none
	if padded {
		bias, within = t.random(t.dtype, l, width), t.random(devices.Bool, l, batch, length)
	}
	dy, dlast := t.random(t.dtype, l, y.Dims()...), t.random(t.dtype, l, last.Dims()...)

	var back tape
	u, v, start, ys := newDuals(inputs.floats()), newDuals(make([]float64, inputs.Len())), newDuals(first.floats()), newDuals(make([]float64, y.Len()))
	var ends duals
	flags, weights, biases := within.floatsOr(batch*length, 1), weight.floats(), bias.floatsOr(width, 0)
	for b := range batch {
		state := start[b*states:][:states]
		for step := range length {
			at := b*length + step
			if p.Reverse {
				at = b*length + length - 1 - step
			}
			if flags[at] != 0 {
				back.affine(v[at*width:][:width], state[:hidden], weights, biases)
				state = back.step(p.GRU, state, u[at*width:], v[at*width:], hidden)
				copy(ys[at*hidden:], state[:hidden])
			}
		}
		ends = append(ends, state...)
	}
	for i, g := range slices.Concat(dy.floats(), dlast.floats()) {
		if i < len(ys) {
			ys[i].grad += g
		} else {
			ends[i-len(ys)].grad += g
		}
	}
	for _, step := range slices.Backward(back) {
		step()
	}

	for _, kept := range []*tensor{none, saved} {
		if !t.ran(device.Recur(y.View, last.View, kept.View, inputs.View, weight.View, bias.View, first.View, within.View, p)) {
			return
		}
		t.expectClose("y", y, ys.values())
		t.expectClose("last", last, ends.values())
	}
	dinputs, dfirst := t.output(t.dtype, l, inputs.Dims()...), t.output(t.dtype, l, first.Dims()...)
	if p.GRU {
		dproducts = t.output(t.dtype, l, inputs.Dims()...)
	}
	if t.ran(device.RecurGrad(dinputs.View, dproducts.View, dfirst.View, dy.View, dlast.View, saved.View, weight.View, within.View, p)) {
		t.expectClose("dinputs", dinputs, u.gradients())
		t.expectClose("dproducts", dproducts, v.gradients())
		t.expectClose("dfirst", dfirst, start.gradients())
	}
}
