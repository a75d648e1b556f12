// Rotary position embedding. A thread turns one pair of one row, in p.share matrices.

KERNEL(S *y, const S *x) {
  const i64 line = quotient(item, p.pairs), pair = item - line * p.pairs.size;
  const i64 sheet = quotient(line, p.length), row = line - sheet * p.length.size;
  const T angle = T(i32(u32(p.turns[pair] * u64(p.position + row) >> 32))) * 1.46291807927e-9f; // 2π / 2^32
  const T cosine = cos(angle), sine = sin(angle);
  const i64 first = pair * p.step, second = first + p.apart;
  for (i64 i = sheet * p.share; i < lesser((sheet + 1) * p.share, p.batch.count); i++) {
    const Offsets at = walk(p.batch, i);
    const T a = D::load(x[at.b + cell(p.x, row, first)]), b = D::load(x[at.b + cell(p.x, row, second)]);
    y[at.a + cell(p.y, row, first)] = D::store(a * cosine - b * sine);
    y[at.a + cell(p.y, row, second)] = D::store(b * cosine + a * sine);
  }
}
