package metal

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/metal/objc"
)

// Values of Apple's enumerations.
const (
	utf8Encoding    = 4         // NSUTF8StringEncoding
	storageShared   = 0         // MTLResourceStorageModeShared, with hazards tracked
	statusCompleted = 4         // MTLCommandBufferStatusCompleted; the only later one is Error
	languageVersion = 2<<16 | 4 // MTLLanguageVersion2_4, of macOS 12
)

// A driver owns one reference to each object that it stores. By Cocoa's rule, methods
// named new, alloc or Copy return one. Others' results last until the pool ends.
type driver struct {
	rt            objc.Runtime
	device, queue objc.ID

	buffers             map[devices.Memory]*buffer // by their ID
	allocated, capacity int
	longestBuffer       int
	standIns            []objc.ID // for the arguments that a kernel will not touch

	narrow bool // whether a kernel has run too few threads at a time for a shuffle
	mps    mps

	open      batch   // being encoded, if it has a command buffer
	committed []batch // oldest first
	serial    int     // of the open batch, from 1
	completed int     // the serial of the last batch known to be done
	failure   error   // of a batch, for the next wait
}

// A buffer is memory that the CPU and the GPU share.
type buffer struct {
	bytes   []byte
	lastUse int // the serial of the last batch that holds it
}

// New returns the device for the default GPU of a runtime.
func New(rt objc.Runtime) (device devices.Device, err error) {
	d := &driver{rt: rt, buffers: map[devices.Memory]*buffer{}, serial: 1}
	var name string
	rt.Pool(func() {
		if d.device = d.findDevice(); d.device == 0 {
			err = errors.New("metal: this Mac has no GPU that Metal can use")
			return
		}
		if d.queue = d.object(d.device, "newCommandQueue"); d.queue == 0 {
			d.release(d.device)
			err = errors.New("metal: the GPU gave no command queue")
			return
		}
		name = d.text(d.object(d.device, "name"))
		d.capacity = int(rt.Send(d.device, "recommendedMaxWorkingSetSize"))
		d.longestBuffer = int(rt.Send(d.device, "maxBufferLength"))
	})
	if err != nil {
		return nil, err
	}
	return gpu.New(d, gpu.Metal, "metal", name, int64(d.capacity))
}

// findDevice asks in two ways, since each gives nothing in some sessions and sandboxes.
func (d *driver) findDevice() objc.ID {
	if device := objc.ID(d.rt.Call("MTLCreateSystemDefaultDevice")); device != 0 {
		return device
	}
	all := objc.ID(d.rt.Call("MTLCopyAllDevices"))
	if all == 0 {
		return 0
	}
	defer d.release(all)
	if d.rt.Send(all, "count") == 0 {
		return 0
	}
	return d.retain(d.object(all, "objectAtIndex:", 0))
}

func (d *driver) object(to objc.ID, selector string, args ...uintptr) objc.ID {
	return objc.ID(d.rt.Send(to, selector, args...))
}

func (d *driver) retain(id objc.ID) objc.ID {
	if id != 0 {
		d.rt.Send(id, "retain")
	}
	return id
}

func (d *driver) release(id objc.ID) { d.rt.Send(id, "release") }

// string returns an NSString that lasts until the pool ends.
func (d *driver) string(s string) uintptr {
	return d.rt.SendBytes(d.rt.Class("NSString"), "stringWithCString:encoding:", append([]byte(s), 0), utf8Encoding)
}

func (d *driver) text(s objc.ID) string {
	start := d.rt.SendForPointer(s, "UTF8String")
	n := 0
	for start != nil && *(*byte)(unsafe.Add(start, n)) != 0 {
		n++
	}
	return string(unsafe.Slice((*byte)(start), n))
}

func (d *driver) describe(failure objc.ID) string {
	if failure == 0 {
		return "Metal gave no reason"
	}
	return d.text(d.object(failure, "localizedDescription"))
}

// Alloc keeps within the working set that Metal recommends. Metal itself would grant
// more, and then swap or fail a command buffer.
func (d *driver) Alloc(size int) (m devices.Memory, err error) {
	if size > d.longestBuffer {
		return 0, fmt.Errorf("metal: %w: a buffer of this GPU holds at most %d bytes", devices.ErrOutOfMemory, d.longestBuffer)
	}
	err = fmt.Errorf("metal: %w", devices.ErrOutOfMemory)
	if size > d.capacity-d.allocated {
		return 0, err
	}
	d.rt.Pool(func() {
		id := d.object(d.device, "newBufferWithLength:options:", uintptr(size), storageShared)
		if id == 0 {
			return
		}
		contents := d.rt.SendForPointer(id, "contents")
		if contents == nil {
			d.release(id)
			return
		}
		m, err = devices.Memory(id), nil
		d.buffers[m] = &buffer{bytes: unsafe.Slice((*byte)(contents), size)}
		d.allocated += size
	})
	return m, err
}

// Free waits for the batches that hold m, so that its memory is back when it returns.
func (d *driver) Free(m devices.Memory) {
	b := d.buffers[m]
	d.rt.Pool(func() {
		d.finish(b.lastUse)
		d.release(objc.ID(m))
	})
	d.allocated -= len(b.bytes)
	delete(d.buffers, m)
}

// Write stores straight into a buffer that no batch holds. Otherwise the bytes take
// their turn in the queue, unless their alignment is one that Metal cannot copy.
func (d *driver) Write(dst devices.Memory, offset int, src []byte) (err error) {
	b := d.buffers[dst]
	to := b.bytes[offset:][:len(src)]
	d.rt.Pool(func() {
		d.reap()
		if b.lastUse > d.completed && offset%4 == 0 && len(src)%4 == 0 {
			if staged := objc.ID(d.rt.SendBytes(d.device, "newBufferWithBytes:length:options:", src, uintptr(len(src)), storageShared)); staged != 0 {
				defer d.release(staged) // the command buffer retains it
				err = d.blit(dst, offset, staged, len(src))
				return
			}
		}
		d.finish(b.lastUse)
		copy(to, src)
	})
	return err
}

func (d *driver) Read(dst []byte, src devices.Memory, offset int) error {
	if err := d.Wait(); err != nil {
		return err
	}
	copy(dst, d.buffers[src].bytes[offset:][:len(dst)])
	return nil
}

func (d *driver) Wait() error {
	d.rt.Pool(func() { d.finish(d.serial) })
	err := d.failure
	d.failure = nil
	return err
}

// Compile has no cache of its own: Metal keeps one on disk.
//
// The execution width is known only once a kernel is compiled, and may differ from one to the next.
// From the first that is too narrow, all are compiled so that any width will do.
func (d *driver) Compile(name, source string) (program gpu.Program, err error) {
	if !d.narrow {
		if program, err = d.compile(name, source); err != nil {
			return 0, err
		}
		d.rt.Pool(func() {
			if d.narrow = d.rt.Send(objc.ID(program), "threadExecutionWidth")%gpu.ExchangeWidth != 0; d.narrow {
				d.release(objc.ID(program))
			}
		})
	}
	if d.narrow {
		return d.compile(name, gpu.Narrow+source)
	}
	return program, nil
}

func (d *driver) compile(name, source string) (program gpu.Program, err error) {
	d.rt.Pool(func() {
		options := d.object(d.object(d.rt.Class("MTLCompileOptions"), "alloc"), "init")
		defer d.release(options)
		d.rt.Send(options, "setFastMathEnabled:", 0)
		// The default follows the SDK that the binary claims, which Go's linker makes up.
		d.rt.Send(options, "setLanguageVersion:", languageVersion)

		library, failure := d.rt.SendForError(d.device, "newLibraryWithSource:options:error:", d.string(source), uintptr(options))
		if library == 0 { // with a library, the failure is a warning
			err = fmt.Errorf("metal: could not compile kernel %s: %s", name, d.describe(failure))
			return
		}
		defer d.release(library)
		function := d.object(library, "newFunctionWithName:", d.string(name))
		if function == 0 {
			err = fmt.Errorf("metal: the compiled library has no kernel %s", name)
			return
		}
		defer d.release(function)
		pipeline, failure := d.rt.SendForError(d.device, "newComputePipelineStateWithFunction:error:", uintptr(function))
		if pipeline == 0 {
			err = fmt.Errorf("metal: could not prepare kernel %s: %s", name, d.describe(failure))
			return
		}

		// Metal runs a launch that breaks this limit without a word, and wrongly.
		if most := d.rt.Send(pipeline, "maxTotalThreadsPerThreadgroup"); most < gpu.Threads {
			d.release(pipeline)
			err = fmt.Errorf("metal: kernel %s needs groups of %d threads, and this GPU gives it %d", name, gpu.Threads, most)
			return
		}
		program = gpu.Program(pipeline)
	})
	return program, err
}
