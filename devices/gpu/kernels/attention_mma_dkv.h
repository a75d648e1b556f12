// The kernel of attention_dkv.h, for tensor cores. The rows of its Blocks are keys.

// BLOCKS is how many Blocks of scores there are registers for, beside the sums.
enum { BLOCKS = WIDTH > 64 ? 1 : 2 };

KERNEL(S *dk, S *dv, const T *notes, const S *dout, const S *queries, const S *keys, const S *values, const u8 *masks) {
  WARPS(false);
  SHARED T noted[2][STEP][4];
  const Offsets in = walk(p.inputs, batch), results = walk(p.outputs, batch);
  const int begin = firstSeeing(p.sight, groupTop);
  HOLD(key, keys + in.b, p.k);
  HOLD(value, values + in.c, p.v);

  Block keySum[ACROSS] = {}, valueSum[ACROSS] = {};
  for (int query0 = begin - STEP, stage = 1; query0 < p.q.rows; query0 += STEP, stage ^= 1) {
    awaitCopies();
    barrier();
    if (query0 + STEP < p.q.rows) {
      FETCH(tiles[stage ^ 1][0], queries + in.a, p.q, query0 + STEP);
      FETCH(tiles[stage ^ 1][1], dout + results.b, p.dout, query0 + STEP);
      const int row = query0 + STEP + tid;
      if (tid < STEP) startCopy(&noted[stage ^ 1][tid][0], notes + 4 * (batch * p.q.rows + (row < p.q.rows ? row : 0)), row < p.q.rows);
    }
    // The first round only fetches. If its queries exist, they see none of these keys.
    if (top >= p.k.rows || query0 < 0) continue;

    ROLLED for (int first = 0; first < STEP && query0 + first < p.q.rows; first += 16 * BLOCKS) {
      if (query0 + first + 16 * BLOCKS + p.sight.ahead <= top) continue;
      Block score[BLOCKS] = {}, dweight[BLOCKS] = {};
      UP_TO(BLOCKS, b) DOTS(score[b], key, tiles[stage][0], first + 16 * b);
      UP_TO(BLOCKS, b) DOTS(dweight[b], value, tiles[stage][1], first + 16 * b);
      UP_TO(BLOCKS, b) {
        SCALE(score[b], query0 + first + 16 * b, top, true);
        UP_TO(8, e) {
          const int own = first + 16 * b + COL(e);
          score[b].at[e] = quickExp(score[b].at[e] - noted[stage][own][0]) * noted[stage][own][2];
          dweight[b].at[e] = score[b].at[e] * (dweight[b].at[e] - noted[stage][own][1]);
        }
        MIX(valueSum, score[b], tiles[stage][1], first + 16 * b);
        MIX(keySum, dweight[b], tiles[stage][0], first + 16 * b);
      }
    }
  }

  const Offsets to = walk(p.grads, batch);
  STORE(dk + to.b, p.dk, keySum, scale);
  STORE(dv + to.c, p.dv, valueSum, T(1));
}
