package engine_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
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

// A program makes random moves on a few variables, and logs all that it can observe.
type program struct {
	r     *rand.Rand
	vars  [6]ten
	tape  *autodiff.Tape
	wrt   []ten
	depth int
	log   []string
}

func pick[T any](p *program, choices ...T) T { return choices[p.r.IntN(len(choices))] }

func (p *program) fresh() ten {
	x := tensor.Randn(pick(p, []int{4, 16}, []int{4, 16}, []int{4, 16}, []int{16}, []int{4, 1}, []int{2, 4, 16}, nil)...)
	return x.As(pick(p, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float32, tensor.BFloat16, tensor.Float64))
}

func (p *program) variable() ten {
	i := p.r.IntN(len(p.vars))
	if p.vars[i] == nil || p.vars[i].Released() && p.r.IntN(10) > 0 {
		p.vars[i] = p.fresh()
	}
	return p.vars[i]
}

func (p *program) expression(depth int) ten {
	if depth == 0 {
		return p.variable()
	}
	x := p.expression(depth - 1)
	other := func() any {
		if p.r.IntN(3) == 0 {
			return pick[any](p, 0.5, -2, 1)
		}
		return p.expression(p.r.IntN(depth))
	}
	switch choice := p.r.IntN(20); {
	case choice < 5:
		return pick(p, ten.Tanh, ten.Sigmoid, ten.Neg, ten.Square, ten.ReLU, ten.Abs, ten.GELU, ten.Sin, ten.Clone, ten.Copy)(x)
	case choice < 14:
		return pick(p, ten.Add, ten.Sub, ten.Mul, ten.Mul, ten.Maximum)(x, other())
	case choice < 15:
		return tensor.Where(x.Gt(other()).Or(x.Lt(-1)), x, other())
	case choice < 16:
		return x.As(pick(p, tensor.Float32, tensor.Float16, tensor.Float64)).Clamp(-3, 3)
	case choice < 18:
		return pick(p, ten.Sum, ten.Mean, ten.Max)(x, pick(p, 0, -1), tensor.KeepDims)
	case choice < 19:
		return x.Flip()
	}
	return x.Flatten().Pow(3).Tanh().Reshape(x.Shape()...)
}

func (p *program) observe(t ten) {
	p.log = append(p.log, fmt.Sprint(t.DType(), t.Shape(), t.Float64s()))
}

func (p *program) move() {
	i := p.r.IntN(len(p.vars))
	switch choice := p.r.IntN(100); {
	case choice < 40:
		p.vars[i] = p.expression(1 + p.r.IntN(5))
	case choice < 46:
		p.vars[i] = p.fresh()
	case choice < 54:
		p.variable().Assign(p.expression(2).Mean())
	case choice < 60:
		x := p.variable()
		x.Set(x.Tanh().At(0), -1)
	case choice < 66:
		p.variable().Release()
	case choice < 70:
		p.variable().Keep()
	case choice < 78 && p.depth < 3:
		p.depth++
		defer func() { p.depth-- }()
		p.vars[i] = tensor.Scoped(func() ten {
			p.moves(p.r.IntN(6))
			return p.expression(2)
		})
	case choice < 90:
		p.differentiate()
	default:
		p.observe(p.expression(p.r.IntN(3)))
	}
}

func (p *program) differentiate() {
	if p.tape == nil {
		p.wrt = []ten{p.variable(), p.variable()}
		if p.tape = autodiff.Watch(p.wrt...); p.r.IntN(4) == 0 {
			p.tape.Persistent()
		}
		return
	}
	tape := p.tape
	p.tape = nil
	grads := tape.Grad(p.expression(3).Add(p.wrt[0].Sum()).Sum())
	p.vars[0], p.vars[1] = grads.Of(p.wrt[0]), grads.Of(p.wrt[1])
}

func (p *program) moves(n int) {
	for range n {
		if err := failure(p.move); err != nil {
			p.log = append(p.log, err.Error())
		}
	}
}

// play runs the cells of a program, and counts its fused kernels.
func play(t *testing.T, device string, seed uint64, cells, leastFused int) (log []string, fused int) {
	enginetest.FreshWith(t, engine.Settings{LeastFused: leastFused})
	if err := tensor.Use(device); err != nil {
		t.Fatal(err)
	}
	p, stop := &program{r: rand.New(rand.NewPCG(seed, 1))}, lifetime.Profile()
	for cell := 1; cell <= cells; cell++ {
		var wg sync.WaitGroup
		wg.Go(func() {
			defer task.Enter(task.NewJob(cell, nil)).Leave()
			p.moves(40)
		})
		wg.Wait()
		lifetime.EndCell()
		m := tensor.Memory()
		p.log = append(p.log, fmt.Sprintf("after cell %d, %d bytes are live in %d buffers", cell, m.Live, m.Buffers))
		for _, x := range p.vars {
			if x != nil && !x.Released() {
				p.observe(x)
			}
		}
	}
	for _, s := range stop() {
		if strings.HasPrefix(s.Name, "fused") {
			fused += s.Calls
		}
	}
	if engine.Reset(engine.Settings{}); engine.Leftovers() != 0 {
		t.Errorf("seed %d: a reset left %d objects", seed, engine.Leftovers())
	}
	return p.log, fused
}

func compareFusedAndUnfused(t *testing.T, device string, seed uint64, cells int) {
	want, none := play(t, device, seed, cells, math.MaxInt)
	got, fused := play(t, device, seed, cells, 1)
	if none != 0 || 2*fused < 5*cells {
		t.Errorf("seed %d: %d kernels were fused with fusion off, and %d with it on", seed, none, fused)
	}
	for i := range want {
		if i >= len(got) || got[i] != want[i] {
			t.Fatalf("seed %d, entry %d: unfused\n%.600s\nbut fused\n%.600s", seed, i, want[i], got[min(i, len(got)-1)])
		}
	}
}

func TestRandomProgramsAreTheSameFusedAndUnfused(t *testing.T) {
	for seed := range uint64(25) {
		compareFusedAndUnfused(t, "cpu", seed, 8)
	}
}

// The programs are short, since g++ compiles each of their chains.
func TestEmulatedProgramsAreTheSameFusedAndUnfused(t *testing.T) {
	var seed uint64
	enginetest.EachEmulated(t, func(t *testing.T, g enginetest.GPU) {
		seed++
		compareFusedAndUnfused(t, g.Name, seed, 1)
	})
}

const large = 1 << 18 // elements in a MiB

func profileOf(f func()) map[string]lifetime.OpStat {
	stop, stats := lifetime.Profile(), map[string]lifetime.OpStat{}
	f()
	for _, s := range stop() {
		stats[s.Name] = s
	}
	return stats
}

func TestStatementsFuseForwardAndBackward(t *testing.T) {
	enginetest.Fresh(t)
	x, w := tensor.Rand(512, 512), tensor.Rand(512)
	tensor.ResetPeak()
	stats := profileOf(func() {
		tensor.Scope(func() {
			tape := autodiff.Watch(w)
			h := x.Mul(w)
			h = h.Add(1)
			h = h.Square()
			tape.Grad(h.Sum())
		})
	})
	if grown := tensor.Memory().Peak - 4*large; grown > large {
		t.Errorf("%d bytes were stored", grown)
	}
	forward, backward := stats["fused: Mul, Add, Square, Sum"], stats["fused: Mul, Add, Square backward, Mul backward"]
	if forward.Calls != 1 || forward.Time <= 0 || backward.Calls != 1 || stats["Mul"].Calls != 1 || stats["Mul"].Bytes != 0 {
		t.Errorf("got %+v", stats)
	}
}

func TestWorkThatNothingReadsIsStillDone(t *testing.T) {
	for name, end := range map[string]func(work func() ten){
		"Scope":   func(work func() ten) { tensor.Scope(func() { work() }) },
		"Release": func(work func() ten) { work().Release() },
		"Sync":    func(work func() ten) { defer runtime.KeepAlive(work()); tensor.Sync() },
	} {
		enginetest.Fresh(t)
		x := tensor.Rand(large)
		if stats := profileOf(func() { end(func() ten { return x.Exp().Neg() }) }); stats["fused: Exp, Neg"].Bytes != 4*large {
			t.Errorf("%s: got %+v", name, stats)
		}
	}
}

func TestPendingWorkFailsAtOnceAndHoldsNoMoreThanItsResult(t *testing.T) {
	enginetest.Fresh(t)
	tensor.SetMemoryLimit(10 << 20)
	kept := []ten{tensor.Ones(large)}
	err := failure(func() {
		for {
			kept = append(kept, kept[len(kept)-1].Add(1))
		}
	})
	if !errors.Is(err, tensor.ErrOutOfMemory) || !strings.HasPrefix(err.Error(), "Add:") || len(kept) != 10 || kept[9].At(0).Item() != 10 {
		t.Errorf("after %d tensors: %v", len(kept), err)
	}

	enginetest.Fresh(t)
	var rows []ten
	for range 6 {
		rows = append(rows, tensor.Scoped(func() ten { return tensor.Ones(8, large).At(0).Add(1) }))
	}
	if peak := tensor.Memory().Peak; peak > 14<<20 {
		t.Errorf("the peak was %d", peak)
	}
	runtime.KeepAlive(rows)
}

func TestALoopDoesNotRecomputeItsPast(t *testing.T) {
	enginetest.Fresh(t)
	x, steps := tensor.Rand(large), 0
	stats := profileOf(func() {
		for range 40 {
			x = x.Mul(0.9).Tanh()
			x.Sum()
		}
	})
	for name, s := range stats {
		if steps += int(s.Bytes / (4 * large)); strings.HasPrefix(name, "fused") && s.Calls > 40 {
			t.Errorf("%+v", s)
		}
	}
	if steps < 40/3 {
		t.Errorf("only %d of 40 steps were stored", steps)
	}
}

func TestGoroutinesShareAPendingResult(t *testing.T) {
	enginetest.FreshWith(t, engine.Settings{LeastFused: 1})
	for round := range 200 {
		x := tensor.Full(float64(round), 64)
		y := x.Add(1).Mul(2)
		var wg sync.WaitGroup
		for _, use := range []func() ten{y.Clone, y.Copy, func() ten { return y.Mean() }, func() ten { x.Assign(-1); return y }} {
			wg.Go(func() {
				if got := use().Float64s(); slices.Max(got) != 2*float64(round+1) || slices.Min(got) != slices.Max(got) {
					t.Errorf("round %d gave %v", round, got)
				}
			})
		}
		wg.Wait()
	}
}
