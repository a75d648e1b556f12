package gpu

import (
	"errors"

	"github.com/gradbook/gradbook/devices"
)

// widened gives a product of 16-bit floats to a library that takes only Float32, and reports
// whether it did. The sums are then those of the tiled kernel: in Float32, and rounded once.
func (d *Device) widened(dst, a, b, bias *devices.View) bool {
	m := matrixOf(dst)
	// With few rows or columns, the copies would cost more than the product.
	if dst.DType.Arithmetic() != devices.Float32 || dst.DType == devices.Float32 || min(m.rows, m.cols) < tile ||
		!d.multiplies(devices.Float32, m.rows, m.cols, a.Shape[a.Rank-1], dst.Len()/(m.rows*m.cols)) {
		return false
	}
	used := d.used
	sums, left, right := d.temp(devices.Float32, dst.Dims()...), d.denseCopy(devices.Float32, a), d.denseCopy(devices.Float32, b)
	done := d.did(forProducts, d.multiply(&sums, &left, &right, bias, false)) && d.err == nil
	if done {
		d.copy(dst, &sums)
	} else if errors.Is(d.err, devices.ErrOutOfMemory) { // the tiled kernel needs no copies
		d.err = nil
	}
	d.used = used
	return done
}
