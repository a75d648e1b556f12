package devices

import "math/bits"

// A Distribution says how Random turns the words of [Philox] into elements.
//
// A block of four words w0..w3 makes four narrow elements, one from each word, or
// two wide ones (Float64 and Int64), from w0<<32|w1 and from w2<<32|w3. Uniform and
// RandomBits agree across devices bit for bit, and Normal to within rounding.
type Distribution uint8

const (
	// Uniform fills a float dtype from [0, 1): the top p bits of an element's word
	// times 2^-p, where p is the dtype's precision (11, 8, 24 or 53).
	Uniform Distribution = iota
	// Normal fills a float dtype with standard normal numbers. Each pair of Uniform
	// elements u, v (Float32 ones, for the 16-bit types) gives r*cos(2πv) and
	// r*sin(2πv), with r = sqrt(-2*log(1-u)).
	Normal
	// RandomBits fills Int64 from [0, 2^63): the top 63 bits of an element's word.
	RandomBits
)

// Blocks returns how many blocks n elements of a dtype use up.
func (Distribution) Blocks(d DType, n int) uint64 {
	if d.Size() == 8 {
		return uint64(n+1) / 2
	}
	return uint64(n+3) / 4
}

// The constants of Philox: the multipliers, and what each round adds to the key.
const (
	PhiloxFactor0, PhiloxFactor1 = 0xD2511F53, 0xCD9E8D57
	PhiloxStep0, PhiloxStep1     = 0x9E3779B9, 0xBB67AE85
)

// Philox returns one block of Philox4x32-10 (Salmon et al., 2011). The key is the
// seed and the counter is the block's number, both with the low word first.
func Philox(seed, block uint64) [4]uint32 {
	k0, k1 := uint32(seed), uint32(seed>>32)
	c0, c1, c2, c3 := uint32(block), uint32(block>>32), uint32(0), uint32(0)
	for range 10 {
		hi0, lo0 := bits.Mul32(PhiloxFactor0, c0)
		hi1, lo1 := bits.Mul32(PhiloxFactor1, c2)
		c0, c1, c2, c3 = hi1^c1^k0, lo1, hi0^c3^k1, lo0
		k0 += PhiloxStep0
		k1 += PhiloxStep1
	}
	return [4]uint32{c0, c1, c2, c3}
}
