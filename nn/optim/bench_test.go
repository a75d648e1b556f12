package optim

import (
	"testing"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

// BenchmarkStep times whole training steps in compiled code, for profiles and for the count
// of Go's allocations. The comparison with PyTorch is in tests/bench.
func BenchmarkStep(b *testing.B) {
	relu, pool := nn.ReLU{}, nn.MaxPool2D{Size: 2}
	block := func() nn.Module { return nn.NewTransformerBlock(128, 4, nn.Causal()) }
	for _, c := range []struct {
		name  string
		input []int
		model nn.Sequential
	}{
		{"tiny", []int{32, 2}, nn.Sequential{nn.NewLinear(2, 32), relu, nn.NewLinear(32, 32), relu, nn.NewLinear(32, 2)}},
		{"mlp", []int{128, 784}, nn.Sequential{nn.NewLinear(784, 256), relu, nn.NewLinear(256, 256), relu, nn.NewLinear(256, 10)}},
		{"lenet", []int{128, 1, 28, 28}, nn.Sequential{
			nn.NewConv2D(1, 6, 5, nn.Padding(2)), relu, pool, nn.NewConv2D(6, 16, 5), relu, pool, nn.Flatten{},
			nn.NewLinear(400, 120), relu, nn.NewLinear(120, 84), relu, nn.NewLinear(84, 10),
		}},
		{"batchnorm", []int{32, 3, 32, 32}, nn.Sequential{
			nn.NewConv2D(3, 32, 3, nn.Padding(1)), nn.NewBatchNorm(32), relu, nn.AvgPool2D{Size: 2}, nn.NewDropout(0.1),
			nn.NewConv2D(32, 32, 3, nn.Padding(1)), nn.NewBatchNorm(32), relu, nn.GlobalAvgPool{},
		}},
		{"lstm", []int{32, 50, 64}, nn.Sequential{nn.NewLSTM(64, 128), nn.NewLinear(128, 10)}},
		{"transformer", []int{12, 64, 128}, nn.Sequential{block(), block(), block(), block(), nn.NewLayerNorm(128), nn.NewLinear(128, 65)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			x := tensor.Randn(c.input...)
			shape := c.model.Forward(x).Shape()
			y, opt := tensor.RandInt(shape[len(shape)-1], shape[:len(shape)-1]...), NewAdam(nn.Params(c.model), 1e-3)
			b.ReportAllocs()
			for b.Loop() {
				opt.Minimize(func() ten { return nn.CrossEntropy(c.model.Forward(x), y) }).Release()
			}
		})
	}
}
