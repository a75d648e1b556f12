package arrayfile

import "encoding/binary"

// idxTypes maps the third byte of an IDX file to a key of encodings.
var idxTypes = map[byte]string{0x08: "U8", 0x09: "I8", 0x0b: "I16", 0x0c: "I32", 0x0d: "F32", 0x0e: "F64"}

// readIDX reads MNIST's format: two zeros, the type, the number of axes, the size of
// each, and the elements, all big-endian.
func readIDX(s *source, visit func(Array) error) error {
	magic, err := s.take(4, "the header")
	if err != nil {
		return err
	}
	sizes, err := s.take(4*int64(magic[3]), "the shape")
	if err != nil {
		return err
	}
	shape := make([]int, magic[3])
	for i := range shape {
		shape[i] = int(binary.BigEndian.Uint32(sizes[4*i:]))
	}
	e := encodings[idxTypes[magic[2]]]
	e.bigEndian = true
	if err := s.array(e, shape, false, visit); err != nil {
		return err
	}
	return s.end()
}
