package gpu

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
)

// A product with few rows, as each step of a language model is, takes as long as its weights
// take to read. These kernels read them once and as they are stored.
var (
	dotKernels = newFamily[dotArgs]("dots", narrowFloats...).with(
		func(k Kernel) string { return fmt.Sprintf("enum { BITS = %d };\n", 4*k.op) }, "floats", "4bits", "8bits")
	quantizedKernels = newFamily[quantizedArgs]("matmul_quantized", narrowFloats...)
)

const (
	// A team of threads makes a square of dotSide rows and columns, dotStep weights at a time.
	dotSide, dotStep = 4, 8
	// mostDotRows is where tiles, which share their loads among more rows, take over.
	mostDotRows = 16
)

// A quantized is the operands of a product with the transpose of some weights.
type quantized struct {
	dst, x, weights, scales         matrix
	dstAt, xAt, weightsAt, scalesAt int
}

func quantizedOf(dst, x, weights, scales *devices.View) quantized {
	q := quantized{
		dst: matrixOf(dst), x: matrixOf(x), weights: matrixOf(weights),
		dstAt: dst.Offset, xAt: x.Offset, weightsAt: weights.Offset, scalesAt: scales.Offset,
	}
	if !scales.Absent() {
		q.scales = matrixOf(scales)
	}
	return q
}

type dotArgs struct {
	quantized
	bias  vector
	bands divisor // of rows
	lanes int
}

type quantizedArgs struct {
	quantized
	tileRows divisor
	bits     int
}

// QuantMatMul multiplies x by the transpose of weights in 8 or 4 bits.
func (d *Device) QuantMatMul(dst, x, codes, scales devices.View, bits int) (err error) {
	defer d.begin(&dst).end(&err)
	if x.Shape[0] <= mostDotRows {
		d.align(&codes, dotStep)
		d.dots(&dst, x, &codes, &scales, &devices.View{}, bits)
		return nil
	}
	args := quantizedArgs{quantizedOf(&dst, &x, &codes, &scales), by(ceilDiv(x.Shape[0], tile)), bits}
	launch(d, quantizedKernels.of(dst.DType), args.tileRows.size*ceilDiv(args.dst.cols, tile), &args, dst.Mem, x.Mem, codes.Mem, scales.Mem)
	return nil
}

// fewRows multiplies as tiled does, if a has few rows and b is the transpose of an aligned
// matrix, as a layer's weight is. It reports whether it did.
func (d *Device) fewRows(dst, a, b, bias *devices.View) bool {
	m, weights := matrixOf(dst), b.Transposed(b.Rank-2, b.Rank-1)
	if !dst.DType.IsFloat() || dst.DType == devices.Float64 || m.rows > mostDotRows || m.rows*m.cols != dst.Len() || !aligned(&weights, dotStep) {
		return false
	}
	d.dots(dst, *a, &weights, &devices.View{}, bias, 0)
	return true
}

// dots takes 0 bits for weights of x's dtype.
func (d *Device) dots(dst *devices.View, x devices.View, weights, scales, bias *devices.View, bits int) {
	d.align(&x, dotStep)
	args := dotArgs{quantized: quantizedOf(dst, &x, weights, scales), bias: vectorOf(bias)}
	args.bands = by(ceilDiv(args.dst.rows, dotSide))
	// More steps for each thread save folding, but only until the GPU runs short of groups.
	squares, steps := args.bands.size*ceilDiv(args.dst.cols, dotSide), args.x.cols/dotStep
	args.lanes = max(32, min(Threads, powerOfTwo(steps/2), powerOfTwo(busyGroups*Threads/max(squares, 1))))
	k := Kernel{family: dotKernels, dtype: dst.DType, op: uint8(bits / 4)}
	launch(d, k, ceilDiv(squares, Threads/args.lanes), &args, dst.Mem, x.Mem, weights.Mem, scales.Mem, bias.Mem)
}
