// Package column stores the cells of a table, one typed column at a time, and compares
// them. It is not public API.
//
// A column from a text file keeps its cells as they were written, and parses them all
// when it is first used as numbers or dates. Other columns are typed from the start.
package column

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gradbook/gradbook/internal/task"
)

// Limits on a table.
const (
	MaxRows    = math.MaxInt32
	MaxColumns = 1 << 20
)

// A Table is what a file holds.
type Table struct {
	Rows    int
	Names   []string
	Columns []*Column
	Notes   []string // what was assumed or left out
}

// A Kind is what a column holds, missing values aside. Up to Float, each includes those
// before it.
type Kind uint8

// The kinds.
const (
	Empty Kind = iota
	Bool
	Integer
	Float
	Time
	Text
)

func (k Kind) String() string { return [...]string{"empty", "bool", "int", "float", "date", "text"}[k] }

// Values are the typed cells of a column.
type Values struct {
	Kind   Kind
	Ints   []int64   // Bool and Integer; for Time, the seconds since 1970
	Absent []bool    // which of Ints are missing; nil if none is
	Floats []float64 // NaN is missing
	Single bool      // the Floats came from float32

	Nanos []int32        // nil if all are 0
	Zone  *time.Location // nil for times that name none, which count as UTC
	Days  bool           // the times are whole days

	Words []string // in any order, and perhaps with repeats
	Codes []int32  // each row's index in Words, or -1 if it is missing

	rounded bool // some of the Floats have fewer digits than were written
}

// A Source is a column of cells as they were written.
type Source interface {
	Text(row int) string
	Missing(row int) bool
	Float(row int) (float64, error)
	Int(row int) (int64, error)
	Line(row int) int // 0 if it has none
}

// A Column never changes, but for its caches. Those are not behind a sync.Once, because an
// interrupt may end the goroutine that fills one.
type Column struct {
	n          int
	kind       Kind // Text stands for Time too, until the cells are parsed
	source     Source
	values     atomic.Pointer[Values]
	categories atomic.Pointer[categories]
}

// New returns a column of n typed cells.
func New(n int, v Values) *Column {
	c := &Column{n: n, kind: v.Kind}
	c.values.Store(&v)
	return c
}

// Written returns a column of n cells that are not yet parsed.
func Written(n int, kind Kind, source Source) *Column {
	return &Column{n: n, kind: kind, source: source}
}

// Len returns the number of cells.
func (c *Column) Len() int { return c.n }

// Kind returns what the column holds.
func (c *Column) Kind() Kind {
	if c.kind == Text {
		return c.Values().Kind
	}
	return c.kind
}

// Values returns the typed cells. Text that a Source holds is not among them.
func (c *Column) Values() *Values {
	v := c.values.Load()
	if v == nil {
		v = c.parse()
		c.values.Store(v)
	}
	return v
}

const exactLimit = 1 << 53 // a float64 holds every integer below it

func (c *Column) parse() *Values {
	v := &Values{Kind: c.kind}
	switch c.kind {
	case Text:
		if times := findTimes(c.n, c.source); times != nil {
			return times
		}
	case Float:
		v.Floats = make([]float64, c.n)
		for row := range v.Floats {
			Poll(row)
			x, _ := c.source.Float(row) // no cell of a numeric column fails
			v.Floats[row], v.rounded = x, v.rounded || math.Abs(x) >= exactLimit && !strings.ContainsAny(c.source.Text(row), "eEiI")
		}
	case Bool, Integer:
		v.Ints = make([]int64, c.n)
		for row := range v.Ints {
			Poll(row)
			switch x, _ := c.source.Float(row); {
			case math.IsNaN(x):
				v.SetAbsent(row)
			case math.Abs(x) < exactLimit:
				v.Ints[row] = int64(x)
			default:
				v.Ints[row], _ = c.source.Int(row)
			}
		}
	}
	return v
}

// SetAbsent marks one of the Ints as missing.
func (v *Values) SetAbsent(row int) {
	if v.Absent == nil {
		v.Absent = make([]bool, len(v.Ints))
	}
	v.Absent[row] = true
}

// Poll lets an interrupt end a loop over rows.
func Poll(row int) {
	if row%1024 == 0 {
		task.Current().Poll()
	}
}

// A View is some rows of a column, under a name.
type View struct {
	*Column
	Name string
	Rows []int32 // the column's row for each of the view's, or -1 for a missing cell; nil for the first N
	N    int
}

func (w *View) row(i int) int {
	if w.Rows == nil {
		return i
	}
	return int(w.Rows[i])
}

// Missing reports whether a cell holds no value.
func (w *View) Missing(i int) bool { return w.missing(w.row(i)) }

func (c *Column) missing(row int) bool {
	v := c.values.Load()
	switch {
	case row < 0 || c.kind == Empty:
		return true
	case v == nil || v.Kind == Text && c.source != nil:
		return c.source.Missing(row)
	case v.Kind == Text:
		return v.Codes[row] < 0
	case v.Kind == Float:
		return math.IsNaN(v.Floats[row])
	}
	return v.Absent != nil && v.Absent[row]
}

// Text returns a cell as it was written, if it was. Otherwise a missing one is "".
func (w *View) Text(i int) string { return w.text(w.row(i)) }

func (c *Column) text(row int) string {
	if c.source != nil && row >= 0 {
		return c.source.Text(row)
	}
	return c.spell(row)
}

// Plain returns a cell in a spelling that any program reads, and "" if it is a missing
// number or date.
func (w *View) Plain(i int) string {
	text, kind := w.Text(i), w.Kind()
	switch {
	case kind == Text:
		return text
	case w.Missing(i):
		return ""
	case kind == Time:
		return text
	case w.source != nil:
		// This keeps the zeros of 007, but not a point that stood between thousands.
		x, ok := textAsFloat(text)
		if y, _ := w.Float(i); ok && x == y {
			return text
		}
		text = w.spell(w.row(i))
	}
	if kind == Float && !strings.ContainsAny(text, ".eI") {
		text += ".0"
	}
	return strings.TrimPrefix(text, "+")
}

// IsIdentifier reports whether a column of numbers would lose what was written in it if it
// were stored as numbers: the zeros of a postcode, or the digits of a long key.
func (w *View) IsIdentifier() bool {
	if w.source == nil || w.kind != Integer {
		return w.Values().rounded
	}
	for i := range w.N {
		Poll(i)
		if text := w.Text(i); len(text) > 1 && text[0] == '0' {
			return true
		}
	}
	return false
}

func (c *Column) spell(row int) string {
	v := c.Values()
	if c.missing(row) {
		return ""
	}
	switch v.Kind {
	case Bool:
		return strconv.FormatBool(v.Ints[row] != 0)
	case Integer:
		return strconv.FormatInt(v.Ints[row], 10)
	case Float:
		return formatFloat(v.Floats[row], v.Single)
	case Time:
		return v.formatTime(row)
	}
	return v.Words[v.Codes[row]]
}

func formatFloat(x float64, single bool) string {
	format, bits := byte('f'), 64
	if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e16) {
		format = 'e'
	}
	if single {
		bits = 32
	}
	return strconv.FormatFloat(x, format, -1, bits)
}

// Float returns a cell as a number, or NaN if it is missing. Like Int, it parses just
// that cell unless Values has been called.
func (w *View) Float(i int) (float64, error) {
	row, v := w.row(i), w.values.Load()
	switch {
	case row < 0 || w.kind == Empty:
		return math.NaN(), nil
	case v == nil:
	case v.Kind == Float:
		return v.Floats[row], nil
	case v.Absent != nil && v.Absent[row]:
		return math.NaN(), nil
	case v.Kind < Float:
		return float64(v.Ints[row]), nil
	}
	if w.kind >= Time && w.Kind() == Time {
		return 0, w.Error(i, "is a date, not a number; use Times, or leave the column out with Drop")
	}
	if w.source != nil {
		return w.source.Float(row)
	}
	x, ok := textAsFloat(w.text(row))
	if !ok {
		return 0, w.Error(i, notANumber)
	}
	return x, nil
}

const notANumber = "is not a number; use Categories for a column of labels"

func textAsFloat(s string) (float64, bool) {
	if s = strings.TrimSpace(s); s == "" {
		return math.NaN(), true
	}
	x, err := strconv.ParseFloat(s, 64)
	return x, err == nil && !strings.ContainsAny(s, "xX_") // Go's own spellings
}

// Int returns a cell as an integer, exactly.
func (w *View) Int(i int) (int64, error) {
	x, err := w.Float(i)
	switch row, v := w.row(i), w.values.Load(); {
	case err != nil:
		return 0, err
	case math.IsNaN(x):
		return 0, w.Error(i, "is missing, which an integer cannot be; use DropMissing, or read the column as floats")
	case math.Abs(x) < exactLimit && x == math.Trunc(x):
		return int64(x), nil
	case w.source != nil:
		return w.source.Int(row)
	case v.Kind == Integer:
		return v.Ints[row], nil
	case v.Kind == Float && isInt64(x):
		return int64(x), nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(w.Text(i)), 10, 64)
	if err != nil {
		return 0, w.Error(i, "is not a whole number of 64 bits")
	}
	return n, nil
}

// Error returns an error that gives a cell, its place and then the problem.
func (w *View) Error(i int, problem string) error {
	place := fmt.Sprint("row ", i)
	if row := w.row(i); w.source != nil && row >= 0 && w.source.Line(row) > 0 {
		place = fmt.Sprint("line ", w.source.Line(row))
	}
	return fmt.Errorf("%s, column %q: %.60q %s", place, w.Name, w.Text(i), problem)
}
