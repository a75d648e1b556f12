package vision

import (
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// Crop returns a view of the rectangle whose upper left pixel is at top and left.
func Crop(t *tensor.Tensor, top, left, height, width int) *tensor.Tensor {
	return crop("Crop", t, top, left, height, width)
}

// CenterCrop returns a view of the rectangle in the middle.
func CenterCrop(t *tensor.Tensor, height, width int) *tensor.Tensor {
	h, w := sizeOf("CenterCrop", t)
	half := func(n int) int { return n/2 + n%2*(n/2%2) } // to even, as torchvision has it
	return crop("CenterCrop", t, half(max(h-height, 0)), half(max(w-width, 0)), height, width)
}

func crop(op string, t *tensor.Tensor, top, left, height, width int) *tensor.Tensor {
	if h, w := sizeOf(op, t); min(top, left, height-1, width-1) < 0 || height > h-top || width > w-left {
		fail(op, tensor.ErrShape, "a height of %d and a width of %d, from row %d and column %d, do not fit in %v", height, width, top, left, t.Shape())
	}
	return tensor.Scoped(func() *tensor.Tensor { return t.Slice(-2, top, top+height).Slice(-1, left, left+width) })
}

// FlipHorizontal mirrors images left to right.
func FlipHorizontal(t *tensor.Tensor) *tensor.Tensor {
	sizeOf("FlipHorizontal", t)
	return t.Flip(-1)
}

// FlipVertical turns images upside down.
func FlipVertical(t *tensor.Tensor) *tensor.Tensor {
	sizeOf("FlipVertical", t)
	return t.Flip(-2)
}

// channelsOf returns the number of channels of images of floats.
func channelsOf(op string, t *tensor.Tensor) int {
	if sizeOf(op, t); t.Rank() < 3 {
		fail(op, tensor.ErrShape, "an image is [channels height width], not %v", t.Shape())
	}
	if !t.DType().IsFloat() {
		fail(op, tensor.ErrDType, "an image is floats from 0 to 1, not %v; use As(tensor.Float32).Div(255)", t.DType())
	}
	return t.Dim(-3)
}

// perChannel returns values that broadcast over the channels of t.
func perChannel(t *tensor.Tensor, values ...float64) *tensor.Tensor {
	return numbersLike(t, values).Reshape(-1, 1, 1)
}

// numbersLike returns values in t's dtype and on its device. The default device, where they start,
// may have no Float64.
func numbersLike(t *tensor.Tensor, values []float64) *tensor.Tensor {
	if t.DType() == tensor.Float64 {
		return tensor.Of(values).To(t.Device())
	}
	narrow := make([]float32, len(values))
	for i, x := range values {
		narrow[i] = float32(x)
	}
	return tensor.Of(narrow).As(t.DType()).To(t.Device())
}

// Normalize subtracts from each channel its mean, and divides it by its standard deviation.
// A single value stands for all channels. Models trained on ImageNet expect
//
//	vision.Normalize(x, []float64{0.485, 0.456, 0.406}, []float64{0.229, 0.224, 0.225})
func Normalize(t *tensor.Tensor, mean, std []float64) *tensor.Tensor {
	channels := channelsOf("Normalize", t)
	if len(mean) != 1 && len(mean) != channels || len(std) != 1 && len(std) != channels {
		fail("Normalize", tensor.ErrShape, "%v has %d channels, but there are %d means and %d standard deviations", t.Shape(), channels, len(mean), len(std))
	}
	if slices.Contains(std, 0) {
		fail("Normalize", tensor.ErrArgument, "a standard deviation is 0")
	}
	return tensor.Scoped(func() *tensor.Tensor { return t.Sub(perChannel(t, mean...)).Div(perChannel(t, std...)) })
}

// RGB gives images three channels, whatever [Load] found. Grey is repeated, and what is
// transparent is laid on white.
func RGB(t *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		x := opaque("RGB", t)
		if x.Dim(-3) == 1 {
			return tensor.Concat(-3, x, x, x)
		}
		return x
	})
}

// Gray gives images one channel, their luma. What is transparent is laid on white.
func Gray(t *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		x := opaque("Gray", t)
		if x.Dim(-3) == 3 {
			return x.Mul(perChannel(x, 0.299, 0.587, 0.114)).Sum(-3).Unsqueeze(-3)
		}
		return x
	})
}

func opaque(op string, t *tensor.Tensor) *tensor.Tensor {
	switch channels := channelsOf(op, t); channels {
	case 1, 3:
	case 2, 4:
		alpha := t.Slice(-3, channels-1, channels)
		return t.Slice(-3, 0, channels-1).Mul(alpha).Add(alpha.Neg().Add(1))
	default:
		fail(op, tensor.ErrShape, "an image is [channels height width] with up to 4 channels, not %v", t.Shape())
	}
	return t.Clone()
}
