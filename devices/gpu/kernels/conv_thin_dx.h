// The gradient of a convolution's input, with too few channels to fill a tile. A thread sums one element.

KERNEL(S *dx, const S *dy, const S *weight) {
  if (item >= p.count) return;
  const Point in = locate(item, p.window.in);
  const u32 image = shortQuotient(u32(in.n), p.channels), channel = u32(in.n) - image * u32(p.channels.size);
  const i64 bundle = shortQuotient(channel, p.perBundle), first = bundle * p.outs;
  T sum = 0;
  EACH_TAP(tap, p.window) {
    const Point at = over(p.window, in, tap);
    if (!inside(p.window.out, at)) continue;
    const i64 from = spot(p.y, image, first, at), by = spot(p.weight, first, channel - bundle * p.ins, tap);
    for (int f = 0; f < int(p.outs); f++) sum += D::load(dy[from + f * p.y.strides[1]]) * D::load(weight[by + f * p.weight.strides[0]]);
  }
  dx[spot(p.x, image, channel, in)] = D::store(sum);
}
