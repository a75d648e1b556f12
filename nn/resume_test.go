package nn_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

type (
	ten = *tensor.Tensor
	ab  struct{ A, B ten }
	ba  struct{ B, A ten }
	run struct {
		Model any
		Opt   *optim.Optimizer
	}
)

func train(opt *optim.Optimizer, a, b ten) []float64 {
	for range 2 {
		opt.Minimize(func() ten { return a.Square().Mul(100).Sum().Sub(b.Pow(3).Sum()) })
	}
	return append(a.Float64s(), b.Float64s()...)
}

// halfway saves what pick chooses of a run, and returns the weights that it goes on to.
func halfway(t *testing.T, m ab, pick func(*run) any) (path string, want []float64) {
	t.Helper()
	r := &run{m, optim.NewAdam(nn.Params(m), 0.001, optim.Group([]ten{m.B}, optim.Rate(0.03)))}
	train(r.Opt, m.A, m.B)
	r.Opt.SetRate(0.002)
	path = filepath.Join(t.TempDir(), "run.safetensors")
	succeed(t, nn.Save(path, pick(r)))
	return path, train(r.Opt, m.A, m.B)
}

func whole(r *run) any { return r }

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got, want []float64) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestStateAndRatesFollowTheirParameters(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		for _, d := range []tensor.DType{tensor.Float32, tensor.BFloat16, tensor.Float16} {
			path, want := halfway(t, ab{tensor.Ones(2).As(d), tensor.Ones(2).As(d)}, whole)
			m := ba{tensor.Zeros(2), tensor.Zeros(2)}
			r := &run{m, optim.NewAdam(nn.Params(m), 0.7)}
			nn.As(r, d)
			if printed := nn.WarningsOf(func() { succeed(t, nn.Load(path, r)) }); printed != "" {
				t.Error(printed)
			}
			same(t, train(r.Opt, m.A, m.B), want)
			for name, part := range nn.State(r) {
				if strings.HasPrefix(name, "opt.") && part.DType() != tensor.Float32 {
					t.Errorf("%s is %v", name, part.DType())
				}
			}
		}
	})
}

func TestRenameAndPrefixReachAnOptimizersNames(t *testing.T) {
	enginetest.Fresh(t)
	path, want := halfway(t, ab{tensor.Ones(1), tensor.Ones(1)}, func(r *run) any { return map[string]*run{"best": r} })
	m := struct{ Y, Z ten }{tensor.Zeros(1), tensor.Zeros(1)}
	r := &run{m, optim.NewAdam(nn.Params(m), 1)}
	succeed(t, nn.Load(path, r, nn.Prefix("best"), nn.Rename(strings.NewReplacer("model.a", "model.z", "model.b", "model.y").Replace)))
	same(t, train(r.Opt, m.Z, m.Y), want)
}

func TestStateIsNeverGivenToAnotherName(t *testing.T) {
	enginetest.Fresh(t)
	path, want := halfway(t, ab{tensor.Ones(1), tensor.Ones(1)}, whole)
	m := struct{ C, A ten }{tensor.Ones(1), tensor.Ones(1)}
	r := &run{m, optim.NewAdam(nn.Params(m), 0.5)}
	refused(t, nn.Load(path, r), "opt.state for model.c")
	nn.WarningsOf(func() { succeed(t, nn.Load(path, r, nn.Partial())) })
	if state := nn.State(r); state["opt.state.0.exp_avg"].Item() != 0 || train(r.Opt, m.A, m.C)[0] != want[0] {
		t.Errorf("got %v", state)
	}
}

func TestAnOptimizerSavedAloneIsMatchedByTheWeights(t *testing.T) {
	enginetest.Fresh(t)
	weights := filepath.Join(t.TempDir(), "weights.safetensors")
	path, want := halfway(t, ab{tensor.Ones(1), tensor.Ones(1)}, func(r *run) any {
		succeed(t, nn.Save(weights, r.Model))
		return r.Opt
	})
	m := ba{tensor.Zeros(1), tensor.Zeros(1)}
	opt := optim.NewAdam(nn.Params(m), 1)
	if printed := nn.WarningsOf(func() { succeed(t, nn.Load(path, opt)) }); !strings.Contains(printed, "weights first") {
		t.Errorf("with other weights, Load printed %q", printed)
	}
	succeed(t, nn.Load(weights, m))
	succeed(t, nn.Load(path, opt))
	same(t, train(opt, m.A, m.B), want)
	if _, metadata, _ := tensorfile.LoadAll(weights, "cpu"); metadata["gradbook:version"] != "1" {
		t.Errorf("weights alone have the metadata %v, which the first release refuses", metadata)
	}
}

// inVersion1 rewrites a checkpoint as the first release wrote it, with its state in dtype d.
func inVersion1(t *testing.T, path string, d tensor.DType) {
	tensors, metadata, err := tensorfile.LoadAll(path, "cpu")
	succeed(t, err)
	maps.DeleteFunc(tensors, func(name string, _ ten) bool { return strings.HasSuffix(name, ".master") })
	maps.DeleteFunc(metadata, func(name, _ string) bool { return strings.Contains(name, "_") || strings.HasSuffix(name, ".param") })
	metadata["gradbook:version"] = "1"
	nn.As(tensors, d)
	succeed(t, tensorfile.SaveSafetensors(path, tensors, metadata))
}

func TestVersion1SaysWhatItCannotTell(t *testing.T) {
	enginetest.Fresh(t)
	d := tensor.BFloat16
	path, _ := halfway(t, ab{tensor.Ones(1).As(d), tensor.Ones(2).As(d)}, whole)
	inVersion1(t, path, d)
	moved := ba{tensor.Zeros(2), tensor.Zeros(1)}
	refused(t, nn.Load(path, &run{moved, optim.NewAdam(nn.Params(moved), 1)}), "another order")
	m := ab{tensor.Zeros(1).As(d), tensor.Zeros(2).As(d)}
	r := &run{m, optim.NewAdam(nn.Params(m), 1)}
	if printed := nn.WarningsOf(func() { succeed(t, nn.Load(path, r)) }); printed != "" || r.Opt.Rate() != 0.002 {
		t.Errorf("Load printed %q, and gave %v", printed, r.Opt)
	}
	same(t, nn.State(r)["opt.state.1.master"].Float64s(), m.B.Float64s())

	path, _ = halfway(t, ab{tensor.Ones(1), tensor.Ones(1)}, whole)
	inVersion1(t, path, tensor.Float32)
	moved = ba{tensor.Zeros(1), tensor.Zeros(1)}
	if printed := nn.WarningsOf(func() { succeed(t, nn.Load(path, &run{moved, optim.NewAdam(nn.Params(moved), 1)})) }); !strings.Contains(printed, "by position") {
		t.Errorf("with equal shapes, Load printed %q", printed)
	}
}
