// The instructions of compute capability 8.0 that the kernels for tensor cores use, for floats of
// 16 bits. The PTX ISA defines them. The harnesses of tests stand in for the first group.

#if __CUDA_ARCH__ >= 800

// multiplyAdd adds to the 16 by 8 sums c the product of a (16 by 16) and b (16 by 8), which a warp
// holds together. Lane 4g + t has a pair of neighbouring elements in each register:
//
//   a  rows g, g + 8, g, g + 8, and columns from 2t, 2t, 2t + 8, 2t + 8
//   b  column g, and rows from 2t, 2t + 8
//   c  one element in each: row g, then g + 8, and columns 2t and 2t + 1
FN void multiplyAdd(bool bfloat, float *c, const u32 *a, const u32 *b) {
  if (bfloat) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
}

// loadSquares reads four squares of 8 by 8 from shared memory. Lane 8i + r names row r of square i.
// Lane 4g + t gets in x[i] elements 2t and 2t + 1 of its row g, or if transposed, of its column g.
FN void loadSquares(bool transposed, u32 *x, const u16 *row) {
  const u32 at = u32(__cvta_generic_to_shared(row));
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(at) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(at) : "memory");
  }
}

// startCopy starts to copy 16 aligned bytes to shared memory, or if they are not wanted, zeros.
// They are there once this thread has called awaitCopies.
FN void startCopy(void *to, const void *from, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               : : "r"(u32(__cvta_generic_to_shared(to))), "l"(__cvta_generic_to_global(from)), "r"(wanted ? 16 : 0) : "memory");
}

FN void awaitCopies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

// exchangeInWarp is exchange, for a warp that may have parted from the others.
FN float exchangeInWarp(float x, int mask) { return exchange(x, mask); }

FN u32 pairOf(float low, float high) {
  u32 pair;
  if (DTYPE == int(TYPE_bfloat16)) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

// quickExp is good to far more bits than its result is about to keep.
FN float quickExp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
}

// atMost keeps a NaN.
FN float atMost(float x, float limit) {
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(x), "f"(limit));
  return x;
}

#else

#ifdef __CUDA_ARCH__ // no such GPU launches these kernels
FN void multiplyAdd(bool, float *, const u32 *, const u32 *) { __trap(); }
FN void loadSquares(bool, u32 *, const u16 *) { __trap(); }
FN void startCopy(void *, const void *, bool) { __trap(); }
FN void awaitCopies() {}
FN float exchangeInWarp(float x, int) { return x; }
#endif

FN u32 pairOf(float low, float high) { return u32(D::store(low)) | u32(D::store(high)) << 16; }
FN float quickExp(float x) { return exp(x); }
FN float atMost(float x, float limit) { return x > limit ? limit : x; }

#endif
