package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func matMulCases() []Case {
	return slices.Concat(
		each("MatMul", numbers, true, func(t *trial) { matMuls(t, false) }),
		each("MatMulBias", floats, false, func(t *trial) { matMuls(t, true) }),
		each("MatMul/Large", floats[2:], false, largeMatMuls),
		each("MatMul/Deep", floats[:3], false, onHost(deepMatMuls)),
		each("QuantMatMul", floats[:3], true, fused(quantMatMuls)),
	)
}

// A matMulShape gives the batch axes of each tensor, and the sizes of the matrices.
type matMulShape struct {
	batch, a, b []int
	m, n, k     int
}

func matMuls(t *trial, bias bool) {
	for _, s := range []matMulShape{
		{m: 1, n: 1, k: 1}, {m: 0, n: 3, k: 2}, {m: 3, n: 5, k: 0}, {m: 1, n: 1, k: 99}, {m: 1, n: 37, k: 45}, {m: 37, n: 1, k: 45},
		{m: 32, n: 2, k: 32}, {m: 5, n: 23, k: 67}, {m: 9, n: 33, k: 1}, {m: 13, n: 17, k: 19}, {m: 29, n: 67, k: 71},
		{[]int{2, 3}, []int{2, 3}, []int{2, 3}, 5, 9, 7}, {[]int{2, 3}, []int{2, 1}, []int{3}, 5, 9, 7}, {[]int{4}, []int{4}, nil, 5, 9, 7},
		{[]int{3}, nil, []int{3}, 1, 9, 20}, {[]int{0}, []int{0}, nil, 2, 2, 2},
	} {
		for _, l := range [][3]layout{
			{dense, dense, dense}, {dense, dense, transposed}, {dense, transposed, dense}, {transposed, transposed, transposed},
			{padded, padded, padded}, {scattered, scattered, scattered}, {transposed, repeated, repeated},
		} {
			t.checkMatMul(s, l, bias)
			t.next()
		}
	}
}

// largeMatMuls crosses the edges of blocks and of threads' shares.
func largeMatMuls(t *trial) {
	for _, s := range []matMulShape{{m: 61, n: 301, k: 331}, {m: 2051, n: 19, k: 33}, {m: 3, n: 1031, k: 77}, {m: 2, n: 1, k: 20_001}} {
		for _, l := range [][3]layout{{dense, dense, dense}, {padded, dense, transposed}, {dense, transposed, padded}} {
			t.checkMatMul(s, l, false)
			t.next()
		}
	}
}

// deepMatMuls crosses the blocks in which 16-bit operands may be converted.
func deepMatMuls(t *trial) {
	for i, s := range []matMulShape{{m: 1, n: 133, k: 4150}, {m: 7, n: 9, k: 1100}, {m: 2, n: 515, k: 601}, {m: 53, n: 67, k: 530}, {m: 26, n: 261, k: 34}} {
		for _, l := range [][3]layout{{dense, dense, dense}, {padded, dense, transposed}, {transposed, transposed, padded}} {
			t.checkMatMul(s, l, i%2 == 1)
			t.next()
		}
	}
}

func quantMatMuls(t *trial, device devices.QuantMatMuler) {
	for i, s := range []matMulShape{{m: 1, n: 1, k: 32}, {m: 1, n: 131, k: 96}, {m: 2, n: 7, k: 2112}, {m: 7, n: 9, k: 64}, {m: 50, n: 67, k: 288}, {m: 3, n: 5, k: 4128}, {m: 65, n: 70, k: 32}} {
		for _, bits := range []int{8, 4} {
			t.shift = pick(t, 0, toSixteenBytes)
			l := []layout{dense, scattered}[i%2]
			dst, x := t.output(t.dtype, l, s.m, s.n), t.random(t.dtype, l, s.m, s.k)
			codes, scales := t.input(devices.Uint8, dense, t.between(0, 256), s.n, s.k*bits/8), t.random(devices.BFloat16, dense, s.n, s.k/32)
			weights, bytes := make([]float64, s.n*s.k), codes.ints()
			for block, scale := range scales.floats() {
				for j := range 32 {
					if bits == 8 {
						weights[32*block+j] = scale * float64(int8(bytes[32*block+j]))
					} else {
						weights[32*block+j] = scale * float64(bytes[16*block+j%16]>>(j/16*4)&15-8)
					}
				}
			}
			xs, want := x.floats(), make([]float64, s.m*s.n)
			for at := range want {
				want[at] = dot(xs[at/s.n*s.k:][:s.k], weights[at%s.n*s.k:])
			}
			if t.ran(device.QuantMatMul(dst.View, x.View, codes.View, scales.View, bits)) {
				t.expect("QuantMatMul", dst, want, 32, math.Sqrt(float64(s.k))*math.Exp2(float64(bits-1)))
			}
			t.next()
		}
	}
}

func (t *trial) checkMatMul(s matMulShape, l [3]layout, withBias bool) {
	shape := func(batch []int, rows, cols int) []int { return append(slices.Clone(batch), rows, cols) }
	dst, bias := t.output(t.dtype, l[0], shape(s.batch, s.m, s.n)...), none
	a, b := t.random(t.dtype, l[1], shape(s.a, s.m, s.k)...), t.random(t.dtype, l[2], shape(s.b, s.k, s.n)...)
	if withBias {
		bias = t.random(t.dtype, l[1], s.n)
		if fused, ok := optional[devices.BiasMatMuler](t); !ok || !t.ran(fused.MatMulBias(dst.View, a.View, b.View, bias.View)) {
			return
		}
	} else {
		t.must(t.device.MatMul(dst.View, a.View, b.View))
	}
	as, bs := a.broadcast(shape(s.batch, s.m, s.k)...).floats(), b.broadcast(shape(s.batch, s.k, s.n)...).floats()
	want := slices.Repeat(bias.floatsOr(s.n, 0), product(s.batch)*s.m)
	for row := range product(s.batch) * s.m {
		for k := range s.k {
			axpy(want[row*s.n:][:s.n], as[row*s.k+k], bs[(row/s.m*s.k+k)*s.n:])
		}
	}
	if t.dtype.IsFloat() {
		t.expect("MatMul", dst, want, 32, math.Sqrt(float64(s.k)))
	} else {
		t.expectInts("MatMul", dst, mapped(want, func(x float64) int64 { return int64(x) }))
	}
}

// axpy adds a*x to y.
func axpy(y []float64, a float64, x []float64) {
	for i := range y {
		y[i] += a * x[i]
	}
}

func dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}
