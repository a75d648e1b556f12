package devices

// QuantMatMuler multiplies by weights that are stored in 8 or 4 bits, without a copy of them
// all in floats.
//
// The weights W are [n, k], where k is a multiple of 32. Each block of 32 along k has a scale
// in scales [n, k/32], which is BFloat16. Codes is Uint8. With 8 bits it is [n, k], each byte is
// a signed code, and W is code × scale. With 4 bits it is [n, k/2]: byte j of a block's 16 holds
// element j in its low half and element j+16 in its high half, and W is (code - 8) × scale.
type QuantMatMuler interface {
	// QuantMatMul sets dst [m, n] to x [m, k] times the transpose of W. They have one dtype,
	// which computes in Float32.
	QuantMatMul(dst, x, codes, scales View, bits int) error
}
