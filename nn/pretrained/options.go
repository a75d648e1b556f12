package pretrained

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// An Option is a setting of Load, Run or Generate. Each says where it applies, and giving it
// anywhere else is an error.
type Option struct {
	name string
	set  func(*settings)
}

type settings struct {
	dtype       *tensor.DType
	mask, types *tensor.Tensor

	sample                     bool
	temperature, topP, penalty float64
	topK                       int
	stop                       *[]int
}

func settingsOf(op string, opts []Option, names ...string) settings {
	s := settings{temperature: 1, topP: 1, penalty: 1}
	for _, o := range opts {
		if !slices.Contains(names, o.name) {
			fail(op, tensor.ErrArgument, "the option %q does not apply here; those that do are %v", o.name, names)
		}
		o.set(&s)
	}
	return s
}

func option(name string, valid bool, rule string, value any, set func(*settings)) Option {
	if !valid {
		fail(name, tensor.ErrArgument, "the value must be %s, and is %v", rule, value)
	}
	return Option{name, set}
}

// As makes Load or New convert the weights to a float dtype.
func As(d tensor.DType) Option {
	return option("As", d.IsFloat(), "a float dtype", d, func(s *settings) { s.dtype = &d })
}

// Mask tells Run and Hidden which tokens are text (1 or true) and which are padding. It has the
// shape of the ids, and is transformers' attention_mask.
func Mask(mask *tensor.Tensor) Option {
	return option("Mask", mask != nil, "a tensor", nil, func(s *settings) { s.mask = mask })
}

// Types gives BERT's Run and Hidden the type id of each token, as a tokenizer's EncodePair returns them.
func Types(types *tensor.Tensor) Option {
	return option("Types", types != nil, "a tensor", nil, func(s *settings) { s.types = types })
}

// Temperature makes Generate sample, from the logits divided by t. Zero means greedy.
func Temperature(t float64) Option {
	return option("Temperature", t >= 0 && !math.IsInf(t, 0), "finite and not negative", t, func(s *settings) { s.sample, s.temperature = true, t })
}

// TopK makes Generate sample among the k likeliest tokens.
func TopK(k int) Option {
	return option("TopK", k > 0, "at least 1", k, func(s *settings) { s.sample, s.topK = true, k })
}

// TopP makes Generate sample among the fewest likeliest tokens whose probabilities add up to p.
func TopP(p float64) Option {
	return option("TopP", p > 0 && p <= 1, "above 0 and at most 1", p, func(s *settings) { s.sample, s.topP = true, p })
}

// RepetitionPenalty makes Generate divide by p the positive logits of the tokens that the prompt and
// the output already hold, and multiply their negative ones.
func RepetitionPenalty(p float64) Option {
	return option("RepetitionPenalty", p > 0 && !math.IsInf(p, 0), "positive and finite", p, func(s *settings) { s.penalty = p })
}

// StopAt makes Generate stop at these ids, in place of the model's end tokens. With none, it goes on to its limit.
func StopAt(ids ...int) Option {
	ids = slices.Clone(ids)
	return Option{"StopAt", func(s *settings) { s.stop = &ids }}
}
