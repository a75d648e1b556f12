package data

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Times returns a column of dates. A missing one is the zero time, and one that names no
// zone is in UTC. Text that starts with the year, as in 2024-01-31 or 2024-01-31T09:30:00Z,
// is a date by itself. Other text panics with its line; see [Table.ParseTimes].
func (t *Table) Times(column string) []time.Time {
	v := t.column("Times", column)
	return lend("Times", v, func() []time.Time { return cells(t, "Times", parsed(v), timeOf) })
}

func timeOf(v *view, row int) (time.Time, error) {
	if v.Kind() == column.Time || v.Missing(row) {
		return v.Time(row), nil
	}
	when, _, ok := column.ParseTime(v.Text(row))
	if !ok && v.Text(row) != "" {
		return when, v.Error(row, "is not a date like 2024-01-31; give its layout to ParseTimes")
	}
	return when, nil
}

// ParseTimes returns the table with a column read as dates, by a layout of package time.
//
//	table = table.ParseTimes("day", "02/01/2006") // 31/01/2024
func (t *Table) ParseTimes(column, layout string) *Table {
	v := t.column("ParseTimes", column)
	return t.with(v.Name, parseTimes(v, layout))
}

func parseTimes(v *view, layout string) *column.Column {
	zoned := strings.Contains(layout, "Z07") || strings.Contains(layout, "-07") || strings.Contains(layout, "MST")
	var b column.Builder
	for row := range v.N {
		if column.Poll(row); v.Missing(row) || v.Text(row) == "" {
			b.Missing()
			continue
		}
		when, err := time.ParseInLocation(layout, v.Text(row), time.UTC)
		if err != nil {
			fail("ParseTimes", tensor.ErrDType, "%v", v.Error(row, "does not fit the layout "+layout+", which must spell 2 January 2006, 15:04:05"))
		}
		b.Time(when, zoned)
	}
	return b.Column()
}

// warnOfTextDates keeps dates such as 31/01/2024 from being sorted by their days in silence.
func warnOfTextDates(op string, v *view) {
	for row := 0; v.Kind() == column.Text && row < v.N; row++ {
		if !v.Missing(row) {
			if dayFirst().MatchString(v.Text(row)) {
				task.Warn(fmt.Sprintf("%s sorts column %q as text, though %.40q looks like a date; call ParseTimes first", op, v.Name, v.Text(row)))
			}
			return
		}
	}
}

var dayFirst = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d\d?[./ -](\d\d?|\pL+)[./ -]\d\d(\d\d)?\b`) })
