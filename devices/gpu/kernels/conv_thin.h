// Convolution with too few channels to fill a tile. A thread sums one output.

KERNEL(S *y, const S *x, const S *weight, const S *bias) {
  if (item >= p.count) return;
  const Point out = locate(item, p.window.out);
  const u32 image = shortQuotient(u32(out.n), p.channels), channel = u32(out.n) - image * u32(p.channels.size);
  const i64 first = i64(shortQuotient(channel, p.perBundle)) * p.ins;
  T sum = 0;
  EACH_TAP(tap, p.window) {
    const Point at = under(p.window, out, tap);
    const bool there = inside(p.window.in, at);
    const i64 from = spot(p.x, image, first, at), by = spot(p.weight, channel, 0, tap);
    for (int c = 0; c < int(p.ins); c++) sum += valueAt(x, placeIf(there, from + c * p.x.strides[1])) * D::load(weight[by + c * p.weight.strides[1]]);
  }
  if (p.bias.present != 0) sum += D::load(bias[p.bias.start + channel * p.bias.stride]);
  y[spot(p.y, image, channel, out)] = D::store(sum);
}
