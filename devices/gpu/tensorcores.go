package gpu

import (
	"fmt"
	"math"

	"github.com/gradbook/gradbook/devices"
)

// A TensorCorer is a Driver of the CUDA dialect whose GPU may have the matrix instructions of
// compute capability 8.0.
type TensorCorer interface {
	HasTensorCores() bool
}

// Attention in 16 bits has a second set of kernels, for those instructions. Each is compiled for
// heads of up to 64 and of up to 128 elements.
var (
	coreKernels    = coreFamily("attention_mma")
	coreDQKernels  = coreFamily("attention_mma_dq")
	coreDKVKernels = coreFamily("attention_mma_dkv")
)

const (
	narrowHead, wideHead = 64, 128
	coreRows             = Threads / 32 * 16 // each warp takes 16
	coreRun              = 8                 // elements in one copy to shared memory
)

func coreFamily(name string) *family {
	f := newFamily[attentionArgs](name, devices.Float16, devices.BFloat16).with(func(k Kernel) string {
		return fmt.Sprintf("enum { WIDTH = %d };\n", narrowHead<<k.op) + file("prelude/tensor_cores.h") + file("prelude/attention_mma.h")
	}, "64", "128")
	f.onlyCUDA = true
	// The operands and the sums stay in registers.
	f.greedy = func(k Kernel) bool { return k.op == 1 || name != "attention_mma" }
	return f
}

// coreChecks holds the verdicts by dtype, by the width of the heads, and by whether it is the backward pass.
type coreChecks [devices.NumDTypes][2][2]verdict

// kernelsFor chooses the tensor cores if they can do an attention. It may then replace a.dout by a copy.
func (d *Device) kernelsFor(a *attention) attentionSet {
	dtype, last := a.q.DType, a.q.Rank-1
	plain, width, backward := plainAttention(dtype), max(a.q.Shape[last], a.v.Shape[last]), !a.dout.Absent()
	if dtype.Size() != 2 || width > wideHead {
		return plain
	}
	for _, v := range a.matrices() {
		if v != &a.dout && !v.Absent() && !aligned(v, coreRun) {
			return plain
		}
	}
	wide := flag(width > narrowHead)
	of := func(f *family) Kernel { return Kernel{family: f, dtype: dtype, op: uint8(wide)} }
	cores := attentionSet{of(coreKernels), of(coreDQKernels), of(coreDKVKernels), coreRows, wideHead}
	if !d.trusts(forAttention, &d.cores[dtype][wide][flag(backward)], func(p *probe) { p.attention(cores, narrowHead<<wide, backward) }) {
		return plain
	}
	if backward { // the gradient of a sum is broadcast
		d.align(&a.dout, coreRun)
	}
	return cores
}

// attention tries one pass of the tensor cores' kernels. Its sizes give them more than one tile of
// keys, blocks on the diagonal and off it, and edges to pad.
func (p *probe) attention(cores attentionSet, width int, backward bool) {
	const length = 81
	d, dtype, cols := p.d, cores.forward.dtype, width-coreRun
	input := func() devices.View { return p.input(devices.Dense(0, dtype, length, cols), false) }
	a := attention{q: input(), k: input(), v: input(), AttentionParams: devices.AttentionParams{Scale: 1.5 / math.Sqrt(float64(cols)), Causal: true}}
	defer func(used int) { d.used = used }(d.used)
	a.saved = d.temp(devices.Float32, length)

	what, layout := "attention", devices.Dense(0, dtype, length, cols)
	run := func(set attentionSet, dst *devices.View) {
		a.out = *dst
		d.attend(set, &a)
	}
	if backward {
		out := d.temp(dtype, length, cols)
		run(plainAttention(dtype), &out)
		a.dout, what, layout = input(), "attention's gradients", devices.Dense(0, dtype, length, 3, cols)
		run = func(set attentionSet, dst *devices.View) {
			a.dq, a.dk, a.dv = atStep(dst, 0), atStep(dst, 1), atStep(dst, 2)
			d.attendGrad(set, &a)
		}
	}
	p.compare(what, layout, func(dst *devices.View) (err error) {
		run(cores, dst)
		err, d.err = d.err, nil // a kernel that does not compile is given up too
		return err
	}, func(dst *devices.View) { run(plainAttention(dtype), dst) })
}
