// Package slices is the standard package of that name, as cells interpret it. It
// is not public API.
package slices

import "iter"

// All yields the indices and elements of s.
func All[Slice ~[]E, E any](s Slice) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for i := 0; i < len(s) && yield(i, s[i]); {
			i++
		}
	}
}

// Backward yields the indices and elements of s, from the last.
func Backward[Slice ~[]E, E any](s Slice) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for i := len(s) - 1; i >= 0 && yield(i, s[i]); {
			i--
		}
	}
}

// Values yields the elements of s.
func Values[Slice ~[]E, E any](s Slice) iter.Seq[E] {
	return func(yield func(E) bool) {
		for i := 0; i < len(s) && yield(s[i]); {
			i++
		}
	}
}

// Chunk yields consecutive parts of s, of n elements but for the last.
func Chunk[Slice ~[]E, E any](s Slice, n int) iter.Seq[Slice] {
	if n < 1 {
		panic("cannot be less than 1")
	}
	return func(yield func(Slice) bool) {
		for rest := s; len(rest) > 0; {
			size := min(n, len(rest))
			if !yield(rest[:size:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// AppendSeq appends the values of seq to s.
func AppendSeq[Slice ~[]E, E any](s Slice, seq iter.Seq[E]) Slice {
	for e := range seq {
		s = append(s, e)
	}
	return s
}

// Collect returns the values of seq as a slice.
func Collect[E any](seq iter.Seq[E]) []E { return AppendSeq[[]E](nil, seq) }

// Index returns the position of the first v in s, or -1.
func Index[S ~[]E, E comparable](s S, v E) int {
	for i, e := range s {
		if v == e {
			return i
		}
	}
	return -1
}

// IndexFunc returns the position of the first element that satisfies f, or -1.
func IndexFunc[S ~[]E, E any](s S, f func(E) bool) int {
	for i, e := range s {
		if f(e) {
			return i
		}
	}
	return -1
}

// Contains reports whether v is in s.
func Contains[S ~[]E, E comparable](s S, v E) bool { return Index(s, v) != -1 }

// ContainsFunc reports whether an element of s satisfies f.
func ContainsFunc[S ~[]E, E any](s S, f func(E) bool) bool { return IndexFunc(s, f) != -1 }

// Equal reports whether two slices have the same elements in the same order.
func Equal[S ~[]E, E comparable](s1, s2 S) bool {
	same := len(s1) == len(s2)
	for i := 0; same && i < len(s1); i++ {
		same = s1[i] == s2[i]
	}
	return same
}

// EqualFunc is Equal with eq to compare the elements.
func EqualFunc[S1 ~[]E1, S2 ~[]E2, E1, E2 any](s1 S1, s2 S2, eq func(E1, E2) bool) bool {
	same := len(s1) == len(s2)
	for i := 0; same && i < len(s1); i++ {
		same = eq(s1[i], s2[i])
	}
	return same
}

// Clone returns a shallow copy of s, or nil if s is nil.
func Clone[S ~[]E, E any](s S) (clone S) {
	if s != nil {
		clone = append(make(S, 0), s...)
	}
	return clone
}

// Clip removes the unused capacity of s.
func Clip[S ~[]E, E any](s S) S { return s[0:len(s):len(s)] }

// Grow makes room for n more elements.
func Grow[S ~[]E, E any](s S, n int) S {
	if n < 0 {
		panic("cannot be negative")
	}
	if missing := len(s) + n - cap(s); missing > 0 {
		return append(s[:cap(s)], make(S, missing)...)[:len(s)]
	}
	return s
}

// Concat returns a new slice of the elements of all the slices.
func Concat[S ~[]E, E any](slices ...S) (all S) {
	total := 0
	for _, part := range slices {
		total += len(part)
	}
	all = Grow(all, total)
	for _, part := range slices {
		all = append(all, part...)
	}
	return all
}

// Repeat returns a new slice of count copies of x.
func Repeat[S ~[]E, E any](x S, count int) S {
	if count < 0 {
		panic("cannot be negative")
	}
	total := len(x) * count
	if count > 0 && total/count != len(x) {
		panic("the result of (len(x) * count) overflows")
	}
	all := make(S, total)
	for filled := copy(all, x); filled < total; filled *= 2 {
		copy(all[filled:], all[:filled])
	}
	return all
}

// Replace puts v in the place of s[i:j], and zeroes what that leaves unused.
func Replace[S ~[]E, E any](s S, i, j int, v ...E) S {
	_ = s[i:j]
	tail := s[j:]
	size := i + len(v) + len(tail)
	var result S
	if size <= cap(s) {
		result, v = s[:size], Clone(v) // v may be a part of s
	} else {
		result = append(s[:i], make(S, size-i)...)
	}
	copy(result[i+len(v):], tail)
	copy(result[i:], v)
	if size < len(s) {
		clear(s[size:])
	}
	return result
}

// Insert puts v before s[i].
func Insert[S ~[]E, E any](s S, i int, v ...E) S {
	_ = s[i:]
	return Replace(s, i, i, v...)
}

// Delete removes s[i:j], and zeroes what that leaves unused.
func Delete[S ~[]E, E any](s S, i, j int) S {
	_ = s[i:j:len(s)]
	return Replace(s, i, j)
}

// DeleteFunc removes the elements that satisfy del, and zeroes what that leaves
// unused.
func DeleteFunc[S ~[]E, E any](s S, del func(E) bool) S {
	kept := 0
	for _, e := range s {
		if !del(e) {
			s[kept] = e
			kept++
		}
	}
	clear(s[kept:])
	return s[:kept]
}

// Compact replaces each run of equal elements by its first.
func Compact[S ~[]E, E comparable](s S) S { return CompactFunc(s, func(a, b E) bool { return a == b }) }

// CompactFunc is Compact with eq to compare each element with the one before it.
func CompactFunc[S ~[]E, E any](s S, eq func(E, E) bool) S {
	var previous E
	started := false
	return DeleteFunc(s, func(e E) bool {
		repeated := started && eq(e, previous)
		previous, started = e, true
		return repeated
	})
}

// Reverse reverses s in place.
func Reverse[S ~[]E, E any](s S) {
	for i := range len(s) / 2 {
		mirror := len(s) - 1 - i
		s[i], s[mirror] = s[mirror], s[i]
	}
}
