// The gradient of attention's queries, with the scores computed anew. It leaves in
// notes what attention_dkv needs of each query: its log-sum-exp, its product of out and
// dout, and the reciprocal of its weights' sum, which a large log-sum-exp is too coarse to make 1.

KERNEL(S *dq, T *notes, const S *dout, const S *out, const T *saved, const S *queries, const S *keys, const S *values, const u8 *masks) {
  BAND;
  const bool idle = top + row0 >= p.q.rows;
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  T sum[2][4][4] = {}, product[4] = {}, total[4] = {}, logSum[4];
  EACH(i) {
    const int row = top + row0 + i;
    ROLLED for (int col = col0 / 4; col < p.out.cols; col += 16) {
      product[i] += entry<D>(out + results.a, p.out, row, col) * entry<D>(dout + results.b, p.dout, row, col);
    }
    FOLD_ROW(product[i], plus);
    logSum[i] = row < p.q.rows ? saved[p.savedAt + batch * p.q.rows + row] : T(0);
  }

  const int end = keysSeen(p.sight, top + TILE);
  for (int key0 = 0; key0 < end; key0 += TILE) {
    // The weights wait in shared memory, so that registers hold one block of scores at a time.
    T score[4][4] = {};
    SCORES(score, queries + in.a, p.q, top, keys + in.b, p.k, key0);
    const u32 seen = seenBlock(p.sight, masks + in.d, top + row0, key0 + col0);
    EACH(i) EACH(j) {
      const T weight = (seen >> (4 * i + j) & 1) != 0 ? exp(below(scaled(score[i][j], p), logSum[i])) : T(0);
      factors[row0 + i][col0 + j] = weight, total[i] += weight, score[i][j] = 0;
    }
    SCORES(score, dout + results.b, p.dout, top, values + in.c, p.v, key0);
    EACH(i) EACH(j) factors[row0 + i][col0 + j] *= (seen >> (4 * i + j) & 1) != 0 ? score[i][j] - product[i] : T(0);
    APPLY(sum, keys + in.b, p.k, key0);
  }

  const i64 start = walk(p.grads, batch).a;
  EACH(i) {
    const int row = top + row0 + i;
    const i64 at = 4 * (batch * p.q.rows + row);
    FOLD_ROW(total[i], plus);
    const T share = total[i] == T(0) ? T(0) : T(1) / total[i];
    if (row < p.q.rows && side + col0 == 0) notes[at] = logSum[i], notes[at + 1] = product[i], notes[at + 2] = share;
    EACH_SIDE(s) EACH(j) {
      const int col = side + s * TILE + col0 + j;
      if (inside(p.dq, row, col)) dq[start + cell(p.dq, row, col)] = D::store(sum[s][i][j] * share * D::from(p.scale));
    }
  }
}
