// Package ext gives some functions of package engine their former names. It is not public API.
package ext

import (
	"io"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// These are package engine's.
type (
	Value  = engine.Value
	Device = engine.Device
	Meta   = engine.Meta
)

// These are package engine's.
var (
	Describe   = engine.Describe[tensor.Tensor]
	Fail       = engine.Fail
	Replace    = engine.Replace[tensor.Tensor]
	Unrecorded = engine.Unrecorded
	Tracked    = engine.Tracked[tensor.Tensor]
	Frozen     = engine.Frozen[tensor.Tensor]
	SetFrozen  = engine.SetFrozen[tensor.Tensor]
	WriteTo    = engine.WriteTo[tensor.Tensor]
	Hold       = engine.Hold[tensor.Tensor]
)

// ReadFrom is package engine's.
func ReadFrom(name string, r io.Reader, device string, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	return engine.ReadFrom[tensor.Tensor](name, r, device, devices.DType(dtype), shape)
}
