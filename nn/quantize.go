package nn

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// quantBlock is how many weights of a row share a scale.
const quantBlock = 32

// Quantize stores the weights of a model's Linear layers in 8 or 4 bits, with a 16-bit scale for
// each 32, much as llama.cpp's Q8_0 and Q4_0 do. Weight then holds Uint8 codes, which are not
// trained, and EffectiveWeight gives their values. Gradients still flow through the layers, so
// LoRA can train the model.
//
// A layer whose number of inputs is no multiple of 32 stays as it is, with a warning. So do
// embeddings, without one. To read what Save then writes, Quantize the new model before Load.
func Quantize(model any, bits int) {
	const op = "Quantize"
	if bits != 8 && bits != 4 {
		fail(op, "the number of bits must be 8 or 4, and is %d", bits)
	}
	layers := linearsOf(op, model)
	all := len(layers)
	layers = slices.DeleteFunc(layers, func(l linearAt) bool { return l.inputs()%quantBlock != 0 || l.Weight.Len() == 0 })
	if len(layers) == 0 {
		fail(op, "of the model's %d Linear layers, none has a multiple of %d inputs", all, quantBlock)
	}
	layers = slices.DeleteFunc(layers, func(l linearAt) bool { // those that an earlier call has done
		if l.adaptation().scales == nil {
			tensor.Scope(func() {
				if !l.Weight.Min().IsFinite().And(l.Weight.Max().IsFinite()).Bool() {
					fail(op, "%v has a weight that is NaN or infinite", l)
				}
			})
			return false
		}
		if had := 8 * l.Weight.Dim(1) / l.inputs(); had != bits {
			fail(op, "%v has %d bits already; load its float weights again", l, had)
		}
		all--
		return true
	})
	if len(layers) < all {
		warnOnce("Quantize: %d of %d Linear layers keep their float weights, since their number of inputs is no multiple of %d", all-len(layers), all, quantBlock)
	}
	reweigh(layers, func(l *Linear) *tensor.Tensor {
		a := l.adaptation()
		codes, scales := quantize(l.Weight, bits)
		a.scales, a.dtype = scales.Keep(), l.Weight.DType()
		engine.SetFrozen(codes, engine.Frozen(l.Weight))
		engine.SetCompanion(codes, &a)
		return codes
	})
}

// quantize lays codes and scales out as devices.QuantMatMuler says. It takes some rows at a time,
// since a language model's head can be a quarter of it.
func quantize(weight *tensor.Tensor, bits int) (codes, scales *tensor.Tensor) {
	var allCodes, allScales []*tensor.Tensor
	for _, part := range weight.Split(0, max(1, 1<<20/weight.Dim(1))) {
		blocks := func() *tensor.Tensor { return part.Reshape(part.Dim(0), -1, quantBlock).As(tensor.Float32) }
		scale := tensor.Scoped(func() *tensor.Tensor {
			lo, hi := blocks().Min(2), blocks().Max(2)
			if bits == 8 {
				return hi.Maximum(lo.Neg()).Div(127).As(tensor.BFloat16)
			}
			// The codes run from -8 to 7, so the sign of the scale gives -8 to the largest magnitude.
			return tensor.Where(hi.Gt(lo.Neg()), hi, lo).Div(-8).As(tensor.BFloat16)
		})
		allScales, allCodes = append(allScales, scale), append(allCodes, tensor.Scoped(func() *tensor.Tensor {
			steps := blocks().Div(scale.MaskedFill(scale.Eq(0), 1).Unsqueeze(2)).Round()
			if bits == 8 {
				steps = steps.Clamp(-127, 127)
				return tensor.Where(steps.Lt(0), steps.Add(256), steps).As(tensor.Uint8).Flatten(1)
			}
			halves := steps.Clamp(-8, 7).Add(8).Chunk(2, 2)
			return halves[1].Mul(16).Add(halves[0]).As(tensor.Uint8).Flatten(1)
		}))
	}
	return tensor.Concat(0, allCodes...), tensor.Concat(0, allScales...)
}

// dequantize returns Float32 weights.
func dequantize(codes, scales *tensor.Tensor) *tensor.Tensor {
	steps := codes.Reshape(scales.Dim(0), scales.Dim(1), -1).As(tensor.Float32)
	if steps.Dim(2) == quantBlock {
		steps = tensor.Where(steps.Ge(128), steps.Sub(256), steps)
	} else {
		high := steps.Div(16).Floor()
		steps = tensor.Concat(2, steps.Sub(high.Mul(16)), high).Sub(8)
	}
	return steps.Mul(scales.As(tensor.Float32).Unsqueeze(2)).Flatten(1)
}

func quantizedLinear(x, codes, scales, bias *tensor.Tensor) *tensor.Tensor {
	const op = "Linear"
	floats(op, "the input", x)
	if in := scales.Dim(1) * quantBlock; x.Rank() == 0 || x.Dim(-1) != in {
		failShape(op, "the input has shape %v, but the quantised weight [%d %d] takes a last axis of size %[3]d", x.Shape(), codes.Dim(0), in)
	}
	if scales.DType() != tensor.BFloat16 {
		scales = scales.As(tensor.BFloat16)
	}
	y := engine.Run("QuantizedLinear", quantizedProduct{}, x, codes, scales)
	if bias == nil {
		return y
	}
	return y.Add(bias).As(y.DType())
}

// A quantizedProduct takes x, and the codes and scales of a weight.
type quantizedProduct struct{}

func (*quantizedProduct) Shape(c *engine.Call) {
	m := c.In(0).Meta()
	m.Shape[m.Rank-1] = c.In(1).Shape[0]
	c.Result(c.Device(c.Inputs()...), m.DType, m.Dims()...)
}

func (*quantizedProduct) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.QuantMatMuler)
	x, codes := c.In(0), c.In(1)
	if !ok || x.DType == devices.Float64 {
		return devices.ErrDeclined
	}
	bits := 8 * codes.Shape[1] / x.Shape[x.Rank-1]
	return k.QuantMatMul(asRows(c, c.Out(0)), asRows(c, x), c.Dense(codes).View, c.Dense(c.In(2)).View, bits)
}

func (*quantizedProduct) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	x := widened(in[0])
	return only(x.MatMul(dequantize(in[1], in[2]).As(x.DType()).T()).As(in[0].DType()))
}

func (*quantizedProduct) Save(c *engine.Call) { c.Save(c.In(1), c.In(2)) }

func (*quantizedProduct) Gradient(b backward) {
	if b.Needs(2) {
		fail("QuantizedLinear", "the scales of a quantised weight have no gradient; watch nn.Params, which leaves them out")
	}
	g := widened(b.Grad(0))
	b.Set(0, g.MatMul(dequantize(b.In(1), b.In(2)).As(g.DType())))
}
