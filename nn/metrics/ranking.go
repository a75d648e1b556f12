package metrics

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// AUC returns the area under the ROC curve: the chance that a positive outscores a negative,
// where a tie counts half. It is NaN if either is lacking.
//
// With a score for each label, the greater of the two labels is the positive one, and logits
// serve as well as probabilities. With probabilities [..., classes], or with multi-label
// scores and labels [rows, columns], it is the mean over the classes, each against the rest.
func AUC(scores, labels *tensor.Tensor) float64 {
	return meanOverClasses("AUC", scores, labels, func(positives, negatives []float64) (area float64) {
		for i := 1; i < len(positives); i++ {
			area += (negatives[i] - negatives[i-1]) * (positives[i] + positives[i-1]) / 2
		}
		return area / (positives[len(positives)-1] * negatives[len(negatives)-1])
	})
}

// AveragePrecision returns the area under the curve of precision against recall, with no
// interpolation, or 0 if there is no positive. It takes what [AUC] takes.
func AveragePrecision(scores, labels *tensor.Tensor) float64 {
	return meanOverClasses("AveragePrecision", scores, labels, func(positives, negatives []float64) (area float64) {
		for i := 1; i < len(positives); i++ {
			area += (positives[i] - positives[i-1]) * positives[i] / (positives[i] + negatives[i])
		}
		return ratio(area, positives[len(positives)-1])
	})
}

// ROC returns the shares of the negatives and of the positives that score at least each
// threshold. The thresholds are +Inf and then each distinct score, falling. There must be
// two classes, given as to [AUC].
func ROC(scores, labels *tensor.Tensor) (falsePositive, truePositive, thresholds []float64) {
	s := read("ROC", scores, labels)
	contests := s.contests()
	if len(contests) > 1 {
		fail("ROC", "there are %d classes, and a curve is for one; pick it, as in ROC(scores.Select(-1, k), labels.Eq(k))", len(contests))
	}
	truePositive, falsePositive, thresholds = contests[0].sweep()
	for _, counts := range [][]float64{falsePositive, truePositive} {
		total := counts[len(counts)-1]
		for i := range counts {
			counts[i] /= total
		}
	}
	return falsePositive, truePositive, thresholds
}

func meanOverClasses(op string, scores, labels *tensor.Tensor, area func(positives, negatives []float64) float64) (sum float64) {
	s := read(op, scores, labels)
	contests := s.contests()
	for _, c := range contests {
		positives, negatives, _ := c.sweep()
		sum += area(positives, negatives)
	}
	return sum / float64(len(contests))
}

// A contest is the scores of one class against the rest.
type contest []entry

type entry struct {
	score    float64
	positive bool
}

func (s *sample) contests() []contest {
	s.checkLabels()
	columns, positive := 1, 1.0
	switch {
	case s.classes > 1:
		s.checkProbabilities()
		columns = s.classes
	case s.multiLabel():
		columns = s.labelsPerRow
	default:
		positive = s.greaterLabel()
	}
	contests := make([]contest, columns)
	for i, score := range s.got {
		if s.classes > 1 {
			positive = float64(i % columns)
		}
		if label := s.want[i/s.classes]; label != ignored {
			contests[i%columns] = append(contests[i%columns], entry{score, label == positive})
		}
	}
	if s.classes == 2 {
		return contests[1:]
	}
	return contests
}

// checkProbabilities refuses logits, whose columns would rank the rows by their offsets.
func (s *sample) checkProbabilities() {
	for i := range s.want {
		sum := 0.0
		for _, p := range s.got[i*s.classes:][:s.classes] {
			sum += math.Abs(p)
		}
		if !(math.Abs(sum-1) <= 0.02) { // as close as 16 bits come
			fail(s.op, "the scores of row %d are no probabilities; give it logits.Softmax(-1)", i)
		}
	}
}

func (s *sample) greaterLabel() float64 {
	var seen []float64
	for _, y := range s.want {
		if y != ignored && !slices.Contains(seen, y) {
			if seen = append(seen, y); len(seen) > 2 {
				fail(s.op, "the labels have more than two classes, %v among them; give a probability for each class", seen)
			}
		}
	}
	if len(seen) == 1 {
		return 1
	}
	return slices.Max(seen)
}

// sweep lowers a threshold from +Inf through each distinct score, and counts what reaches it.
func (c contest) sweep() (positives, negatives, thresholds []float64) {
	slices.SortFunc(c, func(a, b entry) int { return cmp.Compare(b.score, a.score) })
	positives, negatives, thresholds = []float64{0}, []float64{0}, []float64{math.Inf(1)}
	hits := 0.0
	for i, e := range c {
		if e.positive {
			hits++
		}
		if i == len(c)-1 || c[i+1].score != e.score {
			positives, negatives, thresholds = append(positives, hits), append(negatives, float64(i+1)-hits), append(thresholds, e.score)
		}
	}
	return positives, negatives, thresholds
}
