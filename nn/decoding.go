package nn

import (
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// GroupedAttention is [Attention] with fewer heads of keys and values than of queries: grouped-query
// attention, or with one head, multi-query. It maps queries [..., heads, n, width], keys
// [..., groups, m, width] and values [..., groups, m, e] to [..., heads, n, e]. Neighbouring heads
// share a group, whose keys and values are not copied. It takes the options of Attention.
func GroupedAttention(q, k, v *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "GroupedAttention"
	o := accept(op, opts, "Causal", "CausalFrom", "Mask", "Scale", "DropoutRate")
	if min(q.Rank(), k.Rank(), v.Rank()) < 3 || k.Dim(-3) != v.Dim(-3) || k.Dim(-3) == 0 || q.Dim(-3)%k.Dim(-3) != 0 {
		failShape(op, "the queries, keys and values have shapes %v, %v and %v; they must be [... heads n width], [... groups m width] "+
			"and [... groups m e], where groups divides heads", q.Shape(), k.Shape(), v.Shape())
	}
	heads, groups := q.Dim(-3), k.Dim(-3)
	if heads == groups {
		return Attention(q, k, v, opts...)
	}
	byGroup := func(t *tensor.Tensor) *tensor.Tensor {
		return t.Reshape(slices.Replace(t.Shape(), t.Rank()-3, t.Rank()-2, groups, heads/groups)...)
	}
	return tensor.Scoped(func() *tensor.Tensor {
		// One query that sees all keys, as in decoding: a group's heads can pass for its queries,
		// so that its keys are read once.
		if from, placed := o.find("CausalFrom"); len(o) == o.count("CausalFrom", "Scale") && q.Dim(-2) == 1 && (!placed || from.whole >= k.Dim(-2)-1) {
			scale := Scale(o.number("Scale", defaultScale(q.Dim(-1))))
			return Attention(byGroup(q).Squeeze(-2), k, v, scale).Flatten(-3, -2).Unsqueeze(-2)
		}
		if mask := o.tensor("Mask"); mask != nil && mask.Rank() > 2 && mask.Dim(-3) == heads {
			opts = append(slices.Clip(opts), Mask(byGroup(mask)))
		} else if mask != nil && mask.Rank() > 2 {
			if mask.Dim(-3) != 1 {
				failShape(op, "the mask has shape %v, which does not broadcast to %d heads", mask.Shape(), heads)
			}
			opts = append(slices.Clip(opts), Mask(mask.Unsqueeze(-3)))
		}
		return Attention(byGroup(q), k.Unsqueeze(-3), v.Unsqueeze(-3), opts...).Flatten(-4, -3)
	})
}

// count returns how many of the options have one of the names.
func (os options) count(names ...string) (n int) {
	for _, o := range os {
		if slices.Contains(names, o.name) {
			n++
		}
	}
	return n
}

// A KVCache holds the keys and values that one attention layer has seen, so that a decoder works
// only on new tokens:
//
//	position := cache.Len()
//	k, v = cache.Append(nn.RoPE(k, position), v)
//	y := nn.GroupedAttention(nn.RoPE(q, position), k, v, nn.CausalFrom(position))
//
// It belongs to no Scope, and is no part of a model's parameters or checkpoints. The zero value
// is an empty cache with no room yet.
type KVCache struct {
	room, length int
	stores, seen [2]*tensor.Tensor // keys and values: all the room, and the views that Append gave
}

// NewKVCache returns a cache with room for a number of positions, which the first Append
// allocates. Within that room, Append copies only what is new. Past it, the room doubles.
func NewKVCache(room int) *KVCache {
	checkPositive("NewKVCache", "the room", room)
	return &KVCache{room: room}
}

// Len returns the number of positions that the cache holds.
func (c *KVCache) Len() int { return c.length }

// Append adds keys [..., n, width] and values [..., n, e], and returns all so far. The next Append
// releases those results, so that it can write in place.
func (c *KVCache) Append(k, v *tensor.Tensor) (keys, values *tensor.Tensor) {
	const op = "KVCache"
	if min(k.Rank(), v.Rank()) < 2 || k.Dim(-2) != v.Dim(-2) {
		failShape(op, "the keys and values have shapes %v and %v; they must be [... n width] and [... n e]", k.Shape(), v.Shape())
	}
	news, end := [2]*tensor.Tensor{k, v}, c.length+k.Dim(-2)
	for i, store := range c.stores {
		t := news[i]
		if store != nil && (!slices.Equal(withLength(t, 0), withLength(store, 0)) || t.DType() != store.DType() || t.Device() != store.Device()) {
			failShape(op, "the cache holds %v%v on %s, and cannot add %v%v on %s", store.DType(), withLength(store, c.length), store.Device(), t.DType(), t.Shape(), t.Device())
		}
	}
	if end > c.room {
		c.room = max(end, 2*c.room)
	}
	for i, t := range news {
		if c.seen[i] != nil {
			c.seen[i].Release()
		}
		if old := c.stores[i]; old == nil || old.Dim(-2) < end {
			tensor.Scope(func() {
				kept := t.Slice(-2, 0, 0).Detach()
				if old != nil {
					kept = old.Slice(-2, 0, c.length)
				}
				if c.stores[i] = kept.Pad(-2, 0, c.room-c.length, 0).Keep(); old != nil {
					old.Release()
				}
			})
		}
		c.stores[i].SetSlice(t, -2, c.length, end)
		c.seen[i] = c.stores[i].Slice(-2, 0, end)
	}
	c.length = end
	return c.seen[0], c.seen[1]
}

func withLength(t *tensor.Tensor, n int) []int {
	shape := t.Shape()
	shape[len(shape)-2] = n
	return shape
}

// Reset empties the cache and releases its memory.
func (c *KVCache) Reset() {
	for _, t := range slices.Concat(c.stores[:], c.seen[:]) {
		if t != nil {
			t.Release()
		}
	}
	*c = KVCache{room: c.room}
}
