//go:build linux

package metal

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices/metal/objc"
)

type matrix struct {
	rows, columns, matrices, rowBytes, matrixBytes int
	buffer                                         *object
	offset                                         int
}

func (m *matrix) at(batch, row, column int, transposed bool) *float32 {
	if transposed {
		row, column = column, row
	}
	return (*float32)(unsafe.Pointer(&m.buffer.block.Bytes[m.offset+batch*m.matrixBytes+row*m.rowBytes+4*column]))
}

func (m *matrix) holds(matrices, rows, columns int, transposed bool) bool {
	if transposed {
		rows, columns = columns, rows
	}
	return m.matrices >= matrices && m.rows >= rows && m.columns >= columns
}

type product struct {
	transposeLeft, transposeRight  bool
	rows, columns, interior, batch int
	alpha, beta                    float32
}

func (f *fake) SendScaled(to objc.ID, selector string, args [6]uintptr, alpha, beta float64) objc.ID {
	o := f.receive(to, selector, 8)
	f.get(args[0], "MTLDevice")
	f.require(args[1]|args[2] <= 1 && min(args[3], args[4], args[5]) > 0, "no product has the settings %v", args[1:])
	o.product = product{args[1] == 1, args[2] == 1, int(args[3]), int(args[4]), int(args[5]), 0, float32(alpha), float32(beta)}
	return to
}

// shaders serves Metal Performance Shaders, as unkindly as their headers allow.
func (f *fake) shaders(o *object, selector string, args []uintptr) uintptr {
	switch selector {
	case "matrixDescriptorWithRows:columns:matrices:rowBytes:matrixBytes:dataType:":
		m := matrix{rows: int(args[0]), columns: int(args[1]), matrices: int(args[2]), rowBytes: int(args[3]), matrixBytes: int(args[4])}
		f.require(args[5] == 268435488, "data type %#x is not MPSDataTypeFloat32", args[5])
		f.require(m.rowBytes%4 == 0 && m.rowBytes >= 4*m.columns && m.matrixBytes%m.rowBytes == 0 && m.matrixBytes >= m.rows*m.rowBytes,
			"the strides of %+v are not allowed", m)
		descriptor := f.autoreleased("MPSMatrixDescriptor", "")
		descriptor.matrix = m
		return uintptr(descriptor.id)
	case "initWithBuffer:offset:descriptor:":
		o.matrix = f.get(args[2], "MPSMatrixDescriptor").matrix
		m := &o.matrix
		m.buffer, m.offset = f.get(args[0], "MTLBuffer"), int(args[1])
		m.buffer.refs++
		o.holds = append(o.holds, m.buffer)
		f.require(m.offset%16 == 0 && m.offset+m.matrices*m.matrixBytes <= len(m.buffer.block.Bytes), "%+v is unaligned, or passes its buffer's end", *m)
		return uintptr(o.id)
	case "setBatchSize:":
		o.product.batch = int(args[0])
		return 0xbad
	}

	commands, p := f.get(args[0], "MTLCommandBuffer"), o.product
	a, b, c := f.get(args[1], "MPSMatrix").matrix, f.get(args[2], "MPSMatrix").matrix, f.get(args[3], "MPSMatrix").matrix
	f.require(commands.status == notEnqueued && commands.encoder == nil, "the command buffer is committed, or has an encoder open")
	f.require(c.buffer != a.buffer && c.buffer != b.buffer, "the result shares a buffer with an operand")
	if p.batch == 0 || !a.holds(p.batch, p.rows, p.interior, p.transposeLeft) || !b.holds(p.batch, p.interior, p.columns, p.transposeRight) ||
		!c.holds(p.batch, p.rows, p.columns, false) {
		f.t.Fatalf("%+v does not fit %+v, %+v and %+v", p, a, b, c)
	}
	if f.wrongProducts && p.transposeRight {
		p.interior--
	}
	f.encode(commands, []*object{a.buffer, b.buffer, c.buffer}, func() error {
		for i := range p.batch * p.rows * p.columns {
			batch, row, column := i/p.columns/p.rows, i/p.columns%p.rows, i%p.columns
			var sum float32
			for k := range p.interior {
				sum += *a.at(batch, row, k, p.transposeLeft) * *b.at(batch, k, column, p.transposeRight)
			}
			to := c.at(batch, row, column, false)
			*to = p.alpha*sum + p.beta**to // even if beta is 0
		}
		return nil
	})
	return 0xbad
}
