package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/tensor"
)

// Embedding is a table with one learned row for each id.
type Embedding struct {
	Weight *tensor.Tensor // [n, width]

	padded  bool
	padding int
}

// NewEmbedding returns a table of n rows from the standard normal distribution. It takes
// the option PaddingIndex.
func NewEmbedding(n, width int, opts ...Option) *Embedding {
	const op = "NewEmbedding"
	o := accept(op, opts, "PaddingIndex")
	checkPositive(op, "the number of rows", n)
	checkPositive(op, "the width", width)
	padding := o.whole("PaddingIndex", 0)
	if padding < -n || padding >= n {
		fail(op, "PaddingIndex(%d) is out of range for %d rows", padding, n)
	}
	e := &Embedding{Weight: tensor.Randn(n, width).Keep(), padded: o.has("PaddingIndex"), padding: (padding + n) % n}
	if e.padded {
		e.Weight.Set(0, e.padding)
	}
	return e
}

// Forward maps integer ids of any shape [...] to [..., width].
func (e *Embedding) Forward(ids *tensor.Tensor) *tensor.Tensor {
	checkMade(e)
	const op = "Embedding"
	_, w := operands(op, e.Weight, e.Weight)
	y := e.Weight.Take(0, indices(op, "ids", ids, w.Shape[0]))
	if e.padded {
		y = tensor.Where(ids.Eq(e.padding).Unsqueeze(-1).To(w.Dev.Name), y.Detach(), y)
	}
	return y
}

// String gives the layer's sizes.
func (e *Embedding) String() string {
	return fmt.Sprintf("Embedding(%d, %d)", side(e.Weight, 0), side(e.Weight, 1))
}
