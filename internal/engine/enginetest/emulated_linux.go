package enginetest

import (
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
)

// emulate returns the GPU of a dialect, and registers it the first time.
func emulate(t *testing.T, dialect gpu.Dialect) GPU {
	g, ok := emulated[dialect]
	if !ok {
		d, driver := host.Open(t, dialect)
		driver.Chains = true
		g = GPU{d.Info().Name, func() (int, int) { return driver.Launches, driver.Waits }}
		devices.Register(g.Name, func(int) (devices.Device, error) { return d, nil })
		emulated[dialect] = g
	}
	return g
}
