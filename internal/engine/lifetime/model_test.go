package lifetime_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// An allocation stands for a buffer. Tensors that share one point at the same allocation.
type allocation struct{ bytes int64 }

// A variable pairs a tensor with what the lifetime rules say of it.
type variable struct {
	t        T
	values   []float32
	buffer   *allocation
	partial  bool // whether it covers only part of its buffer
	depth    int  // of the Scope that owns it, or 0
	released bool
}

// A pending is a tape that has recorded the sum of the squares of a variable.
type pending struct {
	tape   *autodiff.Tape
	x      *variable
	loss   T
	values []float32
	saved  *allocation
	depth  int
}

// A player makes random moves on variables of its own, on one goroutine.
type player struct {
	*testing.T
	r       *rand.Rand
	c       *task.Context
	vars    [6]*variable
	pending *pending
	shared  T // all ones, until some player releases it
	depth   int
}

var errPlanned = &tensor.Error{Op: "test", Message: "a planned panic"}

// A move changes the model only after its operations, any of which may be interrupted.
func (p *player) move() {
	i, v := p.r.IntN(len(p.vars)), p.vars[p.r.IntN(len(p.vars))]
	choice := p.r.IntN(100)
	if v != nil && v.released && choice < 50 {
		if err := failure(func() { v.t.Sum() }); !errors.Is(err, tensor.ErrReleased) {
			p.Errorf("a released tensor gave %v", err)
		}
	}
	if v == nil || v.released {
		choice = 0
	}
	switch {
	case choice < 12:
		values := make([]float32, 1+p.r.IntN(40))
		for k := range values {
			values[k] = float32(p.r.IntN(100))
		}
		p.vars[i] = p.made(tensor.Of(values), values)
	case choice < 22:
		p.vars[i] = p.made(v.t.Add(1), mapped(v.values, func(x float32) float32 { return x + 1 }))
	case choice < 30:
		reversed := slices.Clone(v.values)
		slices.Reverse(reversed)
		p.vars[i] = &variable{t: v.t.Flip(), values: reversed, buffer: v.buffer, partial: v.partial, depth: p.depth}
	case choice < 36:
		lo := p.r.IntN(len(v.values))
		p.vars[i] = &variable{t: v.t.Slice(0, lo, tensor.End), values: v.values[lo:], buffer: v.buffer, partial: true, depth: p.depth}
	case choice < 48:
		p.assign(v)
	case choice < 54:
		v.t.Release()
		v.released = true
	case choice < 58:
		v.t.Keep()
		v.depth = 0
	case choice < 62:
		lifetime.Keep(p.c, []any{v.t})
		v.depth = 0
	case choice < 74:
		p.differentiate(v)
	case choice < 84 && p.depth < 3:
		p.scope()
	case choice < 92:
		p.expect(v.t, v.values)
	case choice < 97:
		p.race()
	case choice < 98:
		p.vars[i] = nil // as when a cell is run again
		lifetime.Sweep()
	case choice < 99:
		panic(errPlanned)
	case p.r.IntN(2) == 0:
		p.c.Job.Stop(errors.New("interrupt"))
	}
}

func mapped(values []float32, f func(float32) float32) []float32 {
	out := make([]float32, len(values))
	for i, x := range values {
		out[i] = f(x)
	}
	return out
}

func (p *player) made(t T, values []float32) *variable {
	return &variable{t: t, values: values, buffer: &allocation{4 * int64(len(values))}, depth: p.depth}
}

func (p *player) expect(t T, want []float32) {
	if got := t.Float32s(); !slices.Equal(got, want) {
		p.Errorf("got %v, want %v", got, want)
	}
}

// assign leaves partial views alone: whether one keeps its larger buffer depends on
// whether an unreachable tensor still shares it.
func (p *player) assign(v *variable) {
	if v.partial {
		return
	}
	values, at, x := slices.Clone(v.values), p.r.IntN(len(v.values)), float32(p.r.IntN(100))
	if p.r.IntN(2) == 0 {
		v.t.Set(x, at)
		values[at] = x
	} else {
		v.t.Assign(v.t.Flip())
		slices.Reverse(values)
	}
	v.values, v.buffer = values, &allocation{v.buffer.bytes}
}

func (p *player) differentiate(v *variable) {
	old := p.pending
	if p.pending = nil; old == nil {
		tape := autodiff.Watch(v.t)
		p.pending = &pending{tape, v, v.t.Mul(v.t).Sum(), v.values, v.buffer, p.depth}
	} else if p.r.IntN(4) > 0 { // otherwise the tape is abandoned
		p.expect(old.tape.Grad(old.loss).Of(old.x.t), mapped(old.values, func(x float32) float32 { return 2 * x }))
	}
}

func (p *player) scope() {
	p.depth++
	defer func() {
		for _, v := range p.reachable() {
			if v != nil && v.depth == p.depth {
				v.released = true
			}
		}
		if p.pending != nil && p.pending.depth == p.depth {
			p.pending = nil
		}
		p.depth--
	}()
	tensor.Scope(func() {
		for range p.r.IntN(8) {
			p.move()
		}
	})
}

func (p *player) race() {
	err := failure(func() { p.expect(p.shared.Mul(2).Sum(), []float32{2 * 64}) })
	if err != nil && !errors.Is(err, tensor.ErrReleased) {
		p.Error(err)
	}
	if p.r.IntN(3) == 0 {
		p.shared.Release()
	}
}

func (p *player) reachable() []*variable {
	if p.pending != nil {
		return append(p.vars[:], p.pending.x)
	}
	return p.vars[:]
}

// audit checks every variable, and returns the bytes that the player should hold.
func (p *player) audit() (bytes int64) {
	buffers := map[*allocation]bool{}
	for _, v := range p.reachable() {
		if v != nil && v.t.Released() != v.released {
			p.Fatalf("got %v, want released to be %v", v.t, v.released)
		}
		if v != nil && !v.released {
			p.expect(v.t, v.values)
			buffers[v.buffer] = true
		}
	}
	if p.pending != nil {
		buffers[p.pending.saved], bytes = true, 4
	}
	for b := range buffers {
		bytes += b.bytes
	}
	return bytes
}

func TestRandomSessionsMatchAModel(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		players := make([]*player, 3)
		for i := range players {
			players[i] = &player{T: t, r: rand.New(rand.NewPCG(uint64(i), 9))}
		}
		for number := 1; number <= 200 && !t.Failed(); number++ {
			job, shared := task.NewJob(number, nil), tensor.Ones(64)
			var wg sync.WaitGroup
			for _, p := range players[:1+number%len(players)] {
				spawn(&wg, job, func(c *task.Context) {
					p.c, p.shared = c, shared
					defer func() { p.c, p.shared = nil, nil }()
					err := failure(func() {
						for range 40 {
							p.move()
						}
					})
					if err != nil && !errors.Is(err, errPlanned) {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			lifetime.EndCell()
			live, want := tensor.Memory().Live, int64(0)
			for _, p := range players {
				want += p.audit()
			}
			if live != want {
				t.Fatalf("after cell %d, %d bytes are live, and the model has %d", number, live, want)
			}
		}
	})
}
