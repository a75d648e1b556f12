package nn_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

// A storedRun is what testdata/version1.safetensors holds, after three steps.
type storedRun struct {
	Model  nn.Sequential
	Opt    *optim.Optimizer
	Name   string
	Losses []float64
}

func newStoredRun() *storedRun {
	model := nn.Sequential{nn.NewLinear(3, 4), nn.NewBatchNorm(4), nn.ReLU{}, nn.NewLinear(4, 2)}
	return &storedRun{Model: model, Opt: optim.NewAdam(nn.Params(model), 0.1)}
}

func (r *storedRun) step() {
	x, y := tensor.Randn(8, 3), tensor.RandInt(2, 8)
	r.Losses = append(r.Losses, r.Opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(r.Model.Forward(x), y) }).Item())
}

// Users keep their checkpoints, so the file is never written again. A new format gets a file beside it.
func TestACheckpointOfVersion1Resumes(t *testing.T) {
	enginetest.Fresh(t)
	run := newStoredRun()
	if err := nn.Load("testdata/version1.safetensors", run); err != nil {
		t.Fatal(err)
	}
	run.step()
	run.step()
	unbroken := []float64{0.94209, 0.59987, 0.74943, 0.56420, 0.57828}
	if run.Name != "première" || !slices.EqualFunc(run.Losses, unbroken, func(a, b float64) bool { return math.Abs(a-b) < 1e-4 }) {
		t.Errorf("got %q with the losses %v, want %v", run.Name, run.Losses, unbroken)
	}
}

// newSecondRun has what version 2 added: a group's rate, master weights and a loss scale.
func newSecondRun(rate float64) *storedRun {
	model := nn.Sequential{nn.NewLinear(3, 4), nn.ReLU{}, nn.NewLinear(4, 2)}
	nn.As(model[0], tensor.BFloat16)
	return &storedRun{Model: model, Opt: optim.NewAdam(nn.Params(model), rate, optim.Mixed(tensor.Float16), optim.Group(nn.Params(model[2]), optim.Rate(0.1)))}
}

func TestACheckpointOfVersion2Resumes(t *testing.T) {
	enginetest.Fresh(t)
	run := newSecondRun(1)
	if err := nn.Load("testdata/version2.safetensors", run); err != nil {
		t.Fatal(err)
	}
	run.step()
	run.step()
	unbroken := []float64{0.82372, 0.65252, 0.67685, 0.67880, 0.92484}
	if !slices.EqualFunc(run.Losses, unbroken, func(a, b float64) bool { return math.Abs(a-b) < 2e-3 }) {
		t.Errorf("got the losses %v, want %v", run.Losses, unbroken)
	}
}
