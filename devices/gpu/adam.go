package gpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

var adamKernels = newFamily[adamArgs]("adam", floats...)

const (
	maxSlots    = 24 // CUDA takes 4 KiB of parameters
	slotBuffers = 5
)

// slots returns how many parameters one launch updates.
func slots(d Dialect) int {
	if d == Metal {
		return 5 // Metal binds 31 buffers
	}
	return maxSlots
}

type adamSlot struct {
	starts           [slotBuffers]int
	count, groupsEnd int
	step, correction number // the rate and the root of the second moment, unbiased
}

type adamArgs struct {
	slots                      [maxSlots]adamSlot
	span                       int // elements for each group
	beta1, rest1, beta2, rest2 number
	epsilon, decay, shrink     number
	scaleType, scaleAt         int // the dtype is negative if there is no scale
}

// Adam updates many parameters in few launches. It takes gradients of any layout, and
// declines other views that are not dense.
func (d *Device) Adam(ts []devices.AdamTensor, scale devices.View, p devices.AdamParams) (err error) {
	for i := range ts {
		if t := &ts[i]; !t.Dst.IsDense() || !t.Param.IsDense() || !t.M.IsDense() || !t.V.IsDense() {
			return devices.ErrDeclined
		}
	}
	defer d.begin(&scale).end(&err)

	// Whatever can run out of memory comes before the first update.
	var grads map[int]devices.View
	for i := range ts {
		if g := &ts[i].Grad; !g.IsDense() {
			if grads == nil {
				grads = map[int]devices.View{}
			}
			grads[i] = d.denseCopy(g.DType, g)
		}
		d.needs(ts[i].Param.DType)
	}

	for next := 0; next < len(ts); {
		dtype := ts[next].Param.DType
		args := planAdam(dtype, &scale, &p)
		buffers := [1 + maxSlots*slotBuffers]devices.Memory{scale.Mem}
		groups := 0
		for slot := 0; slot < slots(d.dialect) && next < len(ts) && ts[next].Param.DType == dtype; slot, next = slot+1, next+1 {
			t, s := &ts[next], &args.slots[slot]
			grad, copied := grads[next]
			if !copied {
				grad = t.Grad
			}
			for i, v := range [slotBuffers]*devices.View{&t.Dst, &t.Param, &grad, &t.M, &t.V} {
				buffers[1+slot*slotBuffers+i], s.starts[i] = v.Mem, v.Offset
			}
			s.count = t.Param.Len()
			groups += ceilDiv(s.count, args.span)
			s.groupsEnd = groups
			s.step = floatNumber(p.Rate/(1-math.Pow(p.Beta1, float64(t.Step))), dtype)
			s.correction = floatNumber(1/math.Sqrt(1-math.Pow(p.Beta2, float64(t.Step))), dtype)
		}
		launch(d, adamKernels.of(dtype), groups, &args, buffers[:1+slots(d.dialect)*slotBuffers]...)
	}
	return nil
}

func planAdam(dtype devices.DType, scale *devices.View, p *devices.AdamParams) adamArgs {
	args := adamArgs{
		span:  8 * Threads,
		beta1: floatNumber(p.Beta1, dtype), rest1: floatNumber(1-p.Beta1, dtype),
		beta2: floatNumber(p.Beta2, dtype), rest2: floatNumber(1-p.Beta2, dtype),
		epsilon: floatNumber(p.Epsilon, dtype), decay: floatNumber(p.WeightDecay, dtype), shrink: floatNumber(1, dtype),
		scaleType: -1,
	}
	if p.Decoupled {
		args.decay, args.shrink = 0, floatNumber(1-p.Rate*p.WeightDecay, dtype)
	}
	if !scale.Absent() {
		args.scaleType, args.scaleAt = int(scale.DType), scale.Offset
	}
	return args
}
