// The gradients of attention's keys and values. A group takes a tile of keys through
// the queries, so its tiles of scores are transposed.

KERNEL(S *dk, S *dv, const T *dots, const S *dout, const T *saved, const S *queries, const S *keys, const S *values, const u8 *masks) {
  TILES;
  SHARED T factors[TILE][TILE + 1];
  const i64 band = quotient(group, p.tileCols), batch = quotient(band, p.tileRows);
  const i64 top = (band - batch * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  const T scale = D::from(p.scale);

  T keySum[4][4] = {}, valueSum[4][4] = {};
  for (i64 query0 = p.sight.causal != 0 ? top : 0; query0 < p.q.rows; query0 += TILE) {
    const i64 count = lesser(TILE, p.q.rows - query0);
    T score[4][4] = {}, dscore[4][4] = {};
    PRODUCT(score, 0, p.q.cols,
            true, entry<D>(keys + in.b, p.k, top + r, k),
            true, entry<D>(queries + in.a, p.q, query0 + c, k));
    PRODUCT(dscore, 0, p.v.cols,
            true, entry<D>(values + in.c, p.v, top + r, k),
            true, entry<D>(dout + results.b, p.dout, query0 + c, k));
    EACH(i) EACH(j) {
      const i64 query = query0 + col0 + j, at = batch * p.q.rows + query;
      const bool seen = sees(p.sight, masks + in.d, query, top + row0 + i);
      const T weight = seen ? exp(below(score[i][j] * scale, saved[p.savedAt + at])) * dots[2 * at + 1] : T(0);
      factors[row0 + i][col0 + j] = weight;
      dscore[i][j] = seen ? weight * (dscore[i][j] - dots[2 * at]) : T(0);
    }
    PRODUCT(valueSum, 0, count,
            false, factors[r][k],
            false, entry<D>(dout + results.b, p.dout, query0 + k, side + c));
    EACH(i) EACH(j) factors[row0 + i][col0 + j] = dscore[i][j];
    PRODUCT(keySum, 0, count,
            false, factors[r][k],
            false, entry<D>(queries + in.a, p.q, query0 + k, side + c));
  }

  const Offsets to = walk(p.grads, batch);
  EACH(i) EACH(j) {
    const i64 row = top + row0 + i, col = side + col0 + j;
    if (inside(p.dk, row, col)) dk[to.b + cell(p.dk, row, col)] = D::store(keySum[i][j] * scale);
    if (inside(p.dv, row, col)) dv[to.c + cell(p.dv, row, col)] = D::store(valueSum[i][j]);
  }
}
