package display

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// An Option changes a figure. Passing one to a figure that it does not apply to panics.
type Option struct {
	name  string
	apply func(*settings)
}

type settings struct {
	chart.Frame
	smooth         float64
	bins, columns  int
	colors         *[2]float64
	labels, groups any
	names          []string
	xNames, yNames []string
	path           string
	best           chart.Best
}

// The options that several figures share.
const (
	anyFigure = "Title Size SaveAs "
	labelled  = "XLabel YLabel "
	numbered  = labelled + "LogX LogY XRange YRange "
)

// settle applies the options, which must be among those named in allowed.
func settle(op string, opts []Option, allowed string) settings {
	var s settings
	s.Narrow = openRow() != nil
	names := strings.Fields(allowed)
	for _, o := range opts {
		if !slices.Contains(names, o.name) {
			misuse(op, "the option %s() does not apply; it takes %s", o.name, strings.Join(names, ", "))
		}
		o.apply(&s)
	}
	if s.LogX && s.XRange != nil && s.XRange[0] <= 0 || s.LogY && s.YRange != nil && s.YRange[0] <= 0 {
		misuse(op, "the range of a log axis must start above 0")
	}
	return s
}

// checkDates refuses dates, which a zone stands for, on a log axis.
func (s *settings) checkDates(op string, zone *time.Location) {
	if zone != nil && s.LogX {
		misuse(op, "dates cannot be on a log axis")
	}
}

func misuse(op, format string, args ...any) { engine.Fail(op, tensor.ErrArgument, format, args...) }

// Title sets the title of a figure.
func Title(text string) Option { return Option{"Title", func(s *settings) { s.Title = text }} }

// XLabel says what the horizontal axis measures.
func XLabel(text string) Option { return Option{"XLabel", func(s *settings) { s.XLabel = text }} }

// YLabel says what the vertical axis measures.
func YLabel(text string) Option { return Option{"YLabel", func(s *settings) { s.YLabel = text }} }

// LogX makes the horizontal axis logarithmic. Values of 0 or less are then counted and left out.
func LogX() Option { return Option{"LogX", func(s *settings) { s.LogX = true }} }

// LogY makes the vertical axis logarithmic. Values of 0 or less are then counted and left out.
func LogY() Option { return Option{"LogY", func(s *settings) { s.LogY = true }} }

// XRange fixes the ends of the horizontal axis.
func XRange(lo, hi float64) Option {
	r := checkRange("XRange", lo, hi)
	return Option{"XRange", func(s *settings) { s.XRange = r }}
}

// YRange fixes the ends of the vertical axis, which keeps a spike from flattening the rest.
func YRange(lo, hi float64) Option {
	r := checkRange("YRange", lo, hi)
	return Option{"YRange", func(s *settings) { s.YRange = r }}
}

// Range sets the values at the two ends of a [Heatmap]'s colours, or those of black and
// white in an [Image].
func Range(lo, hi float64) Option {
	r := checkRange("Range", lo, hi)
	return Option{"Range", func(s *settings) { s.colors = r }}
}

func checkRange(op string, lo, hi float64) *[2]float64 {
	if !(lo < hi) || math.IsInf(lo, 0) || math.IsInf(hi, 0) {
		misuse(op, "a range needs two finite numbers, the lower first, not %v and %v", lo, hi)
	}
	return &[2]float64{lo, hi}
}

// Size sets the width and height of a figure, each from 150 to 4000 pixels.
func Size(width, height int) Option {
	if min(width, height) < 150 || max(width, height) > 4000 {
		misuse("Size", "the width and height must be from 150 to 4000 pixels, not %d and %d", width, height)
	}
	return Option{"Size", func(s *settings) { s.Width, s.Height = width, height }}
}

// Smooth draws a moving average over a faint line of the values. The decay, from 0 to
// below 1, is the weight that the past keeps at each step: 0.9 averages about ten. A
// curve's legend and marks then speak of the average.
func Smooth(decay float64) Option {
	if !(decay >= 0 && decay < 1) {
		misuse("Smooth", "the decay must be at least 0 and below 1, such as 0.9, not %v", decay)
	}
	return Option{"Smooth", func(s *settings) { s.smooth = decay }}
}

// MarkMin marks the lowest value of each series as its best. A [Curve] with neither this
// nor [MarkMax] goes by names such as "loss" and "accuracy", and else by its trend.
func MarkMin() Option { return Option{"MarkMin", func(s *settings) { s.best = chart.Lowest }} }

// MarkMax marks the highest value of each series as its best.
func MarkMax() Option { return Option{"MarkMax", func(s *settings) { s.best = chart.Highest }} }

// Bins sets the number of bars in a [Histogram], from 1 to 2000.
func Bins(n int) Option {
	if n < 1 || n > 2000 {
		misuse("Bins", "there must be from 1 to 2000 bins, not %d", n)
	}
	return Option{"Bins", func(s *settings) { s.bins = n }}
}

// Columns sets how many images [Image] puts side by side.
func Columns(n int) Option {
	if n < 1 {
		misuse("Columns", "there must be at least 1 column, not %d", n)
	}
	return Option{"Columns", func(s *settings) { s.columns = n }}
}

// Labels puts a caption under each image of an [Image]. It takes a tensor, or a slice of
// strings or numbers.
func Labels(captions any) Option { return Option{"Labels", func(s *settings) { s.labels = captions }} }

// Groups gives the points of a [Scatter] or the values of a [Histogram] a colour for each
// group. It takes each item's group, in a tensor or a slice of strings or numbers.
func Groups(of any) Option { return Option{"Groups", func(s *settings) { s.groups = of }} }

// Names names the lines of a [Line], the colours of a [Bar], the classes of a [Confusion], or the numbers 0, 1, 2
// and so on of [Groups] and [Labels].
func Names(names ...string) Option {
	names = slices.Clone(names)
	return Option{"Names", func(s *settings) { s.names = names }}
}

// XNames names the columns of a [Heatmap].
func XNames(names ...string) Option {
	names = slices.Clone(names)
	return Option{"XNames", func(s *settings) { s.xNames = names }}
}

// YNames names the rows of a [Heatmap].
func YNames(names ...string) Option {
	names = slices.Clone(names)
	return Option{"YNames", func(s *settings) { s.yNames = names }}
}

// SaveAs also writes the figure to a .png or .svg file, on white. If that fails, the
// figure's function panics with the error.
func SaveAs(path string) Option {
	if e := extension(path); e != ".png" && e != ".svg" {
		misuse("SaveAs", "the name %q must end in .png or .svg", path)
	}
	return Option{"SaveAs", func(s *settings) { s.path = path }}
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }
