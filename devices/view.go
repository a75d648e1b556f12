package devices

import (
	"fmt"
	"math"
)

// MaxRank is the most axes that a view can have.
const MaxRank = 12

// A View is a strided window on an allocation: element [i, j] lies at
// Offset + i*Strides[0] + j*Strides[1], counted in elements. An operand of Map may
// instead be a scalar. The zero View stands for an absent argument.
type View struct {
	Mem     Memory
	Offset  int
	Bits    uint64 // a scalar's value: a Float64 or an Int64, as DType says
	DType   DType
	Const   bool // whether this is a scalar
	Rank    int
	Shape   [MaxRank]int
	Strides [MaxRank]int
}

// Dense returns the row-major view that starts at the beginning of m.
func Dense(m Memory, d DType, shape ...int) View {
	v := View{Mem: m, DType: d, Rank: len(shape)}
	stride := 1
	for i := len(shape) - 1; i >= 0; i-- {
		v.Shape[i], v.Strides[i] = shape[i], stride
		stride *= shape[i]
	}
	return v
}

// Scalar returns an operand of Map that is x everywhere.
func Scalar(x float64) View { return View{Const: true, DType: Float64, Bits: math.Float64bits(x)} }

// IntScalar returns an operand of Map that is n everywhere.
func IntScalar(n int64) View { return View{Const: true, DType: Int64, Bits: uint64(n)} }

// Absent reports whether v stands for no argument.
func (v *View) Absent() bool { return v.Mem == 0 && !v.Const }

// Dims returns the shape. The slice points into v.
func (v *View) Dims() []int { return v.Shape[:v.Rank] }

// Len returns the number of elements.
func (v *View) Len() int {
	n := 1
	for _, size := range v.Dims() {
		n *= size
	}
	return n
}

// IsDense reports whether the elements lie in row-major order with no gaps.
func (v *View) IsDense() bool {
	stride := 1
	for i := v.Rank - 1; i >= 0; i-- {
		if v.Shape[i] != 1 && v.Strides[i] != stride {
			return v.Len() == 0
		}
		stride *= v.Shape[i]
	}
	return true
}

// Transposed returns v with two axes exchanged.
func (v View) Transposed(a, b int) View {
	v.Shape[a], v.Shape[b] = v.Shape[b], v.Shape[a]
	v.Strides[a], v.Strides[b] = v.Strides[b], v.Strides[a]
	return v
}

// StrideAlong returns the stride of v along an axis of a shape of the given rank
// to which v broadcasts.
func (v *View) StrideAlong(axis, rank int) int {
	axis -= rank - v.Rank
	if axis < 0 || v.Shape[axis] == 1 {
		return 0
	}
	return v.Strides[axis]
}

func (v View) String() string {
	switch {
	case v.Const && v.DType == Int64:
		return fmt.Sprint(int64(v.Bits))
	case v.Const:
		return fmt.Sprint(math.Float64frombits(v.Bits))
	case v.Absent():
		return "none"
	}
	return fmt.Sprintf("%v%v strides %v offset %d", v.DType, v.Dims(), v.Strides[:v.Rank], v.Offset)
}

// A Loop is a nest of loops that walks up to four views together, outermost
// first. The zero Loop visits one element.
type Loop struct {
	Rank    int
	Shape   [MaxRank]int
	Strides [MaxRank][4]int // by axis, then by view
}

// Push adds an inner loop. It drops one of size 1, and merges it with the loop
// outside it where every view allows, so the order of the visit does not change.
func (l *Loop) Push(size int, strides [4]int) {
	if size == 1 {
		return
	}
	if i := l.Rank - 1; i >= 0 && l.Strides[i] == [4]int{size * strides[0], size * strides[1], size * strides[2], size * strides[3]} {
		l.Shape[i] *= size
		l.Strides[i] = strides
		return
	}
	l.Shape[l.Rank], l.Strides[l.Rank] = size, strides
	l.Rank++
}

// Len returns the number of elements that l visits.
func (l *Loop) Len() int {
	n := 1
	for _, size := range l.Shape[:l.Rank] {
		n *= size
	}
	return n
}

// Offsets returns how far each view has moved at step i of the visit.
func (l *Loop) Offsets(i int) (offsets [4]int) {
	for axis := l.Rank - 1; axis >= 0 && i > 0; axis-- {
		at := i
		if axis > 0 {
			at, i = i%l.Shape[axis], i/l.Shape[axis]
		}
		for v, stride := range &l.Strides[axis] {
			offsets[v] += at * stride
		}
	}
	return offsets
}

// Elementwise sets l to the shortest nest that visits dst in the order of its
// memory, with the operands broadcast to it.
func (l *Loop) Elementwise(dst, a, b, c *View) {
	var order [MaxRank]int
	for axis := range dst.Rank {
		i := axis
		for ; i > 0 && abs(dst.Strides[order[i-1]]) < abs(dst.Strides[axis]); i-- {
			order[i] = order[i-1]
		}
		order[i] = axis
	}
	l.Rank = 0
	for _, axis := range order[:dst.Rank] {
		l.Push(dst.Shape[axis], [4]int{
			dst.Strides[axis], a.StrideAlong(axis, dst.Rank), b.StrideAlong(axis, dst.Rank), c.StrideAlong(axis, dst.Rank),
		})
	}
}

func abs(n int) int { return max(n, -n) }
