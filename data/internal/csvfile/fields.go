package csvfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/task"
)

// fields is a text cut into fields. encoding/csv does not serve: it either refuses a
// quote inside a field (5" disk) or lets an unclosed one swallow the rest of the file
// in silence, and it cannot trim spaces between tabs.
type fields struct {
	text      string
	separator byte
	literal   bool // quotes are ordinary characters
	above     int  // the lines that came before text
	// bounds holds where each field starts. It ends one byte before the next of its record.
	bounds []uint32
	blanks []uint32 // where each empty row ends
	room   int      // for how many records to make room
}

// A record is one row of the file.
type record struct {
	first      uint32 // its index in bounds
	width      int32
	afterBlank bool // an empty row is right above it
}

// noSeparator keeps each line whole.
const noSeparator = '\n'

// reserve makes room at once, since growing would need room for two copies.
func (f *fields) reserve() {
	if f.room = strings.Count(f.text, "\n") + 1; f.separator != ' ' {
		f.bounds = make([]uint32, 0, min(len(f.text), strings.Count(f.text, string(f.separator))+f.room)+1)
	}
}

// split returns the records that start in the first n bytes, without the empty ones.
func (f *fields) split(n int) ([]record, error) {
	records, err := f.cut(n)
	if err != nil && f.separator == '\t' { // many tab-separated files know no quoting
		f.literal, f.bounds, f.blanks = true, f.bounds[:0], nil
		return f.cut(n)
	}
	return records, err
}

func (f *fields) cut(n int) ([]record, error) {
	records := make([]record, 0, f.room)
	text, afterBlank := f.text, false
	for at, rows := 0, 0; at < min(n, len(text)); rows++ {
		if rows%1024 == 0 {
			task.Current().Poll()
		}
		r := record{first: uint32(len(f.bounds)), afterBlank: afterBlank}
		for more := true; more; r.width++ {
			f.bounds = append(f.bounds, uint32(at))
			end, err := f.fieldEnd(at)
			if err == nil && r.width == column.MaxColumns {
				err = fmt.Errorf("line %d has more than %d fields", f.line(r), column.MaxColumns)
			}
			if err != nil {
				return records, err
			}
			at, more = end+1, end < len(text) && text[end] != '\n'
		}
		// pandas writes the missing value of a single column as "".
		line := text[f.bounds[r.first] : at-1]
		empty := (line == "" || line[0] < '0' || line[0] > '9') && f.filled(r) == 0 && line != `""`
		if empty {
			f.blanks = append(f.blanks, uint32(at-1))
		}
		if afterBlank = empty || strings.HasPrefix(line, "```") && r.width == 1; afterBlank {
			f.bounds = f.bounds[:r.first]
		} else {
			records = append(records, r)
		}
	}
	return records, nil
}

// fieldEnd returns the offset of the separator or line end after the field at start.
func (f *fields) fieldEnd(start int) (int, error) {
	text, sep, at := f.text, f.separator, start
	skipSpace := func() {
		for at < len(text) && (text[at] == ' ' || text[at] == '\t' && sep != '\t') {
			at++
		}
	}
	skipSpace()
	quoted := !f.literal && at < len(text) && text[at] == '"'
	if quoted {
		for at < len(text) && text[at] == '"' { // a doubled quote goes round again
			n := strings.IndexByte(text[at+1:], '"')
			if n < 0 {
				return 0, fmt.Errorf("line %d opens a quote that is never closed", f.lineAt(start))
			}
			at += n + 2
		}
	} else {
		for at < len(text) && text[at] != sep && text[at] != '\n' && (sep != ' ' || text[at] != '\t') {
			at++
		}
	}
	end := at
	skipSpace()
	switch {
	case at == len(text) || text[at] == '\n' || text[at] == sep:
		return at, nil
	case sep == ' ' && at > end:
		return at - 1, nil
	}
	return 0, fmt.Errorf(`line %d has a quoted field with text after its closing quote; a quote inside quotes is written ""`, f.lineAt(start))
}

// field returns the text of a field, or "" past the end of the record.
func (f *fields) field(r record, i int) string {
	if i >= int(r.width) {
		return ""
	}
	at := int(r.first) + i
	start, end := int(f.bounds[at]), 0
	if i+1 < int(r.width) {
		end = max(int(f.bounds[at+1])-1, start) // the cells of an empty row all start at its end
	} else {
		end, _ = f.fieldEnd(start) // it has been cut before
	}
	s := f.text[start:end]
	if s == "" || s[0] > '"' && s[0] < 0x80 && s[len(s)-1] > ' ' && s[len(s)-1] < 0x80 {
		return s
	}
	if q := strings.Trim(s, " \t"); len(q) >= 2 && q[0] == '"' && !f.literal {
		if s = strings.ReplaceAll(q[1:len(q)-1], `""`, `"`); strings.HasPrefix(s, "'") && isFormula(s) {
			s = s[1:]
		}
	}
	return strings.TrimSpace(strings.TrimRight(s, "\x00"))
}

// filled returns the width of a record without its trailing empty fields.
func (f *fields) filled(r record) int {
	n := int(r.width)
	for n > 0 && f.field(r, n-1) == "" {
		n--
	}
	return n
}

func (f *fields) line(r record) int { return f.lineAt(int(f.bounds[r.first])) }

func (f *fields) lineAt(offset int) int { return 1 + f.above + strings.Count(f.text[:offset], "\n") }

// sampleBytes is how much of a file decides its separator.
const sampleBytes = 256 << 10

// findSeparator returns the separator that gives the most rows one width above 1.
func (f *fields) findSeparator(decimal byte) (byte, error) {
	text := f.text
	best, most, numeric := byte(','), 0, false
	// A tie goes to a separator that leaves any number. The comma comes last, and so
	// loses a further tie, because it also occurs within numbers.
	for _, sep := range []byte("\t;|,") {
		f := fields{text: text, separator: sep}
		records, _ := f.split(sampleBytes) // a wrong separator trips over quotes, and scores low
		width, count := commonWidth(records)
		if width < 2 || count < most {
			continue
		}
		some := slices.ContainsFunc(records[len(records)/2:], func(r record) bool { return f.numbers(r) > 0 })
		if count > most || some && !numeric {
			best, most, numeric = sep, count, some
		}
	}
	if best != ',' {
		return best, nil
	}
	if decimal != '.' {
		if single, err := isDecimalCommaColumn(text, f.above, decimal); single || err != nil {
			return noSeparator, err
		}
	}
	if isSpaced(text, most) {
		return ' ', nil
	}
	return ',', nil
}

// commonWidth returns the width that most records have. In a tie, the earliest record
// of several fields decides, since it is likely to be the header.
func commonWidth(records []record) (width, count int) {
	counts := map[int32]int{}
	for _, r := range records {
		counts[r.width]++
	}
	for _, r := range records {
		if n := counts[r.width]; n > count || n == count && width == 1 {
			width, count = int(r.width), n
		}
	}
	// A short table can have fewer rows than there are titles above it.
	if n := len(records); n > 1 {
		last := records[n-1].width
		first := slices.IndexFunc(records, func(r record) bool { return r.width == last })
		if int(last) > width && counts[last] > 1 && first+counts[last] == n && first <= 20 && (width == 1 || records[first].afterBlank) {
			return int(last), counts[last]
		}
	}
	return width, count
}

// isDecimalCommaColumn recognises one name above numbers such as 1,5.
func isDecimalCommaColumn(text string, above int, decimal byte) (bool, error) {
	f := fields{text: text, above: above, separator: noSeparator}
	records, err := f.split(sampleBytes)
	if err != nil || len(records) < 2 || strings.Contains(f.field(records[0], 0), ",") && decimal != ',' {
		return false, nil //nolint:nilerr // a quote that needs a separator rules the case out
	}
	commas := 0
	for _, r := range records[1:] {
		s := f.field(r, 0)
		if _, kind := parseNumber(s, ','); kind == Text && !isMissing(s) {
			return false, nil
		}
		if strings.Contains(s, ",") && !strings.HasPrefix(f.text[f.bounds[r.first]:], `"`) {
			commas++
		}
	}
	if commas == len(records)-1 && decimal == 0 {
		return false, fmt.Errorf("line %d: %.40q could be one number with a decimal comma, or two columns below a title; "+
			"pass data.Decimal(',') or data.Separator(',')", f.line(records[1]), f.field(records[1], 0))
	}
	return commas > 0, nil
}

// isSpaced recognises numbers in columns that spaces set apart, as numpy.savetxt
// writes them. There must be more such rows than the best other separator found.
func isSpaced(text string, rival int) bool {
	f := fields{text: text, separator: ' '}
	records, _ := f.split(sampleBytes)
	width, count := commonWidth(records)
	if width < 2 || count <= rival {
		return false
	}
	last := records[len(records)-1]
	return f.numbers(last) >= 2 && 2*f.numbers(last) > int(last.width)
}

// numbers counts the fields of a record that are numbers.
func (f *fields) numbers(r record) (n int) {
	for i := range int(r.width) {
		if looksNumeric(f.field(r, i)) {
			n++
		}
	}
	return n
}
