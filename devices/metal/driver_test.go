//go:build linux

package metal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/gputest"
)

func (f *fake) open() devices.Device {
	d, err := New(f)
	if err != nil {
		f.t.Fatal(err)
	}
	return d
}

// balanced checks that the driver holds only what it keeps for life.
func (f *fake) balanced(buffers int) {
	f.t.Helper()
	got := f.alive()
	delete(got, "MTLComputePipelineState")
	delete(got, "MPSMatrixMultiplication")
	want := map[string]int{"MTLDevice": 1, "MTLCommandQueue": 1, "MTLBuffer": 1 + buffers} // one is the record of faults
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("live objects (-want +got):\n%s", diff)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, fragment string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), fragment) {
		t.Errorf("%q is not in the error: %v", fragment, err)
	}
}

func byteView(t *testing.T, d devices.Device, n int) devices.View {
	m, err := d.Alloc(n)
	check(t, err)
	return devices.Dense(m, devices.Uint8, n)
}

func add(d devices.Device, dst, a, b devices.View) error {
	return d.Map(devices.Add, devices.Uint8, dst, a, b, devices.View{})
}

// Package gpu runs the other dtypes, which ask nothing more of a driver.
func TestConformance(t *testing.T) {
	f := newFake(t)
	cases := slices.DeleteFunc(conformance.Cases(), func(c conformance.Case) bool {
		return c.DType != devices.Float32 && (c.DType != devices.Bool || !strings.HasPrefix(c.Name, "Map"))
	})
	conformance.Verify(t, f.open(), cases, gputest.Declines(gpu.Metal))
	f.balanced(0)
}

// Intel's GPUs run 8, 16 or 32 threads at a time.
func TestNarrowExecutionWidths(t *testing.T) {
	f := newFake(t)
	f.width = 8
	cases := slices.DeleteFunc(conformance.Cases(), func(c conformance.Case) bool {
		kind, _, _ := strings.Cut(c.Name, "/")
		plain := slices.Contains([]string{"Map", "Chain", "Memory", "Random", "Gather", "Sort", "Scan", "MatMulBias", "Conv", "MaxPool", "Adam"}, kind)
		return c.DType != devices.Float32 || plain || strings.Count(c.Name, "/") > 1 && !c.Quick
	})
	conformance.Verify(t, f.open(), cases, gputest.Declines(gpu.Metal))
	if compiled, kept := f.sent["newLibraryWithSource:options:error:"], f.alive()["MTLComputePipelineState"]; compiled != kept+1 {
		t.Errorf("%d compilations gave %d kernels", compiled, kept)
	}
	f.balanced(0)
}

func TestLaunchesAreBatchedAndBounded(t *testing.T) {
	f := newFake(t)
	f.neverPolls = true
	d := f.open()
	x := byteView(t, d, 8)
	check(t, d.Write(x.Mem, 0, make([]byte, 8)))
	const steps = 100 * batchLength
	for i := range steps {
		check(t, add(d, x, x, devices.IntScalar(int64(i%3))))
		if i < maxInFlight*batchLength && f.sent["waitUntilCompleted"] > 0 || len(f.queue) > maxInFlight {
			t.Fatalf("after %d launches: %d waits, and %d batches in flight", i, f.sent["waitUntilCompleted"], len(f.queue))
		}
	}
	got := make([]byte, 1)
	check(t, d.Read(got, x.Mem, 7))
	if got[0] != (steps-1)%256 || f.sent["commit"] != steps/batchLength || f.sent["newLibraryWithSource:options:error:"] != 1 {
		t.Errorf("got %d after these messages: %v", got[0], f.sent)
	}
	f.balanced(1)
}

// The allocator lends a block again while commands that read it are still queued.
func TestAWriteTakesItsTurn(t *testing.T) {
	for _, size := range []int{8, 7} {
		f := newFake(t)
		f.neverPolls = true
		d := f.open()
		reused, sum := byteView(t, d, size), byteView(t, d, size)
		check(t, d.Write(sum.Mem, 0, make([]byte, size)))
		for i := range byte(20) {
			check(t, d.Write(reused.Mem, 0, bytes.Repeat([]byte{i}, size)))
			check(t, add(d, sum, sum, reused))
		}
		if waits := f.sent["waitUntilCompleted"]; (waits == 0) != (size%4 == 0) {
			t.Errorf("writes of %d bytes waited %d times", size, waits)
		}
		d.Free(reused.Mem, size)
		got := make([]byte, size)
		check(t, d.Read(got, sum.Mem, 0))
		if !bytes.Equal(got, bytes.Repeat([]byte{190}, size)) {
			t.Errorf("the sum of 0 to 19 is %v", got)
		}
		f.balanced(1)
	}
}

func TestErrorsAreReadBackAndLeaveTheDeviceUsable(t *testing.T) {
	f := newFake(t)
	f.workingSet = 1 << 20
	d := f.open()
	x := byteView(t, d, 1<<19)
	x.Shape[0] = 4
	fill := func() error {
		return d.Map(devices.Copy, devices.Uint8, x, devices.IntScalar(9), devices.View{}, devices.View{})
	}

	f.compileError = "program_source:3:1: error: no such thing"
	mentions(t, fill(), "map_any_uint8: "+f.compileError)
	f.compileError, f.mostThreads = "", 128
	mentions(t, fill(), "map_any_uint8 needs groups of 256 threads")
	f.mostThreads, f.width, f.runError = 1024, 64, "Caused GPU Timeout Error"
	check(t, fill())
	mentions(t, d.Wait(), "Caused GPU Timeout Error")

	for _, size := range []int{1 << 19, 1<<19 + 1} {
		if _, err := d.Alloc(size); !errors.Is(err, devices.ErrOutOfMemory) {
			t.Errorf("allocating %d bytes gave %v", size, err)
		}
	}
	wide := devices.Dense(x.Mem, devices.Float64, 2)
	mentions(t, d.Reduce(devices.Sum, devices.Dense(x.Mem, devices.Float64, 1), wide), "As(tensor.Float32)")

	got := make([]byte, 4)
	check(t, errors.Join(fill(), d.Read(got, x.Mem, 0)))
	if !bytes.Equal(got, []byte{9, 9, 9, 9}) {
		t.Errorf("after the errors, a fill gave %v", got)
	}
	f.balanced(1)
}

func TestFindingTheDevice(t *testing.T) {
	f := newFake(t)
	f.noDefault = true
	if info := f.open().Info(); info.Name != "metal" || info.Description != "Fake M1" || !info.NoFloat64 {
		t.Errorf("opened %+v", info)
	}
	f.balanced(0)

	f = newFake(t)
	f.noDefault, f.noDevices = true, true
	_, err := New(f)
	mentions(t, err, "no GPU")
	if left := f.alive(); len(left) > 0 {
		t.Errorf("a failed start left %v", left)
	}

	_, err = devices.Open("metal")
	mentions(t, err, "needs macOS")
}
