package conformance

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func windowCases() []Case {
	return slices.Concat(each("Conv", floats, true, fused(convs)), each("Conv/Thick", floats, true, fused(thickConvs)), each("MaxPool", floats, true, fused(maxPools)))
}

// A geometry is a window that slides over an input.
type geometry struct {
	in, kernel []int
	devices.Window
	extra int // padding after the input, beyond that before it
}

func slide(in, kernel []int, stride, padding, dilation int) geometry {
	return geometry{in, kernel, devices.Window{
		Stride: [3]int{stride, stride, stride}, Padding: [3]int{padding, padding, padding}, Dilation: [3]int{dilation, dilation, dilation},
	}, 0}
}

func (g geometry) lopsided(extra int) geometry {
	g.extra = extra
	return g
}

// anyGeometry returns a small geometry whose padding is at most half of its kernel.
func (t *trial) anyGeometry() (g geometry) {
	for axis := range 1 + t.rand.IntN(3) {
		kernel := 1 + t.rand.IntN(3)
		g.Stride[axis], g.Padding[axis], g.Dilation[axis] = 1+t.rand.IntN(3), t.rand.IntN(kernel/2+1), 1+t.rand.IntN(2)
		g.in, g.kernel = append(g.in, 5+t.rand.IntN(5)), append(g.kernel, kernel)
	}
	return g
}

func (g geometry) out() []int {
	out := make([]int, len(g.in))
	for i := range out {
		out[i] = (g.in[i]+2*g.Padding[i]+g.extra-g.Dilation[i]*(g.kernel[i]-1)-1)/g.Stride[i] + 1
	}
	return out
}

// walk visits each output, tap and input that meet, by their row-major places.
func (g geometry) walk(visit func(output, tap, input int)) {
	out := g.out()
	for output := range product(out) {
		for tap := range product(g.kernel) {
			at, k, inside := unravel(output, out), unravel(tap, g.kernel), true
			for i, size := range g.in {
				at[i] = at[i]*g.Stride[i] + k[i]*g.Dilation[i] - g.Padding[i]
				inside = inside && at[i] >= 0 && at[i] < size
			}
			if inside {
				visit(output, tap, ravel(at, g.in))
			}
		}
	}
}

type convShape struct {
	geometry
	images, groups, channels, filters int // the last two in a group
}

func convs(t *trial, device devices.Convolver) {
	shapes := []convShape{
		{slide([]int{28, 28}, []int{5, 5}, 1, 2, 1), 3, 1, 1, 6},
		{slide([]int{14, 14}, []int{5, 5}, 1, 0, 1), 2, 1, 6, 16},
		{slide([]int{19, 17}, []int{3, 3}, 1, 1, 1), 1, 1, 37, 7},
		{slide([]int{5, 3}, []int{1, 1}, 1, 0, 1), 35, 1, 9, 33},
		{slide([]int{4, 4}, []int{3, 3}, 1, 1, 1), 47, 2, 2, 3},
		{slide([]int{2003}, []int{9}, 1, 4, 1), 1, 1, 5, 2},
		{slide([]int{2, 2}, []int{2, 2}, 1, 3, 1), 2, 3, 1, 1},
	}
	for range 12 {
		shapes = append(shapes, convShape{t.anyGeometry(), 1 + t.rand.IntN(2), 1 + t.rand.IntN(2), 1 + t.rand.IntN(3), 1 + t.rand.IntN(3)})
	}
	for i, s := range shapes {
		checkConv(t, device, s, []layout{dense, dense, scattered}[i%3], i%4)
		t.next()
	}
}

// thickConvs has channels enough for a GPU to tile each pass, or to give it to a library.
func thickConvs(t *trial, device devices.Convolver) {
	uneven := geometry{in: []int{7, 9}, kernel: []int{3, 2}, Window: devices.Window{Stride: [3]int{2, 1}, Padding: [3]int{0, 1}, Dilation: [3]int{1, 3}}}
	for i, s := range []convShape{
		{slide([]int{6, 5}, []int{3, 3}, 1, 1, 1), 3, 1, 16, 24},
		{uneven, 2, 2, 9, 10},
		{slide([]int{30}, []int{3}, 3, 2, 2), 2, 1, 10, 12},
		{slide([]int{3, 4, 5}, []int{2, 1, 3}, 1, 1, 1), 1, 1, 9, 9},
		{slide([]int{4, 5}, []int{2, 2}, 1, 0, 1).lopsided(1), 2, 1, 9, 11},
		{slide([]int{5, 4}, []int{1, 1}, 2, 0, 1), 3, 1, 67, 65},
	} {
		checkConv(t, device, s, []layout{dense, scattered}[i%2], i/4)
		t.next()
	}
}

// checkConv runs a variant: whole, with no bias, with no dx, or with dx alone.
func checkConv(t *trial, device devices.Convolver, s convShape, l layout, variant int) {
	filters := s.groups * s.filters
	x := t.random(t.dtype, l, append([]int{s.images, s.groups * s.channels}, s.in...)...)
	weight, bias := t.random(t.dtype, l, append([]int{filters, s.channels}, s.kernel...)...), t.random(t.dtype, l, filters)
	y := t.output(t.dtype, l, append([]int{s.images, filters}, s.out()...)...)
	dy, dx := t.random(t.dtype, l, y.Dims()...), t.output(t.dtype, l, x.Dims()...)
	dweight, dbias := t.output(t.dtype, l, weight.Dims()...), t.output(t.dtype, l, filters)
	keptX, keptWeight := x, weight
	switch variant {
	case 1:
		bias, dbias = none, none
	case 2:
		dx, keptWeight = none, none
	case 3:
		dweight, dbias, keptX = none, none, none
	}

	xs, ws, bs, gs := x.floats(), weight.floats(), bias.floatsOr(filters, 0), dy.floats()
	wantY, wantDx, wantDw, wantDb := make([]float64, len(gs)), make([]float64, len(xs)), make([]float64, len(ws)), make([]float64, filters)
	inputs, outputs, taps := product(s.in), product(s.out()), product(s.kernel)
	for i, g := range gs {
		wantY[i] = bs[i/outputs%filters]
		wantDb[i/outputs%filters] += g
	}
	s.walk(func(output, tap, input int) {
		for f := range s.images * filters {
			for c := range s.channels {
				yi, xi, wi := f*outputs+output, (f/s.filters*s.channels+c)*inputs+input, (f%filters*s.channels+c)*taps+tap
				wantY[yi] += ws[wi] * xs[xi]
				wantDx[xi] += ws[wi] * gs[yi]
				wantDw[wi] += xs[xi] * gs[yi]
			}
		}
	})
	if t.ran(device.Conv(y.View, x.View, weight.View, bias.View, s.Window, s.groups)) {
		t.expectClose("y", y, wantY)
	}
	if t.ran(device.ConvGrad(dx.View, dweight.View, dbias.View, dy.View, keptX.View, keptWeight.View, s.Window, s.groups)) {
		t.expectClose("dx", dx, wantDx)
		t.expectClose("dweight", dweight, wantDw)
		t.expectClose("dbias", dbias, wantDb)
	}
}

func maxPools(t *trial, device devices.MaxPooler) {
	geometries := []geometry{
		slide([]int{28, 28}, []int{2, 2}, 2, 0, 1), slide([]int{10, 10}, []int{2, 2}, 2, 0, 1), slide([]int{5, 71}, []int{2, 2}, 2, 0, 1),
		slide([]int{33, 35}, []int{3, 3}, 2, 1, 1), slide([]int{6, 41}, []int{3, 3}, 1, 1, 1), slide([]int{99}, []int{2}, 2, 0, 1),
	}
	for range 12 {
		geometries = append(geometries, t.anyGeometry())
	}
	for i, g := range geometries {
		checkMaxPool(t, device, g, []layout{dense, dense, dense, scattered}[i%4])
		t.next()
	}
}

func checkMaxPool(t *trial, device devices.MaxPooler, g geometry, l layout) {
	const images, channels = 3, 5
	var size [3]int
	copy(size[:], g.kernel)
	next := t.sometimes(12, t.between(-4, 4), floatValue(math.NaN()), floatValue(math.Inf(-1)))
	x := t.input(t.dtype, l, next, append([]int{images, channels}, g.in...)...)
	y := t.output(t.dtype, l, append([]int{images, channels}, g.out()...)...)
	where := t.output(devices.Int32, dense, y.Dims()...)
	if !t.ran(device.MaxPool(y.View, where.View, x.View, size, g.Window)) {
		return
	}
	xs, inputs, outputs := x.values(), product(g.in), product(g.out())
	want, places := make([]value, y.Len()), slices.Repeat([]int64{-1}, y.Len())
	g.walk(func(output, _, input int) {
		for c := range images * channels {
			o, v := c*outputs+output, xs[c*inputs+input]
			if _, wins := fold(devices.ReduceMax, want[o], v); wins || places[o] < 0 {
				want[o], places[o] = v, int64(input)
			}
		}
	})
	t.expectValues("y", y, want)
	t.expectInts("where", where, places)

	dy, dx := t.input(t.dtype, l, t.between(-3, 4), y.Dims()...), t.output(t.dtype, l, x.Dims()...)
	if t.ran(device.MaxPoolGrad(dx.View, dy.View, where.View, size, g.Window)) {
		wantDx := make([]float64, len(xs))
		for i, v := range dy.floats() {
			wantDx[i/outputs*inputs+int(places[i])] += v
		}
		t.expect("dx", dx, wantDx, 0, 0)
	}
}
