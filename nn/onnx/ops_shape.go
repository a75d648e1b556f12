package onnx

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

func shapeOperators() table {
	return table{
		"Shape": {"start end", func(c *call) val {
			shape := c.x(0).Shape()
			start, end := bound(c.int("start", 0), len(shape), 0, 0), bound(c.int("end", len(shape)), len(shape), 0, 0)
			return tensor.Of(shape[start:max(start, end)]).To("cpu")
		}},
		"Size": {"", func(c *call) val { return tensor.Of(c.x(0).Len()).To("cpu") }},
		"Reshape": {"allowzero", func(c *call) val {
			x, shape := c.x(0), c.ints(1)
			for i, size := range shape {
				if size == 0 && !c.is("allowzero") {
					shape[i] = x.Dim(i)
				}
			}
			return x.Reshape(shape...)
		}},
		"Flatten": {"axis", func(c *call) val { return matrix(c.x(0), c.int("axis", 1)) }},
		"Transpose": {"perm", func(c *call) val {
			x, order := c.x(0), c.attribute("perm").Ints
			if order == nil {
				order = axesOr(nil, x.Rank())
				slices.Reverse(order)
			}
			return x.Permute(order...)
		}},
		"Squeeze": {"axes", func(c *call) val {
			x, given := c.x(0), c.list(1, "axes")
			for _, axis := range slices.Backward(slices.Sorted(slices.Values(axesOr(given, x.Rank())))) {
				if len(given) > 0 && x.Dim(axis) != 1 {
					refuse("axis %d of %v is not of size 1", axis, x.Shape())
				}
				x = x.Squeeze(axis)
			}
			return x
		}},
		"Unsqueeze": {"axes", func(c *call) val {
			x, axes := c.x(0), c.list(1, "axes")
			for i := range axes {
				axes[i] = axisOf(axes[i], x.Rank()+len(axes))
			}
			slices.Sort(axes)
			for _, axis := range axes {
				x = x.Unsqueeze(axis)
			}
			return x
		}},
		"Expand": {"", func(c *call) val {
			x, shape := c.x(0), c.ints(1)
			shape = append(slices.Repeat([]int{1}, max(0, x.Rank()-len(shape))), shape...)
			for i := 1; i <= x.Rank(); i++ {
				if shape[len(shape)-i] == 1 {
					shape[len(shape)-i] = x.Dim(-i)
				}
			}
			return x.BroadcastTo(shape...)
		}},
		"Tile":   {"", func(c *call) val { return c.x(0).Tile(c.ints(1)...) }},
		"Concat": {"axis", func(c *call) val { return tensor.Concat(c.int("axis", 0), c.from(0)...) }},
		"Split": {"axis split num_outputs", func(c *call) val {
			x, axis, sizes := c.x(0), c.int("axis", 0), c.list(1, "split")
			if n, parts := x.Dim(axis), len(c.out); len(sizes) == 0 {
				each := (n + parts - 1) / parts
				for i := range parts {
					sizes = append(sizes, max(0, min(each, n-i*each)))
				}
			}
			pieces := x.SplitSizes(axis, sizes...)
			return c.results(pieces[0], pieces[1:]...)
		}},
		"Slice": {"starts ends axes", slice},
		"Pad":   {"mode=constant|reflect|edge|wrap pads value", pad},
		"CenterCropPad": {"axes", func(c *call) val {
			x, sizes := c.x(0), c.ints(1)
			for i, axis := range axesOr(c.attribute("axes").Ints, x.Rank()) {
				extra := sizes[i] - x.Dim(axis)
				x = padOrCrop(x, axis, extra/2, extra-extra/2, 0)
			}
			return x
		}},
		"Trilu": {"upper", func(c *call) val {
			if c.int("upper", 1) == 0 {
				return c.x(0).Tril(int(c.number(1, 0)))
			}
			return c.x(0).Triu(int(c.number(1, 0)))
		}},
		"DepthToSpace": {"blocksize mode=DCR|CRD", func(c *call) val {
			x, b := c.x(0), c.int("blocksize", 0)
			n, depth, h, w := x.Dim(0), x.Dim(1)/(b*b), x.Dim(2), x.Dim(3)
			if c.text("mode", "") == "CRD" {
				return x.Reshape(n, depth, b, b, h, w).Permute(0, 1, 4, 2, 5, 3).Reshape(n, depth, h*b, w*b)
			}
			return x.Reshape(n, b, b, depth, h, w).Permute(0, 3, 4, 1, 5, 2).Reshape(n, depth, h*b, w*b)
		}},
		"SpaceToDepth": {"blocksize", func(c *call) val {
			x, b := c.x(0), c.int("blocksize", 0)
			n, depth, h, w := x.Dim(0), x.Dim(1), x.Dim(2)/b, x.Dim(3)/b
			return x.Reshape(n, depth, h, b, w, b).Permute(0, 3, 5, 1, 2, 4).Reshape(n, depth*b*b, h, w)
		}},

		"ConstantOfShape": {"value", func(c *call) val {
			v := c.value
			if v == nil {
				v = tensor.Zeros()
			}
			return v.Reshape().As(c.model.converted(v.DType())).BroadcastTo(c.ints(0)...)
		}},
		"EyeLike": {"dtype=type k", func(c *call) val {
			x := c.x(0)
			return c.count(x.Dim(0), 0, 2).Add(c.int("k", 0)).Eq(c.count(x.Dim(1), 1, 2)).As(c.dtype("dtype", x.DType()))
		}},
		"Range": {"", func(c *call) val {
			start := c.x(0).Reshape()
			n := math.Ceil((c.x(1).Item() - start.Item()) / c.x(2).Item())
			if !(n < 1<<53) {
				refuse("it would have %v elements", n)
			}
			steps := c.count(int(max(n, 0)), 0, 1)
			if start.DType().IsFloat() {
				steps = steps.As(wide(start).DType())
			}
			return steps.Mul(c.x(2).Reshape()).Add(start).As(start.DType())
		}},
	}
}

// bound makes an index of an axis of size n count from the start, and holds it between lo and
// n+hi.
func bound(i, n, lo, hi int) int {
	if i < 0 {
		i += n
	}
	return min(max(i, lo), n+hi)
}

func slice(c *call) val {
	x, starts, ends, axes, steps := c.x(0), c.list(1, "starts"), c.list(2, "ends"), c.list(3, "axes"), c.list(4, "")
	for i := range starts {
		axis, step := i, 1
		if len(axes) > 0 {
			axis = axes[i]
		}
		n := x.Dim(axis)
		if len(steps) > 0 {
			step = min(max(steps[i], -n-1), n+1)
		}
		lo, hi := bound(starts[i], n, 0, 0), bound(ends[i], n, 0, 0)
		if step < 0 {
			x, step = x.Flip(axis), -step
			lo, hi = n-1-bound(starts[i], n, 0, -1), n-1-bound(ends[i], n, -1, -1)
		}
		if hi-lo < n || step != 1 {
			x = x.SliceStep(axis, lo, max(lo, hi), step)
		}
	}
	return x
}

// padOrCrop pads with a number, and cuts where a side is negative.
func padOrCrop(x val, axis, before, after int, with float64) val {
	if before > 0 || after > 0 {
		x = x.Pad(axis, max(before, 0), max(after, 0), with)
	}
	if before < 0 || after < 0 {
		x = x.Slice(axis, max(-before, 0), x.Dim(axis)+min(after, 0))
	}
	return x
}

func pad(c *call) val {
	x, pads, mode := c.x(0), c.list(1, "pads"), c.text("mode", "constant")
	axes := axesOr(c.list(3, ""), x.Rank())
	if len(pads) != 2*len(axes) {
		refuse("the pads %v do not fit %d axes", pads, len(axes))
	}
	for i, axis := range axes {
		before, after := pads[i], pads[len(axes)+i]
		if mode == "constant" || before <= 0 && after <= 0 {
			x = padOrCrop(x, axis, before, after, c.number(2, c.float("value", 0)))
			continue
		}
		x = padOrCrop(x, axis, min(before, 0), min(after, 0), 0)
		n, before, after := x.Dim(axis), max(before, 0), max(after, 0)
		from := make([]int, limited(before+n+after))
		for j := range from {
			switch at := j - before; {
			case mode == "edge" || n == 1:
				from[j] = min(max(at, 0), n-1)
			case mode == "wrap":
				from[j] = (at%n + n) % n
			default:
				at = max(at, -at) % (2*n - 2)
				from[j] = min(at, 2*n-2-at)
			}
		}
		x = x.Take(axis, c.of(from))
	}
	return x
}
