// A reduction that computes in D. Each output has p.lanes threads in each of
// p.parts groups. With several parts the results go to partials, and a second
// launch, which is p.carried, folds those. A thread takes p.run elements at a time, however
// it reads them, so the order of a sum does not depend on where its memory is aligned.

// beats reports whether a, at place i, is a better ArgMax or ArgMin than b, at
// place j. A negative place stands for no element.
FN bool beats(int op, T a, i64 i, T b, i64 j) {
  if (i < 0 || j < 0) return j < 0;
  if (a != a || b != b) return b == b || (a != a && i < j);
  if (a == b) return i < j;
  return op == REDUCE_ArgMax ? a > b : a < b;
}

FN i64 placeOf(PARAM Args &p, i64 i) { return p.inner.rank > 1 ? walk(p.inner, i).a : i * p.step; }

// four reads up to that many elements of D that lie a step apart, in one load if it can.
FN Eight<T> four(const DEVICE u8 *src, i64 where, i64 step, int count) {
  Eight<T> x = {};
  if (step == 1 && count == 4 && (where & 3) == 0) {
    const Four<S> stored = reinterpret_cast<const DEVICE Four<S> *>(src)[where >> 2];
    EACH(k) x.at[k] = stored[k];
  } else {
    EACH(k) if (k < count) x.at[k] = get<D>(src, where + k * step);
  }
  return x;
}

// eightHalves does so for floats of 16 bits.
template <typename X> FN Eight<T> eightHalves(const DEVICE u8 *src, i64 where, i64 step, int count) {
  Eight<T> x;
  if (step == 1 && count == 8 && (where & 7) == 0) {
    const Eight<float> loaded = eight<X>(src, where);
    UNROLL for (int k = 0; k < 8; k++) x.at[k] = T(loaded.at[k]);
  } else {
    u16 stored[8];
    UNROLL for (int k = 0; k < 8; k++) stored[k] = k < count ? reinterpret_cast<const DEVICE u16 *>(src)[where + k * step] : u16(0);
    UNROLL for (int k = 0; k < 8; k++) x.at[k] = T(X::load(stored[k]));
  }
  return x;
}

// TAKE folds in x, which is element i of its output and lies at where.
#define TAKE(x, i, where)                                            \
  do {                                                               \
    if (finds) {                                                     \
      const i64 origin = p.carried != 0 ? partialPlaces[where] : i;  \
      if (beats(op, x, origin, value, place)) value = x, place = origin; \
    } else {                                                         \
      stretch = joined<D>(op, stretch, x);                           \
    }                                                                \
  } while (0)

KERNEL(u8 *dst, const u8 *src, T *partials, i64 *partialPlaces) {
  SHARED T values[THREADS];
  SHARED i64 places[THREADS];
  const int op = OP < 0 ? int(p.op) : int(OP), srcType = OP < 0 ? int(p.srcType) : int(DTYPE);
  const bool finds = op == REDUCE_ArgMax || op == REDUCE_ArgMin;

  // Neighbouring threads read neighbouring memory: across outputs, or within one.
  const int lanes = int(p.lanes), outs = THREADS / lanes, apart = p.across != 0 ? outs : 1;
  const int lane = tid / apart % lanes;
  const i64 block = quotient(group, p.parts), part = group - block * p.parts.size;
  const i64 out = block * outs + (p.across != 0 ? tid % outs : tid / lanes);
  const bool live = out < p.outer.count;
  const Offsets at = walk(p.outer, live ? out : 0);
  const i64 base = p.carried != 0 ? out * p.inner.count : at.b;
  const i64 end = live ? lesser((part + 1) * p.span, p.inner.count) : 0;

  T value = neutral<D>(op);
  i64 place = -1;
  const int run = int(p.run), stride = lanes * run;
  // Sources of other dtypes, and runs that turn a corner, are read an element at a time.
  const bool halves = int(DTYPE) == TYPE_float32 && (srcType == TYPE_float16 || srcType == TYPE_bfloat16);
  const bool together = !CHAINED && p.straight != 0 && (halves || srcType == DTYPE);
  for (i64 first = part * p.span + lane * run; first < end;) {
    // Short stretches are folded apart from the total, so that a long sum does not drift.
    T stretch = neutral<D>(op);
    for (const i64 stop = lesser(end, first + 16 * stride); first < stop; first += stride) {
      const int count = int(lesser(run, end - first));
      if (together) {
        const i64 where = base + placeOf(p, first);
        const Eight<T> x = !halves                   ? four(src, where, p.step, count)
                           : srcType == TYPE_float16 ? eightHalves<D_float16>(src, where, p.step, count)
                                                     : eightHalves<D_bfloat16>(src, where, p.step, count);
        UNROLL for (int k = 0; k < 8; k++) {
          if ((k < 4 || halves) && k < count) TAKE(x.at[k], first + k, where + k);
        }
        continue;
      }
      ROLLED for (int k = 0; k < count; k++) {
        const i64 where = base + placeOf(p, first + k);
        const T x = SOURCE(where);
        TAKE(x, first + k, where);
      }
    }
    if (!finds) value = joined<D>(op, value, stretch);
  }

  for (int reach = lanes / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) values[tid] = value, places[tid] = place;
    barrier();
    if (lane < reach) {
      const int other = tid + reach * apart;
      if (!finds) {
        value = joined<D>(op, value, values[other]);
      } else if (beats(op, values[other], places[other], value, place)) {
        value = values[other], place = places[other];
      }
    }
  }

  if (!live || lane != 0) return;
  if (p.parts.size > 1) {
    partials[out * p.parts.size + part] = value;
    if (finds) partialPlaces[out * p.parts.size + part] = place;
  } else if (finds) {
    set<D_int64>(dst, at.a, place < 0 ? 0 : place);
  } else {
    put(dst, at.a, OP < 0 ? int(p.dstType) : int(DTYPE), op == REDUCE_Mean ? T(value / T(p.total)) : value);
  }
}
