package nn

// These methods are for onnx.Export, which finds them on the operations that it traces.

// Geometry returns a window's settings for each spatial axis.
func (w *window) Geometry() (size, stride, dilation, before, after []int) {
	return w.size[:w.rank], w.Stride[:w.rank], w.Dilation[:w.rank], w.Padding[:w.rank], w.after[:w.rank]
}

// Geometry returns that of the convolution that is transposed.
func (t *transposition) Geometry() (size, stride, dilation, before, after []int) {
	return t.of.Geometry()
}
