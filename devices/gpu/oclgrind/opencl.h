// What prelude/cuda.h defines, in C++ for OpenCL.

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef int i32;
typedef long i64;

#define HAS_DOUBLE 0
#define FN inline __attribute__((always_inline))
#define DEVICE __global
#define PARAM __constant
#define SHARED __local __attribute__((aligned(16)))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

template <typename X> using Four = X __attribute__((ext_vector_type(4)));

// A GPU's exchange orders no memory, so this one must hide no race: its barriers have no
// fence, and it uses atomics, which the detector lets be. Groups run one at a time.
__global volatile u32 offered[1024];
FN u32 bitsOfThread(u32 bits, int other) {
  barrier(0);
  atomic_xchg(&offered[get_local_id(0)], bits);
  barrier(0);
  return atomic_or(&offered[other], 0);
}

// Like Metal's, it orders only shared memory.
#define barrier() barrier(CLK_LOCAL_MEM_FENCE)

FN float exchange(float x, int mask) { return as_float(bitsOfThread(as_uint(x), get_local_id(0) ^ mask)); }

// The tensor cores' instructions touch the memory that the real ones do, and compute nothing.
#define multiplyAdd(bfloat, c, a, b) ((c)[0] += as_float((a)[0] ^ (b)[0]))
#define loadSquares(transposed, x, row) (*(uint4 *)(x) = *(const volatile __local uint4 *)(row))
#define startCopy(to, from, wanted) (*(__local uint4 *)(to) = (wanted) ? *(const __global uint4 *)(from) : uint4(0))
#define awaitCopies()
#define exchangeInWarp(x, mask) (x)

FN u32 highProduct(u32 a, u32 b) { return mul_hi(a, b); }
FN u32 bitsOf(float x) { return as_uint(x); }
FN float floatOf(u32 bits) { return as_float(bits); }
