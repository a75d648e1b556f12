package chart

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// maxTitle is the most characters of any text in a figure.
const maxTitle = 200

// widthOf allows for wide characters, which the font lacks but a browser draws.
func widthOf(style text.Style, s string) vg.Length {
	return style.Width(s) + style.Font.Size*0.3*vg.Length(max(0, grid.Width(s)-utf8.RuneCountInString(s)))
}

func widest(style text.Style, texts []string) (width vg.Length) {
	for _, s := range texts {
		width = max(width, widthOf(style, grid.Clean(s, maxTitle)))
	}
	return width
}

func within(style text.Style, width vg.Length) func(string) bool {
	return func(s string) bool { return widthOf(style, s) <= width }
}

// shorten cleans s, and cuts its end off until it fits.
func shorten(s string, fits func(string) bool) string {
	n := min(maxTitle, utf8.RuneCountInString(s))
	for n > 1 && !fits(grid.Clean(s, n)) {
		n -= 1 + n/16
	}
	return grid.Clean(s, n)
}

// abridge shortens names so that they still read differently. Those that would come out
// alike lose the middle that they share, and not their ends.
func abridge(names []string, fits func(string) bool) []string {
	short, alike := make([]string, len(names)), map[string][]int{}
	for i, name := range names {
		short[i] = shorten(name, fits)
		alike[short[i]] = append(alike[short[i]], i)
	}
	for kept, members := range alike {
		if !slices.ContainsFunc(members, func(i int) bool { return names[i] != names[members[0]] }) {
			continue
		}
		shared := []rune(names[members[0]])
		for _, i := range members {
			n := 0
			for _, r := range names[i] {
				if n == len(shared) || shared[n] != r {
					break
				}
				n++
			}
			shared = shared[:n]
		}
		head, from := utf8.RuneCountInString(kept)/3, len(shared)
		for from > max(0, len(shared)-head) && inWord(shared[from-1]) {
			from--
		}
		if from <= head {
			continue
		}
		start, tails := grid.Clean(string(shared), head), make([]string, len(members))
		for k, i := range members {
			tails[k] = string([]rune(names[i])[from:])
		}
		for k, tail := range abridge(tails, func(s string) bool { return fits(start + s) }) {
			short[members[k]] = start + tail
		}
	}
	return short
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' }

// wrap breaks s into lines after spaces, slashes and underscores. A long word stays too long.
func wrap(s string, fits func(string) bool) (lines []string) {
	for s != "" {
		end := 0
		for end < len(s) {
			next := len(s)
			if i := strings.IndexAny(s[end:], " /_"); i >= 0 {
				next = end + i + 1
			}
			if end > 0 && !fits(strings.TrimSpace(s[:next])) {
				break
			}
			end = next
		}
		lines, s = append(lines, strings.TrimSpace(s[:end])), s[end:]
	}
	return lines
}
