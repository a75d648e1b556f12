package chart

import (
	"math"
	"time"

	"gonum.org/v1/plot"
)

// Seconds returns the place of a time on an axis of dates.
func Seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// Date undoes Seconds, to a microsecond.
func Date(seconds float64) time.Time { return time.UnixMicro(int64(math.Round(seconds * 1e6))) }

const (
	day  = 86400.0
	year = 365.2425 * day
	// lastDate bounds, in seconds, the dates that get a calendar.
	lastDate = 1e5 * year
)

func (s *scale) date(v float64) time.Time { return Date(v).In(s.zone) }

// dateText writes a time as exactly as it needs.
func (s *scale) dateText(v float64) string {
	t := s.date(v)
	if h, m, sec := t.Clock(); h+m+sec+t.Nanosecond() == 0 {
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02 15:04:05.999")
}

// A dateStep is the distance between ticks, in one of its first three units.
type dateStep struct {
	months, days, seconds int
	layout                string
}

var dateSteps = []dateStep{
	{0, 0, 1, time.TimeOnly}, {0, 0, 2, time.TimeOnly}, {0, 0, 5, time.TimeOnly}, {0, 0, 10, time.TimeOnly}, {0, 0, 30, time.TimeOnly},
	{0, 0, 60, "15:04"}, {0, 0, 120, "15:04"}, {0, 0, 300, "15:04"}, {0, 0, 600, "15:04"}, {0, 0, 1800, "15:04"},
	{0, 0, 3600, "15:04"}, {0, 0, 2 * 3600, "15:04"}, {0, 0, 3 * 3600, "15:04"}, {0, 0, 6 * 3600, "15:04"}, {0, 0, 12 * 3600, "15:04"},
	{0, 1, 0, "Jan 2"}, {0, 2, 0, "Jan 2"}, {0, 4, 0, "Jan 2"}, {0, 7, 0, "Jan 2"}, {0, 14, 0, "Jan 2"},
	{1, 0, 0, "Jan 2006"}, {2, 0, 0, "Jan 2006"}, {3, 0, 0, "Jan 2006"}, {6, 0, 0, "Jan 2006"},
}

func (d dateStep) length() float64 {
	return float64(d.months)*year/12 + float64(d.days)*day + float64(d.seconds)
}

// dateTicks returns about n round dates. The first, and each that starts another day or
// year than its label tells, says which.
func (s *scale) dateTicks(n int) (ticks []plot.Tick) {
	least := (s.hi - s.lo) / float64(n+1)
	step := dateStep{months: 12 * int(roundUp(max(1, least/year))), layout: "2006"}
	for _, d := range dateSteps {
		if d.length() >= least {
			step = d
			break
		}
	}
	start := s.date(s.lo)
	months, days, seconds := start.Year()*12+int(start.Month())-1, start.Day(), 0
	if step.months > 0 {
		months, days = months-months%step.months, 1
	} else if h, m, sec := start.Clock(); step.seconds > 0 {
		seconds = (3600*h + 60*m + sec) / step.seconds * step.seconds
	}
	var last time.Time
	for i := range n + 5 {
		t := time.Date(0, time.Month(1+months+i*step.months), days+i*step.days, 0, 0, seconds+i*step.seconds, 0, s.zone)
		u := s.unit(Seconds(t))
		if u < 0 || u > 1 || ticks != nil && !t.After(last) { // a change of the clocks skips an hour
			continue
		}
		label := t.Format(step.layout)
		switch {
		case step.seconds > 0 && (ticks == nil || t.Day() != last.Day()):
			label += t.Format("\nJan 2, 2006")
		case step.days > 0 && (ticks == nil || t.Year() != last.Year()):
			label += t.Format("\n2006")
		}
		ticks, last = append(ticks, plot.Tick{Value: u, Label: label}), t
	}
	return ticks
}
