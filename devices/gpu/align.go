package gpu

import "github.com/gradbook/gradbook/devices"

// aligned reports whether the rows of v consist of whole runs of n neighbours, each of which
// starts at a multiple of n. A kernel can then move a run in one access.
func aligned(v *devices.View, n int) bool {
	last := v.Rank - 1
	for axis := range last {
		if v.StrideAlong(axis, v.Rank)%n != 0 {
			return false
		}
	}
	return v.Strides[last] == 1 && v.Shape[last]%n == 0 && v.Offset%n == 0
}

// align replaces v, whose last axis is a multiple of n, by a copy unless it is aligned.
func (d *Device) align(v *devices.View, n int) {
	if !aligned(v, n) {
		*v = d.denseCopy(v.DType, v)
	}
}

// denseCopy returns a copy of v in a dtype, which lasts until the end of the operation.
func (d *Device) denseCopy(dtype devices.DType, v *devices.View) devices.View {
	dense := d.temp(dtype, v.Dims()...)
	d.copy(&dense, v)
	return dense
}
