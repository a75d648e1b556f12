// What the fakes of NVIDIA's libraries share.

#pragma once

#include <cuda_fp16.h>
#include <library_types.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>

// The driver's own declarations of a library must pass arguments as the real ones do.
template <typename T> using Passed = std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_pointer_v<T>, void *, T>>;
template <typename R, typename... A> Passed<R> (*passing(R (*)(A...)))(Passed<A>...);
#define SAME_CALL(ours, real) static_assert(std::is_same_v<decltype(passing(ours())), decltype(passing(real))>)

// A misuse ends the process, since the driver may not be checking the result.
inline void require(bool ok, const char *what) {
  if (ok) return;
  std::fprintf(stderr, "fake CUDA: %s\n", what);
  std::_Exit(3);
}

// faulty reports whether $FAKE_CUDA_FAULT names a fault that the fakes are to have.
inline bool faulty(const char *fault) {
  const char *named = std::getenv("FAKE_CUDA_FAULT");
  return named != nullptr && std::strcmp(named, fault) == 0;
}

inline size_t sizeOf(cudaDataType type) { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

// shortened rounds a float to so many bits after the point.
inline uint32_t shortened(float x, int bits) {
  const uint32_t word = __builtin_bit_cast(uint32_t, x), drop = 23 - bits;
  return x != x ? 0x7fc00000 : (word + (1u << (drop - 1)) - 1 + (word >> drop & 1)) >> drop << drop;
}

inline double load(const void *p, long long i, cudaDataType type, bool tf32) {
  if (type == CUDA_R_64F) return static_cast<const double *>(p)[i];
  if (type == CUDA_R_16F) return __half2float(static_cast<const __half *>(p)[i]);
  if (type == CUDA_R_16BF) return __builtin_bit_cast(float, uint32_t(static_cast<const uint16_t *>(p)[i]) << 16);
  const float x = static_cast<const float *>(p)[i];
  return tf32 ? __builtin_bit_cast(float, shortened(x, 10)) : x;
}

inline void store(void *p, long long i, cudaDataType type, double x) {
  if (type == CUDA_R_64F) static_cast<double *>(p)[i] = x;
  if (type == CUDA_R_32F) static_cast<float *>(p)[i] = x;
  if (type == CUDA_R_16F) static_cast<__half *>(p)[i] = __float2half(x);
  if (type == CUDA_R_16BF) static_cast<uint16_t *>(p)[i] = shortened(x, 7) >> 16;
}
