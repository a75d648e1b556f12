package nn

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

type tiedModel struct {
	Table *Embedding
	Mix   Linear
	Head  *Linear
}

func newTiedModel() *tiedModel {
	table := NewEmbedding(5, 32)
	return &tiedModel{table, *NewLinear(32, 32), &Linear{table.Weight, nil}}
}

func (m *tiedModel) Forward(ids ten) ten { return m.Head.Forward(m.Mix.Forward(m.Table.Forward(ids))) }

// descend takes steps toward outputs of zero, and returns by what factor the loss fell.
func descend(m Module, x ten) float64 {
	loss := func() ten { return m.Forward(x).As(tensor.Float32).Square().Mean() }
	first, params := loss().Item(), Params(m)
	for range 30 {
		tensor.Scope(func() {
			grads := autodiff.Watch(params...).Grad(loss())
			for _, p := range params {
				p.Assign(p.Sub(grads.Of(p).Sign().Mul(0.01)))
			}
		})
	}
	return first / loss().Item()
}

func TestLoRA(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		m, ids := newTiedModel(), tensor.Arange(5)
		before, table := m.Forward(ids), m.Table.Weight.Clone()
		tensor.Scope(func() {
			LoRA(m, 2, Only("mix"), Alpha(4))
			LoRA(m, 3, Only("head"))
		})
		near(t, "the first result", m.Forward(ids), before, 0)
		want := []string{"mix.lora_A.weight", "mix.lora_B.weight", "head.lora_A.weight", "head.lora_B.weight"}
		if !slices.Equal(names(m), want) || m.Head.String() != "Linear(32, 5, no bias, LoRA of rank 3)" {
			t.Errorf("the parameters are %v, and the head is %v", names(m), m.Head)
		}
		twin := Clone(m)
		if fall := descend(m, ids); fall < 2 {
			t.Errorf("the loss fell by a factor of %v", fall)
		}
		state := State(m)
		near(t, "the weight", m.Mix.EffectiveWeight(), m.Mix.Weight.Add(state[want[1]].MatMul(state[want[0]]).Mul(2)), 1e-6)
		near(t, "the clone's result", twin.Forward(ids), before, 0)

		path := filepath.Join(t.TempDir(), "adapters.safetensors")
		check(t, Save(path, maps.Collect(NamedParams(m))))
		check(t, Load(path, maps.Collect(NamedParams(twin))))
		MergeLoRA(m)
		near(t, "the merged result", m.Forward(ids), twin.Forward(ids), 1e-4)
		near(t, "the embedding", m.Table.Weight, table, 0)
		if len(State(m)) != 4 || len(Params(m)) != 0 {
			t.Errorf("the state is %v, and the parameters are %v", State(m), names(m))
		}
		panics(t, tensor.ErrArgument, func() { MergeLoRA(m) }, "no adapter")
		panics(t, tensor.ErrArgument, func() { LoRA(twin, 2) }, `"mix" has an adapter`)
		panics(t, tensor.ErrArgument, func() { LoRA(m, 2, Only("ix")) }, `"ix"`, `"mix"`)
		panics(t, tensor.ErrArgument, func() { LoRA(*m, 2) }, "pointer")
	})
}

func TestQuantize(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for bits, levels := range map[int]float64{8: 127, 4: 8} {
			for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16} {
				l := NewLinear(96, 7)
				l.Weight.Set(0, 1)
				l.Weight.Set(l.Weight.At(2).Mul(1e-20), 2)
				As(l, dtype)
				w := l.Weight.As(tensor.Float32).Reshape(7, 3, 32)
				tensor.Scope(func() { Quantize(l, bits) })
				step := w.Abs().Max(2, tensor.KeepDims).Div(levels)
				if gap := l.EffectiveWeight().Reshape(7, 3, 32).Sub(w).Abs(); gap.Gt(step.Mul(1.1)).Any().Bool() || gap.Sum().Item() > 0.3*32*step.Sum().Item() {
					t.Errorf("%d bits of %v are off by %v steps", bits, dtype, gap.Div(step).NaNMax())
				}
				if l.Weight.Len() != 7*96*bits/8 || l.Weight.DType() != tensor.Uint8 || !slices.Equal(names(l), []string{"bias"}) {
					t.Errorf("%v has the weight %v and the parameters %v", l, l.Weight, names(l))
				}
				tolerance := map[tensor.DType]float64{tensor.Float32: 1e-5, tensor.BFloat16: 0.03}[dtype]
				for _, x := range []ten{tensor.Randn(96).As(dtype), tensor.Randn(96, 2, 20).MoveAxis(0, 2).As(dtype)} {
					plain := &Linear{l.EffectiveWeight(), l.Bias}
					near(t, "the result", l.Forward(x), plain.Forward(x), tolerance)
					slope := func(l *Linear) ten { return autodiff.Grad(func(x ten) ten { return l.Forward(x).Sum() })(x) }
					near(t, "the gradient", slope(l), slope(plain), tolerance)
				}
			}
		}
	})
}

func TestQuantizedModelsTrainSaveAndMerge(t *testing.T) {
	m, fresh, ids := newTiedModel(), newTiedModel(), tensor.Arange(5)
	for _, m := range []*tiedModel{m, fresh} {
		Quantize(m, 4)
		Quantize(m, 4)
		LoRA(m, 4)
	}
	if fall := descend(m, ids); fall < 2 || m.Table.Weight.DType() != tensor.Float32 || m.Mix.String() != "Linear(32, 32, 4 bits, LoRA of rank 4)" {
		t.Errorf("the loss fell by a factor of %v, and a layer is %v", fall, &m.Mix)
	}
	path := filepath.Join(t.TempDir(), "model.safetensors")
	check(t, Save(path, m))
	check(t, Load(path, fresh))
	mentions(t, Load(path, newTiedModel()), "mix.weight")
	MergeLoRA(fresh)
	near(t, "the result", fresh.Forward(ids), m.Forward(ids), 1e-4)

	panics(t, tensor.ErrArgument, func() { Quantize(m, 8) }, "4 bits already")
	panics(t, tensor.ErrArgument, func() { Quantize(m, 3) }, "8 or 4")
	panics(t, tensor.ErrArgument, func() { Quantize(NewLinear(3, 3), 8) }, "multiple of 32")
	panics(t, tensor.ErrShape, func() { m.Mix.Forward(tensor.Ones(16)) }, "size 32")
	fresh.Head.Weight.Set(math.NaN(), 0, 0)
	panics(t, tensor.ErrArgument, func() { Quantize(fresh, 8) }, `"head"`, "NaN")
	if got := warningsOf(func() { Quantize(Sequential{NewLinear(3, 32), NewLinear(32, 3)}, 8) }); !strings.Contains(got, "1 of 2") {
		t.Errorf("the warning is %q", got)
	}
}
