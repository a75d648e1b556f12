package engine

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// Meta describes a tensor without holding its buffer.
type Meta struct {
	Dev   *Device
	DType devices.DType
	Rank  int
	Shape [devices.MaxRank]int
}

// Meta returns the description of v.
func (v *Value) Meta() Meta { return Meta{v.Dev, v.DType, v.Rank, v.Shape} }

// Dims returns the shape. The slice points into m.
func (m *Meta) Dims() []int { return m.Shape[:m.Rank] }

// Len returns the number of elements.
func (m *Meta) Len() int {
	n := 1
	for _, size := range m.Dims() {
		n *= size
	}
	return n
}

// Broadcast widens m's shape to take in another, and reports whether the two agree.
func (m *Meta) Broadcast(shape []int) bool {
	if extra := len(shape) - m.Rank; extra > 0 {
		copy(m.Shape[extra:], m.Dims())
		copy(m.Shape[:], shape[:extra])
		m.Rank = len(shape)
	}
	own := m.Shape[m.Rank-len(shape):]
	for i, size := range shape {
		if own[i] == 1 {
			own[i] = size
		} else if size != 1 && size != own[i] {
			return false
		}
	}
	return true
}

// Broadcasts reports whether shape from can be stretched to shape to.
func Broadcasts(from, to []int) bool {
	if len(from) > len(to) {
		return false
	}
	to = to[len(to)-len(from):]
	for i, size := range from {
		if size != 1 && size != to[i] {
			return false
		}
	}
	return true
}

// PerAxis is a number for each axis, as the parameter of an operation. Unlike a slice, it
// lets the caller's list stay on its stack.
type PerAxis struct {
	n    int
	list [devices.MaxRank]int
}

// PerAxisOf copies a list. If that is too long for any tensor, it panics in the name of op.
func PerAxisOf(op string, list []int) (p PerAxis) {
	checkRank(op, list)
	p.n = copy(p.list[:], list)
	return p
}

// List returns the numbers. The slice points into p.
func (p *PerAxis) List() []int { return p.list[:p.n] }

// Dims copies a shape for a message, so that the caller's slice can stay on its stack.
func Dims(shape []int) []int { return append([]int{}, shape...) }

// Axis resolves an axis of shape that may count from the end. A scalar is taken to
// have one axis, as in PyTorch.
func Axis(op string, axis int, shape []int) int {
	rank := max(len(shape), 1)
	if axis < -rank || axis >= rank {
		Fail(op, ErrShape, "axis %d is out of range for shape %v", axis, Dims(shape))
	}
	return (axis + rank) % rank
}

func checkRank(op string, shape []int) {
	if len(shape) > devices.MaxRank {
		Fail(op, ErrShape, "shape %v has %d axes, and a tensor can have at most %d", Dims(shape), len(shape), devices.MaxRank)
	}
}

// maxElements keeps every size in bytes, rounded up, inside an int.
const maxElements = 1 << 58

// Elements returns the product of a shape, and panics unless a tensor can have it.
func Elements(op string, shape []int) int {
	checkRank(op, shape)
	n := 1
	for _, size := range shape {
		if size < 0 {
			Fail(op, ErrShape, "shape %v has a negative size", Dims(shape))
		}
		if size|n >= 1<<29 && size > maxElements/n {
			Fail(op, ErrOutOfMemory, "shape %v has more elements than any memory can hold", Dims(shape))
		}
		n *= max(size, 1)
	}
	if slices.Contains(shape, 0) {
		return 0
	}
	return n
}
