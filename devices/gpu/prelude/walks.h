// Turning a thread's number into places in memory.

FN i64 lesser(i64 a, i64 b) { return a < b ? a : b; }

// shortQuotient divides a number below 2^31, with a multiplication.
FN u32 shortQuotient(u32 i, PARAM Divisor &d) { return (highProduct(i, d.magic) + i) >> d.shift; }

FN i64 quotient(i64 i, PARAM Divisor &d) { return (i >> 31) == 0 ? i64(shortQuotient(u32(i), d)) : i / d.size; }

struct Offsets {
  i64 a, b, c, d;
};

// walk returns where each of a loop's views is at step i.
FN Offsets walk(PARAM Loop &loop, i64 i) {
  Offsets at = {loop.start[0], loop.start[1], loop.start[2], loop.start[3]};
  ROLLED for (int axis = int(loop.rank) - 1; axis >= 0; axis--) {
    const i64 rest = axis > 0 ? quotient(i, loop.sizes[axis]) : 0;
    const i64 place = i - rest * loop.sizes[axis].size;
    at.a += place * loop.strides[axis][0];
    at.b += place * loop.strides[axis][1];
    at.c += place * loop.strides[axis][2];
    at.d += place * loop.strides[axis][3];
    i = rest;
  }
  return at;
}

FN bool inside(PARAM Matrix &m, i64 row, i64 col) { return row < m.rows && col < m.cols; }
FN i64 cell(PARAM Matrix &m, i64 row, i64 col) { return row * m.rowStride + col * m.colStride; }

// entry reads a matrix that is padded with zeros.
template <typename X>
FN typename X::T entry(const DEVICE typename X::S *x, PARAM Matrix &m, i64 row, i64 col) {
  return inside(m, row, col) ? X::load(x[cell(m, row, col)]) : typename X::T(0);
}

FN bool inside(PARAM Plane &m, int row, int col) { return row < m.rows && col < m.cols; }
FN int cell(PARAM Plane &m, int row, int col) { return row * m.rowStride + col * m.colStride; }

template <typename X> FN typename X::T entry(const DEVICE typename X::S *x, PARAM Plane &m, int row, int col) {
  return inside(m, row, col) ? X::load(x[cell(m, row, col)]) : typename X::T(0);
}

// A Point is a place in a stack of boxes: the box, then depth, row and column.
struct Point {
  int n, z, y, x;
};

FN Point locate(i64 i, PARAM Box &box) {
  const u32 line = shortQuotient(u32(i), box.x), plane = shortQuotient(line, box.y), n = shortQuotient(plane, box.z);
  Point at = {int(n), int(plane - n * u32(box.z.size)), int(line - plane * u32(box.y.size)), int(u32(i) - line * u32(box.x.size))};
  return at;
}

FN bool inside(PARAM Box &box, Point at) {
  return u32(at.z) < u32(box.z.size) && u32(at.y) < u32(box.y.size) && u32(at.x) < u32(box.x.size);
}

FN i64 cell(PARAM Image &m, i64 outer, i64 channel, Point at) {
  return m.start + outer * m.strides[0] + channel * m.strides[1] + at.z * m.strides[2] + at.y * m.strides[3] + at.x * m.strides[4];
}

// under returns the input point that a tap of the window covers, for an output point.
FN Point under(PARAM Window &w, Point out, Point tap) {
  Point at = {out.n,
              out.z * int(w.stride.z.size) - int(w.padding[0]) + tap.z * int(w.dilation[0]),
              out.y * int(w.stride.y.size) - int(w.padding[1]) + tap.y * int(w.dilation[1]),
              out.x * int(w.stride.x.size) - int(w.padding[2]) + tap.x * int(w.dilation[2])};
  return at;
}

FN int wholeSteps(int distance, PARAM Divisor &stride) {
  if (distance < 0) return -1;
  const int steps = int(shortQuotient(u32(distance), stride));
  return steps * int(stride.size) == distance ? steps : -1;
}

// over inverts under. The point lies outside the output if no window fits.
FN Point over(PARAM Window &w, Point in, Point tap) {
  Point at = {in.n,
              wholeSteps(in.z + int(w.padding[0]) - tap.z * int(w.dilation[0]), w.stride.z),
              wholeSteps(in.y + int(w.padding[1]) - tap.y * int(w.dilation[1]), w.stride.y),
              wholeSteps(in.x + int(w.padding[2]) - tap.x * int(w.dilation[2]), w.stride.x)};
  return at;
}

// report leaves a fault for the host's next wait, since an access out of range
// would spoil the GPU's context. The first launch to report one keeps the record.
FN void report(DEVICE i64 *fault, i64 ticket, i64 value) {
  if (fault[0] == 0) {
    fault[1] = value;
    fault[0] = ticket;
  }
}
