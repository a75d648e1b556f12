package tensor

import (
	"encoding/binary"
	"math"
	"reflect"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Zeros returns a Float32 tensor of zeros. With no shape, it is a scalar. For another
// dtype, this and the other makers are methods of [DType]: tensor.Float64.Zeros(3).
func Zeros(shape ...int) *Tensor { return Float32.Zeros(shape...) }

// Ones returns a Float32 tensor of ones.
func Ones(shape ...int) *Tensor { return Float32.Ones(shape...) }

// Full returns a Float32 tensor that is v everywhere.
func Full(v float64, shape ...int) *Tensor { return Float32.Full(v, shape...) }

// ZerosLike returns zeros with the shape, dtype and device of t.
func ZerosLike(t *Tensor) *Tensor { return fullLike("ZerosLike", t, 0) }

// OnesLike returns ones with the shape, dtype and device of t.
func OnesLike(t *Tensor) *Tensor { return fullLike("OnesLike", t, 1) }

// FullLike returns a tensor that is v everywhere, with the shape, dtype and device of t.
func FullLike(t *Tensor, v float64) *Tensor { return fullLike("FullLike", t, v) }

func fullLike(op string, t *Tensor, v float64) *Tensor {
	m := t.meta(op)
	return engine.Fill[Tensor](op, m.Dev, m.DType, engine.Float(v), m.Dims())
}

// Eye returns the Float32 identity matrix of n rows.
func Eye(n int) *Tensor { return Float32.Eye(n) }

// Arange returns the Int64 tensor 0, 1, ..., n-1.
func Arange(n int) *Tensor { return arange("Arange", engine.Default(), n) }

func arange(name string, d *engine.Device, n int) *Tensor {
	return generate(name, d, devices.Int64, []int{n}, func(dst []int64, first int) {
		for i := range dst {
			dst[i] = int64(first + i)
		}
	})
}

// Linspace returns n evenly spaced Float32 numbers from lo to hi, both included.
func Linspace(lo, hi float64, n int) *Tensor { return Float32.Linspace(lo, hi, n) }

// generate returns a tensor whose elements are of Go's type E. Fill gets them in order, some whole
// entries of the first axis at a time, and the place of the first.
func generate[E int64 | float32 | float64](name string, d *engine.Device, dtype devices.DType, shape []int, fill func(dst []E, first int)) *Tensor {
	return engine.Uploaded[Tensor](name, d, dtype, shape, func(c *engine.Call, out *engine.Value) {
		n, size := out.Len(), dtype.Size()
		if n == 0 {
			return
		}
		stage := make([]E, min(n, stageSize/size-stageSize/size%(n/shape[0])))
		for first := 0; first < n; first += len(stage) {
			stage = stage[:min(len(stage), n-first)]
			fill(stage, first)
			c.Write(out, first*size, unsafe.Slice((*byte)(unsafe.Pointer(&stage[0])), len(stage)*size))
			c.Context().Poll()
		}
	})
}

// A writer fills a new value from the host, in order.
type writer struct {
	call  *engine.Call
	out   *engine.Value
	done  int
	stage []byte
}

// stageSize is how many bytes a writer gathers before it goes to the device.
const stageSize = 64 << 10

// written returns a new tensor that fill has written.
func written(name string, d *engine.Device, dtype devices.DType, shape []int, fill func(*writer)) *Tensor {
	return engine.Uploaded[Tensor](name, d, dtype, shape, func(c *engine.Call, out *engine.Value) {
		w := writer{call: c, out: out}
		fill(&w)
		w.flush()
	})
}

func (w *writer) makeRoom() {
	if w.stage == nil {
		w.stage = make([]byte, 0, min(stageSize, w.out.Len()*w.out.DType.Size()))
	}
	if len(w.stage) >= stageSize {
		w.flush()
		w.call.Context().Poll()
	}
}

func (w *writer) flush() {
	w.call.Write(w.out, w.done, w.stage)
	w.done, w.stage = w.done+len(w.stage), w.stage[:0]
}

func (w *writer) write(b []byte) {
	if len(b) < stageSize && len(b) < w.out.Len()*w.out.DType.Size() {
		w.makeRoom()
		w.stage = append(w.stage, b...)
		return
	}
	w.flush()
	w.call.Write(w.out, w.done, b)
	w.done += len(b)
}

// Of copies a number, or nested slices or arrays of numbers, into a tensor.
//
// It keeps the element type: float64 gives Float64, and int gives Int64. A Go integer
// type with no dtype of its own gives the next wider one. A mat.Matrix of gonum gives Float64,
// with one axis if it is a mat.Vector.
func Of(v any) *Tensor {
	value := reflect.ValueOf(v)
	if m, ok := v.(matrix); ok && value.Kind() != reflect.Slice && value.Kind() != reflect.Array {
		return ofMatrix(m)
	}
	shape, dtype := layoutOf("Of", value)
	return written("Of", engine.Default(), dtype, shape, func(w *writer) { w.nested(value, shape, 0) })
}

// matrix is the part of gonum's mat.Matrix that gives its elements.
type matrix interface {
	Dims() (rows, cols int)
	At(i, j int) float64
}

func ofMatrix(m matrix) *Tensor {
	if v := reflect.ValueOf(m); v.Kind() == reflect.Pointer && v.IsNil() {
		engine.Fail("Of", ErrArgument, "cannot make a tensor of a nil %T", m)
	}
	rows, cols := m.Dims()
	shape := []int{rows, cols}
	if _, vector := m.(interface{ AtVec(int) float64 }); vector {
		shape = []int{rows * cols}
	}
	return written("Of", engine.Default(), devices.Float64, shape, func(w *writer) {
		for i := range rows * cols {
			w.makeRoom()
			w.stage = binary.LittleEndian.AppendUint64(w.stage, math.Float64bits(m.At(i/cols, i%cols)))
		}
	})
}

var dtypeOfKind = map[reflect.Kind]devices.DType{
	reflect.Bool: devices.Bool, reflect.Uint8: devices.Uint8, reflect.Float32: devices.Float32, reflect.Float64: devices.Float64,
	reflect.Int8: devices.Int32, reflect.Int16: devices.Int32, reflect.Uint16: devices.Int32, reflect.Int32: devices.Int32,
	reflect.Int: devices.Int64, reflect.Int64: devices.Int64, reflect.Uint32: devices.Int64, reflect.Uint: devices.Int64, reflect.Uint64: devices.Int64,
}

// layoutOf takes the shape from the first element at each depth.
func layoutOf(op string, v reflect.Value) (shape []int, dtype devices.DType) {
	if !v.IsValid() {
		engine.Fail(op, ErrArgument, "cannot make a tensor of nil")
	}
	whole := v.Type()
	t := whole
	for ; t.Kind() == reflect.Slice || t.Kind() == reflect.Array; t = t.Elem() {
		if shape = append(shape, v.Len()); len(shape) > devices.MaxRank {
			engine.Fail(op, ErrShape, "%v is nested deeper than the %d axes that a tensor can have", whole, devices.MaxRank)
		}
		if v.Len() > 0 {
			v = v.Index(0)
		} else {
			v = reflect.Zero(t.Elem())
		}
	}
	dtype, ok := dtypeOfKind[t.Kind()]
	switch {
	case t == reflect.TypeFor[*Tensor]():
		engine.Fail(op, ErrArgument, "cannot make a tensor of %v; use Clone for one tensor, and tensor.Stack for several", whole)
	case !ok:
		engine.Fail(op, ErrDType, "cannot make a tensor of %v; give a number, or slices of a number type such as []float32", whole)
	}
	return shape, dtype
}

func (w *writer) nested(v reflect.Value, shape []int, axis int) {
	if axis == len(shape) {
		w.number(v)
		return
	}
	if v.Len() != shape[axis] {
		w.call.Fail(ErrShape, "the slices are ragged: along axis %d, the first has %d elements and another has %d", axis, shape[axis], v.Len())
	}
	if axis == len(shape)-1 && v.Kind() == reflect.Slice {
		// Every machine that this runs on is little-endian, as devices are.
		if elem := v.Type().Elem(); int(elem.Size()) == w.out.DType.Size() && elem.Kind() != reflect.Uint && elem.Kind() != reflect.Uint64 {
			w.write(unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(elem.Size())))
			return
		}
	}
	for i := range v.Len() {
		w.nested(v.Index(i), shape, axis+1)
	}
}

func (w *writer) number(v reflect.Value) {
	var bits uint64
	switch {
	case v.Kind() == reflect.Float32:
		bits = uint64(math.Float32bits(float32(v.Float())))
	case v.CanFloat():
		bits = math.Float64bits(v.Float())
	case v.CanInt():
		bits = uint64(v.Int())
	case v.CanUint():
		if bits = v.Uint(); bits > math.MaxInt64 {
			w.call.Fail(ErrDType, "%d does not fit in int64", bits)
		}
	case v.Bool():
		bits = 1
	}
	var raw [8]byte
	binary.LittleEndian.PutUint64(raw[:], bits)
	w.makeRoom()
	w.stage = append(w.stage, raw[:w.out.DType.Size()]...)
}
