package devices

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var registry = struct {
	sync.Mutex
	kinds  map[string]func(index int) (Device, error)
	opened map[string]Device
}{kinds: map[string]func(int) (Device, error){}, opened: map[string]Device{}}

// Register makes a kind of device, such as "cuda", known to Open. A back end calls
// it from init. Where the back end cannot work, open says why and what to do.
func Register(kind string, open func(index int) (Device, error)) {
	registry.Lock()
	defer registry.Unlock()
	registry.kinds[kind] = open
}

// Kinds returns the registered kinds, sorted.
func Kinds() []string {
	registry.Lock()
	defer registry.Unlock()
	return slices.Sorted(maps.Keys(registry.kinds))
}

// Open returns the device with a name such as "cpu", "cuda" or "cuda:1". It opens
// each device once, so "cuda" and "cuda:0" give equal values.
func Open(name string) (Device, error) {
	kind, number, numbered := strings.Cut(name, ":")
	index := 0
	if numbered {
		n, err := strconv.ParseUint(number, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("bad device name %q: a number must follow the colon, as in \"cuda:1\"", name)
		}
		index = int(n)
	}
	key := kind + ":" + strconv.Itoa(index)

	registry.Lock()
	defer registry.Unlock()
	if d := registry.opened[key]; d != nil {
		return d, nil
	}
	open := registry.kinds[kind]
	if open == nil {
		known := strings.Join(slices.Sorted(maps.Keys(registry.kinds)), ", ")
		return nil, fmt.Errorf("unknown device %q: the devices are %s", name, known)
	}
	d, err := open(index)
	if err != nil {
		return nil, err
	}
	registry.opened[key] = d
	return d, nil
}
