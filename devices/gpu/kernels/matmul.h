// A tiled matrix product of any strides. A long inner axis is cut into parts, whose
// sums go to partials for the host to reduce.

KERNEL(S *dst, const S *a, const S *b, const S *bias, T *partials) {
  TILES;
  const i64 band = quotient(group, p.tileCols), sheet = quotient(band, p.tileRows);
  const i64 batch = quotient(sheet, p.parts), part = sheet - batch * p.parts.size;
  const i64 top = (band - sheet * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  const Offsets at = walk(p.batch, batch);
  const i64 end = lesser((part + 1) * p.span, p.a.cols);

  T sum[4][4] = {};
  MULTIPLY(sum, part * p.span, end,
           p.a.colStride == 1, a, placeIf(top + r < p.a.rows, at.b + cell(p.a, top + r, k)),
           p.b.rowStride == 1, b, placeIf(side + c < p.b.cols, at.c + cell(p.b, k, side + c)));

  EACH(i) EACH(j) {
    const i64 row = top + row0 + i, col = side + col0 + j;
    if (!inside(p.dst, row, col)) continue;
    const T value = p.bias.present != 0 && part == 0 ? T(sum[i][j] + D::load(bias[p.bias.start + col * p.bias.stride])) : sum[i][j];
    if (p.parts.size > 1) {
      partials[(sheet * p.dst.rows + row) * p.dst.cols + col] = value;
    } else {
      dst[at.a + cell(p.dst, row, col)] = D::store(value);
    }
  }
}
