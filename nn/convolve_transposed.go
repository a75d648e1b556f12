package nn

import "github.com/gradbook/gradbook/tensor"

// ConvolveTransposed is a transposed convolution with a weight [in, out/groups, kernel...] of your
// own, like PyTorch's functional conv_transpose2d. The bias may be nil. It takes the options
// Stride, Padding, OutputPadding, Dilation and Groups.
func ConvolveTransposed(x, weight, bias *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "ConvolveTransposed"
	o := accept(op, opts, "Stride", "Padding", "OutputPadding", "Dilation", "Groups")
	layer := ConvTranspose{Weight: weight, Bias: bias, settings: o.conv(op, spatialRank(op, weight))}
	return layer.Forward(x)
}
