// What the plain kernels of attention share. It follows their Args. A group makes TILE rows of a
// result, and two tiles of its columns, so only heads wider than that compute a score twice.

#define EACH_SIDE(s) UNROLL for (int s = 0; s < 2; s++)

// BAND gives a group its batch, its part of the keys, and the top and side of its result.
#define BAND                                                                                  \
  TILES;                                                                                      \
  SHARED T factors[TILE][TILE + 4];                                                           \
  const i64 band = quotient(group, p.tileCols), sheet = quotient(band, p.tileRows);           \
  const i64 batch = quotient(sheet, p.parts);                                                 \
  const int top = int(band - sheet * p.tileRows.size) * TILE;                                 \
  const int side = int(group - band * p.tileCols.size) * 2 * TILE

// Both of these macros read idle, which says that a thread only helps to load.

// SCORES adds to sum the products of TILE rows of one plane with those of another. Its barriers
// also keep a use of factors apart from the next store to it.
#define SCORES(sum, left, leftPlane, leftTop, right, rightPlane, rightTop)                    \
  for (int slab = 0; slab < leftPlane.cols; slab += SLAB) {                                   \
    barrier();                                                                                \
    EACH(turn) {                                                                              \
      const int r = tid / SLAB + turn * (THREADS / SLAB), depth = tid % SLAB;                 \
      lefts[depth][r] = entry<D>(left, leftPlane, leftTop + r, slab + depth);                 \
      rights[depth][r] = entry<D>(right, rightPlane, rightTop + r, slab + depth);             \
    }                                                                                         \
    barrier();                                                                                \
    if (idle) continue;                                                                       \
    UNROLL for (int depth = 0; depth < SLAB; depth++) {                                       \
      EACH(i) EACH(j) sum[i][j] += lefts[depth][row0 + i] * rights[depth][col0 + j];          \
    }                                                                                         \
  }

// APPLY adds to both sides of sum the product of factors with TILE rows of a plane.
#define APPLY(sum, right, plane, first)                                                       \
  for (int slab = 0; slab < TILE && first + slab < plane.rows; slab += SLAB) {                \
    const bool wide = side + TILE < plane.cols;                                               \
    barrier();                                                                                \
    EACH(turn) {                                                                              \
      const int depth = tid / TILE + turn * (THREADS / TILE), c = tid % TILE;                 \
      lefts[depth][c] = entry<D>(right, plane, first + slab + depth, side + c);               \
      if (wide) rights[depth][c] = entry<D>(right, plane, first + slab + depth, side + TILE + c); \
    }                                                                                         \
    barrier();                                                                                \
    if (idle) continue;                                                                       \
    ROLLED for (int four = 0; four < SLAB; four += 4) {                                       \
      EACH(k) EACH(i) EACH(j) sum[0][i][j] += factors[row0 + i][slab + four + k] * lefts[four + k][col0 + j]; \
      if (!wide) continue;                                                                    \
      EACH(k) EACH(i) EACH(j) sum[1][i][j] += factors[row0 + i][slab + four + k] * rights[four + k][col0 + j]; \
    }                                                                                         \
  }

// scaled turns a product into a score. No compiler can know that p.one is 1, so none can fuse the
// scale with the subtraction that follows, and make a large score differ from itself.
FN T scaled(T product, PARAM Args &p) { return product * D::from(p.scale) * D::from(p.one); }

// seenBlock returns, as bit 4i + j, whether query + i sees key + j.
FN u32 seenBlock(PARAM Sight &s, const DEVICE u8 *mask, int query, int key) {
  if (s.masked == 0 && sees(s, mask, query, key + 3) && query + 3 < s.pairs.rows) return 0xffff;
  u32 seen = 0;
  ROLLED for (int i = 0; i < 4; i++) EACH(j) seen |= u32(sees(s, mask, query + i, key + j)) << (4 * i + j);
  return seen;
}
