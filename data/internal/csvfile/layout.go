package csvfile

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/data/internal/column"
)

// sampleRows is how many rows decide the layout. Titles must end within half as many.
const sampleRows = 400

// A layout is what the first rows say about the table.
type layout struct {
	*Table
	width   int    // without the empty columns at the right
	numeric []bool // the columns that hold mostly numbers
}

// findTable names the columns, and leaves only the data in t.rows. It returns the offsets
// between which the data lies.
func (t *Table) findTable(mode HeaderMode) (from, to int, err error) {
	l := t.survey()
	start, named := l.firstRow(mode), mode == Header
	labelled := mode != NoHeader && l.hasShortHeader(start, mode)
	if labelled {
		start, named = start-1, true
	} else if mode == GuessHeader {
		if named, err = l.isHeader(start); err != nil {
			return 0, 0, err
		}
	}
	first := t.rows[start]
	if start > 0 {
		// A header of the wrong width must not pass for a title.
		if above := t.rows[start-1]; !named && mode != NoHeader && !first.afterBlank && l.cells(above) > 1 {
			hint := ""
			if above.width+1 == first.width {
				hint = ", or pass data.Header() if each row starts with a label"
			}
			return 0, 0, fmt.Errorf("line %d has %d fields, but line %d has %d; correct it, or leave it out with data.SkipLines%s",
				t.line(above), above.width, t.line(first), first.width, hint)
		}
	}
	if start > 0 || t.above > 0 {
		t.note("the table starts on line %d; the text above it was left out", t.line(first))
	}
	t.rows = t.rows[start:]
	all := len(t.rows)
	l.cutFootnotes()
	names := make([]string, l.width)
	if named {
		for i := range names {
			names[i] = t.field(first, i)
		}
		names[0] = strings.TrimPrefix(names[0], "# ") // as numpy.savetxt writes it
	}
	if labelled {
		names = append([]string{""}, names[:l.width-1]...)
		t.note("line %d names one column too few, so the first holds the labels of the rows, as R writes them", t.line(first))
	} else if !l.fits(first) {
		return 0, 0, l.checkWidths()
	}
	if named {
		t.rows, all = t.rows[1:], all-1
	} else if mode == GuessHeader {
		t.note("line %d looks like data, so the columns are numbered; data.Header takes it as their names", t.line(first))
	}
	if err = l.checkWidths(); err == nil && named {
		err = l.checkSecondHeader(first)
	}
	for _, name := range column.UniqueNames(names) {
		t.Columns = append(t.Columns, Column{Name: name})
	}
	l.cutTotals()
	from, to = int(t.bounds[first.first]), len(t.text)
	if n := len(t.rows); n < all {
		to = int(t.bounds[t.rows[n-1].first])
	}
	return from, to, err
}

// hasShortHeader reports whether the record above the first row names all columns but the
// first, which holds a different label in each row. R writes tables so.
func (l *layout) hasShortHeader(start int, mode HeaderMode) bool {
	if start == 0 || l.rows[start].afterBlank || int(l.rows[start-1].width) != l.width-1 || l.cells(l.rows[start-1]) != l.width-1 {
		return false
	}
	header, rows := l.rows[start-1], l.rows[start:min(len(l.rows), start+sampleRows)]
	quoted, counting, seen := l.quoted(header), len(rows) > 1, map[string]bool{}
	for i, r := range rows {
		label := l.field(r, 0)
		if seen[label] || label == "" {
			return false
		}
		seen[label], quoted = true, quoted && l.quoted(r)
		counting = counting && (label == strconv.Itoa(i+1) || label == strconv.Itoa(i))
	}
	numbers, words := l.tally(rows[0])
	switch {
	case words > 0: // the row is the header, below a title
		return false
	case quoted:
		return numbers > 0 || l.width > 2
	case l.width == 2 || l.numbers(header) > 0: // a title, or damaged data
		return false
	}
	// Without quotes, other numbers might as well be the halves of one with a decimal comma.
	return numbers > 0 && (!l.numeric[0] || counting || mode == Header)
}

func (l *layout) quoted(r record) bool { return strings.HasPrefix(l.text[l.bounds[r.first]:], `"`) }

func (t *Table) survey() *layout {
	sample := t.rows[:min(len(t.rows), sampleRows)]
	width, _ := commonWidth(sample)
	l := &layout{Table: t, width: 1}
	if len(sample) == 2 && int(sample[1].width) == width+1 && l.quoted(sample[0]) && l.quoted(sample[1]) {
		width++ // one row below a short header
	}
	for _, r := range t.rows {
		if int(r.width) == width {
			l.width = max(l.width, t.filled(r))
		}
	}
	l.numeric = make([]bool, width)
	for i := range l.numeric {
		numbers, words := 0, 0
		for _, r := range sample[len(sample)/2:] {
			switch s := t.field(r, i); {
			case int(r.width) != width || t.isMissing(s):
			case looksNumeric(s):
				numbers++
			default:
				words++
			}
		}
		l.numeric[i] = numbers > 0 && numbers >= words
	}
	return l
}

// fits reports whether a record has the table's width, trailing separators aside.
func (l *layout) fits(r record) bool {
	return int(r.width) == l.width || int(r.width) > l.width && l.filled(r) <= l.width
}

// cells counts a record's fields that are not empty.
func (l *layout) cells(r record) (n int) {
	for i := range int(r.width) {
		if l.field(r, i) != "" {
			n++
		}
	}
	return n
}

// tally counts the numbers and the words that a record has in the numeric columns.
func (l *layout) tally(r record) (numbers, words int) {
	for i, numeric := range l.numeric {
		switch s := l.field(r, i); {
		case !numeric || l.isMissing(s):
		case looksNumeric(s):
			numbers++
		default:
			words++
		}
	}
	return numbers, words
}

// firstRow returns the index of the header, or of the first data if there is none.
func (l *layout) firstRow(mode HeaderMode) int {
	rows := l.rows[:min(len(l.rows), sampleRows/2)]
	start := max(0, slices.IndexFunc(rows, l.fits))
	if mode == NoHeader {
		return start
	}
	// Spreadsheets pad their titles to the table's width, and a narrow table is as wide
	// as the "key,value" lines above it. Such lines are passed over only for a row of
	// names that follows them, and only if they do not look like data themselves.
	hasNumbers, data := slices.Contains(l.numeric, true), 0
	for i, sparse := start+1, true; i < len(rows); i++ {
		above, r := rows[i-1], rows[i]
		if numbers, words := l.tally(above); l.fits(above) && numbers > 0 && words == 0 && l.cells(above) >= min(l.width, 3) {
			data++
		}
		comment := hasNumbers && strings.HasPrefix(l.field(above, 0), "#") && l.field(above, 0) != "#"
		sparse = sparse && (!l.fits(above) || comment || l.cells(above) < min(l.cells(r), l.width-1) || l.filled(above) == 1 && l.width > 1)
		if !hasNumbers {
			sparse = sparse && l.cells(above) <= 2
		}
		numbers, words := l.tally(r)
		names := l.fits(r) && l.cells(r) >= max(l.width-1, min(l.width, 2)) && numbers == 0 && (words > 0 || !hasNumbers)
		switch {
		case names && sparse && data == 0, names && hasNumbers && r.afterBlank && 2*data < i-start && l.cells(rows[start]) <= 2:
			return i
		case l.fits(r) && r.afterBlank && sparse && data == 0 && l.cells(above) == 1 && l.cells(r) > 1:
			return i
		}
	}
	return start
}

// isHeader decides whether a row holds names.
func (l *layout) isHeader(i int) (bool, error) {
	r, below := l.rows[i], l.rows[i+1:min(len(l.rows), i+sampleRows)]
	numbers, words := l.tally(r)
	switch {
	case words > 0 && words >= numbers, numbers > 0 && l.isNumberedHeader(r, below):
		return true, nil
	case words > 0 && l.recurring(r, below, true) == 0:
		return false, fmt.Errorf("line %d mixes words and numbers above columns of numbers, so it could be names or data; "+
			"pass data.Header() or data.NoHeader()", l.line(r))
	case slices.Contains(l.numeric, true):
		return false, nil
	}
	// In a table of text alone, a name does not come again as a value.
	return 2*l.recurring(r, below, false) <= l.width, nil
}

// recurring counts the words of r that come again in their column, among the numeric
// columns or the others.
func (l *layout) recurring(r record, below []record, numeric bool) (n int) {
	for i := range l.width {
		s := l.field(r, i)
		if l.numeric[i] == numeric && s != "" && !looksNumeric(s) && slices.ContainsFunc(below, func(b record) bool { return l.field(b, i) == s }) {
			n++
		}
	}
	return n
}

// isNumberedHeader recognises columns named by rising years, and the names 0, 1, 2
// that pandas gives, when the row below is of another kind.
func (l *layout) isNumberedHeader(r record, below []record) bool {
	if len(below) == 0 {
		return false
	}
	isYear := func(v float64) bool { return v >= 1800 && v <= 2200 }
	years, counting, fractions := true, true, true
	n, previous := 0, 0
	for i, numeric := range l.numeric {
		if !numeric || i == 0 && !looksNumeric(l.field(r, 0)) {
			continue
		}
		v, err := strconv.Atoi(l.field(r, i))
		if err != nil {
			return false
		}
		under, kind := parseNumber(l.field(below[0], i), '.')
		years = years && isYear(float64(v)) && v > previous && (kind != Integer || !isYear(under))
		counting = counting && v == n
		fractions = fractions && kind != Integer
		n, previous = n+1, v
	}
	indexed := l.numeric[0] && !looksNumeric(l.field(r, 0))
	series := n == 1 && l.field(r, 0) == "" && l.field(below[0], 0) == "0" // an index, and one column called 0
	return n >= 2 && (years || counting && (fractions || indexed)) || series && counting
}

// cutFootnotes drops the lines of one text each that follow an empty row at the end.
func (l *layout) cutFootnotes() {
	for i := len(l.rows) - 1; i > 1 && l.width > 1; i-- {
		r := l.rows[i]
		s := l.field(r, 0)
		// With its separators, a short text is more likely a row whose other values are missing.
		prose := r.width == 1 || strings.Contains(s, ": ") || strings.HasPrefix(s, "*") || strings.Count(s, " ") > 2
		if l.filled(r) > 1 || !prose || looksNumeric(s) || l.isMissing(s) {
			return
		}
		if r.afterBlank && !l.rows[i-1].afterBlank {
			l.note("the text from line %d on was left out", l.line(r))
			l.rows = l.rows[:i]
			return
		}
	}
}

func (l *layout) checkWidths() error {
	for i, r := range l.rows {
		if l.fits(r) {
			continue
		}
		hint := "a value that holds the separator needs quotes"
		if int(r.width) < l.width {
			hint = "a missing value still needs its separator"
			if i == len(l.rows)-1 {
				hint = "the file may be cut short"
			}
		}
		return fmt.Errorf("line %d has %d fields, but the table has %d: %s; correct the line, or leave it out with data.SkipLines",
			l.line(r), r.width, l.width, hint)
	}
	return nil
}

// checkSecondHeader refuses a row of units, and the header of a second file or table.
func (l *layout) checkSecondHeader(header record) error {
	for i, r := range l.rows {
		repeats := l.width > 1
		for k := 0; repeats && k < l.width; k++ {
			repeats = strings.TrimPrefix(l.field(r, k), "\ufeff") == l.field(header, k)
		}
		if repeats {
			return fmt.Errorf("line %d repeats the header; leave it out with data.SkipLines(%[1]d, %[1]d)", l.line(r))
		}
		if i > 0 {
			continue
		}
		if numbers, words := l.tally(r); numbers == 0 && words > 1 {
			return fmt.Errorf("line %d has text above the numbers, like a row of units or a second header; "+
				"leave out the header that you do not want with data.SkipLines", l.line(r))
		}
	}
	return nil
}

// cutTotals drops a last row that is labelled as a total, if its numbers bear that out.
func (l *layout) cutTotals() {
	if len(l.rows) < 2 {
		return
	}
	last, labelled := l.rows[len(l.rows)-1], false
	for i := range l.width {
		label := strings.TrimPrefix(strings.ToLower(strings.TrimRight(l.field(last, i), ": ")), "grand ")
		labelled = labelled || slices.Contains([]string{"total", "totals", "sum", "summe", "gesamt", "totale", "totaal", "итого", "合计", "合計"}, label)
	}
	if !labelled {
		return
	}
	for i := range l.width {
		for _, decimal := range []byte(".,") {
			total, kind := parseNumber(l.field(last, i), decimal)
			if kind == Text || total == 0 {
				continue
			}
			sum := 0.0
			for _, r := range l.rows[:len(l.rows)-1] {
				if v, kind := parseNumber(l.field(r, i), decimal); kind != Text && !math.IsNaN(v) {
					sum += v
				}
			}
			if math.Abs(sum-total) <= 1e-3*math.Abs(total) {
				l.note("line %d holds the totals, and was left out", l.line(last))
				l.rows = l.rows[:len(l.rows)-1]
				return
			}
		}
	}
	l.note("line %d is labelled as a total but is not the sum of the rows above, so it was kept", l.line(last))
}
