package cpu

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// Quantile implements devices.Quantiler.
func (d *Device) Quantile(dst, src view, q float64, skipNaN bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if dst.Len() == 0 {
		return nil
	}
	j := scratchValue[quantileJob](w)
	j.table, j.to, j.from, j.q, j.skipNaN = w.kernels.For(dst.DType), dst.DType, src.DType, q, skipNaN
	for axis, size := range src.Dims() {
		if dst.Shape[axis] == 1 {
			j.folded.Push(size, [4]int{src.Strides[axis]})
		} else {
			j.kept.Push(size, [4]int{src.Strides[axis], dst.Strides[axis]})
		}
	}
	j.length = j.folded.Len()
	var along [4]int
	j.inner, along = popAxis(&j.folded)
	j.dst, j.src = plane(&dst, 0, 1), plane(&src, 0, along[0])
	w.parallel(j, j.kept.Len(), 100+3*j.length)
	return nil
}

// A quantileJob's item is one result.
type quantileJob struct {
	table         *simd.Table
	to, from      devices.DType
	q             float64
	skipNaN       bool
	kept, folded  devices.Loop // the latter less its innermost loop
	length, inner int
	dst, src      matrix
}

func (j *quantileJob) run(w *worker, lo, hi int) {
	t := j.table
	line, result := w.matrix(1, j.length, t.Size), w.matrix(1, 1, t.Size)
	for item := lo; item < hi; item++ {
		offsets := j.kept.Offsets(item)
		for at := 0; at < j.length; {
			if w.stopped() {
				return
			}
			n := min(mapTile, j.inner-at%j.inner)
			src := moved(j.src.At(0, at%j.inner), (offsets[0]+j.folded.Offsets(at / j.inner)[0])*j.from.Size())
			w.convert(t.DType, line.At(0, at), j.from, src, 1, n)
			at += n
		}
		w.call(t.Row[simd.Max], 1, j.length, result, line)
		if some := math.IsNaN(t.Get(result.Addr)); t.Size == 4 {
			*native.At[float32](result.Addr) = quantile(w, j, native.Slice[float32](line.Addr, j.length), some)
		} else {
			*native.At[float64](result.Addr) = quantile(w, j, native.Slice[float64](line.Addr, j.length), some)
		}
		w.convert(j.to, j.dst.At(0, offsets[1]), t.DType, result, 1, 1)
	}
}

func quantile[T float](w *worker, j *quantileJob, xs []T, someNaN bool) T {
	if someNaN {
		if xs = slices.DeleteFunc(xs, isNaN); !j.skipNaN || len(xs) == 0 {
			return T(math.NaN())
		}
	}
	place := float64(len(xs)-1) * j.q
	k := int(place)
	lo, hi := neighbours(w, xs, k)
	share := T(place - float64(k))
	if share == 0 {
		return lo
	}
	return T(lo*(1-share)) + T(hi*share) //nolint:unconvert // each product is rounded, on every processor
}

// neighbours returns what would be at k if xs, which has no NaN, were sorted, and what would follow
// that if anything does. It reorders xs.
func neighbours[T float](w *worker, xs []T, k int) (at, next T) {
	next = T(math.Inf(1)) // the least of what has been cut off the end
	for tries := 4 * bits.Len(uint(len(xs))); len(xs) > 8 && tries > 0 && !w.stopped(); tries-- {
		pivot := choosePivot(xs, k)
		switch less := partition(xs, pivot); {
		case k < less:
			xs, next = xs[:less], pivot
		case less > 0:
			xs, k = xs[less:], k-less
		default: // the pivot is the least, and may have many equals
			greater := slices.DeleteFunc(xs, func(x T) bool { return x == pivot })
			equals := len(xs) - len(greater)
			if k+1 < equals {
				return pivot, pivot
			}
			if k < equals {
				for _, x := range greater {
					next = min(next, x)
				}
				return pivot, next
			}
			xs, k = greater, k-equals
		}
	}
	if w.err != nil {
		return 0, 0
	}
	if slices.Sort(xs); k+1 < len(xs) {
		next = xs[k+1]
	}
	return xs[k], next
}

// choosePivot returns an element that is likely to cut off most of xs, and leave k near the cut.
func choosePivot[T float](xs []T, k int) T {
	n := len(xs)
	if n < 4096 {
		a, b, c := xs[n/6], xs[n/2], xs[n-1-n/6]
		return max(min(a, b), min(max(a, b), c))
	}
	var sample [63]T
	for i := range sample {
		sample[i] = xs[(2*i+1)*n/(2*len(sample))]
	}
	slices.Sort(sample[:])
	if 2*k < n {
		return sample[k*len(sample)/n+3]
	}
	return sample[k*len(sample)/n-3]
}

// partition moves what is less than the pivot to the front, and counts that. It has no branch that
// the data would mispredict.
//
//go:noinline // its loop would spill among the caller's variables
func partition[T float](xs []T, pivot T) (less int) {
	for i, x := range xs {
		xs[i], xs[less] = xs[less], x
		less += int(simd.Bit(x < pivot))
	}
	return less
}
