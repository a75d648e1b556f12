// A strict stand-in for cuDNN's convolutions, over the fake driver, compiled against the real
// header. It proposes the algorithms that must not be used first, rounds to TF32 whenever it is
// allowed to, spoils its workspace, and supports neither Float64 nor BFloat16 in three dimensions
// (one of them is refused when it is planned, and one when it is run).

#include <cuda.h>
#include <cudnn.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <vector>

#include "dnn.h"
#include "fake.h"

#define CHECK(type, ours, theirs) SAME_CALL(type, theirs);
DNN_FUNCTIONS(CHECK)
#define SAME(ours, real) static_assert(int(ours) == int(real))
SAME(dnnSuccess, CUDNN_STATUS_SUCCESS);
SAME(dnnNotSupported, CUDNN_STATUS_NOT_SUPPORTED);
SAME(dnnDeviceAllocFailed, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
SAME(dnnFloat32, CUDNN_DATA_FLOAT);
SAME(dnnFloat64, CUDNN_DATA_DOUBLE);
SAME(dnnFloat16, CUDNN_DATA_HALF);
SAME(dnnBFloat16, CUDNN_DATA_BFLOAT16);
SAME(dnnChannelsFirst, CUDNN_TENSOR_NCHW);
SAME(dnnCrossCorrelation, CUDNN_CROSS_CORRELATION);
SAME(dnnDefaultMath, CUDNN_DEFAULT_MATH);
SAME(dnnTensorMath, CUDNN_TENSOR_OP_MATH);
SAME(dnnPlainMath, CUDNN_FMA_MATH);
SAME(dnnDeterministic, CUDNN_DETERMINISTIC);
SAME(dnnForwardImplicit, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
SAME(dnnForwardPrecomputed, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
SAME(dnnForwardUnfolded, CUDNN_CONVOLUTION_FWD_ALGO_GEMM);
SAME(dnnForwardWinograd, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD);
SAME(dnnInputOrdered, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1);
SAME(dnnInputWinograd, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD);
SAME(dnnWeightOrdered, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1);

struct cudnnContext {
  CUcontext context;
  CUstream stream;
};
struct Dense {
  cudnnDataType_t type;
  std::vector<int> sizes;
  size_t count(size_t from = 0) const { return from == sizes.size() ? 1 : sizes[from] * count(from + 1); }
};
struct cudnnTensorStruct : Dense {};
struct cudnnFilterStruct : Dense {};
struct cudnnConvolutionStruct {
  std::vector<int> padding, stride, dilation;
  cudnnDataType_t compute;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

enum Pass { forward, input, weight };
std::atomic<long> runs, plans, descriptors;

// The algorithms of each pass as they are proposed. The first two must not be used, the third
// needs more memory than there is (or is not proposed), and the last is the one to take.
constexpr int proposals[3][4] = {
    {CUDNN_CONVOLUTION_FWD_ALGO_FFT, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM},
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1},
};

void *memory(const void *p, size_t size) {
  CUdeviceptr base = 0;
  size_t held = 0;
  cuMemGetAddressRange(&base, &held, CUdeviceptr(p));
  require(CUdeviceptr(p) % 16 == 0 && CUdeviceptr(p) + size <= base + held, "cuDNN is given memory that is unaligned or too short");
  return const_cast<void *>(p);
}

struct Problem {
  Pass pass;
  Dense x, w, y;
  cudnnConvolutionStruct c;
  CUstream stream;

  Problem(Pass pass, cudnnHandle_t handle, const Dense *xd, const Dense *wd, const Dense *yd, const cudnnConvolutionStruct *cd)
      : pass(pass), x(*xd), w(*wd), y(*yd), c(*cd), stream(handle->stream) {
    CUcontext current;
    cuCtxGetCurrent(&current);
    require(current == handle->context && stream != nullptr, "cuDNN is in the wrong context, or on the default stream");
    const size_t rank = c.stride.size() + 2;
    require(x.sizes.size() == rank && w.sizes.size() == rank && y.sizes.size() == rank, "the ranks of a convolution differ");
    require(x.type == w.type && x.type == y.type && c.compute == (x.type == CUDNN_DATA_DOUBLE ? x.type : CUDNN_DATA_FLOAT), "a convolution has bad types");
    require(x.sizes[0] == y.sizes[0] && x.sizes[1] == w.sizes[1] * c.groups && y.sizes[1] == w.sizes[0] && w.sizes[0] % c.groups == 0,
            "the channels of a convolution do not fit");
    for (size_t i = 0; i + 2 < rank; i++) {
      const int reach = x.sizes[2 + i] + 2 * c.padding[i] - (w.sizes[2 + i] - 1) * c.dilation[i] - 1;
      require(reach >= 0 && y.sizes[2 + i] == reach / c.stride[i] + 1, "the output of a convolution has the wrong size");
    }
  }

  bool lacks(cudnnDataType_t type) const { return x.type == type && x.sizes.size() == 5; }

  template <typename Choice> cudnnStatus_t propose(int most, int *count, Choice *choices) const {
    static_assert(sizeof(Choice) == sizeof(DnnChoice) && offsetof(Choice, algo) == offsetof(DnnChoice, algorithm));
    static_assert(offsetof(Choice, status) == offsetof(DnnChoice, status) && offsetof(Choice, determinism) == offsetof(DnnChoice, determinism));
    plans++;
    *count = std::min(most, 4);
    for (int i = 0; i < *count; i++) {
      // Its memory and math are not to be trusted.
      choices[i] = {decltype(Choice::algo)(proposals[pass][i]), lacks(CUDNN_DATA_DOUBLE) ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS, -1, 0,
                    i == 0 && pass != forward ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION};
    }
    return CUDNN_STATUS_SUCCESS;
  }

  size_t workspace(int algorithm) const { return algorithm == proposals[pass][2] ? size_t(1) << 40 : pass == input ? 0 : 4 * w.count() + 1000; }

  // walk visits the places in x, w and y of each term.
  template <typename F> void walk(F visit) const {
    const size_t ins = w.sizes[1], outs = w.sizes[0] / c.groups, inputs = x.count(2), taps = w.count(2), outputs = y.count(2);
    for (size_t output = 0; output < outputs; output++) {
      for (size_t tap = 0; tap < taps; tap++) {
        long at = 0;
        bool inside = true;
        for (size_t i = 0; i < c.stride.size(); i++) {
          const long place = long(output / y.count(3 + i) % y.sizes[2 + i]) * c.stride[i] - c.padding[i] + long(tap / w.count(3 + i) % w.sizes[2 + i]) * c.dilation[i];
          inside = inside && place >= 0 && place < x.sizes[2 + i];
          at = at * x.sizes[2 + i] + place;
        }
        for (size_t f = 0; inside && f < size_t(y.sizes[0]) * y.sizes[1]; f++) {
          for (size_t in = 0; in < ins; in++) visit((f / outs * ins + in) * inputs + at, (f % y.sizes[1] * ins + in) * taps + tap, f * outputs + output);
        }
      }
    }
  }

  cudnnStatus_t run(const void *alpha, const void *beta, const void *xp, const void *wp, const void *yp, int algorithm, void *space, size_t size) const {
    if (lacks(CUDNN_DATA_BFLOAT16)) return CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE;
    if (faulty("cuDNN fails")) return CUDNN_STATUS_EXECUTION_FAILED;
    require(algorithm == proposals[pass][3] && size >= workspace(algorithm), "a convolution has the wrong algorithm, or too little workspace");
    const cudaDataType type = x.type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : x.type == CUDNN_DATA_FLOAT ? CUDA_R_32F : x.type == CUDNN_DATA_HALF ? CUDA_R_16F : CUDA_R_16BF;
    const cudaDataType scalar = type == CUDA_R_64F ? type : CUDA_R_32F;
    require(load(alpha, 0, scalar, false) == 1 && load(beta, 0, scalar, false) == 0, "a convolution is scaled");
    void *xs = memory(xp, x.count() * sizeOf(type)), *ws = memory(wp, w.count() * sizeOf(type)), *ys = memory(yp, y.count() * sizeOf(type));
    if (size > 0) memory(space, size);
    runs++;
    const auto work = new std::function<void()>([=, *this, tf32 = c.math != CUDNN_FMA_MATH, wrong = faulty("cuDNN is wrong")] {
      if (size > 0) std::memset(space, 0xff, size);
      std::vector<double> sums((pass == forward ? y : pass == input ? x : w).count());
      walk([&](size_t xi, size_t wi, size_t yi) {
        sums[pass == forward ? yi : pass == input ? xi : wi] +=
            (pass == input ? load(ys, yi, type, tf32) : load(xs, xi, type, tf32)) * (pass == weight ? load(ys, yi, type, tf32) : load(ws, wi, type, tf32));
      });
      sums.back() += wrong;
      for (size_t i = 0; i < sums.size(); i++) store(pass == forward ? ys : pass == input ? xs : ws, i, type, sums[i]);
    });
    const auto call = [](void *f) { (*static_cast<decltype(work)>(f))(), delete static_cast<decltype(work)>(f); };
    return cuLaunchHostFunc(stream, call, work) == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
  }
};

template <typename T> cudnnStatus_t create(T **made) { return descriptors++, *made = new T{}, CUDNN_STATUS_SUCCESS; }
template <typename T> cudnnStatus_t destroy(T *made) { return descriptors--, delete made, CUDNN_STATUS_SUCCESS; }

cudnnStatus_t describe(Dense *dense, cudnnDataType_t type, int rank, const int *sizes) {
  require((rank == 4 || rank == 5) && *std::min_element(sizes, sizes + rank) > 0, "cuDNN is given a bad rank or size");
  return *dense = {type, {sizes, sizes + rank}}, CUDNN_STATUS_SUCCESS;
}

using Handle = cudnnHandle_t;
using Tensor = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;
using Window = cudnnConvolutionDescriptor_t;

} // namespace

extern "C" {

// These are for tests.
long fakeConvolutions() { return runs; }
long fakePlans() { return plans; }
long fakeDescriptors() { return descriptors; }

size_t cudnnGetVersion() { return CUDNN_VERSION; }
size_t cudnnGetCudartVersion() { return faulty("cuDNN is for CUDA 11") ? 11080 : CUDA_VERSION; }
const char *cudnnGetErrorString(cudnnStatus_t) { return "a fake error"; }
cudnnStatus_t cudnnCreate(Handle *handle) { return *handle = new cudnnContext{}, cuCtxGetCurrent(&(*handle)->context), CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(Handle handle, cudaStream_t stream) { return handle->stream = stream, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnCreateTensorDescriptor(Tensor *made) { return create(made); }
cudnnStatus_t cudnnCreateFilterDescriptor(Filter *made) { return create(made); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(Window *made) { return create(made); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Tensor made) { return destroy(made); }
cudnnStatus_t cudnnDestroyFilterDescriptor(Filter made) { return destroy(made); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(Window made) { return destroy(made); }
cudnnStatus_t cudnnSetConvolutionGroupCount(Window c, int groups) { return c->groups = groups, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetConvolutionMathType(Window c, cudnnMathType_t math) { return c->math = math, CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnSetTensorNdDescriptor(Tensor tensor, cudnnDataType_t type, int rank, const int sizes[], const int strides[]) {
  describe(tensor, type, rank, sizes);
  for (int i = 0; i < rank; i++) require(size_t(strides[i]) == tensor->count(i + 1), "cuDNN is given a tensor that is not packed");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(Filter filter, cudnnDataType_t type, cudnnTensorFormat_t format, int rank, const int sizes[]) {
  require(format == CUDNN_TENSOR_NCHW, "a filter has another format");
  return describe(filter, type, rank, sizes);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(Window c, int rank, const int padding[], const int stride[], const int dilation[],
                                              cudnnConvolutionMode_t mode, cudnnDataType_t compute) {
  require(mode == CUDNN_CROSS_CORRELATION, "a convolution flips its filter");
  for (int i = 0; i < rank; i++) require(padding[i] >= 0 && stride[i] > 0 && dilation[i] > 0, "a convolution has a bad window");
  return *c = {{padding, padding + rank}, {stride, stride + rank}, {dilation, dilation + rank}, compute}, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(Handle h, Tensor x, Filter w, Window c, Tensor y, int most, int *count, cudnnConvolutionFwdAlgoPerf_t *choices) {
  return Problem(forward, h, x, w, y, c).propose(most, count, choices);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(Handle h, Filter w, Tensor y, Window c, Tensor x, int most, int *count, cudnnConvolutionBwdDataAlgoPerf_t *choices) {
  return Problem(input, h, x, w, y, c).propose(most, count, choices);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(Handle h, Tensor x, Tensor y, Window c, Filter w, int most, int *count, cudnnConvolutionBwdFilterAlgoPerf_t *choices) {
  return Problem(weight, h, x, w, y, c).propose(most, count, choices);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(Handle h, Tensor x, Filter w, Window c, Tensor y, cudnnConvolutionFwdAlgo_t algorithm, size_t *size) {
  return *size = Problem(forward, h, x, w, y, c).workspace(algorithm), CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(Handle h, Filter w, Tensor y, Window c, Tensor x, cudnnConvolutionBwdDataAlgo_t algorithm, size_t *size) {
  return *size = Problem(input, h, x, w, y, c).workspace(algorithm), CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(Handle h, Tensor x, Tensor y, Window c, Filter w, cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *size) {
  return *size = Problem(weight, h, x, w, y, c).workspace(algorithm), CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(Handle h, const void *alpha, Tensor x, const void *xs, Filter w, const void *ws, Window c,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *space, size_t size, const void *beta, Tensor y, void *ys) {
  return Problem(forward, h, x, w, y, c).run(alpha, beta, xs, ws, ys, algorithm, space, size);
}
cudnnStatus_t cudnnConvolutionBackwardData(Handle h, const void *alpha, Filter w, const void *ws, Tensor y, const void *ys, Window c,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *space, size_t size, const void *beta, Tensor x, void *xs) {
  return Problem(input, h, x, w, y, c).run(alpha, beta, xs, ws, ys, algorithm, space, size);
}
cudnnStatus_t cudnnConvolutionBackwardFilter(Handle h, const void *alpha, Tensor x, const void *xs, Tensor y, const void *ys, Window c,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void *space, size_t size, const void *beta, Filter w, void *ws) {
  return Problem(weight, h, x, w, y, c).run(alpha, beta, xs, ws, ys, algorithm, space, size);
}

} // extern "C"
