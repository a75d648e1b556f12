package devices

// TopKer finds the greatest few elements without sorting the rest.
type TopKer interface {
	// TopK fills indices with the start of those that a descending Sort of src would give. Along
	// the axis it may be shorter than src.
	TopK(indices, src View, axis int) error
}
