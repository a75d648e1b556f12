// The gradient of a weight that is too small to fill a tile. Neighbouring threads take neighbouring
// points for one element of it, and leave their sums in partials for the host to reduce.

KERNEL(T *partials, const S *dy, const S *x) {
  if (item >= p.count) return;
  const i64 element = quotient(item, p.lanes);
  const Point tap = locate(element, p.window.taps);
  const u32 filter = shortQuotient(u32(tap.n), p.channels);
  const i64 channel = i64(shortQuotient(filter, p.perBundle)) * p.ins + tap.n - filter * p.ins;
  T sum = 0;
  for (i64 point = item - element * p.lanes.size; point < p.depth; point += p.lanes.size) {
    const Point out = locate(point, p.window.out), at = under(p.window, out, tap);
    sum += D::load(dy[spot(p.y, out.n, filter, out)]) * valueAt(x, placeIf(inside(p.window.in, at), spot(p.x, out.n, channel, at)));
  }
  partials[item] = sum;
}
