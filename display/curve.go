package display

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/live"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/render"
	"github.com/gradbook/gradbook/tensor"
)

// A Curve is a plot that redraws in place as it grows, with the latest and the best value
// of each series in its legend. Drawing happens in the background, and takes the same time
// and room at any number of points. The last point is drawn before the cell ends, however
// it ends. NaN and Inf leave marked gaps.
//
// Any goroutine, and any later cell, may add to a Curve. Make one with [NewCurve].
type Curve struct {
	self
	// state is a func so that whatever walks a notebook's values, such as nn.Params or
	// the memory report, stops here. Other goroutines are changing what lies behind it.
	state func() *run
}

type self = render.Self

func (c *Curve) open(op string) *run {
	if c == nil || c.state == nil {
		misuse(op, "the curve was not made by display.NewCurve")
	}
	return c.state()
}

// A curve is the picture that the runs share.
type curve struct {
	settings settings
	views    atomic.Pointer[[]*live.View] // its own, and those of the rows that it stands in

	showing sync.Mutex // guards own, and changes to views
	own     *live.View

	// reading is held while queued points are recorded, which may wait for a device.
	// It guards the data of each series.
	reading sync.Mutex

	mu     sync.Mutex // guards the rest and the runs, and is never held for long
	runs   map[string]*run
	series []*series
	colors int
	zone   *time.Location // set if x is a date
	queue  []entry
	// failure is a device's error that a frame met in place of the loop that caused it.
	failure any
}

// A run is series that share a count of steps. The curve's own has no name.
type run struct {
	*curve
	name  string
	color int // of all its series, once it has a name and a point; -1 until then
	clock clock
}

// An entry is a point that has yet to be recorded.
type entry struct {
	series *series
	chart.Point
	held *held // stands for Y, if it is not nil
	gap  int
}

// maxQueue is how many points may wait for the next frame.
const maxQueue = 1 << 12

// NewCurve shows an empty curve. It takes [Smooth], [MarkMin], [MarkMax], [Size] and the
// options for axes, such as [LogY] and [XLabel].
func NewCurve(title string, opts ...Option) *Curve {
	c := &curve{settings: settle("NewCurve", opts, numbered+"Smooth MarkMin MarkMax Size"), runs: map[string]*run{}}
	c.settings.Title, c.settings.Narrow = title, false
	c.views.Store(new([]*live.View))
	c.show()
	return c.handle("")
}

func (c *curve) handle(name string) *Curve {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runs[name]
	if r == nil {
		r = &run{curve: c, name: name, color: -1}
		c.runs[name] = r
	}
	return &Curve{c.asValue, func() *run { return r }}
}

// Run returns a curve that draws in the same picture, with a step count and a colour of
// its own. So runs can be added at once, from goroutines, under the same names: "train"
// has the same dash in each. The same name gives the same run.
func (c *Curve) Run(name string) *Curve {
	r := c.open("Run")
	if name == "" {
		misuse("Run", "a run needs a name")
	}
	return r.handle(r.label(name))
}

// label returns the name that a part of the run has in the whole picture.
func (r *run) label(name string) string {
	if r.name == "" || name == "" {
		return r.name + name
	}
	return r.name + "/" + name
}

// show adds a copy of the picture to the open row, or else to the cell.
func (c *curve) show() {
	c.showing.Lock()
	defer c.showing.Unlock()
	var view *live.View
	switch r := openRow(); {
	case r != nil:
		view = r.add(func(final bool) chart.Tile { return c.figure(true).Live(final) })
	case c.own != nil:
		c.own.Again()
		return
	case live.Job() == nil:
		c.own = live.Show(func(bool) output.Bundle { return output.Text(c.figure(false).Text) })
		view = c.own
	default:
		c.own = live.Show(func(final bool) output.Bundle { return c.figure(false).Live(final).Bundle })
		view = c.own
	}
	c.views.Store(new(append(slices.Clip(*c.views.Load()), view)))
}

// asValue shows the curve as the last expression of a cell.
func (c *curve) asValue() (output.Bundle, bool) {
	if slices.ContainsFunc(*c.views.Load(), (*live.View).ShownHere) {
		return output.Bundle{}, false
	}
	return c.figure(false).Live(true).Bundle, true
}

// Add adds a point to a series. The y is a number, or a tensor of one element, for which
// Add does not wait: a GPU goes on working.
//
// A series that gets two points with no step between counts its own steps, from 1, so runs
// that follow one another overlay. A point of another series lands on the latest step of
// the series that counted last, so a validation loss once an epoch lines up with the
// training loss. For runs that are added at the same time, see [Curve.Run].
func (c *Curve) Add(series string, y any) { c.open("Add").add("Add", series, nil, nil, y) }

// AddAt adds a point at the given x. Each is a number or a tensor of one element, and x
// may be a time.Time.
func (c *Curve) AddAt(series string, x, y any) {
	if t, ok := x.(time.Time); ok {
		c.open("AddAt").add("AddAt", series, new(chart.Seconds(t)), t.Location(), y)
		return
	}
	at := numberOf("AddAt", "x", reflect.ValueOf(x))
	if math.IsNaN(at) || math.IsInf(at, 0) {
		misuse("AddAt", "x must be finite, not %v", at)
	}
	c.open("AddAt").add("AddAt", series, &at, nil, y)
}

func (r *run) add(op, name string, x *float64, zone *time.Location, y any) {
	var e entry
	if t, ok := y.(*tensor.Tensor); !ok {
		e.Y = numberOf(op, "y", reflect.ValueOf(y))
	} else if m := checkScalar(op, "y", t); m.Dev.Queued {
		e.held = hold(op, t, m)
	} else {
		e.Y = t.Item()
	}
	if r.enqueue(op, name, x, zone, e) >= maxQueue {
		r.reading.Lock()
		defer r.reading.Unlock()
		r.record()
	}
	for _, v := range *r.views.Load() {
		v.Changed()
	}
}

// enqueue places a point, and returns how many are waiting.
func (r *run) enqueue(op, name string, x *float64, zone *time.Location, e entry) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure := r.failure; failure != nil {
		r.failure = nil
		panic(failure)
	}
	if r.settings.checkDates(op, zone); len(r.series) == 0 {
		r.zone = zone
	} else if (zone == nil) != (r.zone == nil) {
		misuse(op, "a curve's x is a time.Time for all its points, given to AddAt, or for none")
	}
	e.series = r.find(op, name)
	at := r.clock.place(&e.series.counter, x)
	e.X, e.gap = at.x, at.gap
	r.queue = append(r.queue, e)
	return len(r.queue)
}

// find returns a series of the run, which it makes if need be. The caller holds r.mu.
func (r *run) find(op, name string) *series {
	if i := slices.IndexFunc(r.series, func(s *series) bool { return s.run == r && s.name == name }); i >= 0 {
		return r.series[i]
	}
	if len(r.series) == maxSeries {
		misuse(op, "%q would be series %d, and the limit is %d; a name stands for a line, not for a point", r.label(name), maxSeries+1, maxSeries)
	}
	if r.color < 0 || r.name == "" {
		r.color = r.colors
		r.colors++
	}
	s := &series{run: r, name: name, color: r.color}
	s.clear()
	r.series = append(r.series, s)
	return s
}

// record moves the queued points into their series, and returns all the series. The
// caller holds c.reading.
func (c *curve) record() []*series {
	c.mu.Lock()
	queue, all := c.queue, c.series
	c.queue = nil
	for _, s := range all {
		s.known = s.counter
		s.counter.start = nil
	}
	c.mu.Unlock()
	failure := readHeld(queue)
	for _, s := range all {
		s.moveStart()
	}
	for _, e := range queue {
		e.series.add(e.Point, e.gap)
		e.series.moveStart()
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

// frame returns the surroundings of the data.
func (c *curve) frame() chart.Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.settings.Frame
	f.Zone = c.zone
	return f
}

// figure returns the curve as it stands.
func (c *curve) figure(narrow bool) *chart.Figure {
	c.reading.Lock()
	defer c.reading.Unlock()
	lines, f := c.settings.outlines(c.record()), c.frame()
	f.Narrow = narrow
	return chart.Lines(f, lines, true)
}

// String returns the title, and a line for each series with its latest value and its range.
func (c *Curve) String() string { return c.open("String").figure(false).Text }

// Points returns a copy of all the points of a series, in the order of their adding and
// not smoothed. The series of a run are also found as "run/series". A date is given in
// seconds since 1970.
func (c *Curve) Points(series string) (x, y []float64) { return c.open("Points").points(series) }

func (r *run) points(name string) (x, y []float64) {
	r.reading.Lock()
	defer r.reading.Unlock()
	var names []string
	var found *series
	for _, s := range r.record() {
		if names = append(names, s.label()); s.label() == r.label(name) && (found == nil || s.run == r) {
			found = s
		}
	}
	if found == nil {
		misuse("Points", "there is no series %q among %s", r.label(name), grid.Clean(fmt.Sprintf("%q", names), 600))
		return nil, nil
	}
	x, y = make([]float64, len(found.points)), make([]float64, len(found.points))
	for i, p := range found.points {
		x[i], y[i] = p.X, p.Y
	}
	return x, y
}
