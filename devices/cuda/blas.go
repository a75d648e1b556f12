//go:build cuda

package cuda

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include "blas.h"

enum { blasMissing = -1, blasNoContext = -2 };

typedef struct {
	uintptr_t context, handle, gemm, gemmBatched;
} Blas;

typedef struct {
	uintptr_t address;
	int op, leading;
	long long stride;
} BlasMatrix;

// blasOpen prefers the cuBLAS of the toolkit's own version.
static int blasOpen(Blas *blas, uintptr_t context, uintptr_t stream) {
	void *library = dlopen(CUDA_VERSION >= 13000 ? "libcublas.so.13" : "libcublas.so.12", RTLD_NOW);
	if (library == NULL) library = dlopen("libcublas.so.12", RTLD_NOW);
	if (library == NULL) return blasMissing;
	BlasCreate create = (BlasCreate)dlsym(library, "cublasCreate_v2");
	BlasSetStream setStream = (BlasSetStream)dlsym(library, "cublasSetStream_v2");
	BlasSetMathMode setMathMode = (BlasSetMathMode)dlsym(library, "cublasSetMathMode");
	blas->gemm = (uintptr_t)dlsym(library, "cublasGemmEx");
	blas->gemmBatched = (uintptr_t)dlsym(library, "cublasGemmStridedBatchedEx");
	if (!create || !setStream || !setMathMode || !blas->gemm || !blas->gemmBatched) return blasMissing;

	if (cuCtxSetCurrent((CUcontext)context) != CUDA_SUCCESS) return blasNoContext;
	void *handle = NULL;
	int status = create(&handle);
	if (status == blasSuccess) status = setStream(handle, (void *)stream);
	if (status == blasSuccess) status = setMathMode(handle, blasNoReducedPrecisionReduction);
	blas->context = context;
	blas->handle = (uintptr_t)handle;
	return status;
}

static int blasMultiply(Blas blas, int type, int compute, int m, int n, int k, int batch, int add, BlasMatrix a, BlasMatrix b, BlasMatrix c) {
	static const float narrow[] = {0, 1};
	static const double wide[] = {0, 1};
	const void *beta = type == blasFloat64 ? (const void *)&wide[add] : &narrow[add];
	const void *one = type == blasFloat64 ? (const void *)&wide[1] : &narrow[1];
	if (cuCtxSetCurrent((CUcontext)blas.context) != CUDA_SUCCESS) return blasNoContext;
	if (batch == 1) {
		return ((BlasGemm)blas.gemm)((void *)blas.handle, a.op, b.op, m, n, k, one,
			(void *)a.address, type, a.leading, (void *)b.address, type, b.leading, beta,
			(void *)c.address, type, c.leading, compute, blasDefaultAlgorithm);
	}
	return ((BlasGemmBatched)blas.gemmBatched)((void *)blas.handle, a.op, b.op, m, n, k, one,
		(void *)a.address, type, a.leading, a.stride, (void *)b.address, type, b.leading, b.stride, beta,
		(void *)c.address, type, c.leading, c.stride, batch, compute, blasDefaultAlgorithm);
}
*/
import "C"

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
)

type blas = C.Blas

func (d *driver) loadBLAS() error {
	var loaded blas // apart from d, in which cgo would find pointers
	status := C.blasOpen(&loaded, handle(&d.context), handle(&d.stream))
	if status == C.blasMissing {
		return fmt.Errorf("libcublas.so.%d was not found", C.CUDA_VERSION/1000)
	}
	d.blas = loaded
	return blasResult("starting", status)
}

func blasResult(what string, status C.int) error {
	switch status {
	case C.blasSuccess:
		return nil
	case C.blasAllocFailed:
		return fmt.Errorf("%s: %w", what, devices.ErrOutOfMemory)
	case C.blasNotSupported, C.blasArchMismatch: // as BFloat16 is on an old GPU
		return devices.ErrDeclined
	}
	return fmt.Errorf("%s gave status %d", what, int(status))
}

func (d *driver) Gemm(g *gpu.Gemm) error {
	var dtype, compute C.int = C.blasFloat32, C.blasCompute32
	switch g.DType {
	case devices.Float16:
		dtype = C.blasFloat16
	case devices.BFloat16:
		dtype = C.blasBFloat16
	case devices.Float64:
		dtype, compute = C.blasFloat64, C.blasCompute64
	default:
		if g.TF32 {
			compute = C.blasComputeTF32
		}
	}
	matrix := func(x *gpu.GemmMatrix) C.BlasMatrix {
		op := C.int(C.blasOpN)
		if x.Transposed {
			op = C.blasOpT
		}
		return C.BlasMatrix{address: C.uintptr_t(x.Mem) + C.uintptr_t(x.Offset*g.DType.Size()), op: op, leading: C.int(x.Leading), stride: C.longlong(x.Stride)}
	}
	var add C.int
	if g.Add {
		add = 1
	}
	status := C.blasMultiply(d.blas, dtype, compute, C.int(g.M), C.int(g.N), C.int(g.K), C.int(g.Batch), add, matrix(&g.A), matrix(&g.B), matrix(&g.C))
	return blasResult("a product", status)
}
