// What the kernels of products and convolutions share. It precedes each one's own file.

// A place is an element's position in its buffer, or NOWHERE for a zero of the padding. That is
// read from the buffer's start and dropped, so that no branch keeps one load waiting for another.
enum { NOWHERE = -1 };

FN i64 placeIf(bool there, i64 place) { return there ? place : i64(NOWHERE); }

FN T valueAt(const DEVICE S *x, i64 place) {
  const T value = D::load(x[place < 0 ? 0 : place]);
  return place < 0 ? T(0) : value;
}

// spot is cell in 32-bit arithmetic, for an image whose elements lie within 2^31 of its start.
FN i64 spot(PARAM Image &m, i64 outer, i64 channel, Point at) {
  return m.start + i32(u32(outer) * u32(m.strides[0]) + u32(channel) * u32(m.strides[1]) +
                       u32(at.z) * u32(m.strides[2]) + u32(at.y) * u32(m.strides[3]) + u32(at.x) * u32(m.strides[4]));
}

// EACH_TAP runs a statement for each tap of a window, whose n counts them in row-major order.
#define EACH_TAP(tap, w)                                                       \
  Point tap = {0, 0, 0, 0};                                                    \
  ROLLED for (tap.z = 0; tap.z < int(w.taps.z.size); tap.z++)                  \
    ROLLED for (tap.y = 0; tap.y < int(w.taps.y.size); tap.y++)                \
      for (tap.x = 0; tap.x < int(w.taps.x.size); tap.x++, tap.n++)

// Each thread brings four elements of a slab. Neighbours take those that are next in memory.
FN int lineOf(int tid, int turn, bool alongK) { return alongK ? tid / SLAB + turn * (THREADS / SLAB) : tid % TILE; }
FN int depthOf(int tid, int turn, bool alongK) { return alongK ? tid % SLAB : tid / TILE + turn * (THREADS / TILE); }

#define REQUEST(raw, there, alongK, buffer, line, place, end)                  \
  EACH(turn) {                                                                 \
    const int line = lineOf(tid, turn, alongK);                                \
    const i64 k = slab + SLAB + depthOf(tid, turn, alongK), from = (place);    \
    there[turn] = (k < (end)) & (from >= 0);                                   \
    raw[turn] = buffer[there[turn] ? from : 0];                                \
  }

#define DELIVER(shared, raw, there, alongK)                                    \
  EACH(turn) shared[depthOf(tid, turn, alongK)][lineOf(tid, turn, alongK)] = there[turn] ? T(D::load(raw[turn])) : T(0)

// MULTIPLY adds to the blocks in sum the product of two matrices, for k from begin to end. The
// left place is an expression in k and the tile's row r, and the right one in k and its column c.
// Each flag says that its matrix is cheapest to read along k. The next slab's eight loads are
// under way while the present slab is multiplied.
#define MULTIPLY(sum, begin, end, leftAlongK, left, leftPlace, rightAlongK, right, rightPlace) \
  for (i64 slab = (begin) - SLAB;; slab += SLAB) {                             \
    const bool more = slab + SLAB < (end);                                     \
    S leftRaw[4] = {}, rightRaw[4] = {};                                       \
    bool leftThere[4] = {}, rightThere[4] = {};                                \
    if (more) {                                                                \
      REQUEST(leftRaw, leftThere, leftAlongK, left, r, leftPlace, end)         \
      REQUEST(rightRaw, rightThere, rightAlongK, right, c, rightPlace, end)    \
    }                                                                          \
    if (slab >= (begin)) {                                                     \
      UNROLL for (int depth = 0; depth < SLAB; depth++) {                      \
        EACH(i) EACH(j) sum[i][j] = T(U(sum[i][j]) + U(lefts[depth][row0 + i]) * U(rights[depth][col0 + j])); \
      }                                                                        \
    }                                                                          \
    if (!more) break;                                                          \
    barrier();                                                                 \
    DELIVER(lefts, leftRaw, leftThere, leftAlongK);                            \
    DELIVER(rights, rightRaw, rightThere, rightAlongK);                        \
    barrier();                                                                 \
  }
