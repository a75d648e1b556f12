package vision

import (
	"math"

	"github.com/gradbook/gradbook/tensor"
)

// each changes every image of a batch by itself, given draws random numbers from 0 up to 1.
// The channels of an image stay together.
func each(t *tensor.Tensor, draws int, change func(image *tensor.Tensor, random []float64) *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		if t.Rank() <= 3 || t.Len() == 0 {
			return change(t, tensor.Rand(draws).Float64s())
		}
		images := t.Flatten(0, -4).Unstack(0)
		random := tensor.Rand(len(images) * draws).Float64s()
		for i, image := range images {
			images[i] = change(image, random[i*draws:])
		}
		return tensor.Stack(0, images...).Reshape(append(t.Shape()[:t.Rank()-3], images[0].Shape()...)...)
	})
}

// upTo turns a random number into a whole one from 0 to n.
func upTo(n int, random float64) int { return int(random * float64(n+1)) }

// RandomFlip mirrors each image left to right, with a chance of one half. It takes [Vertical].
func RandomFlip(t *tensor.Tensor, opts ...Option) *tensor.Tensor {
	sizeOf("RandomFlip", t)
	axis := -1
	if settle("RandomFlip", opts, "Vertical").vertical {
		axis = -2
	}
	return each(t, 1, func(image *tensor.Tensor, random []float64) *tensor.Tensor {
		if random[0] < 0.5 {
			return image.Flip(axis)
		}
		return image.Clone()
	})
}

// RandomCrop cuts a rectangle from a random place in each image. It takes [Padding].
func RandomCrop(t *tensor.Tensor, height, width int, opts ...Option) *tensor.Tensor {
	const op = "RandomCrop"
	h, w := sizeOf(op, t)
	pad := settle(op, opts, "Padding").padding
	return tensor.Scoped(func() *tensor.Tensor {
		x := t
		if pad > 0 {
			x = t.Pad(-2, pad, pad, 0).Pad(-1, pad, pad, 0)
		}
		return each(x, 2, func(image *tensor.Tensor, random []float64) *tensor.Tensor {
			return crop(op, image, upTo(max(h+2*pad-height, 0), random[0]), upTo(max(w+2*pad-width, 0), random[1]), height, width)
		})
	})
}

// RandomResizedCrop cuts a rectangle of random area from each image, with proportions from 3:4
// to 4:3, and resizes it. It takes [Area], [Nearest] and [NoAntialias].
func RandomResizedCrop(t *tensor.Tensor, height, width int, opts ...Option) *tensor.Tensor {
	const op, tries, widest = "RandomResizedCrop", 10, 4.0 / 3
	h, w := sizeOf(op, t)
	s := settle(op, opts, "Area", "Nearest", "NoAntialias")
	whole := func(x float64) int { return int(math.Round(x)) }
	return each(t, 2*tries+2, func(image *tensor.Tensor, random []float64) *tensor.Tensor {
		for try := range tries {
			area, ratio := float64(h*w)*(s.area[0]+random[2*try]*(s.area[1]-s.area[0])), math.Pow(widest, 2*random[2*try+1]-1)
			if ch, cw := whole(math.Sqrt(area/ratio)), whole(math.Sqrt(area*ratio)); min(ch, cw) > 0 && ch <= h && cw <= w {
				return s.resize(op, crop(op, image, upTo(h-ch, random[2*tries]), upTo(w-cw, random[2*tries+1]), ch, cw), height, width)
			}
		}
		return s.resize(op, CenterCrop(image, min(h, whole(float64(w)*widest)), min(w, whole(float64(h)*widest))), height, width)
	})
}
