// Attention that never stores the scores (Dao et al., 2022). A group takes a tile
// of queries through its part of the keys, and rescales its sums whenever a row's
// greatest score rises. Several parts go to partials, for attention_join.

KERNEL(S *out, T *saved, T *partials, const S *queries, const S *keys, const S *values, const u8 *masks) {
  BAND;
  const bool idle = top + row0 >= p.q.rows; // as most are, in decoding
  const Offsets in = walk(p.inputs, batch);
  const i64 part = sheet - batch * p.parts.size;
  const int end = int(lesser((part + 1) * p.span, keysSeen(p.sight, top + TILE)));

  T sum[2][4][4] = {}, greatest[4], total[4] = {};
  EACH(i) greatest[i] = D::least();
  for (int key0 = int(part * p.span); key0 < end; key0 += TILE) {
    T score[4][4] = {};
    SCORES(score, queries + in.a, p.q, top, keys + in.b, p.k, key0);
    const u32 seen = seenBlock(p.sight, masks + in.d, top + row0, key0 + col0);
    EACH(i) {
      T high = greatest[i], added = 0;
      EACH(j) {
        score[i][j] = (seen >> (4 * i + j) & 1) != 0 ? scaled(score[i][j], p) : D::least();
        high = fmax(high, score[i][j]);
      }
      FOLD_ROW(high, fmax);
      const T fade = exp(below(greatest[i], high));
      EACH(j) {
        const T weight = exp(below(score[i][j], high));
        factors[row0 + i][col0 + j] = weight;
        added += weight;
        EACH_SIDE(s) sum[s][i][j] *= fade;
      }
      FOLD_ROW(added, plus);
      total[i] = total[i] * fade + added;
      greatest[i] = high;
    }
    APPLY(sum, values + in.c, p.v, key0);
  }

  const i64 start = walk(p.outputs, batch).a;
  EACH(i) {
    const int row = top + row0 + i;
    if (row >= p.q.rows) continue;
    const i64 query = batch * p.q.rows + row, own = (query * p.parts.size + part) * (p.v.cols + 2);
    const bool whole = p.parts.size == 1;
    if (side + col0 == 0 && whole) saved[p.savedAt + query] = greatest[i] + log(total[i]);
    if (side + col0 == 0 && !whole) partials[own] = greatest[i], partials[own + 1] = total[i];
    const T share = total[i] == T(0) ? T(0) : T(1) / total[i];
    EACH_SIDE(s) EACH(j) {
      const int col = side + s * TILE + col0 + j;
      if (col < p.v.cols && whole) out[start + cell(p.out, row, col)] = D::store(total[i] == T(0) ? T(0) : sum[s][i][j] * share);
      if (col < p.v.cols && !whole) partials[own + 2 + col] = sum[s][i][j];
    }
  }
}
