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

// sortRanked sorts stably, and returns whichever of its arguments holds the result.
// Long lines get a radix sort, which skips the bytes that all keys share.
func (w *worker) sortRanked(items, spare []ranked) []ranked {
	if len(items) < 96 {
		for i, item := range items {
			for ; i > 0 && items[i-1].key > item.key; i-- {
				items[i] = items[i-1]
			}
			items[i] = item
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
		best := top[int64]
		if j.dtypes[0].IsFloat() {
			best = top[float64]
		}
		if found := best(w, j, m[0], items, spare); w.err == nil {
			w.convert(devices.Int64, m[1], devices.Int64, matrix{Addr: native.Addr(&found[0].place), Col: 16}, 1, j.k)
		}
	}
}

// top collects the elements that beat the kth best so far, and sorts them whenever there is no
// room for more. Few do, after the first.
func top[W wide](w *worker, j *topJob, src matrix, items, spare []ranked) []ranked {
	var bar W
	d, level, found, barred := j.dtypes[0], w.mark(), items[:0], false
	thin := func() { found = append(items[:0], w.sortRanked(found, spare[:len(found)])[:j.k]...) }
	for at := 0; at < j.length && !w.stopped(); at += mapTile {
		n := min(mapTile, j.length-at)
		for i, x := range native.Slice[W](w.widened(d.Arithmetic(), d, src.At(0, at), 1, n).Addr, n) {
			if x <= bar && barred {
				continue
			}
			if len(found) == len(items) {
				thin()
				bar, barred = native.Slice[W](w.widened(d.Arithmetic(), d, src.At(0, int(found[j.k-1].place)), 1, 1).Addr, 1)[0], true
			}
			key := int64(x)
			if d.IsFloat() {
				key = ordinal(float64(x))
			}
			found = append(found, ranked{uint64(key) ^ math.MaxInt64, int64(at + i)})
		}
		w.release(level)
	}
	if w.err == nil {
		thin()
	}
	return found
}
