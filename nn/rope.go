package nn

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// RoPE is rotary position embedding, for the queries and the keys of an attention. It takes x of
// shape [..., length, width], whose first row stands at position. Element i is paired with
// element i+width/2, as in Hugging Face's models, and at position p the pair is turned by the
// angle p·base^(-2i/width). It takes the options Base, Frequencies and Interleaved.
func RoPE(x *tensor.Tensor, position int, opts ...Option) *tensor.Tensor {
	const op = "RoPE"
	o := accept(op, opts, "Base", "Frequencies", "Interleaved")
	if floats(op, "the input", x).Rank < 2 || x.Dim(-1)%2 != 0 {
		failShape(op, "the input must be [... length width] with an even width, and has shape %v", x.Shape())
	}
	if position < 0 {
		fail(op, "the position must not be negative, and is %d", position)
	}
	half := x.Dim(-1) / 2
	given, ok := o.find("Frequencies")
	frequencies, _ := given.value.([]float64)
	if ok && (len(frequencies) != half || o.has("Base")) {
		fail(op, "a width of %d takes %d Frequencies and then no Base, and there are %d", 2*half, half, len(frequencies))
	}
	for i := len(frequencies); i < half; i++ {
		frequencies = append(frequencies, math.Pow(o.number("Base", 10_000), -float64(i)/float64(half)))
	}
	r := rotating{devices.RotationParams{Position: position, Frequencies: frequencies, Interleaved: o.has("Interleaved")}}
	if engine.Has[devices.Rotator](engine.Describe(op, x).Dev) && !engine.Tracing() {
		return engine.Run(op, r, x)
	}
	return tensor.Scoped(func() *tensor.Tensor { return r.composed(x) })
}

// A rotating is RoPE on a device that finds the angles itself, and so needs no table from the host.
type rotating struct{ devices.RotationParams }

func (*rotating) Shape(c *engine.Call) { heads(c.In(0), c.In(0).Shape[c.In(0).Rank-1], c.Result) }

func (r *rotating) Kernel(c *engine.Call, d devices.Device) error {
	return d.(devices.Rotator).Rotate(c.Out(0).View, c.In(0).View, r.RotationParams)
}

func (r *rotating) Composed(in []*tensor.Tensor) []*tensor.Tensor { return only(r.composed(in[0])) }

func (r *rotating) Gradient(b backward) {
	back := *r
	back.Backward = !r.Backward
	b.Set(0, engine.Run("RoPE", back, b.Grad(0)))
}

func (r *rotating) composed(x *tensor.Tensor) *tensor.Tensor {
	// The pairs get an axis of their own, along which a turn is (a, b)·cos + (b, a)·(-sin, sin).
	pairs, axis := []int{2, len(r.Frequencies)}, -2
	if r.Interleaved {
		pairs, axis = []int{len(r.Frequencies), 2}, -1
	}
	turns, shape := turnsOf(x, r.Position, r.Frequencies), x.Shape()
	cos, sin := turns.At(0).Unsqueeze(axis), turns.Slice(0, 1, 3).MoveAxis(0, axis)
	if r.Backward {
		sin = sin.Flip(axis)
	}
	paired := x.Reshape(slices.Concat(shape[:len(shape)-1], pairs)...)
	return paired.Mul(cos).Add(paired.Flip(axis).Mul(sin)).As(x.DType()).Reshape(shape...)
}

// turnsOf returns cos, -sin and sin as [3 length pairs]. The angles are float64, which a late
// position needs and not every device has.
func turnsOf(x *tensor.Tensor, position int, frequencies []float64) *tensor.Tensor {
	if engine.Tracing() { // an exported graph must compute them, for any length
		steps := tensor.Arange(x.Dim(-2)).Add(position).As(tensor.Float32).Unsqueeze(1)
		angles := steps.Mul(tensor.Of(narrow(frequencies))).To(x.Device())
		return tensor.Stack(0, angles.Cos(), angles.Sin().Neg(), angles.Sin())
	}
	if x.DType() == tensor.Float64 {
		return turns[float64](x, position, frequencies)
	}
	return turns[float32](x, position, frequencies)
}

func turns[T float32 | float64](x *tensor.Tensor, position int, frequencies []float64) *tensor.Tensor {
	n := x.Dim(-2) * len(frequencies)
	table := make([]T, 3*n)
	for i := range n {
		sin, cos := math.Sincos(float64(position+i/len(frequencies)) * frequencies[i%len(frequencies)])
		table[i], table[n+i], table[2*n+i] = T(cos), T(-sin), T(sin)
	}
	return tensor.Of(table).To(x.Device()).Reshape(3, x.Dim(-2), len(frequencies))
}

// Base is the base of RoPE's frequencies, which configurations call rope_theta. The default is 10,000.
func Base(base float64) Option {
	if !(base > 0) || math.IsInf(base, 0) {
		fail("Base", "the value must be positive and finite, and is %v", base)
	}
	return Option{name: "Base", number: base}
}

// Frequencies gives RoPE the angle by which each pair turns from one position to the next, for
// the scalings that lengthen a model's context.
func Frequencies(radians []float64) Option {
	return Option{name: "Frequencies", value: slices.Clone(radians)}
}

// Interleaved makes RoPE pair neighbouring elements, as the paper and GPT-J do.
func Interleaved() Option { return Option{name: "Interleaved"} }
