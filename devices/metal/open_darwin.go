package metal

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/metal/objc/native"
)

func open(index int) (devices.Device, error) {
	if index != 0 {
		return nil, fmt.Errorf("there is no metal:%d: the metal device is the system's default GPU", index)
	}
	// A program with no window gets no default device unless it has Core Graphics.
	rt, err := native.Open("/usr/lib/libobjc.A.dylib",
		"/System/Library/Frameworks/Foundation.framework/Foundation",
		"/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics",
		"/System/Library/Frameworks/Metal.framework/Metal",
		"/System/Library/Frameworks/MetalPerformanceShaders.framework/MetalPerformanceShaders")
	if err != nil {
		return nil, fmt.Errorf("metal: %w", err)
	}
	return New(rt)
}
