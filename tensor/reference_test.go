package tensor_test

import (
	"cmp"
	"math"
	"slices"
)

// An array is the plain Go twin of a tensor, in which the table states each operation.
type array struct {
	shape []int
	data  []float64
}

func size(shape []int) int {
	n := 1
	for _, s := range shape {
		n *= s
	}
	return n
}

// build makes an array from a function of the index.
func build(shape []int, f func(i []int) float64) array {
	a := array{shape, make([]float64, size(shape))}
	for at := range a.data {
		index := make([]int, len(shape))
		for axis, rest := len(shape)-1, at; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		a.data[at] = f(index)
	}
	return a
}

// at reads an element, and broadcasts.
func (a array) at(index ...int) float64 {
	position := 0
	for axis, i := range index[len(index)-len(a.shape):] {
		position = position*a.shape[axis] + i%a.shape[axis]
	}
	return a.data[position]
}

// zip applies f to the elements of arrays that broadcast.
func zip(xs []array, f func(v []float64) float64) array {
	var shape []int
	for _, x := range xs {
		for len(shape) < len(x.shape) {
			shape = slices.Insert(shape, 0, 1)
		}
		for i, s := range x.shape {
			if s != 1 {
				shape[len(shape)-len(x.shape)+i] = s
			}
		}
	}
	return build(shape, func(i []int) float64 {
		v := make([]float64, len(xs))
		for k, x := range xs {
			v[k] = x.at(i...)
		}
		return f(v)
	})
}

// alongLast replaces each row of the last axis by n elements, or drops the axis for n < 0.
// A scalar counts as a row of one.
func (a array) alongLast(n int, f func(row []float64) []float64) array {
	outer := a.shape[:max(len(a.shape)-1, 0)]
	width := size(a.shape[len(outer):])
	out := array{shape: slices.Clone(outer)}
	if n >= 0 && len(a.shape) > 0 {
		out.shape = append(out.shape, n)
	}
	for r := range size(outer) {
		out.data = append(out.data, f(slices.Clone(a.data[r*width:(r+1)*width]))...)
	}
	return out
}

func sum(row []float64) (s float64) {
	for _, x := range row {
		s += x
	}
	return s
}

func product(row []float64) float64 {
	p := 1.0
	for _, x := range row {
		p *= x
	}
	return p
}

func each(row []float64, f func(float64) float64) []float64 {
	out := make([]float64, len(row))
	for i, x := range row {
		out[i] = f(x)
	}
	return out
}

func running(f func([]float64) float64) func([]float64) []float64 {
	return func(row []float64) (out []float64) {
		for i := range row {
			out = append(out, f(row[:i+1]))
		}
		return out
	}
}

func mean(row []float64) float64 { return sum(row) / float64(len(row)) }

func variance(correction int) func([]float64) float64 {
	return func(row []float64) float64 {
		m := mean(row)
		return sum(each(row, func(x float64) float64 { return (x - m) * (x - m) })) / float64(max(len(row)-correction, 0))
	}
}

func rooted(f func([]float64) float64) func([]float64) float64 {
	return func(row []float64) float64 { return math.Sqrt(f(row)) }
}

func norm(p float64) func([]float64) float64 {
	return func(row []float64) float64 {
		return math.Pow(sum(each(row, func(x float64) float64 { return math.Pow(math.Abs(x), p) })), 1/p)
	}
}

func logSumExp(row []float64) float64 { return math.Log(sum(each(row, math.Exp))) }

func quantile(q float64) func([]float64) float64 {
	return func(row []float64) float64 {
		slices.Sort(row)
		whole, part := math.Modf(q * float64(len(row)-1))
		return row[int(whole)]*(1-part) + row[min(int(whole)+1, len(row)-1)]*part
	}
}

func order(row []float64, sign float64) []float64 {
	indices := running(func(r []float64) float64 { return float64(len(r) - 1) })(row)
	slices.SortStableFunc(indices, func(a, b float64) int { return cmp.Compare(sign*row[int(a)], sign*row[int(b)]) })
	return indices
}

func sorted(row []float64, sign float64) []float64 {
	return each(order(row, sign), func(i float64) float64 { return row[int(i)] })
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func choose(b bool, yes, no float64) float64 {
	if b {
		return yes
	}
	return no
}

func total(n int, f func(k int) float64) float64 {
	return sum(build([]int{n}, func(i []int) float64 { return f(i[0]) }).data)
}
