package linalg

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg/internal/dense"
)

// The kinds of a *tensor.Error for a matrix that has no answer.
var (
	ErrSingular   = dense.ErrSingular
	ErrIndefinite = dense.ErrIndefinite
)

// ten and backward keep the formulas short.
type (
	ten      = *tensor.Tensor
	backward = engine.Backward[tensor.Tensor]
)

// onHost calls f with its operands in Float64 on the CPU, which is all that the operations of
// this package take. It returns the results in the operands' dtype and on their device.
func onHost(op string, f func(in []ten) []ten, operands ...ten) []ten {
	first := engine.Describe(op, operands[0])
	if first.Rank < 2 {
		engine.Fail(op, tensor.ErrShape, "a matrix needs two axes or more, and this has shape %v", operands[0].Shape())
	}
	dtype := tensor.Float32
	for _, t := range operands {
		m := engine.Describe(op, t)
		if m.DType != devices.Float32 && m.DType != devices.Float64 {
			engine.Fail(op, tensor.ErrDType, "it takes float32 or float64, not %v; convert with As(tensor.Float32)", m.DType)
		} else if m.DType == devices.Float64 {
			dtype = tensor.Float64
		}
		if m.Dev != first.Dev {
			engine.Fail(op, tensor.ErrDevice, "the operands are on %s and on %s; move one with To", first.Dev.Name, m.Dev.Name)
		}
	}
	in := make([]ten, len(operands))
	for i, t := range operands {
		in[i] = tensor.Scoped(func() ten { return t.To("cpu").As(tensor.Float64) })
		defer in[i].Release()
	}
	results := f(in)
	for i, t := range results {
		results[i] = tensor.Scoped(func() ten {
			if !t.DType().IsFloat() {
				return t.To(first.Dev.Name)
			}
			return t.As(dtype).To(first.Dev.Name)
		})
		t.Release()
	}
	return results
}

// single is onHost for one result. It runs f in a Scope.
func single(op string, f func(in []ten) ten, operands ...ten) ten {
	return tensor.Scoped(func() ten { return onHost(op, func(in []ten) []ten { return []ten{f(in)} }, operands...)[0] })
}

func batchOf(shape []int) []int { return shape[: len(shape)-2 : len(shape)-2] }

// sides returns those of the first input's matrices.
func sides(c *engine.Call) (rows, cols int) {
	shape := c.In(0).Dims()
	return shape[len(shape)-2], shape[len(shape)-1]
}

func checkSquare(op string, shape []int) (n int) {
	if n = shape[len(shape)-1]; n != shape[len(shape)-2] {
		engine.Fail(op, tensor.ErrShape, "the matrix must be square, and has shape %v", engine.Dims(shape))
	}
	return n
}

// declare adds a result that has the given shape for each matrix of the first input.
func declare(c *engine.Call, each ...int) {
	c.Result(c.In(0).Dev, devices.Float64, slices.Concat(batchOf(c.In(0).Dims()), each)...)
}

// A stack is the dense memory of a value, with a part for each matrix of the batch.
type stack struct {
	data  []float64
	shape []int // of a part
}

func stackOf(c *engine.Call, v *engine.Value) stack {
	s := stack{shape: v.Dims()[c.In(0).Rank-2:]}
	if v.Len() > 0 {
		s.data = unsafe.Slice((*float64)(unsafe.Add(nil, v.Mem)), v.Len()) // the CPU's Memory is an address
	}
	return s
}

// spare returns a copy of an input, for a routine to overwrite.
func spare(c *engine.Call, input int) stack { return stackOf(c, c.Copy(c.In(input), devices.Float64)) }

func result(c *engine.Call, i int) stack { return stackOf(c, c.Out(i)) }

func (s stack) vector(i int) []float64 {
	n := 1
	for _, size := range s.shape {
		n *= size
	}
	return s.data[i*n:][:n]
}

func (s stack) matrix(i int) dense.Matrix { return dense.Of(s.shape[0], s.shape[1], s.vector(i)) }

// reserve counts a routine's workspace on Go's heap against the memory limit, so that too
// large a matrix is an error. The block is never touched.
func reserve(c *engine.Call, matrices int) {
	m, n := sides(c)
	c.New(c.In(0).Dev, devices.Float64, matrices, m, n)
}

var cures = map[error]string{
	dense.ErrSingular:   "is singular to working precision; LstSq and PInv take such a matrix",
	dense.ErrIndefinite: "is not positive definite; if it should be, add a small multiple of tensor.Eye",
	dense.ErrNotFinite:  "holds a NaN or an infinity",
	dense.ErrDiverged:   "defeats the iteration, which did not converge",
}

// each calls f with the index of each matrix of the first input, unless they are empty.
func each(c *engine.Call, f func(i int) error) error {
	m, n := sides(c)
	for i := range c.In(0).Len() / max(m*n, 1) {
		c.Context().Poll()
		err := f(i)
		if err == nil {
			continue
		}
		kind, which := tensor.ErrArgument, "the matrix"
		if errors.Is(err, ErrSingular) || errors.Is(err, ErrIndefinite) {
			kind = err
		}
		if c.In(0).Rank > 2 {
			which = fmt.Sprintf("matrix %d of the batch", i)
		}
		c.Fail(kind, "%s, of shape %v, %s", which, engine.Dims(c.In(0).Dims()), cures[err])
	}
	return nil
}

// eye returns the identity for the host.
func eye(n int) ten { return tensor.Ones(n).To("cpu").As(tensor.Float64).Diag() }

// diagonal makes a matrix of each vector.
func diagonal(v ten) ten { return tensor.Where(eye(v.Dim(-1)).Eq(1), v.Unsqueeze(-2), 0) }
