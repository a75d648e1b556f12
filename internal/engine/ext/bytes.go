package ext

import (
	"errors"
	"io"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// streamBlock is how many bytes pass through Go's heap at a time.
const streamBlock = 1 << 20

// ReadFrom makes a tensor from the little-endian, row-major elements in r, with one
// allocation. It goes on the named device, or on the default one for "". A tensor that
// is too large, and a reader that ends early, are errors and not panics.
func ReadFrom(name string, r io.Reader, device string, dtype tensor.DType, shape []int) (t *tensor.Tensor, err error) {
	d := engine.Default()
	if device != "" {
		if d, err = engine.OpenDevice(device); err != nil {
			return nil, err
		}
	}
	defer catch(&err)
	op := Begin(name)
	defer op.End()
	out := op.New(d, devices.DType(dtype), shape...)
	total := out.Len() * out.DType.Size()
	block := make([]byte, min(total, streamBlock))
	for done := 0; done < total; done += len(block) {
		op.Context().Poll()
		block = block[:min(len(block), total-done)]
		if _, err := io.ReadFull(r, block); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		for i := 0; dtype == tensor.Bool && i < len(block); i++ {
			block[i] = min(block[i], 1)
		}
		op.Write(out, done, block)
	}
	return op.Return(out), nil
}

// WriteTo writes t's elements to w, little-endian and row-major. A released tensor is an
// error and not a panic.
func WriteTo(name string, w io.Writer, t *tensor.Tensor) (err error) {
	defer catch(&err)
	op := Begin(name)
	defer op.End()
	v := op.Dense(op.Const(t))
	total := v.Len() * v.DType.Size()
	block := make([]byte, min(total, streamBlock))
	for done := 0; done < total; done += len(block) {
		op.Context().Poll()
		block = block[:min(len(block), total-done)]
		op.Read(block, v, done)
		if _, err := w.Write(block); err != nil {
			return err
		}
	}
	return nil
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *tensor.Error:
		*err = r
	default:
		panic(r)
	}
}

// Hold returns t's present value in a tensor that no Scope owns and no tape follows, and
// that holds no more memory than it needs. It does not wait for the device, so a scalar
// can be read later, when Describe(op, t).Dev.Queued. The caller releases it.
func Hold(name string, t *tensor.Tensor) *tensor.Tensor {
	op := Begin(name)
	defer op.End()
	v := op.Const(t)
	return op.Return(op.Copy(v, v.DType)).Keep()
}
