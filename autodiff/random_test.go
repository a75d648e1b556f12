package autodiff_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

// program returns a random function of square matrices. Its values are used many times,
// and are viewed, assigned and released, which is where sharing could spoil a gradient.
func program(seed uint64) func(xs ...T) T {
	return func(xs ...T) T {
		r := rand.New(rand.NewPCG(seed, 1))
		live := []T{xs[0].Clone(), xs[1].Clone(), xs[0].Add(xs[1])}
		for range 14 {
			a, b, i := live[r.IntN(len(live))], live[r.IntN(len(live))], r.IntN(2)
			steps := []func() T{
				func() T { return a.Add(b) },
				func() T { return a.Add(a).Sub(b) },
				func() T { return a.Mul(b).Tanh() },
				func() T { return a.MatMul(b.T()).Sin() },
				func() T { return a.T() },
				func() T { return a.Flip(i).Add(a) },
				func() T { return a.Sum(i).BroadcastTo(2, 2) },
				func() T { return a.Select(i, 0).Add(a.At(i)).Add(b) },
				func() T { return tensor.Concat(i, a, b, a).SliceStep(i, 1, 6, 3) },
				func() T { a.Set(b.Diagonal(0), i); return a.Clone() },
				func() T { a.Assign(b.T()); return a.Softmax(i) },
			}
			y := steps[r.IntN(len(steps))]()
			if at := r.IntN(2 * len(live)); at < len(live) {
				live[at].Release()
				live[at] = y
			} else {
				live = append(live, y)
			}
		}
		return tensor.Stack(0, live...)
	}
}

func TestRandomProgramsAgainstFiniteDifferences(t *testing.T) {
	enginetest.Fresh(t)
	for seed := range uint64(200) {
		tensor.Scope(func() {
			f, x, y := program(seed), tensor.Randn(2, 2), tensor.Randn(2, 2)
			slope := func(xs ...T) T {
				tape := autodiff.Watch(xs...)
				grads := tape.Grad(f(xs...).Square().Sum())
				return grads.Of(xs[0]).Add(grads.Of(xs[1]).T())
			}
			for order, f := range []func(...T) T{f, slope} {
				if err := autodiff.Check(f, x, y); err != nil {
					t.Errorf("program %d, order %d: %v", seed, order+1, err)
				}
			}
		})
	}
	if m := tensor.Memory(); m.Buffers != 0 {
		t.Errorf("left %+v", m)
	}
}
