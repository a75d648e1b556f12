package lifetime

import "github.com/gradbook/gradbook/internal/engine"

// Compute does the arithmetic that waits to be fused, and waits for no device. A result
// that is released unread would cost nothing, and could not be timed.
func Compute() { engine.ComputeAll() }
