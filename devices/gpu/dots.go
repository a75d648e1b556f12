package gpu

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
)

// A product with few rows, as each step of a language model is, takes as long as its weights
// take to read. Its kernel reads them once and as they are stored.
var (
	dotKernels = newFamily[dotArgs]("dots", narrowFloats...).with(
		func(k Kernel) string { return fmt.Sprintf("enum { BITS = %d };\n", 4*k.op) }, "floats", "4bits", "8bits")
	quantizedKernels = newFamily[quantizedArgs]("matmul_quantized", narrowFloats...).with(including("prelude/codes.h"))
	expandKernels    = newFamily[quantizedArgs]("expand", devices.Float32).with(including("prelude/codes.h"))
)

const (
	// A team of threads makes a square of dotSide rows and columns, dotStep weights at a time.
	dotSide, dotStep = 4, 8
	// mostDotRows is where tiles, which share their loads among more rows, take over.
	mostDotRows = 16
	// panelWeights is about how many weights are decoded at a time for a library.
	panelWeights = 8 << 20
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
	tileRows, depth divisor
	bits            int
}

// QuantMatMul multiplies x by the transpose of weights in 8 or 4 bits.
func (d *Device) QuantMatMul(dst, x, codes, scales devices.View, bits int) (err error) {
	defer d.begin(&dst).end(&err)
	if x.Shape[0] <= mostDotRows {
		d.align(&codes, dotStep)
		d.dots(&dst, x, &codes, &scales, &devices.View{}, bits)
		return nil
	}
	// With more rows than a tile, arithmetic takes the time, and a library's is quicker.
	if m, k := x.Shape[0], x.Shape[1]; m > tile && dst.Len() > 0 && d.multiplies(devices.Float32, m, min(dst.Shape[1], d.panelRows(k)), k, 1) {
		d.byPanels(&dst, x, codes, scales, bits)
		return nil
	}
	args := quantizedArgs{quantized: quantizedOf(&dst, &x, &codes, &scales), tileRows: by(ceilDiv(x.Shape[0], tile)), bits: bits}
	launch(d, quantizedKernels.of(dst.DType), args.tileRows.size*ceilDiv(args.dst.cols, tile), &args, dst.Mem, x.Mem, codes.Mem, scales.Mem)
	return nil
}

func (d *Device) panelRows(depth int) int { return max(1, d.panelWeights/max(depth, 1)/tile) * tile }

// byPanels decodes some rows of the weights at a time, and multiplies by those in Float32.
func (d *Device) byPanels(dst *devices.View, x, codes, scales devices.View, bits int) {
	n, depth, most := dst.Shape[1], x.Shape[1], min(dst.Shape[1], d.panelRows(x.Shape[1]))
	panel, sums := d.temp(devices.Float32, most, depth), devices.View{}
	if x.DType != devices.Float32 {
		x = d.denseCopy(devices.Float32, &x)
		sums = d.temp(devices.Float32, x.Shape[0], most)
	}
	for first, used := 0, d.used; first < n; first, d.used = first+most, used {
		rows := min(most, n-first)
		result, weights := sliced(*dst, 1, first, rows), sliced(panel, 0, 0, rows).Transposed(0, 1)
		ownCodes, ownScales := sliced(codes, 0, first, rows), sliced(scales, 0, first, rows)
		args := quantizedArgs{quantized: quantizedOf(dst, &x, &ownCodes, &ownScales), depth: by(depth), bits: bits}
		launch(d, expandKernels.of(devices.Float32), groupsFor(rows*depth), &args, panel.Mem, codes.Mem, scales.Mem)
		if sums.Absent() {
			d.product(&result, &x, &weights, &devices.View{})
			continue
		}
		ownSums := sliced(sums, 1, 0, rows)
		d.product(&ownSums, &x, &weights, &devices.View{})
		d.copy(&result, &ownSums)
	}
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
