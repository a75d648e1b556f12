package nn_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

func TestLoadChecksThatShardsAreWhole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(dir, 0o700))
	weight, bias := tensor.Of([][]float32{{3, 4}}), tensor.Of([]float32{5})
	for name, content := range map[string]map[string]*tensor.Tensor{
		"w": {"weight": weight}, "b": {"bias": bias}, "../b": {"bias": bias}, "both": {"weight": weight, "bias": bias}, "cut": {"bias": bias},
	} {
		check(nn.Save(filepath.Join(dir, name), content))
	}
	info, _ := os.Stat(filepath.Join(dir, "cut"))
	check(os.Truncate(filepath.Join(dir, "cut"), info.Size()-1))
	for files, want := range map[string]string{
		`{"weight": "w", "bias": "b"}`:    "",
		`{"weight": "w", "bias": "lost"}`: "shard 1 of 2",
		`{"weight": "w", "bias": "cut"}`:  "cut short",
		`{"weight": "w", "bias": "w"}`:    "which lacks it",
		`{"weight": "both", "bias": "b"}`: "different saves",
		`{"weight": "w", "bias": "../b"}`: "outside",
		`{}`:                              "no weight_map",
		`{"weight": `:                     "damaged",
	} {
		index := filepath.Join(dir, "model.safetensors.index.json")
		check(os.WriteFile(index, []byte(`{"weight_map": `+files+`}`), 0o600))
		layer := nn.NewLinear(2, 1)
		err := nn.Load(index, layer)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) || layer.Weight.Equal(weight) != (err == nil) {
			t.Errorf("%s: got %v and %v, want %q", files, err, layer.Weight, want)
		}
	}
}
