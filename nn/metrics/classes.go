package metrics

import (
	"maps"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// Precision returns the share of the predictions of a class that are right, or 0 if there
// are none. It takes what [F1] takes.
func Precision(predicted, labels *tensor.Tensor, opts ...Option) float64 {
	return decide("Precision", predicted, labels, opts, func(t tally) float64 { return ratio(t.right, t.predicted) })
}

// Recall returns the share of the labels of a class that are predicted, or 0 if there are
// none. It takes what [F1] takes.
func Recall(predicted, labels *tensor.Tensor, opts ...Option) float64 {
	return decide("Recall", predicted, labels, opts, func(t tally) float64 { return ratio(t.right, t.labelled) })
}

// F1 returns the harmonic mean of Precision and Recall. The predictions are classes of the
// labels' shape, or logits or probabilities [..., classes], of which the greatest wins.
//
// With two classes it scores class 1. With more, give Macro, Weighted, Micro or Class. With
// one of those, labels [rows, columns] of 0 and 1 are multi-label: each column is a class.
func F1(predicted, labels *tensor.Tensor, opts ...Option) float64 {
	return decide("F1", predicted, labels, opts, func(t tally) float64 { return ratio(2*t.right, t.predicted+t.labelled) })
}

// A tally counts the occurrences of one class.
type tally struct{ right, predicted, labelled float64 }

func decide(op string, predicted, labels *tensor.Tensor, opts []Option, score func(tally) float64) float64 {
	o, s := choose(op, opts, "Macro", "Weighted", "Micro", "Class"), read(op, predicted, labels)
	tallies := s.tallies(o.name != "" && s.multiLabel())
	classes := slices.Sorted(maps.Keys(tallies))
	switch o.name {
	case "":
		if len(classes) > 2 || s.classes > 2 || len(classes) == 2 && !slices.Contains(classes, 1) {
			fail(op, "the classes are not just 1 and one other; say how to score them with metrics.Macro(), Weighted(), Micro() or Class(k)")
		}
		return score(tallies[1])
	case "Class":
		return score(tallies[o.class])
	}
	var pooled tally
	var values, weights []float64
	for _, class := range classes {
		t := tallies[class]
		pooled = tally{pooled.right + t.right, pooled.predicted + t.predicted, pooled.labelled + t.labelled}
		values, weights = append(values, score(t)), append(weights, o.weight(t.labelled))
	}
	if o.name == "Micro" {
		return score(pooled)
	}
	return mean(values, weights)
}

func (s *sample) tallies(byColumn bool) map[int]tally {
	s.checkLabels()
	if s.classes == 1 {
		s.check("predictions", s.got, fractional, ", which is no class; compare scores with a threshold, as in logits.Gt(0)")
	}
	if byColumn {
		s.check("predictions", s.got, func(x float64) bool { return x != 0 && x != 1 }, ", but the labels are multi-label; Flatten both if each is one class")
	}
	tallies := map[int]tally{}
	add := func(class int, right, predicted, labelled float64) {
		t := tallies[class]
		tallies[class] = tally{t.right + right, t.predicted + predicted, t.labelled + labelled}
	}
	for i, label := range s.want {
		got := s.got[i]
		if row := s.got[i*s.classes:][:s.classes]; s.classes > 1 {
			got = float64(slices.Index(row, slices.Max(row)))
		}
		switch {
		case label == ignored:
		case byColumn:
			add(i%s.labelsPerRow, got*label, got, label)
		case got == label:
			add(int(label), 1, 1, 1)
		default:
			add(int(got), 0, 1, 0)
			add(int(label), 0, 0, 1)
		}
	}
	return tallies
}
