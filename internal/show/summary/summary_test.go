package summary

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

type scale struct{ gain *tensor.Tensor }

func (s scale) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(s.gain) }

type net struct {
	nn.Sequential
	Token  *nn.Embedding
	Head   *nn.Linear
	Mask   *tensor.Tensor `nn:"frozen"`
	Fixed  *nn.Linear     `nn:"frozen"`
	Late   *nn.Linear
	Next   *int
	Config struct{ Width int }
}

func TestRows(t *testing.T) {
	token := nn.NewEmbedding(5, 2)
	model := &net{
		Sequential: nn.Sequential{nn.NewLinear(2, 3), nn.NewBatchNorm(3), nn.MaxPool1D{Size: 2}, nn.NewGRU(1, 1), scale{tensor.Ones(3)}},
		Token:      token, Head: &nn.Linear{Weight: token.Weight}, Mask: tensor.Ones(2, 2), Fixed: nn.NewLinear(1, 1),
	}
	nn.Freeze(model.Sequential[0])
	want := []Row{
		{"", "net", 0, 31, 11, 10, false},
		{"0", "Linear(2, 3)", 1, 0, 9, 0, false},
		{"1", "BatchNorm(3)", 1, 6, 0, 6, false},
		{"2", "MaxPool1D(size 2)", 1, 0, 0, 0, false},
		{"3", "GRU(1, 1)", 1, 12, 0, 0, false},
		{"4", "scale", 1, 3, 0, 0, false},
		{"4.gain", "tensor [3]", 2, 3, 0, 0, false},
		{"token", "Embedding(5, 2)", 1, 10, 0, 0, false},
		{"head", "Linear(2, 5, no bias)", 1, 0, 0, 0, false},
		{"mask", "tensor [2 2]", 1, 0, 0, 4, false},
		{"fixed", "Linear(1, 1)", 1, 0, 2, 0, false},
		{"late", "nil Linear", 1, 0, 0, 0, true},
	}
	rows, _ := Of(model)
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Error(diff)
	}
}

type stack[L any] struct{ layers []L }

func TestAGenericModelHasAShortName(t *testing.T) {
	if rows, _ := Of(stack[*nn.Linear]{[]*nn.Linear{nn.NewLinear(1, 1)}}); rows[0].Layer != "stack[*nn.Linear]" {
		t.Errorf("got %q", rows[0].Layer)
	}
}

func TestWhatIsAModel(t *testing.T) {
	layer, w := nn.NewLinear(1, 1), tensor.Ones(1)
	for _, v := range []any{layer, scale{w}, []*nn.Linear{layer}, map[string]any{"a": layer}, nn.Sequential{nn.ReLU{}}} {
		if _, ok := Of(v); !ok {
			t.Errorf("%T is a model", v)
		}
	}
	checkpoint := []any{layer, optim.NewSGD(nn.Params(layer), 1)}
	for _, v := range []any{nil, 3, w, []*tensor.Tensor{w}, struct{ W any }{w}, scale{}, (*nn.Linear)(nil), checkpoint, make([]any, 1e6), nn.NoBias(), nn.Activation(layer)} {
		if _, ok := Of(v); ok {
			t.Errorf("%T is not a model", v)
		}
	}
}
