// A chain of elementwise operations. The generated function chained gives one element of
// its result, of the dtype Out.

KERNEL(u8 *dst) {
  if (item < p.chain.count) set<Out>(dst, p.start + item, SOURCE(item));
}
