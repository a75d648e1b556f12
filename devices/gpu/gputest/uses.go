package gputest

import "regexp"

var (
	comment = regexp.MustCompile(`//.*`)
	word    = regexp.MustCompile(`\w+`)
	// A definition starts in the first column, and goes on over indented lines.
	definition = regexp.MustCompile(`(?m)^(?:#define (\w+)|\S.*?(\w+)\().*(?:\n[ \t].*)*`)
)

// Uses reports whether the text of a kernel has a name, in itself or in a macro or function
// that it takes from the prelude.
func Uses(prelude, text, name string) bool {
	defined := map[string]string{}
	for _, match := range definition.FindAllStringSubmatch(comment.ReplaceAllString(prelude, ""), -1) {
		defined[match[1]+match[2]] += match[0]
	}
	for pending := []string{comment.ReplaceAllString(text, "")}; len(pending) > 0; pending = pending[1:] {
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
