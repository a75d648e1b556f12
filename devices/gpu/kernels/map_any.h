// Any elementwise operation that computes in D, on operands of any dtypes.

FN T operand(const DEVICE u8 *memory, i64 at, PARAM Operand &x) {
  return x.dtype < 0 ? D::from(x.bits) : fetch<D>(memory, at, int(x.dtype));
}

KERNEL(u8 *dst, const u8 *x, const u8 *y, const u8 *z, i64 *fault) {
  if (item >= p.loop.count) return;
  const Offsets at = walk(p.loop, item);
  const T a = operand(x, at.b, p.a), b = operand(y, at.c, p.b), c = operand(z, at.d, p.c);
  if (p.ticket != 0 && b == T(0)) report(fault, p.ticket, 0);
  put(dst, at.a, int(p.dstType), apply(int(p.op), a, b, c));
}
