//go:build linux

package gpu_test

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/gputest"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/internal/task"
)

var dialects = []gpu.Dialect{gpu.CUDA, gpu.Metal}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func bytesOf[T any](x []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&x[0])), len(x)*int(unsafe.Sizeof(x[0])))
}

func upload[T any](d devices.Device, dtype devices.DType, x ...T) devices.View {
	v := devices.Dense(must(d.Alloc(len(bytesOf(x)))), dtype, len(x))
	must(0, d.Write(v.Mem, 0, bytesOf(x)))
	return v
}

func download[T any](d devices.Device, v devices.View) []T {
	x := make([]T, v.Len())
	must(0, d.Read(bytesOf(x), v.Mem, 0))
	return x
}

func TestConformance(t *testing.T) {
	for _, dialect := range dialects {
		t.Run(dialect.String(), func(t *testing.T) {
			t.Parallel()
			d, driver := host.Open(t, dialect)
			idle := driver.Allocated
			driver.Chains = true
			conformance.Verify(t, d, conformance.Cases(), gputest.Declines(dialect))
			if driver.Allocated != idle {
				t.Errorf("%d bytes are held when every tensor is freed", driver.Allocated-idle)
			}
		})
	}
}

// The host runs threads in another order each time, so this also shows that no result
// depends on that order.
func TestLaunchesThatAreCutGiveTheSameBytes(t *testing.T) {
	whole, _ := host.Open(t, gpu.CUDA)
	cut, _ := host.Open(t, gpu.CUDA)
	cut.SetMaxGroups(3)
	for _, c := range conformance.Cases() {
		if c.Quick && !strings.HasPrefix(c.Name, "MatMul") && !strings.HasPrefix(c.Name, "Conv") && must(c.Run(whole)) != must(c.Run(cut)) {
			t.Errorf("%s differs", c.Name)
		}
	}
}

func TestAFaultNamesItsLineAndClears(t *testing.T) {
	d, driver := host.Open(t, gpu.CUDA)
	ctx := task.Enter(nil)
	defer ctx.Leave()
	src, dst := upload[int32](d, devices.Int32, 10, 11, 12), upload[int32](d, devices.Int32, 0)
	good, bad, worse := upload[int64](d, devices.Int64, -1), upload[int64](d, devices.Int64, 3), upload[int64](d, devices.Int64, 99)
	for range 100 {
		for line, index := range []devices.View{good, bad, worse} {
			ctx.At = &task.Site{Cell: 4, Line: line + 1}
			must(0, d.Gather(dst, src, index, 0))
		}
	}
	if driver.Waits > 0 || d.Suspects() != 3 {
		t.Errorf("the loop waited %d times, and took %d tickets", driver.Waits, d.Suspects())
	}
	const want = "index 3 is out of range for an axis of size 3, in an indexing that the GPU ran for cell 4, line 2"
	if err := d.Wait(); fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
	must(0, d.Gather(dst, src, good, 0))
	if got := download[int32](d, dst); got[0] != 12 {
		t.Errorf("after the fault, got %v", got)
	}
}

func TestScratchMemoryGivesWay(t *testing.T) {
	d, driver := host.Open(t, gpu.CUDA)
	x, sorted := upload[float32](d, devices.Float32, 3, 1, 2), upload[float32](d, devices.Float32, 0, 0, 0)
	places := upload[int64](d, devices.Int64, 0, 0, 0)
	room := driver.Capacity

	driver.Capacity = driver.Allocated + 100_000
	if err := d.Sort(sorted, places, x, 0, false); !errors.Is(err, devices.ErrOutOfMemory) {
		t.Errorf("a sort with no room gave %v", err)
	}
	driver.Capacity = room
	must(0, d.Sort(sorted, places, x, 0, false))

	// The scratch memory of the queued sort makes room for a tensor.
	driver.Capacity = driver.Allocated
	must(d.Alloc(100_000))
	if got := download[float32](d, sorted); !slices.Equal(got, []float32{1, 2, 3}) {
		t.Errorf("sorted to %v", got)
	}
}

func TestLargeScratchMemoryGoesAtTheNextWait(t *testing.T) {
	_, driver := host.Open(t, gpu.CUDA)
	d := must(gpu.New(lastGroup{driver}, gpu.CUDA, "last", "", 0))
	x := upload[int64](d, devices.Int64, 0)
	idle := driver.Allocated
	x.Shape[0], x.Strides[0] = 9<<20, 0
	must(0, d.Sort(x, x, x, 0, false))
	busy := driver.Allocated
	if must(0, d.Wait()); busy < 256<<20 || driver.Allocated != idle {
		t.Errorf("%d bytes were held, then %d, then %d", idle, busy, driver.Allocated)
	}
}

// The views repeat their rows, to 2^32 + 4 elements, and only the last group runs.
func TestCountsPast32Bits(t *testing.T) {
	_, driver := host.Open(t, gpu.CUDA)
	d := must(gpu.New(lastGroup{driver}, gpu.CUDA, "last", "", 0))
	const rows, cols = 1<<32/5 + 1, 5
	src, dst := upload[int32](d, devices.Int32, 1, 2, 3, 4, 5), upload[int32](d, devices.Int32, 0, 0, 0, 0, 0)
	tall := func(v devices.View) devices.View {
		v = devices.Dense(v.Mem, v.DType, rows, cols)
		v.Strides[0] = 0
		return v
	}
	index := upload[int64](d, devices.Int64, 4, 3, 2, 1, 0)
	must(0, d.Gather(tall(dst).Transposed(0, 1), tall(src).Transposed(0, 1), tall(index).Transposed(0, 1), 0))
	if got := download[int32](d, dst); !slices.Equal(got, []int32{0, 0, 0, 0, 1}) {
		t.Errorf("got %v", got)
	}
}

// A lastGroup drops every launch but one of a single group.
type lastGroup struct{ gpu.Driver }

func (l lastGroup) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) error {
	if groups > 1 {
		return nil
	}
	return l.Driver.Launch(p, groups, buffers, args)
}

func TestTheHostRefusesABufferTwiceOnMetal(t *testing.T) {
	d, driver := host.Open(t, gpu.Metal)
	x := upload[float32](d, devices.Float32, 1, 2, 3)
	must(0, d.Map(devices.Mul, devices.Float32, x, x, x, devices.View{}))
	if got := download[float32](d, x); !slices.Equal(got, []float32{1, 4, 9}) {
		t.Errorf("squaring in place gave %v", got)
	}
	if err := driver.Launch(0, 1, []devices.Memory{x.Mem, 0, x.Mem, 0}, nil); !strings.Contains(fmt.Sprint(err), "buffers 0 and 2") {
		t.Errorf("got %v", err)
	}
}

// The conformance suite samples these functions, which the Metal prelude defines itself.
func TestMetalsOwnFunctionsAreAccurate(t *testing.T) {
	d, _ := host.Open(t, gpu.Metal)
	var xs []float32
	for bits := math.Float32bits(1e-30); bits < math.Float32bits(80); bits += 40_009 {
		xs = append(xs, math.Float32frombits(bits), -math.Float32frombits(bits))
	}
	x, y := upload(d, devices.Float32, xs...), upload(d, devices.Float32, xs...)
	for _, op := range []devices.Op{devices.Erf, devices.Tanh, devices.Expm1, devices.Log1p} {
		must(0, d.Map(op, devices.Float32, y, x, devices.View{}, devices.View{}))
		for i, got := range download[float32](d, y) {
			want := devices.Ops[op].Float(float64(xs[i]), 0, 0)
			if math.IsNaN(want) != math.IsNaN(float64(got)) || math.Abs(float64(got)-want) > 0x1p-21*math.Abs(want) {
				t.Fatalf("%v(%v) is %v, want %v", op, xs[i], got, want)
			}
		}
	}
}

// Metal refuses a kernel with over 32 KiB of shared memory. On the host, that is its static arrays.
func TestMetalSharedMemoryFits(t *testing.T) {
	tooltest.Program(t, host.Compiler)
	library := must(elf.Open(must(host.Load(gpu.Metal)).Path))
	defer library.Close()
	symbols, most := must(library.Symbols()), uint64(0)
	for _, k := range gpu.Kernels(gpu.Metal) {
		prefix, size := fmt.Sprintf("_ZZN%din_%s", len("in_"+k.Name()), k.Name()), uint64(0)
		for _, s := range symbols {
			if strings.HasPrefix(s.Name, prefix) {
				size += s.Size
			}
		}
		const narrowExchanges = 4 * gpu.Threads
		if most = max(most, size); size+narrowExchanges > 32<<10 {
			t.Errorf("%s has %d bytes of shared memory", k.Name(), size)
		}
	}
	if most < 8<<10 {
		t.Errorf("no kernel has more than %d bytes, so the arrays were not found", most)
	}
}

// Metal refuses a pointer or a reference with no address space, which g++ cannot see.
func TestMetalAddressSpaces(t *testing.T) {
	tooltest.Program(t, "clang++")
	dir := t.TempDir()
	must(0, os.CopyFS(dir, host.Headers()))
	compile := func(source string) error {
		cmd := exec.Command("clang++", "-x", "c++", "-std=c++14", "-fsyntax-only", "-w", "-DCHECK_ADDRESS_SPACES", "-I", dir, "-")
		cmd.Stdin = strings.NewReader(source)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%.4000s", err, out)
		}
		return nil
	}
	var unit strings.Builder
	for _, k := range gpu.Kernels(gpu.Metal) {
		fmt.Fprintf(&unit, "namespace in_%s {\n#line 1 %[1]q\n%s}\n", k.Name(), k.Source(gpu.Metal))
	}
	for _, prefix := range []string{"", gpu.Narrow} {
		if err := compile(prefix + gpu.Prelude(gpu.Metal) + unit.String()); err != nil {
			t.Error(err)
		}
	}
	if compile(strings.Replace(gpu.Prelude(gpu.Metal), "walk(PARAM Loop", "walk(const Loop", 1)+unit.String()) == nil {
		t.Error("a reference with no address space passed")
	}
}
