KERNEL(S *dx, const S *dy, const S *y) {
  TEAM;
  T sum = 0;
  for (i64 i = lane; i < width; i += lanes) {
    const T g = D::load(dy[at.b + i * p.steps[1]]);
    sum += p.logarithm != 0 ? g : g * D::load(y[at.c + i * p.steps[2]]);
  }
  FOLD(sum, plus);
  for (i64 i = lane; i < width; i += lanes) {
    const T g = D::load(dy[at.b + i * p.steps[1]]), out = D::load(y[at.c + i * p.steps[2]]);
    dx[at.a + i * p.steps[0]] = D::store(p.logarithm != 0 ? g - exp(out) * sum : out * (g - sum));
  }
}
