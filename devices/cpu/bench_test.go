package cpu_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
)

var none devices.View

// A bench makes tensors that last until the end of a test.
type bench struct {
	testing.TB
	*cpu.Device
	memory devices.Device
}

func newBench(t testing.TB) bench {
	d := open(t, os.Getenv(cpu.PathVariable))
	return bench{t, d, d}
}

func (b bench) must(err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) tensor(d devices.DType, shape ...int) devices.View {
	v := devices.Dense(0, d, shape...)
	size := v.Len() * d.Size()
	mem, err := b.memory.Alloc(size)
	b.must(err)
	b.Cleanup(func() { b.memory.Free(mem, size) })
	if v.Mem = mem; d.IsFloat() {
		b.must(b.Random(devices.Normal, v, 1, 0))
	} else {
		b.must(b.Map(devices.Copy, d, v, devices.IntScalar(1), none, none))
	}
	return v
}

func (b bench) floats(shape ...int) devices.View { return b.tensor(devices.Float32, shape...) }

// measure times f. It also reports the fastest run, which a busy machine disturbs
// least, and that run's rate if f does some floating-point operations.
func measure(b *testing.B, name string, flops int, f func() error) {
	b.Run(name, func(b *testing.B) {
		fastest := time.Hour
		for b.Loop() {
			start := time.Now()
			if err := f(); err != nil {
				b.Fatal(err)
			}
			fastest = min(fastest, time.Since(start))
		}
		b.ReportMetric(float64(fastest), "fastest-ns")
		if flops > 0 {
			b.ReportMetric(float64(flops)/float64(fastest), "GFLOP/s")
		}
	})
}

func BenchmarkPeak(b *testing.B) {
	d, best := newBench(b), 0.0
	for b.Loop() {
		rate, err := d.Peak()
		d.must(err)
		best = max(best, rate)
	}
	b.ReportMetric(best/1e9, "GFLOP/s")
}

func BenchmarkMatMul(b *testing.B) {
	d := newBench(b)
	for _, c := range []struct {
		form    string // which operands are transposed
		m, n, k int
		dtype   devices.DType
	}{
		{"nn", 1024, 1024, 1024, devices.Float32}, {"nn", 1024, 1024, 1024, devices.Float64},
		{"nt", 128, 256, 784, devices.Float32}, {"tn", 256, 784, 128, devices.Float32}, {"nn", 128, 256, 256, devices.Float32},
		{"nt", 768, 512, 128, devices.Float32}, {"nn", 768, 128, 512, devices.Float32}, {"tn", 512, 128, 768, devices.Float32},
		{"nt", 768, 128, 128, devices.Float32}, {"tn", 128, 128, 768, devices.Float32},
		{"nt", 32, 32, 32, devices.Float32}, {"nt", 128, 10, 256, devices.Float32}, {"tn", 10, 256, 128, devices.Float32},
		{"nt", 1, 2048, 2048, devices.Float32}, {"nn", 1, 2048, 2048, devices.Float32}, {"tn", 16, 16, 100_000, devices.Float32},
	} {
		operand := func(form byte, rows, cols int) devices.View {
			if form == 't' {
				return d.tensor(c.dtype, cols, rows).Transposed(0, 1)
			}
			return d.tensor(c.dtype, rows, cols)
		}
		dst, x, y := operand('n', c.m, c.n), operand(c.form[0], c.m, c.k), operand(c.form[1], c.k, c.n)
		measure(b, fmt.Sprintf("%v/%s/%dx%dx%d", c.dtype, c.form, c.m, c.n, c.k), 2*c.m*c.n*c.k, func() error { return d.MatMul(dst, x, y) })
	}
}

func BenchmarkMap(b *testing.B) {
	d := newBench(b)
	dst, x, y, flags := d.floats(768, 512), d.floats(768, 512), d.floats(768, 512), d.tensor(devices.Bool, 768, 512)
	for _, op := range []devices.Op{devices.Add, devices.Exp, devices.Log, devices.Tanh, devices.Sin, devices.Pow, devices.GELU, devices.GELUGrad} {
		second := [...]devices.View{1: none, 2: y}[devices.Ops[op].Arity]
		measure(b, op.String(), 0, func() error { return d.Map(op, devices.Float32, dst, x, second, none) })
	}
	small, turned := d.floats(32, 32), d.floats(512, 768).Transposed(0, 1)
	measure(b, "Small", 0, func() error { return d.Map(devices.ReLU, devices.Float32, small, small, none, none) })
	measure(b, "Transpose", 0, func() error { return d.Map(devices.Copy, devices.Float32, dst, turned, none, none) })
	measure(b, "Compare", 0, func() error { return d.Map(devices.Lt, devices.Float32, flags, x, y, none) })
	measure(b, "Where", 0, func() error { return d.Map(devices.Where, devices.Float32, dst, flags, x, y) })
	measure(b, "Uniform", 0, func() error { return d.Random(devices.Uniform, dst, 1, 0) })
	measure(b, "Normal", 0, func() error { return d.Random(devices.Normal, dst, 1, 0) })
}

func BenchmarkReduce(b *testing.B) {
	d := newBench(b)
	x, places := d.floats(768, 512), d.tensor(devices.Int64, 768, 1)
	for _, dst := range []devices.View{d.floats(1, 1), d.floats(768, 1), d.floats(1, 512)} {
		measure(b, fmt.Sprint("Sum", dst.Dims()), 0, func() error { return d.Reduce(devices.Sum, dst, x) })
	}
	measure(b, "ArgMax", 0, func() error { return d.Reduce(devices.ArgMax, places, x) })
}

func BenchmarkFused(b *testing.B) {
	d := newBench(b)
	x, y, g, stats, w, dw := d.floats(768, 128), d.floats(768, 128), d.floats(768, 128), d.floats(768, 2), d.floats(128), d.floats(128)
	norm := devices.NormParams{Epsilon: 1e-5}
	measure(b, "Softmax", 0, func() error { return d.Softmax(y, x, false) })
	measure(b, "LayerNorm", 0, func() error { return d.LayerNorm(y, stats, x, w, w, norm) })
	measure(b, "LayerNormGrad", 0, func() error { return d.LayerNormGrad(y, dw, dw, g, stats, x, w, norm) })

	heads := func() devices.View { return d.floats(12, 64, 4, 32).Transposed(1, 2) }
	q, k, v, out, dout, dq, dk, dv, sums := heads(), heads(), heads(), heads(), heads(), heads(), heads(), heads(), d.floats(12, 4, 64)
	causal := devices.AttentionParams{Scale: 0.17, Causal: true}
	measure(b, "Attention", 0, func() error { return d.Attention(out, sums, q, k, v, none, causal) })
	measure(b, "AttentionGrad", 0, func() error { return d.AttentionGrad(dq, dk, dv, dout, out, sums, q, k, v, none, causal) })

	param := d.floats(270_000)
	ts := []devices.AdamTensor{{Dst: param, Param: param, Grad: d.floats(270_000), M: d.floats(270_000), V: d.floats(270_000), Step: 1}}
	d.must(d.Map(devices.Abs, devices.Float32, ts[0].V, ts[0].V, none, none))
	measure(b, "Adam", 0, func() error {
		return d.Adam(ts, none, devices.AdamParams{Rate: 1e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8})
	})
}

func BenchmarkConv(b *testing.B) {
	d := newBench(b)
	for _, c := range []struct{ images, in, out, side, kernel, padding, stride int }{
		{128, 1, 6, 28, 5, 2, 1}, {128, 6, 16, 14, 5, 0, 1}, {16, 64, 64, 32, 3, 1, 1}, {16, 64, 128, 32, 3, 1, 2}, {32, 256, 256, 4, 3, 1, 1},
		{64, 16, 16, 32, 3, 1, 1}, {16, 128, 128, 7, 3, 1, 1}, {1, 128, 128, 14, 3, 1, 1},
		{32, 64, 64, 8, 3, 1, 1}, {32, 32, 32, 16, 3, 1, 1}, {16, 256, 256, 2, 3, 1, 1},
	} {
		side := (c.side+2*c.padding-c.kernel)/c.stride + 1
		x, y := d.floats(c.images, c.in, c.side, c.side), d.floats(c.images, c.out, side, side)
		weight, bias := d.floats(c.out, c.in, c.kernel, c.kernel), d.floats(c.out)
		dx, dweight := d.floats(x.Dims()...), d.floats(weight.Dims()...)
		window := devices.Window{Stride: [3]int{c.stride, c.stride}, Padding: [3]int{c.padding, c.padding}, Dilation: [3]int{1, 1}}
		name, flops := fmt.Sprint(c), 2*y.Len()*c.in*c.kernel*c.kernel
		measure(b, name+"/y", flops, func() error { return d.Conv(y, x, weight, bias, window, 1) })
		measure(b, name+"/dx", flops, func() error { return d.ConvGrad(dx, none, none, y, none, weight, window, 1) })
		measure(b, name+"/dweight", flops, func() error { return d.ConvGrad(none, dweight, bias, y, x, none, window, 1) })
	}
	x, y, where := d.floats(128, 6, 28, 28), d.floats(128, 6, 14, 14), d.tensor(devices.Int32, 128, 6, 14, 14)
	for _, size := range []int{2, 3} {
		window := devices.Window{Stride: [3]int{2, 2}, Padding: [3]int{size - 2, size - 2}, Dilation: [3]int{1, 1}}
		measure(b, fmt.Sprint("MaxPool", size), 0, func() error { return d.MaxPool(y, where, x, [3]int{size, size}, window) })
		measure(b, fmt.Sprint("MaxPoolGrad", size), 0, func() error { return d.MaxPoolGrad(x, y, where, [3]int{size, size}, window) })
	}
}

func BenchmarkChain(b *testing.B) {
	d := newBench(b)
	dst, x, total := d.floats(512, 512), d.floats(512, 512), d.floats(1, 1)
	for name, y := range map[string]devices.View{"Dense": d.floats(512, 512), "Row": d.floats(512)} {
		c := devices.Chain{
			DType: devices.Float32, Shape: x.Dims(), Inputs: []devices.View{x, y},
			Steps: []devices.Step{{Op: devices.Sub, Args: [3]int{0, 1}}, {Op: devices.Square, Args: [3]int{^0}}},
		}
		measure(b, name+"/Map", 0, func() error { return d.MapChain(dst, c) })
		measure(b, name+"/Mean", 0, func() error { return d.ReduceChain(devices.Mean, total, c) })
		measure(b, name+"/Steps", 0, func() error {
			return errors.Join(d.Map(devices.Sub, c.DType, dst, x, y, none), d.Map(devices.Square, c.DType, dst, dst, none, none))
		})
	}
}
