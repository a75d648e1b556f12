//go:build linux

package gpu_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
)

// The smaller bound fits one or two images of the larger shapes.
func TestConvolutionGoesThroughTheLibraryForProducts(t *testing.T) {
	cases := conformance.Cases()
	thick := cases[slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == "Conv/Thick/float32" })]
	var calls []int
	for _, bound := range []int{1 << 20, 21_000} {
		d, l := withLibrary(t, nil)
		square(t, d)
		l.calls = 0
		d.SetMaxUnfolded(bound)
		if _, err := thick.Run(d); err != nil {
			t.Errorf("within %d bytes: %v", bound, err)
		}
		calls = append(calls, l.calls)
	}
	if calls[0] != 6*3 || calls[1] <= calls[0] {
		t.Errorf("three passes of six shapes took %v products", calls)
	}
}

// ones returns a tensor of that shape whose elements share one address.
func ones(d devices.Device, shape ...int) devices.View {
	v := devices.Dense(upload[float32](d, devices.Float32, 1).Mem, devices.Float32, shape...)
	v.Strides = [devices.MaxRank]int{}
	return v
}

func blank(d devices.Device, shape ...int) devices.View {
	v := devices.Dense(0, devices.Float32, shape...)
	v.Mem = must(d.Alloc(4*v.Len() + 4))
	return v
}

var plainSlide = devices.Window{Stride: [3]int{1, 1, 1}, Dilation: [3]int{1, 1, 1}}

func TestConvolutionNeedsNoRoomForWindows(t *testing.T) {
	d, l := withLibrary(t, nil)
	square(t, d)
	x, weight, y := ones(d, 1, 9, 5), ones(d, 9, 9, 3), blank(d, 1, 9, 3)
	l.Capacity = l.Allocated
	must(0, d.Conv(y, x, weight, devices.View{}, plainSlide, 1))
	if got := download[float32](d, y); slices.Min(got) != 27 || slices.Max(got) != 27 {
		t.Errorf("got %v", got)
	}
}

func TestConvolutionOfNothing(t *testing.T) {
	d, _ := host.Open(t, gpu.CUDA)
	y, dweight := blank(d, 1, 2, 1), blank(d, 2, 1, 1)
	must(0, d.Conv(y, ones(d, 1, 0, 1), ones(d, 2, 0, 1), upload[float32](d, devices.Float32, 5, 7), plainSlide, 1))
	must(0, d.ConvGrad(ones(d, 0, 1, 4), dweight, devices.View{}, ones(d, 0, 2, 4), ones(d, 0, 1, 4), ones(d, 2, 1, 1), plainSlide, 1))
	if got := fmt.Sprint(download[float32](d, y), download[float32](d, dweight)); got != "[5 7] [0 0]" {
		t.Errorf("no channels and no images gave %s", got)
	}
}

// A counter counts the threads that are launched, and runs none.
type counter struct {
	gpu.Driver
	threads int
}

func (c *counter) Launch(_ gpu.Program, groups int, _ []devices.Memory, _ []byte) error {
	c.threads += groups * gpu.Threads
	return nil
}

func TestDepthwiseConvolutionIsNotPaddedToTiles(t *testing.T) {
	_, driver := host.Open(t, gpu.CUDA)
	c := &counter{Driver: driver}
	d := must(gpu.New(c, gpu.CUDA, "gpu", "", 0))
	x, weight, y := ones(d, 8, 32, 18, 18), ones(d, 32, 1, 3, 3), ones(d, 8, 32, 16, 16)
	if must(0, d.Conv(y, x, weight, devices.View{}, plainSlide, 32)); c.threads != y.Len() {
		t.Errorf("%d outputs took %d threads", y.Len(), c.threads)
	}
	if n := testing.AllocsPerRun(3, func() { must(0, d.ConvGrad(x, weight, devices.View{}, y, x, weight, plainSlide, 32)) }); n != 0 {
		t.Errorf("a call makes %v allocations", n)
	}
}

// A planner's plans do nothing, and it counts those that have not been released.
type planner struct {
	counter
	live int
}

func (p *planner) PlanConv(*gpu.Convolution, int) (gpu.ConvPlan, error) { p.live++; return p, nil }
func (p *planner) Workspace() int                                       { return 0 }
func (p *planner) Run(_, _, _ *devices.View, _ devices.Memory) error    { return nil }
func (p *planner) Release()                                             { p.live-- }

func TestPlansOfEverNewSizesAreReleased(t *testing.T) {
	const sizes = 5000
	_, driver := host.Open(t, gpu.CUDA)
	p := &planner{counter: counter{Driver: driver}}
	d := must(gpu.New(p, gpu.CUDA, "gpu", "", 0))
	x, weight := blank(d, 1, 9, sizes), blank(d, 9, 9, 1)
	for length := range sizes {
		x = devices.Dense(x.Mem, x.DType, 1, 9, length+1)
		must(0, d.Conv(x, x, weight, devices.View{}, plainSlide, 1))
	}
	if p.live == 0 || p.live >= sizes {
		t.Errorf("%d plans are held", p.live)
	}
}

func TestConvolutionDeclinesElementsTooFarApart(t *testing.T) {
	d, _ := host.Open(t, gpu.CUDA)
	x := ones(d, 2, 1, 1)
	x.Strides[0] = -1 << 31
	if err := d.Conv(blank(d, 2, 1, 1), x, ones(d, 1, 1, 1), devices.View{}, plainSlide, 1); !errors.Is(err, devices.ErrDeclined) {
		t.Errorf("got %v", err)
	}
}
