package data_test

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/tensor"
)

func TestShardsMakeUpEachBatch(t *testing.T) {
	const n, size = 23, 7 // the last batch has fewer rows than there are ranks
	x := tensor.Arange(n)
	ways := map[string]func(opts ...data.Option) [][]int{
		"Indices": func(opts ...data.Option) (all [][]int) {
			for rows := range data.Indices(n, size, opts...) {
				all = append(all, rows.Ints())
			}
			return all
		},
		"Batches": func(opts ...data.Option) (all [][]int) {
			for rows := range data.Batches(x, nil, size, opts...) {
				all = append(all, rows.Ints())
			}
			return all
		},
		"Loader": func(opts ...data.Option) (all [][]int) {
			for rows := range data.Loader(n, size, func(i int) (_, _ *tensor.Tensor) { return x.At(i), nil }, opts...) {
				all = append(all, rows.Ints())
			}
			return all
		},
	}
	for name, batches := range ways {
		for _, opts := range [][]data.Option{nil, {data.InOrder()}, {data.DropLast()}} {
			tensor.Seed(1)
			want := batches(opts...)
			got := make([][]int, len(want))
			for rank := range 3 {
				tensor.Seed(1)
				for i, part := range batches(append(opts, data.Shard(rank, 3))...) {
					if got[i] = append(got[i], part...); len(part) != (len(want[i])+2-rank)/3 {
						t.Errorf("%s: rank %d has %d of %d rows", name, rank, len(part), len(want[i]))
					}
				}
			}
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%s: the shards make %v, want %v", name, got, want)
			}
		}
	}
}
