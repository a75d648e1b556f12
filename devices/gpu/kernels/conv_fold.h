// The reverse of conv_unfold.h. A thread sums the columns' elements that one of dx stands for.

KERNEL(S *dx, const S *columns) {
  if (item >= p.count) return;
  const Point in = locate(item, p.window.in);
  const i64 image = shortQuotient(u32(in.n), p.channels), channel = in.n - image * p.channels.size;
  T sum = 0;
  EACH_TAP(tap, p.window) {
    const Point at = over(p.window, in, tap);
    const i64 point = ((image * p.window.out.z.size + at.z) * p.window.out.y.size + at.y) * p.window.out.x.size + at.x;
    sum += valueAt(columns, placeIf(inside(p.window.out, at), (channel * p.depth + tap.n) * p.lanes.size + point));
  }
  dx[spot(p.x, image, channel, in)] = D::store(sum);
}
