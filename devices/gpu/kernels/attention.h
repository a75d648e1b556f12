// Attention that never stores the scores (Dao et al., 2022). A group takes a tile
// of queries and of output columns through the keys, and rescales its sums whenever
// a row's greatest score rises.

KERNEL(S *out, T *saved, const S *queries, const S *keys, const S *values, const u8 *masks) {
  TILES;
  SHARED T weights[TILE][TILE + 1];
  const i64 band = quotient(group, p.tileCols), batch = quotient(band, p.tileRows);
  const i64 top = (band - batch * p.tileRows.size) * TILE, side = (group - band * p.tileCols.size) * TILE;
  const Offsets in = walk(p.inputs, batch);
  const T scale = D::from(p.scale);

  T sum[4][4] = {}, greatest[4], total[4] = {};
  EACH(i) greatest[i] = D::least();
  const i64 end = p.sight.causal != 0 ? lesser(p.k.rows, top + TILE) : p.k.rows;
  for (i64 key0 = 0; key0 < end; key0 += TILE) {
    T score[4][4] = {};
    PRODUCT(score, 0, p.q.cols,
            true, entry<D>(queries + in.a, p.q, top + r, k),
            true, entry<D>(keys + in.b, p.k, key0 + c, k));
    EACH(i) {
      T high = greatest[i], added = 0;
      EACH(j) {
        score[i][j] = sees(p.sight, masks + in.d, top + row0 + i, key0 + col0 + j) ? score[i][j] * scale : D::least();
        high = fmax(high, score[i][j]);
      }
      FOLD_ROW(high, fmax);
      const T fade = exp(below(greatest[i], high));
      EACH(j) {
        const T weight = exp(below(score[i][j], high));
        weights[row0 + i][col0 + j] = weight;
        added += weight;
        sum[i][j] *= fade;
      }
      FOLD_ROW(added, plus);
      total[i] = total[i] * fade + added;
      greatest[i] = high;
    }
    PRODUCT(sum, 0, lesser(TILE, end - key0),
            false, weights[r][k],
            false, entry<D>(values + in.c, p.v, key0 + k, side + c));
  }

  const i64 start = walk(p.outputs, batch).a;
  EACH(i) {
    const i64 row = top + row0 + i;
    if (row < p.q.rows && side + col0 == 0) saved[p.savedAt + batch * p.q.rows + row] = greatest[i] + log(total[i]);
    EACH(j) {
      const i64 col = side + col0 + j;
      if (inside(p.out, row, col)) out[start + cell(p.out, row, col)] = D::store(total[i] == T(0) ? T(0) : sum[i][j] / total[i]);
    }
  }
}
