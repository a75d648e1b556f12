//go:build cuda

package cuda

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
)

var faked = os.Getenv("FAKE_CUDA_KERNELS") != ""

// count reads one of the fakes' counters.
func count(name string) int {
	n, _, _ := purego.SyscallN(must(purego.Dlsym(purego.RTLD_DEFAULT, name)))
	return int(n)
}

// fresh opens the first GPU again, with a fault of the fakes unless that is empty.
func fresh(t *testing.T, fault string) *gpu.Device {
	if fault != "" && !faked {
		t.Skip("this needs the fake driver")
	}
	t.Setenv("FAKE_CUDA_FAULT", fault)
	d := must(open(0)).(*gpu.Device)
	t.Cleanup(func() { must(0, d.Wait()) })
	return d
}

func runCases(t *testing.T, d devices.Device, names ...string) {
	t.Helper()
	for _, c := range conformance.Cases() {
		if slices.Contains(names, c.Name) {
			if _, err := c.Run(d); err != nil {
				t.Error(err)
			}
			names = slices.DeleteFunc(names, func(name string) bool { return name == c.Name })
		}
	}
	if len(names) > 0 {
		t.Fatalf("there are no cases %q", names)
	}
}

var plainSlide = devices.Window{Stride: [3]int{1, 1, 1}, Dilation: [3]int{1, 1, 1}}

// A layer is a convolution that is thick enough for cuDNN, and its gradients.
type layer struct{ x, weight, y, dx, dweight devices.View }

func newLayer(d devices.Device, element float32, length int) layer {
	return layer{filled(d, element, 2, 16, length), filled(d, 1, 16, 16, 2), filled(d, 0, 2, 16, length-1), filled(d, 0, 2, 16, length), filled(d, 0, 16, 16, 2)}
}

func (l *layer) step(d *gpu.Device) {
	must(0, d.Conv(l.y, l.x, l.weight, devices.View{}, plainSlide, 1))
	must(0, d.ConvGrad(l.dx, l.dweight, devices.View{}, l.y, l.x, l.weight, plainSlide, 1))
}

func TestConvolutionWithoutCuDNN(t *testing.T) {
	t.Setenv("GRADBOOK_WITHOUT", "cuDNN")
	d := fresh(t, "")
	if runCases(t, d, "Conv/Thick/float32"); !testing.Short() {
		runCases(t, d, "Conv/Thick/bfloat16", "Conv/Thick/float16", "Conv/Thick/float64")
	}
}

func TestOurKernelsServeWithNoLibrary(t *testing.T) {
	if faked {
		t.Skip("package gpu runs them on the host")
	}
	t.Setenv("GRADBOOK_WITHOUT", "cuDNN,cuBLAS")
	d := fresh(t, "")
	for _, dtype := range []string{"float16", "bfloat16", "float32", "float64"} {
		runCases(t, d, "MatMul/"+dtype, "MatMulBias/"+dtype, "Conv/"+dtype, "Conv/Thick/"+dtype)
	}
}

func TestTF32InConvolutionIsOptIn(t *testing.T) {
	const fine = 1 + 0x1p-14
	d := fresh(t, "")
	for _, setting := range []string{"", "1", "0"} {
		t.Setenv("GRADBOOK_TF32", setting)
		l := newLayer(d, fine, 64)
		l.step(d)
		// A real cuDNN may keep float32 where that is as fast.
		if got, rounds := first(d, l.y), setting == "1"; !(rounds && got == 32 || got == 32*fine && !(rounds && faked)) {
			t.Errorf("with GRADBOOK_TF32=%s, an output is %v", setting, got)
		}
	}
	if l := d.Libraries()[1]; l.Failed {
		t.Error(l.Unused)
	}
}

func TestAStepNeitherWaitsNorPlansAgain(t *testing.T) {
	d := fresh(t, "none")
	l, square := newLayer(d, 1, 8), filled(d, 0, 16, 16)
	batch := make([]float32, l.x.Len())
	counts := func() [3]int { return [3]int{count("fakeWaits"), count("fakePlans"), count("fakeConvolutions")} }
	var before [3]int
	for step := range 11 {
		batch[0] = float32(step)
		must(0, d.Write(l.x.Mem, 0, bytesOf(batch)))
		l.step(d)
		matrix := devices.Dense(l.weight.Mem, devices.Float32, 16, 16)
		if must(0, d.MatMul(square, matrix, matrix)); step == 0 {
			before = counts()
		}
	}
	if before[2] += 10 * 3; counts() != before {
		t.Errorf("the waits, plans and convolutions are %v, want %v", counts(), before)
	}
	if allocations := testing.AllocsPerRun(3, func() { l.step(d) }); allocations != 0 {
		t.Errorf("a step makes %v allocations", allocations)
	}

	longer := newLayer(d, 1, 9)
	if longer.step(d); count("fakeWaits") != before[0] {
		t.Error("a new size of input waited")
	}
	if got := first(d, l.y); got != 10 {
		t.Errorf("the last step gave %v", got)
	}
}

func TestAFaultyLibraryGivesWayToOurKernels(t *testing.T) {
	for fault, says := range map[string]string{
		"cuBLAS is wrong": "cuBLAS: in a trial of a product in float32, it gave",
		"cuDNN is wrong":  "cuDNN: in a trial of a convolution in float32, it gave",
		"cuDNN fails":     "cuDNN: a convolution gave a fake error (5000)",
	} {
		t.Run(fault, func(t *testing.T) {
			d := fresh(t, fault)
			l, square := newLayer(d, 1, 2), filled(d, 0, 16, 16)
			l.step(d)
			matrix := devices.Dense(l.weight.Mem, devices.Float32, 16, 16)
			must(0, d.MatMul(square, matrix, matrix))
			if got := [...]float32{first(d, l.y), first(d, l.dx), first(d, l.dweight), first(d, square)}; got != [...]float32{32, 512, 64, 16} {
				t.Errorf("got %v", got)
			}
			failed := slices.DeleteFunc(d.Libraries(), func(l gpu.Library) bool { return !l.Failed })
			if len(failed) != 1 {
				t.Fatalf("these failed: %+v", failed)
			}
			mentions(t, fmt.Errorf("%s: %w", failed[0].Name, failed[0].Unused), says)
		})
	}
}

func TestACuDNNForAnotherToolkitIsNotUsed(t *testing.T) {
	fresh(t, "cuDNN is for CUDA 11")
	mentions(t, findDNN(), "is for CUDA 11")
}
