package slices

import (
	"fmt"
	"math"
	"math/rand/v2"
	std "slices"
	"testing"
)

// outcome returns all that a caller could see of a call: its result or its panic, and
// the whole array under its argument.
func outcome(s []float64, f func([]float64) any) (text string) {
	s = append(make([]float64, 0, cap(s)), s...)
	defer func() { text = fmt.Sprint(text, recover() != nil, s[:cap(s)]) }()
	return fmt.Sprintf("%#v", f(s))
}

func TestAgainstTheStandardLibrary(t *testing.T) {
	type S = []float64
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n := r.IntN(20)
		s := make(S, n, n+r.IntN(3))
		for i := range s {
			s[i] = []float64{1, 1.5, 2, 2.5, 3, 4, math.NaN()}[r.IntN(6+n%2)]
		}
		i, j, other := r.IntN(n+2), r.IntN(n+2), S{1, 2}[:r.IntN(3)]
		coarse := func(a, b float64) int { return int(a) - int(b) }
		near := func(a, b float64) bool { return math.Abs(a-b) < 1 }
		big := func(a float64) bool { return a > 2 }
		pair := func(a int, b bool) any { return fmt.Sprint(a, b) }
		for name, fs := range map[string][2]func(S) any{
			"Insert":      {func(s S) any { return Insert(s, i, other...) }, func(s S) any { return std.Insert(s, i, other...) }},
			"Insert self": {func(s S) any { return Insert(s, i, s[n/2:]...) }, func(s S) any { return std.Insert(s, i, s[n/2:]...) }},
			"Replace":     {func(s S) any { return Replace(s, i, j, other...) }, func(s S) any { return std.Replace(s, i, j, other...) }},
			"Delete":      {func(s S) any { return Delete(s, i, j) }, func(s S) any { return std.Delete(s, i, j) }},
			"DeleteFunc":  {func(s S) any { return DeleteFunc(s, big) }, func(s S) any { return std.DeleteFunc(s, big) }},
			"Compact":     {func(s S) any { return Compact(s) }, func(s S) any { return std.Compact(s) }},
			"CompactFunc": {func(s S) any { return CompactFunc(s, near) }, func(s S) any { return std.CompactFunc(s, near) }},
			"Repeat":      {func(s S) any { return Repeat(s, i-1) }, func(s S) any { return std.Repeat(s, i-1) }},
			"Concat":      {func(s S) any { return Concat(s, other) }, func(s S) any { return std.Concat(s, other) }},
			"Clone":       {func(s S) any { return Clone(s) }, func(s S) any { return std.Clone(s) }},
			"Grow":        {func(s S) any { return cap(Grow(s, i-1)) }, func(s S) any { return cap(std.Grow(s, i-1)) }},
			"Reverse":     {func(s S) any { Reverse(s); return 0 }, func(s S) any { std.Reverse(s); return 0 }},
			"Sort":        {func(s S) any { Sort(s); return IsSorted(s) }, func(s S) any { std.Sort(s); return std.IsSorted(s) }},
			"SortFunc":    {func(s S) any { SortFunc(s, coarse); return 0 }, func(s S) any { std.SortFunc(s, coarse); return 0 }},
			"Stable":      {func(s S) any { return SortedStableFunc(Values(s), coarse) }, func(s S) any { return std.SortedStableFunc(std.Values(s), coarse) }},
			"Extremes":    {func(s S) any { return S{Min(s), Max(s), MinFunc(s, coarse), MaxFunc(s, coarse)} }, func(s S) any { return S{std.Min(s), std.Max(s), std.MinFunc(s, coarse), std.MaxFunc(s, coarse)} }},
			"Search":      {func(s S) any { return pair(BinarySearch(s, 2)) }, func(s S) any { return pair(std.BinarySearch(s, 2)) }},
			"Compare":     {func(s S) any { return pair(Compare(s, other), Equal(s, s)) }, func(s S) any { return pair(std.Compare(s, other), std.Equal(s, s)) }},
			"Index":       {func(s S) any { return pair(Index(s, 2), ContainsFunc(s, big)) }, func(s S) any { return pair(std.Index(s, 2), std.ContainsFunc(s, big)) }},
			"Chunk":       {func(s S) any { return Collect(Chunk(s, i)) }, func(s S) any { return std.Collect(std.Chunk(s, i)) }},
		} {
			if got, want := outcome(s, fs[0]), outcome(s, fs[1]); got != want {
				t.Fatalf("%s of %v, with %d, %d and %v:\ngot  %s\nwant %s", name, s, i, j, other, got, want)
			}
		}
	}
}
