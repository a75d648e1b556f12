package display

import (
	"math"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// maxImages is how many images one grid shows.
const maxImages = 256

// Image shows one image, or a grid of the first 256 of a batch. The shape says which:
//
//	[H W]                     grey
//	[3 H W] or [H W 3]        colour; so is [H W 4], with opacity
//	[N H W]                   N grey images, unless N is 3
//	[N C H W] or [N H W C]    N images of 1, 3 or 4 channels
//
// Floats from 0 to 1 run from black to white, and so does Uint8 from 0 to 255. Other
// values are stretched from their lowest to their highest. NaN is magenta.
//
// It takes [Range], [Columns], and [Labels] with [Names].
func Image(t *tensor.Tensor, opts ...Option) {
	const op = "Image"
	s := settle(op, opts, anyFigure+"Range Columns Labels Names")
	engine.Describe(op, t)
	var stack chart.Stack
	tensor.Scope(func() {
		all := asBatch(t.Detach(), s.labels != nil)
		n, each := all.Dim(0), max(1, all.Dim(1)*all.Dim(2)*all.Dim(3))
		checkCount(op, "one image", each)
		shown := min(n, maxImages, maxValues/each)
		stack = chart.Stack{Values: all.Slice(0, 0, shown).Float32s(),
			Count: shown, Channels: all.Dim(1), Height: all.Dim(2), Width: all.Dim(3), Omitted: n - shown}
	})
	stack.Captions = s.captions(op, stack.Count, stack.Count+stack.Omitted)
	black, white := levels(t.DType(), stack.Values)
	if s.colors != nil {
		black, white = s.colors[0], s.colors[1]
	}
	s.show(op, chart.Images(s.Frame, stack, black, white, s.columns))
}

// asBatch returns t as [N C H W].
func asBatch(t *tensor.Tensor, captioned bool) *tensor.Tensor {
	channels := func(axis int) bool { return t.Dim(axis) == 1 || t.Dim(axis) == 3 || t.Dim(axis) == 4 }
	switch rank := t.Rank(); {
	case rank == 2:
		return t.Unsqueeze(0).Unsqueeze(0)
	case rank == 3 && channels(2) && min(t.Dim(0), t.Dim(1)) > 4:
		return t.Permute(2, 0, 1).Unsqueeze(0)
	case rank == 3 && t.Dim(0) == 3 && !captioned:
		return t.Unsqueeze(0)
	case rank == 3:
		return t.Unsqueeze(1)
	case rank == 4 && channels(1):
		return t
	case rank == 4 && channels(3):
		return t.Permute(0, 3, 1, 2)
	}
	engine.Fail("Image", tensor.ErrShape, "the shape %v is no image: it takes [H W], [3 H W], [N H W], or [N C H W] with 1, 3 or 4 channels; Reshape it first", t.Shape())
	return nil
}

// levels returns the values of black and white.
func levels(dtype tensor.DType, values []float32) (black, white float64) {
	black, white = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if v-v == 0 {
			black, white = min(black, float64(v)), max(white, float64(v))
		}
	}
	switch {
	case black >= 0 && white <= 1:
		return 0, 1
	case dtype == tensor.Uint8:
		return 0, 255
	case black == white:
		return min(black, 0), max(white, 0)
	}
	return black, white
}

// captions returns the first of the option Labels, which must have one for each image.
func (s *settings) captions(op string, shown, images int) []string {
	if s.labels == nil {
		if s.names != nil {
			misuse(op, "Names needs Labels")
		}
		return nil
	}
	texts, ok := s.labels.([]string)
	n := len(texts)
	if !ok {
		values := vectorOf(op, "Labels", s.labels)
		n = len(values)
		texts = s.namesOf(op, values[:min(n, shown)])
	}
	if n != images {
		engine.Fail(op, tensor.ErrShape, "there are %d images, but Labels has %d", images, n)
	}
	return texts[:shown]
}
