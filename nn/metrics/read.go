package metrics

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

const ignored = -100

// A sample is predictions and labels on the host, in row-major order.
type sample struct {
	op           string
	got, want    []float64
	classes      int // predictions for each label: 1, or a score for each class
	labelsPerRow int // more than 1 if both are [rows, columns]
}

// read takes predictions of the labels' shape, or with one more axis, of classes, at the end.
func read(op string, predicted, labels *tensor.Tensor) sample {
	engine.Describe(op, predicted)
	engine.Describe(op, labels)
	p, l := predicted.Shape(), labels.Shape()
	if len(l) > 1 && l[len(l)-1] == 1 {
		l = l[:len(l)-1]
	}
	s := sample{op: op, classes: 1, labelsPerRow: 1}
	switch {
	case len(p) == len(l)+1 && slices.Equal(p[:len(l)], l):
		s.classes = p[len(l)]
	case !slices.Equal(p, l):
		engine.Fail(op, tensor.ErrShape, "the predictions have shape %v and the labels have shape %v; they must be equal, "+
			"or the predictions must have one more axis at the end, with a score for each class", p, labels.Shape())
	case len(l) == 2:
		s.labelsPerRow = l[1]
	}
	if predicted.Len() == 0 {
		engine.Fail(op, tensor.ErrShape, "the predictions have shape %v, with nothing to score", p)
	}
	s.got, s.want = predicted.Float64s(), labels.Float64s()
	s.check("predictions", s.got, math.IsNaN, "")
	s.check("labels", s.want, math.IsNaN, "")
	return s
}

func (s *sample) check(what string, xs []float64, bad func(float64) bool, cure string) {
	if i := slices.IndexFunc(xs, bad); i >= 0 {
		fail(s.op, "element %d of the %s is %v%s", i, what, xs[i], cure)
	}
}

// checkLabels makes sure that the labels are classes.
func (s *sample) checkLabels() {
	s.check("labels", s.want, fractional, ", which is no class; the predictions come first and the labels second")
	if s.classes > 1 {
		s.check("labels", s.want, func(y float64) bool { return y != ignored && (y < 0 || y >= float64(s.classes)) }, ", a class that the predictions have no score for")
	}
	if !slices.ContainsFunc(s.want, func(y float64) bool { return y != ignored }) {
		fail(s.op, "every label is %d, so there is nothing to score", ignored)
	}
}

func fractional(x float64) bool { return x != math.Trunc(x) || math.IsInf(x, 0) }

// multiLabel reports whether each column of the labels says yes or no to one class.
func (s *sample) multiLabel() bool {
	return s.labelsPerRow > 1 && !slices.ContainsFunc(s.want, func(y float64) bool { return y != 0 && y != 1 && y != ignored })
}

// mean is weighted, and 0 if nothing has weight. A value with no weight may be NaN.
func mean(values, weights []float64) float64 {
	var sum, total float64
	for i, w := range weights {
		if w != 0 {
			sum, total = sum+w*values[i], total+w
		}
	}
	return ratio(sum, total)
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// weight is what a class counts for in an average.
func (o Option) weight(support float64) float64 {
	if o.name == "Weighted" {
		return support
	}
	return 1
}
