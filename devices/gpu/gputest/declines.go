// Package gputest has what the tests of the GPU back ends share. It is not public API.
package gputest

import (
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
)

// Declines returns the conformance cases that a GPU of the dialect declines, on any driver.
func Declines(dialect gpu.Dialect) conformance.Declines {
	declines := conformance.Declines{
		// These are composed of simpler operations.
		"Attention/float64": conformance.Wholly,
		"TopK":              conformance.Wholly,

		// These cross the edges of a CPU's cache blocks.
		"Conv/Patches":    conformance.Wholly,
		"MatMul/Deep":     conformance.Wholly,
		"MaxPool/Patches": conformance.Wholly,
	}
	if dialect == gpu.Metal {
		declines["float64"] = conformance.Wholly
	}
	return declines
}
