// Scatter, from sorted indices. The thread at the head of a run of equal indices
// does the whole run in order, so the result is the same every time.

KERNEL(S *dst, const S *src, const i64 *keys, const i64 *places) {
  if (item >= p.loop.count) return;
  const Offsets at = walk(p.loop, item);
  const i64 key = keys[at.c], left = p.length - at.d;
  if (key < 0 || (at.d > 0 && keys[at.c - 1] == key)) return;
  const i64 to = at.a + key * p.dstStride;
  T value = D::load(dst[to]);
  for (i64 i = 0; i < left && keys[at.c + i] == key; i++) {
    const T x = D::load(src[at.b + places[at.c + i] * p.srcStride]);
    value = p.add != 0 ? joined<A>(REDUCE_Sum, value, x) : x;
  }
  dst[to] = D::store(value);
}
