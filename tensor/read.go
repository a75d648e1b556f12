package tensor

import (
	"iter"
	"math"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Item returns the value of a tensor that has one element. True is 1.
func (t *Tensor) Item() float64 {
	n := t.single("Item")
	if n.DType == devices.Int64 {
		return float64(int64(n.Bits))
	}
	return math.Float64frombits(n.Bits)
}

// Int returns the value of a tensor that has one element, less any fraction.
func (t *Tensor) Int() int {
	n := t.single("Int")
	if n.DType == devices.Int64 {
		return int(n.Bits)
	}
	return int(devices.Truncate(math.Float64frombits(n.Bits), devices.Int64))
}

// Bool reports whether a tensor that has one element is true, or not zero.
func (t *Tensor) Bool() bool {
	n := t.single("Bool")
	return n.Bits != 0 && (n.DType == devices.Int64 || math.Float64frombits(n.Bits) != 0)
}

func (t *Tensor) single(name string) (number devices.View) {
	engine.Inspect(name, t, func(c *engine.Call, v *engine.Value) {
		if v.Len() != 1 {
			c.Fail(ErrShape, "the tensor must have one element, and shape %v has %d; reduce it, or pick one with At", engine.Dims(v.Dims()), v.Len())
		}
		number = c.Number(v)
	})
	return number
}

// Float32s returns a copy of the elements, in row-major order.
func (t *Tensor) Float32s() []float32 {
	return elements("Float32s", t, devices.Float32, func(d devices.DType, b []byte) float32 { return float32(engine.DecodeFloat(d, b)) })
}

// Float64s returns a copy of the elements, in row-major order.
func (t *Tensor) Float64s() []float64 {
	return elements("Float64s", t, devices.Float64, engine.DecodeFloat)
}

// Ints returns a copy of the elements, in row-major order. Floats lose their fraction.
func (t *Tensor) Ints() []int {
	return elements("Ints", t, devices.Int64, func(d devices.DType, b []byte) int { return int(engine.DecodeInt(d, b)) })
}

// Bools returns a copy of the elements, in row-major order. All but zero are true.
func (t *Tensor) Bools() []bool {
	return elements("Bools", t, devices.Bool, func(d devices.DType, b []byte) bool { return engine.DecodeFloat(d, b) != 0 })
}

// readBlock is how many elements are converted on the host at a time.
const readBlock = 1 << 16

func elements[T any](name string, t *Tensor, native devices.DType, decode func(devices.DType, []byte) T) (out []T) {
	engine.Inspect(name, t, func(c *engine.Call, v *engine.Value) { out = readAll(c, v, native, decode) })
	return out
}

func readAll[T any](c *engine.Call, v *engine.Value, native devices.DType, decode func(devices.DType, []byte) T) []T {
	n := v.Len()
	if bytes := int64(n * native.Size()); bytes > engine.HostLimit() {
		c.Fail(ErrOutOfMemory, "a slice for shape %v needs %s, which is more memory than the machine has; range over Values instead", engine.Dims(v.Dims()), engine.Size(bytes))
	}
	v = c.Dense(v)
	out := make([]T, n)
	if v.DType == native {
		c.Read(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(out))), n*native.Size()), v, 0)
		return out
	}
	size := v.DType.Size()
	raw := make([]byte, min(n, readBlock)*size)
	for done := 0; done < n; done += readBlock {
		c.Context().Poll()
		part := out[done:min(n, done+readBlock)]
		c.Read(raw[:len(part)*size], v, done*size)
		for i := range part {
			part[i] = decode(v.DType, raw[i*size:])
		}
	}
	return out
}

// Values yields the elements in row-major order. It reads them a block at a time, and
// holds none of t's memory in between, so a loop that stops early leaves nothing behind.
// If the loop assigns to t, it may see old values or new ones.
func (t *Tensor) Values() iter.Seq[float64] {
	t.meta("Values")
	return func(yield func(float64) bool) {
		var raw []byte
		for done, block := 0, 256; ; block = min(8*block, readBlock) {
			var dtype devices.DType
			engine.Inspect("Values", t, func(c *engine.Call, v *engine.Value) { raw, dtype = readFrom(c, v, done, block, raw), v.DType })
			if len(raw) == 0 {
				return
			}
			for i := 0; i < len(raw); i += dtype.Size() {
				if !yield(engine.DecodeFloat(dtype, raw[i:])) {
					return
				}
			}
			done += len(raw) / dtype.Size()
		}
	}
}

// readFrom reads a run of at most limit elements that starts at a row-major position.
func readFrom(c *engine.Call, v *engine.Value, position, limit int, raw []byte) []byte {
	if position >= v.Len() {
		return nil
	}
	// The run takes whole inner axes while it can, then part of one, then single indices.
	run, whole := 1, true
	for axis := v.Rank - 1; axis >= 0; axis-- {
		size := v.Shape[axis]
		at := position % size
		position /= size
		v.Offset += at * v.Strides[axis]
		v.Shape[axis] = 1
		if whole {
			v.Shape[axis] = min(size-at, limit/run)
		}
		run *= v.Shape[axis]
		whole = whole && v.Shape[axis] == size
	}
	if bytes := run * v.DType.Size(); cap(raw) < bytes {
		raw = make([]byte, bytes)
	} else {
		raw = raw[:bytes]
	}
	c.Read(raw, c.Dense(v), 0)
	return raw
}
