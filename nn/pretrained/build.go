package pretrained

import (
	"fmt"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// A builder puts a model together from tensors that exist already, or are made for it.
type builder struct {
	*spec
	// weight returns the tensor of a name. A new one would start as random numbers, or all fill.
	weight func(name string, random bool, fill float64, shape ...int) *tensor.Tensor
}

func (b builder) linear(name string, in, out int, bias bool) *nn.Linear {
	l := &nn.Linear{Weight: b.weight(name+".weight", true, 0, out, in)}
	if bias {
		l.Bias = b.weight(name+".bias", false, 0, out)
	}
	return l
}

func (b builder) embedding(name string, n int) *nn.Embedding {
	return &nn.Embedding{Weight: b.weight(name+".weight", true, 0, n, b.Width)}
}

func (b builder) norm(name string, width int) nn.Module {
	weight := b.weight(name+".weight", false, 1, width)
	if b.rotary() {
		n := nn.NewRMSNorm(width, nn.NoAffine(), nn.Epsilon(b.epsilon()))
		n.Weight = weight
		return n
	}
	n := nn.NewLayerNorm(width, nn.NoAffine(), nn.Epsilon(b.epsilon()))
	n.Weight, n.Bias = weight, b.weight(name+".bias", false, 0, width)
	return n
}

func (b builder) model() *Model {
	m := &Model{Config: Config{b.Type, b.Vocabulary, b.Width, b.Layers, b.Context, b.End}}
	if b.Type == "bert" {
		m.encoder = b.encoder()
		return m
	}
	d := &decoder{embedTokens: b.embedding("model.embed_tokens", b.Vocabulary), norm: b.norm("model.norm", b.Width)}
	if !b.rotary() {
		d.embedPositions = b.embedding("model.embed_positions", b.Context)
	}
	for i := range b.Layers {
		d.layers = append(d.layers, b.block(fmt.Sprintf("model.layers.%d.", i), i))
	}
	if m.decoder, m.head = d, (&nn.Linear{Weight: d.embedTokens.Weight}); !b.Tied {
		m.head = b.linear("lm_head", b.Width, b.Vocabulary, false)
	}
	return m
}

func (b builder) block(at string, layer int) *block {
	gpt2 := b.Type == "gpt2"
	outBias := gpt2 || b.AttentionBias && (b.Type == "llama" || b.Type == "qwen3")
	inBias, mlpBias := outBias || b.Type == "qwen2", gpt2 || b.MLPBias && b.Type == "llama"
	a := attention{
		qProj: b.linear(at+"self_attn.q_proj", b.Width, b.Heads*b.HeadWidth, inBias),
		kProj: b.linear(at+"self_attn.k_proj", b.Width, b.Groups*b.HeadWidth, inBias),
		vProj: b.linear(at+"self_attn.v_proj", b.Width, b.Groups*b.HeadWidth, inBias),
		oProj: b.linear(at+"self_attn.o_proj", b.Heads*b.HeadWidth, b.Width, outBias),

		headWidth: b.HeadWidth, scale: b.scale(layer), window: b.window(layer),
	}
	if b.Type == "qwen3" {
		a.qNorm, a.kNorm = b.norm(at+"self_attn.q_norm", b.HeadWidth), b.norm(at+"self_attn.k_norm", b.HeadWidth)
	}
	f := feedForward{
		upProj:     b.linear(at+"mlp.up_proj", b.Width, b.Inner, mlpBias),
		downProj:   b.linear(at+"mlp.down_proj", b.Inner, b.Width, mlpBias),
		activation: b.activation(),
	}
	if !gpt2 {
		radians, gain, _ := b.frequencies() // which the spec has checked
		a.rope, a.scale = new(nn.Frequencies(radians)), a.scale*gain*gain
		f.gateProj = b.linear(at+"mlp.gate_proj", b.Width, b.Inner, mlpBias)
	}
	return &block{b.norm(at+"input_layernorm", b.Width), a, b.norm(at+"post_attention_layernorm", b.Width), f}
}

func (b builder) encoder() *encoder {
	e := &encoder{
		words:     b.embedding("embeddings.word_embeddings", b.Vocabulary),
		positions: b.embedding("embeddings.position_embeddings", b.Context),
		types:     b.embedding("embeddings.token_type_embeddings", b.TokenTypes),
		norm:      b.norm("embeddings.LayerNorm", b.Width),
	}
	for i := range b.Layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		square := func(name string) *nn.Linear { return b.linear(at+"attention."+name, b.Width, b.Width, true) }
		e.layers = append(e.layers, &encoderBlock{
			query: square("self.query"), key: square("self.key"), value: square("self.value"), out: square("output.dense"),
			attentionNorm: b.norm(at+"attention.output.LayerNorm", b.Width),
			up:            b.linear(at+"intermediate.dense", b.Width, b.Inner, true),
			down:          b.linear(at+"output.dense", b.Inner, b.Width, true),
			norm:          b.norm(at+"output.LayerNorm", b.Width),
			activation:    b.activation(),
			headWidth:     b.HeadWidth,
		})
	}
	return e
}
