//go:build !darwin

package metal

import (
	"errors"

	"github.com/gradbook/gradbook/devices"
)

func open(int) (devices.Device, error) { return nil, errors.New("the metal device needs macOS") }
