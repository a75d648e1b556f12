// What the kernels share that decode quantised weights one by one. It follows their Args.

FN T weight(const DEVICE u8 *codes, const DEVICE u16 *scales, PARAM Args &p, i64 row, i64 k) {
  if (row >= p.weights.rows) return 0;
  const int byte = codes[p.weightsAt + cell(p.weights, row, p.bits == 8 ? k : (k >> 5) * 16 + (k & 15))];
  const int code = p.bits == 8 ? (byte ^ 128) - 128 : ((k & 16) != 0 ? byte >> 4 : byte & 15) - 8;
  return T(code) * D_bfloat16::load(scales[p.scalesAt + cell(p.scales, row, k >> 5)]);
}
