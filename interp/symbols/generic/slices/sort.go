package slices

import (
	"cmp"
	"iter"
	"sort"
)

// Sort sorts x in ascending order, with NaNs first.
func Sort[S ~[]E, E cmp.Ordered](x S) {
	switch plain := any([]E(x)).(type) {
	case []int:
		sort.Ints(plain)
	case []float64:
		sort.Float64s(plain)
	case []string:
		sort.Strings(plain)
	default:
		sort.Slice(x, func(i, j int) bool { return cmp.Less(x[i], x[j]) })
	}
}

// SortFunc sorts x in the order that cmp gives.
func SortFunc[S ~[]E, E any](x S, cmp func(a, b E) int) {
	sort.Slice(x, func(i, j int) bool { return cmp(x[i], x[j]) < 0 })
}

// SortStableFunc is SortFunc that keeps equal elements in their order.
func SortStableFunc[S ~[]E, E any](x S, cmp func(a, b E) int) {
	sort.SliceStable(x, func(i, j int) bool { return cmp(x[i], x[j]) < 0 })
}

// Sorted returns the values of seq in ascending order.
func Sorted[E cmp.Ordered](seq iter.Seq[E]) []E {
	values := Collect(seq)
	Sort(values)
	return values
}

// SortedFunc returns the values of seq in the order that cmp gives.
func SortedFunc[E any](seq iter.Seq[E], cmp func(E, E) int) []E {
	values := Collect(seq)
	SortFunc(values, cmp)
	return values
}

// SortedStableFunc is SortedFunc that keeps equal values in their order.
func SortedStableFunc[E any](seq iter.Seq[E], cmp func(E, E) int) []E {
	values := Collect(seq)
	SortStableFunc(values, cmp)
	return values
}

// IsSorted reports whether x is in ascending order.
func IsSorted[S ~[]E, E cmp.Ordered](x S) bool { return IsSortedFunc(x, cmp.Compare[E]) }

// IsSortedFunc reports whether x is in the order that cmp gives.
func IsSortedFunc[S ~[]E, E any](x S, cmp func(a, b E) int) bool {
	i := len(x) - 1
	for i > 0 && cmp(x[i], x[i-1]) >= 0 {
		i--
	}
	return i <= 0
}

// Min returns the least element of x, or NaN if there is one. x must not be empty.
func Min[S ~[]E, E cmp.Ordered](x S) E {
	least := first(x, "Min")
	for _, e := range x {
		least = min(least, e)
	}
	return least
}

// Max returns the greatest element of x, or NaN if there is one. x must not be
// empty.
func Max[S ~[]E, E cmp.Ordered](x S) E {
	greatest := first(x, "Max")
	for _, e := range x {
		greatest = max(greatest, e)
	}
	return greatest
}

// MinFunc returns the first of the least elements by cmp. x must not be empty.
func MinFunc[S ~[]E, E any](x S, cmp func(a, b E) int) E {
	least := first(x, "MinFunc")
	for _, e := range x[1:] {
		if cmp(e, least) < 0 {
			least = e
		}
	}
	return least
}

// MaxFunc returns the first of the greatest elements by cmp. x must not be empty.
func MaxFunc[S ~[]E, E any](x S, cmp func(a, b E) int) E {
	greatest := first(x, "MaxFunc")
	for _, e := range x[1:] {
		if cmp(e, greatest) > 0 {
			greatest = e
		}
	}
	return greatest
}

func first[S ~[]E, E any](x S, caller string) E {
	if len(x) == 0 {
		panic("slices." + caller + ": empty list")
	}
	return x[0]
}

// Compare orders two slices by their first differing element, then by length.
func Compare[S ~[]E, E cmp.Ordered](s1, s2 S) int { return CompareFunc(s1, s2, cmp.Compare[E]) }

// CompareFunc is Compare with a function to order the elements.
func CompareFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, compare func(E1, E2) int) int {
	for i := range min(len(s1), len(s2)) {
		if order := compare(s1[i], s2[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(s1), len(s2))
}

// BinarySearch returns where target is or would be in sorted x, and whether it is
// there.
func BinarySearch[S ~[]E, E cmp.Ordered](x S, target E) (int, bool) {
	return BinarySearchFunc(x, target, cmp.Compare[E])
}

// BinarySearchFunc is BinarySearch with cmp to order an element and the target.
func BinarySearchFunc[S ~[]E, E, T any](x S, target T, cmp func(E, T) int) (int, bool) {
	at := sort.Search(len(x), func(i int) bool { return cmp(x[i], target) >= 0 })
	return at, at < len(x) && cmp(x[at], target) == 0
}
