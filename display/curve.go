package display

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/tensor"
)

// A Curve is a plot that redraws in place as it grows, with the latest value of each
// series in its legend. Drawing happens in the background, and takes the same time and
// room at any number of points. The last point is drawn before the cell ends, however it
// ends. NaN and Inf leave marked gaps.
//
// Any goroutine, and any later cell, may add to a Curve. Make one with [NewCurve].
type Curve struct {
	self
	// state is a func so that whatever walks a notebook's values, such as nn.Params or
	// the memory report, stops here. Other goroutines are changing what lies behind it.
	state func() *curve
}

type self = render.Self

func (c *Curve) open(op string) *curve {
	if c == nil || c.state == nil {
		misuse(op, "the curve was not made by display.NewCurve")
	}
	return c.state()
}

type curve struct {
	settings settings
	view     *live.View

	// reading is held while queued points are recorded, which may wait for a device.
	// It guards the data of each series.
	reading sync.Mutex

	mu     sync.Mutex // guards the rest, and is never held for long
	series []*series
	queue  []entry
	latest float64 // the x of the first series' last point
	steps  int     // the points of the first series
	// failure is a device's error that a frame met in place of the loop that caused it.
	failure any
}

type series struct {
	name   string
	points []chart.Point

	raw, smooth chart.Trace
	mean        chart.Smoother
	step        int // the curve's steps at the last point
}

// An entry is a point that has yet to be recorded.
type entry struct {
	series *series
	chart.Point
	held *held // stands for Y, if it is not nil
	step int
}

// maxQueue is how many points may wait for the next frame.
const maxQueue = 1 << 12

// NewCurve shows an empty curve. It takes [Smooth], [Size] and the options for axes, such
// as [LogY] and [XLabel].
func NewCurve(title string, opts ...Option) *Curve {
	c := &curve{settings: settle("NewCurve", opts, numbered+"Smooth Size")}
	c.settings.Title = title
	if live.Job() == nil {
		c.view = live.Show(func(bool) output.Bundle { return output.Text(c.figure().Text) })
	} else {
		c.view = live.Show(func(final bool) output.Bundle { return c.figure().Live(final) })
	}
	return &Curve{c.asValue, func() *curve { return c }}
}

// asValue shows the curve as the last expression of a cell.
func (c *curve) asValue() (output.Bundle, bool) {
	if c.view.ShownHere() {
		return output.Bundle{}, false
	}
	return c.figure().Live(true), true
}

// Add adds a point to a series. The y is a number, or a tensor of one element, for which
// Add does not wait: a GPU goes on working.
//
// The first series counts the steps, from 1. A point of another series lands at the first
// one's latest step, so a validation loss once an epoch lines up with the training loss.
func (c *Curve) Add(series string, y any) { c.open("Add").add("Add", series, nil, y) }

// AddAt adds a point at the given x. Each is a number or a tensor of one element.
func (c *Curve) AddAt(series string, x, y any) {
	at := numberOf("AddAt", "x", reflect.ValueOf(x))
	if math.IsNaN(at) || math.IsInf(at, 0) {
		misuse("AddAt", "x must be finite, not %v", at)
	}
	c.open("AddAt").add("AddAt", series, &at, y)
}

func (c *curve) add(op, name string, x *float64, y any) {
	var e entry
	if t, ok := y.(*tensor.Tensor); !ok {
		e.Y = numberOf(op, "y", reflect.ValueOf(y))
	} else if m := checkScalar(op, "y", t); m.Dev.Queued {
		e.held = hold(op, t, m)
	} else {
		e.Y = t.Item()
	}
	if c.enqueue(op, name, x, e) >= maxQueue {
		c.reading.Lock()
		defer c.reading.Unlock()
		c.record()
	}
	c.view.Changed()
}

// enqueue places a point, and returns how many are waiting.
func (c *curve) enqueue(op, name string, x *float64, e entry) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure := c.failure; failure != nil {
		c.failure = nil
		panic(failure)
	}
	i := slices.IndexFunc(c.series, func(s *series) bool { return s.name == name })
	if i < 0 {
		if i = len(c.series); i == maxSeries {
			misuse(op, "%q would be series %d, and the limit is %d; a name stands for a line, not for a point", name, i+1, maxSeries)
		}
		trace := chart.Trace{LogX: c.settings.LogX, LogY: c.settings.LogY}
		c.series = append(c.series, &series{name: name, raw: trace, smooth: trace})
	}
	switch e.X = c.latest; {
	case x != nil:
		e.X = *x
	case i == 0:
		e.X++
	}
	if i == 0 {
		c.latest = e.X
		c.steps++
	}
	e.series, e.step = c.series[i], c.steps
	c.queue = append(c.queue, e)
	return len(c.queue)
}

// record moves the queued points into their series, and returns all the series. The
// caller holds c.reading.
func (c *curve) record() []*series {
	c.mu.Lock()
	queue, all := c.queue, c.series
	c.queue = nil
	c.mu.Unlock()
	failure := readHeld(queue)
	for _, e := range queue {
		s := e.series
		s.points = append(s.points, e.Point)
		s.raw.Add(e.Point)
		if decay := c.settings.smooth; decay > 0 {
			// The past fades with the steps that have gone by, so a sparse series does not lag.
			s.smooth.Add(chart.Point{X: e.X, Y: s.mean.Add(e.Y, math.Pow(decay, float64(max(1, e.step-s.step))))})
		}
		s.step = e.step
	}
	if failure != nil {
		if live.Job() == nil {
			c.mu.Lock()
			c.failure = failure
			c.mu.Unlock()
		}
		panic(failure)
	}
	return all
}

// figure returns the curve as it stands.
func (c *curve) figure() *chart.Figure {
	c.reading.Lock()
	defer c.reading.Unlock()
	all := c.record()
	lines := make([]chart.Series, len(all))
	buckets := max(8, 2048/max(len(all), 1)) // more series get coarser outlines
	for i, s := range all {
		if lines[i] = s.raw.Series(s.name, buckets); i == 0 || len(s.points) > 40 {
			lines[i].Smooth = s.smooth.Series("", buckets/2).Points
		}
	}
	return chart.Lines(c.settings.Frame, lines, true)
}

// String returns the title, and a line for each series with its latest value and its range.
func (c *Curve) String() string { return c.open("String").figure().Text }

// Points returns a copy of all the points of a series, in the order of their adding.
func (c *Curve) Points(series string) (x, y []float64) { return c.open("Points").points(series) }

func (c *curve) points(series string) (x, y []float64) {
	c.reading.Lock()
	defer c.reading.Unlock()
	var names []string
	for _, s := range c.record() {
		if names = append(names, s.name); s.name == series {
			x, y = make([]float64, len(s.points)), make([]float64, len(s.points))
			for i, p := range s.points {
				x[i], y[i] = p.X, p.Y
			}
			return x, y
		}
	}
	misuse("Points", "there is no series %q among %s", series, grid.Clean(fmt.Sprintf("%q", names), 600))
	return nil, nil
}

// Save writes the curve to a .png or .svg file, on white, or every point to a .csv file
// with the columns series, x and y. A failed Save leaves the old file as it was.
func (c *Curve) Save(path string) error {
	switch extension(path) {
	case ".png", ".svg":
		return save(path, c.open("Save").figure())
	case ".csv":
		return atomicfile.Write(path, c.open("Save").writeCSV)
	}
	return fmt.Errorf("cannot save a curve as %s: the name must end in .png, .svg or .csv", path)
}

func (c *curve) writeCSV(to io.Writer) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	w := csv.NewWriter(to)
	_ = w.Write([]string{"series", "x", "y"}) // Error reports what fails
	for _, s := range c.record() {
		for _, p := range s.points {
			_ = w.Write([]string{s.name, exact(p.X), exact(p.Y)})
		}
	}
	w.Flush()
	return w.Error()
}

func exact(v float64) string {
	if v == math.Trunc(v) && math.Abs(v) < 1e15 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}
