// The part of CUDA C++ that the kernels use, for a host compiler.

#pragma once
#include "harness.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, groups)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

namespace cuda_host {

struct Index {
  const unsigned &x;
};
static const Index threadIdx = {harness::threadIndex}, blockIdx = {harness::groupIndex};

inline void __syncthreads() { harness::barrier(); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __float_as_uint(float x) { return harness::reinterpret<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return harness::reinterpret<float>(x); }
inline long long __double_as_longlong(double x) { return harness::reinterpret<long long>(x); }
inline double __longlong_as_double(long long x) { return harness::reinterpret<double>(x); }

inline float __shfl_xor_sync(unsigned, float x, int mask) {
  return __uint_as_float(harness::exchange(__float_as_uint(x), mask));
}
inline double __shfl_xor_sync(unsigned, double x, int mask) {
  return __longlong_as_double(harness::exchange(__double_as_longlong(x), mask));
}

using harness::awaitCopies;
using harness::loadSquares;
using harness::multiplyAdd;
using harness::startCopy;
inline float exchangeInWarp(float x, int mask) { return __shfl_xor_sync(~0u, x, mask); }

#define BOTH(f) HARNESS_FLOAT(f) inline double f(double x) { return __builtin_##f(x); }
#define BOTH2(f) HARNESS_FLOAT2(f) inline double f(double x, double y) { return __builtin_##f(x, y); }
#define BOTH_TEST(f) HARNESS_FLOAT_TEST(f) inline bool f(double x) { return __builtin_##f(x); }
HARNESS_EXACT(BOTH)
HARNESS_ROUNDED(BOTH)
BOTH(tanh) BOTH(erf) BOTH(expm1) BOTH(log1p)
HARNESS_EXACT2(BOTH2)
HARNESS_ROUNDED2(BOTH2)
HARNESS_TESTS(BOTH_TEST)

} // namespace cuda_host

using namespace cuda_host;
