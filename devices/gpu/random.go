package gpu

import "github.com/gradbook/gradbook/devices"

var randomKernels = newFamily[randomArgs]("random", devices.Float32)

type randomArgs struct {
	seed, block              uint64
	start, count, blocks     int
	dtype, normal, precision int
}

// Random fills dst from the stream that seed names.
func (d *Device) Random(dist devices.Distribution, dst devices.View, seed, block uint64) (err error) {
	defer d.begin(&dst).end(&err)
	args := randomArgs{
		seed: seed, block: block,
		start: dst.Offset, count: dst.Len(), blocks: int(dist.Blocks(dst.DType, dst.Len())),
		dtype: int(dst.DType), normal: flag(dist == devices.Normal), precision: 24,
	}
	switch {
	case dist == devices.Uniform && dst.DType == devices.Float16:
		args.precision = 11
	case dist == devices.Uniform && dst.DType == devices.BFloat16:
		args.precision = 8
	}
	launch(d, randomKernels.of(devices.Float32), groupsFor(args.blocks), &args, dst.Mem)
	return nil
}
