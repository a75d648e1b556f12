// Max pooling, one output a thread. A window wholly in the padding has no winner.

KERNEL(S *y, i32 *winners, const S *x) {
  if (item >= p.count) return;
  const Point out = locate(item, p.window.out);
  const i64 sample = quotient(out.n, p.channels), channel = out.n - sample * p.channels.size;
  T best = D::least();
  int winner = -1;
  for (i64 k = 0; k < p.tapCount; k++) {
    const Point at = under(p.window, out, locate(k, p.window.taps));
    if (!inside(p.window.in, at)) continue;
    const T value = D::load(x[cell(p.x, sample, channel, at)]);
    if (winner < 0 || value > best || (isnan(value) && !isnan(best))) {
      best = value;
      winner = (at.z * int(p.window.in.y.size) + at.y) * int(p.window.in.x.size) + at.x;
    }
  }
  y[cell(p.y, sample, channel, out)] = D::store(best);
  winners[cell(p.winners, sample, channel, out)] = winner;
}
