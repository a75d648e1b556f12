// Package cmp is the standard package of that name, as cells interpret it. It is
// not public API.
package cmp

// Ordered is any type that supports the operators <, <=, >= and >.
type Ordered interface {
	~string | ~float32 | ~float64 |
		~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Less reports whether x comes before y. NaN comes before every number.
func Less[T Ordered](x, y T) bool {
	return x < y || x != x && y == y //nolint:staticcheck // only NaN differs from itself
}

// Compare returns -1, 0 or +1 as x comes before, with or after y.
func Compare[T Ordered](x, y T) int {
	switch {
	case x == y:
		return 0
	case x < y:
		return -1
	case x > y:
		return 1
	case Less(x, y):
		return -1
	case Less(y, x):
		return 1
	}
	return 0
}

// Or returns the first argument that is not zero, or zero.
func Or[T comparable](vals ...T) (first T) {
	for _, v := range vals {
		if v != first {
			return v
		}
	}
	return first
}
