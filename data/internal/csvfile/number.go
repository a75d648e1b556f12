package csvfile

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/data/internal/column"
)

// A Kind is what a column holds. Each of those here includes the ones before it.
type Kind = column.Kind

// The kinds. Dates are text to this package.
const (
	Bool    = column.Bool
	Integer = column.Integer
	Float   = column.Float
	Text    = column.Text
)

func isMissing(s string) bool {
	if s != "" && s[0] >= '0' && s[0] <= '9' || len(s) > 4 {
		return false
	}
	switch strings.ToLower(s) {
	case "", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>", `\n`:
		return true
	}
	return false
}

func (t *Table) isMissing(s string) bool { return isMissing(s) || slices.Contains(t.missing, s) }

// Missing reports whether a cell holds no value.
func (t *Table) Missing(row, column int) bool { return t.isMissing(t.Text(row, column)) }

func looksNumeric(s string) bool {
	if _, kind := parseNumber(s, '.'); kind != Text {
		return true
	}
	_, kind := parseNumber(s, ',')
	return kind != Text
}

// parseNumber reads a number with the given decimal mark. Its kind is Text if s is none.
func parseNumber(s string, decimal byte) (float64, Kind) {
	if n, ok := smallInteger(s); ok {
		return float64(n), Integer
	}
	if strings.EqualFold(s, "true") {
		return 1, Bool
	}
	if strings.EqualFold(s, "false") {
		return 0, Bool
	}
	s = plain(s, decimal)
	v, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return 0, Text
	}
	if v == math.Trunc(v) && !strings.Contains(s, ".") {
		if _, err := strconv.ParseInt(s, 10, 64); err == nil {
			return v, Integer
		}
	}
	return v, Float
}

func smallInteger(s string) (n int64, ok bool) {
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, s != "" && len(s) <= 15
}

// plain respells a number for strconv, or returns "" if s cannot be one. Marks between
// thousands are dropped only where they stand between groups of three digits.
func plain(s string, decimal byte) string {
	simple := decimal == '.'
	for _, c := range []byte(s) {
		if c == 'x' || c == 'X' || c == '_' { // Go's own spellings
			return ""
		}
		simple = simple && c < 0x80 && c != ',' && c != ' ' && c != '\''
	}
	if simple {
		return s
	}
	s = strings.ReplaceAll(s, "\u2212", "-")
	whole, fraction, hasFraction := strings.Cut(s, string(decimal))
	for _, mark := range [...]string{",", ".", " ", "\u00a0", "\u202f", "'", "\u2019"} {
		if !strings.Contains(whole, mark) {
			continue
		}
		groups := strings.Split(whole, mark)
		lead := strings.TrimLeft(groups[0], "+-")
		if _, ok := smallInteger(lead); !ok || len(lead) > 3 || lead[0] == '0' {
			return ""
		}
		for _, g := range groups[1:] {
			if _, ok := smallInteger(g); !ok || len(g) != 3 {
				return ""
			}
		}
		whole = strings.Join(groups, "")
	}
	if hasFraction {
		return whole + "." + fraction
	}
	return whole
}

// A reading is what a column's cells say for each of the two decimal marks.
type reading struct {
	kind  [2]Kind // with a point, and with a comma
	only  [2]int  // the cells that are numbers with that mark alone
	twoBy byte    // the mark in a cell such as 1,234, whose value depends on the choice
}

func (r *reading) add(s string) {
	point, kind := parseNumber(s, '.')
	comma, other := point, kind
	// Once the point is proven, a cell that it reads needs no second look.
	if (kind == Text || r.only[0] == 0) && (strings.IndexByte(s, '.') >= 0 || strings.IndexByte(s, ',') >= 0) {
		comma, other = parseNumber(s, ',')
	}
	r.kind = [2]Kind{max(r.kind[0], kind), max(r.kind[1], other)}
	switch {
	case kind != Text && other == Text:
		r.only[0]++
	case kind == Text && other != Text:
		r.only[1]++
	case point != comma && strings.Contains(s, ","):
		r.twoBy = ','
	case point != comma && r.twoBy == 0:
		r.twoBy = '.'
	}
}

// findKinds sets each column's kind and decimal mark. A column's own cells decide the
// mark, then the other columns, then the habits of the separator.
func (t *Table) findKinds(decimal byte) {
	readings := make([]reading, len(t.Columns))
	for row := range t.Len() {
		column.Poll(row)
		for i := range readings {
			if s := t.Text(row, i); !t.isMissing(s) {
				readings[i].add(s)
			}
		}
	}
	var points, commas bool
	for _, r := range readings {
		points = points || r.kind[0] != Text && r.only[0] > 0
		commas = commas || r.kind[1] != Text && r.only[1] > 0
	}
	for i, r := range readings {
		c := &t.Columns[i]
		c.decimal = '.'
		switch {
		case decimal != 0:
			c.decimal = decimal
		case r.only[1] > r.only[0]:
			c.decimal = ','
		case r.only[0] > 0, r.twoBy == 0, points && !commas, r.twoBy == '.' && t.separator == ',':
		case commas && !points:
			c.decimal = ','
		case r.twoBy == '.' && !commas:
			if t.separator == ';' {
				t.note("in column %q a point was read as the decimal mark; data.Decimal(',') makes it a mark between thousands", c.Name)
			}
		default:
			c.ambiguous = true
		}
		if c.Kind = r.kind[strings.IndexByte(".,", c.decimal)]; c.ambiguous {
			c.Kind = Text
		}
	}
}

// Float returns a cell as a number, or NaN if it is missing.
func (t *Table) Float(row, column int) (float64, error) {
	s, c := t.Text(row, column), &t.Columns[column]
	if t.isMissing(s) {
		return math.NaN(), nil
	}
	v, kind := parseNumber(s, c.decimal)
	if kind == Text {
		return 0, t.cellError(row, column, "is not a number; use Categories for a column of labels, or data.Missing if it marks a missing value")
	}
	if c.ambiguous {
		if other, _ := parseNumber(s, ','); other != v {
			return 0, t.cellError(row, column, fmt.Sprintf("could be %v or %v; pass data.Decimal('.') or data.Decimal(',') to ReadCSV", v, other))
		}
	}
	return v, nil
}

// Int returns a cell as an integer, exactly.
func (t *Table) Int(row, column int) (int64, error) {
	v, err := t.Float(row, column)
	if err != nil {
		return 0, err
	}
	if math.Abs(v) < 1<<53 && v == math.Trunc(v) {
		return int64(v), nil
	}
	whole, fraction, _ := strings.Cut(plain(t.Text(row, column), t.Columns[column].decimal), ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || strings.Trim(fraction, "0") != "" {
		return 0, t.cellError(row, column, "is not a whole number of 64 bits")
	}
	return n, nil
}

// cellError returns an error that gives a cell, its line and its column, and then the problem.
func (t *Table) cellError(row, column int, problem string) error {
	return fmt.Errorf("line %d, column %q: %.60q %s", t.Line(row), t.Columns[column].Name, t.Text(row, column), problem)
}
