package vision

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/tensor"
)

func near(t *testing.T, what string, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) || got.DType() != want.DType() {
		t.Errorf("%s: got %v %v, want %v %v", what, got.DType(), got.Shape(), want.DType(), want.Shape())
	} else if worst := got.Sub(want).Abs().Max().Item(); !(worst <= tolerance) {
		t.Errorf("%s: a value is off by %g", what, worst)
	}
}

func TestImagesAgreeWithPillowAndResizingWithPyTorch(t *testing.T) {
	python, dir := tooltest.Python(t, "numpy", "torch", "PIL"), t.TempDir()
	if out, err := exec.Command(python, "testdata/peer.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, reference := range must(filepath.Glob(filepath.Join(dir, "*.npy"))) {
		path, tolerance := strings.TrimSuffix(reference, ".npy"), 4.5/255 // decoders round differently
		if strings.HasPrefix(filepath.Base(path), "exact") {
			tolerance = 1e-6
		}
		near(t, filepath.Base(path), must(Load(path)), must(data.Load(reference)), tolerance)
	}

	arrays := must(data.LoadAll(filepath.Join(dir, "resize.npz")))
	for name, x := range arrays {
		name, isInput := strings.CutPrefix(name, "x ")
		if !isInput {
			continue
		}
		want, opts := arrays["y "+name], map[string][]Option{"aliased": {NoAntialias()}, "nearest": {Nearest()}}[strings.Fields(name)[0]]
		resize := func(x *tensor.Tensor) *tensor.Tensor { return Resize(x, want.Dim(2), want.Dim(3), opts...) }
		near(t, name, resize(x), want, 5e-5)
		gradient := autodiff.Grad(func(x *tensor.Tensor) *tensor.Tensor { return resize(x).Square().Sum() })(x)
		near(t, "the gradient of "+name, gradient, arrays["gradient "+name], 2e-4)
	}
}
