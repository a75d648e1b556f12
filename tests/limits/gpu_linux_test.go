package limits

import (
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
)

func init() {
	for name, dialect := range map[string]gpu.Dialect{"hostcuda": gpu.CUDA, "hostmetal": gpu.Metal} {
		targets[name] = func(t *testing.T) devices.Device {
			d, _ := host.Open(t, dialect)
			return d
		}
	}
}
