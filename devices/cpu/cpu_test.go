package cpu_test

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/internal/task"
)

// operations returns a call of each kind, on tensors of n rows from a bench.
func operations(d bench, n, width int) map[string]func() error {
	x, y, z, square := d.floats(n, width), d.floats(n, width), d.floats(n, width), d.floats(width, width)
	row, total, stats, saved := d.floats(width), d.floats(1, width), d.floats(n, 2), d.floats(n+1)
	labels, index, places := d.tensor(devices.Int64, n), d.tensor(devices.Int64, n, 1), d.tensor(devices.Int64, n, width)
	half, flags, loss := d.tensor(devices.Float16, n, width), d.tensor(devices.Bool, n, width), d.floats()
	scores, sums, turned := d.floats(n, 3), d.floats(n), d.floats(width, n).Transposed(0, 1)
	image, result, weight := d.floats(n, 1, 2, width), d.floats(n, 1, 2, width), d.floats(1, 1, 3, 3)
	pooled, where := d.floats(n, 1, 1, width/2), d.tensor(devices.Int32, n, 1, 1, width/2)
	same := devices.Window{Stride: [3]int{1, 1}, Padding: [3]int{1, 1}, Dilation: [3]int{1, 1}}
	halving := devices.Window{Stride: [3]int{2, 2}, Dilation: [3]int{1, 1}}
	narrow, gradient, winners := d.floats(3, width).Transposed(0, 1), d.floats(1, 1, 3, 3), d.tensor(devices.Int64, n, 1)
	moments, patches := d.floats(3, width), d.floats(n, 1, 1, (width-1)/4+1)
	quartering := devices.Window{Stride: [3]int{4, 4}, Padding: [3]int{1, 1}, Dilation: [3]int{1, 1}}
	return map[string]func() error{
		"Map":         func() error { return d.Map(devices.Add, devices.Float32, z, x, devices.Scalar(1), none) },
		"Cast":        func() error { return d.Map(devices.Where, devices.Float16, half, flags, half, row) },
		"Transpose":   func() error { return d.Map(devices.Copy, devices.Float32, z, turned, none, none) },
		"Sum":         func() error { return d.Reduce(devices.Sum, total, x) },
		"ArgMax":      func() error { return d.Reduce(devices.ArgMax, winners, x) },
		"Scan":        func() error { return d.Scan(devices.Sum, z, x, 1) },
		"Sort":        func() error { return d.Sort(z, places, x, 1, false) },
		"Quantile":    func() error { return d.Quantile(total, x, 0.3, false) },
		"Triangle":    func() error { return d.Triangle(z, x, 1, true) },
		"SoftmaxDown": func() error { return d.Softmax(z.Transposed(0, 1), x.Transposed(0, 1), false) },
		"BatchNorm":   func() error { return d.ChannelNorm(z, moments, x, row, row, devices.ChannelNormParams{}) },
		"Patches":     func() error { return d.Conv(patches, image, weight, none, quartering, 1) },
		"Gather":      func() error { return d.Gather(z, x, index, 0) },
		"Scatter":     func() error { return d.Scatter(z, x, index, 0, true) },
		"Random":      func() error { return d.Random(devices.Normal, z, 1, 2) },
		"MatMul":      func() error { return d.MatMulBias(z, x, square.Transposed(0, 1), row) },
		"MatMulT":     func() error { return d.MatMul(square, x.Transposed(0, 1), y) },
		"Dots":        func() error { return d.MatMul(scores, x, narrow) },
		"Softmax":     func() error { return d.Softmax(z, x, true) },
		"LayerNorm":   func() error { return d.LayerNorm(z, stats, x, row, none, devices.NormParams{}) },
		"CrossEntropy": func() error {
			return d.CrossEntropy(loss, saved, x, labels, devices.CrossEntropyParams{})
		},
		"Attention": func() error { return d.Attention(z, sums, x, y, y, none, devices.AttentionParams{Scale: 1}) },
		"Conv":      func() error { return d.Conv(result, image, weight, none, same, 1) },
		"ConvGrad":  func() error { return d.ConvGrad(result, gradient, none, image, image, weight, same, 1) },
		"MaxPool":   func() error { return d.MaxPool(pooled, where, image, [3]int{2, 2}, halving) },
	}
}

func TestOperationsMakeNoGarbage(t *testing.T) {
	d := newBench(t)
	ops := operations(d, 33, 37)
	param := d.floats(99)
	ts := []devices.AdamTensor{{Dst: param, Param: param, Grad: d.floats(99), M: d.floats(99), V: d.floats(99), Step: 1}}
	ops["Adam"] = func() error { return d.Adam(ts, none, devices.AdamParams{}) }
	for name, op := range ops {
		if n := testing.AllocsPerRun(20, func() { d.must(op()) }); n > 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func TestLongWorkStops(t *testing.T) {
	d := newBench(t)
	ops := operations(d, 20_000, 128)
	job := task.NewJob(1, nil)
	ctx := task.Enter(job)
	defer ctx.Leave()
	job.Stop(errors.New("interrupt"))
	for name, op := range ops {
		if err := op(); !errors.Is(err, devices.ErrStopped) {
			t.Errorf("%s gave %v, want ErrStopped", name, err)
		}
	}
	ctx.Critical(func() { d.must(ops["Map"]()) })
}

// The product would take minutes, so it gives ErrStopped only if it stops midway.
func TestInterruptReachesRunningProduct(t *testing.T) {
	d := newBench(t)
	const depth = 1 << 32
	dst, a, b := d.floats(64, 64), d.floats(64, 1), d.floats(1, 64)
	a.Shape[1], a.Strides[1], b.Shape[0], b.Strides[0] = depth, 0, depth, 0
	job := task.NewJob(1, nil)
	defer task.Enter(job).Leave()
	go func() {
		for range 10 {
			runtime.GC() // which must preempt every thread of the product
		}
		job.Stop(errors.New("interrupt"))
	}()
	if err := d.MatMul(dst, a, b); !errors.Is(err, devices.ErrStopped) {
		t.Errorf("got %v, want ErrStopped", err)
	}
}

func TestNoRoomForScratchIsAnError(t *testing.T) {
	d := newBench(t)
	places, a := d.tensor(devices.Int64, 1, 1), d.tensor(devices.Float16, 1, 1)
	a.Shape[1], a.Strides[1] = 1<<50, 0
	if err := d.Sort(a, places, a, 1, false); !errors.Is(err, devices.ErrOutOfMemory) {
		t.Errorf("got %v, want ErrOutOfMemory", err)
	}
	d.must(operations(d, 3, 4)["MatMul"]())
}

func TestIdleThreadsSleep(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	d := newBench(t)
	d.must(operations(d, 2000, 128)["MatMul"]())
	stacks := make([]byte, 1<<20)
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		helpers, asleep := 0, 0
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, "(*helper).serve") {
				helpers++
				asleep += strings.Count(stack, "[chan receive")
			}
		}
		if helpers >= 2 && asleep == helpers {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("%d of %d helpers sleep", asleep, helpers)
		}
	}
}

func TestChoosingAPath(t *testing.T) {
	if got, want := open(t, "").Path(), cpu.Paths()[0]; got != want {
		t.Errorf("the default path is %s, want %s", got, want)
	}
	t.Setenv(cpu.PathVariable, "sse9")
	if _, err := devices.Open("cpu"); err == nil || !strings.Contains(err.Error(), `GRADBOOK_CPU: this processor has no path "sse9"`) {
		t.Errorf("a bad path gave %v", err)
	}
	if _, err := devices.Open("cpu:1"); err == nil {
		t.Error("cpu:1 opened")
	}
}

// A result this large is written past the caches, by several threads.
func TestLargeResult(t *testing.T) {
	d := newBench(t)
	const rows, cols = 1001, 4099
	for _, dst := range []devices.View{d.floats(rows, cols), d.floats(rows*cols, 1)} {
		total, got := d.tensor(devices.Float64, 1, 1), make([]byte, 8)
		d.must(d.Map(devices.Add, devices.Float32, dst, d.tensor(devices.Uint8, dst.Shape[0], 1), devices.Scalar(2), none))
		d.must(d.Reduce(devices.Sum, total, dst))
		d.must(d.Read(got, total.Mem, 0))
		if sum := math.Float64frombits(binary.LittleEndian.Uint64(got)); sum != 3*rows*cols {
			t.Errorf("%v sums to %v, want %v", dst, sum, 3*rows*cols)
		}
	}
}
