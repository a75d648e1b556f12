//go:build unix

package cpu_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// A fenced device ends each allocation at a page that faults when it is touched.
type fenced struct {
	*cpu.Device
	t *testing.T
}

func (f fenced) Alloc(size int) (devices.Memory, error) {
	page := os.Getpagesize()
	fence := (size + page - 1) / page * page
	pages, err := unix.Mmap(-1, 0, fence+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0, err
	}
	f.t.Cleanup(func() { _ = unix.Munmap(pages) })
	return devices.Memory(native.Addr(&pages[fence-size])), unix.Mprotect(pages[fence:], unix.PROT_NONE)
}

func (fenced) Free(devices.Memory, int) {}

// Guard bytes cannot show a read past the end whose value is dropped. This does.
func TestNothingReadsPastATensor(t *testing.T) {
	for _, path := range cpu.Paths() {
		t.Run(path, func(t *testing.T) {
			device := open(t, path)
			d := bench{t, device, fenced{device, t}}
			for _, size := range [][2]int{{2, 2}, {3, 5}, {7, 14}, {13, 27}, {25, 38}, {31, 77}} {
				for _, op := range operations(d, size[0], size[1]) {
					d.must(op())
				}
			}
		})
	}
}
