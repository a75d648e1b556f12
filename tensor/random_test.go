package tensor_test

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

func TestASeedGivesTheSameNumbersOnEveryDevice(t *testing.T) {
	var want []float64
	enginetest.Each(t, func(t *testing.T) {
		// Each device starts from a reset, and so from seed 0.
		got := slices.Concat(tensor.Rand(5).Float64s(), tensor.RandInt(1000, 3).Float64s(), tensor.Perm(9).Float64s())
		if want == nil {
			want = got
		}
		g := tensor.NewGenerator(0)
		own := slices.Concat(g.Rand(5).Float64s(), g.RandInt(1000, 3).Float64s(), g.Perm(9).Float64s())
		if !slices.Equal(got, want) || !slices.Equal(own, want) {
			t.Errorf("got %v and %v, want %v", got, own, want)
		}
		if tensor.Rand(5).Equal(tensor.Rand(5)) || tensor.NewGenerator(1).Rand(5).Equal(tensor.NewGenerator(2).Rand(5)) {
			t.Error("two draws, or two seeds, gave the same numbers")
		}
	})
}

func TestAGeneratorResumesFromItsState(t *testing.T) {
	g := tensor.NewGenerator(7)
	g.Randn(13)
	state, err := g.MarshalBinary()
	var resumed tensor.Generator
	if err != nil || resumed.UnmarshalBinary(state) != nil || !resumed.Randn(8).Equal(g.Randn(8)) {
		t.Errorf("the streams differ (%v)", err)
	}
	if resumed.UnmarshalBinary(state[1:]) == nil {
		t.Error("a cut state was accepted")
	}
}

func TestDistributions(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		const n = 20_000
		near := func(what string, got T, want ...float64) {
			t.Helper()
			for i, g := range got.Float64s() {
				if math.Abs(g-want[i]) > 0.03 || want[i] == 0 && what != "Randn" && g != 0 {
					t.Errorf("%s: got %v, want about %v", what, got, want)
				}
			}
		}
		moments := func(x T) T { return tensor.Stack(0, x.Mean(), x.Std()) }
		near("Rand", moments(tensor.Rand(n)), 0.5, math.Sqrt(1.0/12))
		near("Randn", moments(tensor.RandnLike(tensor.Zeros(n))), 0, 1)
		near("RandInt", tensor.RandInt(3, n).BinCount(3).Div(n), 1.0/3, 1.0/3, 1.0/3)
		near("Bernoulli", tensor.Of([]float32{0, 0.2, 1}).Tile(n, 1).Bernoulli().Mean(0), 0, 0.2, 1)

		weights := tensor.Of([]float32{0, 1, 0, 3, 4, 0})
		near("Multinomial", weights.Multinomial(n, true).BinCount(6).Div(n), 0, 0.125, 0, 0.375, 0.5, 0)
		draws := weights.Tile(n, 1).Multinomial(3, false)
		near("the first without replacement", draws.Select(1, 0).BinCount(6).Div(n), 0, 0.125, 0, 0.375, 0.5, 0)
		if !first(draws.Sort(1)).Eq(tensor.Of([]int{1, 3, 4})).All().Bool() {
			t.Error("a draw without replacement repeated an index")
		}
		if p := tensor.Perm(100); p.Equal(tensor.Arange(100)) || !first(p.Sort(0)).Equal(tensor.Arange(100)) {
			t.Errorf("Perm gave %v", p)
		}
	})
}

func TestUseGivesEachGoroutineItsOwnStream(t *testing.T) {
	tensor.Seed(3)
	g := tensor.NewGenerator(7)
	want := append(g.Randn(2).Float64s(), g.Perm(4).Float64s()...)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			tensor.NewGenerator(7).Use(func() {
				got := tensor.Randn(2).Float64s()
				func() {
					defer func() { _ = recover() }()
					tensor.NewGenerator(8).Use(func() { tensor.Seed(9); tensor.Rand(-1) })
				}()
				if got = append(got, tensor.Perm(4).Float64s()...); !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			})
		})
	}
	wg.Wait()
	if !tensor.Rand(3).Equal(tensor.NewGenerator(3).Rand(3)) {
		t.Error("the default generator moved")
	}
}
