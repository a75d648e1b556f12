package cpu

import (
	"time"

	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// Peak measures, for some milliseconds, how many float32 operations a second all the
// threads can do when they touch no memory. It returns 0 on a path that cannot tell.
func (d *Device) Peak() (rate float64, err error) {
	t := &d.kernels.Float32
	if t.Spin == nil {
		return 0, nil
	}
	w := d.begin()
	defer w.end(&err)
	items, start := 500*threads(), time.Now()
	w.parallel(spinJob{}, items, 2*spinRounds)
	return float64(items*spinRounds*12*2*t.Lanes) / time.Since(start).Seconds(), nil
}

const spinRounds = 20_000

type spinJob struct{}

func (spinJob) run(w *worker, lo, hi int) { w.call(w.kernels.Float32.Spin, (hi-lo)*spinRounds, 1) }

// Bandwidth measures how many bytes a second all the threads can read from a buffer of
// some size.
func (d *Device) Bandwidth(bytes int) (rate float64, err error) {
	w := d.begin()
	defer w.end(&err)
	const streams, length = 4, 1 << 14 // several streams keep more reads in flight than one
	j := scratchValue[readJob](w)
	items := ceilDiv(bytes, 4*streams*length)
	j.x = w.matrix(items*streams, length, 4)
	zero(j.x, items*streams, length)
	for range 4 {
		start := time.Now()
		w.parallel(j, items, length)
		rate = max(rate, float64(4*items*streams*length)/time.Since(start).Seconds())
	}
	return rate, nil
}

// A readJob's item is four rows, which it multiplies by the first of them.
type readJob struct{ x matrix }

func (j *readJob) run(w *worker, lo, hi int) {
	sums, columns := w.matrix(1, 4, 4), scratchSlice[int64](w, 4)
	zero(sums, 1, 4)
	for i := range columns {
		columns[i] = int64(i * j.x.Row)
	}
	for item := lo; item < hi; item++ {
		x := j.x.At(4*item, 0)
		w.dot = simd.DotArgs{Cols: 4, Depth: x.Row / 4, C: sums, A: x, B: x.Addr, Columns: native.Addr(&columns[0]), Ahead: 2048}
		w.kernels.Float32.Dots[0](&w.dot)
	}
}
