package display

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

// Line shows y against x, or against 0, 1, 2 and so on if x is nil. NaN and Inf leave
// marked gaps. The x may be dates: a []time.Time, or strings such as "2024-02-29" and
// "2024-02-29 13:30:00".
//
// A slice of runs gives a line for each, if they are tensors, differ in length or are as
// many as [Names]. The x is then as long as the longest, or is a slice with one for each.
//
// Another y with two axes gives as many lines as [Names] has, along the axis of that size.
// With no Names it gives a line for each column, or for each row if only the rows are as
// long as x, and with no x the lines run along the longer axis.
//
// It takes [Names], [Smooth], [MarkMin], [MarkMax] and the options for axes.
func Line(x, y any, opts ...Option) {
	const op = "Line"
	s := settle(op, opts, anyFigure+numbered+"Names Smooth MarkMin MarkMax")
	xs, ys := s.linesOf(op, x, y)
	if s.names != nil && len(s.names) != len(ys) {
		misuse(op, "there are %d lines, but Names has %d", len(ys), len(s.names))
	}
	series := make([]chart.Series, len(ys))
	for k, values := range ys {
		line, at := chart.Styled(k), xs[min(k, len(xs)-1)]
		if line.Best = s.best; s.names != nil || len(ys) > 1 {
			line.Name = s.namesOf(op, []float64{float64(k)})[0]
		}
		line.Points = make([]chart.Point, len(values))
		var mean chart.Smoother
		for i, v := range values {
			if line.Points[i] = (chart.Point{X: at[i], Y: v}); s.smooth > 0 {
				line.Smooth = append(line.Smooth, chart.Point{X: at[i], Y: mean.Add(v, s.smooth)})
			}
		}
		series[k] = line
	}
	s.show(op, chart.Lines(s.Frame, series, false))
}

// linesOf returns the y of each line, and its x or the one x that they share.
func (s *settings) linesOf(op string, x, y any) (xs, ys [][]float64) {
	xRuns, yRuns := partsOf(x), partsOf(y)
	ownX := len(xRuns) > 0 && len(xRuns) == len(yRuns) && slices.ContainsFunc(xRuns, func(r part) bool { return r.length != 1 })
	uneven := slices.ContainsFunc(yRuns, func(r part) bool { return r.tensor || r.length != yRuns[0].length })
	if !ownX && !uneven && (yRuns == nil || len(yRuns) != len(s.names)) {
		return s.splitLines(op, x, arrayOf(op, "y", y))
	}
	longest, total := 0, 0
	for _, r := range yRuns {
		longest, total = max(longest, r.length), total+r.length
	}
	if checkCount(op, "y", total); len(yRuns) > maxSeries {
		engine.Fail(op, tensor.ErrShape, "y has %d lines, and the limit is %d", len(yRuns), maxSeries)
	}
	for k, r := range yRuns {
		if ys = append(ys, vectorOf(op, "each line of y", r.values)); !ownX {
			continue
		}
		if xs = append(xs, s.positions(op, xRuns[k].values, 0)); len(xs[k]) != len(ys[k]) {
			engine.Fail(op, tensor.ErrShape, "line %d has %d values, but its x has %d", k, len(ys[k]), len(xs[k]))
		}
	}
	if ownX {
		return xs, ys
	}
	shared := s.positions(op, x, longest)
	if len(shared) != longest {
		engine.Fail(op, tensor.ErrShape, "x has %d values, but the longest line has %d", len(shared), longest)
	}
	return [][]float64{shared}, ys
}

// A part is an element of a slice that is itself several values.
type part struct {
	values any
	length int
	tensor bool
}

// partsOf returns the elements of v, if all are slices or tensors and not all are scalars.
func partsOf(v any) (parts []part) {
	list := reflect.ValueOf(v)
	if k := list.Kind(); k != reflect.Slice && k != reflect.Array {
		return nil
	}
	scalars := true
	for i := range list.Len() {
		p := part{values: list.Index(i).Interface()}
		if t, ok := p.values.(*tensor.Tensor); ok && t != nil {
			p.length, p.tensor = t.Len(), true
		} else if inner := reflect.ValueOf(p.values); inner.Kind() == reflect.Slice || inner.Kind() == reflect.Array {
			p.length = inner.Len()
		} else {
			return nil
		}
		parts, scalars = append(parts, p), scalars && p.tensor && p.length == 1
	}
	if scalars {
		return nil
	}
	return parts
}

// splitLines cuts an array into lines.
func (s *settings) splitLines(op string, x any, a array) (xs, ys [][]float64) {
	shape := a.squeezed()
	if len(shape) == 1 && len(a.shape) > 1 && len(s.names) == shape[0] {
		shape = append(shape, 1) // lines of one point each
	}
	n, lines, step, stride := len(a.values), 1, 1, 0
	var shared []float64
	if x != nil {
		shared = s.positions(op, x, 0)
	}
	if len(shape) == 2 {
		var columns bool // hold the lines
		switch {
		case s.names != nil && !slices.Contains(shape, len(s.names)):
			misuse(op, "Names has %d, which is the size of neither axis of a y of shape %v", len(s.names), a.shape)
		case s.names != nil:
			columns = shape[1] == len(s.names)
		case x != nil:
			columns = shape[0] == len(shared)
		default:
			columns = shape[0] >= shape[1]
		}
		if n, lines, stride = shape[1], shape[0], shape[1]; columns {
			n, lines, step, stride = shape[0], shape[1], shape[1], 1
		}
	}
	if x == nil {
		shared = s.positions(op, nil, n)
	}
	switch {
	case len(shape) > 2 || n != len(shared):
		engine.Fail(op, tensor.ErrShape, "x has %d values, which does not fit a y of shape %v as %s", len(shared), a.shape, grid.Plural(lines, "line"))
	case lines > maxSeries:
		engine.Fail(op, tensor.ErrShape, "a y of shape %v makes %d lines, and the limit is %d", a.shape, lines, maxSeries)
	}
	ys = make([][]float64, lines)
	for k := range ys {
		if step == 1 {
			ys[k] = a.values[k*stride:][:n]
			continue
		}
		for i := range n {
			ys[k] = append(ys[k], a.values[k+i*step])
		}
	}
	return [][]float64{shared}, ys
}

// positions reads x, which stands for 0 to n-1 if it is nil. Dates give the frame a zone.
func (s *settings) positions(op string, x any, n int) (xs []float64) {
	switch x := x.(type) {
	case nil:
		for i := range n {
			xs = append(xs, float64(i))
		}
	case []string:
		dates := make([]time.Time, len(x))
		for i, text := range x {
			dates[i] = parseDate(op, text)
		}
		return s.positions(op, dates, n)
	case []time.Time:
		for _, t := range x {
			if t.IsZero() { // a missing date
				xs = append(xs, math.NaN())
			} else if xs = append(xs, chart.Seconds(t)); s.Zone == nil {
				s.Zone = t.Location()
			}
		}
		s.checkDates(op, s.Zone)
	default:
		return vectorOf(op, "x", x)
	}
	return xs
}

// parseDate takes only the forms that start with the year, which cannot be misread.
func parseDate(op, text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04", "2006-01"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	misuse(op, "x holds %q, which is no date such as \"2024-02-29\" or \"2024-02-29 13:30:00\"; use time.Parse for another form, or Bar for names", grid.Clean(text, 60))
	return time.Time{}
}
