package chart

import (
	"math"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// A scale maps the values of an axis to the range from 0 to 1.
type scale struct {
	lo, hi   float64 // lo > hi until a value has been seen
	log      bool
	fraction bool           // a value was not a whole number
	zone     *time.Location // of an axis of dates
}

func newScale(log bool) scale { return scale{lo: math.Inf(1), hi: math.Inf(-1), log: log} }

func (f Frame) xScale() scale {
	s := newScale(f.LogX)
	s.zone = f.Zone
	return s
}

func (s *scale) dated(v float64) bool { return s.zone != nil && math.Abs(v) < lastDate }

// text writes a value of the axis for reading.
func (s *scale) text(v float64) string {
	if s.dated(v) {
		return s.dateText(v)
	}
	return grid.Number(v)
}

// exact is text with the digits to tell v from a value a pixel away.
func (s *scale) exact(v float64) string {
	if s.dated(v) {
		return s.dateText(v)
	}
	if v == math.Trunc(v) && math.Abs(v) < 1e12 {
		return grid.Significant(v, 1)
	}
	return grid.Apart([]float64{v, s.value(s.unit(v) + 0.002)}, 0)(v)
}

func finite(v float64) bool { return v-v == 0 }

// holds reports whether v has a place on an axis of this kind.
func (s *scale) holds(v float64) bool { return finite(v) && (!s.log || v > 0) }

func (s *scale) include(v float64) {
	if s.holds(v) {
		s.lo, s.hi = min(s.lo, v), max(s.hi, v)
		s.fraction = s.fraction || v != math.Trunc(v)
	}
}

// settle fixes the range: the given one, or that of the values with a margin. It is
// finite and has room for ticks, whatever the values were.
func (s *scale) settle(given *[2]float64, margin float64) {
	if given != nil {
		s.lo, s.hi, margin = given[0], given[1], 0
		s.fraction = s.fraction || s.hi-s.lo < 2
	}
	if s.lo > s.hi {
		s.lo, s.hi = 0, 1
		if s.log {
			s.lo, s.hi = 1, 10
		}
	}
	const least, most = 1e-300, math.MaxFloat64
	size := max(math.Abs(s.lo), math.Abs(s.hi))
	flat := s.hi-s.lo <= max(size*1e-13, least)
	if s.log {
		by := math.Exp((math.Log(s.hi) - math.Log(s.lo)) * margin)
		if flat {
			by = 2
		}
		s.lo, s.hi = max(s.lo/by, least), min(max(s.hi*by, 4*least), most)
		return
	}
	pad := s.hi*margin - s.lo*margin
	if flat {
		if pad = size / 10; size < 1e-290 || !s.fraction && size < 1e6 {
			pad = 1
		}
		if s.dated(size) {
			pad = day
		}
	}
	s.lo, s.hi = max(s.lo-pad, -most), min(s.hi+pad, most)
}

// unit returns the place of v, which the scale must hold. Far outside the range it is
// only roughly right, so that clipping cannot overflow.
func (s *scale) unit(v float64) float64 {
	u := (v/2 - s.lo/2) / (s.hi/2 - s.lo/2)
	if s.log {
		u = (math.Log(v) - math.Log(s.lo)) / (math.Log(s.hi) - math.Log(s.lo))
	}
	return max(-1e4, min(u, 1e4))
}

// value undoes unit.
func (s *scale) value(u float64) float64 {
	if s.log {
		return math.Exp(math.Log(s.lo)*(1-u) + math.Log(s.hi)*u)
	}
	return s.lo*(1-u) + s.hi*u
}

// minorTicks returns 1 to 9 times each power of ten of a log axis of the given length, or
// fewer where those would crowd.
func (s *scale) minorTicks(length vg.Length) (ticks []plot.Tick) {
	if !s.log {
		return nil
	}
	lo, hi := math.Log10(s.lo), math.Log10(s.hi)
	factors := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	switch decade := float64(length) / (hi - lo); {
	case decade < 5:
		return nil
	case decade < 18:
		factors = []float64{1}
	case decade < 40:
		factors = []float64{1, 2, 5}
	}
	for e := int(math.Floor(lo)); float64(e) <= hi; e++ {
		for _, f := range factors {
			if v := f * math.Pow10(e); v >= s.lo && v <= s.hi {
				ticks = append(ticks, plot.Tick{Value: s.unit(v)})
			}
		}
	}
	return ticks
}

// ticks returns about n round values, placed from 0 to 1. One alone would not tell the scale.
func (s *scale) ticks(n int) []plot.Tick {
	if ticks := s.roundValues(max(n, 2)); len(ticks) > 1 {
		return ticks
	}
	return s.roundValues(max(n, 5))
}

func (s *scale) roundValues(n int) (ticks []plot.Tick) {
	if s.dated(s.lo) && s.dated(s.hi) {
		return s.dateTicks(n)
	}
	add := func(v float64, label string) {
		if !s.holds(v) {
			return
		}
		if u := s.unit(v); u > -1e-9 && u < 1+1e-9 {
			ticks = append(ticks, plot.Tick{Value: max(0, min(u, 1)), Label: strings.ReplaceAll(label, "-", "−")})
		}
	}
	if lo, hi := math.Log10(s.lo), math.Log10(s.hi); s.log && hi-lo >= 1 {
		every, factors := max(1, int(roundUp((hi-lo)/float64(n+1)))), []float64{1}
		if 3*(hi-lo) <= float64(n+2) {
			factors = []float64{1, 2, 5}
		} else if hi-lo < 3 {
			factors = []float64{1, 3}
		}
		for e := int(math.Floor(lo/float64(every))) * every; float64(e) <= hi; e += every {
			for _, f := range factors {
				add(f*math.Pow10(e), grid.Number(f*math.Pow10(e)))
			}
		}
		return ticks
	}

	step := roundUp(s.hi/float64(n+1) - s.lo/float64(n+1))
	if !s.fraction && !s.log {
		step = max(step, 1)
	}
	size := max(math.Abs(s.lo), math.Abs(s.hi))
	for i, first := 0, math.Floor(s.lo/step); i <= n+3; i++ {
		if v := (first + float64(i)) * step; finite(v) {
			add(v, tickLabel(v, step, size))
		}
	}
	return ticks
}

// roundUp returns the least of 1, 2 and 5 times a power of ten that is at least v.
func roundUp(v float64) float64 {
	base := math.Pow10(exponent(v))
	for _, f := range []float64{1, 2, 5} {
		if f*base >= v*(1-1e-9) {
			return min(f*base, 1e308)
		}
	}
	return min(10*base, 1e308)
}

func exponent(v float64) int { return int(math.Floor(math.Log10(v) + 1e-9)) }

// tickLabel writes a multiple of step with just the digits that tell ticks apart.
func tickLabel(v, step, size float64) string {
	switch {
	case v == 0:
		return "0"
	case size >= 1e9 || size < 1e-3:
		return grid.Tidy(strconv.FormatFloat(v, 'e', max(0, exponent(math.Abs(v))-exponent(step)), 64))
	case size >= 1e6 && step >= 1e5:
		return strconv.FormatFloat(v/1e6, 'g', 6, 64) + "M"
	case size >= 1e4 && step >= 1e3:
		return strconv.FormatFloat(v/1e3, 'g', 6, 64) + "k"
	}
	return strconv.FormatFloat(v, 'f', max(0, -exponent(step)), 64)
}
