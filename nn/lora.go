package nn

import (
	"math"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// LoRA freezes a model, and gives each of its Linear layers a low-rank adapter, so that Params
// returns only those. A layer then computes x·Wᵀ + (alpha/rank)·x·Aᵀ·Bᵀ, where B starts as zeros,
// so at first nothing changes. A and B are named as in PEFT, "lora_A.weight" and "lora_B.weight",
// and are Float32 under 16-bit or quantised weights. LoRA takes the options Alpha and Only.
func LoRA(model any, rank int, opts ...Option) {
	const op = "LoRA"
	o := accept(op, opts, "Alpha", "Only")
	checkPositive(op, "the rank", rank)
	layers := o.only(op, linearsOf(op, model))
	for _, l := range layers {
		if l.adaptation().down != nil {
			fail(op, "%v has an adapter already; call MergeLoRA first, or load the model again", l)
		}
	}
	tensor.Scope(func() {
		adapted := map[*tensor.Tensor]*adaptation{}
		for _, l := range layers {
			a, dtype := l.adaptation(), tensor.Float32
			if l.Weight.DType() == tensor.Float64 {
				dtype = tensor.Float64
			}
			in, out, device := l.inputs(), l.Weight.Dim(0), l.Weight.Device()
			a.down = tensor.Rand(rank, in).Mul(2).Sub(1).Div(math.Sqrt(float64(in))).As(dtype).To(device).Copy()
			a.up = tensor.Zeros(out, rank).As(dtype).To(device).Copy()
			a.gain = o.number("Alpha", float64(rank)) / float64(rank)
			adapted[l.Weight] = &a
		}
		// Adapters from an earlier call, on other layers, go on training.
		var earlier []*tensor.Tensor
		for _, l := range linearsOf(op, model) {
			if a := l.adaptation(); a.down != nil && !engine.Frozen(a.down) {
				earlier = append(earlier, a.down, a.up)
			}
		}
		change{func() {
			Freeze(model)
			Unfreeze(earlier)
			for weight, a := range adapted {
				a.down.Keep()
				a.up.Keep()
				engine.SetCompanion(weight, a)
			}
		}}.commit()
	})
}

// MergeLoRA adds each adapter to its layer's weight and removes it, so that the model runs at
// its old speed. A quantised layer that had an adapter gets float weights again, and a layer
// that was tied to an embedding gets its own. The model stays frozen until Unfreeze.
func MergeLoRA(model any) {
	const op = "MergeLoRA"
	layers := slices.DeleteFunc(linearsOf(op, model), func(l linearAt) bool { return l.adaptation().down == nil })
	if len(layers) == 0 {
		fail(op, "the model has no adapter; LoRA adds them")
	}
	reweigh(layers, func(l *Linear) *tensor.Tensor {
		w := l.EffectiveWeight().Copy()
		engine.SetFrozen(w, engine.Frozen(l.Weight))
		engine.SetCompanion(l.Weight, nil) // an embedding may go on holding the old weight
		return w
	})
}

// Alpha scales LoRA's adapters by alpha/rank. The default is the rank.
func Alpha(alpha float64) Option {
	if !(alpha > 0) || math.IsInf(alpha, 0) {
		fail("Alpha", "the value must be positive and finite, and is %v", alpha)
	}
	return Option{name: "Alpha", number: alpha}
}

// Only makes LoRA adapt just the layers whose names end in one of these, such as "q_proj" or
// "layers.0.mlp.up_proj". It is PEFT's target_modules. Modules lists a model's names.
func Only(names ...string) Option { return Option{name: "Only", value: slices.Clone(names)} }

func (os options) only(op string, layers []linearAt) []linearAt {
	all := make([]string, len(layers))
	for i, l := range layers {
		all[i] = l.place.Name()
	}
	if o, ok := os.find("Only"); ok {
		ends := o.value.([]string)
		endsIn := func(name, end string) bool { return strings.HasSuffix("."+name, "."+end) }
		for _, end := range ends {
			if !slices.ContainsFunc(all, func(name string) bool { return endsIn(name, end) }) {
				fail(op, "no Linear layer's name ends in %q; the first are %q", end, all[:min(len(all), 8)])
			}
		}
		layers = slices.DeleteFunc(layers, func(l linearAt) bool {
			return !slices.ContainsFunc(ends, func(end string) bool { return endsIn(l.place.Name(), end) })
		})
	}
	if len(layers) == 0 {
		fail(op, "there is no Linear layer to adapt")
	}
	return layers
}
