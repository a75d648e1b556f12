// The instructions for tensor cores, for runner.cpp. Each follows the formulas of the PTX ISA,
// by which a lane is thread t of group g, and not the kernels' own account of them.

#pragma once
#include "harness.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace harness {
namespace {

// A GPU would fault, and spoil its context.
void requireAligned(const void *address, const char *instruction) {
  if (reinterpret_cast<std::uintptr_t>(address) % 16 == 0) return;
  std::fprintf(stderr, "%s was given an address that is not a multiple of 16\n", instruction);
  std::abort();
}

// elementOf returns element i of a fragment, whose registers each hold two, the first in the low half.
template <bool bfloat> float elementOf(const unsigned *fragment, int i) {
  const unsigned bits = fragment[i / 2] >> (i % 2 * 16) & 0xffff, rest = bits & 0x7fff;
  if (bfloat) return reinterpret<float>(bits << 16);
  const float magnitude = rest >= 0x7c00 ? reinterpret<float>(0x7f800000u | rest << 13) : reinterpret<float>(rest << 13) * 0x1p112f;
  return bits == rest ? magnitude : -magnitude;
}

struct Fragments {
  float *c;
  const unsigned *a, *b;
};

// mma.sync.aligned.m16n8k16.row.col.f32
template <bool bfloat> void mma(void *const *lanes) {
  float a[16][16], b[16][8];
  for (int lane = 0; lane < 32; lane++) {
    const Fragments &f = *static_cast<Fragments *>(lanes[lane]);
    const int g = lane >> 2, t = lane % 4;
    for (int i = 0; i < 8; i++) a[i < 2 || (i >= 4 && i < 6) ? g : g + 8][t * 2 + (i & 1) + (i >= 4 ? 8 : 0)] = elementOf<bfloat>(f.a, i);
    for (int i = 0; i < 4; i++) b[t * 2 + (i & 1) + (i >= 2 ? 8 : 0)][g] = elementOf<bfloat>(f.b, i);
  }
  for (int lane = 0; lane < 32; lane++) {
    for (int i = 0; i < 4; i++) {
      const int row = (lane >> 2) + (i >= 2 ? 8 : 0), col = lane % 4 * 2 + (i & 1);
      float &c = static_cast<Fragments *>(lanes[lane])->c[i];
      double sum = c;
      for (int k = 0; k < 16; k++) sum += double(a[row][k]) * b[k][col];
      c = float(sum);
    }
  }
}

struct Squares {
  unsigned *x;
  const unsigned short *row;
};

// ldmatrix.sync.aligned.m8n8.x4
template <bool transposed> void ldmatrix(void *const *lanes) {
  const auto at = [&](int square, int row, int col) -> unsigned {
    return static_cast<Squares *>(lanes[8 * square + (transposed ? col : row)])->row[transposed ? row : col];
  };
  for (int lane = 0; lane < 32; lane++) {
    const int g = lane >> 2, t = lane % 4;
    for (int i = 0; i < 4; i++) static_cast<Squares *>(lanes[lane])->x[i] = at(i, g, 2 * t) | at(i, g, 2 * t + 1) << 16;
  }
}

struct Copy {
  void *to;
  const void *from; // null for zeros
};

std::vector<Copy> copies[THREADS];

} // namespace

void multiplyAdd(bool bfloat, float *c, const unsigned *a, const unsigned *b) {
  Fragments operands = {c, a, b};
  together(bfloat ? mma<true> : mma<false>, &operands);
}

void loadSquares(bool transposed, unsigned *x, const unsigned short *row) {
  requireAligned(row, "ldmatrix");
  Squares operands = {x, row};
  together(transposed ? ldmatrix<true> : ldmatrix<false>, &operands);
}

// A copy may land at any time until it is awaited, so until then its place holds NaN.
void startCopy(void *to, const void *from, bool wanted) {
  requireAligned(to, "cp.async");
  requireAligned(from, "cp.async");
  std::memset(to, 0xff, 16);
  copies[threadIndex].push_back({to, wanted ? from : nullptr});
}

void awaitCopies() {
  for (const Copy &c : copies[threadIndex]) c.from != nullptr ? std::memcpy(c.to, c.from, 16) : std::memset(c.to, 0, 16);
  copies[threadIndex].clear();
}

} // namespace harness
