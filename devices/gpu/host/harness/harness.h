// What a kernel needs in order to run on the host, in either dialect. It includes no
// library header, so that a kernel can use only what its dialect's header declares.

#pragma once

namespace harness {

extern unsigned threadIndex, groupIndex;

// barrier returns once every thread of the group has called it.
void barrier();

// exchange gives bits to the thread whose index differs by mask, and returns that
// thread's, once all 32 threads of the warp have called it.
unsigned long long exchange(unsigned long long bits, unsigned mask);

// together calls f once all 32 threads of the warp have called it with that f, with each one's
// operands in the order of their lanes.
void together(void (*f)(void *const *lanes), void *operands);

// The instructions for tensor cores, as prelude/tensor_cores.h describes them.
void multiplyAdd(bool bfloat, float *c, const unsigned *a, const unsigned *b);
void loadSquares(bool transposed, unsigned *x, const unsigned short *row);
void startCopy(void *to, const void *from, bool wanted);
void awaitCopies();

// A Pointer becomes whichever pointer a kernel's parameter is.
struct Pointer {
  void *address;
  template <typename T> operator T *() const { return static_cast<T *>(address); }
};

struct Kernel {
  const char *name;
  unsigned long buffers, argsSize;
  void (*run)(const Pointer *buffers, const void *args);
};

template <typename To, typename From> To reinterpret(From x) {
  static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
  To y;
  __builtin_memcpy(&y, &x, sizeof y);
  return y;
}

} // namespace harness

// The functions of <math.h> that both dialects have, by their number of arguments.
#define HARNESS_EXACT(X) X(fabs) X(floor) X(ceil) X(rint) X(trunc)
#define HARNESS_EXACT2(X) X(fmin) X(fmax) X(fmod) X(copysign)
#define HARNESS_ROUNDED(X) X(sqrt) X(exp) X(log) X(log2) X(log10) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh)
#define HARNESS_ROUNDED2(X) X(pow) X(atan2)
#define HARNESS_TESTS(X) X(isnan) X(isinf) X(isfinite)

#define HARNESS_FLOAT(name) inline float name(float x) { return __builtin_##name##f(x); }
#define HARNESS_FLOAT2(name) inline float name(float x, float y) { return __builtin_##name##f(x, y); }
#define HARNESS_FLOAT_TEST(f) inline bool f(float x) { return __builtin_##f(x); }

// The runner finds the kernels here. The last has no name.
extern const harness::Kernel harnessKernels[];
