package cpu

import (
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// Triangle implements devices.Triangler.
func (d *Device) Triangle(dst, src view, offset int, upper bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if dst.Len() == 0 {
		return nil
	}
	if !src.IsDense() {
		w.copyView(&dst, &src)
		src = dst
	}
	j := scratchValue[triangleJob](w)
	j.rows, j.cols, j.offset, j.upper = dst.Shape[dst.Rank-2], dst.Shape[dst.Rank-1], offset, upper
	j.dst, j.src = plane(&dst, j.cols, 1), plane(&src, j.cols, 1)
	w.parallel(j, dst.Len()/j.cols, 10+j.dst.Row/32)
	return nil
}

// A triangleJob's item is a row.
type triangleJob struct {
	dst, src           matrix
	rows, cols, offset int
	upper              bool
}

func (j *triangleJob) run(_ *worker, lo, hi int) {
	for item := lo; item < hi; item++ {
		dst, src := native.Slice[byte](j.dst.At(item, 0).Addr, j.dst.Row), native.Slice[byte](j.src.At(item, 0).Addr, j.dst.Row)
		if diagonal := item%j.rows + j.offset; j.upper {
			edge := min(max(diagonal, 0), j.cols) * j.dst.Col
			clear(dst[:edge])
			copy(dst[edge:], src[edge:])
		} else {
			edge := min(max(diagonal+1, 0), j.cols) * j.dst.Col
			copy(dst, src[:edge])
			clear(dst[edge:])
		}
	}
}
