package csvfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomFile returns a table in a random mix of habits, and its dump.
func randomFile(r *rand.Rand) (text, want string) {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	sep, header, quoteAll := pick(",", ";", "\t"), r.IntN(4) > 0, r.IntN(5) == 0
	decimalComma := sep != "," && r.IntN(2) == 0
	width, rows := 2+r.IntN(5), 2+r.IntN(1<<r.IntN(10))
	kinds := make([]int, width)
	for i := range kinds {
		kinds[i] = r.IntN(3)
	}
	kinds[r.IntN(width)] = r.IntN(2) // text alone is too ambiguous

	var lines []string
	add := func(cells []string) {
		for i, s := range cells {
			if quoteAll || strings.Contains(s, sep) {
				cells[i] = `"` + s + `"`
			}
		}
		lines = append(lines, strings.Join(cells, sep))
	}
	if titles := r.IntN(3) * r.IntN(3); titles > 0 {
		pad := pick("", strings.Repeat(sep, width-1))
		for range titles {
			lines = append(lines, pick("Report", "Exported on 2024-01-31", "Results of run 7")+pad)
		}
		if !header || r.IntN(2) == 0 {
			lines = append(lines, pad)
		}
	}
	names := make([]string, width)
	for i := range names {
		if names[i] = fmt.Sprint(i); header {
			names[i] = pick("x", "size, cm ", "top 5 ") + names[i]
		}
	}
	if want = strings.Join(names, "|"); header {
		add(names)
	}
	for row := range rows {
		cells, values := make([]string, width), make([]string, width)
		for i, kind := range kinds {
			values[i] = []string{fmt.Sprint(r.IntN(1500) + 3), fmt.Sprint(float64(r.IntN(4000)-2000) / 4), pick("cat", "big dog", "Lee, Bo", "a;b")}[kind]
			if cells[i] = values[i]; decimalComma {
				cells[i] = strings.Replace(cells[i], ".", ",", 1)
			}
			if row > 1 && i > 0 && r.IntN(10) == 0 {
				cells[i], values[i] = pick("", "NA"), "NaN"
			}
		}
		want += " / " + strings.Join(values, "|")
		if add(cells); r.IntN(30) == 0 {
			lines = append(lines, "")
		}
	}
	return pick("", "\ufeff") + strings.Join(lines, pick("\n", "\r\n")) + pick("", "\n"), want
}

func TestRandomFilesAreReadOrRefusedButNotMisread(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const files = 1000
	refusals, misreads := 0, 0
	for range files {
		text, want := randomFile(r)
		if got, err := read(text, Options{}); err != nil {
			refusals++
			t.Logf("%.150q: %v", text, err)
		} else if got != want {
			t.Errorf("%.200q\n got %.200s\nwant %.200s", text, got, want)
			if misreads++; misreads == 12 {
				return
			}
		}
	}
	if refusals > files/100 {
		t.Errorf("%d of %d files were refused", refusals, files)
	}
}
