package nn

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/tensor"
)

func saved(t *testing.T, model any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.safetensors")
	check(t, Save(path, model))
	return path
}

func foreignFile(t *testing.T, tensors map[string]ten, metadata map[string]string) string {
	path := filepath.Join(t.TempDir(), "foreign.safetensors")
	check(t, tensorfile.SaveSafetensors(path, tensors, metadata))
	return path
}

func TestEveryLayerMakesTheRoundTrip(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		a, b, x := everyLayer(), everyLayer(), tensor.Randn(2, 2, 3, 3)
		a.Forward(x)
		path, buffers := saved(t, a), tensor.Memory().Buffers
		check(t, Load(path, b))
		if now := tensor.Memory().Buffers; now > buffers {
			t.Errorf("Load took the buffers from %d to %d", buffers, now)
		}
		Eval([]Module{a, b}, func() { near(t, "the result", b.Forward(x), a.Forward(x), 0) })
	})
}

type config struct {
	rate  float32
	sizes [2]int
}

type progress struct {
	Epoch          int
	best, tiny     float64
	seed           uint64
	done           bool
	Format, Note   string
	tokens         []string
	History, Never []float64
	vocabulary     map[rune][]int
	config         config
	boxed          any
	byName         map[string]config
	started        time.Time
	stream         *tensor.Generator
	shuffle        *rand.Rand
	lock           sync.Mutex
}

func newProgress() *progress {
	return &progress{boxed: config{}, byName: map[string]config{"a": {}}, stream: tensor.NewGenerator(0), shuffle: rand.New(rand.NewPCG(0, 0))}
}

func (p *progress) String() string {
	return fmt.Sprintf("%#v", []any{p.Epoch, p.best, p.tiny, p.seed, p.done, p.Format, p.Note, p.tokens, p.History, p.Never, p.vocabulary,
		p.config, p.boxed, p.byName, p.started.UnixNano(), p.stream.Rand(2).Float32s(), p.shuffle.Uint64()})
}

func TestPlainValuesMakeTheRoundTrip(t *testing.T) {
	enginetest.Fresh(t)
	a := &progress{
		Epoch: -3, best: math.Inf(1), tiny: 5e-324, seed: math.MaxUint64, done: true, Format: "[not json", Note: "<naïve>\n",
		tokens: []string{"\xff\xfe", "", "[1]"}, History: []float64{0.1, math.NaN(), math.Copysign(0, -1)}, vocabulary: map[rune][]int{'a': {1}, 'b': nil},
		config: config{0.1, [2]int{1, 2}}, boxed: config{rate: 2}, byName: map[string]config{"a": {rate: 3}},
		started: time.Unix(1e9, 5), stream: tensor.NewGenerator(7), shuffle: rand.New(rand.NewPCG(1, 2)),
	}
	a.stream.Rand(9)
	a.lock.Lock()
	b := newProgress()
	b.Never = []float64{1}
	path := saved(t, a)
	check(t, Load(path, b))
	if got, want := b.String(), a.String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !b.lock.TryLock() {
		t.Error("Load restored the state of a mutex")
	}
	if tensors, _, _ := tensorfile.LoadAll(path, "cpu"); len(tensors) != 0 {
		t.Errorf("numbers became tensors, which PyTorch would refuse: %v", tensors)
	}

	loose := map[string]any{"step": 0, "w": one()}
	check(t, Load(saved(t, map[string]any{"step": 5, "w": one()}), loose))
	if loose["step"] != 5 {
		t.Errorf("the map has %v", loose)
	}
}

func TestLoadIsAllOrNothing(t *testing.T) {
	enginetest.Fresh(t)
	type model struct {
		A, B  ten
		Count ten
		Step  int8
	}
	file := func(name string, v ten) map[string]ten {
		all := map[string]ten{"a": tensor.Zeros(1), "b": tensor.Zeros(1), "count": tensor.Of(0), name: v}
		maps.DeleteFunc(all, func(_ string, t ten) bool { return t == nil })
		return all
	}
	whole := file("a", tensor.Zeros(1))
	cut := foreignFile(t, whole, nil)
	info, _ := os.Stat(cut)
	check(t, os.Truncate(cut, info.Size()-1))
	for path, words := range map[string][]string{
		foreignFile(t, file("b", nil), nil):                     {"missing from the file: b"},
		foreignFile(t, file("c", one()), nil):                   {"not in the model: c", "nn.Partial"},
		foreignFile(t, file("b", tensor.Zeros(2, 3)), nil):      {"b is [2 3] in the file and [1] in the model"},
		foreignFile(t, file("count", tensor.Zeros()), nil):      {"count is float32 in the file and int64"},
		foreignFile(t, whole, map[string]string{"step": "300"}): {`"step"`, "300", "int8"},
		saved(t, whole):                      {"missing from the file: step"},
		cut:                                  {"foreign.safetensors"},
		filepath.Join(t.TempDir(), "absent"): {"absent"},
	} {
		m := &model{one(), one(), tensor.Of(1), 1}
		mentions(t, Load(path, m), words...)
		if m.A.Item() != 1 || m.B.Item() != 1 || m.Count.Item() != 1 || m.Step != 1 {
			t.Errorf("the model changed, after the error with %q", words)
		}
	}

	m := model{one(), one(), tensor.Of(1), 1}
	path := foreignFile(t, file("step", tensor.Full(4)), nil)
	mentions(t, Load(path, m), "pointer")
	if check(t, Load(path, &m)); m.Step != 4 || m.A.Item() != 0 {
		t.Errorf("got %+v", m)
	}
}

func TestLoadWithNoRoomIsAnError(t *testing.T) {
	enginetest.Fresh(t)
	model := []ten{one(), tensor.Ones(1 << 20)}
	path := saved(t, []ten{tensor.Zeros(1), tensor.Zeros(1).BroadcastTo(1 << 20)})
	tensor.SetMemoryLimit(6 << 20)
	defer tensor.SetMemoryLimit(0)
	if mentions(t, Load(path, model), "memory"); model[0].Item() != 1 {
		t.Error("the model changed")
	}
}

func TestLoadKeepsDTypeAndDevice(t *testing.T) {
	enginetest.Fresh(t)
	model := []ten{one().To(enginetest.Queued)}
	check(t, Load(saved(t, []ten{tensor.Full(2.5, 1).As(tensor.BFloat16)}), model))
	if w := model[0]; w.Item() != 2.5 || w.DType() != tensor.Float32 || w.Device() != enginetest.Queued {
		t.Errorf("got %v", w)
	}
}

func TestPartialPrefixAndRename(t *testing.T) {
	enginetest.Fresh(t)
	trained := Sequential{NewLinear(2, 3), NewLinear(3, 4)}
	path := saved(t, map[string]any{"model": trained, "model2": one(), "epoch": 3})

	whole := Sequential{NewLinear(2, 3), NewLinear(3, 4)}
	check(t, Load(path, whole, Prefix("model")))
	near(t, "the last weight", Params(whole)[2], Params(trained)[2], 0)

	tuned := Sequential{NewLinear(2, 3), NewLinear(3, 9)}
	head := Params(tuned)[2].Clone()
	check(t, Load(path, tuned, Prefix("model."), Partial()))
	near(t, "the body", Params(tuned)[0], Params(trained)[0], 0)
	near(t, "the new head", Params(tuned)[2], head, 0)
	mentions(t, Load(path, tuned, Partial()), "no tensor", "model.0.weight")

	renamed := struct{ W ten }{tensor.Zeros(3, 2)}
	check(t, Load(path, renamed, Rename(func(name string) string { return map[string]string{"model.0.weight": "w"}[name] })))
	near(t, "the renamed weight", renamed.W, Params(trained)[0], 0)
	mentions(t, Load(path, renamed, Rename(func(string) string { return "w" })), "two of its tensors")
}

func TestSharedTensorsHaveAllTheirNames(t *testing.T) {
	enginetest.Fresh(t)
	layer := NewLinear(1, 1, NoBias())
	model := Sequential{layer, layer}
	if got := slices.Sorted(maps.Keys(State(model))); !slices.Equal(got, []string{"0.weight", "1.weight"}) {
		t.Errorf("the names are %v", got)
	}
	three := tensor.Full(3, 1, 1)
	if check(t, Load(foreignFile(t, map[string]ten{"1.weight": three}, nil), model)); layer.Weight.Item() != 3 {
		t.Errorf("got %v", layer.Weight)
	}
	mentions(t, Load(foreignFile(t, map[string]ten{"0.weight": three, "1.weight": three.Neg()}, nil), model), "differ")
}

func TestSaveRefusesWhatWouldNotLoadAndKeepsTheOldFile(t *testing.T) {
	enginetest.Fresh(t)
	path, gone := saved(t, []ten{one()}), one()
	gone.Release()
	for word, model := range map[string]any{
		"both called": struct{ FooBar, fooBar ten }{one(), one()},
		"no name":     one(),
		"no tensor":   Sequential{Func(NewLinear(1, 1).Forward)},
		"addresses":   map[ten]ten{one(): one()},
		"released":    []ten{one(), gone},
	} {
		mentions(t, Save(path, model), word)
	}
	check(t, Load(path, []ten{one()}))
	mentions(t, Save(filepath.Join(path, "below"), []ten{one()}), "nn.Save", "model.safetensors")
}

func TestLoadRefusesALaterFormat(t *testing.T) {
	enginetest.Fresh(t)
	path := foreignFile(t, map[string]ten{"weight": tensor.Full(7, 1, 1)}, map[string]string{versionKey: "3"})
	layer := NewLinear(1, 1, NoBias())
	mentions(t, Load(path, layer), `format version "3"`)
	if layer.Weight.Item() == 7 {
		t.Error("the weight was loaded")
	}
}
