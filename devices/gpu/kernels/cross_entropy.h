// Each row's loss and log-sum-exp. The views are logits, labels, saved and losses.

KERNEL(const S *logits, const u8 *labels, T *saved, u8 *losses, i64 *fault) {
  TEAM;
  SOFTMAX_SUMS(D::load(logits[at.a + i * p.steps[0]]));
  if (!live || lane != 0) return;

  const i64 label = fetchIndex(labels, at.b, p.labelType);
  T loss = 0;
  if (p.ignores == 0 || label != p.ignore) {
    if (label >= 0 && label < width) {
      loss = log(sum) - below(D::load(logits[at.a + label * p.steps[0]]), top);
    } else {
      report(fault, p.ticket, label);
    }
  }
  saved[at.c] = top + log(sum);
  if (p.reduced != 0) {
    set<A>(losses, at.d, loss);
  } else {
    set<D>(losses, at.d, loss);
  }
}
