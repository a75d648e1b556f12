package nn

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/tensor"
)

// LSTM is a long short-term memory network, as PyTorch's with batch_first=True.
type LSTM struct {
	// Weights has PyTorch's names and layouts: "weight_ih_l0", "weight_hh_l0", "bias_ih_l0"
	// and "bias_hh_l0" for the first layer, with "_reverse" for its backward direction.
	Weights map[string]*tensor.Tensor `nn:"inline"`
	Mode

	settings recurrent
}

// NewLSTM returns a network from in features to a state of the hidden width. It takes the
// options Layers, Bidirectional, DropoutRate and NoBias.
func NewLSTM(in, hidden int, opts ...Option) *LSTM {
	r, weights := newRecurrent("LSTM", 4, in, hidden, opts)
	return &LSTM{Weights: weights, settings: r}
}

// Forward maps [batch, length, in] to the outputs [batch, length, directions*hidden],
// starting from a state of zeros.
func (l *LSTM) Forward(x *tensor.Tensor) *tensor.Tensor {
	y, _, _ := l.Run(x, nil, nil)
	return y
}

// Run is Forward from the hidden state h and the cell state c, and also returns the last of
// each. A state is [layers*directions, batch, hidden], and nil stands for zeros.
func (l *LSTM) Run(x, h, c *tensor.Tensor) (y, lastH, lastC *tensor.Tensor) {
	return l.RunWith(x, h, c)
}

// RunWith is Run with the option Lengths, for a padded batch.
func (l *LSTM) RunWith(x, h, c *tensor.Tensor, opts ...Option) (y, lastH, lastC *tensor.Tensor) {
	checkMade(l)
	y, last := l.settings.run("LSTM", l.Weights, &l.Mode, opts, x, h, c)
	return y, last[0], last[1]
}

// String gives the network's sizes.
func (l *LSTM) String() string { return l.settings.describe("LSTM") }

// GRU is a gated recurrent network, as PyTorch's with batch_first=True.
type GRU struct {
	// Weights has PyTorch's names and layouts, as in [LSTM].
	Weights map[string]*tensor.Tensor `nn:"inline"`
	Mode

	settings recurrent
}

// NewGRU returns a network from in features to a state of the hidden width. It takes the
// options Layers, Bidirectional, DropoutRate and NoBias.
func NewGRU(in, hidden int, opts ...Option) *GRU {
	r, weights := newRecurrent("GRU", 3, in, hidden, opts)
	return &GRU{Weights: weights, settings: r}
}

// Forward maps [batch, length, in] to the outputs [batch, length, directions*hidden],
// starting from a state of zeros.
func (g *GRU) Forward(x *tensor.Tensor) *tensor.Tensor {
	y, _ := g.Run(x, nil)
	return y
}

// Run is Forward from the state h, and also returns the last state. A state is
// [layers*directions, batch, hidden], and nil stands for zeros.
func (g *GRU) Run(x, h *tensor.Tensor) (y, last *tensor.Tensor) {
	return g.RunWith(x, h)
}

// RunWith is Run with the option Lengths, for a padded batch.
func (g *GRU) RunWith(x, h *tensor.Tensor, opts ...Option) (y, last *tensor.Tensor) {
	checkMade(g)
	y, states := g.settings.run("GRU", g.Weights, &g.Mode, opts, x, h)
	return y, states[0]
}

// String gives the network's sizes.
func (g *GRU) String() string { return g.settings.describe("GRU") }

// recurrent is what LSTM and GRU have in common.
type recurrent struct {
	in, hidden, layers, directions int
	dropout                        float64
}

// suffix ends the names of one direction of one layer.
func suffix(layer, direction int) string {
	return fmt.Sprint("_l", layer) + [...]string{"", "_reverse"}[direction]
}

func newRecurrent(kind string, gates, in, hidden int, opts []Option) (recurrent, map[string]*tensor.Tensor) {
	op := "New" + kind
	o := accept(op, opts, "Layers", "Bidirectional", "DropoutRate", "NoBias")
	checkPositive(op, "the number of inputs", in)
	checkPositive(op, "the hidden width", hidden)
	r := recurrent{in: in, hidden: hidden, layers: o.whole("Layers", 1), directions: 1, dropout: o.number("DropoutRate", 0)}
	if o.has("Bidirectional") {
		r.directions = 2
	}
	if r.dropout > 0 && r.layers == 1 {
		fail(op, "DropoutRate acts between layers, so it needs Layers(2) or more")
	}
	weights := map[string]*tensor.Tensor{}
	for layer := range r.layers {
		for direction := range r.directions {
			s := suffix(layer, direction)
			weights["weight_ih"+s], weights["weight_hh"+s] = fanInUniform(hidden, gates*hidden, in), fanInUniform(hidden, gates*hidden, hidden)
			if !o.has("NoBias") {
				weights["bias_ih"+s], weights["bias_hh"+s] = fanInUniform(hidden, gates*hidden), fanInUniform(hidden, gates*hidden)
			}
		}
		in = r.directions * hidden
	}
	return r, weights
}

func (r *recurrent) describe(kind string) string {
	return fmt.Sprintf("%s(%d, %d%s%s)", kind, r.in, r.hidden, note(r.layers > 1, r.layers, "layers"), note(r.directions == 2, "bidirectional"))
}

func (r *recurrent) run(op string, weights map[string]*tensor.Tensor, mode *Mode, opts []Option, x *tensor.Tensor, first ...*tensor.Tensor) (y *tensor.Tensor, last []*tensor.Tensor) {
	r.start(op, weights["weight_ih_l0"], x, first)
	var within *tensor.Tensor // [batch, length, 1], or nil if nothing is padding
	if lengths := accept(op, opts, "Lengths").tensor("Lengths"); lengths != nil {
		within = unpadded(op, lengths, x).Unsqueeze(2)
		x = tensor.Where(within, x, 0) // a NaN in the padding would reach the gradient
	}
	ends := make([][]*tensor.Tensor, len(first))
	for layer := range r.layers {
		if layer > 0 {
			x = dropout(x, mode.inTraining(r.dropout))
		}
		outputs := make([]*tensor.Tensor, r.directions)
		for direction := range outputs {
			state := make([]*tensor.Tensor, len(first))
			for i, t := range first {
				state[i] = t.At(layer*r.directions + direction)
			}
			s, p := suffix(layer, direction), devices.RecurrenceParams{GRU: op == "GRU", Reverse: direction == 1}
			// The inputs of all steps are projected in one product.
			projected := linear(op, x, weights["weight_ih"+s], weights["bias_ih"+s])
			outputs[direction] = scan(op, p, projected, weights["weight_hh"+s], weights["bias_hh"+s], within, state)
			projected.Release()
			for i, t := range state {
				ends[i] = append(ends[i], t)
			}
		}
		if x = outputs[0]; r.directions == 2 {
			x = tensor.Concat(2, outputs...)
		}
	}
	for _, states := range ends {
		last = append(last, tensor.Stack(0, states...))
	}
	return x, last
}

// start checks the input and the first states, and replaces those that are nil by zeros.
func (r *recurrent) start(op string, weight, x *tensor.Tensor, first []*tensor.Tensor) {
	m, _ := operands(op, x, weight)
	if m.Rank != 3 || m.Shape[1] == 0 || m.Shape[2] != r.in {
		failShape(op, "the input must be [batch length %d], with a length of at least 1, and has shape %v", r.in, x.Shape())
	}
	shape := []int{r.layers * r.directions, m.Shape[0], r.hidden}
	for i, t := range first {
		if t == nil {
			first[i] = tensor.ZerosLike(weight.At(0, 0)).BroadcastTo(shape...)
		} else if tm, _ := operands(op, t, weight); !slices.Equal(tm.Dims(), shape) {
			failShape(op, "for an input of shape %v, a state must have shape %v, and one has %v", x.Shape(), shape, t.Shape())
		}
	}
}
