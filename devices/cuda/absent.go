//go:build !cuda

package cuda

import (
	"errors"
	"runtime"

	"github.com/gradbook/gradbook/devices"
)

// Built reports whether this binary has the driver.
const Built = false

func open(int) (devices.Device, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the cuda device needs Linux (on Windows, use WSL 2) and an NVIDIA GPU")
	}
	return nil, errors.New("this binary was built without CUDA: run `gradbook install --cuda`, after which the kernel gradbook-cuda and `gradbook run --device cuda` work")
}
