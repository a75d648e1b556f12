package metal

import (
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
)

func TestConformanceOnTheGPU(t *testing.T) {
	d, err := devices.Open("metal")
	if err != nil {
		t.Skip(err)
	}
	conformance.Run(t, d)
}
