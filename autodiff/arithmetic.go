package autodiff

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// arithmetic is what the engine's backward pass needs of package tensor. The gradient of
// each operation is a part of that operation's definition.
var arithmetic = engine.Arithmetic{Add: add, Conform: conform}

func add(a, b *engine.Tensor) *engine.Tensor { return elementwise.Of(devices.Add, a, b) }

// conform sums g over the axes along which the input was broadcast, and converts it.
func conform(op string, h *engine.Tensor, input engine.Meta) *engine.Tensor {
	g := (*tensor.Tensor)(h)
	m, shape := engine.Describe(op, g), input.Dims()
	for len(shape) > m.Rank && shape[0] == 1 { // Assign and Set accept such a value
		shape = shape[1:]
	}
	if !engine.Broadcasts(shape, m.Dims()) {
		engine.Fail(op, tensor.ErrShape, "a gradient of shape %v does not fit an argument of shape %v", g.Shape(), engine.Dims(input.Dims()))
	}
	axes := make([]int, 0, devices.MaxRank)
	for axis, size := range m.Dims() {
		if own := axis + len(shape) - m.Rank; size != 1 && (own < 0 || shape[own] == 1) {
			axes = append(axes, axis)
		}
	}
	if len(axes) > 0 {
		g = g.Sum(axes...)
	}
	if now := engine.Describe(op, g); !slices.Equal(now.Dims(), input.Dims()) {
		g = g.Reshape(input.Dims()...)
	}
	if m.Dev != input.Dev && m.Dev.NoFloat64 {
		g = g.To(input.Dev.Name)
	}
	if m.DType != input.DType {
		g = g.As(tensor.DType(input.DType))
	}
	if m.Dev != input.Dev {
		g = g.To(input.Dev.Name)
	}
	return (*engine.Tensor)(g)
}
