package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// tileCases take the paths that a device keeps for aligned views, and cross the edges
// at which a GPU needs another tile or another launch.
func tileCases() []Case {
	one := []devices.DType{devices.Float32}
	return slices.Concat(
		each("Map/Aligned", floats, true, alignedMaps), each("MatMul/Tiles", numbers, false, tiledMatMuls),
		each("MatMul/FewRows", floats[:3], false, fewRows),
		each("Attention/Wide", one, false, fused(wideAttentions)), each("Conv/Wide", one, false, fused(wideConvs)),
		each("Conv/Patches", floats[1:], false, onHost(fused(patchedConvs))), each("MaxPool/Patches", floats[2:], false, onHost(fused(patchedMaxPools))),
		each("Map/Short", floats[:2], false, shortMaps),
		each("Adam/Many", one, false, fused(manyAdams)),
	)
}

// onHost returns a case for the edges of a CPU's cache blocks. It would tell nothing new about a
// GPU, and take long on an emulated one.
func onHost(run func(*trial)) func(*trial) {
	return func(t *trial) {
		if t.device.Info().Queued {
			t.report.Declined++
			return
		}
		run(t)
	}
}

func alignedMaps(t *trial) {
	t.shift = 1
	for _, shapes := range [][2][]int{{{1028}, {1028}}, {{5, 12}, {12}}, {{5, 12}, {5, 1}}, {{3, 2, 8}, {3, 1, 8}}, {{8, 12}, {}}, {{6, 6}, {6}}} {
		full, part := shapes[0], shapes[1]
		for _, l := range []layout{dense, transposed, padded} {
			a, b := t.random(t.dtype, l, full...), t.random(t.dtype, dense, part...)
			t.checkMap(devices.Add, t.dtype, t.output(t.dtype, pick(t, dense, l), full...), [3]*tensor{b, a, none})

			a = t.random(t.dtype, l, full...)
			t.checkMap(devices.Add, t.dtype, a, [3]*tensor{a, scalar(floatValue(0.5)), none})

			a, b = t.random(t.dtype, l, full...), t.random(t.dtype, dense, part...)
			t.checkMap(devices.Lt, t.dtype, t.output(devices.Bool, l, full...), [3]*tensor{a, b, none})

			a, b = t.random(t.dtype, dense, part...), t.random(t.dtype, l, full...)
			t.checkMap(devices.Where, t.dtype, t.output(t.dtype, l, full...), [3]*tensor{t.random(devices.Bool, l, full...), a, b})
		}
	}
}

// shortMaps has the long rows of one 16-bit dtype for which a device may have kernels of their own.
func shortMaps(t *trial) {
	for op := range devices.Op(devices.NumOps) {
		info := &devices.Ops[op]
		if info.Predicate || info.Arity > 2 || (op > devices.Sqrt && op < devices.ReLU) {
			continue
		}
		for _, second := range []func() *tensor{
			func() *tensor { return t.random(t.dtype, dense, 135) }, func() *tensor { return scalar(floatValue(0.3)) },
		}[:info.Arity] {
			a, b := t.input(t.dtype, padded, t.sometimes(30, t.ordinary(t.dtype), floatValue(math.NaN()), floatValue(0)), 2, 135), none
			if info.Arity == 2 {
				b = second()
			}
			t.checkMap(op, t.dtype, t.output(t.dtype, dense, 2, 135), [3]*tensor{a, b, none})
		}
	}
}

func tiledMatMuls(t *trial) {
	deep := []int{1, 2, 1, 1, 1, 1, 1, 1, 1, 1}
	for _, s := range []matMulShape{{m: 65, n: 66, k: 3}, {[]int{2}, []int{2}, nil, 3, 2, 530}, {deep, deep, nil, 2, 3, 513}} {
		t.checkMatMul(s, [3]layout{scattered, dense, scattered}, t.dtype.IsFloat())
		t.next()
	}
}

// fewRows has the products of a layer in decoding, whose weight is aligned and transposed.
func fewRows(t *trial) {
	t.shift = toSixteenBytes
	for i, s := range []matMulShape{{m: 1, n: 37, k: 8}, {m: 1, n: 5, k: 4104}, {m: 6, n: 10, k: 1032}, {[]int{1}, []int{1}, nil, 16, 3, 24}, {[]int{2}, []int{2}, nil, 1, 3, 16}} {
		t.checkMatMul(s, [3]layout{pick(t, dense, scattered), pick(t, dense, scattered), transposed}, i%2 == 0)
		t.next()
	}
}

func wideAttentions(t *trial, device devices.Attender) {
	for _, s := range []attentionShape{{[]int{2}, 67, 66, 70, 5, false, true}, {nil, 5, 130, 3, 129, false, false}, {nil, 129, 65, 65, 66, true, false}, {nil, 9, 7, 200, 3, false, false}} {
		checkAttention(t, device, s, pick(t, dense, scattered))
		t.next()
	}
}

func wideConvs(t *trial, device devices.Convolver) {
	for _, s := range []convShape{{slide([]int{4, 3}, []int{2, 1}, 1, 0, 1), 2, 2, 65, 67}, {slide([]int{300}, []int{2}, 1, 0, 1), 2, 2, 2, 3}} {
		checkConv(t, device, s, dense, 0)
		t.next()
	}
}

// largeGeometries have outputs that a device may cut into patches, in every way.
var largeGeometries = []geometry{
	slide([]int{7, 281}, []int{3, 3}, 1, 1, 1), slide([]int{75, 67}, []int{3, 3}, 2, 1, 1), slide([]int{5, 560}, []int{2, 4}, 2, 1, 1),
	slide([]int{3, 1100}, []int{1, 2}, 1, 0, 1), slide([]int{2300}, []int{4}, 2, 1, 1), slide([]int{1500}, []int{3}, 1, 1, 300),
	slide([]int{30, 9}, []int{2, 1}, 1, 0, 11), slide([]int{17, 23}, []int{5, 5}, 5, 0, 1), slide([]int{9, 16}, []int{1, 1}, 2, 0, 1),
	slide([]int{3, 13, 12}, []int{3, 3, 3}, 1, 1, 1), slide([]int{2, 40}, []int{1, 3}, 7, 0, 2), slide([]int{12, 1}, []int{3, 1}, 1, 0, 1),
}

func patchedConvs(t *trial, device devices.Convolver) {
	shapes := []convShape{
		{slide([]int{7, 7}, []int{3, 3}, 1, 1, 1), 7, 37, 1, 1}, {slide([]int{16, 16}, []int{3, 3}, 2, 1, 1), 5, 9, 1, 2},
		{slide([]int{3, 3}, []int{2, 2}, 2, 1, 1), 3, 1, 101, 103}, {slide([]int{2, 3, 5}, []int{1, 1, 1}, 1, 0, 1), 9, 1, 150, 7},
		{slide([]int{13, 15}, []int{1, 1}, 1, 0, 1), 2, 2, 8, 14}, {slide([]int{1100}, []int{1}, 1, 0, 1), 1, 1, 148, 2},
		{slide([]int{80}, []int{32}, 16, 0, 1), 1, 1, 1, 9}, {slide([]int{2}, []int{3}, 1, 1, 1), 1, 1, 21, 5}, {slide([]int{1, 1}, []int{1, 1}, 1, 0, 1), 2, 1, 40, 9},
		{slide([]int{6, 9}, []int{2, 2}, 2, 0, 1), 21, 1, 1, 1}, {slide([]int{4, 6}, []int{3, 3}, 3, 1, 1), 10, 1, 2, 3},
		{slide([]int{3, 4, 4}, []int{2, 3, 3}, 3, 1, 2), 1, 1, 3, 2},
	}
	for i, g := range largeGeometries {
		shapes = append(shapes, convShape{g, 1 + i%2, 1, 2, 1 + i%3})
	}
	shapes = append(shapes, convShape{slide([]int{1}, []int{1}, 2, 1, 1), 1, 2, 1, 1}) // it reads only padding
	for range 40 {
		shapes = append(shapes, convShape{t.oddGeometry(), pick(t, 1, 2, 3), pick(t, 1, 1, 3), pick(t, 1, 2, 4), pick(t, 1, 2, 7)})
	}
	for _, s := range shapes {
		checkConv(t, device, s, dense, 0)
		t.next()
	}
}

// oddGeometry differs from axis to axis, and its padding may be wider than its kernel.
func (t *trial) oddGeometry() (g geometry) {
	for axis := range 1 + t.rand.IntN(2) {
		kernel := pick(t, 1, 1, 2, 3, 4)
		g.Stride[axis], g.Dilation[axis], g.Padding[axis] = pick(t, 1, 1, 2, 2, 3, 6), pick(t, 1, 1, 2, 9), pick(t, 0, 0, 1, 2, 5)
		least := g.Dilation[axis]*(kernel-1) + 1 - 2*g.Padding[axis]
		g.in, g.kernel = append(g.in, max(1+t.rand.IntN(pick(t, 2, 20)), least)), append(g.kernel, kernel)
	}
	return g
}

func patchedMaxPools(t *trial, device devices.MaxPooler) {
	for _, g := range append(largeGeometries[:8:8], slide([]int{7, 7}, []int{7, 7}, 7, 0, 1), slide([]int{90}, []int{40}, 30, 10, 1)) {
		checkMaxPool(t, device, g, dense)
		t.next()
	}
}

func manyAdams(t *trial, device devices.AdamStepper) {
	checkAdam(t, device, slices.Repeat([][]int{{5}, {0}, {3, 2}, {2049}, {0}}, 11))
}
