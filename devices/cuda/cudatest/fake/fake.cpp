// A strict stand-in for the NVIDIA driver and cuBLAS, for LD_PRELOAD. It is compiled
// against the real headers, so its prototypes and constants are theirs. It loads what
// NVRTC really made, and runs in its place the same kernel from the library of package
// host that $FAKE_CUDA_KERNELS names.
//
// It is as unkind as NVIDIA's documents allow. Work runs only when the host waits for it or the
// queue is full, and a copy reads its source only then. Fresh and freed memory hold NaN. After a
// kernel fails, every wait does.

#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "blas.h"
#include "fake.h"
#include "harness.h"

// The header overloads the products, and the exported ones take a cublasComputeType_t.
template <typename... A> struct Exported {
  template <typename R> static auto of(R (*f)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, A..., cublasComputeType_t, cublasGemmAlgo_t)) { return f; }
};
using In = const void *;
using Type = cudaDataType;
SAME_CALL(BlasGemm, (Exported<In, In, Type, int, In, Type, int, In, void *, Type, int>::of(cublasGemmEx)));
SAME_CALL(BlasGemmBatched, (Exported<In, In, Type, int, long long, In, Type, int, long long, In, void *, Type, int, long long, int>::of(cublasGemmStridedBatchedEx)));
SAME_CALL(BlasCreate, cublasCreate_v2);
SAME_CALL(BlasSetStream, cublasSetStream_v2);
SAME_CALL(BlasSetMathMode, cublasSetMathMode);
static_assert(blasAllocFailed == int(CUBLAS_STATUS_ALLOC_FAILED) && blasSuccess == int(CUBLAS_STATUS_SUCCESS));
static_assert(blasArchMismatch == int(CUBLAS_STATUS_ARCH_MISMATCH) && blasNotSupported == int(CUBLAS_STATUS_NOT_SUPPORTED));

struct CUctx_st {};
struct CUstream_st {
  CUcontext context;
  std::deque<std::function<bool()>> queue;
  size_t done = 0; // pieces of work that have left the queue
  bool failed = false;
};
struct CUevent_st {
  CUcontext context;
  CUstream stream;
  size_t after; // pieces of that stream's work
};
struct CUmod_st {
  CUcontext context;
  std::string image;
};
struct CUfunc_st {
  CUcontext context;
  const harness::Kernel *kernel;
  bool (*launch)(const void *kernel, unsigned groups, const void *buffers, const void *args);
};
struct cublasContext {
  CUstream stream;
  cublasMath_t math;
};

namespace {

constexpr int cards = 2;
constexpr size_t capacity = size_t(2) << 30;
CUctx_st contexts[cards];
std::vector<CUstream> streams[cards];
std::map<CUdeviceptr, size_t> blocks[cards];
size_t allocated[cards];
thread_local CUcontext current;
std::mutex mutex;
long waits, pinned;

// A Call holds the lock, and the card whose context the thread has set.
struct Call {
  std::lock_guard<std::mutex> lock{mutex};
  int card;
  explicit Call(CUcontext owner = current) {
    require(current != nullptr && current == owner, "the thread has no context, or the wrong one");
    card = current - contexts;
  }
  void *memory(CUdeviceptr address, size_t size) const {
    auto block = blocks[card].upper_bound(address);
    require(block != blocks[card].begin() && (--block, address + size <= block->first + block->second), "an access is outside the card's allocations");
    return reinterpret_cast<void *>(address);
  }
  void requireIdle(const char *what) const {
    for (CUstream stream : streams[card]) require(stream->queue.empty(), what);
  }
};

// drain runs the work until so many pieces are done.
CUresult drain(CUstream stream, size_t done) {
  for (; stream->done < done; stream->done++, stream->queue.pop_front()) stream->failed = stream->failed || !stream->queue.front()();
  return stream->failed ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult enqueue(CUstream stream, std::function<bool()> work) {
  stream->queue.push_back(std::move(work));
  return drain(stream, stream->done + (stream->queue.size() > 1024));
}

void *spoiled(void *block, size_t size) {
  std::memset(block, 0xff, size);
  asm volatile("" : : "r"(block) : "memory"); // or it would be left out before a free
  return block;
}

// libraries holds those of package host. A test may add some for generated kernels.
std::vector<void *> libraries;

void addLibrary(const char *path) {
  void *library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
  require(library != nullptr, "FAKE_CUDA_KERNELS does not name the kernels");
  libraries.push_back(library);
}

} // namespace

extern "C" {

// These are for tests.
void fakeAddKernels(const char *path) { addLibrary(path); }
long fakeWaits() { return waits; }
long fakePinnedBytes() { return pinned; }

CUresult cuInit(unsigned) { return std::getenv("FAKE_CUDA_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = faulty("the driver is old") ? 11080 : CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char **text) { return *text = "a fake error", CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = cards, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, index < cards ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetName(char *name, int size, CUdevice) { return std::snprintf(name, size, "Fake GPU"), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return *bytes = capacity, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = &contexts[device], CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current, CUDA_SUCCESS; }

// The first card is 9.0, and the second newer than any toolkit.
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 + 90 * device : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  const Call call;
  streams[call.card].push_back(*stream = new CUstream_st{current, {}});
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Call call(stream->context);
  return waits++, drain(stream, stream->done + stream->queue.size());
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  const Call call;
  return *event = new CUevent_st{current}, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Call call(event->context);
  require(stream->context == current, "an event is on another card's stream");
  return *event = {current, stream, stream->done + stream->queue.size()}, CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  const Call call(event->context);
  return event->stream == nullptr || event->stream->done >= event->after ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  const Call call(event->context);
  return waits++, event->stream == nullptr ? CUDA_SUCCESS : drain(event->stream, event->after);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
  const Call call(stream->context);
  return enqueue(stream, [=] { return function(data), true; });
}

CUresult cuMemHostAlloc(void **bytes, size_t size, unsigned) {
  const Call call;
  if (faulty("nothing can be pinned")) return CUDA_ERROR_OUT_OF_MEMORY;
  return pinned += size, *bytes = spoiled(std::malloc(size), size), CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
  const Call call;
  call.memory(address, 1);
  const auto block = std::prev(blocks[call.card].upper_bound(address));
  return *base = block->first, *size = block->second, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  const Call call;
  require(size > 0, "an allocation is empty");
  if (size > capacity - allocated[call.card]) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(spoiled(std::aligned_alloc(256, (size + 255) / 256 * 256), size));
  allocated[call.card] += blocks[call.card][*address] = size;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Call call;
  call.requireIdle("memory is freed while work is queued");
  require(blocks[call.card].count(address) == 1, "what is freed is not allocated");
  allocated[call.card] -= blocks[call.card][address];
  std::free(spoiled(reinterpret_cast<void *>(address), blocks[call.card][address]));
  blocks[call.card].erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  const Call call(stream->context);
  return enqueue(stream, [=, to = call.memory(dst, size)] { return std::memcpy(to, src, size), true; });
}

CUresult cuMemcpyDtoH(void *dst, CUdeviceptr src, size_t size) {
  const Call call;
  call.requireIdle("a read does not wait for the stream");
  std::memcpy(dst, call.memory(src, size), size);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  const Call call;
  const char *bytes = static_cast<const char *>(image);
  const auto *elf = static_cast<const Elf64_Ehdr *>(image);
  const bool machineCode = std::memcmp(bytes, ELFMAG, SELFMAG) == 0;
  if (machineCode ? call.card != 0 : std::strstr(bytes, ".target sm_") == nullptr) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = new CUmod_st{current, machineCode ? std::string(bytes, elf->e_shoff) : std::string(bytes)};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  const Call call(module->context);
  const bool found = module->image.find(std::string(".text.") + name + '\0') != std::string::npos ||
                     module->image.find(std::string(".entry ") + name + '(') != std::string::npos;
  static std::once_flag once;
  std::call_once(once, addLibrary, std::getenv("FAKE_CUDA_KERNELS"));
  for (void *library : libraries) {
    const auto *kernel = reinterpret_cast<const harness::Kernel *(*)(const char *)>(dlsym(library, "harnessFind"))(name);
    if (!found || kernel == nullptr) continue;
    *function = new CUfunc_st{current, kernel, reinterpret_cast<decltype(CUfunc_st::launch)>(dlsym(library, "harnessLaunch"))};
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned gridY, unsigned gridZ, unsigned threads, unsigned blockY,
                        unsigned blockZ, unsigned shared, CUstream stream, void **params, void **extra) {
  const Call call(function->context);
  const harness::Kernel *kernel = function->kernel;
  require(stream->context == current && groups > 0 && groups < 1u << 31 && threads == THREADS, "a launch has a bad stream or size");
  require(gridY * gridZ * blockY * blockZ == 1 && shared == 0 && extra == nullptr, "a launch has a bad shape");
  require(8 * kernel->buffers + kernel->argsSize <= 4096, "a launch has more than 4 KiB of parameters");
  std::vector<harness::Pointer> buffers;
  for (size_t i = 0; i < kernel->buffers; i++) buffers.push_back({call.memory(*static_cast<CUdeviceptr *>(params[i]), 1)});
  const auto *words = static_cast<const uint64_t *>(params[kernel->buffers]);
  return enqueue(stream, [=, args = std::vector<uint64_t>(words, words + kernel->argsSize / 8)] {
    return function->launch(kernel, groups, buffers.data(), args.data());
  });
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  const Call call;
  return *handle = new cublasContext{}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) { return handle->stream = stream, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) { return handle->math = math, CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType type, int lda, long long strideA,
                                          const void *b, cudaDataType typeB, int ldb, long long strideB, const void *beta,
                                          void *c, cudaDataType typeC, int ldc, long long strideC, int batch,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  require(handle->stream != nullptr, "cuBLAS is on the default stream");
  const Call call(handle->stream->context);
  const bool wide = type == CUDA_R_64F, tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32, ta = opA == CUBLAS_OP_T, tb = opB == CUBLAS_OP_T;
  require(handle->math == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION && algorithm == CUBLAS_GEMM_DEFAULT, "cuBLAS is in another mode");
  require(type == typeB && type == typeC && (tf32 ? type == CUDA_R_32F : compute == (wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F)),
          "cuBLAS does not support these types");
  require((ta || opA == CUBLAS_OP_N) && (tb || opB == CUBLAS_OP_N) && m > 0 && n > 0 && k > 0 && batch > 0, "a product has a bad shape");
  const double scale = load(alpha, 0, wide ? type : CUDA_R_32F, false), keep = load(beta, 0, wide ? type : CUDA_R_32F, false);
  const double error = faulty("cuBLAS is wrong");
  require(batch == 1 || strideC >= (long long)ldc * n, "the results of a batch overlap");
  const auto check = [&](const void *p, int rows, int cols, int leading, long long stride) {
    require(leading >= rows && stride >= 0, "a leading dimension or a stride is too small");
    call.memory(reinterpret_cast<CUdeviceptr>(p), ((batch - 1) * stride + (cols - 1ll) * leading + rows) * sizeOf(type));
  };
  check(a, ta ? k : m, ta ? m : k, lda, strideA);
  check(b, tb ? n : k, tb ? k : n, ldb, strideB);
  check(c, m, n, ldc, strideC);

  enqueue(handle->stream, [=] {
    for (long long s = 0; s < batch; s++) {
      for (long long j = 0; j < n; j++) {
        for (long long i = 0; i < m; i++) {
          double sum = error;
          for (long long l = 0; l < k; l++) {
            sum += load(a, s * strideA + (ta ? l + i * lda : i + l * lda), type, tf32) * load(b, s * strideB + (tb ? j + l * ldb : l + j * ldb), type, tf32);
          }
          const long long at = s * strideC + i + j * ldc;
          store(c, at, type, scale * sum + (keep == 0 ? 0 : keep * load(c, at, type, false)));
        }
      }
    }
    return true;
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType typeA, int lda, const void *b, cudaDataType typeB, int ldb, const void *beta,
                            void *c, cudaDataType typeC, int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, opA, opB, m, n, k, alpha, a, typeA, lda, 0, b, typeB, ldb, 0, beta, c, typeC, ldc, 0, 1, compute, algorithm);
}

} // extern "C"
