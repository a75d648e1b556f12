package engine

import (
	"encoding/binary"
	"math"

	"github.com/gradbook/gradbook/devices"
)

// transferBlock is the most bytes that cross between the host and a device at once,
// so that a transfer needs little of Go's heap and can be interrupted.
const transferBlock = 16 << 20

// CopyTo copies src, which may be a number, into dst. It broadcasts and converts.
func (c *Call) CopyTo(d *Device, dst, src devices.View) {
	if dst.Len() == 0 {
		return
	}
	// Going by the source's type lets the device convert once, as it stores.
	compute := src.DType
	if src.Const && (dst.DType.IsFloat() || src.DType.IsFloat() && d.NoFloat64) {
		compute = devices.Promote(dst.DType, devices.Float32)
	}
	c.Map(d, devices.Copy, compute, dst, src)
}

// Map applies a row of devices.Ops at once.
func (c *Call) Map(d *Device, row devices.Op, compute devices.DType, dst devices.View, operands ...devices.View) {
	var in [3]devices.View
	copy(in[:], operands)
	c.Check(d.backend.Map(row, compute, dst, in[0], in[1], in[2]))
}

// Copy returns a dense copy of v in the given dtype.
func (c *Call) Copy(v *Value, dtype devices.DType) *Value {
	out := c.New(v.Dev, dtype, v.Dims()...)
	c.CopyTo(v.Dev, out.View, c.ready(v).View)
	return out
}

// Dense returns v if it is in row-major order with no gaps, and a copy otherwise.
func (c *Call) Dense(v *Value) *Value {
	if v.IsDense() {
		return v
	}
	return c.Copy(v, v.DType)
}

// As returns v if it has the dtype, and a converted copy otherwise.
func (c *Call) As(v *Value, dtype devices.DType) *Value {
	if v.DType == dtype {
		return v
	}
	return c.Copy(v, dtype)
}

// Move returns v if it is on d, and a copy there otherwise.
func (c *Call) Move(v *Value, d *Device) *Value {
	if v.Dev == d {
		return v
	}
	out := c.New(d, v.DType, v.Dims()...)
	c.transfer(out, v)
	return out
}

// transfer copies v to a dense value on another device.
func (c *Call) transfer(out, v *Value) {
	v = c.Dense(v)
	total := v.Len() * v.DType.Size()
	stage := make([]byte, min(total, transferBlock))
	for done := 0; done < total; done += len(stage) {
		stage = stage[:min(len(stage), total-done)]
		c.Read(stage, v, done)
		c.Write(out, done, stage)
	}
}

// Read fills dst from the dense value v, starting offset bytes in.
func (c *Call) Read(dst []byte, v *Value, offset int) {
	offset += v.Offset * v.DType.Size()
	for len(dst) > 0 {
		n := min(len(dst), transferBlock)
		c.Check(v.Dev.backend.Read(dst[:n], v.Mem, offset))
		if dst, offset = dst[n:], offset+n; len(dst) > 0 {
			c.ctx.Poll()
		}
	}
}

// Write copies src into the dense value v, starting offset bytes in.
func (c *Call) Write(v *Value, offset int, src []byte) {
	offset += v.Offset * v.DType.Size()
	for len(src) > 0 {
		n := min(len(src), transferBlock)
		c.Check(v.Dev.backend.Write(v.Mem, offset, src[:n]))
		if src, offset = src[n:], offset+n; len(src) > 0 {
			c.ctx.Poll()
		}
	}
}

// Number reads a value of one element, as a scalar operand for a device.
func (c *Call) Number(v *Value) devices.View {
	raw := c.scratch[:v.DType.Size()]
	c.Read(raw, c.ready(v), 0)
	if v.DType.IsFloat() {
		return devices.Scalar(DecodeFloat(v.DType, raw))
	}
	return devices.IntScalar(DecodeInt(v.DType, raw))
}

// DecodeFloat returns the element of any dtype with which raw begins.
func DecodeFloat(d devices.DType, raw []byte) float64 {
	switch d {
	case devices.Float64:
		return math.Float64frombits(binary.LittleEndian.Uint64(raw))
	case devices.Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	case devices.Float16:
		return float64(devices.FromFloat16(binary.LittleEndian.Uint16(raw)))
	case devices.BFloat16:
		return float64(devices.FromBFloat16(binary.LittleEndian.Uint16(raw)))
	}
	return float64(DecodeInt(d, raw))
}

// DecodeInt returns the element of any dtype with which raw begins. It truncates a float.
func DecodeInt(d devices.DType, raw []byte) int64 {
	switch d {
	case devices.Int64:
		return int64(binary.LittleEndian.Uint64(raw))
	case devices.Int32:
		return int64(int32(binary.LittleEndian.Uint32(raw)))
	case devices.Bool, devices.Uint8:
		return int64(raw[0])
	}
	return devices.Truncate(DecodeFloat(d, raw), devices.Int64)
}
