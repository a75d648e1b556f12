package chart

import (
	"cmp"
	"math"
	"slices"
)

// A Point is a place in the plane. One that an axis cannot hold is a gap in its line.
type Point struct{ X, Y float64 }

// maxBuckets is about the width of a figure, in pixels.
const maxBuckets = 512

// A Trace is a bounded outline of a growing line, so that a redraw takes the same time
// after a billion points as after a thousand. It keeps the lowest and highest point
// and the gaps of each bucket of neighbours, and merges the buckets in pairs when
// there are too many.
type Trace struct {
	Frame *Frame // says which points are gaps, and which are out of range

	buckets          []bucket
	shift            int // a bucket spans 1<<shift points
	n, gaps, outside int
	first, last      Point
}

type mark struct {
	Point
	index int // counted from 1; 0 means that there is no such point
}

type bucket struct{ low, high, firstGap, lastGap mark }

func (b *bucket) merge(c bucket) {
	if c.low.index > 0 && (b.low.index == 0 || c.low.Y < b.low.Y) {
		b.low = c.low
	}
	if c.high.index > 0 && (b.high.index == 0 || c.high.Y >= b.high.Y) {
		b.high = c.high
	}
	if c.firstGap.index > 0 {
		b.firstGap, b.lastGap = cmp.Or(b.firstGap, c.firstGap), c.lastGap
	}
}

func halve(buckets []bucket) []bucket {
	for i, b := range buckets {
		if i%2 == 0 {
			buckets[i/2] = b
		} else {
			buckets[i/2].merge(b)
		}
	}
	return buckets[:(len(buckets)+1)/2]
}

// Add appends a point.
func (t *Trace) Add(p Point) {
	if t.n>>t.shift == maxBuckets {
		t.buckets = halve(t.buckets)
		t.shift++
	}
	if t.n>>t.shift == len(t.buckets) {
		t.buckets = append(t.buckets, bucket{})
	}
	if t.n++; t.n == 1 {
		t.first = p
	}
	t.last = p
	m := mark{p, t.n}
	b := bucket{low: m, high: m}
	if f := t.Frame; !finite(p.X) || !finite(p.Y) || f.LogX && p.X <= 0 || f.LogY && p.Y <= 0 {
		b = bucket{firstGap: m, lastGap: m}
		t.gaps++
	} else if f.cuts(p) {
		t.outside++
	}
	t.buckets[len(t.buckets)-1].merge(b)
}

// Series returns the outline in no more than the given number of buckets. It always
// has the first point, the last, the lowest and the highest.
func (t *Trace) Series(name string, limit int) Series {
	s := Series{Name: name, Count: t.n, Gaps: t.gaps, Outside: t.outside}
	if t.n == 0 {
		return s
	}
	buckets := slices.Clone(t.buckets)
	for len(buckets) > max(limit, 1) {
		buckets = halve(buckets)
	}
	s.Points = append(make([]Point, 0, 2*len(buckets)+2), t.first)
	done := 1
	for _, b := range buckets {
		marks := [...]mark{b.low, b.high, b.firstGap, b.lastGap}
		slices.SortFunc(marks[:], func(a, b mark) int { return a.index - b.index })
		for _, m := range marks {
			if m.index > done {
				s.Points, done = append(s.Points, m.Point), m.index
			}
		}
	}
	if done < t.n {
		s.Points = append(s.Points, t.last)
	}
	return s
}

// A Smoother is an exponential moving average, without the bias towards zero of its
// first values.
type Smoother struct{ mean, weight float64 }

// Add fades what came before by decay, and returns the new average. A value that is
// not finite passes through, and leaves the average as it was.
func (s *Smoother) Add(v, decay float64) float64 {
	if !finite(v) {
		return v
	}
	s.weight = s.weight*decay + 1 - decay
	share := (1 - decay) / s.weight
	s.mean = max(-math.MaxFloat64, min(s.mean*(1-share)+v*share, math.MaxFloat64))
	return s.mean
}
