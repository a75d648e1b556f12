// The views are logits, labels, saved and dlogits. The softmax is computed afresh,
// because a saved log-sum-exp loses digits when the logits are large.

KERNEL(const S *logits, const u8 *labels, const T *saved, S *dlogits, const S *dloss, i64 *fault) {
  TEAM;
  SOFTMAX_SUMS(D::load(logits[at.a + i * p.steps[0]]));
  if (!live) return;
  const i64 label = fetchIndex(labels, at.b, p.labelType);
  const bool ignored = p.ignores != 0 && label == p.ignore, counts = !ignored && label >= 0 && label < width;
  if (!ignored && !counts && lane == 0) report(fault, p.ticket, label);
  T scale = D::load(dloss[p.lossAt + row * p.lossStride]);
  if (p.mean != 0) scale /= saved[p.countAt];
  for (i64 i = lane; i < width; i += lanes) {
    const T chance = exp(below(D::load(logits[at.a + i * p.steps[0]]), top)) / sum;
    dlogits[at.d + i * p.steps[3]] = D::store(counts ? (chance - T(i == label)) * scale : T(0));
  }
}
