package pretrained

import (
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// A decoder is a stack of blocks over an embedding of the tokens. Llama, Mistral, Qwen and GPT-2
// differ only in the parts that may be nil, and in the kind of norm. The fields are named so that
// nn.State gives the names in Llama's files.
type decoder struct {
	embedTokens    *nn.Embedding
	embedPositions *nn.Embedding // GPT-2 learns its positions; the others turn queries and keys
	layers         []*block
	norm           nn.Module
}

// forward maps ids [batch length] to [batch length width]. The mask, if there is one, is true at
// the keys that are no padding. With a cache for each block, the ids follow those in the caches.
func (d *decoder) forward(ids, mask *tensor.Tensor, caches []*nn.KVCache) *tensor.Tensor {
	position := 0
	if caches != nil {
		position = caches[0].Len()
	}
	x := d.embedTokens.Forward(ids)
	if d.embedPositions != nil {
		x = x.Add(d.embedPositions.Weight.Slice(0, position, position+ids.Dim(1)))
	}
	for i, b := range d.layers {
		var cache *nn.KVCache
		if caches != nil {
			cache = caches[i]
		}
		x = advance(x, func() *tensor.Tensor { return b.forward(x, mask, position, cache) })
	}
	return d.norm.Forward(x)
}

// advance replaces x by what a layer makes of it, and releases all else.
func advance(x *tensor.Tensor, layer func() *tensor.Tensor) *tensor.Tensor {
	defer x.Release()
	return tensor.Scoped(layer)
}

// A block adds to each position what it gathers from the earlier ones, and then what it makes of itself.
type block struct {
	inputLayernorm         nn.Module
	selfAttn               attention
	postAttentionLayernorm nn.Module
	mlp                    feedForward
}

func (b *block) forward(x, mask *tensor.Tensor, position int, cache *nn.KVCache) *tensor.Tensor {
	x = x.Add(b.selfAttn.forward(b.inputLayernorm.Forward(x), mask, position, cache))
	return x.Add(b.mlp.forward(b.postAttentionLayernorm.Forward(x)))
}

type attention struct {
	qProj, kProj, vProj, oProj *nn.Linear
	qNorm, kNorm               nn.Module // Qwen3 normalises each head

	headWidth int        `nn:"-"`
	scale     float64    `nn:"-"`
	rope      *nn.Option `nn:"-"` // its frequencies
	window    int        `nn:"-"` // if positive, how many keys a query sees, its own included
}

func (a *attention) forward(x, mask *tensor.Tensor, position int, cache *nn.KVCache) *tensor.Tensor {
	q, k, v := heads(a.qProj.Forward(x), a.headWidth), heads(a.kProj.Forward(x), a.headWidth), heads(a.vProj.Forward(x), a.headWidth)
	if a.qNorm != nil {
		q, k = a.qNorm.Forward(q), a.kNorm.Forward(k)
	}
	if a.rope != nil {
		q, k = nn.RoPE(q, position, *a.rope), nn.RoPE(k, position, *a.rope)
	}
	if cache != nil {
		k, v = cache.Append(k, v)
	}
	if a.window > 0 && k.Dim(2) > a.window {
		unseen := max(0, position-a.window+1) // even by the first query
		k, v, position = k.Slice(2, unseen, tensor.End), v.Slice(2, unseen, tensor.End), position-unseen
		near := tensor.Arange(q.Dim(2)).Unsqueeze(1).Add(position).Sub(tensor.Arange(k.Dim(2))).Lt(a.window).To(q.Device())
		if near = near.Unsqueeze(0).Unsqueeze(0); mask != nil {
			near = near.And(mask)
		}
		mask = near
	}
	opts := []nn.Option{nn.CausalFrom(position), nn.Scale(a.scale)}
	if mask != nil {
		opts = append(opts, nn.Mask(mask))
	}
	return a.oProj.Forward(joinHeads(nn.GroupedAttention(q, k, v, opts...)))
}

// heads cuts [batch length heads*width] into [batch heads length width].
func heads(x *tensor.Tensor, width int) *tensor.Tensor {
	return x.Reshape(x.Dim(0), x.Dim(1), -1, width).Transpose(1, 2)
}

func joinHeads(x *tensor.Tensor) *tensor.Tensor { return x.Transpose(1, 2).Flatten(2) }

type feedForward struct {
	gateProj, upProj, downProj *nn.Linear // GPT-2 has no gate
	activation                 nn.Module
}

func (f *feedForward) forward(x *tensor.Tensor) *tensor.Tensor {
	if f.gateProj == nil {
		return f.downProj.Forward(f.activation.Forward(f.upProj.Forward(x)))
	}
	return f.downProj.Forward(f.activation.Forward(f.gateProj.Forward(x)).Mul(f.upProj.Forward(x)))
}
