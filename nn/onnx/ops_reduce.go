package onnx

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

func reduceOperators() table {
	same := func(x val) val { return x }
	return table{
		"ReduceSum":       reduction(same, val.Sum, same, 0),
		"ReduceMean":      reduction(same, mean, same, math.NaN()),
		"ReduceProd":      reduction(same, val.Prod, same, 1),
		"ReduceMax":       reduction(same, val.Max, same, minusInfinity),
		"ReduceMin":       reduction(same, val.Min, same, math.Inf(1)),
		"ReduceL1":        reduction(val.Abs, val.Sum, same, 0),
		"ReduceL2":        reduction(val.Square, val.Sum, val.Sqrt, 0),
		"ReduceSumSquare": reduction(val.Square, val.Sum, same, 0),
		"ReduceLogSum":    reduction(same, val.Sum, val.Log, 0),
		"ReduceLogSumExp": reduction(same, val.LogSumExp, same, minusInfinity),
		"ArgMax":          arg(val.ArgMax),
		"ArgMin":          arg(val.ArgMin),
		"CumSum":          running(val.CumSum, 0),
		"CumProd":         running(val.CumProd, 1),
		"Softmax":         rowwise(val.Softmax),
		"LogSoftmax":      rowwise(val.LogSoftmax),
		"Hardmax": rowwise(func(x val, axis int) val {
			return x.ArgMax(axis).OneHot(x.Dim(axis)).MoveAxis(-1, axis).As(x.DType())
		}),
		"TopK": {"axis k largest sorted", func(c *call) val {
			sort, axis, k := val.SortDescending, c.int("axis", -1), c.list(1, "k")[0]
			if c.int("largest", 1) == 0 {
				sort = val.Sort
			}
			values, indices := sort(c.x(0), axis)
			return c.results(values.Slice(axis, 0, k), indices.Slice(axis, 0, k))
		}},
		"Unique": {"axis sorted", unique},
	}
}

func mean(x val, axes ...int) val {
	if !x.DType().IsFloat() {
		x = x.As(tensor.Float64)
	}
	return x.Mean(axes...)
}

// reduction applies before to the elements and after to the result. Of no elements, reduce
// gives identity.
func reduction(before func(val) val, reduce func(val, ...int) val, after func(val) val, identity float64) operator {
	return formula("axes keepdims noop_with_empty_axes", func(c *call, x val) val {
		given := c.list(1, "axes")
		if x.Rank() == 0 || len(given) == 0 && c.is("noop_with_empty_axes") {
			return after(before(x))
		}
		axes := axesOr(given, x.Rank())
		if c.int("keepdims", 1) != 0 {
			axes = append(axes, tensor.KeepDims)
		}
		if x.Len() == 0 {
			return after(filled(x.Sum(axes...).As(x.DType()), identity))
		}
		return after(reduce(before(x), axes...))
	})
}

// filled is FullLike, where an infinity stands for the end of an integer's range.
func filled(like val, v float64) val {
	if like.DType().IsFloat() || !math.IsInf(v, 0) {
		return tensor.FullLike(like, v)
	}
	ends := map[tensor.DType][2]int{
		tensor.Bool: {0, 1}, tensor.Uint8: {0, 255},
		tensor.Int32: {math.MinInt32, math.MaxInt32}, tensor.Int64: {math.MinInt64, math.MaxInt64},
	}[like.DType()]
	if v > 0 {
		ends[0] = ends[1]
	}
	return tensor.Of(ends[0]).To(like.Device()).As(like.DType()).BroadcastTo(like.Shape()...)
}

func arg(find func(val, int) val) operator {
	return operator{"axis keepdims select_last_index", func(c *call) (y val) {
		x := c.x(0)
		axis := axisOf(c.int("axis", 0), x.Rank())
		if c.is("select_last_index") {
			y = find(x.Flip(axis), axis).Neg().Add(x.Dim(axis) - 1)
		} else {
			y = find(x, axis)
		}
		if c.int("keepdims", 1) != 0 {
			return y.Unsqueeze(axis)
		}
		return y
	}}
}

func running(scan func(val, int) val, identity float64) operator {
	return formula("exclusive reverse", func(c *call, x val) val {
		axis := c.ints(1)[0]
		if c.is("reverse") {
			x = x.Flip(axis)
		}
		if c.is("exclusive") {
			x = x.Pad(axis, 1, 0, identity).Slice(axis, 0, x.Dim(axis))
		}
		if x = scan(x, axis); c.is("reverse") {
			return x.Flip(axis)
		}
		return x
	})
}

// rowwise works along an axis, which before opset 13 takes in all later axes too.
func rowwise(f func(x val, axis int) val) operator {
	return operator{"axis", func(c *call) val {
		x := c.x(0)
		if c.opset >= 13 {
			return f(x, axisOf(c.int("axis", -1), x.Rank()))
		}
		return f(matrix(x, c.int("axis", 1)), 1).Reshape(x.Shape()...)
	}}
}

func unique(c *call) val {
	x, axis := c.x(0), c.int("axis", 0)
	if c.attribute("axis") == &absent {
		x = x.Flatten()
	}
	// Ranks compare as the elements do, and are exact for every dtype.
	rows := matrix(x.MoveAxis(axis, 0), 1)
	n, width := limited(rows.Dim(0)), rows.Dim(1)
	sorted, from := rows.Flatten().Sort(0)
	var ranks []int
	if limited(x.Len()) > 0 {
		rises := sorted.Ne(sorted.Roll(0, 1)).CumSum(0)
		ranks = rises.Scatter(0, from, rises).Ints()
	}
	compare := func(i, j int) int { return slices.Compare(ranks[i*width:][:width], ranks[j*width:][:width]) }
	var groups [][]int
	for k, i := range slices.SortedStableFunc(slices.Values(tensor.Arange(n).Ints()), compare) {
		if k == 0 || compare(i, groups[len(groups)-1][0]) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], i)
	}
	if c.int("sorted", 1) == 0 {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}
	first, inverse, counts := make([]int, len(groups)), make([]int, n), make([]int, len(groups))
	for g, members := range groups {
		first[g], counts[g] = members[0], len(members)
		for _, i := range members {
			inverse[i] = g
		}
	}
	return c.results(x.Take(axis, c.of(first)), c.of(first), c.of(inverse), c.of(counts))
}
