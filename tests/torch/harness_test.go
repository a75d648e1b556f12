package torch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

// A trial is one computation, written in both languages.
type trial struct {
	name   string
	python string // an expression in the inputs a, b, c and d, and the model m
	inputs []input
	run    func(m any, in []ten) []ten

	pyModel string
	model   func() any

	order   int            // of the highest derivative to compare
	dtypes  []tensor.DType // of the float inputs and the model
	lenient bool           // PyTorch may refuse the case
	coarse  tensor.DType   // if set, a dtype that the work passes through, whose tolerance applies
}

// An input makes an operand. A float one is watched, unless it is fixed.
type input struct {
	make  func(d tensor.DType) ten
	fixed bool
}

var wide = []tensor.DType{tensor.Float32, tensor.Float64}

func (c trial) upTo(order int) trial { c.order = order; return c }

// An instance is a trial in one dtype. The fields are what reference.py reads.
type instance struct {
	Python, Model, DType string
	Watch                []bool
	Order                int

	trial
	index int
	dtype tensor.DType
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// TestAgainstPyTorch asks one Python process for all the answers, and then checks each device.
func TestAgainstPyTorch(t *testing.T) {
	python, folder := tooltest.Python(t, "torch", "safetensors"), t.TempDir()
	instances := writeCases(folder, slices.Concat(operations(), promotions(), layers(), losses(), optimizers(), linearAlgebra(), autocasts()))
	if out, err := exec.Command(python, "testdata/reference.py", folder).CombinedOutput(); err != nil {
		t.Fatalf("reference.py: %v\n%s", err, out)
	}
	enginetest.Each(t, func(t *testing.T) {
		inputs, _, err := tensorfile.LoadAll(filepath.Join(folder, "inputs.safetensors"), "cpu")
		answers, refusals, err2 := tensorfile.LoadAll(filepath.Join(folder, "answers.safetensors"), "cpu")
		if err := cmp.Or(err, err2); err != nil {
			t.Fatal(err)
		}
		in, want, compared := byCase(inputs), byCase(answers), 0
		for _, c := range instances {
			id := strconv.Itoa(c.index)
			switch refusal, refused := refusals[id]; {
			case refused && !c.lenient:
				t.Errorf("%s: PyTorch raised %s", c, refusal)
			case refused, engine.Default().NoFloat64 && hasFloat64(in[id], want[id]):
			default:
				tensor.Scope(func() { c.check(t, folder, in[id], want[id]) })
				compared++
			}
		}
		t.Logf("compared %d cases", compared)
	})
}

func (c instance) String() string {
	return fmt.Sprintf("%s in %v, as %s %s", c.name, c.dtype, c.Model, c.Python)
}

func hasFloat64(sets ...map[string]ten) bool {
	return slices.ContainsFunc(sets, func(set map[string]ten) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(set)), func(t ten) bool { return t.DType() == tensor.Float64 })
	})
}

func byCase(all map[string]ten) map[string]map[string]ten {
	cases := map[string]map[string]ten{}
	for key, t := range all {
		id, name, _ := strings.Cut(key, ".")
		if cases[id] == nil {
			cases[id] = map[string]ten{}
		}
		cases[id][name] = t
	}
	return cases
}

func writeCases(folder string, trials []trial) (instances []instance) {
	inputs := map[string]ten{}
	for _, tr := range trials {
		for _, dtype := range tr.dtypes {
			c := instance{Python: tr.python, Model: tr.pyModel, DType: dtype.String(), Watch: []bool{}, trial: tr, index: len(instances), dtype: dtype}
			switch dtype {
			case tensor.Float64:
				c.Order = tr.order
			case tensor.Float32:
				c.Order = min(tr.order, 1)
			}
			tensor.Seed(1)
			for i, in := range tr.inputs {
				t := in.make(dtype)
				inputs[fmt.Sprint(c.index, ".", i)] = t
				c.Watch = append(c.Watch, c.Order > 0 && !in.fixed && t.DType().IsFloat())
			}
			if tr.model != nil {
				model := c.newModel()
				state := nn.State(model)
				for _, name := range slices.Sorted(maps.Keys(state)) {
					if t := state[name]; t.DType().IsFloat() { // no weight stays at 0 or 1
						t.Assign(t.Add(tensor.RandLike(t).Sub(0.5).Mul(0.4)))
					}
				}
				must(0, nn.Save(filepath.Join(folder, fmt.Sprint("model-", c.index)), model))
			}
			instances = append(instances, c)
		}
	}
	must(0, tensorfile.SaveSafetensors(filepath.Join(folder, "inputs.safetensors"), inputs, nil))
	must(0, os.WriteFile(filepath.Join(folder, "cases.json"), must(json.Marshal(instances)), 0o600))
	return instances
}

func (c instance) newModel() any {
	model := c.model()
	nn.As(model, c.dtype)
	return model
}

func (c instance) load(folder, prefix string) any {
	if c.model == nil {
		return nil
	}
	model := c.newModel()
	must(0, nn.Load(filepath.Join(folder, fmt.Sprint(prefix, c.index)), model))
	return model
}

func (c instance) check(t *testing.T, folder string, given, want map[string]ten) {
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("%s: %v", c, r)
		}
	}()
	// A persistent tape records its backward pass, and so takes the composed rules.
	for _, persistent := range []bool{false, true}[:max(c.Order, 1)] {
		model := c.load(folder, "model-")
		got := c.compute(model, given, persistent)
		for name, w := range want {
			if persistent || !strings.HasPrefix(name, "second.") {
				c.compare(t, name, got[name], w)
			}
		}
		for name := range got {
			if want[name] == nil {
				t.Errorf("%s: PyTorch has no %s", c, name)
			}
		}
		if model != nil {
			state := nn.State(model)
			for name, w := range nn.State(c.load(folder, "after-")) {
				c.compare(t, "afterward, "+name, state[name], w)
			}
		}
	}
}

func (c instance) compute(model any, given map[string]ten, persistent bool) map[string]ten {
	in, watched := make([]ten, len(given)), maps.Collect(nn.NamedParams(model))
	for i := range in {
		if in[i] = given[strconv.Itoa(i)].To(engine.Default().Name); c.Watch[i] {
			watched[strconv.Itoa(i)] = in[i]
		}
	}
	names := slices.Sorted(maps.Keys(watched))
	var wrt []ten
	for _, name := range names {
		wrt = append(wrt, watched[name])
	}
	var tape *autodiff.Tape
	if c.Order > 0 && wrt != nil {
		if tape = autodiff.Watch(wrt...); persistent {
			tape.Persistent()
		}
	}

	got := map[string]ten{}
	var floats []ten
	for i, y := range c.run(model, in) {
		if got[fmt.Sprint("result.", i)] = y; y.DType().IsFloat() {
			floats = append(floats, y)
		}
	}
	differentiate := func(kind string, of []ten) (grads []ten) {
		// The term of zero keeps a constant result from being an error.
		all := tape.Grad(mix(of).Add(wrt[0].Flatten().Slice(0, 0, 0).Sum()))
		for i, t := range wrt {
			got[kind+names[i]] = all.Of(t)
			grads = append(grads, all.Of(t))
		}
		return grads
	}
	if tape != nil && floats != nil {
		if first := differentiate("gradient.", floats); persistent {
			differentiate("second.", first)
		}
	}
	return got
}

// mix sums the elements with fixed weights, as reference.py does.
func mix(tensors []ten) ten {
	sum := tensor.Zeros()
	for k, t := range tensors {
		weights := make([]float32, t.Len())
		for i := range weights {
			weights[i] = float32(math.Cos(float64(k) + 0.7*float64(i)))
		}
		sum = t.Mul(tensor.Of(weights).Reshape(t.Shape()...)).Sum().Add(sum)
	}
	return sum
}

// tolerances are relative to the greater of an element and a tenth of its tensor's largest.
var tolerances = map[tensor.DType]float64{tensor.Float64: 1e-9, tensor.Float32: 2e-4, tensor.Float16: 2e-2, tensor.BFloat16: 0.15}

func (c instance) compare(t *testing.T, what string, got, want ten) {
	if got == nil || got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		t.Errorf("%s: %s is\n%v\nand PyTorch has\n%v", c, what, got, want)
		return
	}
	gs, ws, largest := got.Float64s(), want.Float64s(), 0.1
	for _, w := range ws {
		if math.Abs(w) <= math.MaxFloat64 {
			largest = max(largest, math.Abs(w))
		}
	}
	for i, w := range ws {
		near := !math.IsInf(w, 0) && math.Abs(gs[i]-w) <= max(tolerances[want.DType()], tolerances[c.coarse])*max(math.Abs(w), largest/10)
		if !near && gs[i] != w && (!math.IsNaN(w) || !math.IsNaN(gs[i])) {
			t.Errorf("%s: element %d of %s is %v, and PyTorch has %v", c, i, what, gs[i], w)
			return
		}
	}
}

func normal(shape ...int) input {
	return input{make: func(d tensor.DType) ten { return tensor.Randn(shape...).As(d) }}
}

func between(lo, hi float64, shape ...int) input {
	return input{make: func(d tensor.DType) ten { return tensor.Rand(shape...).Mul(hi - lo).Add(lo).As(d) }}
}

// values is a float input with chosen elements.
func values(v any) input {
	return input{make: func(d tensor.DType) ten { return tensor.Of(v).As(d) }}
}

// exactly is an input that keeps its dtype.
func exactly(v any) input {
	return input{make: func(tensor.DType) ten { return tensor.Of(v) }, fixed: true}
}

func below(n int, shape ...int) input {
	return input{make: func(tensor.DType) ten { return tensor.RandInt(n, shape...) }}
}

func coins(shape ...int) input {
	return input{make: func(tensor.DType) ten { return tensor.Rand(shape...).Lt(0.6) }}
}

func fixed(in input) input { in.fixed = true; return in }
