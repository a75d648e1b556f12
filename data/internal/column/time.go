package column

import (
	"strings"
	"time"
)

// ParseTime reads a date that starts with its year, as ISO 8601 has it or with slashes, and
// the time of day and the zone that may follow. No other order is certain.
func ParseTime(s string) (t time.Time, zoned, ok bool) {
	if len(s) < 10 || s[4] != '-' && s[4] != '/' {
		return t, false, false
	}
	layouts := &dashed
	if s[4] == '/' {
		layouts = &slashed
	}
	clock, zone := s[10:], ""
	if at := strings.IndexAny(clock, "Z+-"); at >= 0 {
		clock, zone = clock[:at], clock[at:]
	}
	layout := layouts[min(len(clock)/6, 1)+min(len(clock)/9, 1)] // Parse takes fractions of seconds unasked
	if strings.HasPrefix(clock, "T") {
		s = s[:10] + " " + s[11:]
	}
	if zone != "" {
		layout += [...]string{1: "Z07", 3: "Z07", 5: "Z0700", 6: "Z07:00"}[min(len(zone), 6)]
	}
	t, err := time.ParseInLocation(layout, s, time.UTC)
	return t, zone != "", err == nil
}

var (
	dashed  = [...]string{"2006-01-02", "2006-01-02 15:04", "2006-01-02 15:04:05"}
	slashed = [...]string{"2006/01/02", "2006/01/02 15:04", "2006/01/02 15:04:05"}
)

// findTimes returns nil unless every cell is a date or missing, and either all or none
// name a zone.
func findTimes(n int, cells Source) *Values {
	var b Builder
	for row := range n {
		Poll(row)
		s := cells.Text(row)
		if s == "" || cells.Missing(row) {
			b.Missing()
			continue
		}
		t, zoned, ok := ParseTime(s)
		if !ok || b.v.Kind == Time && zoned != (b.v.Zone != nil) {
			return nil
		}
		b.Time(t, zoned)
	}
	if b.v.Kind != Time {
		return nil
	}
	return b.Column().Values()
}

// WithDates returns a column of texts as one of dates if they all are, and else as it is.
func (c *Column) WithDates() *Column {
	if c.kind != Text {
		return c
	}
	texts := words{&View{Column: c, N: c.n}}
	times := findTimes(c.n, texts)
	if times == nil {
		return c
	}
	dated := New(c.n, *times)
	dated.source = texts
	return dated
}

// words keeps the spelling of dates.
type words struct{ *View }

func (words) Line(int) int { return 0 }

// SetTime sets one of the Ints and its Nanos.
func (v *Values) SetTime(row int, t time.Time) {
	if v.Ints[row] = t.Unix(); t.Nanosecond() != 0 {
		v.Nanos = lengthen(v.Nanos, len(v.Ints))
		v.Nanos[row] = int32(t.Nanosecond())
	}
}

// Time returns a cell of a column of kind Time, or the zero time if it is missing.
func (w *View) Time(i int) time.Time {
	v := w.Values()
	if w.Missing(i) {
		return time.Time{}
	}
	return v.time(w.row(i))
}

func (v *Values) time(row int) time.Time {
	t := time.Unix(v.Ints[row], v.nanos(row))
	if v.Zone == nil {
		return t.UTC()
	}
	return t.In(v.Zone)
}

func (v *Values) nanos(row int) int64 {
	if v.Nanos == nil {
		return 0
	}
	return int64(v.Nanos[row])
}

func (v *Values) formatTime(row int) string {
	layout := "2006-01-02 15:04:05.999999999"
	if v.Days {
		layout = time.DateOnly
	} else if v.Zone != nil {
		layout += "Z07:00"
	}
	return v.time(row).Format(layout)
}
