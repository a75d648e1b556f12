// One group counts the rows that are not ignored, and sums their losses.

KERNEL(S *loss, const u8 *labels, T *saved, const T *losses) {
  SHARED T warps[THREADS / 32];
  const int lanes = THREADS;
  T sum = 0, counted = 0;
  for (i64 row = tid; row < p.rows.count;) {
    T run = 0;
    for (const i64 stop = lesser(p.rows.count, row + 128 * THREADS); row < stop; row += THREADS) {
      if (p.ignores == 0 || fetchIndex(labels, walk(p.rows, row).b, p.labelType) != p.ignore) counted += 1;
      if (p.reduced != 0) run += losses[row];
    }
    sum += run;
  }
  FOLD(sum, plus);
  FOLD(counted, plus);
  if (tid != 0) return;
  saved[p.countAt] = counted;
  if (p.reduced != 0) loss[p.lossAt] = D::store(p.mean != 0 ? sum / counted : sum);
}
