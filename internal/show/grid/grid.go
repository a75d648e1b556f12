// Package grid lays out a table of strings as aligned text and as HTML, and makes any
// text safe to show. It is not public API.
package grid

import (
	"html"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Dots stands for what is left out.
const Dots = "…"

// maxCell is the most characters that a cell shows.
const maxCell = 60

// A Grid is a table of plain text. Its rows are of one length.
type Grid struct {
	Title  string
	Header [][]string // the first is bold, and the others are faint
	Rows   [][]string
	Left   []bool // the columns that are aligned left; nil aligns all right
	Stub   bool   // the first column labels the rows
	Faint  bool   // the first header is faint too
	Notes  []string
}

// Clean returns s as one line of at most limit characters, and an ellipsis if it was
// longer. What would steer a terminal or break XML is spelled out as Go escapes it.
func Clean(s string, limit int) string {
	var b strings.Builder
	n := 0
	for _, r := range s {
		if n++; n > limit {
			return b.String() + Dots
		}
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Width returns the columns that s takes in a terminal.
func Width(s string) (n int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// Elide returns the indices to show of n items: all of them if there are no more than
// limit, else edge from each end with -1 between.
func Elide(n, limit, edge int) []int {
	var shown []int
	for i := 0; i < n; i++ {
		if n > limit && i == edge {
			shown, i = append(shown, -1), n-edge
		}
		shown = append(shown, i)
	}
	return shown
}

// Count writes n with commas between the thousands.
func Count(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Plural writes a count and its noun: "1 row", "1,200 rows".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(int64(n)) + " " + noun
}

func (g Grid) left(column int) bool { return g.Left != nil && g.Left[column] }

// Text returns the grid in aligned columns.
func (g Grid) Text() string {
	var rows [][]string
	var widths []int
	for _, row := range append(g.Header[:len(g.Header):len(g.Header)], g.Rows...) {
		cells := make([]string, len(row))
		widths = append(widths, make([]int, len(row)-len(widths))...)
		for i, s := range row {
			cells[i] = Clean(s, maxCell)
			widths[i] = max(widths[i], Width(cells[i]))
		}
		rows = append(rows, cells)
	}
	var lines []string
	if g.Title != "" {
		lines = append(lines, Clean(g.Title, 500))
	}
	for _, cells := range rows {
		for i, s := range cells {
			if pad := strings.Repeat(" ", widths[i]-Width(s)); g.left(i) {
				cells[i] = s + pad
			} else {
				cells[i] = pad + s
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	for _, note := range g.Notes {
		lines = append(lines, Clean(note, 500))
	}
	return strings.Join(lines, "\n")
}

// HTML returns the grid as a table. It sets no colour, so that it follows the theme.
func (g Grid) HTML() string {
	var b strings.Builder
	caption := func(s string) {
		b.WriteString(`<div style="opacity:0.7;font-size:0.9em">` + escape(s, 500) + "</div>")
	}
	row := func(cells []string, tag, style string) {
		b.WriteString("<tr>")
		for i, s := range cells {
			style := style
			if g.left(i) {
				style += "text-align:left;white-space:pre;"
			} else if strings.ContainsAny(s, " -") { // a browser would break 1e-05 at its sign
				style += "white-space:nowrap;"
			}
			if i == 0 && g.Stub {
				style += "opacity:0.6;"
			}
			if style != "" {
				style = ` style="` + style + `"`
			}
			b.WriteString("<" + tag + style + ">" + escape(s, maxCell) + "</" + tag + ">")
		}
		b.WriteString("</tr>")
	}
	if g.Title != "" {
		caption(g.Title)
	}
	b.WriteString(`<table style="margin:0.3em 0;text-align:right;font-variant-numeric:tabular-nums"><thead>`)
	for i, cells := range g.Header {
		if i == 0 && !g.Faint {
			row(cells, "th", "")
		} else {
			row(cells, "th", "font-weight:normal;opacity:0.6;")
		}
	}
	b.WriteString("</thead><tbody>")
	for _, cells := range g.Rows {
		row(cells, "td", "")
	}
	b.WriteString("</tbody></table>")
	for _, note := range g.Notes {
		caption(note)
	}
	return WithFallback(b.String(), g.Text())
}

// WithFallback returns markup that a sanitised HTML export replaces with plain text.
//
// nbconvert's sanitiser spells out the tags of any table or image, and keeps no attribute
// but class and id. Without the style and the hidden, a class of the export's own style
// sheet hides the spelled-out markup, and the text shows.
func WithFallback(markup, text string) string {
	// The outer classes keep MathJax from typesetting the text between two dollar signs.
	return `<div class="tex2jax_ignore mathjax_ignore"><div class="jp-LastModified-hidden" style="display:block">` +
		markup + `</div><pre hidden="hidden" style="display:none">` + html.EscapeString(text) + `</pre></div>`
}

// escape also sets each dollar sign in an element of its own, where no typesetter pairs it.
func escape(s string, limit int) string {
	return strings.ReplaceAll(html.EscapeString(Clean(s, limit)), "$", "<span>$</span>")
}
