//go:build !linux

package enginetest

import (
	"testing"

	"github.com/gradbook/gradbook/devices/gpu"
)

func emulate(t *testing.T, _ gpu.Dialect) GPU {
	t.Skip("the GPUs are emulated only on Linux")
	return GPU{}
}
