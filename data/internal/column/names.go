package column

import (
	"cmp"
	"fmt"
	"strconv"
)

// UniqueNames numbers the columns that have no name, and tells repeated names apart
// as pandas does: a, a.1, a.2.
func UniqueNames(names []string) []string {
	taken := make(map[string]bool, len(names))
	for _, name := range names {
		taken[name] = true
	}
	unique, seen, suffix := make([]string, len(names)), map[string]bool{"": true}, map[string]int{}
	for i, name := range names {
		if seen[name] {
			base := cmp.Or(name, strconv.Itoa(i))
			for name = base; taken[name]; name = fmt.Sprintf("%s.%d", base, suffix[base]) {
				suffix[base]++
			}
		}
		unique[i], seen[name], taken[name] = name, true, true
	}
	return unique
}
