package gpu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
)

// maxGroups is the most groups in one launch. It keeps a launch's threads within
// the 32 bits that Metal counts them in.
const maxGroups = 1 << 23

// maxIdleScratch is the most bytes of scratch memory that are kept past a wait.
const maxIdleScratch = 256 << 20

var errFloat64 = errors.New("metal has no float64; convert with As(tensor.Float32) on the cpu first")

// A Device is a devices.Device, with all of the fused kernels, on a Driver.
type Device struct {
	info         devices.Info
	dialect      Dialect
	driver       Driver
	maxGroups    int
	maxUnfolded  int
	panelWeights int

	// mu is held from begin to end, so an operation's launches are not interleaved
	// with another's, and all operations can use the same scratch memory.
	mu       sync.Mutex
	err      error // the first failure of this operation; later steps do nothing
	programs map[Kernel]Program
	chains   map[string]Kernel // by the structure of their chains; the zero Kernel if one did not compile
	key      []byte
	live     int // allocations that callers hold
	scratch  []allocation
	used     int // entries of scratch that this operation has taken
	faults   faults
	buffers  []devices.Memory
	args     []byte

	libraries    []Library
	multiplier   Multiplier
	products     [devices.NumDTypes]verdict
	gemm         Gemm
	convolutions convolutions
	cores        coreChecks
}

type allocation struct {
	mem  devices.Memory
	size int
}

// New returns the device that runs on a driver. The name and description are those
// of devices.Info, and memory is the GPU's, in bytes.
func New(driver Driver, dialect Dialect, name, description string, memory int64) (*Device, error) {
	// Tensors and their cache leave room for the driver, its libraries and scratch memory.
	capacity := memory - min(memory/4, max(memory/16, 1<<30))
	d := &Device{
		info:         devices.Info{Name: name, Description: description, Capacity: capacity, Queued: true, NoFloat64: dialect == Metal},
		dialect:      dialect,
		driver:       driver,
		maxGroups:    maxGroups,
		maxUnfolded:  maxUnfolded,
		panelWeights: panelWeights,
		programs:     map[Kernel]Program{},
		chains:       map[string]Kernel{},
	}
	err := d.openLibraries()
	if err == nil {
		err = d.faults.open(driver)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}

// Info describes the device.
func (d *Device) Info() devices.Info { return d.info }

// Alloc returns size bytes of the GPU's memory.
func (d *Device) Alloc(size int) (devices.Memory, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m, err := d.alloc(size)
	if err == nil {
		d.live++
	}
	return m, err
}

// alloc gives up idle scratch memory before it reports that there is no room.
func (d *Device) alloc(size int) (devices.Memory, error) {
	m, err := d.driver.Alloc(size)
	if errors.Is(err, devices.ErrOutOfMemory) && len(d.scratch) > d.used {
		d.trim()
		m, err = d.driver.Alloc(size)
	}
	return m, err
}

// Free returns m to the driver. The scratch memory goes with the last allocation,
// so that a session that holds no tensor holds none of the GPU's memory.
func (d *Device) Free(m devices.Memory, _ int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.driver.Free(m)
	if d.live--; d.live == 0 {
		d.trim()
	}
}

// trim frees the scratch memory that the present operation has not taken.
func (d *Device) trim() {
	for _, s := range d.scratch[d.used:] {
		if s.mem != 0 {
			d.driver.Free(s.mem)
		}
	}
	d.scratch = d.scratch[:d.used]
}

// Write queues a copy of src into dst.
func (d *Device) Write(dst devices.Memory, offset int, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.driver.Write(dst, offset, src)
}

// Read waits for queued work, then fills dst.
func (d *Device) Read(dst []byte, src devices.Memory, offset int) error {
	if len(dst) == 0 {
		return d.Wait()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.driver.Read(dst, src, offset); err != nil {
		return err
	}
	return d.idle()
}

// Wait returns when all queued work is done.
func (d *Device) Wait() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.driver.Wait(); err != nil {
		return err
	}
	return d.idle()
}

// idle follows a wait. It frees scratch memory if one large operation left much of it,
// and returns the fault that the work met.
func (d *Device) idle() error {
	held := 0
	for _, s := range d.scratch {
		held += s.size
	}
	if held > maxIdleScratch {
		d.trim()
	}
	return d.faults.collect(d.driver)
}

// begin starts an operation on the views. The caller defers end.
func (d *Device) begin(views ...*devices.View) *Device {
	d.mu.Lock()
	for _, v := range views {
		if !v.Const {
			d.needs(v.DType)
		}
	}
	return d
}

// needs fails the operation if the dialect lacks the dtype.
func (d *Device) needs(dtype devices.DType) {
	if dtype == devices.Float64 && d.info.NoFloat64 {
		d.err = errFloat64
	}
}

// end finishes an operation, and gives it its error.
func (d *Device) end(err *error) {
	if *err == nil {
		*err = d.err
	}
	d.err, d.used = nil, 0
	d.mu.Unlock()
}

// temp returns dense memory that lasts until the end of the operation.
func (d *Device) temp(dtype devices.DType, shape ...int) devices.View {
	v := devices.Dense(0, dtype, shape...)
	if d.err != nil {
		return v
	}
	if d.used == len(d.scratch) {
		d.scratch = append(d.scratch, allocation{})
	}
	slot := d.used
	d.used++
	if size := max(v.Len()*dtype.Size(), 1); d.scratch[slot].size < size {
		if old := d.scratch[slot].mem; old != 0 {
			d.scratch[slot] = allocation{}
			d.driver.Free(old)
		}
		// Freeing waits for the queue, so leave room for sizes that creep up.
		grain := max(1<<16, 1<<bits.Len(uint(size))/8)
		size = ceilDiv(size, grain) * grain
		m, err := d.alloc(size)
		if err != nil {
			d.err = err
			return v
		}
		d.scratch[slot] = allocation{m, size}
	}
	v.Mem = d.scratch[slot].mem
	return v
}

// launch queues a kernel, and compiles it first if it is new. A zero among the
// buffers stands for one that the kernel will not touch.
func launch[A any](d *Device, k Kernel, groups int, args *A, buffers ...devices.Memory) {
	if d.err != nil || groups == 0 {
		return
	}
	program, ok := d.programs[k]
	if !ok {
		if given := reflect.TypeFor[A](); given != k.family.args {
			panic(fmt.Sprintf("gpu: kernel %s takes %v, not %v", k.Name(), k.family.args, given))
		}
		if program, d.err = d.driver.Compile(k.Name(), Prelude(d.dialect)+k.Source(d.dialect)); d.err != nil {
			return
		}
		d.programs[k] = program
	}
	d.buffers = d.buffers[:0]
	for _, m := range buffers {
		if m == 0 {
			m = d.faults.record
		}
		d.buffers = append(d.buffers, m)
	}
	// The struct starts with the number of the launch's first group.
	d.args = binary.LittleEndian.AppendUint64(d.args[:0], 0)
	d.args = append(d.args, unsafe.Slice((*byte)(unsafe.Pointer(args)), unsafe.Sizeof(*args))...)
	if d.dialect == Metal {
		d.bindOnce()
	}
	for first := 0; first < groups && d.err == nil; first += d.maxGroups {
		binary.LittleEndian.PutUint64(d.args, uint64(first))
		d.err = d.driver.Launch(program, min(groups-first, d.maxGroups), d.buffers, d.args)
	}
}
