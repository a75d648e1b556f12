// Stores the windows of x as columns [channels, taps, images, points], for a library to multiply.
// A thread takes one channel of one window.

KERNEL(S *columns, const S *x) {
  if (item >= p.count) return;
  const i64 channel = quotient(item, p.lanes), point = item - channel * p.lanes.size;
  const Point out = locate(point, p.window.out);
  EACH_TAP(tap, p.window) {
    const Point at = under(p.window, out, tap);
    const bool there = inside(p.window.in, at);
    const S value = x[there ? spot(p.x, out.n, channel, at) : 0];
    columns[(channel * p.depth + tap.n) * p.lanes.size + point] = there ? value : S(0);
  }
}
