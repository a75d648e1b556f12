// What the Metal Shading Language spells its own way. Namespace metal is not
// opened, so that its names, present or future, cannot collide with ours.

#include <metal_stdlib>

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef int i32;
typedef long i64;

#define HAS_DOUBLE 0
#define FN inline
#define DEVICE device
#define PARAM constant
#define SHARED threadgroup
#define UNROLL _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")

template <typename X> using Four = metal::vec<X, 4>;

#define barrier() metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
#ifdef NARROW
// Where fewer than 32 threads run together, a shuffle cannot reach them all. So every thread of
// a group must come to each exchange, and only in the kernel's own function, which has EXCHANGES.
#define EXCHANGES SHARED float offered[THREADS]; float offer
#define exchange(x, mask) (offer = (x), barrier(), offered[tid] = offer, barrier(), float(offered[tid ^ (mask)]))
#else
#define EXCHANGES
FN float exchange(float x, int mask) { return metal::simd_shuffle_xor(x, u16(mask)); }
#endif
FN u32 highProduct(u32 a, u32 b) { return metal::mulhi(a, b); }
FN u32 bitsOf(float x) { return as_type<u32>(x); }
FN float floatOf(u32 bits) { return as_type<float>(bits); }

FN bool isnan(float x) { return metal::isnan(x); }
FN bool isinf(float x) { return metal::isinf(x); }
FN bool isfinite(float x) { return metal::isfinite(x); }
FN float fabs(float x) { return metal::fabs(x); }
FN float floor(float x) { return metal::floor(x); }
FN float ceil(float x) { return metal::ceil(x); }
FN float rint(float x) { return metal::rint(x); }
FN float trunc(float x) { return metal::trunc(x); }
FN float fmin(float x, float y) { return metal::fmin(x, y); }
FN float fmax(float x, float y) { return metal::fmax(x, y); }
FN float fmod(float x, float y) { return metal::fmod(x, y); }
FN float copysign(float x, float y) { return metal::copysign(x, y); }
FN float sqrt(float x) { return metal::precise::sqrt(x); }
FN float exp(float x) { return metal::precise::exp(x); }
FN float log(float x) { return metal::precise::log(x); }
FN float log2(float x) { return metal::precise::log2(x); }
FN float log10(float x) { return metal::precise::log10(x); }
FN float sin(float x) { return metal::precise::sin(x); }
FN float cos(float x) { return metal::precise::cos(x); }
FN float tan(float x) { return metal::precise::tan(x); }
FN float asin(float x) { return metal::precise::asin(x); }
FN float acos(float x) { return metal::precise::acos(x); }
FN float atan(float x) { return metal::precise::atan(x); }
FN float sinh(float x) { return metal::precise::sinh(x); }
FN float cosh(float x) { return metal::precise::cosh(x); }
FN float pow(float x, float y) { return metal::precise::pow(x, y); }
FN float atan2(float y, float x) { return metal::precise::atan2(y, x); }

// Metal has no expm1, log1p or erf, and its tanh has been seen to give NaN for
// large arguments.

FN float expm1(float x) {
  if (!(fabs(x) < 0.5f)) return exp(x) - 1.0f;
  float series = 1.0f;
  UNROLL for (int n = 9; n > 1; n--) series = 1.0f + series * x * (1.0f / float(n));
  return x * series;
}

// The quotient cancels the rounding of 1 + x.
FN float log1p(float x) {
  const float sum = 1.0f + x;
  if (sum == 1.0f) return x;
  if (isinf(sum) || sum <= 0.0f) return log(sum);
  return log(sum) / (sum - 1.0f) * x;
}

FN float tanh(float x) {
  if (fabs(x) > 10.0f) return copysign(1.0f, x);
  const float e = expm1(2.0f * fabs(x));
  return copysign(e / (e + 2.0f), x);
}

// Least-squares fits, of erf(x)/x below 1 and of log(erfc(x)) above.
FN float erf(float x) {
  if (fabs(x) >= 4.0f) return copysign(1.0f, x);
  if (fabs(x) < 1.0f) {
    const float s = x * x;
    const float high = -0.0268543288f + s * (0.00518931194f + s * (-0.000801885499f + s * 7.8824971e-05f));
    return x * (1.12837917f + s * (-0.376126269f + s * (0.112835975f + s * high)));
  }
  const float t = fabs(x) - 1.0f;
  const float high = 0.00999259976f + t * (-0.00196331778f + t * (0.000268620906f + t * -1.82845082e-05f));
  const float logErfc = -1.84960552f + t * (-2.6389669f + t * (-0.843114221f + t * (-0.0415342877f + t * high)));
  return copysign(1.0f - exp(logErfc), x);
}
