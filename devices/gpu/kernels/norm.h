// Layer norm and RMS norm. The views are x and y.

KERNEL(const S *x, S *y, T *saved, const S *weight, const S *bias) {
  TEAM;
  T mean = 0, squares = 0;
  if (p.rms == 0) {
    // Summing distances from the first element keeps a large mean accurate.
    const T origin = width > 0 ? D::load(x[at.a]) : T(0);
    for (i64 i = lane; i < width; i += lanes) mean += D::load(x[at.a + i * p.steps[0]]) - origin;
    FOLD(mean, plus);
    mean = origin + mean / T(p.width);
  }
  for (i64 i = lane; i < width; i += lanes) {
    const T centred = D::load(x[at.a + i * p.steps[0]]) - mean;
    squares += centred * centred;
  }
  FOLD(squares, plus);
  const T scale = T(1) / sqrt(squares / T(p.width) + D::from(p.epsilon));
  if (live && lane == 0) saved[p.savedAt + 2 * row] = mean, saved[p.savedAt + 2 * row + 1] = scale;
  for (i64 i = lane; i < width; i += lanes) {
    T value = (D::load(x[at.a + i * p.steps[0]]) - mean) * scale;
    if (p.weight.present != 0) value *= D::load(weight[p.weight.start + i * p.weight.stride]);
    if (p.bias.present != 0) value += D::load(bias[p.bias.start + i * p.bias.stride]);
    y[at.b + i * p.steps[1]] = D::store(value);
  }
}
