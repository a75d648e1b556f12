// What the kernels of batch norm and group norm share. It follows their Args.

// PARTS gives each part of each unit a team of p.lanes threads. Teams past the last unit
// stand on the first, and have no elements.
#define PARTS                                                                              \
  SHARED T shared[3][THREADS];                                                             \
  const int lanes = int(p.lanes), teams = THREADS / lanes;                                 \
  const int apart = p.across != 0 ? teams : 1, lane = tid / apart % lanes;                 \
  const i64 block = quotient(group, p.parts), part = group - block * p.parts.size;         \
  const i64 team = block * teams + (p.across != 0 ? tid % teams : tid / lanes);            \
  const bool live = team < p.units.size;                                                   \
  const i64 unit = live ? team : 0, end = live ? lesser((part + 1) * p.span, p.length) : 0; \
  const i64 firstChannel = unit * p.rows - quotient(unit * p.rows, p.channels) * p.channels.size

// EACH_RUN visits a thread's runs, as i. IN_RUN visits the elements of one.
#define EACH_RUN for (i64 i = part * p.span + lane; i < end; i += lanes)
#define IN_RUN(k) EACH(k) if (k == 0 || p.run == 4)

// TOTAL leaves in each thread of a team the sums of a and of b, and the greatest of top.
#define TOTAL(a, b, top)                                                                   \
  do {                                                                                     \
    barrier();                                                                             \
    shared[0][tid] = a, shared[1][tid] = b, shared[2][tid] = top;                          \
    for (int reach = lanes / 2; reach > 0; reach /= 2) {                                   \
      barrier();                                                                           \
      if (lane >= reach) continue;                                                         \
      const int other = tid + reach * apart;                                               \
      shared[0][tid] += shared[0][other], shared[1][tid] += shared[1][other];              \
      shared[2][tid] = fmax(shared[2][tid], shared[2][other]);                             \
    }                                                                                      \
    barrier();                                                                             \
    const int leader = tid - lane * apart;                                                 \
    a = shared[0][leader], b = shared[1][leader], top = shared[2][leader];                 \
  } while (0)

// placeOf returns how many elements run i of a unit lies from the start of its tensor.
FN i64 placeOf(PARAM Args &p, i64 unit, i64 i) {
  const i64 row = quotient(i, p.cols);
  return (unit * p.unitStride + row * p.rowStride + i - row * p.cols.size) * p.run;
}

FN i64 channelOf(PARAM Args &p, i64 firstChannel, i64 i) { return p.rows > 1 ? firstChannel + quotient(i, p.cols) : firstChannel; }

struct Run {
  T at[4];
};

FN Run loadRun(const DEVICE S *x, i64 at, PARAM Args &p) {
  Run run = {};
  if (p.run == 4) {
    const Four<S> stored = *reinterpret_cast<const DEVICE Four<S> *>(x + at);
    EACH(k) run.at[k] = D::load(stored[k]);
  } else {
    run.at[0] = D::load(x[at]);
  }
  return run;
}

FN void storeRun(DEVICE S *x, i64 at, PARAM Args &p, Run run) {
  if (p.run == 4) {
    Four<S> stored;
    EACH(k) stored[k] = D::store(run.at[k]);
    *reinterpret_cast<DEVICE Four<S> *>(x + at) = stored;
  } else {
    x[at] = D::store(run.at[0]);
  }
}

FN T elementOr(const DEVICE S *x, PARAM Vector &v, i64 i, T otherwise) {
  return v.present != 0 ? D::load(x[v.start + i * v.stride]) : otherwise;
}

// A Standard is what normalises a unit. Its mean is in two terms, which keeps a large one accurate.
struct Standard {
  T centre, rest, scale;
};

// standardOf takes a unit's three moments. If the variance is too great for its dtype, the second
// is the scale, which is then far too small to change the mean.
FN Standard standardOf(PARAM Args &p, T centre, T rest, T variance) {
  const Standard s = {centre, rest, isinf(variance) ? rest : T(1) / sqrt(variance + D::from(p.epsilon))};
  return s;
}

FN T normalised(T x, Standard s) { return (x - s.centre - s.rest) * s.scale; }
