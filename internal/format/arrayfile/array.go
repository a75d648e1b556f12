// Package arrayfile reads and writes .npy, .npz, safetensors and IDX files as plain
// arrays. It is not public API.
//
// Formats are told by content. No reader allocates what a header claims before the
// file has shown that it can hold that much, and none runs code from a file.
package arrayfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// A DType is an element type.
type DType = devices.DType

// The element types.
const (
	Bool     = devices.Bool
	Uint8    = devices.Uint8
	Int32    = devices.Int32
	Int64    = devices.Int64
	Float16  = devices.Float16
	BFloat16 = devices.BFloat16
	Float32  = devices.Float32
	Float64  = devices.Float64
)

// maxRank is NumPy's limit on the number of axes.
const maxRank = 64

// An Array is being read. Data gives its elements in row-major order, little-endian,
// and straight from the file where they need no conversion.
type Array struct {
	DType DType
	Shape []int
	Data  io.Reader
}

// An Entry is a named array to be written. Write is called once, for its elements in
// row-major order, little-endian.
type Entry struct {
	Name  string
	DType DType
	Shape []int
	Write func(io.Writer) error
}

// write calls Write, and checks that it wrote what the header has promised.
func (e Entry) write(w io.Writer) error {
	c := counter{Writer: w}
	if err := e.Write(&c); err != nil {
		return err
	}
	if want, err := byteCount(e.Shape, e.DType.Size()); err != nil || want != c.n {
		return fmt.Errorf("%q has %d bytes, which does not fit its shape %v", e.Name, c.n, e.Shape)
	}
	return nil
}

type counter struct {
	io.Writer
	n int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.n += int64(n)
	return n, err
}

// An encoding is how a file stores an element. Integers that have no DType are
// widened, which loses nothing.
type encoding struct {
	dtype     DType // what it is read as
	size      int   // its bytes in the file
	unsigned  bool
	bigEndian bool
}

// encodings is keyed by the names of safetensors.
var encodings = map[string]encoding{
	"BOOL": {dtype: Bool, size: 1},
	"U8":   {dtype: Uint8, size: 1, unsigned: true},
	"I8":   {dtype: Int32, size: 1},
	"U16":  {dtype: Int32, size: 2, unsigned: true},
	"I16":  {dtype: Int32, size: 2},
	"U32":  {dtype: Int64, size: 4, unsigned: true},
	"I32":  {dtype: Int32, size: 4},
	"U64":  {dtype: Int64, size: 8, unsigned: true},
	"I64":  {dtype: Int64, size: 8},
	"F16":  {dtype: Float16, size: 2},
	"BF16": {dtype: BFloat16, size: 2},
	"F32":  {dtype: Float32, size: 4},
	"F64":  {dtype: Float64, size: 8},
}

// byteCount returns the size of an array, or an error if the shape is absurd.
func byteCount(shape []int, size int) (int64, error) {
	if len(shape) > maxRank {
		return 0, fmt.Errorf("the array has %d axes, and the limit is %d", len(shape), maxRank)
	}
	// An empty axis must not hide an overflow among the others, and there has to be
	// room to widen the elements.
	n := int64(size)
	for _, d := range shape {
		if d < 0 {
			return 0, fmt.Errorf("the shape %v has a negative size", shape)
		}
		if d > 0 && n > math.MaxInt64/8/int64(d) {
			return 0, fmt.Errorf("the shape %v is too large for any machine", shape)
		}
		n *= int64(max(d, 1))
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	return n, nil
}

// plain reports whether decode would have nothing to do.
func (e encoding) plain() bool {
	return e.size == e.dtype.Size() && e.dtype != Bool && (e.size == 1 || !e.bigEndian && !e.unsigned)
}

// decode turns a file's bytes into those of e.dtype, in place where it can.
func (e encoding) decode(data []byte) ([]byte, error) {
	if e.bigEndian && e.size > 1 {
		for i := 0; i < len(data); i += e.size {
			slices.Reverse(data[i : i+e.size])
		}
	}
	switch {
	case e.dtype == Bool:
		for i, b := range data {
			data[i] = min(b, 1)
		}
	case e.unsigned && e.size == 8:
		for i := 0; i < len(data); i += 8 {
			if v := binary.LittleEndian.Uint64(data[i:]); v > math.MaxInt64 {
				return nil, fmt.Errorf("the uint64 value %d does not fit in int64", v)
			}
		}
	case e.size < e.dtype.Size():
		return e.widen(data), nil
	}
	return data, nil
}

func (e encoding) widen(data []byte) []byte {
	to := e.dtype.Size()
	out := make([]byte, len(data)/e.size*to)
	for i, o := 0, 0; i < len(data); i, o = i+e.size, o+to {
		copy(out[o:], data[i:i+e.size])
		if !e.unsigned && data[i+e.size-1] >= 0x80 {
			for k := e.size; k < to; k++ {
				out[o+k] = 0xff
			}
		}
	}
	return out
}

// rowMajor reorders elements of the given size that are in column-major order.
func rowMajor(data []byte, shape []int, size int) []byte {
	strides := make([]int, len(shape))
	for axis, step := 0, size; axis < len(shape); axis++ {
		strides[axis] = step
		step *= shape[axis]
	}
	out := make([]byte, len(data))
	index := make([]int, len(shape))
	for to, from := 0, 0; to < len(out); to += size {
		if to%chunk == 0 {
			task.Current().Poll()
		}
		copy(out[to:to+size], data[from:])
		for axis := len(index) - 1; axis >= 0; axis-- {
			index[axis]++
			from += strides[axis]
			if index[axis] < shape[axis] {
				break
			}
			from -= index[axis] * strides[axis]
			index[axis] = 0
		}
	}
	return out
}
