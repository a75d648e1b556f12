package conformance

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func indexCases() []Case {
	return slices.Concat(
		each("Gather", all, true, gather),
		each("Scatter/Store", all, false, func(t *trial) { scatter(t, false) }),
		each("Scatter/Add", all, true, func(t *trial) { scatter(t, true) }),
		each("Scatter/Runs", []devices.DType{devices.Bool, devices.Int32, devices.BFloat16, devices.Float32}, false, longRuns),
		each("BadIndex", []devices.DType{devices.Float32}, true, badIndex),
		each("Sort", all, false, sorting),
	)
}

// indexings are the shapes of the plain tensor, of the index and of the indexed tensor.
var indexings = []struct {
	axis                 int
	plain, index, target []int
}{
	{0, []int{1}, []int{1}, []int{1}},
	{0, []int{0}, []int{0}, []int{4}},
	{0, []int{5001}, []int{5001}, []int{99}},
	{0, []int{41, 37}, []int{41, 1}, []int{13, 37}},
	{0, []int{300, 130}, []int{300, 1}, []int{65, 130}},
	{1, []int{41, 37}, []int{1, 37}, []int{41, 13}},
	{1, []int{41, 1}, []int{41, 1}, []int{41, 10}},
	{1, []int{3, 9, 11}, []int{3, 9, 11}, []int{4, 5, 12}},
	{2, []int{3, 9, 11}, []int{3, 1, 11}, []int{3, 9, 6}},
}

// indices returns a tensor of indices, and the row-major place in target of each
// element of the plain tensor.
func (t *trial) indices(axis int, plain, shape, target []int, l layout) (*tensor, []int) {
	d, size := pick(t, devices.Int64, devices.Int64, devices.Int32, devices.Uint8), target[axis]
	lo := -size
	if d == devices.Uint8 {
		lo = 0
	}
	index := t.input(d, l, t.between(lo, size), shape...)
	return index, placesOf(index, axis, plain, target)
}

func placesOf(index *tensor, axis int, plain, target []int) []int {
	places, size := make([]int, product(plain)), target[axis]
	for i, k := range index.broadcast(plain...).ints() {
		at := unravel(i, plain)
		at[axis] = (int(k) + size) % size
		places[i] = ravel(at, target)
	}
	return places
}

func gather(t *trial) {
	for _, c := range indexings {
		for _, l := range []layout{dense, transposed, scattered} {
			index, places := t.indices(c.axis, c.plain, c.index, c.target, l)
			src, dst := t.input(t.dtype, l, t.hard(t.dtype), c.target...), t.output(t.dtype, pick(t, dense, l), c.plain...)
			t.must(t.device.Gather(dst.View, src.View, index.View, c.axis))
			values := src.values()
			t.expectValues("Gather", dst, mapped(places, func(at int) value { return values[at] }))
			t.next()
		}
	}
}

func scatter(t *trial, add bool) {
	for _, c := range indexings {
		for _, l := range []layout{dense, transposed, scattered} {
			index, places := t.indices(c.axis, c.plain, c.index, c.target, l)
			// Small whole numbers add exactly, in any order.
			src, dst := t.input(t.dtype, pick(t, dense, l), t.between(-3, 4), c.plain...), t.input(t.dtype, l, t.between(-3, 4), c.target...)
			t.checkScatter(dst, src, index, places, c.axis, add)
		}
	}
}

// longRuns has a few indices many times over, as padding gives to an embedding's gradient.
func longRuns(t *trial) {
	for i, c := range []struct {
		axis         int
		plain, index []int
	}{{0, []int{4200, 3}, []int{4200, 1}}, {1, []int{2, 3300}, []int{2, 3300}}, {0, []int{128, 2}, []int{1, 1}}, {1, []int{3, 200, 2}, []int{3, 200, 1}}} {
		for _, add := range []bool{true, false} {
			target := slices.Clone(c.plain)
			target[c.axis] = 5
			index := t.input(devices.Int64, dense, t.sometimes(4, always(2), intValue(0), intValue(0), intValue(3)), c.index...)
			// So few terms are not zero that every dtype holds their sums.
			terms := t.sometimes(1+c.plain[c.axis]/200, always(0), intValue(1), intValue(-1), intValue(2), intValue(-2))
			src, dst := t.input(t.dtype, layouts[i], terms, c.plain...), t.input(t.dtype, layouts[i], t.between(-1, 2), target...)
			t.checkScatter(dst, src, index, placesOf(index, c.axis, c.plain, target), c.axis, add)
		}
	}
}

func (t *trial) checkScatter(dst, src, index *tensor, places []int, axis int, add bool) {
	want := dst.values()
	t.must(t.device.Scatter(dst.View, src.View, index.View, axis, add))
	for i, v := range src.values() {
		if add {
			v, _ = fold(devices.Sum, want[places[i]], v)
		}
		want[places[i]] = v
	}
	t.expectValues("Scatter", dst, want)
	t.next()
}

func badIndex(t *trial) {
	for _, bad := range []int64{7, -8, 1 << 40, math.MinInt64} {
		for _, width := range []int{1, 33} {
			i := 0
			index := t.input(devices.Int64, dense, func() value { i++; return intValue([]int64{6, bad, -7}[i-1]) }, 3, 1)
			plain, target := t.random(t.dtype, dense, 3, width), t.random(t.dtype, dense, 7, width)
			t.expectIndexError(t.device.Gather(plain.View, target.View, index.View, 0), bad, 7)
			t.expectIndexError(t.device.Scatter(target.View, plain.View, index.View, 0, width > 1), bad, 7)
			t.fetch(plain)
			t.fetch(target)
			t.next()
		}
	}
}

// compare orders values with NaN last.
func compare(a, b value) int {
	if a.integer {
		return cmp.Compare(a.n, b.n)
	}
	return cmp.Compare(-b.f, -a.f)
}

func sorting(t *trial) {
	for _, shape := range lineShapes {
		for axis, n := range shape {
			for _, descending := range []bool{false, true} {
				src := t.input(t.dtype, t.anyLayout(), t.hard(t.dtype), shape...)
				values, indices := t.output(t.dtype, t.anyLayout(), shape...), t.output(devices.Int64, t.anyLayout(), shape...)
				t.must(t.device.Sort(values.View, indices.View, src.View, axis, descending))
				in, step := src.values(), product(shape[axis+1:])
				want, places := make([]value, len(in)), make([]int64, len(in))
				for first := range in {
					if first/step%n > 0 {
						continue
					}
					line := make([]int, n)
					for i := range line {
						line[i] = i
					}
					slices.SortStableFunc(line, func(a, b int) int {
						if descending {
							a, b = b, a
						}
						return compare(in[first+a*step], in[first+b*step])
					})
					for i, from := range line {
						want[first+i*step], places[first+i*step] = in[first+from*step], int64(from)
					}
				}
				t.expectValues("values", values, want)
				t.expectInts("indices", indices, places)
				t.next()
			}
		}
	}
}

func topKs(t *trial, device devices.TopKer) {
	for _, s := range [][2]int{{1, 1}, {9, 0}, {9, 9}, {300, 3}, {4200, 70}} {
		length, k := s[0], s[1]
		src := t.input(t.dtype, t.anyLayout(), t.sometimes(90, t.between(-50, 50), floatValue(math.NaN()), floatValue(math.Inf(1))), length, 2)
		indices := t.output(devices.Int64, t.anyLayout(), k, 2)
		if t.ran(device.TopK(indices.View, src.View, 0)) {
			xs, want := src.floats(), make([]int64, 2*k)
			for line := range 2 {
				order := make([]int, length)
				for i := range order {
					order[i] = i
				}
				// Negated, since Compare puts NaN first.
				slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(-xs[2*a+line], -xs[2*b+line]) })
				for i, at := range order[:k] {
					want[2*i+line] = int64(at)
				}
			}
			t.expectInts("TopK", indices, want)
		}
		t.next()
	}
}
