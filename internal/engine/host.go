package engine

import (
	"errors"
	"io"

	"github.com/gradbook/gradbook/devices"
)

// Upload is the operation that makes a tensor from the host's data.
type Upload struct {
	Meta
	fill func(c *Call, out *Value)
}

// Uploaded returns a new tensor that fill has written with Call.Write.
func Uploaded[T Handle](name string, d *Device, dtype devices.DType, shape []int, fill func(c *Call, out *Value)) *T {
	Elements(name, shape)
	op := Upload{Meta{Dev: d, DType: dtype}, fill}
	op.Rank = copy(op.Meta.Shape[:], shape)
	return Convert[T](Run[Tensor](name, op))
}

// Shape implements Operation.
func (op *Upload) Shape(c *Call) { c.Result(op.Dev, op.DType, op.Dims()...) }

// Kernel implements Computer.
func (op *Upload) Kernel(c *Call, _ devices.Device) error {
	op.fill(c, c.Out(0))
	return nil
}

// Inspect calls f with t's value, for it to read to the host. It may change the layout.
func Inspect[T Handle](name string, t *T, f func(c *Call, v *Value)) {
	c := begin(name)
	defer c.end()
	if c.local.tracing() != nil {
		c.trace(&Traced{Name: name, Inputs: []Operand{Of(t)}})
	}
	f(c, Const(c, t))
}

// streamBlock is how many bytes pass through Go's heap at a time.
const streamBlock = 1 << 20

// ReadFrom makes a tensor from the little-endian, row-major elements in r, with one
// allocation. It goes on the named device, or on the default one for "". A tensor that
// is too large, and a reader that ends early, are errors and not panics.
func ReadFrom[T Handle](name string, r io.Reader, device string, dtype devices.DType, shape []int) (t *T, err error) {
	d := Default()
	if device != "" {
		if d, err = OpenDevice(device); err != nil {
			return nil, err
		}
	}
	defer catch(&err)
	t = Uploaded[T](name, d, dtype, shape, func(c *Call, out *Value) {
		total := int(out.bytes())
		block := make([]byte, min(total, streamBlock))
		for done := 0; done < total; done += len(block) {
			c.ctx.Poll()
			block = block[:min(len(block), total-done)]
			if _, err = io.ReadFull(r, block); err != nil {
				return
			}
			for i := 0; dtype == devices.Bool && i < len(block); i++ {
				block[i] = min(block[i], 1)
			}
			c.Write(out, done, block)
		}
	})
	if err == nil {
		return t, nil
	}
	if Convert[Tensor](t).Release(); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, err
}

// WriteTo writes t's elements to w, little-endian and row-major. A released tensor is an
// error and not a panic.
func WriteTo[T Handle](name string, w io.Writer, t *T) (err error) {
	defer catch(&err)
	Inspect(name, t, func(c *Call, v *Value) {
		v = c.Dense(v)
		total := int(v.bytes())
		block := make([]byte, min(total, streamBlock))
		for done := 0; done < total && err == nil; done += len(block) {
			c.ctx.Poll()
			block = block[:min(len(block), total-done)]
			c.Read(block, v, done)
			_, err = w.Write(block)
		}
	})
	return err
}

// Hold returns t's present value in a tensor that no Scope owns and no tape follows, and
// that holds no more memory than it needs. It does not wait for the device, so a scalar
// can be read later, when Describe(op, t).Dev.Queued. The caller releases it.
func Hold[T Handle](name string, t *T) *T {
	c := begin(name)
	defer c.end()
	v := Const(c, t)
	v = c.Copy(v, v.DType)
	rt.Lock()
	makeRoom(name)
	defer rt.Unlock()
	return Convert[T](v.handle(&rt.root, c.site))
}
