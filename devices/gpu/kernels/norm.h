// Layer norm and RMS norm. The views are x and y.

KERNEL(const S *x, S *y, T *saved, const S *weight, const S *bias) {
  TEAM;
  T top = 0, mean = 0, squares = 0;
  for (i64 i = lane; i < width; i += lanes) top = fmax(top, fabs(D::load(x[at.a + i * p.steps[0]])));
  FOLD(top, fmax);
  // A row whose squares could overflow is measured after shrinking by a power of two.
  const T shrink = isinf(top * top * T(p.width) * T(4)) ? D::shrink() : T(1);
  if (p.rms == 0) {
    // Summing distances from the first element keeps a large mean accurate.
    const T origin = width > 0 ? D::load(x[at.a]) * shrink : T(0);
    for (i64 i = lane; i < width; i += lanes) mean += D::load(x[at.a + i * p.steps[0]]) * shrink - origin;
    FOLD(mean, plus);
    mean = origin + mean / T(p.width);
  }
  for (i64 i = lane; i < width; i += lanes) {
    const T centred = D::load(x[at.a + i * p.steps[0]]) * shrink - mean;
    squares += centred * centred;
  }
  FOLD(squares, plus);
  mean /= shrink;
  const T variance = squares / T(p.width) / shrink / shrink;
  const T scale = isinf(variance) ? shrink / sqrt(squares / T(p.width)) : T(1) / sqrt(variance + D::from(p.epsilon));
  if (live && lane == 0) saved[p.savedAt + 2 * row] = mean, saved[p.savedAt + 2 * row + 1] = scale;
  for (i64 i = lane; i < width; i += lanes) {
    T value = (D::load(x[at.a + i * p.steps[0]]) - mean) * scale;
    if (p.weight.present != 0) value *= D::load(weight[p.weight.start + i * p.weight.stride]);
    if (p.bias.present != 0) value += D::load(bias[p.bias.start + i * p.bias.stride]);
    y[at.b + i * p.steps[1]] = D::store(value);
  }
}
