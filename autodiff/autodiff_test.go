package autodiff_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

type T = *tensor.Tensor

func vector(x ...float32) T { return tensor.Of(x) }

func expect(t *testing.T, got T, want string) {
	t.Helper()
	if s := fmt.Sprint(got.Float32s()); s != want {
		t.Errorf("got %s, want %s", s, want)
	}
}

func expectPanic(t *testing.T, kind error, part string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if err, _ := recover().(error); !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %v with %q", err, kind, part)
		}
	}()
	f()
}

func TestTwoTapesOverOneForwardPassFreeNothingTwice(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		a, b := vector(2), vector(3)
		for range 50 {
			tensor.Scope(func() {
				first, second := autodiff.Watch(a), autodiff.Watch(b)
				y := a.Mul(b).Square()
				up, down := y.Sum(), y.Neg().Sum()
				expect(t, second.Grad(down).Of(b), "[-24]")
				b.Assign(100)
				tensor.Full(-1, 1) // would land in a buffer that was freed too early
				expect(t, first.Grad(up).Of(a), "[36]")
				b.Assign(3)
			})
		}
		if m := tensor.Memory(); m.Buffers != 2 {
			t.Errorf("left %+v", m)
		}
		runtime.KeepAlive([]T{a, b})
	})
}

func TestAGradientIsNeverZeroByAccident(t *testing.T) {
	enginetest.Fresh(t)
	x, unused := vector(1, 2), vector(3)
	early := x.Sum()
	for name, loss := range map[string]func() T{
		"early": func() T { return early.Mul(2) }, "detached": func() T { return x.Detach().Sum() },
		"integer": func() T { return x.As(tensor.Int64).As(tensor.Float32).Sum() }, "compared": func() T { return x.Gt(1).Mean() },
	} {
		t.Log(name)
		expectPanic(t, tensor.ErrGradient, "nothing that this tape watches", func() { autodiff.Watch(x).Grad(loss()) })
	}
	grads := autodiff.Watch(x, unused, x).Grad(x.Sum())
	expect(t, grads.Of(x), "[1 1]")
	expect(t, grads.Of(unused), "[0]")
	if !grads.Reached(x) || grads.Reached(unused) || !grads.Watched(unused) || grads.Watched(early) {
		t.Errorf("wrong flags in %v", grads)
	}
	expectPanic(t, tensor.ErrGradient, "did not watch", func() { grads.Of(x.Clone()) })
	expectPanic(t, tensor.ErrGradient, "did not watch", func() { autodiff.Gradients{}.Of(x) })

	// The second tape saw only the backward pass, and so only part of the dependence.
	first := autodiff.Watch(x)
	y := x.Exp().Mul(x).Sum()
	second := autodiff.Watch(x)
	slope := first.Grad(y).Of(x)
	expectPanic(t, tensor.ErrGradient, "nothing that this tape watches", func() { second.Grad(slope.Sum()) })
}

func TestMisusedTapes(t *testing.T) {
	enginetest.Fresh(t)
	x := vector(1, 2)
	expectPanic(t, tensor.ErrDType, "int64", func() { autodiff.Watch(x, tensor.Of(1)) })
	expectPanic(t, tensor.ErrArgument, "nil", func() { autodiff.Watch(nil) })
	expectPanic(t, tensor.ErrArgument, "no tape", func() { (*autodiff.Tape)(nil).Grad(x.Sum()) })
	expectPanic(t, tensor.ErrArgument, "no tape", func() { new(autodiff.Tape).Persistent() })
	tape := autodiff.Watch(x)
	expectPanic(t, tensor.ErrShape, "[2]", func() { tape.Grad(x.Exp()) })
	loss := x.Sum()
	tape.Grad(loss)
	expectPanic(t, tensor.ErrReleased, "Persistent", func() { tape.Grad(loss) })
	tape.Close()
	tensor.Scope(func() { tape = autodiff.Watch(x) })
	expectPanic(t, tensor.ErrReleased, "Scope", func() { tape.Grad(x.Sum()) })
	_, pullback := autodiff.ValueWithPullback(x.Exp, x)
	expectPanic(t, tensor.ErrShape, "[1]", func() { pullback(vector(1)) })
}

func TestAssignment(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w := vector(3)
		tape := autodiff.Watch(w)
		before := w.Mul(w)
		w.Assign(w.Sub(1))
		expect(t, tape.Grad(before.Add(w.Mul(w))).Of(w), "[10]") // 2*3 from the old value, 2*2 from the new

		tape = autodiff.Watch(w)
		out := w.BroadcastTo(3).Mul(5)
		out.Set(w.Square(), 0)
		out.Set(7, 1)
		expect(t, tape.Grad(out.Sum()).Of(w), "[9]")

		// One tape watches the assigned tensor, and the other sees the assignment.
		v := vector(1)
		forW, forV := autodiff.Watch(w), autodiff.Watch(v)
		v.Assign(w.Mul(4))
		loss := v.Square()
		expect(t, forV.Grad(loss).Of(v), "[16]")
		expect(t, forW.Grad(loss).Of(w), "[64]")
	})
}

func TestWatchingAnIntermediateResult(t *testing.T) {
	x := vector(2)
	outer := autodiff.Watch(x)
	h := x.Square()
	inner := autodiff.Watch(h, x)
	y := h.Mul(x)
	grads := inner.Grad(y)
	expect(t, grads.Of(h), "[2]")
	expect(t, grads.Of(x), "[4]")
	expect(t, outer.Grad(y).Of(x), "[12]")
}

func TestHigherOrders(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		f := func(x T) T { return x.Mul(x).Mul(x) }
		for _, want := range []string{"[12]", "[12]", "[6]", "[0]", "[0]"} {
			f = autodiff.Grad(f)
			expect(t, f(vector(2)), want)
		}

		// The inner derivative must not take the outer variable for its own.
		confusing := func(x T) T { return x.Mul(autodiff.Grad(func(y T) T { return x.Add(y) })(x)) }
		expect(t, autodiff.Grad(confusing)(vector(5)), "[1]")

		x := vector(1, 2)
		tape := autodiff.Watch(x).Persistent()
		slope := tape.Grad(x.Pow(3).Sum()).Of(x)
		expect(t, tape.Grad(slope.Sum()).Of(x), "[6 12]")
		tape.Close()

		expect(t, autodiff.Hessian(func(x T) T { return x.At(0).Square().Mul(x.At(1)) })(vector(3, 5)), "[10 6 6 0]")
		expect(t, autodiff.Hessian(T.Neg)(vector(3, 5)), "[0 0 0 0]")
		if got := autodiff.Jacobian(func(x T) T { return x.Slice(0, 0, 0) })(x).Shape(); fmt.Sprint(got) != "[0 2]" {
			t.Errorf("an empty Jacobian has shape %v", got)
		}
	})
}

// The expected values are PyTorch's.
func TestGradientsAtKinksAndZeros(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		nan := float32(math.NaN())
		for _, c := range []struct {
			f    func(T) T
			x    T
			want string
		}{
			{T.ReLU, vector(-1, 0, 1), "[0 0 1]"},
			{T.Abs, vector(-1, 0, 1), "[-1 0 1]"},
			{func(x T) T { return x.Max() }, vector(3, 1, 3), "[0.5 0 0.5]"},
			{func(x T) T { return x.Maximum(1) }, vector(0, 1, 2), "[0 0.5 1]"},
			{func(x T) T { return x.Clamp(0, 1) }, vector(-1, 0, 1, 2), "[0 1 1 0]"},
			{func(x T) T { return x.Prod() }, vector(2, 0, 3), "[0 6 0]"},
			{func(x T) T { return x.CumProd(0) }, vector(2, 0, 3, 0), "[1 8 0 0]"},
			{func(x T) T { return x.Norm() }, vector(0, 0), "[0 0]"},
			{func(x T) T { return x.PNorm(3) }, vector(0, 0), "[0 0]"},
			{func(x T) T { return x.Std() }, vector(1, 1), "[0 0]"},
			{func(x T) T { return x.Pow(0) }, vector(0), "[0]"},
			{func(x T) T { return x.Pow(vector(0, 2)) }, vector(0, 0), "[0 0]"},
			{func(x T) T { return vector(0).Pow(x) }, vector(2), "[0]"},
			{func(x T) T { return x.NaNMean() }, vector(1, nan, 3), "[0.5 0 0.5]"},
			{func(x T) T { return x.NaNVar() }, vector(1, nan, 3), "[-2 0 2]"},
			{func(x T) T { return x.To("cpu").As(tensor.Float64).Mul(tensor.Of(2).To("cpu")) }, vector(1), "[2]"},
			{func(x T) T { return vector(1, 2).Mul(x) }, tensor.Full(3).To("cpu"), "[3]"},
		} {
			got := autodiff.Grad(c.f)(c.x)
			expect(t, got.Add(0), c.want) // adding turns -0 into 0
			if got.DType() != c.x.DType() || got.Device() != c.x.Device() {
				t.Errorf("the gradient for %v is %v", c.x, got)
			}
		}
	})
}

func TestGradientsAreSeparateTensors(t *testing.T) {
	a, b := vector(1, 2), vector(3, 4)
	grads := autodiff.Watch(a, b).Grad(a.Add(b).Add(a).Mul(vector(1, 2)).Sum())
	expect(t, grads.Of(a), "[2 4]")
	grads.Of(a).Assign(0)
	grads.Of(a).Release()
	expect(t, grads.Of(b), "[1 2]")
}

func TestArithmeticOnGradients(t *testing.T) {
	a, b, c := vector(1), vector(1), vector(1)
	var sum autodiff.Gradients
	expect(t, sum.Norm(), "[0]")
	sum = sum.Add(autodiff.Watch(a, c).Grad(a.Mul(2))).Add(autodiff.Watch(a, b).Grad(a.Mul(4).Add(b.Mul(8)))).Scaled(0.5)
	expect(t, tensor.Stack(0, sum.Of(a), sum.Of(b), sum.Of(c)), "[3 4 0]")
	expect(t, sum.Norm(), "[5]")
}

func TestAPullbackOutlivesItsValueAndRecordsNoMore(t *testing.T) {
	enginetest.Fresh(t)
	x := vector(1, 2)
	y, pullback := autodiff.ValueWithPullback(x.Square, x)
	y.Release()
	x.Assign(0)
	seed := vector(1, 10)
	for range 2 {
		expect(t, pullback(seed).Of(x), "[2 40]")
	}
	expect(t, seed, "[1 10]")
	if engine.Tracked(x.Exp()) {
		t.Error("the pullback's tape is still recording")
	}
}

func TestCustomGradients(t *testing.T) {
	enginetest.Fresh(t)
	square := func(xs ...T) T { return xs[0].Square().Mul(xs[1]) }
	with := func(f func(g T, xs []T) []T) func(...T) T {
		return autodiff.Custom(square, func(g, _ T, xs ...T) []T { return f(g, xs) })
	}
	right := with(func(g T, xs []T) []T { return []T{g.Mul(xs[0]).Mul(xs[1]).Mul(2), g.Mul(xs[0].Square())} })
	if err := autodiff.Check(right, vector(1, 2), tensor.Full(3)); err != nil {
		t.Error(err)
	}
	expect(t, autodiff.Grad(autodiff.Grad(func(x T) T { return right(x, vector(3)) }))(vector(5)), "[6]")

	wrong := with(func(g T, _ []T) []T { return []T{g, nil} })
	if err := autodiff.Check(wrong, vector(0.5, 2), vector(1)); err == nil || !strings.Contains(err.Error(), "argument 0 at [1]") {
		t.Errorf("got %v", err)
	}
	grad := func(f func(...T) T) func() {
		return func() { autodiff.Grad(func(x T) T { return f(x, x) })(vector(1, 2)) }
	}
	expectPanic(t, tensor.ErrGradient, "not among its arguments", func() {
		autodiff.Grad(func(x T) T { return autodiff.Custom(func(xs ...T) T { return xs[0].Mul(x) }, nil)(x) })(vector(1))
	})
	expectPanic(t, tensor.ErrGradient, "1 gradients for 2", grad(with(func(g T, _ []T) []T { return []T{g} })))
	expectPanic(t, tensor.ErrShape, "[3]", grad(with(func(T, []T) []T { return []T{tensor.Ones(3), nil} })))
}

func TestDetectNaNNamesTheOperationAndItsLine(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		c := task.Enter(nil)
		defer c.Leave()
		c.At = &task.Site{Cell: 2, Line: 1}
		autodiff.DetectNaN(true)
		x := vector(0, -1)
		expectPanic(t, tensor.ErrNaN, "Log: the result at cell 2, line 1", func() { x.Exp().Sub(1).Log().Sum() })

		tape := autodiff.Watch(x)
		root := x.Abs().Sqrt()
		c.At.Line = 5
		expectPanic(t, tensor.ErrNaN, "the gradient of Sqrt at cell 2, line 1", func() { tape.Grad(root.Mul(0).Sum()) })

		expect(t, vector(1, float32(math.NaN())).NaNSum(), "[1]")
		autodiff.DetectNaN(false)
		expect(t, x.Sqrt(), "[0 NaN]")
	})
}

func TestTheBackwardPassReleasesSavedValuesAsItGoes(t *testing.T) {
	enginetest.Fresh(t)
	const layers, bytes = 20, 4 << 10
	var atTheEnd int64
	probe := autodiff.Custom(func(xs ...T) T { return xs[0] }, func(g, _ T, _ ...T) []T {
		atTheEnd = tensor.Memory().Live
		return []T{g}
	})
	x := tensor.Ones(bytes / 4)
	tape := autodiff.Watch(x)
	loss := tensor.Scoped(func() T {
		y := probe(x)
		for range layers {
			y = y.Tanh()
		}
		return y.Sum()
	})
	if live := tensor.Memory().Live; live < layers*bytes {
		t.Fatalf("the tape holds only %d bytes", live)
	}
	tape.Grad(loss)
	if atTheEnd > 3*bytes {
		t.Errorf("%d bytes were live at the last rule", atTheEnd)
	}
}

func TestAForgottenTapeDoesNotGrow(t *testing.T) {
	enginetest.Fresh(t)
	x := tensor.Ones(256)
	forgotten := autodiff.Watch(x)
	for range 100 {
		tensor.Scope(func() {
			x.Assign(x.Sub(autodiff.Watch(x).Grad(x.Exp().Sum()).Of(x).Mul(0.01)))
		})
	}
	if m := tensor.Memory(); m.Buffers != 1 {
		t.Errorf("left %+v", m)
	}
	runtime.KeepAlive(forgotten)

	y := tensor.Scoped(func() T { return x.Exp().Exp() })
	lifetime.Sweep()
	if m := tensor.Memory(); m.Buffers != 2 || engine.Tracked(y) {
		t.Errorf("the watched tensor kept its tape, and %+v", m)
	}
	runtime.KeepAlive(x)
}

func TestALongHistory(t *testing.T) {
	enginetest.Fresh(t)
	const steps = 30_000
	x := vector(1)
	tape := autodiff.Watch(x)
	y := x
	for range steps {
		y = y.Add(x)
	}
	if got := tape.Grad(y).Of(x).Item(); got != steps+1 {
		t.Errorf("got %v", got)
	}
}

func TestTapesOnSeveralGoroutinesShareParameters(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w := vector(2, 3)
		var wg sync.WaitGroup
		for worker := range 4 {
			wg.Go(func() {
				for range 200 {
					tensor.Scope(func() {
						tape := autodiff.Watch(w)
						expect(t, tape.Grad(w.Square().Mul(worker).Sum()).Of(w), fmt.Sprint([]int{4 * worker, 6 * worker}))
					})
				}
			})
		}
		wg.Wait()
		if m := tensor.Memory(); m.Buffers != 1 {
			t.Errorf("left %+v", m)
		}
		runtime.KeepAlive(w)
	})
}
