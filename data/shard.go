package data

import (
	"fmt"
	"iter"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/ranks/collective"
	"github.com/gradbook/gradbook/tensor"
)

// Shard makes [Batches], [Indices] and [Loader] yield one of size parts of each batch:
//
//	data.Batches(x, y, 256, data.Shard(dist.Rank(), dist.Size()))
//
// The size of a batch is still that of the whole. Every rank gets equally many batches, in the
// order that rank 0 draws, and no row is repeated or left out. Where a batch does not divide,
// the first ranks get a row more, and of a batch with fewer rows than ranks the last get none.
// Inside the loop, optim.Distributed weighs each rank by its rows.
func Shard(rank, size int) Option {
	if rank < 0 || rank >= size {
		misuse("Shard", "there is no rank %d of %d; pass dist.Rank() and dist.Size()", rank, size)
	}
	return Option{"Shard", func(s *settings) { s.rank, s.ranks = rank, size }}
}

// world returns the ranks that share the batches, or nil if the shards are not theirs.
func (s settings) world() *ranks.World {
	if w := ranks.Current(); w != nil && w.Rank == s.rank && w.Size == s.ranks {
		return w
	}
	return nil
}

// part narrows a batch to the shard.
func (s settings) part(lo, hi int) (from, to int) {
	if s.ranks == 0 {
		return lo, hi
	}
	each, extra := (hi-lo)/s.ranks, (hi-lo)%s.ranks
	start := func(rank int) int { return lo + rank*each + min(rank, extra) }
	return start(s.rank), start(s.rank + 1)
}

// spans yields where the shard of each batch starts and ends, and tells optimizers its weight.
func (s settings) spans(n, size int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		w := s.world()
		if w != nil {
			defer w.SetShare(w.Share())
		}
		for lo, hi := range s.wholeSpans(n, size) {
			from, to := s.part(lo, hi)
			if w != nil {
				w.SetShare(float64(to-from) / float64(hi-lo))
			}
			if !yield(from, to) {
				return
			}
		}
	}
}

// perm returns a random order. Ranks take that of rank 0, since their generators may have parted.
func (s settings) perm(n int) *tensor.Tensor {
	w, g := s.world(), s.random()
	if w == nil {
		return g.Perm(n)
	}
	seed, block := (*engine.Stream)(g).Advance(0)
	place := []uint64{seed, block}
	collective.Check("Shard", w.Start(fmt.Sprintf("the shuffling of %d rows", n), func(l ranks.Link) error {
		l.Broadcast(ranks.Bytes(place), 0)
		return nil
	}).Wait())
	own := g.Perm(n)
	if place[0] == seed && place[1] == block {
		return own
	}
	own.Release()
	var first engine.Stream
	first.Seek(place[0], place[1])
	return (*tensor.Generator)(&first).Perm(n)
}
