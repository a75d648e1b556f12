// A strict stand-in for the NVIDIA driver and cuBLAS, for LD_PRELOAD. It is compiled
// against the real headers, so its prototypes and constants are theirs. It loads what
// NVRTC really made, and runs in its place the same kernel from the library of package
// host that $FAKE_CUDA_KERNELS names. Work waits on the stream until something needs it.

#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "blas.h"
#include "harness.h"

// The driver's own declarations of cuBLAS must pass arguments as the real ones do.
template <typename T> using Passed = std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_pointer_v<T>, void *, T>>;
template <typename R, typename... A> Passed<R> (*passing(R (*)(A...)))(Passed<A>...);
#define SAME_CALL(ours, real) static_assert(std::is_same_v<decltype(passing(ours())), decltype(passing(real))>)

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
};
struct CUmod_st {
  CUcontext context;
  std::string image;
};
struct CUfunc_st {
  CUcontext context;
  const harness::Kernel *kernel;
};
struct cublasContext {
  CUstream stream;
  cublasMath_t math;
};

namespace {

constexpr int cards = 2;
constexpr size_t capacity = size_t(2) << 30;
CUctx_st contexts[cards];
CUstream streams[cards];
std::map<CUdeviceptr, size_t> blocks[cards];
size_t allocated[cards];
thread_local CUcontext current;
std::mutex mutex;

// A misuse ends the process, since the driver may not be checking the result.
void require(bool ok, const char *what) {
  if (ok) return;
  std::fprintf(stderr, "fake CUDA: %s\n", what);
  std::_Exit(3);
}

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
  void requireIdle(const char *what) const { require(streams[card] == nullptr || streams[card]->queue.empty(), what); }
};

bool drain(CUstream stream, size_t keep) {
  bool ok = true;
  for (; stream->queue.size() > keep; stream->queue.pop_front()) ok = stream->queue.front()() && ok;
  return ok;
}

CUresult enqueue(CUstream stream, std::function<bool()> work) {
  stream->queue.push_back(std::move(work));
  return drain(stream, 1024) ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

template <typename F> F kernelsFunction(const char *name) {
  static void *library = dlopen(std::getenv("FAKE_CUDA_KERNELS"), RTLD_NOW);
  require(library != nullptr, "FAKE_CUDA_KERNELS does not name the kernels");
  return reinterpret_cast<F>(dlsym(library, name));
}

size_t sizeOf(cudaDataType type) { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

// shortened rounds a float to so many bits after the point.
uint32_t shortened(float x, int bits) {
  const uint32_t word = harness::reinterpret<uint32_t>(x), drop = 23 - bits;
  return (word + (1u << (drop - 1)) - 1 + (word >> drop & 1)) >> drop << drop;
}

double load(const void *p, long long i, cudaDataType type, bool tf32) {
  if (type == CUDA_R_64F) return static_cast<const double *>(p)[i];
  if (type == CUDA_R_16F) return __half2float(static_cast<const __half *>(p)[i]);
  if (type == CUDA_R_16BF) return harness::reinterpret<float>(uint32_t(static_cast<const uint16_t *>(p)[i]) << 16);
  const float x = static_cast<const float *>(p)[i];
  return tf32 ? harness::reinterpret<float>(shortened(x, 10)) : x;
}

void store(void *p, long long i, cudaDataType type, double x) {
  if (type == CUDA_R_64F) static_cast<double *>(p)[i] = x;
  if (type == CUDA_R_32F) static_cast<float *>(p)[i] = x;
  if (type == CUDA_R_16F) static_cast<__half *>(p)[i] = __float2half(x);
  if (type == CUDA_R_16BF) static_cast<uint16_t *>(p)[i] = shortened(x, 7) >> 16;
}

} // namespace

extern "C" {

CUresult cuInit(unsigned) { return std::getenv("FAKE_CUDA_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char **text) { return *text = "a fake error", CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = cards, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = index, index < cards ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetName(char *name, int size, CUdevice) { return std::snprintf(name, size, "Fake GPU"), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return *bytes = capacity, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = &contexts[device], CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }

// The first card is 9.0, and the second newer than any toolkit.
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 + 90 * device : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  const Call call;
  *stream = streams[call.card] = new CUstream_st{current, {}};
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Call call(stream->context);
  return drain(stream, 0) ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  const Call call;
  require(size > 0, "an allocation is empty");
  if (size > capacity - allocated[call.card]) return CUDA_ERROR_OUT_OF_MEMORY;
  void *block = std::aligned_alloc(256, (size + 255) / 256 * 256);
  std::memset(block, 0xff, std::min(size, size_t(1) << 24));
  *address = reinterpret_cast<CUdeviceptr>(block);
  allocated[call.card] += blocks[call.card][*address] = size;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Call call;
  call.requireIdle("memory is freed while work is queued");
  require(blocks[call.card].count(address) == 1, "what is freed is not allocated");
  allocated[call.card] -= blocks[call.card][address];
  blocks[call.card].erase(address);
  std::free(reinterpret_cast<void *>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  const Call call(stream->context);
  return enqueue(stream, [to = call.memory(dst, size), staged = std::string(static_cast<const char *>(src), size)] {
    return std::memcpy(to, staged.data(), staged.size()), true;
  });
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
  const harness::Kernel *kernel = kernelsFunction<const harness::Kernel *(*)(const char *)>("harnessFind")(name);
  if (!found || kernel == nullptr) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{current, kernel};
  return CUDA_SUCCESS;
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
  static const auto launch = kernelsFunction<bool (*)(const void *, unsigned, const void *, const void *)>("harnessLaunch");
  return enqueue(stream, [=, args = std::vector<uint64_t>(words, words + kernel->argsSize / 8)] {
    return launch(kernel, groups, buffers.data(), args.data());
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
          double sum = 0;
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
