// Convolution as a product of weights [channels, taps] and windows [taps, points],
// whose windows are never stored.

FN i64 weightPlace(PARAM Args &p, i64 bundle, i64 channel, i64 k) {
  const Point tap = locate(k, p.window.taps);
  return placeIf(channel < p.outs, spot(p.weight, bundle * p.outs + channel, tap.n, tap));
}

FN i64 inputPlace(PARAM Args &p, i64 bundle, i64 k, i64 point) {
  const Point tap = locate(k, p.window.taps), at = under(p.window, locate(point, p.window.out), tap);
  return placeIf((point < p.cols) & inside(p.window.in, at), spot(p.x, at.n, bundle * p.ins + tap.n, at));
}

KERNEL(S *y, const S *x, const S *weight, const S *bias) {
  TILES;
  const i64 band = quotient(group, p.tileCols), bundle = quotient(band, p.tileRows);
  const i64 top = (band - bundle * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  T sum[4][4] = {};
  MULTIPLY(sum, 0, p.depth,
           true, weight, weightPlace(p, bundle, top + r, k),
           false, x, inputPlace(p, bundle, k, side + c));
  EACH(j) {
    const Point at = locate(side + col0 + j, p.window.out);
    EACH(i) {
      if (top + row0 + i >= p.outs || side + col0 + j >= p.cols) continue;
      const i64 channel = bundle * p.outs + top + row0 + i;
      const T offset = p.bias.present != 0 ? D::load(bias[p.bias.start + channel * p.bias.stride]) : T(0);
      y[spot(p.y, at.n, channel, at)] = D::store(sum[i][j] + offset);
    }
  }
}
