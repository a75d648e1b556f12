// The gradient of a convolution's weight: gradients [channels, points] times windows
// [points, taps]. The points are cut into parts, for the host to reduce.

FN i64 gradientPlace(PARAM Args &p, i64 bundle, i64 channel, i64 point) {
  const Point at = locate(point, p.window.out);
  return placeIf(channel < p.outs, spot(p.y, at.n, bundle * p.outs + channel, at));
}

FN i64 inputPlace(PARAM Args &p, i64 bundle, i64 point, i64 col) {
  const Point tap = locate(col, p.window.taps), at = under(p.window, locate(point, p.window.out), tap);
  return placeIf((col < p.cols) & inside(p.window.in, at), spot(p.x, at.n, bundle * p.ins + tap.n, at));
}

KERNEL(T *partials, const S *dy, const S *x) {
  TILES;
  const i64 band = quotient(group, p.tileCols), sheet = quotient(band, p.tileRows);
  const i64 part = quotient(sheet, p.bundles), bundle = sheet - part * p.bundles.size;
  const i64 top = (band - sheet * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  const i64 end = lesser((part + 1) * p.span, p.depth);
  T sum[4][4] = {};
  MULTIPLY(sum, part * p.span, end,
           true, dy, gradientPlace(p, bundle, top + r, k),
           true, x, inputPlace(p, bundle, k, side + c));
  EACH(i) EACH(j) {
    const i64 row = top + row0 + i, col = side + col0 + j;
    if (row < p.outs && col < p.cols) partials[(sheet * p.outs + row) * p.cols + col] = sum[i][j];
  }
}
