package headless

import (
	"fmt"
	"strings"
)

const (
	// lookAhead is how far a diff searches for the point where two texts agree again.
	lookAhead = 20
	// maxDiffLines is how many changed lines a diff prints.
	maxDiffLines = 40
)

// diff lists the lines that were stored ("-") and are fresh ("+"), or returns ""
// if there are none. Lines are matched by same, which rules out the usual
// algorithms that hash them.
func diff(stored, fresh []string, same func(a, b string) bool) string {
	var lines []string
	for at := 1; len(stored)+len(fresh) > 0; {
		removed, added := nextMatch(stored, fresh, same)
		if removed+added == 0 {
			stored, fresh, at = stored[1:], fresh[1:], at+1
			continue
		}
		if len(lines) >= maxDiffLines {
			return strings.Join(lines, "\n") + "\n... and more"
		}
		lines = append(lines, fmt.Sprintf("@@ line %d", at))
		for _, side := range []struct {
			mark  string
			lines []string
		}{{"- ", stored[:removed]}, {"+ ", fresh[:added]}} {
			for _, line := range side.lines {
				lines = append(lines, side.mark+shorten(line, 1000))
			}
		}
		stored, fresh, at = stored[removed:], fresh[added:], at+removed
	}
	return strings.Join(lines, "\n")
}

// nextMatch returns the fewest lines to skip on each side to reach lines that match.
func nextMatch(a, b []string, same func(a, b string) bool) (skipA, skipB int) {
	for total := range 2 * lookAhead {
		for i := range total + 1 {
			if j := total - i; i < len(a) && j < len(b) && same(a[i], b[j]) {
				return i, j
			}
		}
	}
	return min(len(a), lookAhead), min(len(b), lookAhead)
}
