package csvfile

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// isJSON recognises objects even if they are cut short, and arrays if they are whole.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return false
	}
	line, _, _ := strings.Cut(text, "\n")
	return regexp.MustCompile(`^[\[\s]*\{\s*"`).MatchString(text) || json.Valid([]byte(line)) || json.Valid([]byte(text))
}

// blankLines empties the given lines, so that the others keep their numbers.
func blankLines(text string, ranges [][2]int) string {
	if len(ranges) == 0 {
		return text
	}
	var b strings.Builder
	b.Grow(len(text) + 1)
	n := 0
	for line := range strings.Lines(text) {
		if n++; skipped(ranges, n) {
			line = "\n"
		}
		b.WriteString(line)
	}
	return b.String()
}

// cutSeparatorLine empties a first line such as "sep=;", which Excel understands.
func cutSeparatorLine(text string) (rest string, separator byte) {
	line, _, _ := strings.Cut(text, "\n")
	if s, ok := strings.CutPrefix(strings.Trim(line, `"`), "sep="); ok && len(s) == 1 && s != `"` {
		return text[len(line):], s[0]
	}
	return text, 0
}

func skipped(ranges [][2]int, line int) bool {
	return slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= line && line <= r[1] })
}

// cutComments removes the lines above the table that start with #, so that they have no say
// in what the table is like. A header or data may start so too, and stays: it is as wide as
// the rows below.
func (f *fields) cutComments(decimal byte) {
	isComment := func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t\""), "#") }
	end, comments := 0, 0
	for line := range strings.Lines(f.text) {
		if isComment(line) {
			comments++
		} else if strings.Trim(line, " \t,;\n") != "" {
			break
		}
		end += len(line)
	}
	if comments == 0 {
		return
	}
	rest := fields{text: f.text[end:]}
	found, _ := rest.findSeparator(decimal) // an error comes again
	rest.separator = cmp.Or(f.separator, found)
	records, _ := rest.split(sampleBytes)
	if len(records) == 0 {
		return
	}
	width, _ := commonWidth(records)
	last := records[len(records)-1]
	numbered, textual := looksNumeric(rest.field(last, 0)), rest.numbers(last) == 0

	at, previous, cut, seen := 0, 0, end, 0
	for line := range strings.Lines(f.text[:end]) {
		if isComment(line) {
			seen++
			one := fields{text: line, separator: rest.separator}
			r, _ := one.split(1)
			prose := strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "##")
			fits := len(r) == 1 && (int(r[0].width) == width || !prose && one.filled(r[0]) == rest.filled(last))
			header := fits && seen == comments && (comments == 1 || one.numbers(r[0]) == 0 && (!prose || !textual))
			data := fits && !prose && !numbered && (textual || one.numbers(r[0]) > 0)
			if header || data {
				if cut = at; data && !header {
					cut = previous // which may be its header
				}
				break
			}
			previous = at
		}
		at += len(line)
	}
	if strings.Contains(f.text[:cut], "#") {
		f.text, f.above = f.text[cut:], strings.Count(f.text[:cut], "\n")
	}
}
