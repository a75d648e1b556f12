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
func (op *Op) CopyTo(d *Device, dst, src devices.View) {
	if dst.Len() == 0 {
		return
	}
	// Going by the source's type lets the device convert once, as it stores.
	compute := src.DType
	if src.Const && (dst.DType.IsFloat() || src.DType.IsFloat() && d.NoFloat64) {
		compute = max(dst.DType, devices.Float32)
	}
	op.Check(d.Backend.Map(devices.Copy, compute, dst, src, devices.View{}, devices.View{}))
}

// Copy returns a dense copy of v in the given dtype.
func (op *Op) Copy(v *Value, dtype devices.DType) *Value {
	out := op.New(v.Dev, dtype, v.Dims()...)
	op.CopyTo(v.Dev, out.View, v.View)
	return out
}

// Dense returns v if it is in row-major order with no gaps, and a copy otherwise.
func (op *Op) Dense(v *Value) *Value {
	if v.IsDense() {
		return v
	}
	return op.Copy(v, v.DType)
}

// As returns v if it has the dtype, and a converted copy otherwise.
func (op *Op) As(v *Value, dtype devices.DType) *Value {
	if v.DType == dtype {
		return v
	}
	return op.Copy(v, dtype)
}

// Move returns v if it is on d, and a copy there otherwise.
func (op *Op) Move(v *Value, d *Device) *Value {
	if v.Dev == d {
		return v
	}
	v = op.Dense(v)
	out := op.New(d, v.DType, v.Dims()...)
	total := v.Len() * v.DType.Size()
	stage := make([]byte, min(total, transferBlock))
	for done := 0; done < total; done += len(stage) {
		stage = stage[:min(len(stage), total-done)]
		op.Read(stage, v, done)
		op.Write(out, done, stage)
	}
	return out
}

// Read fills dst from the dense value v, starting offset bytes in.
func (op *Op) Read(dst []byte, v *Value, offset int) {
	offset += v.Offset * v.DType.Size()
	for len(dst) > 0 {
		n := min(len(dst), transferBlock)
		op.Check(v.Dev.Backend.Read(dst[:n], v.Mem, offset))
		if dst, offset = dst[n:], offset+n; len(dst) > 0 {
			op.ctx.Poll()
		}
	}
}

// Write copies src into the dense value v, starting offset bytes in.
func (op *Op) Write(v *Value, offset int, src []byte) {
	offset += v.Offset * v.DType.Size()
	for len(src) > 0 {
		n := min(len(src), transferBlock)
		op.Check(v.Dev.Backend.Write(v.Mem, offset, src[:n]))
		if src, offset = src[n:], offset+n; len(src) > 0 {
			op.ctx.Poll()
		}
	}
}

// Number reads a value of one element, as a scalar operand for a device.
func (op *Op) Number(v *Value) devices.View {
	raw := op.scratch[:v.DType.Size()]
	op.Read(raw, v, 0)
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

// Fill returns a new tensor that is number everywhere.
func Fill(name string, d *Device, dtype devices.DType, number Operand, shape []int) *Tensor {
	op := Begin(name)
	defer op.End()
	src := op.Operand(number)
	op.checkFits(src, dtype)
	out := op.New(d, dtype, shape...)
	op.CopyTo(d, out.View, src.View)
	return op.Return(out)
}

// Spread returns a tensor like m that is x everywhere, and takes the room of one element.
func Spread(name string, m *Meta, x float64) *Tensor {
	op := Begin(name)
	defer op.End()
	out := op.New(m.Dev, m.DType)
	op.CopyTo(m.Dev, out.View, devices.Scalar(x))
	out.Rank, out.Shape = m.Rank, m.Shape
	return op.Return(out)
}

// Share returns another tensor on t's buffer. Gradients flow through it.
func Share(name string, t *Tensor) *Tensor {
	op := Begin(name)
	defer op.End()
	op.ShareRule("Clone")
	return op.Return(op.In(t))
}
