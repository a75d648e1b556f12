package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// lines are the runs along one axis of up to three views of one shape.
type lines struct {
	others devices.Loop
	length int
	dtypes [3]devices.DType
	first  [3]matrix
}

func (l *lines) set(axis int, views ...*view) {
	lead := views[0]
	l.length = lead.Shape[axis]
	for a, size := range lead.Dims() {
		var strides [4]int
		for i, v := range views {
			strides[i] = v.Strides[a]
		}
		if a != axis {
			l.others.Push(size, strides)
		}
	}
	for i, v := range views {
		l.dtypes[i], l.first[i] = v.DType, plane(v, 0, v.Strides[axis])
	}
}

// at returns a line of each view, as a matrix of one row.
func (l *lines) at(line int) (m [3]matrix) {
	offsets := l.others.Offsets(line)
	for i := range m {
		m[i] = moved(l.first[i], offsets[i]*l.dtypes[i].Size())
	}
	return m
}

// Scan implements devices.Device.
func (d *Device) Scan(op devices.Reduction, dst, src view, axis int) (err error) {
	w := d.begin()
	defer w.end(&err)
	if dst.Len() > 0 {
		j := scratchValue[scanJob](w)
		j.op = op
		j.set(axis, &dst, &src)
		w.parallel(j, j.others.Len(), 40+3*j.length)
	}
	return nil
}

type scanJob struct {
	lines
	op devices.Reduction
}

func (j *scanJob) run(w *worker, lo, hi int) {
	for line := lo; line < hi; line++ {
		if j.dtypes[0].IsFloat() {
			scanLine[float64](w, j, line)
		} else {
			scanLine[int64](w, j, line)
		}
	}
}

func scanLine[W wide](w *worker, j *scanJob, line int) {
	m, to, level := j.at(line), j.dtypes[0], w.mark()
	var total W
	for at := 0; at < j.length && !w.stopped(); at += mapTile {
		n := min(mapTile, j.length-at)
		totals := scratchSlice[W](w, n)
		for i, x := range native.Slice[W](w.widened(to.Arithmetic(), j.dtypes[1], m[1].At(0, at), 1, n).Addr, n) {
			if at+i > 0 {
				x = folded(j.op, total, x)
			}
			total, totals[i] = x, x
		}
		w.convert(to, m[0].At(0, at), wideType(to), column(totals).T(), 1, n)
		w.release(level)
	}
}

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
	if len(items) < 128 {
		slices.SortFunc(items, func(a, b ranked) int {
			if a.key == b.key {
				return int(a.place - b.place)
			}
			return cmp.Compare(a.key, b.key)
		})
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
