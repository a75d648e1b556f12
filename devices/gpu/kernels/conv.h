// Convolution as a product of weights [channels, taps] and windows [taps, points],
// whose windows are never stored.

FN T weightAt(const DEVICE S *weight, PARAM Args &p, i64 bundle, i64 channel, i64 k) {
  const Point tap = locate(k, p.window.taps);
  return channel < p.outs ? D::load(weight[cell(p.weight, bundle * p.outs + channel, tap.n, tap)]) : T(0);
}

FN T inputAt(const DEVICE S *x, PARAM Args &p, i64 bundle, i64 k, i64 point) {
  const Point tap = locate(k, p.window.taps), at = under(p.window, locate(point, p.window.out), tap);
  return point < p.cols && inside(p.window.in, at) ? D::load(x[cell(p.x, at.n, bundle * p.ins + tap.n, at)]) : T(0);
}

KERNEL(S *y, const S *x, const S *weight, const S *bias) {
  TILES;
  const i64 band = quotient(group, p.tileCols), bundle = quotient(band, p.tileRows);
  const i64 top = (band - bundle * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  T sum[4][4] = {};
  PRODUCT(sum, 0, p.depth,
          true, weightAt(weight, p, bundle, top + r, k),
          false, inputAt(x, p, bundle, k, side + c));
  EACH(j) {
    const Point at = locate(side + col0 + j, p.window.out);
    EACH(i) {
      if (top + row0 + i >= p.outs || side + col0 + j >= p.cols) continue;
      const i64 channel = bundle * p.outs + top + row0 + i;
      const T offset = p.bias.present != 0 ? D::load(bias[p.bias.start + channel * p.bias.stride]) : T(0);
      y[cell(p.y, at.n, channel, at)] = D::store(sum[i][j] + offset);
    }
  }
}
