package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// Sort implements devices.Device.
func (d *Device) Sort(values, indices, src view, axis int, descending bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if src.Len() > 0 {
		j := scratchValue[sortJob](w)
		j.descending = descending
		j.set(axis, &values, &indices, &src)
		w.parallel(j, j.others.Len(), 40*j.length)
	}
	return nil
}

type sortJob struct {
	lines
	descending bool
}

// A ranked element's key orders as an unsigned number.
type ranked struct {
	key   uint64
	place int64
}

func (j *sortJob) run(w *worker, lo, hi int) {
	items, spare := scratchSlice[ranked](w, j.length), scratchSlice[ranked](w, j.length)
	d := j.dtypes[2]
	for line := lo; line < hi; line++ {
		m := j.at(line)
		j.rank(w, items, m[2])
		if w.err != nil {
			return
		}
		sorted := w.sortRanked(items, spare)
		if w.stopped() {
			return
		}
		places := matrix{Addr: native.Addr(&sorted[0].place), Col: 16}
		w.convert(devices.Int64, m[1], devices.Int64, places, 1, j.length)
		src := indexed{matrix{Addr: m[2].Addr}, places, m[2].Col, j.length}
		w.fail(gathers[d](m[0], src, j.length))
	}
}

func (j *sortJob) rank(w *worker, items []ranked, src matrix) {
	d, level := j.dtypes[2], w.mark()
	flip := uint64(1 << 63)
	if j.descending {
		flip = ^flip
	}
	for at := 0; at < len(items) && !w.stopped(); at += mapTile {
		n := min(mapTile, len(items)-at)
		for i, key := range native.Slice[int64](w.widened(d.Arithmetic(), d, src.At(0, at), 1, n).Addr, n) {
			if d.IsFloat() {
				key = ordinal(math.Float64frombits(uint64(key)))
			}
			items[at+i] = ranked{uint64(key) ^ flip, int64(at + i)}
		}
		w.release(level)
	}
}

// ordinal returns an integer that orders as x does, with NaN last and one zero.
func ordinal(x float64) int64 {
	if math.IsNaN(x) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(x))
	negative := bits >> 63
	return (bits&math.MaxInt64 ^ negative) - negative
}

// withOrdinal undoes ordinal.
func withOrdinal(key int64) float64 {
	negative := key >> 63
	return math.Float64frombits(uint64((key+negative)^negative) | uint64(negative)<<63)
}

// sink moves the last item back to its place among the others, which are sorted.
func sink(items []ranked) {
	i := len(items) - 1
	item := items[i]
	for ; i > 0 && items[i-1].key > item.key; i-- {
		items[i] = items[i-1]
	}
	items[i] = item
}

// sortRanked sorts stably, and returns whichever of its arguments holds the result.
// Long lines get a radix sort, which skips the bytes that all keys share.
func (w *worker) sortRanked(items, spare []ranked) []ranked {
	if len(items) < 96 {
		for n := range items {
			sink(items[:n+1])
		}
		return items
	}
	var differing uint64
	for _, item := range items {
		differing |= item.key ^ items[0].key
	}
	for shift := 0; shift < 64 && !w.stopped(); shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, item := range items {
			next[uint8(item.key>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for at := 0; at < len(items) && !w.stopped(); at += 1 << 16 {
			for _, item := range items[at:min(at+1<<16, len(items))] {
				digit := uint8(item.key >> shift)
				spare[next[digit]] = item
				next[digit]++
			}
		}
		items, spare = spare, items
	}
	return items
}

// TopK implements devices.TopKer.
func (d *Device) TopK(indices, src view, axis int) (err error) {
	w := d.begin()
	defer w.end(&err)
	if indices.Len() > 0 {
		j := scratchValue[topJob](w)
		j.set(axis, &src, &indices)
		j.k = indices.Shape[axis]
		w.parallel(j, j.others.Len(), 100+j.length+100*j.k)
	}
	return nil
}

type topJob struct {
	lines
	k int
}

func (j *topJob) run(w *worker, lo, hi int) {
	room := min(j.length, 2*j.k+8)
	items, spare := scratchSlice[ranked](w, room), scratchSlice[ranked](w, room)
	for line := lo; line < hi && w.err == nil; line++ {
		m := j.at(line)
		var found []ranked
		switch w.kernels.For(j.dtypes[0]).DType {
		case devices.Float32:
			found = top[float32](w, j, m[0], items, spare)
		case devices.Float64:
			found = top[float64](w, j, m[0], items, spare)
		default:
			found = top[int64](w, j, m[0], items, spare)
		}
		if w.err == nil {
			w.convert(devices.Int64, m[1], devices.Int64, matrix{Addr: native.Addr(&found[0].place), Col: 16}, 1, j.k)
		}
	}
}

// mostInserted is the greatest k for which the best so far are kept in order.
const mostInserted = 32

// top collects the elements that beat the kth best so far. Few do, after the first. If k is large,
// it sorts them only when there is no room for more.
func top[T int64 | float32 | float64](w *worker, j *topJob, src matrix, items, spare []ranked) []ranked {
	var bar T
	d, level, found, barred := j.dtypes[0], w.mark(), items[:0], false
	t, floats := w.kernels.For(d), d.IsFloat()
	for at := 0; at < j.length && !w.stopped(); at += mapTile {
		n := min(mapTile, j.length-at)
		xs := native.Slice[T](w.fetch(t, t.DType, d, src.At(0, at), 1, n).Addr, n)
		for i := 0; i < n; i++ {
			if barred {
				if i += firstAbove(xs[i:], bar); i == n {
					break
				}
			}
			key := int64(xs[i])
			if floats {
				key = ordinal(float64(xs[i]))
			}
			found = append(found, ranked{uint64(key) ^ math.MaxInt64, int64(at + i)})
			if j.k <= mostInserted {
				sink(found)
			} else if len(found) == len(items) {
				copy(found, w.sortRanked(found, spare))
			} else {
				continue
			}
			if barred = len(found) >= j.k; barred {
				found = found[:j.k]
				if key = int64(found[j.k-1].key ^ math.MaxInt64); floats {
					bar = T(withOrdinal(key))
				} else {
					bar = T(key)
				}
			}
		}
		w.release(level)
	}
	if j.k > mostInserted {
		return w.sortRanked(found, spare[:len(found)])
	}
	return found
}

// firstAbove returns the place of the first element that is not at most the bar, or the length.
//
//go:noinline // its loop would spill among the caller's variables
func firstAbove[T number](xs []T, bar T) (i int) {
	for ; i+4 <= len(xs); i += 4 {
		if x := (*[4]T)(xs[i:]); !(x[0] <= bar && x[1] <= bar && x[2] <= bar && x[3] <= bar) { //nolint:staticcheck // it is also true for NaN
			break
		}
	}
	for i < len(xs) && xs[i] <= bar {
		i++
	}
	return i
}
