package gpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

var rotateKernels = newFamily[rotateArgs]("rotate", narrowFloats...)

// mostPairs is how many frequencies fit among a kernel's arguments.
const mostPairs = 256

type rotateArgs struct {
	batch           loop // y and x
	y, x            matrix
	pairs, length   divisor
	step, apart     int // from a pair to the next, and from its first element to its second
	position, share int // share is how many of the batch a thread turns by its one angle
	// turns holds the frequencies in units of 2^-64 of a circle. Their products with a position
	// drop the whole circles exactly, with no need of Float64.
	turns [mostPairs]number
}

// Rotate applies a rotary position embedding.
func (d *Device) Rotate(y, x devices.View, p devices.RotationParams) (err error) {
	pairs := len(p.Frequencies)
	if x.DType == devices.Float64 || pairs > mostPairs {
		return devices.ErrDeclined
	}
	args := rotateArgs{batch: rowMajor(&x, x.Rank-2, &y, &x), y: matrixOf(&y), x: matrixOf(&x), pairs: by(pairs), step: 1, apart: pairs, position: p.Position}
	if p.Interleaved {
		args.step, args.apart = 2, 1
	}
	for i, radians := range p.Frequencies {
		_, circles := math.Modf(math.Abs(radians) / (2 * math.Pi))
		if math.IsNaN(circles) {
			return devices.ErrDeclined
		}
		if args.turns[i] = number(math.Ldexp(circles, 64)); (radians < 0) != p.Backward {
			args.turns[i] = -args.turns[i]
		}
	}
	args.length, args.share = by(args.x.rows), max(1, min(8, x.Len()/(2*busyGroups*Threads)))
	defer d.begin().end(&err)
	launch(d, rotateKernels.of(x.DType), groupsFor(ceilDiv(args.batch.count, args.share)*args.x.rows*pairs), &args, y.Mem, x.Mem)
	return nil
}
