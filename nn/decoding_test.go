package nn

import (
	"math"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func TestRoPE(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		x := tensor.Of([][]float32{{1, 2, 3, 4}})
		turn := func(a, b, angle float64) (float32, float32) {
			return float32(a*math.Cos(angle) - b*math.Sin(angle)), float32(a*math.Sin(angle) + b*math.Cos(angle))
		}
		const late = 1_000_003 // where an angle in float32 would be off
		var want [4]float32
		want[0], want[2] = turn(1, 3, late)
		want[1], want[3] = turn(2, 4, late*0.01)
		near(t, "halves", RoPE(x, late).At(0), tensor.Of(want), 1e-6)
		want[0], want[1] = turn(1, 2, 5)
		want[2], want[3] = turn(3, 4, 0.5)
		near(t, "neighbours", RoPE(x, 5, Interleaved(), Base(100)).At(0), tensor.Of(want), 1e-6)
		near(t, "frequencies", RoPE(x, 10, Interleaved(), Frequencies([]float64{0.5, 0.05})).At(0), tensor.Of(want), 1e-6)

		q := tensor.Randn(2, 5, 3, 8).Transpose(1, 2)
		near(t, "later rows", RoPE(q.Slice(2, 2, 5), 2), RoPE(q, 0).Slice(2, 2, 5), 1e-6)
		near(t, "16 bits", RoPE(q.As(tensor.BFloat16), 1), RoPE(q, 1).As(tensor.BFloat16), 0.03)
	})
	check(t, autodiff.Check(func(x ...ten) ten { return RoPE(x[0], 3) }, tensor.Randn(2, 3, 4)))
	panics(t, tensor.ErrShape, func() { RoPE(tensor.Ones(2, 3), 0) }, "even")
	panics(t, tensor.ErrArgument, func() { RoPE(tensor.Ones(2, 4), 0, Frequencies([]float64{1})) }, "takes 2")
}

func TestGroupedAttentionIsAttentionOverRepeatedKeys(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		k, v := tensor.Randn(2, 2, 5, 4), tensor.Randn(2, 2, 5, 3)
		for _, n := range []int{1, 5} {
			q := tensor.Randn(2, 6, n, 4)
			for _, opts := range [][]Option{
				nil, {Scale(2), CausalFrom(5 - n)}, {CausalFrom(1)}, {Mask(tensor.Randn(6, n, 5))}, {Mask(tensor.Rand(2, 1, 1, 5).Gt(0.3))}, {Mask(tensor.Randn(5))},
			} {
				near(t, "the result", GroupedAttention(q, k, v, opts...), Attention(q, k.Repeat(1, 3), v.Repeat(1, 3), opts...), 1e-5)
			}
		}
	})
	check(t, autodiff.Check(func(x ...ten) ten { return GroupedAttention(x[0], x[1], x[1], Causal()) }, tensor.Randn(4, 3, 2), tensor.Randn(2, 3, 2)))
	panics(t, tensor.ErrShape, func() { GroupedAttention(tensor.Ones(3, 1, 2), tensor.Ones(2, 1, 2), tensor.Ones(2, 1, 2)) }, "divides")
}

func TestDecodingCopiesNoKeys(t *testing.T) {
	const room = 2048
	cache := NewKVCache(room)
	defer cache.Reset()
	tensor.Scope(func() { cache.Append(tensor.Ones(2, room-10, 16), tensor.Ones(2, room-10, 16)) })
	before := tensor.Memory().Live
	tensor.ResetPeak()
	for _, n := range []int{1, 1, 3} { // with no Scope, as in a plain loop
		position := cache.Len()
		k, v := cache.Append(tensor.Ones(2, n, 16), tensor.Ones(2, n, 16))
		near(t, "the result", GroupedAttention(tensor.Ones(8, n, 16), k, v, CausalFrom(position)), tensor.Ones(8, n, 16), 1e-4)
	}
	if grown := tensor.Memory().Peak - before; grown >= 2*room*16*4 {
		t.Errorf("decoding took %d bytes, which is room for the keys", grown)
	}
}

func TestKVCacheGrowsAndPassesGradients(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		var cache KVCache
		defer cache.Reset()
		x := tensor.Randn(2, 7, 3)
		tape := autodiff.Watch(x)
		var k, v ten
		for _, part := range x.SplitSizes(1, 2, 1, 1, 3) {
			k, v = cache.Append(part, part.Mul(2))
		}
		near(t, "the keys", k, x, 0)
		near(t, "the gradient", tape.Grad(k.Add(v).Sum()).Of(x), tensor.FullLike(x, 3), 0)
		panics(t, tensor.ErrShape, func() { cache.Append(x.At(0), x.At(0)) }, "[2 7 3]", "[7 3]")
		if state := State(struct{ Cache *KVCache }{&cache}); cache.Len() != 7 || len(state) != 0 {
			t.Errorf("the cache has %d positions, and the state %v", cache.Len(), state)
		}
	})
}
