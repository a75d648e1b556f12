// Gather, for every dtype of D's size.

KERNEL(S *dst, const S *src, const u8 *indices, i64 *fault) {
  if (item >= p.loop.count) return;
  const Offsets at = walk(p.loop, item);
  const i64 given = fetchIndex(indices, at.c, p.indexType), i = given < 0 ? given + p.size : given;
  const bool valid = i >= 0 && i < p.size;
  if (!valid) report(fault, p.ticket, given);
  dst[at.a] = valid ? src[at.b + i * p.stride] : S(0);
}
