package metrics

import (
	"math"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// R2 returns the coefficient of determination: 1 less the squared error over the variance of
// the targets. Both are [rows] or [rows, outputs], and the outputs count equally unless it is
// given Weighted. Constant targets give 1 if they are met exactly, and otherwise 0. A single
// row gives NaN.
func R2(predicted, targets *tensor.Tensor, opts ...Option) float64 {
	const op = "R2"
	o, s := choose(op, opts, "Macro", "Weighted"), read(op, predicted, targets)
	if s.classes > 1 || targets.Rank() > 2 {
		engine.Fail(op, tensor.ErrShape, "the predictions have shape %v and the targets have shape %v; both must be [rows] or [rows outputs]", predicted.Shape(), targets.Shape())
	}
	outputs := s.labelsPerRow
	rows := len(s.want) / outputs
	if rows < 2 {
		return math.NaN()
	}
	scores, weights, plain := make([]float64, outputs), make([]float64, outputs), make([]float64, outputs)
	varies := false
	for k := range outputs {
		var offset, errors, spread float64 // the offset of the mean from the first target, so a constant's is exact
		for i := k; i < len(s.want); i += outputs {
			offset += (s.want[i] - s.want[k]) / float64(rows)
		}
		for i := k; i < len(s.want); i += outputs {
			miss, distance := s.got[i]-s.want[i], s.want[i]-s.want[k]-offset
			errors, spread = errors+miss*miss, spread+distance*distance
		}
		if spread != 0 {
			scores[k], varies = 1-errors/spread, true
		} else if errors == 0 {
			scores[k] = 1
		}
		weights[k], plain[k] = o.weight(spread), 1
	}
	if !varies {
		weights = plain
	}
	return mean(scores, weights)
}
