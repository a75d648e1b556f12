// Package cpu is the device that computes on the host's processors. It is not
// public API. Importing it registers the device "cpu".
//
// The inner loops are in internal/simd, once for each instruction set. This package
// cuts an operation into blocks that fit the caches, and spreads them over as many
// threads as GOMAXPROCS allows. The order of every sum depends on the shapes alone,
// so results do not depend on the number of threads.
package cpu

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// PathVariable names the environment variable that forces one of [Paths].
const PathVariable = "GRADBOOK_CPU"

func init() {
	devices.Register("cpu", func(index int) (devices.Device, error) {
		if index != 0 {
			return nil, fmt.Errorf("there is no device cpu:%d: all the cores are one device, \"cpu\"", index)
		}
		d, err := New(os.Getenv(PathVariable))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", PathVariable, err)
		}
		return d, nil
	})
}

type (
	view   = devices.View
	matrix = simd.Matrix
)

// A Device is the CPU, with one path's kernels. It implements devices.Device and
// every fused interface.
type Device struct {
	kernels *simd.Set
	info    devices.Info
}

var _ interface {
	devices.Device
	devices.BiasMatMuler
	devices.QuantMatMuler
	devices.Chainer
	devices.Softmaxer
	devices.CrossEntropier
	devices.LayerNormer
	devices.ChannelNormer
	devices.Recurrer
	devices.TopKer
	devices.Quantiler
	devices.Triangler
	devices.Attender
	devices.Convolver
	devices.MaxPooler
	devices.AdamStepper
} = (*Device)(nil)

// Paths returns the instruction sets that this processor can run, fastest first,
// out of "avx512", "avx2", "neon" and "portable".
func Paths() []string {
	var names []string
	for _, p := range simd.Paths() {
		names = append(names, p.Name)
	}
	return names
}

// New returns a device that uses the named path, or the fastest for "".
func New(path string) (*Device, error) {
	for _, p := range simd.Paths() {
		if path != "" && path != p.Name {
			continue
		}
		kernels := p.Kernels()
		if p.Unproven {
			if err := simd.Check(kernels, false); err != nil && path != "" {
				return nil, err
			} else if err != nil {
				fmt.Fprintf(os.Stderr, "gradbook: warning: %v; using slower kernels instead\n", err)
				continue
			}
		}
		description := fmt.Sprintf("%s, %d threads, %s kernels", runtime.GOARCH, runtime.GOMAXPROCS(0), p.Name)
		return &Device{kernels, devices.Info{Name: "cpu", Description: description}}, nil
	}
	return nil, fmt.Errorf("this processor has no path %q: it can run %s", path, strings.Join(Paths(), ", "))
}

// Path returns the name of the instruction set in use.
func (d *Device) Path() string { return d.kernels.Name }

// Info implements devices.Device.
func (d *Device) Info() devices.Info { return d.info }

// Alloc implements devices.Device. The Memory is the address.
func (*Device) Alloc(size int) (devices.Memory, error) {
	addr, err := native.Alloc(size)
	return devices.Memory(addr), err
}

// Free implements devices.Device.
func (*Device) Free(m devices.Memory, size int) { native.Free(uintptr(m), size) }

// Write implements devices.Device.
func (*Device) Write(dst devices.Memory, offset int, src []byte) error {
	copy(native.Slice[byte](uintptr(dst)+uintptr(offset), len(src)), src)
	return nil
}

// Read implements devices.Device.
func (*Device) Read(dst []byte, src devices.Memory, offset int) error {
	copy(dst, native.Slice[byte](uintptr(src)+uintptr(offset), len(dst)))
	return nil
}

// Wait implements devices.Device. Nothing is ever queued.
func (*Device) Wait() error { return nil }

// address returns where v's first element lies.
func address(v *view) uintptr { return uintptr(v.Mem) + uintptr(v.Offset*v.DType.Size()) }

// plane returns the matrix at v's first element, with strides given in elements.
func plane(v *view, row, col int) matrix {
	size := v.DType.Size()
	return matrix{Addr: address(v), Row: row * size, Col: col * size}
}

// lastTwo returns the matrix of v's last two axes.
func lastTwo(v *view) matrix { return plane(v, v.Strides[v.Rank-2], v.Strides[v.Rank-1]) }

// moved returns m, some bytes further on.
func moved(m matrix, bytes int) matrix {
	m.Addr += uintptr(bytes)
	return m
}

// popAxis removes the innermost loop of l, or stands in a loop of one step.
func popAxis(l *devices.Loop) (size int, strides [4]int) {
	if l.Rank == 0 {
		return 1, strides
	}
	l.Rank--
	return l.Shape[l.Rank], l.Strides[l.Rank]
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
func abs(n int) int        { return max(n, -n) }

// evenly returns the size, a multiple of unit, that cuts n into the fewest equal
// parts of about limit at most.
func evenly(n, limit, unit int) int { return roundUp(ceilDiv(n, ceilDiv(n, limit)), unit) }
