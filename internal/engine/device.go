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
	Backend devices.Device
	devices.Info

	cache      *devices.Allocator
	live, peak int64 // guarded by mu
}

var (
	opened   []*Device // guarded by mu
	current  atomic.Pointer[Device]
	settings sync.Once
	atReset  []func()
)

// OpenDevice returns the device with the given name.
func OpenDevice(name string) (*Device, error) {
	backend, err := devices.Open(name)
	if err != nil {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	for _, d := range opened {
		if d.Backend == backend {
			return d, nil
		}
	}
	d := &Device{Backend: backend, Info: backend.Info(), cache: devices.NewAllocator(backend)}
	opened = append(opened, d)
	return d, nil
}

// CPU returns the device that is always there.
var CPU = sync.OnceValue(func() *Device {
	d, err := OpenDevice("cpu")
	if err != nil {
		panic(err)
	}
	return d
})

func openedDevices() []*Device {
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(opened)
}

// Default returns the device on which new tensors are made.
func Default() *Device {
	if d := current.Load(); d != nil {
		return d
	}
	configureOnce()
	return current.Load()
}

// configureOnce serves a compiled program, which does not call Configure.
func configureOnce() {
	settings.Do(func() {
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
	settings.Do(func() { err = configureLimit() })
	current.Store(d)
	return err
}

// Configure sets the default device and the memory limit from the environment. A
// bad value is reported, and the built-in default stands in for it.
func Configure() error {
	settings.Do(func() {})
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
	current.Store(d)
	return err
}

func configureLimit() error {
	bytes, err := parseSize(os.Getenv("GRADBOOK_MEMORY_LIMIT"))
	mu.Lock()
	defer mu.Unlock()
	sessionLimit, limit = bytes, bytes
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

// Sync waits for the work queued on every device, and returns what went wrong in it.
func Sync() error {
	var err error
	for _, d := range openedDevices() {
		err = errors.Join(err, d.Backend.Wait())
	}
	return err
}

// AtReset makes Reset call f. Only init functions may call it.
func AtReset(f func()) { atReset = append(atReset, f) }

// Reset releases every tensor and tape, gives all cached memory back, and restores
// the settings that a session starts with.
func Reset() {
	_ = Sync() // the work that failed is being thrown away
	mu.Lock()
	for s := &root; s != nil; s = s.next {
		s.releaseAll(byReset, site{})
	}
	survived, lowWater, tapeBudget = 0, weight(), minTapeBudget
	mu.Unlock()
	for _, d := range openedDevices() {
		d.cache.Trim(0)
	}
	ResetPeak()
	DetectNaN(false)
	_ = Configure() // the session reported a bad value when it began
	for _, f := range atReset {
		f()
	}
}
