// A product of few rows with the transpose of weights, which are floats if BITS is 0. A team
// of p.lanes threads makes a square of 4 rows and columns. At each step a thread takes 8
// weights of each column, as two runs of 4.

// whole returns a number below 2^23, less the origin. A GPU converts more slowly than it subtracts.
FN T whole(u32 n, int origin) { return floatOf(0x4b000000u | n) - T(8388608 + origin); }

// weightsOf returns those of a step, in a row that starts at the given element or byte.
FN Eight<T> weightsOf(const DEVICE u8 *weights, i64 row, i64 step) {
  if (BITS == 0) return eight<D>(weights, row + 8 * step);
  Eight<T> w;
  if (BITS == 4) {
    const u32 codes = reinterpret_cast<const DEVICE u32 *>(weights + row)[step];
    EACH(i) w.at[i] = whole(codes >> 8 * i & 15, 8), w.at[4 + i] = whole(codes >> (8 * i + 4) & 15, 8);
  } else {
    const u64 codes = reinterpret_cast<const DEVICE u64 *>(weights + row)[step];
    const u32 low = u32(codes) ^ 0x80808080u, high = u32(codes >> 32) ^ 0x80808080u;
    EACH(i) w.at[i] = whole(low >> 8 * i & 255, 128), w.at[4 + i] = whole(high >> 8 * i & 255, 128);
  }
  return w;
}

// factorsOf returns the elements of a row of x that meet those weights.
FN Eight<T> factorsOf(const DEVICE u8 *x, i64 row, i64 step) {
  if (BITS != 4) return eight<D>(x, row + 8 * step);
  const DEVICE Four<S> *runs = reinterpret_cast<const DEVICE Four<S> *>(x) + (row >> 2) + (step >> 2) * 8 + (step & 3);
  const Four<S> low = runs[0], high = runs[4];
  Eight<T> factors;
  EACH(i) factors.at[i] = D::load(low[i]), factors.at[4 + i] = D::load(high[i]);
  return factors;
}

KERNEL(S *dst, const u8 *x, const u8 *weights, const u16 *scales, const S *bias) {
  SHARED T warps[THREADS / 32][16];
  const int lanes = int(p.lanes), lane = tid & (lanes - 1);
  const i64 square = group * (THREADS / lanes) + tid / lanes, strip = quotient(square, p.bands);
  const i64 top = (square - strip * p.bands.size) * 4, side = strip * 4;
  const i64 steps = side < p.dst.cols ? p.x.cols >> 3 : 0;

  T sum[4][4] = {};
  for (i64 step = lane; step < steps; step += lanes) {
    Eight<T> w[4];
    T scale[4];
    EACH(j) {
      const i64 col = lesser(side + j, p.dst.cols - 1);
      w[j] = weightsOf(weights, p.weightsAt + col * p.weights.rowStride, step);
      scale[j] = BITS == 0 ? T(1) : D_bfloat16::load(scales[p.scalesAt + cell(p.scales, col, step >> 2)]);
    }
    EACH(i) {
      if (top + i >= p.dst.rows) continue;
      const Eight<T> factors = factorsOf(x, p.xAt + (top + i) * p.x.rowStride, step);
      EACH(j) {
        T dot = 0;
        UNROLL for (int k = 0; k < 8; k++) dot += factors.at[k] * w[j].at[k];
        sum[i][j] += dot * scale[j];
      }
    }
  }

  EACH(i) {
    if (i >= p.dst.rows) continue;
    EACH(j) {
      UNROLL for (int mask = 1; mask < 32; mask *= 2) sum[i][j] += exchange(sum[i][j], mask);
      if (tid % 32 == 0) warps[tid / 32][4 * i + j] = sum[i][j];
    }
  }
  barrier();
  const i64 row = top + lane / 4, col = side + lane % 4;
  if (lane >= 16 || !inside(p.dst, row, col)) return;
  T total = p.bias.present != 0 ? D::load(bias[p.bias.start + col * p.bias.stride]) : T(0);
  for (int warp = 0; warp < lanes / 32; warp++) total += warps[tid / 32 + warp][lane];
  dst[p.dstAt + cell(p.dst, row, col)] = D::store(total);
}
