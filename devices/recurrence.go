package devices

// RecurrenceParams are the settings of one direction of one recurrent layer.
type RecurrenceParams struct {
	GRU     bool // or else an LSTM
	Reverse bool // from the last step to the first
}

// Gates returns how many vectors of the hidden width a step's products give, in PyTorch's order.
func (p RecurrenceParams) Gates() int {
	if p.GRU {
		return 3
	}
	return 4
}

// States returns how many such vectors a step passes on: the output, and an LSTM's cell.
func (p RecurrenceParams) States() int { return p.Gates() - 2 }

// Saved returns how many such vectors a step saves. The first is the output of the step before.
func (p RecurrenceParams) Saved() int { return p.States() + 4 }

// Recurrer runs all the steps of a recurrent layer, in Float32 or Float64.
//
// Inputs [batch, length, gates*hidden] has each step's input times its weight. Weight is
// [gates*hidden, hidden], and bias [gates*hidden] or absent. First and last are the states
// [batch, states, hidden]. Within is absent, or Bool [batch, length]: where it is false, a step
// keeps its state and gives zeros.
type Recurrer interface {
	// Recur fills y [batch, length, hidden] and last, and saved [batch, length, saved*hidden],
	// which is dense, unless that is absent.
	Recur(y, last, saved, inputs, weight, bias, first, within View, p RecurrenceParams) error
	// RecurGrad takes dy and dlast, either of which may be absent. For a GRU it also fills
	// dproducts, which is like dinputs, with the gradient of each step's state times the weight.
	// For an LSTM that is dinputs itself, and absent.
	RecurGrad(dinputs, dproducts, dfirst, dy, dlast, saved, weight, within View, p RecurrenceParams) error
}
