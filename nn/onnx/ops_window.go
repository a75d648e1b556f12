package onnx

import (
	"slices"
	"strings"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

const (
	windowAttributes = "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides "
	convAttributes   = windowAttributes + "group "
)

func windowOperators() table {
	global := func(reduce func(val, ...int) val) operator {
		return unary(func(x val) val { return reduce(x, append(axesOr(nil, x.Rank())[2:], tensor.KeepDims)...) })
	}
	return table{
		"Conv":              {convAttributes, func(c *call) val { return convolve(c, c.x(0), c.x(1), c.maybe(2)) }},
		"ConvTranspose":     {convAttributes + "output_padding output_shape", convolveTransposed},
		"MaxPool":           {windowAttributes + "ceil_mode storage_order", maxPool},
		"AveragePool":       formula(windowAttributes+"ceil_mode count_include_pad", averagePool),
		"GlobalAveragePool": global(val.Mean),
		"GlobalMaxPool":     global(val.Max),
		"LpPool": formula(windowAttributes+"ceil_mode p", func(c *call, x val) val {
			p := float64(c.int("p", 2))
			return pool(x.Abs().Pow(p), poolSpans(c, x), 0, val.Add).Pow(1 / p)
		}),
		"MaxUnpool": {"kernel_shape pads strides", func(c *call) val {
			x := c.x(0)
			shape := x.Shape()
			for i, s := range spansOf(c, shape[2:], c.each("kernel_shape", x.Rank()-2, 1)) {
				shape[2+i] = (shape[2+i]-1)*s.stride + s.size - s.before - s.after
			}
			y := c.here(tensor.Zeros(product(shape))).As(x.DType()).Scatter(0, c.x(1).Flatten(), x.Flatten()).Reshape(shape...)
			for axis, size := range c.list(2, "") {
				y = y.Pad(axis, 0, size-shape[axis], 0)
			}
			return y
		}},
		"Col2Im": {"dilations pads strides", func(c *call) val {
			// A transposed convolution whose kernels each hold a single 1 puts each row in its place.
			x, image, block := c.x(0), c.ints(1), c.ints(2)
			spans, taps := spansOf(c, image, block), product(block)
			shape := []int{-1, taps}
			for _, s := range spans {
				shape = append(shape, s.out)
			}
			ones := c.here(tensor.Eye(taps)).As(x.DType()).Reshape(append([]int{taps, 1}, block...)...)
			y := nn.ConvolveTransposed(x.Reshape(shape...), ones, nil, convOptions(c, spans)...)
			for i, s := range spans {
				y = padOrCrop(y, 2+i, -s.before, image[i]+s.before-y.Dim(2+i), 0)
			}
			return y.Reshape(append([]int{x.Dim(0), -1}, image...)...)
		}},
	}
}

// A span is how a window moves along one axis.
type span struct {
	size, stride, dilation int
	before, after          int // the padding
	out                    int // the number of places that it takes
}

func (s span) extent() int { return (s.size-1)*s.dilation + 1 }

// halve splits padding between the two ends.
func (s *span) halve(total int, moreAfter bool) {
	if s.before, s.after = total>>1, total-total>>1; !moreAfter {
		s.before, s.after = s.after, s.before
	}
}

func spansOf(c *call, space, kernel []int) []span {
	rank := len(space)
	strides, dilations, pads := c.each("strides", rank, 1), c.each("dilations", rank, 1), c.each("pads", 2*rank, 0)
	spans := make([]span, rank)
	for i, n := range space {
		s := span{size: kernel[i], stride: strides[i], dilation: dilations[i], before: pads[i], after: pads[rank+i]}
		if min(s.size, s.stride, s.dilation) < 1 || min(s.before, s.after) < 0 || max(s.size, s.stride, s.dilation, s.before, s.after) > 1<<24 {
			refuse("the window %v with the strides %v, the dilations %v and the pads %v is out of range", kernel, strides, dilations, pads)
		}
		mode := c.text("auto_pad", "NOTSET")
		if mode == "SAME_UPPER" || mode == "SAME_LOWER" {
			s.halve(max(0, (n-1)/s.stride*s.stride+s.extent()-n), mode == "SAME_UPPER")
		}
		room := n + s.before + s.after - s.extent()
		s.out = (room + s.stride) / s.stride
		// A last window may hang over the end, but may not start in the padding.
		if c.is("ceil_mode") && room%s.stride != 0 && s.out*s.stride < n+s.before {
			s.out++
		}
		spans[i] = s
	}
	return spans
}

func convOptions(c *call, spans []span) []nn.Option {
	strides, dilations := make([]int, len(spans)), make([]int, len(spans))
	for i, s := range spans {
		strides[i], dilations[i] = s.stride, s.dilation
	}
	return []nn.Option{nn.Stride(strides...), nn.Dilation(dilations...), nn.Groups(c.int("group", 1))}
}

func convolve(c *call, x, weight, bias val) val {
	if opts := c.settings.Load(); opts != nil && x.Rank() == weight.Rank() {
		return nn.Convolve(x, weight, bias, *opts...)
	}
	spans := spansOf(c, x.Shape()[2:], weight.Shape()[2:])
	padding, constant := make([]int, len(spans)), !strings.HasPrefix(c.text("auto_pad", ""), "SAME")
	for i, s := range spans {
		padding[i], constant = min(s.before, s.after), constant && s.before == s.after
		x = padOrCrop(x, 2+i, s.before-padding[i], s.after-padding[i], 0)
	}
	opts := append(convOptions(c, spans), nn.Padding(padding...))
	if constant {
		c.settings.Store(&opts)
	}
	return nn.Convolve(x, weight, bias, opts...)
}

func convolveTransposed(c *call) val {
	x, weight := c.x(0), c.x(1)
	spans := spansOf(c, x.Shape()[2:], weight.Shape()[2:])
	y := nn.ConvolveTransposed(x, weight, nil, convOptions(c, spans)...)
	extra, sizes, mode := c.each("output_padding", len(spans), 0), c.attribute("output_shape").Ints, c.text("auto_pad", "")
	for i, s := range spans {
		full := y.Dim(2+i) + extra[i]
		switch {
		case sizes != nil:
			s.halve(full-sizes[len(sizes)-len(spans)+i], mode == "SAME_UPPER")
		case mode == "SAME_UPPER" || mode == "SAME_LOWER":
			s.halve(full-x.Dim(2+i)*s.stride, mode == "SAME_UPPER")
		}
		y = padOrCrop(y, 2+i, -s.before, extra[i]-s.after, 0)
	}
	if c.has(2) {
		return y.Add(along(c.x(2), 1, y.Rank()))
	}
	return y
}

func poolSpans(c *call, x val) []span {
	return spansOf(c, x.Shape()[2:], c.each("kernel_shape", x.Rank()-2, 0))
}

// tap returns element k of the window at each of its places.
func (s span) tap(x val, axis, k int) val {
	return x.SliceStep(axis, k*s.dilation, k*s.dilation+(s.out-1)*s.stride+1, s.stride)
}

// padded also pads for a last window that hangs over the end.
func (s span) padded(x val, axis int, with float64) val {
	if s.out < 1 {
		refuse("the window of %d does not fit axis %d of %v", s.extent(), axis, x.Shape())
	}
	return padOrCrop(x, axis, s.before, max(0, (s.out-1)*s.stride+s.extent()-s.before-x.Dim(axis)), with)
}

func slide(x val, axis int, s span, combine func(val, any) val) val {
	y := s.tap(x, axis, 0)
	for k := 1; k < s.size; k++ {
		y = combine(y, s.tap(x, axis, k))
	}
	return y
}

// pool works one axis at a time, which sums and maxima allow.
func pool(x val, spans []span, padding float64, combine func(val, any) val) val {
	for i, s := range spans {
		x = slide(s.padded(x, 2+i, padding), 2+i, s, combine)
	}
	return x
}

// square reports whether nn's pooling layers for images can do the work.
func square(x val, spans []span) bool {
	s := spans[0]
	return len(spans) == 2 && x.DType().IsFloat() && !slices.ContainsFunc([]int{0, 1}, func(i int) bool {
		return spans[i] != span{s.size, s.stride, 1, s.before, s.before, (x.Dim(2+i)+2*s.before-s.size)/s.stride + 1}
	}) && s.before <= s.size/2
}

func averagePool(c *call, x val) val {
	spans := poolSpans(c, x)
	if s := spans[0]; square(x, spans) && (s.before == 0 || c.is("count_include_pad")) {
		return nn.AvgPool2D{Size: s.size, Stride: s.stride, Padding: s.before}.Forward(x)
	}
	sums, counts := pool(x, spans, 0, val.Add), c.here(tensor.Ones(append([]int{1, 1}, x.Shape()[2:]...)...))
	for i := range spans {
		if s := &spans[i]; c.is("count_include_pad") {
			counts, s.before = padOrCrop(counts, 2+i, s.before, s.after, 1), 0
		}
	}
	return sums.Div(pool(counts, spans, 0, val.Add))
}

func maxPool(c *call) val {
	x := c.x(0)
	spans, dtype, lowest := poolSpans(c, x), x.DType(), minusInfinity
	if dtype == tensor.Uint8 {
		x = x.As(tensor.Float32)
	}
	if s := spans[0]; !c.wants(1) && square(x, spans) {
		return as(nn.MaxPool2D{Size: s.size, Stride: s.stride, Padding: s.before}.Forward(x), dtype)
	}
	if !c.wants(1) {
		return as(pool(x, spans, lowest, val.Maximum), dtype)
	}
	shape, order := x.Shape(), axesOr(nil, x.Rank())
	if c.is("storage_order") {
		slices.Reverse(shape[2:])
		slices.Reverse(order[2:])
	}
	places := c.count(x.Len(), 0, 1).Reshape(shape...).Permute(order...)
	for i, s := range slices.Backward(spans) { // so that the first of equal elements wins
		all, allPlaces := s.padded(x, 2+i, lowest), s.padded(places, 2+i, -1)
		x, places = s.tap(all, 2+i, 0), s.tap(allPlaces, 2+i, 0)
		for k := 1; k < s.size; k++ {
			better := s.tap(all, 2+i, k).Gt(x).Or(places.Lt(0))
			x, places = tensor.Where(better, s.tap(all, 2+i, k), x), tensor.Where(better, s.tap(allPlaces, 2+i, k), places)
		}
	}
	return c.results(as(x, dtype), places)
}
