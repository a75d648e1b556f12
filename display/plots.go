package display

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// Line shows y against x, or against 0, 1, 2 and so on if x is nil. A y with two axes
// gives a line for each column, or for each row if only the rows are as long as x. With
// no x, the lines run along the longer axis. NaN and Inf leave marked gaps.
//
// It takes [Names] for the lines, [Smooth], and the options for axes.
func Line(x, y any, opts ...Option) {
	const op = "Line"
	s, a := settle(op, opts, anyFigure+numbered+"Names Smooth"), arrayOf(op, "y", y)
	n, lines, step, stride := len(a.values), 1, 1, 0
	xs := positions(op, x, slices.Max(append(a.squeezed(), min(n, 1))))
	if shape := a.squeezed(); len(shape) == 2 && shape[0] == len(xs) {
		n, lines, step, stride = shape[0], shape[1], shape[1], 1
	} else if len(shape) == 2 {
		n, lines, stride = shape[1], shape[0], shape[1]
	}
	switch {
	case len(a.squeezed()) > 2 || n != len(xs):
		ext.Fail(op, tensor.ErrShape, "x has %d values, which does not fit a y of shape %v", len(xs), a.shape)
	case lines > maxSeries:
		ext.Fail(op, tensor.ErrShape, "a y of shape %v makes %d lines, and the limit is %d", a.shape, lines, maxSeries)
	case s.names != nil && len(s.names) != lines:
		misuse(op, "there are %d lines, but Names has %d", lines, len(s.names))
	}
	series := make([]chart.Series, lines)
	for k := range series {
		line := &series[k]
		if s.names != nil || lines > 1 {
			line.Name = s.nameOf(op, float64(k))
		}
		line.Points = make([]chart.Point, n)
		var mean chart.Smoother
		for i := range n {
			v := a.values[k*stride+i*step]
			if line.Points[i] = (chart.Point{X: xs[i], Y: v}); s.smooth > 0 {
				line.Smooth = append(line.Smooth, chart.Point{X: xs[i], Y: mean.Add(v, s.smooth)})
			}
		}
	}
	s.show(op, chart.Lines(s.Frame, series, false))
}

// positions reads x, which stands for 0 to n-1 if it is nil.
func positions(op string, x any, n int) []float64 {
	if x != nil {
		return vectorOf(op, "x", x)
	}
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = float64(i)
	}
	return xs
}

// Scatter shows a point for each pair of x and y. A nil x stands for 0, 1, 2 and so on.
// All points are drawn, smaller and fainter as they grow in number.
//
// It takes [Groups] for colours, [Names] for the groups, and the options for axes.
func Scatter(x, y any, opts ...Option) {
	const op = "Scatter"
	s, ys := settle(op, opts, anyFigure+numbered+"Groups Names"), vectorOf(op, "y", y)
	xs := positions(op, x, len(ys))
	if len(xs) != len(ys) {
		ext.Fail(op, tensor.ErrShape, "x has %d values, but y has %d", len(xs), len(ys))
	}
	s.show(op, chart.Scatter(s.Frame, xs, ys, s.groupsOf(op, len(xs))))
}

// Histogram shows how the elements of t are spread. NaN and Inf are counted and left out.
//
// It takes [Bins], [Groups] with [Names], and the options for axes.
func Histogram(t *tensor.Tensor, opts ...Option) {
	const op = "Histogram"
	s, values := settle(op, opts, anyFigure+numbered+"Bins Groups Names"), arrayOf(op, "the tensor", t).values
	s.show(op, chart.Histogram(s.Frame, values, s.groupsOf(op, len(values)), s.bins))
}

// Heatmap shows a matrix as colours, with row 0 at the top, and with the values written
// in if they fit. Values of both signs run from blue to red around zero, and NaN is grey.
//
// It takes [Range], [XNames], [YNames], [XLabel] and [YLabel].
func Heatmap(t *tensor.Tensor, opts ...Option) {
	const op = "Heatmap"
	s, a := settle(op, opts, anyFigure+labelled+"Range XNames YNames"), arrayOf(op, "the tensor", t)
	shape := a.shape
	if len(shape) > 2 {
		shape = a.squeezed()
	}
	if len(shape) > 2 {
		ext.Fail(op, tensor.ErrShape, "the shape %v is not a matrix; pick one with At, or use Image for several", a.shape)
	}
	shape = append([]int{1, 1}, shape...)[len(shape):]
	m := chart.Matrix{Values: a.values, Rows: shape[0], Columns: shape[1], RowNames: s.yNames, ColumnNames: s.xNames}
	if s.yNames != nil && len(s.yNames) != m.Rows || s.xNames != nil && len(s.xNames) != m.Columns {
		misuse(op, "%d YNames and %d XNames do not fit a matrix of shape %v", len(s.yNames), len(s.xNames), shape)
	}
	s.show(op, chart.Heatmap(s.Frame, m, s.colors))
}

// maxClasses is the side of the largest confusion matrix.
const maxClasses = 4096

// Confusion shows how often each true class was taken for each class, and the accuracy.
// The predictions are classes, [n], or scores such as logits, [n classes]; the labels are
// classes from 0, [n].
//
// It takes [Names] for the classes, [XLabel] and [YLabel].
func Confusion(predicted, labels *tensor.Tensor, opts ...Option) {
	const op = "Confusion"
	s, truth := settle(op, opts, anyFigure+labelled+"Names"), vectorOf(op, "labels", labels)
	classes := len(s.names)
	var guesses []float64
	if m := ext.Describe(op, predicted); m.Rank == 2 && m.Shape[1] > 1 {
		classes = max(classes, m.Shape[1])
		tensor.Scope(func() { guesses = predicted.Detach().ArgMax(1).Float64s() })
	} else {
		guesses = vectorOf(op, "predicted", predicted)
	}
	if len(guesses) != len(truth) {
		ext.Fail(op, tensor.ErrShape, "the predictions %v and the labels %v must have equally many rows", predicted.Shape(), labels.Shape())
	}
	for _, v := range slices.Concat(truth, guesses, []float64{float64(max(classes-1, 0))}) {
		if v != math.Trunc(v) || v < 0 || v >= maxClasses {
			misuse(op, "%v is not a class from 0 to %d; it takes the predictions first, then the labels, and one score a row needs a threshold, as in Gt(0)", v, maxClasses-1)
		}
		classes = max(classes, int(v)+1)
	}
	if s.names != nil && len(s.names) != classes {
		misuse(op, "there are %d classes, but Names has %d", classes, len(s.names))
	}
	m := chart.Matrix{Values: make([]float64, classes*classes), Rows: classes, Columns: classes, RowNames: s.names, ColumnNames: s.names}
	for i, v := range truth {
		m.Values[int(v)*classes+int(guesses[i])]++
	}
	s.show(op, chart.Confusion(s.Frame, m))
}
