package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A channelNormJob's item is a unit: the rows that are normalised together. They are one
// channel of every image, or the channels of one group.
type channelNormJob struct {
	devices.ChannelNormParams
	table             *simd.Table
	dtype             devices.DType
	units, rows, cols int
	strips            bool     // whether a stripNormJob does the work
	x, y, dy          unitRows // y is dx, in the backward pass
	moments           matrix
	weight, bias      []float64
	dweights, dbiases []float64 // for each channel, and with groups for each image
}

// unitRows are the rows of the first unit, and the bytes to the next.
type unitRows struct {
	matrix
	next int
}

func (u *unitRows) of(unit int) matrix { return moved(u.matrix, unit*u.next) }

// shortestRow is the fewest elements that repay a kernel's work for each row.
const shortestRow = 16

// start runs the job, given the cost of eight elements.
func (j *channelNormJob) start(w *worker, cost int) {
	if !j.strips {
		w.parallel(j, j.units, 50+j.rows*(8+j.cols*cost/8))
		return
	}
	s := scratchValue[stripNormJob](w)
	s.channelNormJob, s.strip = j, max(stripBytes/j.table.Size/j.cols, 1)
	w.parallel(s, ceilDiv(j.units, s.strip), min(s.strip, j.units)*(30+j.rows*j.cols*cost/8))
}

// set takes the operands. Any of those in like may be absent, and the first is the result.
func (j *channelNormJob) set(w *worker, moments, x, weight, bias *view, p devices.ChannelNormParams, like ...*view) bool {
	if x.Len() == 0 || !x.DType.IsFloat() {
		w.fail(devices.ErrDeclined)
		return false
	}
	images, channels := x.Shape[0], x.Shape[1]
	j.ChannelNormParams, j.table = p, w.kernels.For(x.DType)
	j.units, j.rows, j.cols = channels, images, x.Len()/(images*channels)
	row, next, brief := channels*j.cols, j.cols, j.cols < shortestRow && p.Groups == 0
	j.strips = brief && row >= shortestRow
	turned := brief && !j.strips
	if turned { // a copy brings each channel's elements together
		j.rows, j.cols, next = 1, images*j.cols, images*j.cols
	} else if p.Groups > 0 {
		j.units, j.rows, row, next = images*p.Groups, channels/p.Groups, j.cols, channels/p.Groups*j.cols
	}
	all := [...]*view{like[0], x, like[len(like)-1]}
	views, dense := all[:1+len(like)], true
	for _, v := range views {
		if turned {
			*v = v.Transposed(0, 1)
		}
		dense = dense && (v.Absent() || v.IsDense())
	}
	if !dense { // otherwise 16-bit rows are converted a unit at a time
		w.denseOutputs(views[0])
		w.denseInputs(views[1:]...)
	}
	for i, u := range []*unitRows{&j.y, &j.dy}[:len(like)] {
		*u = unitRows{plane(like[i], row, 1), next * like[i].DType.Size()}
	}
	j.dtype, j.x, j.moments = x.DType, unitRows{plane(x, row, 1), next * x.DType.Size()}, plane(moments, j.units, 1)
	j.weight, j.bias = w.doubles(weight, channels, 1), w.doubles(bias, channels, 0)
	return true
}

// doubles returns the n elements of an optional vector.
func (w *worker) doubles(v *view, n int, otherwise float64) []float64 {
	values, from, src := scratchSlice[float64](w, n), v.DType, plane(v, 0, v.Strides[0])
	if v.Absent() {
		from, src = devices.Float64, w.constant(&w.kernels.Float64, otherwise)
	}
	w.convert(devices.Float64, column(values).T(), from, src, 1, n)
	return values
}

// ChannelNorm implements devices.ChannelNormer.
func (d *Device) ChannelNorm(y, moments, x, weight, bias view, p devices.ChannelNormParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[channelNormJob](w); j.set(w, &moments, &x, &weight, &bias, p, &y) {
		j.start(w, 2)
	}
	return nil
}

// ChannelNormGrad implements devices.ChannelNormer.
func (d *Device) ChannelNormGrad(dx, dweight, dbias, dy, moments, x, weight, bias view, p devices.ChannelNormParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[channelNormJob](w)
	if !j.set(w, &moments, &x, &weight, &bias, p, &dx, &dy) {
		return nil
	}
	n := j.units * j.weights()
	j.dweights, j.dbiases = scratchSlice[float64](w, n), scratchSlice[float64](w, n)
	j.start(w, 3)
	total := func(dst *view, parts []float64) {
		for i := len(parts) - 1; i >= len(j.weight); i-- {
			parts[i-len(j.weight)] += parts[i]
		}
		if !dst.Absent() {
			w.convert(dst.DType, plane(dst, 0, dst.Strides[0]), devices.Float64, column(parts).T(), 1, len(j.weight))
		}
	}
	total(&dweight, j.dweights)
	total(&dbias, j.dbiases)
	return nil
}

// weights returns how many channels a unit has.
func (j *channelNormJob) weights() int {
	if j.Groups > 0 {
		return j.rows
	}
	return 1
}

func (j *channelNormJob) run(w *worker, lo, hi int) {
	t := j.table
	scalars, sums := w.matrix(j.weights(), simd.AffineConstants, t.Size), scratchSlice[[2]float64](w, j.weights())
	if j.Groups == 0 {
		scalars.Row = 0
	}
	for unit, level := lo, w.mark(); unit < hi && w.err == nil; unit++ {
		x, y := w.fetch(t, t.DType, j.dtype, j.x.of(unit), j.rows, j.cols), j.y.of(unit)
		if j.dtype != t.DType { // the copy of x can take the result
			y = x
		}
		if j.dweights == nil {
			j.measure(w, unit, x, sums)
			j.setAffine(scalars, unit)
			w.call(t.Row[simd.Affine], j.rows, j.cols, y, x, scalars)
		} else {
			dy := w.fetch(t, t.DType, j.dtype, j.dy.of(unit), j.rows, j.cols)
			rest, rstd := j.setAffine(scalars, unit)
			j.total(w, simd.AffineSums, sums, scalars, x, dy)
			if j.setSlopes(scalars, unit, sums, rest, rstd); j.y.Addr != 0 {
				w.call(t.Row[simd.AffineGrad], j.rows, j.cols, y, dy, x, scalars)
			}
		}
		if j.dtype != t.DType && j.y.Addr != 0 {
			w.convert(j.dtype, j.y.of(unit), t.DType, y, j.rows, j.cols)
		}
		w.release(level)
	}
}

// total runs a row kernel that has two results, and adds them up for each of a unit's channels.
func (j *channelNormJob) total(w *worker, op simd.RowOp, sums [][2]float64, scalars, x, dy matrix) {
	const piece = 2048 // so that sums do not drift
	t, results := j.table, w.matrix(j.rows, 2, j.table.Size)
	clear(sums)
	for at := 0; at < j.cols; at += piece {
		w.call(t.Row[op], j.rows, min(piece, j.cols-at), results, scalars, x.At(0, at), dy.At(0, at))
		for i := range j.rows {
			sum := &sums[min(i, len(sums)-1)]
			sum[0], sum[1] = sum[0]+t.Get(results.At(i, 0).Addr), sum[1]+t.Get(results.At(i, 1).Addr)
		}
	}
}

// measure sets a unit's moments. It takes them about a guess at the mean, so one pass is
// enough unless the guess proves to be far off.
func (j *channelNormJob) measure(w *worker, unit int, x matrix, sums [][2]float64) {
	t, sample := j.table, min(j.cols, 256)
	centre := matrix{Addr: j.moments.At(0, unit).Addr}
	w.call(t.Row[simd.Sum], 1, sample, centre, x)
	t.Set(centre.Addr, t.Get(centre.Addr)/float64(sample))
	j.total(w, simd.Moments, sums[:1], centre, x, x)
	if !j.setMoments(w, unit, sums[0], false) {
		j.total(w, simd.Moments, sums[:1], centre, x, x)
		j.setMoments(w, unit, sums[0], true)
	}
}

// setMoments takes the results of simd.Moments about a unit's centre. If that is far from the mean,
// and this is not the last pass, it moves the centre instead and reports false.
func (j *channelNormJob) setMoments(w *worker, unit int, sums [2]float64, last bool) bool {
	t, count, centre := j.table, float64(j.rows*j.cols), j.moments.At(0, unit).Addr
	rest := sums[0] / count
	variance := max(sums[1]/count-rest*rest, 0)
	if !last && !(rest*rest <= variance) {
		t.Set(centre, t.Get(centre)+rest)
		return false
	}
	if !(variance <= 0x1p60) {
		w.fail(devices.ErrDeclined)
	}
	t.Set(j.moments.At(1, unit).Addr, rest)
	t.Set(j.moments.At(2, unit).Addr, variance)
	return true
}

// setAffine sets the forward constants of each of a unit's channels.
func (j *channelNormJob) setAffine(scalars matrix, unit int) (rest, rstd float64) {
	t, floor, gate := j.table, math.Inf(-1), math.NaN()
	if j.Rectify {
		floor, gate = 0, 0
	}
	rest, rstd = t.Get(j.moments.At(1, unit).Addr), 1/math.Sqrt(t.Get(j.moments.At(2, unit).Addr)+j.Epsilon)
	first := unit * j.weights() % len(j.weight)
	for i := range j.weights() {
		scale := rstd * j.weight[first+i]
		for k, x := range [...]float64{
			simd.AffineCentre: t.Get(j.moments.At(0, unit).Addr), simd.AffineScale: scale, simd.AffineShift: j.bias[first+i] - rest*scale,
			simd.AffineFloor: floor, simd.AffineGate: gate,
		} {
			t.Set(scalars.At(i, k).Addr, x)
		}
	}
	return rest, rstd
}

// setSlopes sets the other constants of a unit, and its share of the parameters' gradients, from the
// results of setAffine and of simd.AffineSums.
func (j *channelNormJob) setSlopes(scalars matrix, unit int, sums [][2]float64, rest, rstd float64) {
	var level, tilt float64 // the means of the weighted gradient, and of that times the normalised x
	for i, sum := range sums {
		at := unit*len(sums) + i
		j.dbiases[at], j.dweights[at] = sum[0], (sum[1]-rest*sum[0])*rstd
		share := j.weight[at%len(j.weight)] / float64(j.rows*j.cols)
		level, tilt = level+share*j.dbiases[at], tilt+share*j.dweights[at]
	}
	for i := range sums {
		j.table.Set(scalars.At(i, simd.AffineSlope).Addr, -tilt*rstd*rstd)
		j.table.Set(scalars.At(i, simd.AffineLevel).Addr, (tilt*rstd*rest-level)*rstd)
	}
}
