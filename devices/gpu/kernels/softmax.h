KERNEL(S *y, const S *x) {
  TEAM;
  T top = D::least(), sum = 0;
  for (i64 i = lane; i < width; i += lanes) top = fmax(top, D::load(x[at.b + i * p.steps[1]]));
  FOLD(top, fmax);
  for (i64 i = lane; i < width; i += lanes) sum += exp(D::load(x[at.b + i * p.steps[1]]) - top);
  FOLD(sum, plus);
  const T logSum = log(sum);
  for (i64 i = lane; i < width; i += lanes) {
    const T shifted = D::load(x[at.b + i * p.steps[1]]) - top;
    y[at.a + i * p.steps[0]] = D::store(p.logarithm != 0 ? shifted - logSum : exp(shifted) / sum);
  }
}
