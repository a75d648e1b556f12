package engine

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices"
	_ "github.com/gradbook/gradbook/devices/cpu" // each back end registers itself
	_ "github.com/gradbook/gradbook/devices/cuda"
	_ "github.com/gradbook/gradbook/devices/metal"
)

// A Device is an open back end, with its cache and its accounts.
type Device struct {
	devices.Info

	backend devices.Device
	chainer devices.Chainer // if the back end is one
	cache   *devices.Allocator

	// These are guarded by the runtime's lock.
	live, peak                int64
	promised, promisedAtSweep int64 // to pending work
}

type deviceState struct {
	opened       []*Device
	cpu, current atomic.Pointer[Device]
	configured   sync.Once
}

// Has reports whether d has the fused kernel K. That may still decline a case.
func Has[K any](d *Device) bool {
	_, ok := d.backend.(K)
	return ok
}

// OpenDevice returns the device with the given name.
func OpenDevice(name string) (*Device, error) {
	backend, err := devices.Open(name)
	if err != nil {
		return nil, err
	}
	rt.Lock()
	defer rt.Unlock()
	for _, d := range rt.opened {
		if d.backend == backend {
			return d, nil
		}
	}
	d := &Device{Info: backend.Info(), backend: backend, cache: devices.NewAllocator(backend, &rt.Mutex)}
	d.chainer, _ = backend.(devices.Chainer)
	rt.opened = append(rt.opened, d)
	return d, nil
}

// CPU returns the device that is always there.
func CPU() *Device {
	if d := rt.cpu.Load(); d != nil {
		return d
	}
	d, err := OpenDevice("cpu")
	if err != nil {
		panic(err)
	}
	rt.cpu.Store(d)
	return d
}

func openedDevices() []*Device {
	rt.Lock()
	defer rt.Unlock()
	return slices.Clone(rt.opened)
}

// Default returns the device on which new tensors are made.
func Default() *Device {
	if d := rt.current.Load(); d != nil {
		return d
	}
	configureOnce()
	return rt.current.Load()
}

// configureOnce serves a compiled program, which does not call Configure.
func configureOnce() {
	rt.configured.Do(func() {
		if err := configure(); err != nil {
			Fail("tensor", ErrArgument, "%v", err)
		}
	})
}

// Use makes the named device the default.
func Use(name string) error {
	d, err := OpenDevice(name)
	if err != nil {
		return err
	}
	// The choice overrides GRADBOOK_DEVICE, so a bad value there no longer matters.
	rt.configured.Do(func() { err = configureLimit() })
	rt.current.Store(d)
	return err
}

// Configure sets the default device and the memory limit from the environment. A
// bad value is reported, and the built-in default stands in for it.
func Configure() error {
	rt.configured.Do(func() {})
	return configure()
}

func configure() error {
	d, err := CPU(), configureLimit()
	if name := os.Getenv("GRADBOOK_DEVICE"); name != "" {
		if named, openErr := OpenDevice(name); openErr != nil {
			err = errors.Join(err, fmt.Errorf("GRADBOOK_DEVICE: %w", openErr))
		} else {
			d = named
		}
	}
	rt.current.Store(d)
	return err
}

func configureLimit() error {
	bytes, err := parseSize(os.Getenv("GRADBOOK_MEMORY_LIMIT"))
	rt.Lock()
	defer rt.Unlock()
	rt.sessionLimit, rt.limit = bytes, bytes
	if err != nil {
		return fmt.Errorf("GRADBOOK_MEMORY_LIMIT: %w", err)
	}
	return nil
}

// parseSize reads a size such as "1000000", "512MiB", "1.5G" or "2 GB". As in
// Docker, the units are all powers of 1024.
func parseSize(text string) (int64, error) {
	s := strings.ToUpper(strings.TrimSpace(text))
	if s == "" {
		return 0, nil
	}
	s, scale := strings.TrimSuffix(s, "B"), 1.0
	for i, unit := range []string{"K", "M", "G", "T"} {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(s, "I"), unit); ok {
			s, scale = rest, math.Ldexp(1, 10*(i+1))
			break
		}
	}
	x, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if x *= scale; err != nil || !(x == 0 || x >= 1 && x < 1<<62) {
		return 0, fmt.Errorf("%q is not a size; write bytes, or a number and a unit as in 512MiB or 4GiB", text)
	}
	return int64(x), nil
}

// Sync does the pending work that nothing has read, and waits for every device. It panics if
// queued work failed.
func Sync() {
	c := begin("Sync")
	defer c.end()
	c.computeFirst(func() *buffer {
		if len(rt.unread) == 0 {
			return nil
		}
		return rt.unread[0]
	})
	c.Check(wait())
}

func wait() (err error) {
	for _, d := range openedDevices() {
		err = errors.Join(err, d.backend.Wait())
	}
	return err
}
