package metal

import (
	"errors"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/metal/objc"
)

const (
	mpsFloat32  = 0x10000000 | 32 // MPSDataTypeFloat32
	elementSize = 4

	// leastWork is the fewest multiply-adds that are worth the twenty messages and two encoders
	// of a call of MPS.
	leastWork = 1 << 18
	// fewRows is the most rows or columns at which a product is bound by memory, as in decoding.
	fewRows = 16
	// longestSide bounds sizes and strides. Past it PyTorch avoids MPS, whose products
	// there are wrong before macOS 14.4.
	longestSide = 1 << 15
	// offsetGrain is the alignment of a matrix in its buffer. Apple states none, so it is a vector's.
	offsetGrain = 16
	mostKernels = 256
)

// mps is the driver's use of Metal Performance Shaders. They end the process on a matrix that
// they dislike, so they get only what their headers plainly allow, and the rest is declined.
type mps struct {
	descriptor, matrix, multiplication objc.ID // classes
	kernels                            map[productShape]objc.ID
}

// A productShape is what an MPSMatrixMultiplication is made for.
type productShape struct {
	transposeLeft, transposeRight, add bool
	rows, columns, interior            int
}

// An operand is row-major, as MPS has it. Its distances count bytes.
type operand struct {
	mem                           devices.Memory
	rows, columns                 int
	offset, rowBytes, matrixBytes int
}

// Load implements gpu.Loader.
func (d *driver) Load(string) (err error) {
	d.rt.Pool(func() {
		d.mps = mps{d.rt.Class("MPSMatrixDescriptor"), d.rt.Class("MPSMatrix"), d.rt.Class("MPSMatrixMultiplication"), map[productShape]objc.ID{}}
		if d.mps.descriptor == 0 || d.mps.matrix == 0 || d.mps.multiplication == 0 {
			err = errors.New("it was not found")
		} else if uint8(d.rt.Call("MPSSupportsMTLDevice", uintptr(d.device))) == 0 { // a BOOL is one byte of the register
			err = errors.New("it does not support this GPU")
		}
	})
	return err
}

// Takes implements gpu.Chooser. MPS has no BFloat16 here, and does not promise to sum Float16 in Float32.
func (*driver) Takes(dtype devices.DType, m, n, k, batch int) bool {
	return dtype == devices.Float32 && min(m, n) > fewRows && max(m, n, k, batch) <= longestSide &&
		m*n*k*batch >= leastWork && m*n*batch < 1<<31
}

// operandOf gives the rows and columns of the matrix before any transposition.
func operandOf(m gpu.GemmMatrix, rows, columns int) operand {
	if m.Transposed {
		rows, columns = columns, rows
	}
	return operand{m.Mem, rows, columns, m.Offset * elementSize, m.Leading * elementSize, m.Stride * elementSize}
}

// size returns the bytes of one matrix, with the gap after its last row.
func (o *operand) size() int { return o.rows * o.rowBytes }

// Gemm implements gpu.Multiplier.
func (d *driver) Gemm(g *gpu.Gemm) (err error) {
	// Read by rows, each column-major matrix is its transpose, and Cᵀ = Bᵀ Aᵀ.
	shape := productShape{g.B.Transposed, g.A.Transposed, g.Add, g.N, g.M, g.K}
	operands := [3]operand{operandOf(g.B, g.N, g.K), operandOf(g.A, g.K, g.M), operandOf(g.C, g.N, g.M)}
	result := &operands[2]

	// One call takes a batch whose matrices follow each other. Any other takes a call for each.
	calls, ok := 1, g.DType == devices.Float32 && g.C.Mem != g.A.Mem && g.C.Mem != g.B.Mem
	for _, o := range operands {
		if g.Batch > 1 && o.matrixBytes != o.size() {
			calls = g.Batch
		}
	}
	for _, o := range operands {
		end := o.offset + (g.Batch-1)*o.matrixBytes + o.size()
		ok = ok && o.offset%offsetGrain == 0 && (calls == 1 || o.matrixBytes%offsetGrain == 0) &&
			o.rowBytes <= longestSide*elementSize && end <= len(d.buffers[o.mem].bytes) && end-o.offset < elementSize<<31
	}
	// Nothing says that MPS ignores what the result holds when beta is 0, and 0 times NaN is NaN. So
	// the result is cleared first, which needs it to have no gaps.
	packed := result.rowBytes == g.M*elementSize && (g.Batch == 1 || result.matrixBytes == result.size())
	if !ok || !g.Add && !packed || calls > 2 && g.M*g.N*g.K < leastWork {
		return devices.ErrDeclined
	}

	d.rt.Pool(func() {
		kernel := d.multiplication(shape)
		if kernel == 0 {
			err = errors.New("it made no MPSMatrixMultiplication")
			return
		}
		if !g.Add {
			err = d.zero(g.C.Mem, result.offset, g.Batch*result.size())
		}
		for call := 0; call < calls && err == nil; call++ {
			err = d.multiply(kernel, &operands, call, g.Batch/calls)
		}
	})
	return err
}

func (d *driver) multiplication(s productShape) objc.ID {
	if kernel, ok := d.mps.kernels[s]; ok {
		return kernel
	}
	if len(d.mps.kernels) == mostKernels { // a command buffer holds what it needs of them
		for _, kernel := range d.mps.kernels {
			d.release(kernel)
		}
		clear(d.mps.kernels)
	}
	kernel := d.rt.SendScaled(d.object(d.mps.multiplication, "alloc"),
		"initWithDevice:transposeLeft:transposeRight:resultRows:resultColumns:interiorColumns:alpha:beta:",
		[6]uintptr{uintptr(d.device), boolean(s.transposeLeft), boolean(s.transposeRight), uintptr(s.rows), uintptr(s.columns), uintptr(s.interior)},
		1, float64(boolean(s.add)))
	if kernel != 0 {
		d.mps.kernels[s] = kernel
	}
	return kernel
}

func boolean(b bool) uintptr {
	if b {
		return 1
	}
	return 0
}

// multiply queues count products of a batch, from the first.
func (d *driver) multiply(kernel objc.ID, operands *[3]operand, first, count int) error {
	var matrices [3]objc.ID
	for i, o := range operands {
		descriptor := d.rt.Send(d.mps.descriptor, "matrixDescriptorWithRows:columns:matrices:rowBytes:matrixBytes:dataType:",
			uintptr(o.rows), uintptr(o.columns), uintptr(count), uintptr(o.rowBytes), uintptr(o.size()), mpsFloat32)
		matrices[i] = d.object(d.object(d.mps.matrix, "alloc"), "initWithBuffer:offset:descriptor:", uintptr(o.mem), uintptr(o.offset+first*o.matrixBytes), descriptor)
		if matrices[i] == 0 {
			return errors.New("it made no MPSMatrix")
		}
		defer d.release(matrices[i])
	}
	commands := d.commands()
	if commands == 0 {
		return errNoEncoder
	}
	d.rt.Send(kernel, "setBatchSize:", uintptr(count))
	d.rt.Send(kernel, "encodeToCommandBuffer:leftMatrix:rightMatrix:resultMatrix:", uintptr(commands), uintptr(matrices[0]), uintptr(matrices[1]), uintptr(matrices[2]))
	for _, o := range operands {
		d.buffers[o.mem].lastUse = d.serial
	}
	d.encoded()
	return nil
}
