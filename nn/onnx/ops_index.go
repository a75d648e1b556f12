package onnx

import (
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

func indexOperators() table {
	const reductions = "reduction=none|add|mul|max|min"
	scatterElements := operator{"axis " + reductions, func(c *call) val {
		x, indices := c.x(0), c.x(1)
		axis, places := axisOf(c.int("axis", 0), x.Rank()), c.of(0)
		for a, n := range x.Shape() {
			at := indices
			if a != axis {
				at = c.count(indices.Dim(a), a, x.Rank())
			}
			places = places.Mul(n).Add(inRange(at, n))
		}
		return scatter(c, x.Reshape(x.Len(), 1), places.Flatten(), c.x(2)).Reshape(x.Shape()...)
	}}
	return table{
		"Gather": {"axis", func(c *call) val {
			if at := c.host(1); at.Rank() == 0 && at.Device() == "cpu" {
				return c.x(0).Select(c.int("axis", 0), at.Int())
			}
			return c.x(0).Take(c.int("axis", 0), c.x(1))
		}},
		"GatherElements": {"axis", func(c *call) val { return c.x(0).Gather(c.int("axis", 0), c.x(1)) }},
		"GatherND": {"batch_dims", func(c *call) val {
			x, batch := c.x(0), c.int("batch_dims", 0)
			places, axes := rowNumbers(c, x, c.x(1), batch)
			return x.Reshape(slices.Insert(x.Shape()[axes:], 0, product(x.Shape()[:axes]))...).Take(0, places)
		}},
		"ScatterElements": scatterElements,
		"Scatter":         scatterElements,
		"ScatterND": {reductions, func(c *call) val {
			x := c.x(0)
			places, axes := rowNumbers(c, x, c.x(1), 0)
			return scatter(c, matrix(x, axes), places.Flatten(), c.x(2)).Reshape(x.Shape()...)
		}},
		"TensorScatter": {"axis mode=linear|circular", func(c *call) val {
			cache, update := c.x(0), c.x(1)
			axis := axisOf(c.int("axis", -2), cache.Rank())
			at := c.count(update.Dim(axis), axis, cache.Rank())
			if c.has(2) {
				at = at.Add(along(c.x(2), 0, cache.Rank()))
			}
			if c.text("mode", "") == "circular" {
				at = at.Mod(cache.Dim(axis))
			}
			return cache.Scatter(axis, at.BroadcastTo(update.Shape()...), update)
		}},
		"Compress": {"axis", func(c *call) val {
			x := c.x(0)
			if c.attribute("axis") == &absent {
				x = x.Flatten()
			}
			return x.Take(c.int("axis", 0), c.x(1).NonZero().Flatten())
		}},
		"NonZero": unary(func(x val) val { return x.NonZero().T() }),
		"OneHot": {"axis", func(c *call) val {
			labels, depth, values := c.x(0).As(tensor.Int64), c.x(1).Int(), c.x(2)
			axis := axisOf(c.int("axis", -1), labels.Rank()+1)
			if c.opset >= 11 {
				labels = tensor.Where(labels.Lt(0), labels.Add(depth), labels)
			}
			return tensor.Where(labels.Unsqueeze(axis).Eq(c.count(depth, axis, labels.Rank()+1)), values.At(1), values.At(0))
		}},
		"ReverseSequence": {"batch_axis time_axis", func(c *call) val {
			return reversed(c, c.x(0), c.x(1), c.int("time_axis", 0), c.int("batch_axis", 1))
		}},
	}
}

// inRange makes indices count from the start, and fails if one is outside an axis of size n.
func inRange(indices val, n int) val {
	return tensor.Arange(n).To(indices.Device()).Take(0, indices)
}

// rowNumbers turns the last axis of indices into one index for the leading axes of x, joined. It
// also returns the number of those axes.
func rowNumbers(c *call, x, indices val, batch int) (places val, axes int) {
	places, axes = c.of(0), batch+indices.Dim(-1)
	for a, n := range x.Shape()[:axes] {
		if a < batch {
			places = places.Mul(n).Add(c.count(n, a, indices.Rank()-1))
		} else {
			places = places.Mul(n).Add(inRange(indices.Select(-1, a-batch), n))
		}
	}
	return places.BroadcastTo(indices.Shape()[:indices.Rank()-1]...), axes
}

// scatter stores or combines updates in the given rows of a matrix.
func scatter(c *call, x, rows, updates val) val {
	updates = updates.Reshape(rows.Len(), x.Dim(1))
	store := func(f func(val, int, val, any) val, rows, v val) val {
		return f(x, 0, rows.Unsqueeze(1).BroadcastTo(v.Shape()...), v)
	}
	combine := val.Mul
	switch c.text("reduction", "none") {
	case "none":
		return store(val.Scatter, rows, updates)
	case "add":
		return store(val.ScatterAdd, rows, updates)
	case "max":
		combine = val.Maximum
	case "min":
		combine = val.Minimum
	}
	// Round k takes the kth update of each row, so no round has a row twice.
	var rounds [][]int
	met := map[int]int{}
	limited(rows.Len())
	for i, row := range rows.Ints() {
		if met[row] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[met[row]] = append(rounds[met[row]], i)
		met[row]++
	}
	for _, round := range rounds {
		at := rows.Take(0, c.of(round))
		x = store(val.Scatter, at, combine(x.Take(0, at), updates.Take(0, c.of(round))))
	}
	return x
}

// reversed turns the first lengths[b] steps of each sequence around.
func reversed(c *call, x, lengths val, timeAxis, batchAxis int) val {
	step, length := c.count(x.Dim(timeAxis), timeAxis, x.Rank()), along(lengths, batchAxis, x.Rank())
	return x.Gather(timeAxis, tensor.Where(step.Lt(length), length.Sub(step).Sub(1), step).BroadcastTo(x.Shape()...))
}
