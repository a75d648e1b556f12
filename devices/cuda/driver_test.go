//go:build cuda

package cuda

// These tests need a GPU, or the fake of package cudatest.

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sync/errgroup"
	"gorgonia.org/cu"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/gputest"
	"github.com/gradbook/gradbook/devices/gpu/host"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func mentions(t *testing.T, err error, fragment string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), fragment) {
		t.Errorf("%q is not in the error: %v", fragment, err)
	}
}

func firstCompiler() *compiler {
	card := must(cu.GetDevice(0))
	return must(newCompiler(10*must(card.Attribute(cu.ComputeCapabilityMajor))+must(card.Attribute(cu.ComputeCapabilityMinor)), cu.Version()))
}

func bytesOf(x []float32) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(&x[0])), 4*len(x)) }

func filled(d devices.Device, x float32, shape ...int) devices.View {
	v := devices.Dense(0, devices.Float32, shape...)
	v.Mem = must(d.Alloc(4 * v.Len()))
	must(0, d.Write(v.Mem, 0, bytesOf(slices.Repeat([]float32{x}, v.Len()))))
	return v
}

// first reads the first element of v, and frees it.
func first(d devices.Device, v devices.View) float32 {
	x := make([]float32, 1)
	must(0, d.Read(bytesOf(x), v.Mem, 0))
	d.Free(v.Mem, 4*v.Len())
	return x[0]
}

// This comes first, so that it fills the cache on every core.
func TestNVRTCCompilesEveryKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	c := firstCompiler()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, k := range gpu.Kernels(gpu.CUDA) {
		group.Go(func() error {
			_, err := c.image(k.Name(), gpu.Prelude(gpu.CUDA)+k.Source(gpu.CUDA))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

// A chainer gives the fake driver the host's form of each kernel that is generated.
type chainer struct{ *driver }

func (c chainer) Compile(name, source string) (gpu.Program, error) {
	if faked && !testing.Short() && strings.HasPrefix(name, "chain_") {
		var add func(path string)
		purego.RegisterLibFunc(&add, purego.RTLD_DEFAULT, "fakeAddKernels")
		add(must(host.Build(gpu.CUDA, []host.Source{{Name: name, Text: strings.TrimPrefix(source, gpu.Prelude(gpu.CUDA))}})).Path)
	}
	return c.driver.Compile(name, source)
}

func TestConformance(t *testing.T) {
	card := must(openDriver(0))
	d := must(gpu.New(chainer{card}, gpu.CUDA, card.name, card.description, card.memory))
	defer func() {
		for _, l := range d.Libraries() {
			if l.Failed || faked && l.Unused != nil {
				t.Errorf("%s is not used: %v", l.Name, l.Unused)
			}
		}
	}()
	if !testing.Short() {
		conformance.Verify(t, d, conformance.Cases(), gputest.Declines(gpu.CUDA))
	} else if err := conformance.Check(d); err != nil {
		t.Fatal(err)
	}
}

func TestCopiesTakeBytesFromAStructWithPointers(t *testing.T) {
	d := must(devices.Open("cuda"))
	m := must(d.Alloc(8))
	defer d.Free(m, 8)
	s := &struct {
		other     *int
		in, again [4]byte
	}{other: new(int), in: [4]byte{1, 2, 3, 4}}
	must(0, errors.Join(d.Write(m, 3, s.in[:]), d.Read(s.again[:], m, 3)))
	if s.again != s.in {
		t.Errorf("read back %v", s.again)
	}
}

func TestTF32IsOptIn(t *testing.T) {
	const n, fine = 128, 1 + 0x1p-14 // TF32 rounds it to 1, and float32 sums it exactly
	d := must(devices.Open("cuda"))
	a, b := filled(d, fine, n, n), filled(d, 1, n, n)
	product := func(setting string) float32 {
		t.Setenv("GRADBOOK_TF32", setting)
		c := filled(d, 0, n, n)
		must(0, d.MatMul(c, a, b))
		return first(d, c)
	}
	// A real cuBLAS may keep float32 where that is as fast.
	if got := product("1"); got != n && (got != n*fine || faked) {
		t.Errorf("with TF32, the product is %v", got)
	}
	if got := product(""); got != n*fine {
		t.Errorf("by default, the product is %v", got)
	}
	if l := d.(*gpu.Device).Libraries()[0]; l.Failed {
		t.Error(l.Unused)
	}
	t.Setenv("GRADBOOK_TF32", "maybe")
	mentions(t, d.MatMul(a, b, b), "set it to 1 or 0")
	first(d, a)
	first(d, b)
}

// Goroutines move among threads and cards, and free memory that queued work reads.
func TestInFlightRelease(t *testing.T) {
	cards := must(cu.NumDevices())
	var group errgroup.Group
	for i := range 8 {
		d := must(devices.Open(fmt.Sprint("cuda:", i%cards)))
		group.Go(func() error {
			for step := float32(0); step < 10; step++ {
				a, c := filled(d, step, 48, 48), filled(d, float32(math.NaN()), 48, 48)
				runtime.Gosched()
				err := errors.Join(d.MatMul(c, a, a), d.Map(devices.Add, devices.Float32, c, c, a, devices.View{}))
				d.Free(a.Mem, 4*a.Len())
				other := filled(d, -1, 48, 48)
				if got := first(d, c); err != nil || got != 48*step*step+step || first(d, other) != -1 {
					return fmt.Errorf("%s: step %v gave %v, %w", d.Info().Name, step, got, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	_, err := devices.Open(fmt.Sprint("cuda:", cards))
	mentions(t, err, fmt.Sprint("there are ", cards))
}

func TestTheCacheIsUsedAndRepaired(t *testing.T) {
	const source = `extern "C" __global__ void k(int *x) { *x = 1; }`
	c := firstCompiler()
	c.cache = filepath.Join(t.TempDir(), "kernels")
	image := must(c.image("k", source))
	file := must(filepath.Glob(filepath.Join(c.cache, "k-*")))[0]
	saved, written := must(os.ReadFile(file)), must(os.Stat(file)).ModTime()
	if must(c.image("k", source)) != image || !must(os.Stat(file)).ModTime().Equal(written) {
		t.Error("the kernel was compiled again")
	}

	must(0, os.WriteFile(file, saved[:len(saved)/2], 0o600))
	if len(must(c.image("k", source))) != len(image) || len(must(os.ReadFile(file))) != len(saved) {
		t.Error("a truncated file was not replaced")
	}
	c.cache = file // not a folder
	if len(must(c.image("k", source))) != len(image) {
		t.Error("the image differs with no cache")
	}
	_, err := c.image("k", "no such thing")
	mentions(t, err, "k.cu(1): error")
}

func TestAMismatchedToolkitIsExplained(t *testing.T) {
	_, err := newCompiler(90, 11080)
	mentions(t, err, "supports only CUDA 11.8")
	_, err = newCompiler(30, cu.Version())
	mentions(t, err, "does not support compute capability 3.0")
	if c := must(newCompiler(990, cu.Version())); !strings.HasPrefix(c.target, "compute_") {
		t.Errorf("a GPU newer than the toolkit gets %s, not PTX", c.target)
	}
}
