package gputest

import (
	"regexp"
	"slices"
	"strings"
)

var (
	comment = regexp.MustCompile(`//.*`)
	word    = regexp.MustCompile(`\w+`)
	// A macro, a struct or a function starts in the first column, and is taken to last until the next.
	definition = regexp.MustCompile(`(?m)^(?:#define (\w+)|(?:template .*)?struct (\w+) \{|\w.*?(\w+)\()`)
)

// Uses reports whether the body of a kernel has a name, in itself or through the definitions
// that come before it in the source.
func Uses(source, name string) bool {
	source = comment.ReplaceAllString(source, "")
	start := strings.LastIndex(source, "const int tid = int(threadI") // in either dialect
	defined, end := map[string]string{}, start
	for _, at := range slices.Backward(definition.FindAllStringIndex(source[:start], -1)) {
		text := source[at[0]:end]
		defined[strings.Join(definition.FindStringSubmatch(text)[1:], "")] += text
		end = at[0]
	}
	for pending := []string{source[start:]}; len(pending) > 0; pending = pending[1:] {
		for _, w := range word.FindAllString(pending[0], -1) {
			if w == name {
				return true
			}
			if more, ok := defined[w]; ok {
				delete(defined, w)
				pending = append(pending, more)
			}
		}
	}
	return false
}
