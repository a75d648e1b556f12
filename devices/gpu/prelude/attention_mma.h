// What the kernels of attention for tensor cores share (after Dao, 2023). It follows their Args.
//
// Each warp keeps 16 rows of one operand in registers, and their sums. The other operands pass
// through shared memory, STEP rows at a time, and the next are copied while these are used.
// Heads are padded with zeros to WIDTH. A Block is 16 by 16, laid out as multiplyAdd's sums.

// A row's padding spreads a square over all the banks of shared memory.
enum { STEP = 4096 / WIDTH, PITCH = WIDTH + 8, ACROSS = WIDTH / 16 };

struct Block {
  T at[8];
};

#define UP_TO(n, i) UNROLL for (int i = 0; i < n; i++)

// ROW and COL place element e of a thread's Block.
#define ROW(e) (lane / 4 + (e) / 2 % 2 * 8)
#define COL(e) (lane % 4 * 2 + (e) % 2 + (e) / 4 * 8)

// WARPS gives a group its batch and its part of the keys, and each warp its top row. In causal
// order some bands have far more work, and those start first.
#define WARPS(lastFirst)                                                                       \
  SHARED u16 tiles[2][2][STEP * PITCH];                                                        \
  const i64 sheet = quotient(group, p.tileRows), batch = quotient(sheet, p.parts);             \
  const int band = int(lastFirst ? (sheet + 1) * p.tileRows.size - 1 - group : group - sheet * p.tileRows.size); \
  const int lane = tid & 31, groupTop = band * (THREADS / 2), top = groupTop + (tid >> 5) * 16;\
  const T scale = D::from(p.scale)

// FETCH starts to copy STEP rows of a plane to a tile.
#define FETCH(tile, x, plane, first)                                                           \
  ROLLED for (int run = tid; run < 2 * THREADS; run += THREADS) {                              \
    const int r = u32(run) / (WIDTH / 8), c = u32(run) % (WIDTH / 8) * 8;                      \
    const bool wanted = inside(plane, first + r, c);                                           \
    startCopy(&tile[r * PITCH + c], x + (wanted ? (first + r) * plane.rowStride + c : 0), wanted); \
  }

// HOLD reads a warp's 16 rows of a plane, as the left operands of multiplyAdd.
#define HOLD(held, x, plane)                                                                   \
  u32 held[ACROSS][4];                                                                         \
  UP_TO(ACROSS, k) EACH(i) held[k][i] = pairAt(x, plane, top + ROW(2 * i), 16 * k + COL(2 * i))

// DOTS adds to a Block the products of the held rows with 16 rows of a tile.
#define DOTS(block, held, tile, first)                                                         \
  UP_TO(ACROSS, k) {                                                                           \
    u32 right[4];                                                                              \
    loadSquares(false, right, &tile[(first + lane % 8 + lane / 16 * 8) * PITCH + 16 * k + lane / 8 % 2 * 8]); \
    UP_TO(2, h) multiplyAdd(DTYPE == int(TYPE_bfloat16), block.at + 4 * h, held[k], right + 2 * h); \
  }

// MIX adds to the Blocks of sum the product of one, rounded to D, with 16 rows of a tile.
#define MIX(sum, block, tile, first)                                                           \
  do {                                                                                         \
    u32 left[4], right[4];                                                                     \
    EACH(i) left[i] = pairOf(block.at[2 * i], block.at[2 * i + 1]);                            \
    UP_TO(ACROSS, k) {                                                                         \
      loadSquares(true, right, &tile[(first + lane % 16) * PITCH + 16 * k + lane / 16 * 8]);   \
      UP_TO(2, h) multiplyAdd(DTYPE == int(TYPE_bfloat16), sum[k].at + 4 * h, left, right + 2 * h); \
    }                                                                                          \
  } while (0)

// JOIN_ROW joins a value over the four threads that hold a row.
#define JOIN_ROW(value, join) UP_TO(2, bit) value = join(value, exchangeInWarp(value, 1 << bit))

// STORE writes a warp's rows of sum, each element e of a Block times factor.
#define STORE(x, plane, sum, factor)                                                           \
  UP_TO(ACROSS, k) UNROLL for (int e = 0; e < 8; e += 2) {                                     \
    const int row = top + ROW(e), col = 16 * k + COL(e);                                       \
    if (!inside(plane, row, col)) continue;                                                    \
    *reinterpret_cast<DEVICE u32 *>(x + row * plane.rowStride + col) = pairOf(sum[k].at[e] * (factor), sum[k].at[e + 1] * (factor)); \
  }

FN u32 pairAt(const DEVICE S *x, PARAM Plane &m, int row, int col) {
  return inside(m, row, col) ? *reinterpret_cast<const DEVICE u32 *>(x + row * m.rowStride + col) : 0;
}

// Scores and log-sum-exps are held within the finite numbers, but for the -Inf of a hidden score.
// Then infinite scores tie, and no weight needs a special case.
FN T largest() { return floatOf(0x7f7fffffu); }
FN T finite(T logSum) { return -atMost(-atMost(logSum, largest()), largest()); }

// clear reports whether 16 queries see all of 16 keys, as far as it is known with no look at a mask.
FN bool clear(PARAM Sight &s, int query, int key) {
  return s.masked == 0 && key + 16 <= int(s.pairs.cols) && key + 15 <= query + s.ahead;
}

// hidden sets bit e for each element e of a Block whose query does not see its key.
FN u32 hidden(PARAM Sight &s, const DEVICE u8 *mask, int lane, int query, int key, bool transposed) {
  u32 bits = 0;
  // Unrolled whole, the places in the mask would take registers from the sums.
  ROLLED for (int side = 0; side < 2; side++) EACH(k) {
    const int row = ROW(k), col = COL(k) + 8 * side;
    bits |= u32(!sees(s, mask, query + (transposed ? col : row), key + (transposed ? row : col))) << (4 * side + k);
  }
  return bits;
}

// SCALE turns a Block of products into scores.
#define SCALE(block, query, key, transposed)                                                   \
  do {                                                                                         \
    UP_TO(8, e) block.at[e] = atMost(block.at[e] * scale, largest());                          \
    if (clear(p.sight, query, key) && !(transposed && query + 16 > p.q.rows)) break;           \
    const u32 bits = hidden(p.sight, masks + in.d, lane, query, key, transposed);              \
    UP_TO(8, e) if ((bits >> e & 1) != 0) block.at[e] = D::least();                            \
  } while (0)
