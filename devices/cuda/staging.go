//go:build cuda

package cuda

/*
#include <cuda.h>
#include <stdint.h>

typedef struct {
	unsigned char *bytes;
	uintptr_t copied;
} Stage;

static CUresult stageMake(uintptr_t context, Stage *stage, size_t size) {
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	if (result == CUDA_SUCCESS) result = cuMemHostAlloc((void **)&stage->bytes, size, 0);
	if (result != CUDA_SUCCESS) return result;
	result = cuEventCreate((CUevent *)&stage->copied, CU_EVENT_DISABLE_TIMING);
	if (result != CUDA_SUCCESS) cuMemFreeHost(stage->bytes);
	return result;
}

static CUresult stageClose(uintptr_t context, uintptr_t stream, Stage stage) {
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	return result != CUDA_SUCCESS ? result : cuEventRecord((CUevent)stage.copied, (CUstream)stream);
}

static CUresult stageIdle(uintptr_t context, Stage stage, int wait) {
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	if (result != CUDA_SUCCESS) return result;
	return wait ? cuEventSynchronize((CUevent)stage.copied) : cuEventQuery((CUevent)stage.copied);
}

// The driver may read src at any time until the stream has passed the copy.
static CUresult upload(uintptr_t context, uintptr_t stream, CUdeviceptr dst, const unsigned char *src, size_t size, int wait) {
	CUresult result = cuCtxSetCurrent((CUcontext)context);
	if (result == CUDA_SUCCESS) result = cuMemcpyHtoDAsync(dst, src, size, (CUstream)stream);
	return result == CUDA_SUCCESS && wait ? cuStreamSynchronize((CUstream)stream) : result;
}
*/
import "C"

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices"
)

const (
	stageSize  = 4 << 20
	maxStages  = 64
	stageAlign = 64
)

// A staging is a ring of pinned buffers, from which the GPU copies uploads when its queue comes
// to them. Uploads fill one stage after another, and an event marks the last copy from each. The
// ring grows until it holds all that the host is ahead by, and only at maxStages does that wait.
type staging struct {
	stages []C.Stage // from the one filled longest ago to the one being filled
	free   int       // bytes at the end of the last
}

func (d *driver) Write(dst devices.Memory, offset int, src []byte) error {
	const what = "copying to the GPU"
	s, context, stream := &d.staging, handle(&d.context), handle(&d.stream)
	for to := C.CUdeviceptr(dst) + C.CUdeviceptr(offset); len(src) > 0; {
		if s.free == 0 {
			code := s.advance(context, stream)
			if len(s.stages) == 0 { // the system lends no pinned memory
				return d.result(what, C.upload(context, stream, to, (*C.uchar)(&src[0]), C.size_t(len(src)), 1))
			}
			if code != C.CUDA_SUCCESS {
				return d.result(what, code)
			}
		}
		room := unsafe.Slice((*byte)(s.stages[len(s.stages)-1].bytes), stageSize)[stageSize-s.free:]
		n := copy(room, src)
		s.free = (s.free - n) &^ (stageAlign - 1)
		if code := C.upload(context, stream, to, (*C.uchar)(&room[0]), C.size_t(n), 0); code != C.CUDA_SUCCESS {
			return d.result(what, code)
		}
		to, src = to+C.CUdeviceptr(n), src[n:]
	}
	return nil
}

// advance puts an empty stage last: the oldest if the GPU is done with it, or else a new one.
func (s *staging) advance(context, stream C.uintptr_t) C.CUresult {
	code := C.CUresult(C.CUDA_ERROR_NOT_READY)
	if len(s.stages) > 0 {
		if code = C.stageClose(context, stream, s.stages[len(s.stages)-1]); code == C.CUDA_SUCCESS {
			code = C.stageIdle(context, s.stages[0], 0)
		}
	}
	if code == C.CUDA_ERROR_NOT_READY {
		var fresh C.Stage
		if len(s.stages) < maxStages && C.stageMake(context, &fresh, stageSize) == C.CUDA_SUCCESS {
			s.stages, s.free = append(s.stages, fresh), stageSize
			return C.CUDA_SUCCESS
		}
		if len(s.stages) > 0 {
			code = C.stageIdle(context, s.stages[0], 1)
		}
	}
	if code == C.CUDA_SUCCESS {
		oldest := s.stages[0]
		s.stages[copy(s.stages, s.stages[1:])], s.free = oldest, stageSize
	}
	return code
}
