// The gradients of a norm's weight and bias, each summed over p.span rows, for the
// host to reduce. The views are x and dy.

KERNEL(const S *x, const S *dy, const T *saved, T *dweights, T *dbiases) {
  const i64 part = quotient(item, p.columns), i = item - part * p.columns.size;
  if (part * p.span >= p.rows.count) return;
  T dweight = 0, dbias = 0;
  for (i64 row = part * p.span; row < lesser((part + 1) * p.span, p.rows.count); row++) {
    const Offsets at = walk(p.rows, row);
    const T g = D::load(dy[at.b + i * p.steps[1]]);
    dweight += g * ((D::load(x[at.a + i * p.steps[0]]) - saved[p.savedAt + 2 * row]) * saved[p.savedAt + 2 * row + 1]);
    dbias += g;
  }
  dweights[item] = dweight;
  dbiases[item] = dbias;
}
