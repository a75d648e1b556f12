package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func reduceCases() []Case {
	var cases []Case
	for op := devices.Sum; op <= devices.ArgMin; op++ {
		dtypes := all
		if op == devices.Mean {
			dtypes = floats
		}
		quick := op == devices.Sum || op == devices.ArgMax
		cases = append(cases, each("Reduce/"+op.String(), dtypes, quick, func(t *trial) { reduce(t, op) })...)
		if op != devices.Mean && op < devices.ArgMax {
			cases = append(cases, each("Scan/"+op.String(), dtypes, false, func(t *trial) { scan(t, op) })...)
		}
	}
	cases = append(cases, each("Reduce/Aligned", all[2:], false, alignedReductions)...)
	return append(cases, each("Reduce/Drift", []devices.DType{devices.Float32}, false, drift)...)
}

// terms returns a source of elements to fold, n at a time.
func (t *trial) terms(op devices.Reduction, n int) func() value {
	switch {
	case !t.dtype.IsFloat():
		return t.sometimes(50, t.ordinary(t.dtype), hardInts...)
	case op == devices.Prod: // exact in any order
		return t.sometimes(1+n/6, func() value { return floatValue(pick(t, 1.0, -1)) }, floatValue(2), floatValue(0.5))
	case op >= devices.ReduceMax:
		return t.sometimes(2*n+1, t.between(-3*n-1, 3*n+1), floatValue(math.NaN()), floatValue(math.Inf(-1)), floatValue(math.Inf(1)))
	}
	return t.ordinary(t.dtype)
}

func (t *trial) resultType(op devices.Reduction) devices.DType {
	if op >= devices.ArgMax || (op <= devices.Prod && !t.dtype.IsFloat()) {
		return devices.Int64
	}
	return t.dtype
}

// fold joins b to a, and reports whether b replaced it.
func fold(op devices.Reduction, a, b value) (value, bool) {
	switch {
	case op == devices.Prod && a.integer:
		return intValue(a.n * b.n), false
	case op == devices.Prod:
		return floatValue(a.f * b.f), false
	case op <= devices.Mean && a.integer:
		return intValue(a.n + b.n), false
	case op <= devices.Mean:
		return floatValue(a.f + b.f), false
	}
	greatest := op == devices.ReduceMax || op == devices.ArgMax
	if order := compare(b, a); !math.IsNaN(a.f) && (math.IsNaN(b.f) || (order != 0 && (order > 0) == greatest)) {
		return b, true
	}
	return a, false
}

func emptyFold(op devices.Reduction, d devices.DType) value {
	if op == devices.ReduceMax && d == devices.Bool {
		return intValue(0)
	}
	return floatValue([...]float64{devices.Sum: 0, devices.Mean: math.NaN(), devices.Prod: 1, devices.ReduceMax: math.Inf(-1), devices.ReduceMin: math.Inf(1)}[op])
}

func reduce(t *trial, op devices.Reduction) {
	for _, c := range []struct{ from, to []int }{
		{nil, nil}, {[]int{1}, []int{1}}, {[]int{77}, []int{1}}, {[]int{0, 5}, []int{0, 1}}, {[]int{0, 5}, []int{1, 5}},
		{[]int{37, 3}, []int{37, 1}}, {[]int{37, 3}, []int{1, 3}}, {[]int{70, 45}, []int{1, 45}}, {[]int{70, 45}, []int{70, 1}},
		{[]int{5, 6, 7, 9}, []int{1, 6, 1, 1}}, {[]int{5, 6, 7, 9}, []int{5, 1, 1, 9}}, {[]int{5, 6, 7}, []int{1, 1, 1}}, {[]int{4, 9}, []int{4, 9}},
		{[]int{2, 70_001}, []int{2, 1}}, {[]int{70, 1031}, []int{1, 1031}},
	} {
		ls := []layout{dense, transposed, scattered, repeated}
		if product(c.from) > 10_000 {
			ls = ls[:1]
		} else if product(c.from) == 0 && op >= devices.ArgMax {
			continue
		}
		for _, l := range ls {
			n := product(c.from) / max(product(c.to), 1)
			src, dst := t.input(t.dtype, l, t.terms(op, n), c.from...), t.output(t.resultType(op), t.anyLayout(), c.to...)
			t.must(t.device.Reduce(op, dst.View, src.View))
			t.checkReduce(op, dst, src, n)
			t.next()
		}
	}
}

// alignedReductions has rows that a device can read 16 bytes at a time. The same elements must
// give the same bits where it cannot.
func alignedReductions(t *trial) {
	for _, c := range []struct{ from, to []int }{
		{[]int{5, 24}, []int{5, 1}}, {[]int{3, 4, 16}, []int{1, 4, 1}}, {[]int{3, 4, 12}, []int{1, 4, 1}}, {[]int{17_003}, []int{1}},
	} {
		for _, op := range []devices.Reduction{devices.Sum, devices.ReduceMin, devices.ArgMax} {
			n := product(c.from) / product(c.to)
			t.shift = toSixteenBytes
			src, dst := t.input(t.dtype, dense, t.terms(op, n), c.from...), t.output(t.resultType(op), dense, c.to...)
			t.must(t.device.Reduce(op, dst.View, src.View))
			t.checkReduce(op, dst, src, n)

			t.shift = 0
			values, i := src.values(), -1
			moved, again := t.input(t.dtype, dense, func() value { i++; return values[i] }, c.from...), t.output(dst.DType, dense, c.to...)
			t.must(t.device.Reduce(op, again.View, moved.View))
			t.expectValues(op.String()+" of moved elements", again, dst.values())
			t.next()
		}
	}
}

func (t *trial) checkReduce(op devices.Reduction, dst, src *tensor, n int) {
	want, seen, places := make([]value, dst.Len()), make([]int64, dst.Len()), make([]int64, dst.Len())
	outputs := (&tensor{View: devices.Dense(0, dst.DType, dst.Dims()...)}).broadcast(src.Dims()...).places()
	for i, v := range src.values() {
		o, replaced := outputs[i], true
		if seen[o] > 0 {
			v, replaced = fold(op, want[o], v)
		}
		if want[o] = v; replaced {
			places[o] = seen[o]
		}
		seen[o]++
	}
	for i := range want {
		if n == 0 {
			want[i] = emptyFold(op, dst.DType)
		} else if op == devices.Mean {
			want[i].f /= float64(n)
		}
	}
	switch {
	case op >= devices.ArgMax:
		t.expectInts(op.String(), dst, places)
	case op == devices.Mean:
		t.expectFolds(op, dst, want, 1)
	default:
		t.expectFolds(op, dst, want, n)
	}
}

// expectFolds compares folds of n elements each.
func (t *trial) expectFolds(op devices.Reduction, dst *tensor, want []value, n int) {
	if op <= devices.Mean && dst.DType.IsFloat() {
		t.expect(op.String(), dst, mapped(want, func(v value) float64 { return v.f }), 32, math.Sqrt(float64(n))+float64(n)/256)
	} else {
		t.expectValues(op.String(), dst, want)
	}
}

// drift sums more tenths than a running float32 sum can.
func drift(t *trial) {
	const n = 1 << 22
	for _, outputs := range []int{1, 9} {
		src, dst := t.input(t.dtype, dense, always(0.1), outputs), t.output(t.dtype, dense, 1, outputs)
		t.must(t.device.Reduce(devices.Sum, dst.View, src.broadcast(n/outputs, outputs).View))
		t.expect("Sum", dst, slices.Repeat([]float64{rounded(0.1, t.dtype) * float64(n/outputs)}, outputs), 64, 0)
		t.next()
	}
}

var lineShapes = [][]int{{1}, {0}, {3, 0}, {9, 5}, {4, 7, 3}, {3, 300}, {19, 530}, {5003}}

func scan(t *trial, op devices.Reduction) {
	for _, shape := range lineShapes {
		for axis, n := range shape {
			src, dst := t.input(t.dtype, t.anyLayout()%repeated, t.terms(op, n), shape...), t.output(t.resultType(op), t.anyLayout(), shape...)
			t.must(t.device.Scan(op, dst.View, src.View, axis))
			want, step := src.values(), product(shape[axis+1:])
			for i := range want {
				if i/step%n > 0 {
					want[i], _ = fold(op, want[i-step], want[i])
				}
			}
			t.expectFolds(op, dst, want, n)
			t.next()
		}
	}
}
