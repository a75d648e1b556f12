package nn

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

func one() ten { return tensor.Ones(1) }

type link struct {
	w           ten
	next, other *link
}

func TestParamsWalksAnyValue(t *testing.T) {
	enginetest.Fresh(t)
	shared, layer := one(), NewLinear(1, 1)
	ring := &link{w: one()}
	ring.next = &link{w: one(), next: ring}
	loop := []any{one(), nil}
	loop[1] = loop
	type inner struct{ w ten }
	for want, model := range map[string]any{
		"":                nil,
		"weight bias":     *layer,
		"0.weight 0.bias": Sequential{layer, ReLU{}, layer, nil, (*Linear)(nil)},
		"2 10":            map[int]ten{10: one(), 2: one()},
		"a.0 a.1 b.w":     map[string]any{"b": inner{one()}, "a": [2]ten{one(), one()}, "c": 3},
		"w next.w":        ring,
		"0":               loop,
		"a":               struct{ a, b, none ten }{shared, shared, nil},
		"weight bias extra": &struct {
			*Linear
			Extra ten
		}{layer, one()},
		"linear.weight linear.bias inner.w": struct {
			*Linear
			inner
		}{layer, inner{one()}},
		"qkv mlp_head layer2_up ln_f": struct{ QKV, MLPHead, Layer2Up, LnF ten }{one(), one(), one(), one()},
		"trained wte w": struct {
			trained, counts ten
			table           ten   `nn:"name=wte"`
			flat            inner `nn:"inline"`
			buffer          inner `nn:"frozen"`
			skipped         ten   `nn:"-"`
			tiedFirst       ten
			tiedFrozen      ten `nn:"frozen"`
			lock            *sync.Mutex
			file            *os.File
			hidden          func() ten
			tape            *autodiff.Tape
		}{one(), tensor.Of(1), one(), inner{one()}, inner{one()}, one(), shared, shared, new(sync.Mutex), os.Stdin, one, autodiff.Watch(one())},
	} {
		if got := strings.Join(names(model), " "); got != want || len(Params(model)) != len(strings.Fields(want)) {
			t.Errorf("%T has the parameters %q, want %q", model, got, want)
		}
	}
	if n := CountParams(Sequential{NewLinear(3, 2), NewBatchNorm(2)}); n != 12 {
		t.Errorf("counted %d, want 12", n)
	}
}

func TestWalkRefusesWhatItCannotDo(t *testing.T) {
	enginetest.Fresh(t)
	panics(t, tensor.ErrArgument, func() {
		Params(struct {
			W ten `nn:"frozn"`
		}{})
	}, "W", "frozn")

	var chain, lattice *link
	for range 20_000 {
		chain = &link{next: chain}
	}
	panics(t, tensor.ErrArgument, func() { Params(chain) }, "levels deep")
	for range 60 {
		lattice = &link{next: lattice, other: lattice}
	}
	lattice.w = one()
	if len(Params(lattice)) != 1 {
		t.Error("Params lost its way in a lattice")
	}
	panics(t, tensor.ErrArgument, func() { State(lattice) }, "paths")
}

func TestModules(t *testing.T) {
	type net struct {
		Sequential
		ByValue Linear
	}
	model := &net{Sequential: Sequential{NewLinear(1, 1), ReLU{}, Sequential{NewDropout(0)}}}
	found := maps.Collect(Modules(model))
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, []string{"", "0", "1", "2", "2.0", "by_value"}) {
		t.Errorf("found %q", got)
	}
	if found[""] != Module(model) || found["0"] != model.Sequential[0] || found["1"] != (ReLU{}) || found["by_value"] != Module(&model.ByValue) {
		t.Errorf("the modules are not the model's own: %v", found)
	}
}

func TestTheSettingsOfBuiltInLayersAreNotState(t *testing.T) {
	c, err := contentsOf(append(everyLayer(), MaxPool2D{Size: 2}, LeakyReLU{Slope: 0.1}))
	if check(t, err); len(c.plain) > 0 {
		t.Errorf("a checkpoint would hold %q", c.plain[0].name)
	}
}

func TestFreeze(t *testing.T) {
	enginetest.Fresh(t)
	model := struct {
		Body, Head *Linear
		Mask       ten `nn:"frozen"`
	}{NewLinear(1, 1), NewLinear(1, 1), one()}
	Freeze(model.Body)
	if got := names(model); !slices.Equal(got, []string{"head.weight", "head.bias"}) || len(State(model)) != 5 {
		t.Errorf("after Freeze: %v", got)
	}
	Unfreeze(model)
	if got := names(model); len(got) != 4 {
		t.Errorf("after Unfreeze: %v", got)
	}
}

// noisy is a user's layer with a mode, held by value.
type noisy struct{ Mode }

func (n noisy) Forward(x ten) ten {
	if n.Training() {
		return x.Add(1)
	}
	return x
}

func TestEvalRestoresTheModeHoweverItEnds(t *testing.T) {
	enginetest.Fresh(t)
	frozen := struct {
		D *Dropout `nn:"frozen"`
	}{NewDropout(1)}
	net := Sequential{frozen.D, noisy{}}
	model := []any{frozen, net}
	expect := func(when string, want float64) {
		t.Helper()
		if got := net.Forward(tensor.Full(5)).Item(); got != want {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}
	Eval(model, func() {
		Eval(model, func() { expect("inside two", 5) })
		expect("inside one", 5)
	})
	expect("after a return", 1)
	panics(t, tensor.ErrArgument, func() { Eval(model, func() { NewDropout(2) }) })
	expect("after a panic", 1)
	var exited sync.WaitGroup
	exited.Go(func() { Eval(model, runtime.Goexit) })
	exited.Wait()
	expect("after an interrupt", 1)

	job, stuck, freed := task.NewJob(1, nil), make(chan struct{}), make(chan struct{})
	exited.Go(func() {
		defer task.Enter(job).Leave()
		Eval(model, func() {
			close(stuck)
			<-freed
		})
	})
	<-stuck
	job.Stop(errors.New("interrupt"))
	job.End()
	expect("after the cell was abandoned", 1)
	close(freed)
	exited.Wait()
	expect("after the abandoned cell woke", 1)

	SetTraining(model, false)
	Eval(model, func() {})
	expect("after SetTraining(false)", 5)
	SetTraining(model, true)
	expect("after SetTraining(true)", 1)
	panics(t, tensor.ErrArgument, func() { Eval(noisy{}, func() {}) }, "pointer")
}

func TestToAndAsChangeTheModelInPlace(t *testing.T) {
	enginetest.Fresh(t)
	model, x := Sequential{NewLinear(2, 2), NewBatchNorm(2)}, tensor.Randn(3, 2)
	params, want := Params(model), model.Forward(x)
	To(model, enginetest.Queued)
	As(model, tensor.Float64)
	for name, p := range State(model) {
		if p.Device() != enginetest.Queued || (p.DType() == tensor.Float64) == (name == "1.num_batches_tracked") {
			t.Errorf("%s is %v on %s", name, p.DType(), p.Device())
		}
	}
	near(t, "the result", model.Forward(x.As(tensor.Float64).To(enginetest.Queued)).To("cpu").As(tensor.Float32), want, 1e-4)
	if !slices.Equal(params, Params(model)) {
		t.Error("the parameters are other tensors")
	}
	panics(t, tensor.ErrDevice, func() { To(model, "abacus") }, "abacus")
}

func TestAsWithNoRoomChangesNothing(t *testing.T) {
	enginetest.Fresh(t)
	model := []ten{tensor.Ones(4), tensor.Ones(1 << 20)}
	tensor.SetMemoryLimit(6 << 20)
	defer tensor.SetMemoryLimit(0)
	panics(t, tensor.ErrOutOfMemory, func() { As(model, tensor.Float64) })
	if model[0].DType() != tensor.Float32 {
		t.Error("a part of the model was converted")
	}
}

func TestSnapshot(t *testing.T) {
	enginetest.Fresh(t)
	norm := NewBatchNorm(2)
	live := tensor.Memory().Live
	restore := Snapshot(norm)
	if grown := tensor.Memory().Live - live; grown != 0 {
		t.Errorf("the snapshot took %d bytes before anything changed", grown)
	}
	for range 2 {
		norm.Forward(tensor.Randn(4, 2).As(norm.Weight.DType()))
		norm.Weight.Assign(7)
		As(norm, tensor.Float64)
		restore()
		for name, want := range State(NewBatchNorm(2)) {
			near(t, name, State(norm)[name].As(want.DType()), want, 0)
		}
	}
	if norm.Weight.DType() != tensor.Float64 {
		t.Error("restoring undid As")
	}
}
