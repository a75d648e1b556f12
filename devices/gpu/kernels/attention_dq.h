// The gradient of attention's queries, with the scores computed anew. It leaves in
// dots what attention_dkv needs too: each query's product of out and dout, and the
// reciprocal of its weights' sum, which a large log-sum-exp is too coarse to make 1.

KERNEL(S *dq, T *dots, const S *dout, const S *out, const T *saved, const S *queries, const S *keys, const S *values, const u8 *masks) {
  TILES;
  SHARED T dscores[TILE][TILE + 1];
  const i64 band = quotient(group, p.tileCols), batch = quotient(band, p.tileRows);
  const i64 top = (band - batch * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  const T scale = D::from(p.scale);

  T sum[4][4] = {}, product[4] = {}, total[4] = {}, logSum[4];
  EACH(i) {
    const i64 row = top + row0 + i;
    for (i64 col = col0 / 4; col < p.out.cols; col += 16) {
      product[i] += entry<D>(out + results.a, p.out, row, col) * entry<D>(dout + results.b, p.dout, row, col);
    }
    FOLD_ROW(product[i], plus);
    logSum[i] = row < p.q.rows ? saved[p.savedAt + batch * p.q.rows + row] : T(0);
  }

  const i64 end = p.sight.causal != 0 ? lesser(p.k.rows, top + TILE) : p.k.rows;
  for (i64 key0 = 0; key0 < end; key0 += TILE) {
    T score[4][4] = {}, dweight[4][4] = {};
    PRODUCT(score, 0, p.q.cols,
            true, entry<D>(queries + in.a, p.q, top + r, k),
            true, entry<D>(keys + in.b, p.k, key0 + c, k));
    PRODUCT(dweight, 0, p.v.cols,
            true, entry<D>(dout + results.b, p.dout, top + r, k),
            true, entry<D>(values + in.c, p.v, key0 + c, k));
    EACH(i) EACH(j) {
      const bool seen = sees(p.sight, masks + in.d, top + row0 + i, key0 + col0 + j);
      const T weight = exp(below(seen ? score[i][j] * scale : D::least(), logSum[i]));
      total[i] += weight;
      dscores[row0 + i][col0 + j] = seen ? weight * (dweight[i][j] - product[i]) : T(0);
    }
    PRODUCT(sum, 0, lesser(TILE, end - key0),
            false, dscores[r][k],
            false, entry<D>(keys + in.b, p.k, key0 + k, side + c));
  }

  EACH(i) {
    const i64 row = top + row0 + i, at = 2 * (batch * p.q.rows + row);
    FOLD_ROW(total[i], plus);
    total[i] = total[i] == T(0) ? T(0) : T(1) / total[i];
    if (row < p.q.rows && side + col0 == 0) dots[at] = product[i], dots[at + 1] = total[i];
  }
  const i64 start = walk(p.grads, batch).a;
  EACH(i) EACH(j) {
    const i64 row = top + row0 + i, col = side + col0 + j;
    if (inside(p.dq, row, col)) dq[start + cell(p.dq, row, col)] = D::store(sum[i][j] * total[i] * scale);
  }
}
