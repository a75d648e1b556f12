// A running reduction that computes in D, with one thread for each piece of a
// line. A first launch leaves the pieces' totals in carries. Once the host has had
// those scanned, a second starts each piece from the total before it.

KERNEL(u8 *dst, const u8 *src, T *carries) {
  const i64 piece = quotient(item, p.lineCount), line = item - piece * p.lineCount.size;
  if (piece >= p.pieces) return;
  const int op = int(p.op);
  const Offsets at = walk(p.lines, line);
  const i64 carry = line * p.pieces + piece;
  const T before = p.totals == 0 && piece > 0 ? carries[carry - 1] : neutral<D>(op);
  T value = neutral<D>(op);
  for (i64 i = piece * p.span; i < lesser((piece + 1) * p.span, p.length); i++) {
    value = joined<D>(op, value, fetch<D>(src, at.b + i * p.srcStride, int(p.srcType)));
    if (p.totals == 0) put(dst, at.a + i * p.dstStride, int(p.dstType), joined<D>(op, before, value));
  }
  if (p.totals != 0) carries[carry] = value;
}
