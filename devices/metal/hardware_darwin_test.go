package metal

import (
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/gputest"
)

func TestConformanceOnTheGPU(t *testing.T) {
	d, err := devices.Open("metal")
	if err != nil {
		t.Skip(err)
	}
	conformance.Verify(t, d, conformance.Cases(), gputest.Declines(gpu.Metal))
	for _, l := range d.(*gpu.Device).Libraries() {
		if l.Failed {
			t.Errorf("%s was given up: %v", l.Name, l.Unused)
		}
	}
}
