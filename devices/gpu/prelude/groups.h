// Work that the threads of a group share. All threads of the group must reach
// these macros together. They are macros because Metal has no lambdas.

template <typename T> FN T plus(T a, T b) { return a + b; }

// TEAM gives each row of p.rows a team of p.lanes threads: a power of two up to
// 32, or the whole group. Teams past the last row get a width of 0.
#define TEAM                                                                   \
  SHARED T warps[THREADS / 32];                                                \
  const int lanes = int(p.lanes), lane = tid & (lanes - 1);                    \
  const i64 row = group * (THREADS / lanes) + tid / lanes;                     \
  const bool live = row < p.rows.count;                                        \
  const i64 width = live ? p.width : 0;                                        \
  const Offsets at = walk(p.rows, live ? row : 0)

// FOLD leaves the join of a team's values in each of its threads.
#define FOLD(value, join)                                                      \
  do {                                                                         \
    for (int mask = 1; mask < lanes && mask < 32; mask *= 2)                   \
      value = join(value, exchange(value, mask));                              \
    if (lanes == THREADS) {                                                    \
      barrier();                                                               \
      if (tid % 32 == 0) warps[tid / 32] = value;                              \
      barrier();                                                               \
      value = warps[0];                                                        \
      for (int warp = 1; warp < THREADS / 32; warp++)                          \
        value = join(value, warps[warp]);                                      \
    }                                                                          \
  } while (0)

// below is how far x lies under the top of its row. Infinite tops tie, and a row of -Inf
// stays so.
template <typename T> FN T below(T x, T top) { return x == top && top > T(0) ? T(0) : x == -infinity() ? x : x - top; }

// SOFTMAX_SUMS finds a team's top, and its sum of exp(below(element, top)), where element
// is an expression in i. A row of -Inf gets the sum 1, so that its softmax is zeros.
#define SOFTMAX_SUMS(element)                                                  \
  T top = D::least(), sum = 0;                                                 \
  for (i64 i = lane; i < width; i += lanes) top = fmax(top, element);          \
  FOLD(top, fmax);                                                             \
  for (i64 i = lane; i < width; i += lanes) sum += exp(below(element, top));   \
  FOLD(sum, plus);                                                             \
  if (sum == T(0)) sum = 1

// TILES shares a square of TILE rows and columns among the group. Each thread
// holds the 4 by 4 block at row0, col0, and 16 neighbours hold the same rows.
#define TILES                                                                  \
  SHARED T lefts[SLAB][TILE + 4];                                              \
  SHARED T rights[SLAB][TILE + 4];                                             \
  const int row0 = tid / 16 * 4, col0 = tid % 16 * 4

#define EACH(i) UNROLL for (int i = 0; i < 4; i++)

// FOLD_ROW joins a value over the threads that hold one row of a tile.
#define FOLD_ROW(value, join)                                                  \
  UNROLL for (int mask = 1; mask < 16; mask *= 2) value = join(value, exchange(value, mask))

// PRODUCT adds to the blocks in sum the product of two matrices, for k from begin
// to end. Left is an expression in k and the tile's row r, and right one in k and
// its column c. Each flag says that its matrix is cheapest to read along k.
#define PRODUCT(sum, begin, end, leftAlongK, left, rightAlongK, right)         \
  for (i64 slab = (begin); slab < (end); slab += SLAB) {                       \
    barrier();                                                                 \
    EACH(turn) {                                                               \
      const int e = tid + turn * THREADS;                                      \
      const int r = (leftAlongK) ? e / SLAB : e % TILE;                        \
      const int depth = (leftAlongK) ? e % SLAB : e / TILE;                    \
      const i64 k = slab + depth;                                              \
      lefts[depth][r] = k < (end) ? T(left) : T(0);                            \
    }                                                                          \
    EACH(turn) {                                                               \
      const int e = tid + turn * THREADS;                                      \
      const int c = (rightAlongK) ? e / SLAB : e % TILE;                       \
      const int depth = (rightAlongK) ? e % SLAB : e / TILE;                   \
      const i64 k = slab + depth;                                              \
      rights[depth][c] = k < (end) ? T(right) : T(0);                          \
    }                                                                          \
    barrier();                                                                 \
    UNROLL for (int depth = 0; depth < SLAB; depth++) {                        \
      EACH(i) EACH(j) {                                                        \
        const U term = U(lefts[depth][row0 + i]) * U(rights[depth][col0 + j]); \
        sum[i][j] = T(U(sum[i][j]) + term);                                    \
      }                                                                        \
    }                                                                          \
  }

// sees reports whether a query of an attention may look at a key.
FN bool sees(PARAM Sight &s, const DEVICE u8 *mask, int query, int key) {
  if (query >= int(s.pairs.rows) || key >= int(s.pairs.cols) || key > query + s.ahead) return false;
  return s.masked == 0 || mask[cell(s.pairs, query, key)] != 0;
}

// keysSeen returns how many keys the queries before end may look at, and firstSeeing the first
// query that may look at a key.
FN int keysSeen(PARAM Sight &s, int end) { return int(lesser(s.pairs.cols, end + s.ahead)); }
FN int firstSeeing(PARAM Sight &s, int key) { return key > s.ahead ? key - s.ahead : 0; }
