package display

import (
	"math"
	"slices"
	"strconv"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Scatter shows a point for each pair of x and y. A nil x stands for 0, 1, 2 and so on, and
// x may be dates as for [Line]. All points are drawn, smaller and fainter as they grow in number.
//
// It takes [Groups] for colours, [Names] for the groups, and the options for axes.
func Scatter(x, y any, opts ...Option) {
	const op = "Scatter"
	s, ys := settle(op, opts, anyFigure+numbered+"Groups Names"), vectorOf(op, "y", y)
	xs := s.positions(op, x, len(ys))
	if len(xs) != len(ys) {
		engine.Fail(op, tensor.ErrShape, "x has %d values, but y has %d", len(xs), len(ys))
	}
	s.show(op, chart.Scatter(s.Frame, xs, ys, s.groupsOf(op, len(xs))))
}

// Histogram shows how the elements of t are spread. NaN and Inf are counted and left out.
// With [Bins], and [XRange] if given, the counts are those of numpy.histogram.
//
// It takes [Bins], [Groups] with [Names], and the options for axes.
func Histogram(t *tensor.Tensor, opts ...Option) {
	const op = "Histogram"
	s, values := settle(op, opts, anyFigure+numbered+"Bins Groups Names"), arrayOf(op, "the tensor", t).values
	s.show(op, chart.Histogram(s.Frame, values, rounding(t.DType()), s.groupsOf(op, len(values)), s.bins))
}

// rounding returns what storing a number in a dtype does to it, or nil for no narrow float.
func rounding(d tensor.DType) func(float64) float64 {
	switch d {
	case tensor.Float32:
		return func(v float64) float64 { return float64(float32(v)) }
	case tensor.Float16:
		return func(v float64) float64 { return float64(devices.FromFloat16(devices.ToFloat16(float32(v)))) }
	case tensor.BFloat16:
		return func(v float64) float64 { return float64(devices.FromBFloat16(devices.ToBFloat16(float32(v)))) }
	default:
		return nil
	}
}

// Bar shows a bar for each name, with its value. Values of shape [names k] give each name
// k bars. The bars lie on their sides when the names or the values need the room.
//
// It takes [Names] for the k colours, [XLabel] for the names, and [YLabel], [LogY] and
// [YRange] for the values.
func Bar(names []string, values any, opts ...Option) {
	const op = "Bar"
	s, a := settle(op, opts, anyFigure+labelled+"LogY YRange Names"), arrayOf(op, "values", values)
	m := chart.Matrix{Values: a.values, Rows: len(names), Columns: 1, RowNames: names, ColumnNames: s.names}
	if len(a.shape) == 2 && a.shape[0] == len(names) && a.shape[1] > 0 {
		m.Columns = a.shape[1]
	} else if len(a.squeezed()) > 1 || len(a.values) != len(names) {
		engine.Fail(op, tensor.ErrShape, "there are %d names, so the values must have the shape [%[1]d] or [%[1]d k], not %v", len(names), a.shape)
	}
	switch {
	case m.Columns > maxSeries:
		engine.Fail(op, tensor.ErrShape, "the shape %v gives each name %d bars, and the limit is %d", a.shape, m.Columns, maxSeries)
	case s.names != nil && len(s.names) != m.Columns:
		misuse(op, "each name has %d bars, but Names has %d", m.Columns, len(s.names))
	case s.names == nil && m.Columns > 1:
		for k := range m.Columns {
			m.ColumnNames = append(m.ColumnNames, strconv.Itoa(k))
		}
	}
	s.show(op, chart.Bars(s.Frame, m))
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
		engine.Fail(op, tensor.ErrShape, "the shape %v is not a matrix; pick one with At, or use Image for several", a.shape)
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
	if m := engine.Describe(op, predicted); m.Rank == 2 && m.Shape[1] > 1 {
		classes = max(classes, m.Shape[1])
		tensor.Scope(func() { guesses = predicted.Detach().ArgMax(1).Float64s() })
	} else {
		guesses = vectorOf(op, "predicted", predicted)
	}
	if len(guesses) != len(truth) {
		engine.Fail(op, tensor.ErrShape, "the predictions %v and the labels %v must have equally many rows", predicted.Shape(), labels.Shape())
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
