KERNEL(S *y, const S *x) {
  TEAM;
  SOFTMAX_SUMS(D::load(x[at.b + i * p.steps[1]]));
  const T logSum = log(sum);
  for (i64 i = lane; i < width; i += lanes) {
    const T shifted = below(D::load(x[at.b + i * p.steps[1]]), top);
    y[at.a + i * p.steps[0]] = D::store(p.logarithm != 0 ? shifted - logSum : exp(shifted) / sum);
  }
}
