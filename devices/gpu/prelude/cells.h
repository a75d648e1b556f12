// What the kernels of recurrent cells share. It follows their Args.

// CELL gives a thread one hidden unit of one row, and says whether this step of it is padding.
#define CELL                                                                   \
  if (item >= p.count) return;                                                 \
  const i64 row = quotient(item, p.hidden), unit = item - row * p.hidden.size; \
  const bool padding = p.within.present != 0 && within[placeIn(p.within, row, p.step, 0)] == 0

// PART is the thread's element of the nth vector that a sequence has for this step.
#define PART(buffer, sequence, n) buffer[placeIn(p.sequence, row, p.step, (n) * p.hidden.size + unit)]

// STATE is its element of the output, or of an LSTM's cell.
#define STATE(buffer, n) buffer[placeIn(p.state, row, n, unit)]

FN i64 placeIn(PARAM Sequence &s, i64 i, i64 j, i64 k) { return s.start + i * s.strides[0] + j * s.strides[1] + k * s.strides[2]; }
