// Package cuda is the driver for NVIDIA GPUs, under package gpu. It is not public API.
//
// It registers the device kind "cuda". The driver itself needs the build tag cuda,
// cgo, and a toolkit of version 12 or 13: package toolkit finds one and gives the
// settings for the build. Such a binary cannot start on a machine with no GPU,
// because gorgonia.org/cu exits there, so it stands beside the ordinary one. Without
// the tag, opening the device says how to get that binary.
package cuda

import "github.com/gradbook/gradbook/devices"

func init() { devices.Register("cuda", open) }
