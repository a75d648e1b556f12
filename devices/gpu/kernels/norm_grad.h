// The gradient of a norm's input. The views are x, dy and dx.

FN T weighted(const DEVICE S *dy, const DEVICE S *weight, PARAM Args &p, i64 start, i64 i) {
  const T g = D::load(dy[start + i * p.steps[1]]);
  return p.weight.present != 0 ? g * D::load(weight[p.weight.start + i * p.weight.stride]) : g;
}

KERNEL(const S *x, const S *dy, S *dx, const T *saved, const S *weight) {
  TEAM;
  const T mean = live ? saved[p.savedAt + 2 * row] : T(0), scale = live ? saved[p.savedAt + 2 * row + 1] : T(0);
  T shift = 0, slope = 0;
  for (i64 i = lane; i < width; i += lanes) {
    const T g = weighted(dy, weight, p, at.b, i);
    shift += g;
    slope += g * ((D::load(x[at.a + i * p.steps[0]]) - mean) * scale);
  }
  FOLD(shift, plus);
  FOLD(slope, plus);
  shift = p.rms != 0 ? T(0) : shift / T(p.width);
  slope /= T(p.width);
  for (i64 i = lane; i < width; i += lanes) {
    const T normal = (D::load(x[at.a + i * p.steps[0]]) - mean) * scale;
    dx[at.c + i * p.steps[2]] = D::store((weighted(dy, weight, p, at.b, i) - shift - normal * slope) * scale);
  }
}
