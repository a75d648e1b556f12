package devices

// RotationParams are the settings of a rotary position embedding.
type RotationParams struct {
	Position    int       // of the first row
	Frequencies []float64 // for each pair, the radians that it turns by from row to row; not retained
	Interleaved bool      // whether a pair is neighbours, or else element i and element i+width/2
	Backward    bool      // whether it turns the other way, as its gradient does
}

// Rotator turns the pairs in each row of x [..., length, width].
type Rotator interface {
	// Rotate's angles are as accurate at a late position as at an early one.
	Rotate(y, x View, p RotationParams) error
}
