// The gradient of max pooling. Each input looks for the windows that it won.

KERNEL(S *dx, const i32 *winners, const S *dy) {
  if (item >= p.count) return;
  const Point in = locate(item, p.window.in);
  const i64 sample = quotient(in.n, p.channels), channel = in.n - sample * p.channels.size;
  const int own = (in.z * int(p.window.in.y.size) + in.y) * int(p.window.in.x.size) + in.x;
  T sum = 0;
  for (i64 k = 0; k < p.tapCount; k++) {
    const Point at = over(p.window, in, locate(k, p.window.taps));
    if (inside(p.window.out, at) && winners[cell(p.winners, sample, channel, at)] == own) {
      sum += D::load(dy[cell(p.y, sample, channel, at)]);
    }
  }
  dx[cell(p.x, sample, channel, in)] = D::store(sum);
}
