package display

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/gradbook/gradbook/display/internal/chart"
)

// A series is one line of a curve. The curve's mu guards counter, and its reading guards
// what follows.
type series struct {
	run     *run
	name    string
	color   int
	counter counter

	known       counter // as it was when the points were last recorded
	points      []chart.Point
	smoothed    []float64 // for each point, if the curve is smoothed
	falls       bool      // some x is less than the one before
	raw, smooth chart.Trace
	mean        chart.Smoother
}

func (s *series) label() string { return s.run.label(s.name) }

func (s *series) clear() {
	empty := chart.Trace{Frame: &s.run.settings.Frame}
	s.points, s.smoothed, s.raw, s.smooth, s.mean = nil, nil, empty, empty, chart.Smoother{}
}

// add records a point that comes gap steps after the last.
func (s *series) add(p chart.Point, gap int) {
	s.falls = s.falls || len(s.points) > 0 && p.X < s.points[len(s.points)-1].X
	s.points = append(s.points, p)
	s.raw.Add(p)
	if decay := s.run.settings.smooth; decay > 0 {
		// The past fades with the steps that have gone by, so a sparse series does not lag.
		p.Y = s.mean.Add(p.Y, math.Pow(decay, float64(gap)))
		s.smoothed = append(s.smoothed, p.Y)
		s.smooth.Add(p)
	}
}

// moveStart puts the first point where it turned out to belong, before a second is added.
func (s *series) moveStart() {
	if s.known.start != nil && len(s.points) == 1 {
		p := chart.Point{X: *s.known.start, Y: s.points[0].Y}
		s.clear()
		s.add(p, 1)
	}
}

// outlines returns the series as lines of a bounded size.
func (s *settings) outlines(all []*series) []chart.Series {
	lines, dashes := make([]chart.Series, len(all)), dashesOf(all)
	buckets := max(8, 2048/max(len(all), 1)) // more series get coarser outlines
	trend := 0
	for i, one := range all {
		line := one.raw.Series(one.label(), buckets)
		line.Smooth = one.smooth.Series("", buckets/2).Points
		if line.Color, line.Dash = one.color, chart.Styled(one.color).Dash; one.run.name != "" {
			line.Dash = slices.Index(dashes, one.name)
		}
		if !one.falls {
			line.All, line.AllSmooth = one.points, one.smoothed
		}
		if drawn := line.Drawn(); len(drawn) > 0 {
			trend += cmp.Compare(drawn[len(drawn)-1].Y, drawn[0].Y)
		}
		lines[i] = line
	}
	usual := chart.Lowest
	if trend > 0 {
		usual = chart.Highest
	}
	for i, one := range all {
		lines[i].Best = cmp.Or(s.best, bestFor(one.name), bestFor(s.YLabel), bestFor(s.Title), usual)
	}
	return lines
}

// dashesOf lists the names of the runs' series. One that counts steps is the busiest, so
// it comes first and is solid.
func dashesOf(all []*series) (names []string) {
	for _, counts := range []bool{true, false} {
		for _, s := range all {
			if s.run.name != "" && s.known.counts == counts && !slices.Contains(names, s.name) {
				names = append(names, s.name)
			}
		}
	}
	return names
}

// bestFor returns which way is better for the first usual measure that a text names.
func bestFor(text string) chart.Best {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		switch word {
		case "loss", "losses", "error", "err", "cost", "nll", "mse", "rmse", "mae", "perplexity", "ppl":
			return chart.Lowest
		case "accuracy", "acc", "auc", "f1", "precision", "recall", "r2", "score", "reward", "return":
			return chart.Highest
		}
	}
	return chart.Unmarked
}
