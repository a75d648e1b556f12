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
	if strings.Contains(got, "<script") || strings.Contains(got, "$x$") || strings.Count(got, "&lt;script&gt;") != 4 {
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
