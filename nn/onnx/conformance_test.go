package onnx

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// caught returns the error with which f panics.
func caught(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = r.(*tensor.Error)
		}
	}()
	f()
	return nil
}

// differs describes how got is not want, or returns "".
func differs(got, want *tensor.Tensor, relative, absolute float64) string {
	if got, want = got.To("cpu"), want.To("cpu"); got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Sprintf("got %v%v, want %v%v", got.DType(), got.Shape(), want.DType(), want.Shape())
	}
	near := got.Eq(want)
	if got.DType().IsFloat() {
		near = got.As(tensor.Float64).IsClose(want.As(tensor.Float64), relative, absolute).Or(got.IsNaN().And(want.IsNaN()))
	}
	if far := near.Not(); far.Any().Bool() {
		i := far.Flatten().As(tensor.Int32).ArgMax(0).Int()
		return fmt.Sprintf("%d of %d differ; element %d is %v, want %v", far.Sum().Int(), far.Len(), i, got.Flatten().At(i).Item(), want.Flatten().At(i).Item())
	}
	return ""
}

// TestNodes runs the standard's own cases whose inputs and outputs are tensors of our dtypes. Each
// must pass, or be refused by Load.
func TestNodes(t *testing.T) {
	const find = "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
	root := strings.TrimSpace(string(must(exec.Command(tooltest.Python(t, "onnx"), "-c", find).Output())))
	enginetest.Each(t, func(t *testing.T) { runNodes(t, root) })
}

func runNodes(t *testing.T, root string) {
	// Only shapes can be compared where the expected values come from NumPy's generator.
	random := regexp.MustCompile(`bernoulli|training_dropout(_default)?(_mask)?$`)
	var cases, passed int
	for _, dir := range must(filepath.Glob(filepath.Join(root, "backend/test/data/node/*"))) {
		name, path := filepath.Base(dir), filepath.Join(dir, "model.onnx")
		file := must(wire.Decode(must(os.ReadFile(path))))
		foreign := func(v *wire.Value) bool { _, ok := dtypeOf(v.Type); return !ok }
		if slices.ContainsFunc(slices.Concat(file.Graph.Inputs, file.Graph.Outputs), foreign) {
			if _, err := Load(path); err == nil {
				t.Errorf("%s is not refused", name)
			}
			continue
		}
		cases++
		m, err := Load(path)
		if err != nil {
			t.Log(name, err.Error()[strings.LastIndex(err.Error(), ":"):])
			continue
		}
		read := func(kind string, i int) *tensor.Tensor {
			b := must(os.ReadFile(filepath.Join(dir, "test_data_set_0", fmt.Sprintf("%s_%d.pb", kind, i))))
			return must(readTensor("", must(wire.DecodeTensor(b))))
		}
		tensor.Scope(func() {
			inputs := map[string]*tensor.Tensor{}
			for i, name := range m.Inputs() {
				inputs[name] = read("input", i)
			}
			var outputs map[string]*tensor.Tensor
			if err := caught(func() { outputs = m.Run(inputs) }); err != nil {
				t.Errorf("%s: %v", name, err)
				return
			}
			for i, output := range m.Outputs() {
				got, want := outputs[output], read("output", i)
				relative, absolute := 1e-3, 1e-7 // the standard's
				switch {
				case random.MatchString(name):
					got, want = tensor.ZerosLike(got), tensor.ZerosLike(want)
				case want.DType().Size() == 2: // NumPy rounds after each step
					relative = 1e-2
				case strings.Contains(name, "dft") || strings.Contains(name, "stft"): // sums that cancel
					absolute = 1e-6 * want.Abs().Max().Item()
				}
				if d := differs(got, want, relative, absolute); d != "" {
					t.Errorf("%s: output %d: %s", name, i, d)
					return
				}
			}
			if !random.MatchString(name) {
				passed++
			}
		})
	}
	if t.Logf("%d of %d cases pass", passed, cases); cases < 1000 || passed < cases*9/10 {
		t.Error("that is too few")
	}
}
