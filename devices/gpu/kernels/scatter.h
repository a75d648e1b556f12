// Scatter, from sorted indices. Of a run of equal indices, the thread at the end stores, or the
// thread at the head adds up the run in order, so the result is the same every time. Earlier
// launches have summed the blocks that lie within one run, so that a long run has few terms.

KERNEL(S *dst, T *sums, const S *src, const i64 *keys, const i64 *places) {
  if (item >= p.loop.count) return;
  const Offsets at = walk(p.loop, item);
  const i64 line = quotient(at.c, p.length) * p.length.size, head = at.c - line, key = keys[at.c];
  if (key < 0) return;
  const i64 to = at.a + key * p.dstStride;
  if (p.add == 0) {
    if (head + 1 == p.length.size || keys[at.c + 1] != key) dst[to] = src[at.b + places[at.c] * p.srcStride];
    return;
  }

  const int levels = int(p.levels), shift = SHIFT * (levels + 1);
  const i64 end = p.summing != 0 ? head + (i64(1) << shift) : p.length.size;
  if (p.summing != 0 ? keys[line + end - 1] != key : head > 0 && keys[at.c - 1] == key) return;
  T value = p.summing != 0 ? T(0) : D::load(dst[to]);
  for (i64 i = head; i < end && keys[line + i] == key;) {
    // The next term is the largest block that starts here and ends within the run.
    int level = 0;
    for (; level < levels; level++) {
      const i64 size = i64(1) << SHIFT * (level + 1);
      if ((i & (size - 1)) != 0 || i + size > end || keys[line + i + size - 1] != key) break;
    }
    const T term = level == 0 ? D::load(src[at.b + places[line + i] * p.srcStride])
                              : sums[at.d + (p.starts[level - 1] + (i >> SHIFT * level)) * p.sumsStride];
    value = joined<A>(REDUCE_Sum, value, term);
    i += i64(1) << SHIFT * level;
  }
  if (p.summing != 0) {
    sums[at.d + (p.starts[levels] + (head >> shift)) * p.sumsStride] = value;
  } else {
    dst[to] = D::store(value);
  }
}
