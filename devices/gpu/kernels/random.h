// Random numbers as devices.Distribution defines them, one Philox block a thread.

template <typename F> FN void emit(DEVICE u8 *dst, PARAM Args &p, i64 i, F u, F v) {
  if (p.normal != 0) {
    const F radius = sqrt(F(-2) * log(F(1) - u)), angle = F(6.283185307179586) * v;
    u = radius * cos(angle);
    v = radius * sin(angle);
  }
  if (i < p.count) put(dst, p.start + i, int(p.dtype), u);
  if (i + 1 < p.count) put(dst, p.start + i + 1, int(p.dtype), v);
}

KERNEL(u8 *dst) {
  if (item >= p.blocks) return;
  const u64 block = p.block + u64(item);
  u32 k0 = u32(p.seed), k1 = u32(p.seed >> 32), w0 = u32(block), w1 = u32(block >> 32), w2 = 0, w3 = 0;
  UNROLL for (int pass = 0; pass < 10; pass++) {
    const u32 high0 = highProduct(0xD2511F53u, w0), low0 = 0xD2511F53u * w0;
    const u32 high1 = highProduct(0xCD9E8D57u, w2), low1 = 0xCD9E8D57u * w2;
    w0 = high1 ^ w1 ^ k0, w1 = low1, w2 = high0 ^ w3 ^ k1, w3 = low0;
    k0 += 0x9E3779B9u, k1 += 0xBB67AE85u;
  }

  const u64 wide0 = u64(w0) << 32 | w1, wide1 = u64(w2) << 32 | w3;
  if (p.dtype == TYPE_int64) {
    set<D_int64>(dst, p.start + 2 * item, wide0 >> 1);
    if (2 * item + 1 < p.count) set<D_int64>(dst, p.start + 2 * item + 1, wide1 >> 1);
#if HAS_DOUBLE
  } else if (p.dtype == TYPE_float64) {
    const double unit = 1.0 / double(u64(1) << 53);
    emit(dst, p, 2 * item, double(wide0 >> 11) * unit, double(wide1 >> 11) * unit);
#endif
  } else {
    const int drop = 32 - int(p.precision);
    const float unit = 1.0f / float(1 << int(p.precision));
    emit(dst, p, 4 * item, float(w0 >> drop) * unit, float(w1 >> drop) * unit);
    emit(dst, p, 4 * item + 2, float(w2 >> drop) * unit, float(w3 >> drop) * unit);
  }
}
