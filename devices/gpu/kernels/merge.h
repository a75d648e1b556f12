// One pass of a stable merge sort. It joins sorted runs of p.run keys into runs of
// p.merged: each key counts, by bisection, those that go before it in every run.

KERNEL(i64 *keysOut, i64 *placesOut, const i64 *keys, const i64 *places) {
  if (item >= p.count) return;
  const i64 line = quotient(item, p.length) * p.length.size, i = item - line;
  const i64 begin = quotient(i, p.merged) * p.merged.size, end = lesser(begin + p.merged.size, p.length.size);
  const i64 key = keys[item];
  i64 to = line + begin;
  for (i64 start = begin; start < end; start += p.run) {
    i64 low = start, high = lesser(start + p.run, end);
    while (low < high) {
      const i64 middle = (low + high) >> 1, other = keys[line + middle];
      if (other < key || (other == key && middle < i)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to += low - start;
  }
  keysOut[to] = key;
  placesOut[to] = p.run == 1 ? i : places[item];
}
