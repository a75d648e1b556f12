package pretrained

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// agree compares a model with what transformers made of it.
func agree(t *testing.T, path string, m *Model) {
	want := must(data.LoadAll(path))
	ids, mask := want["ids"], want["mask"]
	opts := []Option{Mask(mask), Types(ids.Mod(2))}
	if m.decoder != nil {
		mask = mask.Flip(1)
		opts = []Option{Mask(mask)}
	}
	mask = mask.Unsqueeze(2)
	tolerance, exact := 1e-4, want["output"].DType() == tensor.Float32
	if !exact {
		tolerance = 0.03 * want["output"].Abs().Max().Item()
	}
	for name, pair := range map[string][2]*tensor.Tensor{
		"output": {m.Forward(ids), want["output"]}, "masked": {m.Run(ids, opts...).Mul(mask), want["masked"].Mul(mask)},
	} {
		if gap := pair[0].Sub(pair[1]).Abs().Max().Item(); !(gap <= tolerance) || pair[0].DType() != pair[1].DType() {
			t.Errorf("%s: %s is %v, and differs by %v", path, name, pair[0].DType(), gap)
		}
	}
	for name, penalty := range map[string]float64{"greedy": 1, "penalised": 1.5} {
		if m.decoder == nil || !exact {
			break
		}
		if got := slices.Collect(m.Generate(ids.At(0).Ints(), 20, RepetitionPenalty(penalty))); !slices.Equal(got, want[name].Ints()) {
			t.Errorf("%s: the %s tokens are %v, want %v", path, name, got, want[name].Ints())
		}
	}
}

// TestModelsAgreeWithTransformers loads what transformers saves, and has it load what Save writes.
func TestModelsAgreeWithTransformers(t *testing.T) {
	dir := t.TempDir()
	peer := exec.Command(tooltest.Python(t, "torch", "transformers"), "testdata/peer.py", dir)
	peer.Env, peer.Stderr = append(os.Environ(), "HF_HUB_OFFLINE=1"), t.Output()
	folders, said := must(peer.StdinPipe()), must(peer.StdoutPipe())
	must(0, peer.Start())
	defer folders.Close()
	if !bufio.NewScanner(said).Scan() {
		t.Fatal(peer.Wait())
	}
	saved := map[string]*Model{}
	for _, folder := range must(filepath.Glob(filepath.Join(dir, "*"))) {
		m := must(Load(folder))
		agree(t, filepath.Join(folder, "want.safetensors"), m)
		saved[filepath.Join(folder, "saved")] = m
		if name := filepath.Base(folder); name == "qwen3" || name == "gpt2-old" || name == "bert" {
			tuned := must(Load(folder))
			nn.Quantize(tuned, 4)
			nn.LoRA(tuned, 2, nn.Alpha(3))
			for _, p := range nn.Params(tuned) {
				nn.InitNormal(p, 0, 0.1)
			}
			saved[filepath.Join(folder, "tuned")] = tuned
		}
	}
	for folder, m := range saved {
		must(0, m.Save(folder))
		fmt.Fprintln(folders, folder)
	}
	folders.Close()
	if err := peer.Wait(); err != nil || len(saved) < 20 {
		t.Fatalf("%d models: %v", len(saved), err)
	}
	for folder, m := range saved {
		agree(t, filepath.Join(folder, "got.safetensors"), m)
	}
}
