//go:build linux

package gpu_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// A library is a driver whose Float32 products another device does, on the same queue.
type library struct {
	*host.Driver
	other *gpu.Device
	calls int
	spoil func(g *gpu.Gemm) error // sees each product first; may be nil
}

func withLibrary(t *testing.T, spoil func(*gpu.Gemm) error) (*gpu.Device, *library) {
	other, driver := host.Open(t, gpu.CUDA)
	l := &library{Driver: driver, other: other, spoil: spoil}
	return must(gpu.New(l, gpu.CUDA, "gpu", "", 0)), l
}

func (l *library) Gemm(g *gpu.Gemm) error {
	if l.calls++; l.spoil != nil {
		if err := l.spoil(g); err != nil {
			return err
		}
	}
	view := func(m gpu.GemmMatrix, rows, cols int) devices.View {
		v := devices.Dense(m.Mem, g.DType, g.Batch, rows, cols)
		v.Offset, v.Strides[0], v.Strides[1], v.Strides[2] = m.Offset, m.Stride, 1, m.Leading
		if m.Transposed {
			v.Strides[1], v.Strides[2] = m.Leading, 1
		}
		return v
	}
	a, c := view(g.A, g.M, g.K), view(g.C, g.M, g.N)
	sums := devices.Dense(must(l.Alloc(8*c.Len())), g.DType, c.Dims()...)
	defer l.Free(sums.Mem)
	must(0, l.other.MatMul(sums, a, view(g.B, g.K, g.N)))
	if g.TF32 { // the sums of the trial's fine elements, as if they had been rounded
		must(0, l.other.Map(devices.Div, g.DType, sums, sums, devices.Scalar(1+0x1p-12), devices.View{}))
	}
	if g.Add {
		return l.other.Map(devices.Add, g.DType, c, c, sums, devices.View{})
	}
	return l.other.Map(devices.Copy, g.DType, c, sums, devices.View{}, devices.View{})
}

// warnings collects what the calling goroutine's cell would show.
type warnings struct {
	output.Sink
	text string
}

func (w *warnings) Stream(_, text string) { w.text += text }

func listen(t *testing.T) *warnings {
	w := &warnings{}
	t.Cleanup(task.Enter(task.NewJob(1, w)).Leave)
	return w
}

// square checks a product with a bias.
func square(t *testing.T, d *gpu.Device) {
	t.Helper()
	nan := float32(math.NaN())
	a, c := upload[float32](d, devices.Float32, 1, 2, 3, 4), upload(d, devices.Float32, nan, nan, nan, nan)
	a, c = devices.Dense(a.Mem, a.DType, 2, 2), devices.Dense(c.Mem, c.DType, 2, 2)
	must(0, d.MatMulBias(c, a, a, upload[float32](d, devices.Float32, 100, 200)))
	if got := download[float32](d, c); !slices.Equal(got, []float32{107, 210, 115, 222}) {
		t.Errorf("the product is %v", got)
	}
}

func TestASoundLibraryIsCheckedOnce(t *testing.T) {
	shown := listen(t)
	d, l := withLibrary(t, nil)
	square(t, d)
	calls, waits := l.calls, l.Waits
	square(t, d) // whose own read is the one wait
	if calls < 2 || l.calls != calls+1 || l.Waits != waits+1 || shown.text != "" || d.Libraries()[0].Unused != nil {
		t.Errorf("%d calls, then %d with %d waits; warned %q", calls, l.calls-calls, l.Waits-waits, shown.text)
	}
}

func TestAFaultyLibraryIsGivenUp(t *testing.T) {
	const differs = "where gradbook's kernel gave"
	for name, c := range map[string]struct {
		spoil func(g *gpu.Gemm) error
		says  string
	}{
		"drops a term":    {func(g *gpu.Gemm) error { g.K--; return nil }, differs},
		"ignores offsets": {func(g *gpu.Gemm) error { g.B.Offset = 0; return nil }, differs},
		"ignores a batch": {func(g *gpu.Gemm) error { g.Batch = 1; return nil }, differs},
		"never adds":      {func(g *gpu.Gemm) error { g.Add = false; return nil }, differs},
		"always adds":     {func(g *gpu.Gemm) error { g.Add = true; return nil }, "it gave NaN"},
		"uses TF32":       {func(g *gpu.Gemm) error { g.TF32 = true; return nil }, differs},
		"writes too much": {func(g *gpu.Gemm) error { g.M = g.C.Leading; return nil }, "kernel gave NaN"},
		"fails":           {func(*gpu.Gemm) error { return errors.New("status 13") }, "status 13"},
		"fails later": {func(g *gpu.Gemm) error {
			if g.K == 2 {
				return errors.New("status 14")
			}
			return nil
		}, "status 14"},
	} {
		t.Run(name, func(t *testing.T) {
			shown := listen(t)
			d, l := withLibrary(t, c.spoil)
			square(t, d)
			calls := l.calls
			square(t, d)
			if l.calls != calls || !d.Libraries()[0].Failed {
				t.Errorf("it is still used: %+v", d.Libraries())
			}
			if strings.Count(shown.text, "warning: gpu: matrix products no longer use cuBLAS") != 1 || !strings.Contains(shown.text, c.says) {
				t.Errorf("warned %q", shown.text)
			}
		})
	}
}

func TestALibraryMayDeclineInSilence(t *testing.T) {
	shown := listen(t)
	d, l := withLibrary(t, func(*gpu.Gemm) error { return devices.ErrDeclined })
	square(t, d)
	calls := l.calls
	if square(t, d); l.calls != calls {
		t.Error("a dtype that was never compared went to the library")
	}
	d, _ = withLibrary(t, func(g *gpu.Gemm) error {
		if g.K < 16 {
			return devices.ErrDeclined
		}
		return nil
	})
	if square(t, d); shown.text != "" || d.Libraries()[0].Unused != nil {
		t.Errorf("warned %q", shown.text)
	}
}

func TestACheckWithNoRoomIsPutOff(t *testing.T) {
	d, l := withLibrary(t, nil)
	room := l.Capacity
	l.Capacity = l.Allocated + 4000
	if square(t, d); l.calls != 0 {
		t.Error("the library was used unchecked")
	}
	l.Capacity = room
	if square(t, d); l.calls < 2 {
		t.Error("the library was not tried again")
	}
}

func TestALibraryCanBeTurnedOff(t *testing.T) {
	t.Setenv("GRADBOOK_WITHOUT", "cudnn, cuBLAS")
	d, l := withLibrary(t, nil)
	if square(t, d); l.calls != 0 || d.Libraries()[0].Unused == nil || d.Libraries()[0].Failed {
		t.Errorf("%d calls: %+v", l.calls, d.Libraries())
	}
	t.Setenv("GRADBOOK_WITHOUT", "blas")
	if _, err := gpu.New(l, gpu.CUDA, "gpu", "", 0); !strings.Contains(fmt.Sprint(err), `GRADBOOK_WITHOUT names "blas"`) {
		t.Errorf("got %v", err)
	}
}
