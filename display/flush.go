package display

import "github.com/gradbook/gradbook/internal/show/live"

// Flush prints the curves that have changed since a compiled program last printed them. A
// notebook does so at the end of each cell, and a program at the end of a [Progress] bar.
func Flush() { live.FlushConsole() }
