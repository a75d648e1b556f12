// An Adam step over several parameters. A pointer cannot be passed inside the
// arguments in every dialect, so the signature repeats the last five for each slot.

KERNEL(const u8 *scale; S *dst, const S *param, const S *grad, S *first, S *second) {
  int slot = 0;
  while (group >= p.slots[slot].groupsEnd) slot++;
  SELECT(slot);
  const i64 begin = (group - (slot > 0 ? p.slots[slot - 1].groupsEnd : 0)) * p.span;
  const i64 end = lesser(begin + p.span, p.slots[slot].count);
  const T factor = p.scaleType < 0 ? T(1) : fetch<A>(scale, p.scaleAt, int(p.scaleType));
  const T step = D::from(p.slots[slot].step), correction = D::from(p.slots[slot].correction);
  for (i64 i = begin + tid; i < end; i += THREADS) {
    const T value = D::load(param[p.slots[slot].starts[1] + i]);
    T g = D::load(grad[p.slots[slot].starts[2] + i]) * factor;
    if (p.decay != 0) g += D::from(p.decay) * value;
    g = fmin(fmax(g, -D::adamLimit()), D::adamLimit()) + g * T(0);
    T m = D::load(first[p.slots[slot].starts[3] + i]), v = D::load(second[p.slots[slot].starts[4] + i]);
    m = D::from(p.beta1) * m + D::from(p.rest1) * g;
    v = D::from(p.beta2) * v + D::from(p.rest2) * g * g;
    first[p.slots[slot].starts[3] + i] = D::store(m);
    second[p.slots[slot].starts[4] + i] = D::store(v);
    dst[p.slots[slot].starts[0] + i] = D::store(value * D::from(p.shrink) - step * m / (sqrt(v) * correction + D::from(p.epsilon)));
  }
}
