package nn

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Lengths gives the length of each sequence of a batch that is padded at the end, as integers
// [batch]. In the RunWith of an LSTM or a GRU, padding then changes no state and its outputs
// are zeros, as with PyTorch's packed sequences. In attention, no query sees a padded key.
func Lengths(n *tensor.Tensor) Option { return tensorOption("Lengths", n) }

// unpadded returns Bool [batch, length] on x's device, which is true before each sequence's
// end. X is [batch, ..., length, width].
func unpadded(op string, lengths, x *tensor.Tensor) *tensor.Tensor {
	n, m := integers(op, "Lengths", lengths), engine.Describe(op, x)
	if m.Rank < 3 || n.Rank != 1 || n.Shape[0] != m.Shape[0] {
		failShape(op, "Lengths has shape %v and the sequences have shape %v; they must be [batch] and [batch ... length width]", lengths.Shape(), x.Shape())
	}
	length := x.Dim(-2)
	return tensor.Scoped(func() *tensor.Tensor {
		if n.Dev.Queued { // reading them would wait, so the device looks them up, and finds a bad one as it does a bad index
			lengths = tensor.Arange(length+1).To(n.Dev.Name).Take(0, indices(op, "Lengths", lengths, length+1))
		} else {
			checkLengths(op, lengths.Ints(), length)
		}
		return tensor.Arange(length).To(x.Device()).Lt(lengths.To(x.Device()).Unsqueeze(1))
	})
}

func checkLengths(op string, lengths []int, most int) {
	for i, n := range lengths {
		if n < 0 || n > most {
			engine.Fail(op, tensor.ErrIndex, "the Lengths must be from 0 to %d, the padded length, but number %d is %d", most, i, n)
		}
	}
}

// maskingPadding returns the options with any Lengths of the keys made a part of the Mask,
// for scores of the given rank.
func (os options) maskingPadding(op string, keys *tensor.Tensor, rank int) options {
	lengths, mask := os.tensor("Lengths"), os.tensor("Mask")
	if lengths == nil {
		return os
	}
	return append(slices.Clip(os), Mask(tensor.Scoped(func() *tensor.Tensor {
		allowed := unpadded(op, lengths, keys)
		allowed = allowed.Reshape(slices.Concat([]int{keys.Dim(0)}, slices.Repeat([]int{1}, rank-2), []int{keys.Dim(-2)})...)
		switch {
		case mask == nil:
			return allowed
		case mask.DType().IsFloat():
			return tensor.Where(allowed, mask, math.Inf(-1))
		}
		return tensor.Where(allowed, mask, false) // a mask of integers is left for the attention to refuse
	})))
}
