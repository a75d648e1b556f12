// The first step of a sort: turns elements into integers of the same order, line
// by line. With a ticket they are indices, and a bad one becomes -1.

// ordered takes the bits of a float, moved to the top. -0 ties with 0.
FN i64 ordered(u64 bits, bool notANumber) {
  const i64 magnitude = i64(bits << 1 >> 1);
  return notANumber ? D_int64::greatest() : (bits >> 63) != 0 ? -magnitude : magnitude;
}

FN i64 keyOf(const DEVICE u8 *src, i64 at, int dtype) {
  if (dtype < TYPE_float16) return fetchIndex(src, at, dtype);
#if HAS_DOUBLE
  if (dtype == TYPE_float64) return ordered(bitsOf(get<D_float64>(src, at)), isnan(get<D_float64>(src, at)));
#endif
  const float x = fetch<D_float32>(src, at, dtype);
  return ordered(u64(bitsOf(x)) << 32, isnan(x));
}

KERNEL(i64 *keys, const u8 *src, i64 *fault) {
  if (item >= p.loop.count) return;
  const i64 given = keyOf(src, walk(p.loop, item).a, int(p.srcType));
  i64 key = p.descending != 0 ? ~given : given;
  if (p.ticket != 0) {
    key = given < 0 ? given + p.size : given;
    if (key < 0 || key >= p.size) report(fault, p.ticket, given), key = -1;
  }
  keys[item] = key;
}
