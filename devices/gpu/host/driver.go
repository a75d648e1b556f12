//go:build linux

package host

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// Compiler is the program that compiles kernels for the host.
const Compiler = "g++"

// A Driver is a gpu.Driver on the host. Like a GPU's it queues its work, and here
// nothing runs until something waits, so memory that is reused too soon shows.
type Driver struct {
	Capacity        int // bytes that may be allocated
	Allocated       int
	Launches, Waits int
	// Chains lets it compile generated kernels, each of which takes a second the first time.
	// Otherwise the device declines chains.
	Chains bool

	library *Library
	kernels []*Kernel
	blocks  map[devices.Memory]Block
	queue   []func() error
	err     error
}

// Open returns a device of a dialect on the host, and its driver.
func Open(t testing.TB, d gpu.Dialect) (*gpu.Device, *Driver) {
	t.Helper()
	tooltest.Program(t, Compiler)
	library, err := Load(d)
	if err != nil {
		t.Fatal(err)
	}
	driver := &Driver{Capacity: 1 << 30, library: library, blocks: map[devices.Memory]Block{}}
	device, err := gpu.New(driver, d, "host"+d.String(), "the "+d.String()+" kernels on the host", int64(driver.Capacity))
	if err != nil {
		t.Fatal(err)
	}
	return device, driver
}

// A Block is memory for kernels. It starts full of NaNs, and ends just before a page
// that cannot be touched.
type Block struct {
	Bytes   []byte
	mapping []byte
}

// NewBlock returns size bytes.
func NewBlock(size int) (Block, error) {
	const align = 64
	page := os.Getpagesize()
	end := (size + page - 1) / page * page
	mapping, err := syscall.Mmap(-1, 0, end+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return Block{}, err
	}
	for i := range mapping[:end] {
		mapping[i] = 0xff
	}
	start := (end - size) / align * align
	return Block{mapping[start : start+size], mapping}, syscall.Mprotect(mapping[end:], syscall.PROT_NONE)
}

// Address returns where the block starts.
func (b Block) Address() unsafe.Pointer { return unsafe.Pointer(&b.Bytes[0]) }

// Release unmaps the block.
func (b Block) Release() error { return syscall.Munmap(b.mapping) }

// Alloc returns size bytes.
func (d *Driver) Alloc(size int) (devices.Memory, error) {
	if size > d.Capacity-d.Allocated {
		return 0, fmt.Errorf("%w: %d bytes do not fit", devices.ErrOutOfMemory, size)
	}
	b, err := NewBlock(size)
	if err != nil {
		return 0, err
	}
	m := devices.Memory(b.Address())
	d.blocks[m] = b
	d.Allocated += size
	return m, nil
}

// Free releases m after the queued work.
func (d *Driver) Free(m devices.Memory) {
	b := d.blocks[m]
	delete(d.blocks, m)
	d.Allocated -= len(b.Bytes)
	d.enqueue(b.Release)
}

// Write queues a copy.
func (d *Driver) Write(dst devices.Memory, offset int, src []byte) error {
	to, from := d.blocks[dst].Bytes[offset:][:len(src)], bytes.Clone(src)
	d.enqueue(func() error { copy(to, from); return nil })
	return nil
}

// Read runs the queue, then fills dst.
func (d *Driver) Read(dst []byte, src devices.Memory, offset int) error {
	err := d.Wait()
	copy(dst, d.blocks[src].Bytes[offset:][:len(dst)])
	return err
}

// Wait runs the queue.
func (d *Driver) Wait() error {
	d.Waits++
	d.drain()
	err := d.err
	d.err = nil
	return err
}

func (d *Driver) enqueue(step func() error) {
	if d.queue = append(d.queue, step); len(d.queue) == 1024 {
		d.drain()
	}
}

func (d *Driver) drain() {
	for _, step := range d.queue {
		if err := step(); d.err == nil {
			d.err = err
		}
	}
	d.queue = nil
}

// HasTensorCores reports true: the harness stands in for them.
func (*Driver) HasTensorCores() bool { return true }

// Compile finds the kernel in the library.
func (d *Driver) Compile(name, source string) (gpu.Program, error) {
	if generated(name) && !d.Chains {
		return 0, fmt.Errorf("kernel %s is a generated one", name)
	}
	k, err := d.library.Find(name, source)
	d.kernels = append(d.kernels, k)
	return gpu.Program(len(d.kernels) - 1), err
}

// Launch queues a kernel.
func (d *Driver) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) error {
	addresses := make([]unsafe.Pointer, len(buffers))
	for i, m := range buffers {
		if metal := d.library.dialect == gpu.Metal; metal && m == 0 {
			continue
		} else if first := slices.Index(buffers, m); metal && first < i {
			return fmt.Errorf("buffers %d and %d of the launch are the same, which Metal rules out", first, i)
		}
		b, ok := d.blocks[m]
		if !ok {
			return fmt.Errorf("buffer %d of the launch is not allocated", i)
		}
		addresses[i] = b.Address()
	}
	d.Launches++
	args = slices.Clone(args)
	d.enqueue(func() error { return d.library.Run(d.kernels[p], groups, addresses, args) })
	return nil
}
