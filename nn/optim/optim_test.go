package optim

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// The updates are compared with PyTorch's in tests/torch.

type ten = *tensor.Tensor

var makers = map[string]func(params []ten, opts ...Option) *Optimizer{
	"SGD":     func(p []ten, opts ...Option) *Optimizer { return NewSGD(p, 0.05, append(opts, Momentum(0.9))...) },
	"Adam":    func(p []ten, opts ...Option) *Optimizer { return NewAdam(p, 0.05, opts...) },
	"AdamW":   func(p []ten, opts ...Option) *Optimizer { return NewAdamW(p, 0.05, opts...) },
	"RMSProp": func(p []ten, opts ...Option) *Optimizer { return NewRMSProp(p, 0.01, opts...) },
}

func caught(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

func squares(params ...ten) func() ten {
	return func() ten {
		sum := params[0].Square().Sum()
		for _, p := range params[1:] {
			sum = sum.Add(p.Square().Sum())
		}
		return sum
	}
}

func TestMisuseIsNamed(t *testing.T) {
	enginetest.Fresh(t)
	w, other, frozen := tensor.Ones(2), tensor.Ones(3), tensor.Ones(1)
	nn.Freeze(frozen)
	p := []ten{w}
	for word, f := range map[string]func(){
		"no parameters":          func() { NewAdam(nil, 1) },
		"only floats":            func() { NewAdam([]ten{tensor.Of(1)}, 1) },
		"nil":                    func() { NewAdam([]ten{nil}, 1) },
		"not negative":           func() { NewSGD(p, math.NaN()) },
		"Momentum does not":      func() { NewAdam(p, 1, Momentum(0.9)) },
		"Betas does not":         func() { NewSGD(p, 1, Group(p, Betas(0, 0))) },
		"less than 1":            func() { Betas(0.9, 1) },
		"needs a Momentum":       func() { NewSGD(p, 1, Nesterov()) },
		"belongs in a Group":     func() { NewSGD(p, 1, Rate(2)) },
		"whole optimizer":        func() { Group(p, ClipNorm(1)) },
		"two groups":             func() { NewSGD(p, 1, Group(p), Group(p)) },
		"not after the Warmup":   func() { NewSGD(p, 1, Cosine(5, 0), Warmup(5)) },
		"zero value":             func() { NewSGD(p, 1, Option{}) },
		"no optimizer":           func() { new(Optimizer).Minimize(squares(w)) },
		"are frozen":             func() { NewSGD([]ten{frozen}, 1).Minimize(squares(frozen)) },
		"depends on none":        func() { NewSGD(p, 1).Minimize(squares(other)) },
		"[2]":                    func() { NewSGD(p, 1).Minimize(w.Square) },
		"did not watch":          func() { NewSGD(p, 1).Step(autodiff.Watch(other).Grad(other.Sum())) },
		"at least 1":             func() { NewSGD(p, 1).Accumulate(0, squares(w)) },
		"that the schedule give": func() { NewSGD(p, 1, Schedule(func(int) float64 { return -1 })).Minimize(squares(w)) },
	} {
		err := caught(f)
		if _, typed := errors.AsType[*tensor.Error](err); !typed || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want a *tensor.Error that mentions %q", err, word)
		}
	}
	if !w.Equal(tensor.Ones(2)) {
		t.Errorf("a refused step changed the parameter to %v", w)
	}
}

func TestFusedAdamAgreesWithComposed(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for _, name := range []string{"Adam", "AdamW"} {
			run := func(device string) []ten {
				if err := tensor.Use(device); err != nil {
					t.Fatal(err)
				}
				tensor.Seed(1)
				p := []ten{tensor.Randn(37), tensor.Randn(5, 9).T(), tensor.Randn(), tensor.Randn(0), tensor.Randn(70_000)}
				opt := makers[name](p, WeightDecay(0.1), ClipNorm(50), Epsilon(1e-3), Group(p[1:3], Rate(0.2), Betas(0.5, 0.6)))
				for i := range 6 {
					opt.Minimize(squares(p[i%2:]...)) // so that the counts of steps differ
				}
				return p
			}
			own := tensor.Zeros().Device()
			want := run(enginetest.Queued) // which has no fused kernels
			for i, got := range run(own) {
				if !got.AllClose(want[i].To(own), 1e-4, 1e-5) {
					t.Errorf("%s: parameter %d is\n%v\nwant\n%v", name, i, got, want[i])
				}
			}
		}
	})
}

func TestStepLeavesAloneWhatItShould(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for name, newOptimizer := range makers {
			used, unreached, frozen := tensor.Ones(3), tensor.Ones(3), tensor.Ones(3)
			opt := newOptimizer([]ten{used, unreached, frozen, used}, WeightDecay(0.5))
			nn.Freeze(frozen)
			clone, view := used.Clone(), used.Slice(0, 0, 2)
			outer := autodiff.Watch(used)
			square := used.Square().Sum()
			tape := autodiff.Watch(opt.Params()...)
			opt.Step(tape.Grad(squares(used, frozen)()))
			opt.Minimize(squares(used, frozen))
			for what, x := range map[string]ten{
				"an unreached parameter": unreached, "a frozen one": frozen, "a clone": clone, "a view": view,
				"half of what an open tape had recorded": outer.Grad(square).Of(used).Div(2),
			} {
				if !x.Equal(tensor.OnesLike(x)) {
					t.Errorf("%s changed %s to %v", name, what, x)
				}
			}
			if used.Max().Item() >= 1 || opt.Steps() != 2 || len(opt.Params()) != 3 {
				t.Errorf("%v gave %v", opt, used)
			}
		}
	})
}

func TestSetRateKeepsProportions(t *testing.T) {
	enginetest.Fresh(t)
	a, b := tensor.Zeros(), tensor.Zeros()
	opt := NewSGD([]ten{a}, 1, Group([]ten{b}, Rate(4)), StepDecay(1, 0.5))
	loss := func() ten { return a.Add(b) }
	opt.Minimize(loss)
	opt.SetRate(0.5)
	opt.Minimize(loss)
	if a.Item() != -1.25 || b.Item() != -5 || opt.String() != "SGD of 2 tensors, rate 0.125, after 2 steps" {
		t.Errorf("got %v and %v from %v", a.Item(), b.Item(), opt)
	}
}

func TestStateFollowsTheModel(t *testing.T) {
	enginetest.Fresh(t)
	for name, newOptimizer := range makers {
		stayed, moved := tensor.Ones(3), tensor.Ones(3)
		a, b := newOptimizer([]ten{stayed}, ClipNorm(1)), newOptimizer([]ten{moved}, ClipNorm(1))
		for i := range 4 {
			if i == 2 {
				nn.To(moved, enginetest.Queued)
				nn.As(moved, tensor.Float64)
			}
			a.Minimize(squares(stayed))
			b.Minimize(squares(moved))
		}
		if !moved.To("cpu").As(tensor.Float32).AllClose(stayed) {
			t.Errorf("%s: got %v, want %v", name, moved, stayed)
		}
	}
}

func TestSixteenBitParametersTrain(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
			w := tensor.Ones(3).As(dtype)
			opt := NewAdamW([]ten{w}, 0.125, ClipNorm(1))
			loss := opt.Accumulate(2, func() ten { return w.Mul(1e-4).Sum() }) // the square of this gradient underflows
			if got := w.Max().Item(); math.Abs(got-0.874) > 0.005 || w.DType() != dtype || loss.DType() != dtype {
				t.Errorf("%v: got %v", dtype, w)
			}
		}
	})
}

func TestStepsLeaveNothingBehind(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for name, newOptimizer := range makers {
			w := tensor.Ones(100)
			var opt *Optimizer
			tensor.Scope(func() { opt = newOptimizer([]ten{w}, ClipNorm(1), ClipValue(1)) })
			before := tensor.Memory()
			for range 3 {
				opt.Minimize(squares(w)).Release()
				opt.Accumulate(3, squares(w)).Release()
				calls := 0
				if caught(func() { opt.Accumulate(3, func() ten { calls++; return squares(w)().Reshape(calls) }) }) == nil {
					t.Fatal("the second batch should fail")
				}
			}
			if after := tensor.Memory(); after.Buffers != before.Buffers || after.Live != before.Live || opt.Steps() != 6 {
				t.Errorf("%s: memory went from %+v to %+v in %d steps", name, before, after, opt.Steps())
			}
		}
	})
}

// An interrupt arrives from another goroutine at any moment. The parameters are twins, so
// they and their state are equal only between steps.
func TestAnInterruptNeverLeavesHalfAStep(t *testing.T) {
	enginetest.Fresh(t)
	for name, newOptimizer := range makers {
		params := make([]ten, 12)
		for i := range params {
			params[i] = tensor.Ones(5000)
		}
		opt, witness := newOptimizer(params), tensor.Ones(5000)
		replay := newOptimizer([]ten{witness})
		sum := func(params ...ten) func() ten { return func() ten { return tensor.Concat(0, params...).Sum() } }
		for round := range 30 {
			job, stepping := task.NewJob(1, nil), make(chan struct{})
			var worker sync.WaitGroup
			worker.Go(func() {
				defer task.Enter(job).Leave()
				tape := autodiff.Watch(params...)
				grads := tape.Grad(sum(params...)())
				close(stepping)
				for {
					opt.Step(grads)
				}
			})
			<-stepping
			for range round {
				witness.Sum().Release()
			}
			job.Stop(errors.New("interrupt"))
			worker.Wait()
			for replay.Steps() < opt.Steps() {
				replay.Minimize(sum(witness))
			}
			if i := slices.IndexFunc(params, func(p ten) bool { return !p.Equal(witness) }); i >= 0 {
				t.Fatalf("%s: after %d steps, parameter %d is %v, want %v", name, opt.Steps(), i, params[i].At(0), witness.At(0))
			}
		}
	}
}

func TestAStepWithNoRoomChangesNothing(t *testing.T) {
	enginetest.Fresh(t)
	defer tensor.SetMemoryLimit(0)
	for name, newOptimizer := range makers {
		tensor.Scope(func() {
			small, large := tensor.Ones(1), tensor.Ones(1<<20)
			opt := newOptimizer([]ten{small, large})
			grads := autodiff.Watch(small, large).Grad(squares(small, large)())
			clone := large.Clone() // so the step must copy it
			lifetime.Sweep()
			tensor.SetMemoryLimit(tensor.Memory().Live + 1<<20)
			err := caught(func() { opt.Step(grads) })
			tensor.SetMemoryLimit(0)
			if !errors.Is(err, tensor.ErrOutOfMemory) || small.Item() != 1 || !large.Equal(clone) || opt.Steps() != 0 {
				t.Errorf("%s: got %v, and the small parameter is %v", name, err, small.Item())
			}
		})
	}
}

func TestGoroutinesMayShareAnOptimizer(t *testing.T) {
	enginetest.Fresh(t)
	w := tensor.Zeros(8)
	opt := NewSGD([]ten{w}, 1)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range 50 {
				opt.Minimize(func() ten { return w.Sum() })
			}
		})
	}
	if workers.Wait(); !w.Equal(tensor.Full(-200, 8)) {
		t.Errorf("200 steps of -1 gave %v", w)
	}
}

type run struct {
	Model nn.Sequential
	Opt   *Optimizer
	epoch int
}

func newRun(name string) *run {
	model := nn.Sequential{nn.NewLinear(4, 8), nn.NewBatchNorm(8), nn.ReLU{}, nn.NewDropout(0.3), nn.NewLinear(8, 3)}
	return &run{Model: model, Opt: makers[name](nn.Params(model), Warmup(3), Cosine(20, 0.1), ClipNorm(1), Group(nn.Params(model[4]), Rate(0.02)))}
}

func (r *run) trainTo(epoch int, x, y ten) {
	for ; r.epoch < epoch; r.epoch++ {
		for x, y := range data.Batches(x, y, 8) {
			r.Opt.Minimize(func() ten { return nn.CrossEntropy(r.Model.Forward(x), y) })
		}
	}
}

func TestARunResumesBitForBit(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for name := range makers {
			x, y, path := tensor.Randn(24, 4), tensor.RandInt(3, 24), filepath.Join(t.TempDir(), "run.safetensors")
			first := newRun(name)
			first.trainTo(2, x, y)
			first.Opt.SetRate(0.03)
			if err := nn.Save(path, first); err != nil {
				t.Fatal(err)
			}
			first.trainTo(4, x, y)

			second := newRun(name)
			if err := nn.Load(path, second); err != nil {
				t.Fatal(err)
			}
			second.trainTo(4, x, y)
			got := nn.State(second)
			for key, want := range nn.State(first) {
				if !got[key].Equal(want) {
					t.Errorf("%s: %s is\n%v\nwant\n%v", name, key, got[key], want)
				}
			}
		}
	})
}

func TestAnOptimizerInAModelIsSavedButNotTrained(t *testing.T) {
	enginetest.Fresh(t)
	r := newRun("Adam")
	if state := nn.State(r); len(nn.Params(r)) != 6 || state["opt.state.5.exp_avg_sq"] == nil || len(state) != 9+12 {
		t.Errorf("there are %d parameters and %d tensors", len(nn.Params(r)), len(state))
	}
	restore := nn.Snapshot(r)
	r.trainTo(1, tensor.Randn(8, 4), tensor.RandInt(3, 8))
	if restore(); r.Opt.Steps() != 0 || r.Opt.state[0].step != 0 || r.Opt.state[0].expAvg.Any().Bool() || r.epoch != 1 {
		t.Errorf("after restoring: %v, in epoch %d", r.Opt, r.epoch)
	}
}
