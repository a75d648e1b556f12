package pretrained

import (
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// An encoder is BERT. Each position sees all others, and the norms follow the residual sums. The
// tags give the names in BERT's files.
type encoder struct {
	words     *nn.Embedding   `nn:"name=embeddings.word_embeddings"`
	positions *nn.Embedding   `nn:"name=embeddings.position_embeddings"`
	types     *nn.Embedding   `nn:"name=embeddings.token_type_embeddings"`
	norm      nn.Module       `nn:"name=embeddings.LayerNorm"`
	layers    []*encoderBlock `nn:"name=encoder.layer"`
}

type encoderBlock struct {
	query         *nn.Linear `nn:"name=attention.self.query"`
	key           *nn.Linear `nn:"name=attention.self.key"`
	value         *nn.Linear `nn:"name=attention.self.value"`
	out           *nn.Linear `nn:"name=attention.output.dense"`
	attentionNorm nn.Module  `nn:"name=attention.output.LayerNorm"`
	up            *nn.Linear `nn:"name=intermediate.dense"`
	down          *nn.Linear `nn:"name=output.dense"`
	norm          nn.Module  `nn:"name=output.LayerNorm"`
	activation    nn.Module

	headWidth int `nn:"-"`
}

func (e *encoder) forward(ids, types, mask *tensor.Tensor) *tensor.Tensor {
	x := e.words.Forward(ids)
	if types == nil {
		x = x.Add(e.types.Weight.At(0))
	} else {
		x = x.Add(e.types.Forward(types))
	}
	x = e.norm.Forward(x.Add(e.positions.Weight.Slice(0, 0, ids.Dim(1))))
	var opts []nn.Option
	if mask != nil {
		opts = append(opts, nn.Mask(mask))
	}
	for _, b := range e.layers {
		x = advance(x, func() *tensor.Tensor { return b.forward(x, opts) })
	}
	return x
}

func (b *encoderBlock) forward(x *tensor.Tensor, opts []nn.Option) *tensor.Tensor {
	q, k, v := heads(b.query.Forward(x), b.headWidth), heads(b.key.Forward(x), b.headWidth), heads(b.value.Forward(x), b.headWidth)
	x = b.attentionNorm.Forward(x.Add(b.out.Forward(joinHeads(nn.Attention(q, k, v, opts...)))))
	return b.norm.Forward(x.Add(b.down.Forward(b.activation.Forward(b.up.Forward(x)))))
}
