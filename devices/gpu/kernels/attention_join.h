// Joins the parts of an attention whose keys were shared among groups. For each query, a
// part has its greatest score, the total of its weights under that, and its weighted values.

KERNEL(S *out, T *saved, const T *partials) {
  const i64 query = item / p.v.cols, batch = query / p.q.rows, size = p.v.cols + 2;
  if (batch >= p.inputs.count) return;
  const int row = int(query - batch * p.q.rows), col = int(item - query * p.v.cols);
  const DEVICE T *parts = partials + query * p.parts.size * size;
  T greatest = D::least(), total = 0, sum = 0;
  for (i64 i = 0; i < p.parts.size; i++) greatest = fmax(greatest, parts[i * size]);
  for (i64 i = 0; i < p.parts.size; i++) {
    const T fade = exp(below(parts[i * size], greatest));
    total += parts[i * size + 1] * fade, sum += parts[i * size + 2 + col] * fade;
  }
  if (col == 0) saved[p.savedAt + query] = greatest + log(total);
  out[walk(p.outputs, batch).a + cell(p.out, row, col)] = D::store(total == T(0) ? T(0) : sum / total);
}
