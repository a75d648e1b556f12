// One struct for each dtype, with the conversions that devices.DType specifies.
// S is what memory holds, T what it computes in, and U a T that may wrap. load
// turns S into T, store turns any number into S, and from decodes a T that the
// host has passed as bits. A float times shrink (2^-80, or 2^-600) has a finite
// square, and adamLimit is devices.AdamLimit.

FN float infinity() { return floatOf(0x7f800000u); }

template <typename F> FN i64 truncated(F x) {
  if (x >= F(9223372036854775808.0f)) return i64(~u64(0) >> 1);
  if (x <= F(-9223372036854775808.0f)) return i64(u64(1) << 63);
  return isnan(x) ? i64(0) : i64(x);
}

FN i64 saturated(i64 n) { return n > 2147483647 ? 2147483647 : n < -2147483647 - 1 ? -2147483647 - 1 : n; }

struct D_bool {
  typedef u8 S;
  typedef u8 T;
  typedef u8 U;
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x != X(0)); }
  static FN T from(u64 bits) { return T(bits); }
  static FN T least() { return 0; }
  static FN T greatest() { return 1; }
};

struct D_uint8 {
  typedef u8 S;
  typedef u8 T;
  typedef u8 U;
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x); }
  static FN S store(float x) { return S(truncated(x)); }
#if HAS_DOUBLE
  static FN S store(double x) { return S(truncated(x)); }
#endif
  static FN T from(u64 bits) { return T(bits); }
  static FN T least() { return 0; }
  static FN T greatest() { return 255; }
};

struct D_int32 {
  typedef i32 S;
  typedef i32 T;
  typedef u32 U;
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x); }
  static FN S store(float x) { return S(saturated(truncated(x))); }
#if HAS_DOUBLE
  static FN S store(double x) { return S(saturated(truncated(x))); }
#endif
  static FN T from(u64 bits) { return T(bits); }
  static FN T least() { return T(u32(1) << 31); }
  static FN T greatest() { return T(~u32(0) >> 1); }
};

struct D_int64 {
  typedef i64 S;
  typedef i64 T;
  typedef u64 U;
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x); }
  static FN S store(float x) { return truncated(x); }
#if HAS_DOUBLE
  static FN S store(double x) { return truncated(x); }
#endif
  static FN T from(u64 bits) { return T(bits); }
  static FN T least() { return T(u64(1) << 63); }
  static FN T greatest() { return T(~u64(0) >> 1); }
};

// A macro, because Metal's specification rules out derived classes.
#define COMPUTES_IN_FLOAT                                   \
  static FN T from(u64 bits) { return floatOf(u32(bits)); } \
  static FN T least() { return -infinity(); }               \
  static FN T shrink() { return floatOf(47u << 23); }       \
  static FN T adamLimit() { return floatOf(190u << 23); }   \
  static FN T greatest() { return infinity(); }

struct D_float32 {
  typedef float S, T, U;
  COMPUTES_IN_FLOAT
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x); }
};

// The 16-bit conversions need no subnormal float, which Apple's GPUs flush.
struct D_float16 {
  typedef u16 S;
  typedef float T, U;
  COMPUTES_IN_FLOAT
  static FN T load(S x) {
    const u32 sign = u32(x & 0x8000) << 16, rest = x & 0x7fff;
    if (rest >= 0x7c00) return floatOf(sign | 0x7f800000u | rest << 13);
    if (rest < 0x400) return floatOf(sign | bitsOf(float(rest) * (1.0f / 16777216.0f)));
    return floatOf(sign | ((rest << 13) + ((127 - 15) << 23)));
  }
  template <typename X> static FN S store(X x) {
    const u32 bits = bitsOf(float(x)), sign = (bits >> 16) & 0x8000, rest = bits & 0x7fffffffu;
    if (rest > 0x7f800000u) return S(sign | 0x7e00);
    if (rest >= (127 + 16) << 23) return S(sign | 0x7c00);
    // The last place of 0.5 is 2^-24, so the addition does the rounding.
    if (rest < (127 - 14) << 23) return S(sign | (bitsOf(floatOf(rest) + 0.5f) - bitsOf(0.5f)));
    return S(sign | (rest - ((127 - 15) << 23) + 0xfff + ((rest >> 13) & 1)) >> 13);
  }
};

struct D_bfloat16 {
  typedef u16 S;
  typedef float T, U;
  COMPUTES_IN_FLOAT
  static FN T load(S x) { return floatOf(u32(x) << 16); }
  template <typename X> static FN S store(X x) {
    const u32 bits = bitsOf(float(x));
    if ((bits & 0x7fffffffu) > 0x7f800000u) return 0x7fc0;
    return S((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
  }
};

#if HAS_DOUBLE
struct D_float64 {
  typedef double S;
  typedef double T;
  typedef double U;
  static FN T load(S x) { return x; }
  template <typename X> static FN S store(X x) { return S(x); }
  static FN T from(u64 bits) { return doubleOf(bits); }
  static FN T shrink() { return doubleOf(u64(423) << 52); }
  static FN T adamLimit() { return doubleOf(u64(1534) << 52); }
  static FN T least() { return -infinity(); }
  static FN T greatest() { return infinity(); }
};
#endif

template <typename X> FN typename X::T get(const DEVICE u8 *memory, i64 i) {
  return X::load(reinterpret_cast<const DEVICE typename X::S *>(memory)[i]);
}

template <typename X, typename V> FN void set(DEVICE u8 *memory, i64 i, V value) {
  reinterpret_cast<DEVICE typename X::S *>(memory)[i] = X::store(value);
}

template <typename X> struct Eight {
  X at[8];
};

// eight reads that many floats of 16 or 32 bits, from an element that is a multiple of 8, with
// loads of 16 bytes.
template <typename X> FN Eight<float> eight(const DEVICE u8 *memory, i64 i) {
  typedef typename X::S S;
  const DEVICE Four<u32> *runs = reinterpret_cast<const DEVICE Four<u32> *>(memory + i * i64(sizeof(S)));
  const Four<u32> first = runs[0], second = sizeof(S) == 4 ? runs[1] : first;
  Eight<float> x;
  UNROLL for (int k = 0; k < 8; k++) {
    x.at[k] = sizeof(S) == 4 ? floatOf(k < 4 ? first[k % 4] : second[k % 4]) : X::load(S(u16(first[k / 2] >> k % 2 * 16)));
  }
  return x;
}

// fetch and put serve memory whose dtype is known only at launch. All threads
// take the same branch, and a constant dtype leaves none.
template <typename A> FN typename A::T fetch(const DEVICE u8 *memory, i64 i, int dtype) {
  switch (dtype) {
  case TYPE_float32: return A::store(get<D_float32>(memory, i));
  case TYPE_int64: return A::store(get<D_int64>(memory, i));
  case TYPE_int32: return A::store(get<D_int32>(memory, i));
  case TYPE_float16: return A::store(get<D_float16>(memory, i));
  case TYPE_bfloat16: return A::store(get<D_bfloat16>(memory, i));
#if HAS_DOUBLE
  case TYPE_float64: return A::store(get<D_float64>(memory, i));
#endif
  default: return A::store(memory[i]);
  }
}

template <typename V> FN void put(DEVICE u8 *memory, i64 i, int dtype, V value) {
  switch (dtype) {
  case TYPE_float32: set<D_float32>(memory, i, value); break;
  case TYPE_int64: set<D_int64>(memory, i, value); break;
  case TYPE_int32: set<D_int32>(memory, i, value); break;
  case TYPE_float16: set<D_float16>(memory, i, value); break;
  case TYPE_bfloat16: set<D_bfloat16>(memory, i, value); break;
#if HAS_DOUBLE
  case TYPE_float64: set<D_float64>(memory, i, value); break;
#endif
  case TYPE_uint8: set<D_uint8>(memory, i, value); break;
  default: set<D_bool>(memory, i, value);
  }
}

FN i64 fetchIndex(const DEVICE u8 *memory, i64 i, i64 dtype) {
  if (dtype == TYPE_int64) return get<D_int64>(memory, i);
  return dtype == TYPE_int32 ? get<D_int32>(memory, i) : i32(memory[i]);
}

template <typename T> FN T ipow(T a, T b) {
  i64 power = b;
  u64 base = u64(a), result = 1;
  if (power < 0) {
    if (i64(a) != 1 && i64(a) != -1) return T(0);
    power &= 1;
  }
  for (; power > 0; power >>= 1, base *= base) {
    if (power & 1) result *= base;
  }
  return T(result);
}

// joined and neutral define the reductions. NaN wins every comparison.
template <typename A> FN typename A::T joined(int op, typename A::T a, typename A::T b) {
  typedef typename A::T T;
  typedef typename A::U U;
  switch (op) {
  case REDUCE_Sum: case REDUCE_Mean: return A::store(T(U(a) + U(b)));
  case REDUCE_Prod: return T(U(a) * U(b));
  case REDUCE_Max: return a > b || a != a ? a : b;
  default: return a < b || a != a ? a : b;
  }
}

template <typename A> FN typename A::T neutral(int op) {
  typedef typename A::T T;
  switch (op) {
  case REDUCE_Sum: case REDUCE_Mean: return T(0);
  case REDUCE_Prod: return T(1);
  case REDUCE_Max: case REDUCE_ArgMax: return A::least();
  default: return A::greatest();
  }
}
