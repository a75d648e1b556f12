package grid

import (
	"slices"
	"strings"
	"testing"
)

func TestTextAlignsWideCharacters(t *testing.T) {
	g := Grid{Title: "t", Header: [][]string{{"name", "n"}}, Rows: [][]string{{"損失", "10"}, {"a\nb", "2"}}, Left: []bool{true, false}, Notes: []string{"note"}}
	if got, want := g.Text(), "t\nname   n\n損失  10\na\\nb   2\nnote"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestHTMLEscapesEverything(t *testing.T) {
	const s = `<script>"$x$`
	got := Grid{Title: s, Header: [][]string{{s}}, Rows: [][]string{{s}}, Notes: []string{s}}.HTML()
	if strings.Contains(got, "<script") || strings.Count(got, "<span>$</span>") != 8 || strings.Count(got, "&lt;script&gt;") != 8 {
		t.Error(got)
	}
}

func TestHelpers(t *testing.T) {
	for got, want := range map[string]string{
		Clean("a\x1b\xff\u202e", 9): "a\\x1b\ufffd\\u202e",
		Clean("abcdef", 3):          "abc…",
		Count(-123456):              "-123,456",
		Plural(1000, "row"):         "1,000 rows",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := Elide(9, 5, 2); !slices.Equal(got, []int{0, 1, -1, 7, 8}) {
		t.Errorf("Elide gave %v", got)
	}
}

func TestNumbers(t *testing.T) {
	near := Apart([]float64{0.5, 0.97901, 0.97904, 7}, 0)
	for want, got := range map[string]string{
		"99.98%": Percent(9998, 10_000), "100.0%": Percent(7, 7), "0.0%": Percent(0, 0), "0.001%": Percent(1, 100_000), "99.9%": Percent(999, 1000),
		"268757": Significant(268757, 2), "0.98": Significant(0.979, 2), "1.0": Significant(0.999, 2), "1.20e-9": Significant(1.2e-9, 3),
		"0.97904": near(0.97904), "7": near(7), "0.979": Apart([]float64{0.5, 0.97901, 0.97904}, 1e-3)(0.97904),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNumbersDoNotBreakAtTheExponent(t *testing.T) {
	if got := (Grid{Rows: [][]string{{"1e-05"}}}).HTML(); !strings.Contains(got, `nowrap;">1e-05<`) {
		t.Error(got)
	}
}
