// Package metal is the driver for Apple GPUs, under package gpu. It is not public API.
//
// It registers the device kind "metal", and drives Metal through the Objective-C
// runtime, so it needs no cgo and no Xcode. Nothing is loaded until the device is
// opened. The logic builds on every system, and its tests run it over a fake runtime.
package metal

import "github.com/gradbook/gradbook/devices"

func init() { devices.Register("metal", open) }
