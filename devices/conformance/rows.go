package conformance

import (
	"errors"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func rowCases() []Case {
	return slices.Concat(
		each("Softmax", floats, true, fused(softmaxes)), each("CrossEntropy", floats, true, fused(crossEntropies)),
		each("LayerNorm", floats, true, fused(layerNorms)), each("Adam", floats, true, fused(adams)),
	)
}

// fused returns a case that runs if the device has the interface I.
func fused[I any](run func(*trial, I)) func(*trial) {
	return func(t *trial) {
		if device, ok := optional[I](t); ok {
			run(t, device)
		}
	}
}

var rowShapes = [][]int{{1, 1}, {5, 2}, {33, 10}, {2, 3, 65}, {2, 2053}, {301, 129}}

// softmax returns the softmax of a row, and its log-sum-exp. A row of -Inf gives zeros.
func softmax(x []float64) ([]float64, float64) {
	top, sum := slices.Max(x), 0.0
	if math.IsInf(top, -1) {
		return make([]float64, len(x)), top
	}
	for _, v := range x {
		sum += math.Exp(v - top)
	}
	return mapped(x, func(v float64) float64 { return math.Exp(v-top) / sum }), top + math.Log(sum)
}

func softmaxes(t *trial, device devices.Softmaxer) {
	for _, shape := range rowShapes {
		for _, log := range []bool{false, true} {
			checkSoftmax(t, device, shape, dense, log)
			t.next()
			checkSoftmax(t, device, shape, t.anyLayout(), log)
			t.next()
		}
	}
}

func checkSoftmax(t *trial, device devices.Softmaxer, shape []int, l layout, log bool) {
	n, next := shape[len(shape)-1], t.ordinary(t.dtype)
	if n >= 10 && l == dense {
		next = t.sometimes(20, next, floatValue(math.Inf(-1)), floatValue(-200), floatValue(100))
	}
	x, y := t.input(t.dtype, l, next, shape...), t.output(t.dtype, l, shape...)
	if !t.ran(device.Softmax(y.View, x.View, log)) {
		return
	}
	var want []float64
	for row := range slices.Chunk(x.floats(), n) {
		p, lse := softmax(row)
		if log {
			p = mapped(row, func(v float64) float64 { return v - lse })
		}
		want = append(want, p...)
	}
	if log {
		t.expect("y", y, want, 32, 100)
	} else {
		t.expect("y", y, want, 256, 0)
	}

	dx, dy := t.output(t.dtype, l, shape...), t.random(t.dtype, l, shape...)
	if !t.ran(device.SoftmaxGrad(dx.View, dy.View, y.View, log)) {
		return
	}
	want, ys := dy.floats(), y.floats()
	for at := 0; at < len(want); at += n {
		g, y := want[at:at+n], ys[at:at+n]
		if log {
			axpy(g, -dot(g, none.floatsOr(n, 1)), mapped(y, math.Exp))
			continue
		}
		delta := dot(g, y)
		for i := range g {
			g[i] = y[i] * (g[i] - delta)
		}
	}
	t.expectClose("dx", dx, want)
}

func crossEntropies(t *trial, device devices.CrossEntropier) {
	for _, shape := range [][2]int{{1, 1}, {32, 2}, {7, 1031}, {601, 65}} {
		for i, p := range []devices.CrossEntropyParams{{}, {Mean: true}, {HasIgnore: true, Ignore: 1}, {Mean: true, HasIgnore: true, Ignore: -100}} {
			checkCrossEntropy(t, device, shape[0], shape[1], []layout{dense, dense, scattered, dense}[i], p, i == 2)
			t.next()
		}
	}
	for _, bad := range []float64{5, -1} {
		loss, saved := t.output(t.dtype, dense), t.output(t.dtype.Arithmetic(), dense, 4)
		logits, labels := t.random(t.dtype, dense, 3, 5), t.input(devices.Int64, dense, always(bad), 3)
		if err := device.CrossEntropy(loss.View, saved.View, logits.View, labels.View, devices.CrossEntropyParams{}); !errors.Is(err, devices.ErrDeclined) {
			t.expectIndexError(err, int64(bad), 5)
		}
		t.next()
	}
}

func checkCrossEntropy(t *trial, device devices.CrossEntropier, n, classes int, l layout, p devices.CrossEntropyParams, perRow bool) {
	next, lossShape := t.between(0, classes), []int{}
	if p.HasIgnore && n > 1 {
		next = t.sometimes(4, next, intValue(p.Ignore))
	}
	if perRow {
		lossShape = []int{n}
	}
	logits, labels := t.random(t.dtype, l, n, classes), t.input(pick(t, devices.Int64, devices.Int32), l, next, n)
	loss, saved := t.output(t.dtype, l, lossShape...), t.output(t.dtype.Arithmetic(), dense, n+1)
	if !t.ran(device.CrossEntropy(loss.View, saved.View, logits.View, labels.View, p)) {
		return
	}
	dloss, dlogits := t.random(t.dtype, l, lossShape...), t.output(t.dtype, l, n, classes)
	x, g := logits.floats(), dloss.broadcast(n).floats()
	losses, sums, grads := make([]float64, n), make([]float64, n+1), make([]float64, len(x))
	for i, label := range labels.ints() {
		var probs []float64
		probs, sums[i] = softmax(x[i*classes:][:classes])
		if !p.HasIgnore || label != p.Ignore {
			losses[i] = sums[i] - x[i*classes+int(label)]
			probs[label]--
			axpy(grads[i*classes:][:classes], g[i], probs)
			sums[n]++
		}
	}
	share := 1.0
	if p.Mean {
		share = 1 / sums[n]
	}
	if !perRow {
		losses = []float64{dot(losses, none.floatsOr(n, share))}
	}
	t.expectClose("loss", loss, losses)
	t.expect("saved", saved, sums, 32, 1)
	if t.ran(device.CrossEntropyGrad(dlogits.View, dloss.View, saved.View, logits.View, labels.View, p)) {
		t.expect("dlogits", dlogits, mapped(grads, func(v float64) float64 { return v * share }), 64, share)
	}
}

func layerNorms(t *trial, device devices.LayerNormer) {
	for _, shape := range rowShapes[2:] {
		for variant := range 4 {
			checkLayerNorm(t, device, shape, variant)
			t.next()
		}
	}
}

// checkLayerNorm runs a variant: dense, strided, RMS with no bias, or with no
// parameters.
func checkLayerNorm(t *trial, device devices.LayerNormer, shape []int, variant int) {
	n, l, p := shape[len(shape)-1], []layout{dense, scattered, dense, dense}[variant], devices.NormParams{Epsilon: 1e-5, RMS: variant == 2}
	rows := product(shape) / n
	x := t.input(t.dtype, l, func() value { return floatValue(3 + t.rand.NormFloat64()) }, shape...)
	weight, dweight, bias, dbias := none, none, none, none
	if variant < 3 {
		weight, dweight = t.random(t.dtype, l, n), t.output(t.dtype, l, n)
	}
	if variant < 2 {
		bias, dbias = t.random(t.dtype, l, n), t.output(t.dtype, l, n)
	}
	y, saved := t.output(t.dtype, l, shape...), t.output(t.dtype.Arithmetic(), dense, rows, 2)
	if !t.ran(device.LayerNorm(y.View, saved.View, x.View, weight.View, bias.View, p)) {
		return
	}
	dy, dx := t.random(t.dtype, l, shape...), t.output(t.dtype, l, shape...)
	xs, gs, w, b, average := x.floats(), dy.floats(), weight.floatsOr(n, 1), bias.floatsOr(n, 0), none.floatsOr(n, 1/float64(n))
	var wantY, wantSaved, wantDx []float64
	dw, db := make([]float64, n), make([]float64, n)
	for at := 0; at < len(xs); at += n {
		row, g, centre := xs[at:at+n], gs[at:at+n], 1.0
		if p.RMS {
			centre = 0
		}
		mean := centre * dot(row, average)
		row = mapped(row, func(v float64) float64 { return v - mean })
		rstd := 1 / math.Sqrt(dot(row, row)/float64(n)+p.Epsilon)
		wantSaved = append(wantSaved, mean, rstd)
		axpy(db, 1, g)
		for i := range row {
			row[i] *= rstd
			wantY = append(wantY, row[i]*w[i]+b[i])
			dw[i] += g[i] * row[i]
			g[i] *= w[i]
		}
		level, slope := centre*dot(g, average), dot(g, row)/float64(n)
		for i := range row {
			wantDx = append(wantDx, (g[i]-level-row[i]*slope)*rstd)
		}
	}
	t.expectClose("y", y, wantY)
	t.expectClose("saved", saved, wantSaved)
	if t.ran(device.LayerNormGrad(dx.View, dweight.View, dbias.View, dy.View, saved.View, x.View, weight.View, p)) {
		t.expectClose("dx", dx, wantDx)
		t.expectClose("dweight", dweight, dw)
		t.expectClose("dbias", dbias, db)
	}
}

func adams(t *trial, device devices.AdamStepper) {
	checkAdam(t, device, [][]int{{}, {7}, {0}, {33, 65}, {40_001}, {3, 2}})
}

func checkAdam(t *trial, device devices.AdamStepper, shapes [][]int) {
	for variant := range 3 {
		p := devices.AdamParams{Rate: 0.1, Beta1: 0.9, Beta2: 0.99, Epsilon: 1e-3, WeightDecay: float64(variant) / 4, Decoupled: variant == 2}
		scale, l := none, []layout{dense, dense, transposed}[variant]
		if variant == 1 {
			scale = t.input(t.dtype, dense, always(0.25), 1)
		}
		var ts []devices.AdamTensor
		var checks []func()
		for i, shape := range shapes {
			param, grad, m := t.random(t.dtype, dense, shape...), t.random(t.dtype, l, shape...), t.random(t.dtype, dense, shape...)
			v, dst, step := t.input(t.dtype, dense, t.between(1, 4), shape...), param, 1+i/2
			if i%2 == 1 {
				dst = t.output(t.dtype, dense, shape...)
			}
			ts = append(ts, devices.AdamTensor{Dst: dst.View, Param: param.View, Grad: grad.View, M: m.View, V: v.View, Step: step})
			ps, ms, vs, factor := param.floats(), m.floats(), v.floats(), scale.floatsOr(1, 1)[0]
			for j, g := range grad.floats() {
				if g *= factor; p.Decoupled {
					ps[j] *= 1 - p.Rate*p.WeightDecay
				} else {
					g += p.WeightDecay * ps[j]
				}
				ms[j], vs[j] = p.Beta1*ms[j]+(1-p.Beta1)*g, p.Beta2*vs[j]+(1-p.Beta2)*g*g
				ps[j] -= p.Rate * ms[j] / (1 - math.Pow(p.Beta1, float64(step))) / (math.Sqrt(vs[j]/(1-math.Pow(p.Beta2, float64(step)))) + p.Epsilon)
			}
			checks = append(checks, func() {
				t.expectClose("param", dst, ps)
				t.expectClose("m", m, ms)
				t.expectClose("v", v, vs)
			})
		}
		if t.ran(device.Adam(ts, scale.View, p)) {
			for _, check := range checks {
				check()
			}
		}
		t.next()
	}
}
