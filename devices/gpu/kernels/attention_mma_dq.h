// The kernel of attention_dq.h, for tensor cores.

KERNEL(S *dq, T *notes, const S *dout, const S *out, const T *saved, const S *queries, const S *keys, const S *values, const u8 *masks) {
  WARPS(true);
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  const int end = keysSeen(p.sight, groupTop + THREADS / 2);
  HOLD(query, queries + in.a, p.q);
  HOLD(given, dout + results.b, p.dout);
  HOLD(result, out + results.a, p.out);
  T product[2] = {}, total[2] = {}, logSum[2];
  UP_TO(ACROSS, k) EACH(i) UP_TO(2, h) product[i % 2] += D::load(S(given[k][i] >> 16 * h)) * D::load(S(result[k][i] >> 16 * h));
  UP_TO(2, i) {
    const int row = top + ROW(2 * i);
    JOIN_ROW(product[i], plus);
    logSum[i] = row < p.q.rows ? finite(saved[p.savedAt + batch * p.q.rows + row]) : T(0);
  }

  Block sum[ACROSS] = {};
  for (int key0 = -STEP, stage = 1; key0 < end; key0 += STEP, stage ^= 1) {
    awaitCopies();
    barrier();
    if (key0 + STEP < end) {
      FETCH(tiles[stage ^ 1][0], keys + in.b, p.k, key0 + STEP);
      FETCH(tiles[stage ^ 1][1], values + in.c, p.v, key0 + STEP);
    }
    if (key0 < 0 || top >= p.q.rows) continue;

    ROLLED for (int first = 0; first < STEP && key0 + first < end; first += 32) {
      if (key0 + first >= top + 16 + p.sight.ahead) break;
      Block score[2] = {}, dweight[2] = {};
      UP_TO(2, b) DOTS(score[b], query, tiles[stage][0], first + 16 * b);
      UP_TO(2, b) DOTS(dweight[b], given, tiles[stage][1], first + 16 * b);
      UP_TO(2, b) {
        SCALE(score[b], top, key0 + first + 16 * b, false);
        UP_TO(8, e) {
          const T weight = quickExp(score[b].at[e] - logSum[e / 2 % 2]);
          total[e / 2 % 2] += weight;
          score[b].at[e] = weight * (dweight[b].at[e] - product[e / 2 % 2]);
        }
        MIX(sum, score[b], tiles[stage][0], first + 16 * b);
      }
    }
  }

  T share[2];
  UP_TO(2, i) {
    JOIN_ROW(total[i], plus);
    share[i] = total[i] == T(0) ? T(0) : T(1) / total[i];
    const int row = top + ROW(2 * i);
    const i64 at = 4 * (batch * p.q.rows + row);
    if (row < p.q.rows && lane % 4 == 0) notes[at] = logSum[i], notes[at + 1] = product[i], notes[at + 2] = share[i];
  }
  DEVICE S *gradient = dq + walk(p.grads, batch).a;
  STORE(gradient, p.dq, sum, share[e / 2 % 2] * scale);
}
