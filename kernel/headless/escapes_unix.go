//go:build !windows

package headless

import "os"

// enableEscapes reports whether a terminal obeys ANSI escapes.
func enableEscapes(*os.File) bool { return true }
