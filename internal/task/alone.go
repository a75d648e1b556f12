package task

// Alone reports whether c, the caller's own context, is the only one.
func Alone(c *Context) bool {
	for _, other := range contexts.Range {
		if other != c {
			return false
		}
	}
	return true
}
