package devices

// TopKer finds the greatest few elements without sorting the rest.
type TopKer interface {
	// TopK fills indices with the start of those that a descending Sort of src would give. Along
	// the axis it may be shorter than src.
	TopK(indices, src View, axis int) error
}

// Quantiler finds quantiles without sorting.
type Quantiler interface {
	// Quantile folds src into dst, which is a float, as Reduce does. Each result lies between the two
	// elements nearest to the place q*(n-1) among the n sorted ones, and weights each by its nearness.
	// A NaN makes it NaN, unless those are skipped and something else is left.
	Quantile(dst, src View, q float64, skipNaN bool) error
}

// Triangler copies the part of each matrix on one side of a diagonal, and zeroes the rest.
type Triangler interface {
	// Triangle keeps element [i, j] of the last two axes where j is at most i+offset, or if upper at least
	// that. Dst is dense, and has src's shape and dtype.
	Triangle(dst, src View, offset int, upper bool) error
}
