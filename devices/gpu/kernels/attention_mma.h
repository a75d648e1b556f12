// The kernel of attention.h, for tensor cores.

KERNEL(S *out, T *saved, T *partials, const S *queries, const S *keys, const S *values, const u8 *masks) {
  WARPS(true);
  const Offsets in = walk(p.inputs, batch);
  const i64 part = sheet - batch * p.parts.size;
  const int begin = int(part * p.span);
  const int end = int(lesser(begin + p.span, keysSeen(p.sight, groupTop + THREADS / 2)));
  HOLD(query, queries + in.a, p.q);

  Block sum[ACROSS] = {};
  T greatest[2] = {-largest(), -largest()}, total[2] = {};
  for (int key0 = begin - STEP, stage = 1; key0 < end; key0 += STEP, stage ^= 1) {
    awaitCopies();
    barrier();
    if (key0 + STEP < end) {
      FETCH(tiles[stage ^ 1][0], keys + in.b, p.k, key0 + STEP);
      FETCH(tiles[stage ^ 1][1], values + in.c, p.v, key0 + STEP);
    }
    if (key0 < begin || top >= p.q.rows) continue;

    ROLLED for (int first = 0; first < STEP && key0 + first < end; first += 32) {
      if (key0 + first >= top + 16 + p.sight.ahead) break;
      Block score[2] = {};
      UP_TO(2, b) DOTS(score[b], query, tiles[stage][0], first + 16 * b);
      T high[2] = {greatest[0], greatest[1]}, fade[2];
      UP_TO(2, b) {
        SCALE(score[b], top, key0 + first + 16 * b, false);
        UP_TO(8, e) high[e / 2 % 2] = fmax(high[e / 2 % 2], score[b].at[e]);
      }
      UP_TO(2, i) {
        JOIN_ROW(high[i], fmax);
        fade[i] = quickExp(greatest[i] - high[i]);
        greatest[i] = high[i], total[i] *= fade[i];
      }
      UP_TO(ACROSS, k) UP_TO(8, e) sum[k].at[e] *= fade[e / 2 % 2];
      UP_TO(2, b) {
        UP_TO(8, e) total[e / 2 % 2] += score[b].at[e] = quickExp(score[b].at[e] - high[e / 2 % 2]);
        MIX(sum, score[b], tiles[stage][1], first + 16 * b);
      }
    }
  }

  T share[2];
  UP_TO(2, i) {
    JOIN_ROW(total[i], plus);
    share[i] = total[i] == T(0) ? T(0) : T(1) / total[i];
    const int row = top + ROW(2 * i);
    const i64 at = batch * p.q.rows + row, own = (at * p.parts.size + part) * (p.v.cols + 2);
    const T high = greatest[i] == largest() ? infinity() : greatest[i];
    if (row >= p.q.rows) continue;
    if (p.parts.size == 1) {
      if (lane % 4 == 0) saved[p.savedAt + at] = high + log(total[i]);
      continue;
    }
    if (lane % 4 == 0) partials[own] = high, partials[own + 1] = total[i];
    UP_TO(ACROSS, k) UP_TO(8, e) {
      if (e / 2 % 2 == i && 16 * k + COL(e) < p.v.cols) partials[own + 2 + 16 * k + COL(e)] = sum[k].at[e];
    }
  }
  if (p.parts.size > 1) return;
  // A query that sees no key gives zeros, even if a value is not finite.
  UP_TO(ACROSS, k) UP_TO(8, e) if (total[e / 2 % 2] == T(0)) sum[k].at[e] = 0;
  DEVICE S *result = out + walk(p.outputs, batch).a;
  STORE(result, p.out, sum, share[e / 2 % 2]);
}
