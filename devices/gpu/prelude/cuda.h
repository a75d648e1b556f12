// What CUDA C++ spells its own way. NVRTC declares the math functions itself, and
// no header is included, so compilation needs no toolkit beyond NVRTC.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#define HAS_DOUBLE 1
#define FN __device__ __forceinline__
#define DEVICE
#define PARAM const
#define SHARED __shared__ __align__(16)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

template <typename X> struct alignas(4 * sizeof(X)) Four {
  X elements[4];
  FN X &operator[](int i) { return elements[i]; }
  FN X operator[](int i) const { return elements[i]; }
};

FN void barrier() { __syncthreads(); }
FN float exchange(float x, int mask) { return __shfl_xor_sync(0xffffffffu, x, mask); }
FN double exchange(double x, int mask) { return __shfl_xor_sync(0xffffffffu, x, mask); }
FN u32 highProduct(u32 a, u32 b) { return __umulhi(a, b); }
FN u32 bitsOf(float x) { return __float_as_uint(x); }
FN float floatOf(u32 bits) { return __uint_as_float(bits); }
FN u64 bitsOf(double x) { return u64(__double_as_longlong(x)); }
FN double doubleOf(u64 bits) { return __longlong_as_double(i64(bits)); }
