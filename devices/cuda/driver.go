//go:build cuda

package cuda

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>
#include <stdint.h>

enum { maxBuffers = 128 };

// launch stands in for cu's, which cannot pass a struct. A context belongs to a
// thread, and setting it here spares the caller from locking its own.
static CUresult launch(uintptr_t context, uintptr_t stream, uintptr_t function, unsigned groups, unsigned threads,
		CUdeviceptr *buffers, int count, void *args) {
	void *params[maxBuffers + 1];
	if (count > maxBuffers) return CUDA_ERROR_INVALID_VALUE;
	for (int i = 0; i < count; i++) params[i] = &buffers[i];
	params[count] = args;
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	if (result != CUDA_SUCCESS) return result;
	return cuLaunchKernel((CUfunction)function, groups, 1, 1, threads, 1, 1, 0, (CUstream)stream, params, NULL);
}

static CUresult download(uintptr_t context, uintptr_t stream, unsigned char *dst, CUdeviceptr src, size_t size) {
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	if (result == CUDA_SUCCESS) result = cuStreamSynchronize((CUstream)stream);
	return result != CUDA_SUCCESS ? result : cuMemcpyDtoH(dst, src, size);
}

static const char *describe(CUresult result) {
	const char *text = NULL;
	return cuGetErrorString(result, &text) == CUDA_SUCCESS && text != NULL ? text : "unknown error";
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/internal/ranks"
)

// Built reports whether this binary has the driver.
const Built = true

// A driver queues work on one stream of one GPU's primary context.
type driver struct {
	name, description string
	memory            int64

	context  cu.CUContext
	stream   cu.Stream
	compiler *compiler
	staging  staging
	blas     blas
	dnn      uintptr // cuDNN's handle, once it has started
	group    uintptr // NCCL's communicator, once it has joined one

	tensorCores bool
}

// HasTensorCores implements gpu.TensorCorer.
func (d *driver) HasTensorCores() bool { return d.tensorCores }

// handle returns the C handle in one of cu's wrappers, each of which is a struct of
// that one unexported field.
func handle[T any](wrapper *T) C.uintptr_t {
	if unsafe.Sizeof(*wrapper) != unsafe.Sizeof(uintptr(0)) {
		panic(fmt.Sprintf("cuda: %T is no longer a bare handle", *wrapper))
	}
	return *(*C.uintptr_t)(unsafe.Pointer(wrapper))
}

func open(index int) (devices.Device, error) {
	d, err := openDriver(index)
	if err != nil {
		return nil, err
	}
	return gpu.New(d, gpu.CUDA, d.name, d.description, d.memory)
}

func openDriver(index int) (*driver, error) {
	d := &driver{name: "cuda"}
	if index > 0 {
		d.name = fmt.Sprint("cuda:", index)
	}
	count, err := cu.NumDevices()
	if err != nil {
		return nil, d.failed("counting the GPUs", err)
	}
	if index >= count {
		return nil, fmt.Errorf("there is no %s: the GPUs of this machine are numbered from 0, and there are %d", d.name, count)
	}
	if w := ranks.Current(); w != nil { // each rank of a host counts from a GPU of its own
		index = (index + w.Local) % count
	}
	card, err := cu.GetDevice(index)
	if err != nil {
		return nil, d.failed("opening the GPU", err)
	}
	model, err1 := card.Name()
	capacity, err2 := card.TotalMem()
	major, err3 := card.Attribute(cu.ComputeCapabilityMajor)
	minor, err4 := card.Attribute(cu.ComputeCapabilityMinor)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, d.failed("describing the GPU", err)
	}
	d.tensorCores = major >= 8
	if d.compiler, err = newCompiler(major*10+minor, cu.Version()); err != nil {
		return nil, fmt.Errorf("%s (%s): %w", d.name, model, err)
	}
	if d.context, err = card.RetainPrimaryCtx(); err != nil {
		return nil, d.failed("making a context", err)
	}
	err = d.do("making a stream", func() (err error) {
		d.stream, err = cu.MakeStream(cu.NonBlocking)
		return err
	})
	d.description = fmt.Sprintf("%s, compute capability %d.%d, NVRTC %s", model, major, minor, d.compiler.version)
	d.memory = capacity
	return d, err
}

// Load implements gpu.Loader.
func (d *driver) Load(name string) error {
	if name == "cuDNN" {
		return loadDNN()
	}
	return d.loadBLAS()
}

// withContext runs f on a thread that has the context.
func (d *driver) withContext(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(d.context); err != nil {
		return err
	}
	return f()
}

// do is withContext, with an error for users.
func (d *driver) do(what string, f func() error) error { return d.failed(what, d.withContext(f)) }

// failed turns an error of cu into one for users.
func (d *driver) failed(what string, err error) error {
	code := cu.Unknown
	switch {
	case err == nil:
		return nil
	case errors.As(err, &code):
		return d.result(what, C.CUresult(code))
	}
	return fmt.Errorf("%s: %s: %w", d.name, what, err)
}

func (d *driver) result(what string, code C.CUresult) error {
	advice := ""
	switch code {
	case C.CUDA_SUCCESS:
		return nil
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		return fmt.Errorf("%s: %s: %w", d.name, what, devices.ErrOutOfMemory)
	case C.CUDA_ERROR_ILLEGAL_ADDRESS, C.CUDA_ERROR_MISALIGNED_ADDRESS, C.CUDA_ERROR_ILLEGAL_INSTRUCTION,
		C.CUDA_ERROR_LAUNCH_FAILED, C.CUDA_ERROR_LAUNCH_TIMEOUT, C.CUDA_ERROR_ECC_UNCORRECTABLE:
		advice = "; the GPU's context is lost, so restart the kernel"
	}
	return fmt.Errorf("%s: %s: %s (CUDA error %d)%s", d.name, what, C.GoString(C.describe(code)), int(code), advice)
}

func (d *driver) Alloc(size int) (devices.Memory, error) {
	var address cu.DevicePtr
	err := d.do("allocating", func() (err error) {
		address, err = cu.MemAlloc(int64(size))
		return err
	})
	return devices.Memory(address), err
}

func (d *driver) Free(m devices.Memory) {
	// Both calls fail only with a lost context, which every later call reports too.
	_ = d.do("freeing", func() error { return errors.Join(d.stream.Synchronize(), cu.MemFree(cu.DevicePtr(m))) })
}

// Read does not go through cu, because cgo would then refuse bytes that lie in a struct
// with pointers.
func (d *driver) Read(dst []byte, src devices.Memory, offset int) error {
	return d.result("copying from the GPU",
		C.download(handle(&d.context), handle(&d.stream), (*C.uchar)(&dst[0]), C.CUdeviceptr(src)+C.CUdeviceptr(offset), C.size_t(len(dst))))
}

func (d *driver) Wait() error { return d.do("waiting for the GPU", d.stream.Synchronize) }

func (d *driver) Compile(name, source string) (gpu.Program, error) {
	image, err := d.compiler.image(name, source)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", d.name, err)
	}
	var function cu.Function
	err = d.do("loading kernel "+name, func() error {
		module, err := cu.LoadData(image)
		if err == nil {
			function, err = module.Function(name)
		}
		return err
	})
	return gpu.Program(handle(&function)), err
}

func (d *driver) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) error {
	return d.result("launching a kernel", C.launch(handle(&d.context), handle(&d.stream), C.uintptr_t(p), C.unsigned(groups), gpu.Threads,
		(*C.CUdeviceptr)(unsafe.Pointer(&buffers[0])), C.int(len(buffers)), unsafe.Pointer(&args[0])))
}
