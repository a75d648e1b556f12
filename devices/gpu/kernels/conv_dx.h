// The gradient of a convolution's input: weights [channels, taps] times the
// gradients [taps, points] of the windows that cover each input point.

FN T weightAt(const DEVICE S *weight, PARAM Args &p, i64 bundle, i64 channel, i64 k) {
  const Point tap = locate(k, p.window.taps);
  return channel < p.ins ? D::load(weight[cell(p.weight, bundle * p.outs + tap.n, channel, tap)]) : T(0);
}

FN T gradientAt(const DEVICE S *dy, PARAM Args &p, i64 bundle, i64 k, i64 point) {
  const Point tap = locate(k, p.window.taps), at = over(p.window, locate(point, p.window.in), tap);
  return point < p.cols && inside(p.window.out, at) ? D::load(dy[cell(p.y, at.n, bundle * p.outs + tap.n, at)]) : T(0);
}

KERNEL(S *dx, const S *dy, const S *weight) {
  TILES;
  const i64 band = quotient(group, p.tileCols), bundle = quotient(band, p.tileRows);
  const i64 top = (band - bundle * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  T sum[4][4] = {};
  PRODUCT(sum, 0, p.depth,
          true, weightAt(weight, p, bundle, top + r, k),
          false, gradientAt(dy, p, bundle, k, side + c));
  EACH(j) {
    const Point at = locate(side + col0 + j, p.window.in);
    EACH(i) {
      if (top + row0 + i >= p.ins || side + col0 + j >= p.cols) continue;
      dx[cell(p.x, at.n, bundle * p.ins + top + row0 + i, at)] = D::store(sum[i][j]);
    }
  }
}
