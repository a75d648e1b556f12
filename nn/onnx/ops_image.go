package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

func imageOperators() table {
	return table{
		"Resize": formula("antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "+
			"coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "+
			"keep_aspect_ratio_policy=stretch|not_larger|not_smaller nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil", resize),
		"Upsample":   formula("mode=nearest|linear scales", resize),
		"GridSample": formula("align_corners mode=nearest|linear|bilinear|cubic|bicubic padding_mode=zeros|border|reflection", gridSample),
		"AffineGrid": formula("align_corners", func(c *call, theta val) val {
			space := c.ints(1)[2:]
			var coordinates []val // x first, which is the last axis
			for axis, n := range slices.Backward(space) {
				at, length := c.count(n, axis, len(space)).As(theta.DType()), float64(n)
				if c.is("align_corners") {
					length = max(length-1, 1)
				} else {
					at = at.Add(0.5)
				}
				coordinates = append(coordinates, at.Mul(2/length).Sub(1).BroadcastTo(space...))
			}
			points := tensor.Stack(-1, append(coordinates, tensor.OnesLike(coordinates[0]))...).Flatten(0, -2)
			return points.MatMul(theta.T()).Reshape(slices.Concat(theta.Shape()[:1], space, []int{len(space)})...)
		}),
		"RoiAlign":          formula("coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg output_height output_width sampling_ratio spatial_scale", alignRegions),
		"NonMaxSuppression": {"center_point_box", suppress},
	}
}

// A stretch resizes one axis from n elements to out. The scale may be another than out/n.
type stretch struct {
	axis, n, out int
	scale        float64
	from, to     float64 // the region of interest
}

func stretchesOf(c *call, x val) []stretch {
	scales, sizes, region := c.attribute("scales").Floats, c.list(3, ""), []float64(nil)
	read := func(i int) []float64 {
		if t := c.host(i); t != nil && t.Len() <= 2*x.Rank() {
			return t.Float64s()
		}
		return nil
	}
	if c.op == "Resize" && c.opset >= 11 {
		region, scales = read(1), read(2)
	} else if scales == nil {
		scales = read(1)
	}
	axes := axesOr(c.attribute("axes").Ints, x.Rank())
	policy := c.text("keep_aspect_ratio_policy", "stretch")
	if len(sizes) > 0 {
		scales = nil
		for i, axis := range axes {
			scales = append(scales, float64(sizes[i])/float64(x.Dim(axis)))
		}
	}
	stretches := make([]stretch, len(axes))
	for i, axis := range axes {
		s := stretch{axis: axis, n: x.Dim(axis), scale: scales[i], to: 1}
		switch {
		case len(sizes) == 0:
			s.out = int(float32(s.n) * float32(s.scale))
		case policy == "stretch":
			s.out = sizes[i]
		default:
			if s.scale = slices.Min(scales); policy == "not_smaller" {
				s.scale = slices.Max(scales)
			}
			s.out = int(s.scale*float64(s.n) + 0.5)
		}
		if len(region) > 0 {
			s.from, s.to = region[i], region[len(axes)+i]
		}
		stretches[i] = s
	}
	return stretches
}

// source returns where in the input the output's element i lies.
func (s stretch) source(mode string, i int) float64 {
	x, n := float64(i), float64(s.n)
	length := s.scale * n
	switch mode {
	case "asymmetric":
		return x / s.scale
	case "align_corners", "tf_crop_and_resize":
		if mode == "align_corners" {
			s.from, s.to = 0, 1
		} else if s.out == 1 {
			return (s.from + s.to) / 2 * (n - 1)
		}
		return s.from*(n-1) + x*(s.to-s.from)*(n-1)/max(length-1, 1e-9)
	case "tf_half_pixel_for_nn":
		return (x + 0.5) / s.scale
	case "half_pixel_symmetric":
		return n/2*(1-float64(s.out)/length) + (x+0.5)/s.scale - 0.5
	case "pytorch_half_pixel":
		if s.out == 1 {
			return 0
		}
	}
	return (x+0.5)/s.scale - 0.5
}

func resize(c *call, x val) val {
	mode := c.text("coordinate_transformation_mode", "half_pixel")
	if c.op == "Upsample" || c.opset < 11 {
		mode = "asymmetric"
	}
	var outside []val
	for _, s := range slices.Backward(stretchesOf(c, x)) {
		crops := mode == "tf_crop_and_resize"
		if s.scale == 1 && s.out == s.n && (!crops || s.from == 0 && s.to == 1) {
			continue
		}
		places := make([]float64, limited(s.out))
		for i := range places {
			places[i] = s.source(mode, i)
		}
		if c.text("mode", "nearest") == "nearest" {
			x = x.Take(s.axis, c.of(nearest(c, s, places)))
		} else {
			x = interpolate(c, x, s, places)
		}
		if crops {
			at := along(c.of(places), s.axis, x.Rank())
			outside = append(outside, at.Lt(0).Or(at.Gt(s.n-1)))
		}
	}
	for _, mask := range outside {
		x = x.MaskedFill(mask, c.float("extrapolation_value", 0))
	}
	if x.DType().IsFloat() && c.x(0).DType() == tensor.Uint8 {
		return x.Round().Clamp(0, 255)
	}
	return x
}

func nearest(c *call, s stretch, places []float64) []int {
	rounding := c.text("nearest_mode", "round_prefer_floor")
	if c.op == "Upsample" || c.opset < 11 {
		if rounding = "floor"; s.scale < 1 {
			rounding = "ceil"
		}
	}
	indices := make([]int, len(places))
	for i, at := range places {
		switch at = float64(float32(at)); rounding { // so that 2.9999999999999996 counts as 3
		case "ceil":
			at = math.Ceil(at)
		case "round_prefer_floor":
			at = math.Ceil(at - 0.5)
		case "round_prefer_ceil":
			at += 0.5
		}
		indices[i] = int(min(max(at, 0), float64(s.n-1)))
	}
	return indices
}

func interpolate(c *call, x val, s stretch, places []float64) (y val) {
	reach, squeeze := 1.0, 1.0
	if c.text("mode", "") == "cubic" {
		reach = 2
	}
	if c.is("antialias") {
		squeeze = min(s.scale, 1)
	}
	half := limited(int(math.Ceil(reach / squeeze)))
	at := c.of(places).Unsqueeze(0)
	taps := at.Floor().Add(c.count(2*half, 0, 2)).Sub(half - 1) // [taps out]
	distance := taps.Sub(at).Abs().Mul(squeeze)
	weights := distance.Neg().Add(1).ReLU()
	if reach == 2 {
		weights = cubic(distance, c.float("cubic_coeff_a", -0.75))
	}
	if c.is("exclude_outside") {
		weights = weights.MaskedFill(taps.Lt(0).Or(taps.Ge(s.n)), 0)
	}
	if !x.DType().IsFloat() {
		x = x.As(tensor.Float32)
	}
	weights, taps = weights.Div(weights.Sum(0)).As(x.DType()), taps.Clamp(0, s.n-1).As(tensor.Int64)
	for k := range 2 * half {
		y = plus(y, x.Take(s.axis, taps.At(k)).Mul(along(weights.At(k), s.axis, x.Rank())))
	}
	return y
}

func plus(sum, term val) val {
	if sum == nil {
		return term
	}
	return sum.Add(term)
}

// cubic is Keys' kernel at a distance d.
func cubic(d val, a float64) val {
	near := d.Mul(a + 2).Sub(a + 3).Mul(d.Square()).Add(1)
	far := d.Sub(5).Mul(d).Add(8).Mul(d).Sub(4).Mul(a)
	return tensor.Where(d.Le(1), near, far).MaskedFill(d.Ge(2), 0)
}

func gridSample(c *call, x val) (y val) {
	grid, space := wide(c.x(1)), x.Shape()[2:]
	mode, padding := c.text("mode", "linear"), c.text("padding_mode", "zeros")
	// Each point is a weighted sum of corners, which multiply with each axis.
	type corner struct{ index, weight val }
	corners := []corner{{c.of(0), c.of(float32(1))}}
	for axis, n := range space {
		lo, hi := -0.5, float64(n)-0.5
		if c.is("align_corners") {
			lo, hi = 0, float64(n-1)
		}
		inside := func(at val) val {
			if padding == "reflection" && hi > lo {
				at = at.Sub(lo).Mod(2 * (hi - lo)).Sub(hi - lo).Abs().Neg().Add(hi)
			}
			return at.Clamp(0, n-1)
		}
		at := grid.Select(-1, len(space)-1-axis).Flatten(1).Unsqueeze(1).Add(1).Mul((hi - lo) / 2).Add(lo)
		first, taps := at.Floor(), 2
		switch mode {
		case "nearest":
			first, taps = at.Round(), 1
		case "cubic", "bicubic":
			first, taps = first.Sub(1), 4
		}
		var next []corner
		for k := range taps {
			tap, weight := first.Add(k), tensor.OnesLike(at)
			if distance := tap.Sub(at).Abs(); taps == 2 {
				weight = weight.Sub(distance)
			} else if taps == 4 {
				weight = cubic(distance, -0.75)
			}
			if padding == "zeros" {
				weight = weight.MaskedFill(tap.Lt(0).Or(tap.Ge(n)), 0)
			}
			index := inside(tap).As(tensor.Int64)
			for _, old := range corners {
				next = append(next, corner{old.index.Mul(n).Add(index), old.weight.Mul(weight)})
			}
		}
		if corners = next; len(corners) > 256 {
			refuse("it has %d spatial axes", len(space))
		}
	}
	for _, corner := range corners {
		y = plus(y, x.Flatten(2).Gather(2, corner.index.BroadcastTo(-1, x.Dim(1), -1)).Mul(corner.weight))
	}
	return y.Reshape(slices.Concat(x.Shape()[:2], grid.Shape()[1:grid.Rank()-1])...)
}

// alignRegions averages bilinear samples, which is a matrix product along each axis.
func alignRegions(c *call, x val) val {
	sizes, shift := [2]int{c.int("output_height", 1), c.int("output_width", 1)}, 0.0
	if c.opset >= 16 && c.text("coordinate_transformation_mode", "half_pixel") == "half_pixel" {
		shift = 0.5
	}
	limited(c.x(1).Len())
	corners := c.x(1).Float64s()
	regions := []val{c.here(tensor.Zeros(0, x.Dim(1), sizes[0], sizes[1])).As(x.DType())}
	for i, image := range c.ints(2) {
		regions = append(regions, tensor.Scoped(func() val {
			y := x.At(image)
			for a, out := range sizes { // the corners are x1, y1, x2, y2
				n, scale := x.Dim(2+a), c.float("spatial_scale", 1)
				start, length := corners[4*i+1-a]*scale-shift, (corners[4*i+3-a]-corners[4*i+1-a])*scale
				if shift == 0 {
					length = max(length, 1)
				}
				samples := c.int("sampling_ratio", 0)
				if samples <= 0 {
					samples = int(max(0, math.Ceil(length/float64(out))))
				}
				at := c.count(out*samples, 0, 2).As(x.DType()).Add(0.5).Mul(length / float64(out*samples)).Add(start)
				weights := at.Clamp(0, n-1).Sub(c.count(n, 1, 2)).Abs().Neg().Add(1).ReLU().MaskedFill(at.Lt(-1).Or(at.Gt(n)), 0)
				y = weights.Reshape(out, samples, n).Sum(1).Div(max(samples, 1)).MatMul(y).T()
			}
			return y.Unsqueeze(0)
		}))
	}
	return tensor.Concat(0, regions...)
}

// suppress picks, for each class, the best boxes that do not overlap a better one.
func suppress(c *call) val {
	limited(c.x(1).Len())
	batches, classes, n := c.x(1).Dim(0), c.x(1).Dim(1), c.x(1).Dim(2)
	a, b := c.x(0).Slice(2, 0, 2), c.x(0).Slice(2, 2, 4)
	if c.is("center_point_box") {
		a, b = a.Sub(b.Div(2)), a.Add(b.Div(2))
	}
	boxes, scores := tensor.Concat(2, a.Minimum(b), a.Maximum(b)).Reshape(batches, n, 4).Float32s(), c.x(1).Float32s()
	most, overlap, least := c.number(2, 0), float32(c.number(3, 0)), float32(c.number(4, minusInfinity))
	picked := []int{}
	for row := 0; row < batches*classes && n > 0; row++ {
		batch, score := row/classes, scores[row*n:][:n]
		var order, kept []int
		for i, s := range score {
			if s > least {
				order = append(order, i)
			}
		}
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(score[j], score[i]) })
		for _, i := range order {
			task.Current().Poll()
			overlaps := func(j int) bool {
				p, q := boxes[(batch*n+i)*4:], boxes[(batch*n+j)*4:]
				both := max(0, min(p[2], q[2])-max(p[0], q[0])) * max(0, min(p[3], q[3])-max(p[1], q[1]))
				return both/((p[2]-p[0])*(p[3]-p[1])+(q[2]-q[0])*(q[3]-q[1])-both) > overlap
			}
			if float64(len(kept)) < most && !slices.ContainsFunc(kept, overlaps) {
				kept, picked = append(kept, i), append(picked, batch, row%classes, i)
			}
		}
	}
	return c.of(picked).Reshape(len(picked)/3, 3)
}
