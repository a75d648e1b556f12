// A tiled product with the transpose of weights in 8 or 4 bits, which are decoded on their way
// to shared memory. Neighbouring groups take the same weights.

KERNEL(S *dst, const S *x, const u8 *codes, const u16 *scales) {
  TILES;
  const i64 strip = quotient(group, p.tileRows), top = (group - strip * p.tileRows.size) * TILE, side = strip * TILE;
  T sum[4][4] = {};
  PRODUCT(sum, 0, p.x.cols,
          true, entry<D>(x + p.xAt, p.x, top + r, k),
          true, weight(codes, scales, p, side + c, k));
  EACH(i) EACH(j) {
    const i64 row = top + row0 + i, col = side + col0 + j;
    if (inside(p.dst, row, col)) dst[p.dstAt + cell(p.dst, row, col)] = D::store(sum[i][j]);
  }
}
