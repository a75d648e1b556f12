// A reduction that computes in D. Each output has p.lanes threads in each of
// p.parts groups. With several parts the results go to partials, and a second
// launch, which is p.carried, folds those.

// beats reports whether a, at place i, is a better ArgMax or ArgMin than b, at
// place j. A negative place stands for no element.
FN bool beats(int op, T a, i64 i, T b, i64 j) {
  if (i < 0 || j < 0) return j < 0;
  if (a != a || b != b) return b == b || (a != a && i < j);
  if (a == b) return i < j;
  return op == REDUCE_ArgMax ? a > b : a < b;
}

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
  for (i64 i = part * p.span + lane; i < end;) {
    // Short runs are folded apart from the total, so that a long sum does not drift.
    T run = neutral<D>(op);
    for (const i64 stop = lesser(end, i + 128 * lanes); i < stop; i += lanes) {
      const i64 where = base + (p.inner.rank > 1 ? walk(p.inner, i).a : i * p.inner.strides[0][0]);
      const T x = SOURCE(where);
      if (finds) {
        const i64 origin = p.carried != 0 ? partialPlaces[where] : i;
        if (beats(op, x, origin, value, place)) value = x, place = origin;
      } else {
        run = joined<D>(op, run, x);
      }
    }
    if (!finds) value = joined<D>(op, value, run);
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
