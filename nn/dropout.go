package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/tensor"
)

// Dropout zeroes each element with probability P in training, and scales the others by
// 1/(1-P). In evaluation it does nothing.
type Dropout struct {
	P float64
	Mode

	channels bool
}

// NewDropout returns a layer that drops elements with probability p.
func NewDropout(p float64) *Dropout {
	checkFraction("NewDropout", p)
	return &Dropout{P: p}
}

// NewChannelDropout returns a layer that drops whole channels of [batch, channels, ...]
// with probability p, like PyTorch's Dropout2d.
func NewChannelDropout(p float64) *Dropout {
	checkFraction("NewChannelDropout", p)
	return &Dropout{P: p, channels: true}
}

// Forward draws from the default generator, which tensor.Seed restarts.
func (d *Dropout) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(d)
	const op = "Dropout"
	checkFraction(op, d.P)
	m := floats(op, "the input", x)
	switch {
	case !d.Training() || d.P == 0:
		return x
	case !d.channels:
		return dropout(x, d.P)
	case m.Rank < 2:
		failShape(op, "the input must be [batch channels ...], and has shape %v", x.Shape())
	}
	perChannel := x
	for axis := 2; axis < m.Rank; axis++ {
		perChannel = perChannel.Slice(axis, 0, min(1, m.Shape[axis]))
	}
	return dropLike(x, perChannel, d.P)
}

// String gives the probability.
func (d *Dropout) String() string {
	return fmt.Sprintf("Dropout(%v%s)", d.P, note(d.channels, "by channel"))
}

func dropout(x *tensor.Tensor, p float64) *tensor.Tensor {
	if p == 0 {
		return x
	}
	return dropLike(x, x, p)
}

// dropLike makes one draw for each element of like, which broadcasts to x. It chooses, and does
// not multiply by 0, which would turn an infinity into NaN.
func dropLike(x, like *tensor.Tensor, p float64) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		if p == 1 {
			return tensor.Where(tensor.ZerosLike(like).Ne(0), x, 0)
		}
		// A 16-bit uniform number has too few values to hit p.
		return tensor.Where(dropoutGenerator().RandLike(widened(like.Detach())).Ge(p), x.Mul(1/(1-p)), 0)
	})
}

// dropoutGenerator returns the default generator, or with several ranks one of this rank's own.
// That is seeded from the default, which so moves alike on all ranks, whatever their shapes.
func dropoutGenerator() *tensor.Generator {
	w := ranks.Current()
	if w == nil {
		return tensor.DefaultGenerator()
	}
	seed, block := engine.CurrentStream().Advance(1)
	bits := devices.Philox(seed, block)
	return tensor.NewGenerator((uint64(bits[0])<<32 | uint64(bits[1])) + uint64(w.Rank))
}

// inTraining returns the dropout rate that a layer's mode allows.
func (m *Mode) inTraining(p float64) float64 {
	if m.Training() {
		return p
	}
	return 0
}
