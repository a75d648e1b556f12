package onnx

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

type tensors = map[string]*tensor.Tensor

// A trial is a file, its inputs, and the outputs that onnxruntime should give.
type trial struct {
	path            string
	inputs, outputs tensors
}

func agreeWithRuntime(t *testing.T, trials []trial) {
	python, dir := tooltest.Python(t, "onnx", "onnxruntime"), t.TempDir()
	args := []string{"testdata/peer.py", dir}
	for i, c := range trials {
		must(0, data.SaveAll(filepath.Join(dir, fmt.Sprint(i, ".in.npz")), c.inputs))
		args = append(args, c.path)
	}
	if out, err := exec.Command(python, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for i, c := range trials {
		theirs := must(data.LoadAll(filepath.Join(dir, fmt.Sprint(i, ".out.npz"))))
		for name, ours := range c.outputs {
			if d := differs(ours, theirs[name], 1e-3, 2e-5); d != "" {
				t.Errorf("%s: %s: %s", filepath.Base(c.path), name, d)
			}
		}
	}
}

// TestRealNetworks runs PaddleOCR's and Silero's networks, each at two sizes.
func TestRealNetworks(t *testing.T) {
	random := tensor.NewGenerator(1)
	var trials []trial
	for _, path := range tooltest.Models(t, "*.onnx") {
		m := must(Load(path))
		for batch := 1; batch <= 2; batch++ {
			inputs := tensors{"x": random.Rand(batch, 3, 48, 64*batch)}
			switch name := filepath.Base(path); {
			case strings.Contains(name, "_det_"):
				inputs["x"] = random.Rand(batch, 3, 32*batch, 64)
			case strings.HasPrefix(name, "silero"):
				inputs = tensors{"input": random.Randn(batch, 576).Mul(0.1), "state": random.Randn(2, batch, 128).Mul(0.1)}
				if len(m.Inputs()) == 3 {
					inputs["sr"] = tensor.Of(16000)
				}
			}
			trials = append(trials, trial{path, inputs, m.Run(inputs)})
		}
		params := nn.Params(m)
		if t.Log(m, len(params), nn.CountParams(m), len(m.Constants)); nn.CountParams(m) < 100_000 {
			t.Errorf("%s has %d parameters", path, nn.CountParams(m))
		}
		tensor.Scope(func() {
			tape := autodiff.Watch(params...)
			grads := tape.Grad(m.Run(trials[len(trials)-2].inputs)[m.Outputs()[0]].Square().Sum())
			moved := 0
			for _, p := range params {
				moved += grads.Of(p).Abs().Sum().Gt(0).Int()
			}
			if moved < len(params)/3 { // Silero has a second network, for another rate
				t.Errorf("%s: only %d of %d weights have a gradient", path, moved, len(params))
			}
		})
	}
	agreeWithRuntime(t, trials)
}
