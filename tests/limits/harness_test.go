package limits

import (
	"maps"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/num/dual"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/enginetest"
	"github.com/gradbook/gradbook/tensor"
)

type (
	ten = *tensor.Tensor
	num = dual.Number
)

var inf = math.Inf(1)

// A cpuPath is the CPU with one instruction set, under a name of its own.
type cpuPath struct {
	*cpu.Device
	name string
}

func (p cpuPath) Info() devices.Info { return devices.Info{Name: p.name, Capacity: 1 << 30} }

// unfused hides a device's fused kernels.
type unfused struct{ devices.Device }

var targets = map[string]func(*testing.T) devices.Device{}

func init() {
	open := func(t *testing.T, path, name string) devices.Device {
		d, err := cpu.New(path)
		if err != nil {
			t.Fatal(err)
		}
		return cpuPath{d, name}
	}
	for _, path := range cpu.Paths() {
		targets[path] = func(t *testing.T) devices.Device { return open(t, path, path) }
	}
	targets["unfused"] = func(t *testing.T) devices.Device { return unfused{open(t, "", "unfused")} }
	targets["eager"] = func(t *testing.T) devices.Device { return open(t, "", "eager") }
	targets[enginetest.Queued] = nil
}

// everywhere runs f with each target as the default device.
func everywhere(t *testing.T, f func(t *testing.T, dtypes []tensor.DType)) {
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		t.Run(name, func(t *testing.T) {
			dtypes := []tensor.DType{tensor.Float32, tensor.Float64}
			if open := targets[name]; open != nil {
				d := open(t)
				targets[name] = nil
				devices.Register(name, func(int) (devices.Device, error) { return d, nil })
			}
			if name == "hostmetal" {
				dtypes = dtypes[:1]
			}
			settings := engine.Settings{LeastFused: 1} // so that even these few elements take the fused chains
			if name == "eager" || name == "unfused" {
				settings.LeastFused = math.MaxInt
			}
			enginetest.FreshWith(t, settings)
			if err := tensor.Use(name); err != nil {
				t.Fatal(err)
			}
			f(t, dtypes)
		})
	}
}

// of makes a tensor on the default device, which may have no Float64.
func of(d tensor.DType, values ...float64) ten {
	if d == tensor.Float64 {
		return tensor.Of(values)
	}
	narrow := make([]float32, len(values))
	for i, v := range values {
		narrow[i] = float32(v)
	}
	return tensor.Of(narrow).As(d)
}

// far stands for infinity in a reference, which so gives the limit. Its square is finite.
const far = 1e100

func finite(x float64) float64 { return max(-far, min(far, x)) }

// agrees compares in the range of Float32. A reference of NaN has no limit, and allows anything.
func agrees(got, want, floor float64) bool {
	if math.IsNaN(want) {
		return true
	}
	if math.Abs(want) > math.MaxFloat32 {
		return got*math.Copysign(1, want) > math.MaxFloat32
	}
	return math.Abs(got-want) <= 1e-4*math.Abs(want)+floor
}

// withGradient returns f(x), and the gradient of its sum. With recorded, the backward pass
// is the one that higher derivatives use.
func withGradient(f func(ten) ten, x ten, recorded bool) (y, dx []float64) {
	tensor.Scope(func() {
		tape := autodiff.Watch(x)
		if recorded {
			tape = tape.Persistent()
		}
		defer tape.Close()
		result := f(x)
		y, dx = result.Float64s(), tape.Grad(result.Sum()).Of(x).Float64s()
	})
	return y, dx
}

func expect(t *testing.T, what string, got ten, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(got.Float64s(), want, func(g, w float64) bool { return g == w || math.Abs(g-w) <= 1e-4*math.Abs(w) && !math.IsInf(w, 0) }) {
		t.Errorf("%s is %v, want %v", what, got.Float64s(), want)
	}
}
