// One elementwise operation on one float dtype. Out and First are D, or D_bool for
// the result of a predicate and the condition of Where.

template <typename X> FN typename X::T one(const DEVICE u8 *memory, i64 at, PARAM Operand &x) {
  return x.dtype < 0 ? X::from(x.bits) : get<X>(memory, at);
}

// four reads the neighbours at an aligned place, or repeats what is broadcast.
template <typename X> FN Four<T> four(const DEVICE u8 *memory, i64 at, PARAM Operand &x) {
  Four<T> values;
  if (x.repeats != 0) {
    const T value = T(one<X>(memory, at, x));
    EACH(i) values[i] = value;
  } else {
    const Four<typename X::S> stored = reinterpret_cast<const DEVICE Four<typename X::S> *>(memory)[at >> 2];
    EACH(i) values[i] = T(X::load(stored[i]));
  }
  return values;
}

KERNEL(u8 *dst, const u8 *x, const u8 *y, const u8 *z) {
  if (item >= p.loop.count) return;
  const Offsets at = walk(p.loop, item);
  if (p.fours == 0) {
    const T a = T(one<First>(x, at.b, p.a));
    const T b = ARITY > 1 ? one<D>(y, at.c, p.b) : a, c = ARITY > 2 ? one<D>(z, at.d, p.c) : a;
    set<Out>(dst, at.a, apply(a, b, c));
    return;
  }
  const Four<T> a = four<First>(x, at.b, p.a);
  const Four<T> b = ARITY > 1 ? four<D>(y, at.c, p.b) : a, c = ARITY > 2 ? four<D>(z, at.d, p.c) : a;
  Four<Out::S> results;
  EACH(i) results[i] = Out::store(apply(a[i], b[i], c[i]));
  reinterpret_cast<DEVICE Four<Out::S> *>(dst)[at.a >> 2] = results;
}
