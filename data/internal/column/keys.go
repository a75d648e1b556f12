package column

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Keys gives the cells of the views numbers below count, equal ones for equal values and 0
// for no value. Numbers and dates compare by value, and any mixture of kinds as text.
// Among text, NA is a value like any other, for it may be Namibia.
func Keys(views ...*View) (keys [][]int32, count int) {
	numbers, times := true, true
	for _, w := range views {
		v := w.Values()
		numbers, times = numbers && v.Kind <= Float && !v.rounded, times && (v.Kind == Time || v.Kind == Empty)
	}
	if numbers || times {
		keyOf := numbering[[2]int64]{}
		for _, w := range views {
			keys = append(keys, w.valueKeys(keyOf))
		}
		return keys, len(keyOf) + 1
	}
	keyOf := numbering[string]{}
	for _, w := range views {
		keys = append(keys, w.textKeys(keyOf))
	}
	return keys, len(keyOf) + 1
}

// A numbering counts from 1, in order of first appearance.
type numbering[K comparable] map[K]int32

func (n numbering[K]) of(k K) int32 {
	key, ok := n[k]
	if !ok {
		key = int32(len(n) + 1)
		n[k] = key
	}
	return key
}

func (w *View) valueKeys(keyOf numbering[[2]int64]) []int32 {
	v, keys := w.Values(), make([]int32, w.N)
	for i := range keys {
		Poll(i)
		switch row := w.row(i); {
		case w.missing(row):
		case v.Kind != Float:
			keys[i] = keyOf.of([2]int64{v.Ints[row], v.nanos(row)})
		case isInt64(v.Floats[row]):
			keys[i] = keyOf.of([2]int64{int64(v.Floats[row]), 0})
		default:
			keys[i] = keyOf.of([2]int64{int64(math.Float64bits(v.Floats[row])), -1})
		}
	}
	return keys
}

func isInt64(x float64) bool { return x == math.Trunc(x) && x >= -1<<63 && x < 1<<63 }

func (w *View) textKeys(keyOf numbering[string]) []int32 {
	v, keys := w.Values(), make([]int32, w.N)
	var ofWord []int32 // spares the hashing of repeats
	if v.Codes != nil && len(v.Words) < w.N {
		ofWord = make([]int32, len(v.Words))
	}
	for i := range keys {
		Poll(i)
		row := w.row(i)
		known := ofWord != nil && row >= 0 && v.Codes[row] >= 0
		if known && ofWord[v.Codes[row]] != 0 {
			keys[i] = ofWord[v.Codes[row]]
		} else if text := w.text(row); text != "" && (v.Kind == Text || v.Kind == Empty || !w.missing(row)) {
			if keys[i] = keyOf.of(text); known {
				ofWord[v.Codes[row]] = keys[i]
			}
		}
	}
	return keys
}

// Combine replaces each of a's keys with one for its pair in a and b. If strict, a pair
// with a 0 is 0. It returns the count of the new keys.
func Combine(a, b [][]int32, strict bool) int {
	keyOf := numbering[[2]int32]{}
	for side, keys := range a {
		for i, key := range keys {
			Poll(i)
			if other := b[side][i]; strict && (key == 0 || other == 0) {
				keys[i] = 0
			} else {
				keys[i] = keyOf.of([2]int32{key, other})
			}
		}
	}
	return len(keyOf) + 1
}

// Bucket sorts rows by their keys, and keeps the order of equals. Those with key k are then
// sorted[starts[k]:starts[k+1]]. Nil rows stand for all of them, in order.
func Bucket(rows, keys []int32, count int) (sorted, starts []int32) {
	starts = make([]int32, count+2)
	for _, key := range keys {
		starts[key+2]++
	}
	for k := 2; k < len(starts); k++ {
		starts[k] += starts[k-1]
	}
	sorted = make([]int32, len(keys))
	for i := range sorted {
		row := int32(i)
		if rows != nil {
			row = rows[i]
		}
		next := &starts[keys[row]+1]
		sorted[*next] = row
		*next++
	}
	return sorted, starts[:count+1]
}

// Ranks is Keys for one view, with keys that rise or fall with the values. Missing values
// come last either way.
func (w *View) Ranks(descending bool) (ranks []int32, count int) {
	keys, count := Keys(w)
	ranks = keys[0]
	type value struct {
		key   int32
		whole int64
		float float64
		text  string
	}
	var values []value
	v, seen := w.Values(), make([]bool, count)
	for i, key := range ranks {
		if Poll(i); seen[key] || w.Missing(i) {
			continue
		}
		x, row := value{key: key}, w.row(i)
		if v.Ints != nil {
			x.whole, x.float = v.Ints[row], float64(v.nanos(row))
		} else if v.Floats != nil {
			x.float = v.Floats[row]
		}
		if v.Kind == Text || v.rounded {
			x.text = w.text(row)
		}
		seen[key], values = true, append(values, x)
	}
	comparisons := 0
	slices.SortFunc(values, func(a, b value) int {
		comparisons++
		Poll(comparisons)
		return cmp.Or(cmp.Compare(a.whole, b.whole), cmp.Compare(a.float, b.float), strings.Compare(a.text, b.text))
	})
	if descending {
		slices.Reverse(values)
	}
	rankOf := slices.Repeat([]int32{int32(len(values))}, count)
	for rank, x := range values {
		rankOf[x.key] = int32(rank)
	}
	for i, key := range ranks {
		ranks[i] = rankOf[key]
	}
	return ranks, len(values) + 1
}
