// The gradients of attention's keys and values. A group takes a tile of keys through
// the queries, so its tiles of scores are transposed.

KERNEL(S *dk, S *dv, const T *notes, const S *dout, const S *queries, const S *keys, const S *values, const u8 *masks) {
  BAND;
  const bool idle = false; // there is no register to spare
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  T keySum[2][4][4] = {}, valueSum[2][4][4] = {};
  for (int query0 = firstSeeing(p.sight, top); query0 < p.q.rows; query0 += TILE) {
    const DEVICE T *own = notes + 4 * (batch * p.q.rows + query0 + col0);
    T score[4][4] = {};
    SCORES(score, keys + in.b, p.k, top, queries + in.a, p.q, query0);
    const u32 seen = seenBlock(p.sight, masks + in.d, query0 + col0, top + row0);
    EACH(j) {
      const bool any = (seen >> 4 * j & 15) != 0;
      const T logSum = any ? own[4 * j] : T(0), share = any ? own[4 * j + 2] : T(0);
      EACH(i) factors[row0 + i][col0 + j] = (seen >> (4 * j + i) & 1) != 0 ? exp(below(scaled(score[i][j], p), logSum)) * share : T(0);
    }
    APPLY(valueSum, dout + results.b, p.dout, query0);

    EACH(i) EACH(j) score[i][j] = 0;
    SCORES(score, values + in.c, p.v, top, dout + results.b, p.dout, query0);
    EACH(j) {
      const T product = (seen >> 4 * j & 15) != 0 ? own[4 * j + 1] : T(0);
      EACH(i) factors[row0 + i][col0 + j] *= (seen >> (4 * j + i) & 1) != 0 ? score[i][j] - product : T(0);
    }
    APPLY(keySum, queries + in.a, p.q, query0);
  }

  const Offsets to = walk(p.grads, batch);
  EACH_SIDE(s) EACH(i) EACH(j) {
    const int row = top + row0 + i, col = side + s * TILE + col0 + j;
    if (inside(p.dk, row, col)) dk[to.b + cell(p.dk, row, col)] = D::store(keySum[s][i][j] * D::from(p.scale));
    if (inside(p.dv, row, col)) dv[to.c + cell(p.dv, row, col)] = D::store(valueSum[s][i][j]);
  }
}
