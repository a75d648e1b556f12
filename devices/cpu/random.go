package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// Random implements devices.Device.
func (d *Device) Random(dist devices.Distribution, dst view, seed, block uint64) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[randomJob](w)
	*j = randomJob{dist, dst.DType, plane(&dst, 0, 1), dst.Len(), seed, block}
	w.parallel(j, ceilDiv(j.n, randomRun), min(j.n, randomRun)*8)
	return nil
}

// randomRun is the elements in an item of a randomJob.
const randomRun = 1024

type randomJob struct {
	dist        devices.Distribution
	dtype       devices.DType
	dst         matrix
	n           int
	seed, block uint64
}

func (j *randomJob) run(w *worker, lo, hi int) {
	words, values := scratchSlice[int64](w, randomRun), scratchSlice[float64](w, randomRun)
	precision := [devices.NumDTypes]int{devices.Int64: 63, devices.Float16: 11, devices.BFloat16: 8, devices.Float32: 24, devices.Float64: 53}[j.dtype]
	if j.dist == devices.Normal {
		precision = max(precision, 24)
	}
	unit := math.Ldexp(1, -precision)
	for at := lo * randomRun; at < min(hi*randomRun, j.n); at += randomRun {
		n, block := min(randomRun, j.n-at), j.block+j.dist.Blocks(j.dtype, at)
		for i := 0; i < n; block++ {
			b := devices.Philox(j.seed, block)
			if j.dtype.Size() == 8 {
				words[i] = int64((uint64(b[0])<<32 | uint64(b[1])) >> (64 - precision))
				words[i+1] = int64((uint64(b[2])<<32 | uint64(b[3])) >> (64 - precision))
				i += 2
				continue
			}
			for _, word := range b {
				words[i] = int64(word >> (32 - precision))
				i++
			}
		}
		if j.dist == devices.RandomBits {
			w.convert(j.dtype, j.dst.At(0, at), devices.Int64, column(words).T(), 1, n)
			continue
		}
		for i := 0; i < n; i += 2 {
			u, v := float64(words[i])*unit, float64(words[i+1])*unit
			if j.dist == devices.Normal {
				r := math.Sqrt(-2 * math.Log(1-u))
				sin, cos := math.Sincos(2 * math.Pi * v)
				u, v = r*cos, r*sin
			}
			values[i], values[i+1] = u, v
		}
		w.convert(j.dtype, j.dst.At(0, at), devices.Float64, column(values).T(), 1, n)
	}
}
