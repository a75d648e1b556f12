// Package pretrained opens language models from Hugging Face, to run, fine-tune and save them.
//
//	model, err := pretrained.Load("Qwen/Qwen3-0.6B")
//	tok, err := tokenizer.Load("Qwen/Qwen3-0.6B")
//	for text := range tok.Stream(model.Generate(tok.Encode("The capital of France is"), 20)) {
//		fmt.Print(text)
//	}
//
// It knows the decoders Llama, Mistral, Qwen2, Qwen3 and GPT-2, and the encoder BERT. A Model is
// made of package nn's layers, so nn.Params, nn.LoRA, nn.Quantize and nn.To work on it. All the
// decoders are the one short model in decoder.go, which is meant to be read.
package pretrained

import (
	"fmt"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// A Model is a decoder or an encoder. It has no dropout. Any number of goroutines may run one.
type Model struct {
	// Config describes the model. Changing it changes nothing, except for EndTokens.
	Config Config `nn:"-"`

	decoder *decoder   `nn:"name=model"`
	head    *nn.Linear `nn:"name=lm_head"`
	encoder *encoder   `nn:"inline"`

	// Extra has an encoder's tensors that Forward does not use, such as "pooler.dense.weight" and
	// "classifier.weight". They are frozen, and Save writes them back.
	Extra map[string]*tensor.Tensor `nn:"inline,frozen"`

	source source `nn:"-"`
}

// Config holds the main figures of a model's config.json.
type Config struct {
	Type       string // "llama", "mistral", "qwen2", "qwen3", "gpt2" or "bert"
	Vocabulary int    // the number of ids
	Width      int    // of the hidden state
	Layers     int
	Context    int   // the most tokens that the model was made for
	EndTokens  []int // the ids at which Generate stops
}

// Forward maps ids [batch length] to the logits of each next token, [batch length vocabulary].
// An encoder gives its last hidden state, [batch length width].
func (m *Model) Forward(ids *tensor.Tensor) *tensor.Tensor { return m.Run(ids) }

// Run is Forward with the options Mask and Types, for padded batches and pairs of texts.
func (m *Model) Run(ids *tensor.Tensor, opts ...Option) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		x := m.hidden("Forward", ids, opts)
		if m.head == nil {
			return x
		}
		return m.head.Forward(x)
	})
}

// Hidden is Run up to the last hidden state, [batch length width], for embeddings and for heads
// of your own.
func (m *Model) Hidden(ids *tensor.Tensor, opts ...Option) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor { return m.hidden("Hidden", ids, opts) })
}

func (m *Model) hidden(op string, ids *tensor.Tensor, opts []Option) *tensor.Tensor {
	s := settingsOf(op, opts, "Mask", "Types")
	if ids.Rank() != 2 || ids.Len() == 0 {
		fail(op, tensor.ErrShape, "the ids must be [batch length], and have shape %v; for one text, pass tensor.Of([][]int{ids})", ids.Shape())
	}
	if m.boundedContext() && ids.Dim(1) > m.Config.Context {
		fail(op, tensor.ErrShape, "there are %d tokens, and the model has positions for %d", ids.Dim(1), m.Config.Context)
	}
	for _, t := range [...]*tensor.Tensor{s.mask, s.types} {
		if t != nil && (t.Rank() != 2 || t.Dim(0) != ids.Dim(0) || t.Dim(1) != ids.Dim(1)) {
			fail(op, tensor.ErrShape, "the mask and the types must have the shape of the ids, %v, not %v", ids.Shape(), t.Shape())
		}
	}
	if s.mask != nil {
		s.mask = s.mask.Ne(0).Unsqueeze(1).Unsqueeze(1) // over heads and queries
	}
	if m.encoder != nil {
		return m.encoder.forward(ids, s.types, s.mask)
	}
	if s.types != nil {
		fail(op, tensor.ErrArgument, "the option Types is for BERT, and the model is %s", m.Config.Type)
	}
	return m.decoder.forward(ids, s.mask, nil)
}

// boundedContext reports whether the model looks its positions up in a table.
func (m *Model) boundedContext() bool { return m.encoder != nil || m.decoder.embedPositions != nil }

// String gives the model's type and sizes.
func (m *Model) String() string {
	c := m.Config
	return fmt.Sprintf("%s(%d layers, width %d, vocabulary %d)", c.Type, c.Layers, c.Width, c.Vocabulary)
}

func fail(op string, kind error, format string, args ...any) {
	panic(&tensor.Error{Op: op, Kind: kind, Message: fmt.Sprintf(format, args...)})
}
