package cpu

import (
	"math"
	"sort"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// adamRun is the elements in an item of an adamJob.
const adamRun = 2048

// An adamJob's items are runs of all the tensors, laid end to end.
type adamJob struct{ tensors []adamTensor }

type adamTensor struct {
	dtype    devices.DType
	operands [6]matrix
	start, n int
}

// Adam implements devices.AdamStepper.
func (d *Device) Adam(ts []devices.AdamTensor, scale view, p devices.AdamParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.steady = true
	factor := scratchSlice[float64](w, 1)
	if factor[0] = 1; !scale.Absent() {
		w.convert(devices.Float64, column(factor), scale.DType, plane(&scale, 0, 0), 1, 1)
	}
	var k [simd.AdamConstants]float64
	k[simd.AdamGradScale], k[simd.AdamL2], k[simd.AdamKeep], k[simd.AdamEpsilon] = factor[0], p.WeightDecay, 1, p.Epsilon
	k[simd.AdamRate1], k[simd.AdamBeta2], k[simd.AdamRate2] = 1-p.Beta1, p.Beta2, 1-p.Beta2
	if p.Decoupled {
		k[simd.AdamL2], k[simd.AdamKeep] = 0, 1-p.Rate*p.WeightDecay
	}

	j := scratchValue[adamJob](w)
	j.tensors = scratchSlice[adamTensor](w, len(ts))
	total := 0
	for i := range ts {
		t, entry := ts[i], &j.tensors[i]
		if i == 0 || t.Step != ts[i-1].Step {
			k[simd.AdamStepSize] = p.Rate / (1 - math.Pow(p.Beta1, float64(t.Step)))
			k[simd.AdamCorrection] = 1 / math.Sqrt(1-math.Pow(p.Beta2, float64(t.Step)))
		}
		w.denseInputs(&t.Param, &t.Grad)
		w.denseOutputs(&t.Dst)
		w.updated(&t.M, t.M.IsDense())
		w.updated(&t.V, t.V.IsDense())
		table := w.kernels.For(t.Param.DType)
		constants := w.matrix(1, len(k), table.Size)
		for c, x := range k {
			table.Set(constants.At(0, c).Addr, x)
		}
		*entry = adamTensor{table.DType, [6]matrix{
			plane(&t.Dst, 0, 1), plane(&t.M, 0, 1), plane(&t.V, 0, 1), plane(&t.Param, 0, 1), plane(&t.Grad, 0, 1), constants,
		}, total, t.Param.Len()}
		total += entry.n
	}
	w.parallel(j, ceilDiv(total, adamRun), adamRun/2)
	return nil
}

func (j *adamJob) run(w *worker, lo, hi int) {
	lo, hi = lo*adamRun, hi*adamRun
	first := sort.Search(len(j.tensors), func(i int) bool { return j.tensors[i].start+j.tensors[i].n > lo })
	for i := first; i < len(j.tensors) && j.tensors[i].start < hi; i++ {
		t := &j.tensors[i]
		from, to, m := max(lo-t.start, 0), min(hi-t.start, t.n), &t.operands
		if to > from {
			w.call(w.kernels.For(t.dtype).Row[simd.Adam], 1, to-from, m[0].At(0, from), m[1].At(0, from), m[2].At(0, from), m[3].At(0, from), m[4].At(0, from), m[5])
		}
	}
}
