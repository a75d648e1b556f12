package cpu

import (
	"time"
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
