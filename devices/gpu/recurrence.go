package gpu

import "github.com/gradbook/gradbook/devices"

// A step of a recurrent layer is a product and one of these kernels.
var (
	cellKernels     = newFamily[cellArgs]("cell", devices.Float32, devices.Float64).with(including("prelude/cells.h"))
	cellGradKernels = newFamily[cellArgs]("cell_grad", devices.Float32, devices.Float64).with(including("prelude/cells.h"))
)

// A sequence is an optional view of rank 3 or less.
type sequence struct {
	present, start int
	strides        [3]int
}

func sequenceOf(v *devices.View) sequence {
	s := sequence{present: flag(!v.Absent()), start: v.Offset}
	copy(s.strides[:], v.Strides[:v.Rank])
	return s
}

// In the backward pass, the first three sequences of a cellArgs are gradients.
type cellArgs struct {
	inputs, y, state         sequence
	dproducts, saved, within sequence
	hidden                   divisor
	count, step, gru         int
	carries                  int // whether the gradient of a later step's product is to be added
}

// atStep returns v[:, step] of a view of rank 3.
func atStep(v *devices.View, step int) devices.View {
	m := v.Transposed(1, 2)
	m.Rank, m.Offset = 2, v.Offset+step*v.Strides[1]
	return m
}

// Recur runs all the steps of a recurrent layer.
func (d *Device) Recur(y, last, saved, inputs, weight, bias, first, within devices.View, p devices.RecurrenceParams) (err error) {
	if inputs.Len() == 0 || inputs.DType != inputs.DType.Arithmetic() {
		return devices.ErrDeclined
	}
	defer d.begin(&inputs).end(&err)
	batch, length, hidden := y.Shape[0], y.Shape[1], y.Shape[2]
	args := cellArgs{
		inputs: sequenceOf(&inputs), y: sequenceOf(&y), state: sequenceOf(&last), saved: sequenceOf(&saved), within: sequenceOf(&within),
		hidden: by(hidden), count: batch * hidden, gru: flag(p.GRU),
	}
	d.copy(&last, &first)
	products, output, weights := d.temp(y.DType, batch, weight.Shape[0]), atStep(&last, 0), weight.Transposed(0, 1)
	for step, used := 0, d.used; step < length; step, d.used = step+1, used {
		if args.step = step; p.Reverse {
			args.step = length - 1 - step
		}
		d.product(&products, &output, &weights, &bias)
		launch(d, cellKernels.of(y.DType), groupsFor(args.count), &args, y.Mem, last.Mem, saved.Mem, inputs.Mem, products.Mem, within.Mem)
	}
	return nil
}

// RecurGrad computes the gradients of Recur.
func (d *Device) RecurGrad(dinputs, dproducts, dfirst, dy, dlast, saved, weight, within devices.View, p devices.RecurrenceParams) (err error) {
	if dinputs.Len() == 0 || dinputs.DType != dinputs.DType.Arithmetic() {
		return devices.ErrDeclined
	}
	defer d.begin(&dinputs).end(&err)
	batch, length, hidden, dtype := dinputs.Shape[0], dinputs.Shape[1], weight.Shape[1], dinputs.DType
	args := cellArgs{
		inputs: sequenceOf(&dinputs), y: sequenceOf(&dy), state: sequenceOf(&dfirst),
		dproducts: sequenceOf(&dproducts), saved: sequenceOf(&saved), within: sequenceOf(&within),
		hidden: by(hidden), count: batch * hidden, gru: flag(p.GRU),
	}
	if dlast.Absent() {
		dlast = devices.Scalar(0)
	}
	d.copy(&dfirst, &dlast)
	carried, all := d.temp(dtype, batch, hidden), &dinputs
	if p.GRU {
		all = &dproducts
	}
	for step, used := 0, d.used; step < length; step, d.used = step+1, used {
		if args.step, args.carries = length-1-step, flag(step > 0); p.Reverse {
			args.step = step
		}
		launch(d, cellGradKernels.of(dtype), groupsFor(args.count), &args, dinputs.Mem, dproducts.Mem, dfirst.Mem, dy.Mem, carried.Mem, saved.Mem, within.Mem)
		dproduct := atStep(all, args.step)
		d.product(&carried, &dproduct, &weight, &devices.View{})
	}
	doutput := atStep(&dfirst, 0)
	d.elementwise(devices.Add, dtype, &doutput, &doutput, &carried, &devices.View{})
	return nil
}
