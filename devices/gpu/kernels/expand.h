// Decodes quantised weights to dense floats.

KERNEL(S *dst, const u8 *codes, const u16 *scales) {
  const i64 row = quotient(item, p.depth);
  if (row < p.weights.rows) dst[item] = weight(codes, scales, p, row, item - row * p.depth.size);
}
