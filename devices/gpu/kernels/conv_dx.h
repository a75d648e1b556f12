// The gradient of a convolution's input: weights [channels, taps] times the
// gradients [taps, points] of the windows that cover each input point.

FN i64 weightPlace(PARAM Args &p, i64 bundle, i64 channel, i64 k) {
  const Point tap = locate(k, p.window.taps);
  return placeIf(channel < p.ins, spot(p.weight, bundle * p.outs + tap.n, channel, tap));
}

FN i64 gradientPlace(PARAM Args &p, i64 bundle, i64 k, i64 point) {
  const Point tap = locate(k, p.window.taps), at = over(p.window, locate(point, p.window.in), tap);
  return placeIf((point < p.cols) & inside(p.window.out, at), spot(p.y, at.n, bundle * p.outs + tap.n, at));
}

KERNEL(S *dx, const S *dy, const S *weight) {
  TILES;
  const i64 band = quotient(group, p.tileCols), bundle = quotient(band, p.tileRows);
  const i64 top = (band - bundle * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  T sum[4][4] = {};
  MULTIPLY(sum, 0, p.depth,
           true, weight, weightPlace(p, bundle, top + r, k),
           false, dy, gradientPlace(p, bundle, k, side + c));
  EACH(j) {
    const Point at = locate(side + col0 + j, p.window.in);
    EACH(i) {
      if (top + row0 + i >= p.ins || side + col0 + j >= p.cols) continue;
      dx[spot(p.x, at.n, bundle * p.ins + top + row0 + i, at)] = D::store(sum[i][j]);
    }
  }
}
