package nn_test

import (
	"math"
	"sync"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

type tangle struct {
	body   nn.Sequential
	tied   ten
	byName map[string]any
	self   *tangle `nn:"-"`
	stream *tensor.Generator
	lock   sync.Mutex
	opt    *optim.Optimizer
}

func TestACloneIsDeepAndKeepsItsTies(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		first, x := nn.NewLinear(2, 2), tensor.Randn(1, 3, 2)
		a := &tangle{
			body: nn.Sequential{first, nn.NewDropout(0), nn.NewLSTM(2, 2), nn.NewTransformerBlock(2, 1), nn.Func(ten.Tanh)},
			tied: first.Weight, byName: map[string]any{"sizes": []int{1}}, stream: tensor.NewGenerator(3),
		}
		nn.Freeze(first.Bias)
		a.self, a.opt = a, optim.NewAdam(nn.Params(a), 0.1)
		step := func(m *tangle) []float64 {
			m.opt.Minimize(func() ten { return m.body.Forward(x).Mul(m.stream.Randn(2)).Sum() })
			return m.body.Forward(x).Float64s()
		}
		was := step(a)
		var b *tangle
		a.lock.Lock()
		tensor.Scope(func() { nn.Eval(a, func() { b = nn.Clone(a) }) })
		b.byName["sizes"].([]int)[0] = 2
		next := step(b)
		same(t, a.body.Forward(x).Float64s(), was)
		same(t, step(a), next)
		if b.self != b || b.tied != b.body[0].(*nn.Linear).Weight || !b.lock.TryLock() || !b.body[1].(*nn.Dropout).Training() ||
			len(nn.Params(b)) != len(nn.Params(a)) || a.byName["sizes"].([]int)[0] != 1 {
			t.Errorf("got %+v", b)
		}
	})
	if nn.Clone[nn.Module](nil) != nil {
		t.Error("nil has a copy")
	}
}

func TestMovingAverage(t *testing.T) {
	enginetest.Each(t, func(t *testing.T) {
		w, count, mask := tensor.Ones(1).As(tensor.BFloat16), tensor.Of(0), tensor.Full(math.Inf(-1))
		model := []ten{w, w, count, mask}
		average := nn.Clone(model)
		fails := func(words string, average, model any) {
			defer func() { err, _ := recover().(error); refused(t, err, words) }()
			nn.MovingAverage(average, model, 0.5)
		}
		fails("nn.As(average", average, model)
		fails("share", model, model)
		fails("has 4 tensors", average, model[1:])
		nn.As(average, tensor.Float32)
		w.Assign(5)
		count.Assign(7)
		nn.MovingAverage(average, model, 0.75)
		same(t, []float64{average[0].Item(), average[2].Item(), average[3].Item(), w.Item()}, []float64{2, 7, math.Inf(-1), 5})
	})
}
