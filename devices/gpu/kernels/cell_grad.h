// One step back through an LSTM or a GRU. The gradient of the state is in dstate, but for what
// flows through the next step's product, which is in carried.

KERNEL(T *dinputs, T *dproducts, T *dstate, const T *dy, const T *carried, const T *saved, const u8 *within) {
  CELL;
  const int gates = p.gru != 0 ? 3 : 4;
  T doutput = STATE(dstate, 0) + (p.carries != 0 ? carried[item] : T(0)), d[4] = {}, reset = 0;
  if (!padding) {
    if (p.y.present != 0) doutput += PART(dy, y, 0);
    const T before = PART(saved, saved, gates - 3), candidate = PART(saved, saved, gates);
    if (p.gru != 0) {
      const T update = PART(saved, saved, 2);
      reset = PART(saved, saved, 1);
      d[2] = doutput * (T(1) - update) * (T(1) - candidate * candidate);
      d[0] = d[2] * PART(saved, saved, 4) * reset * (T(1) - reset);
      d[1] = doutput * (before - candidate) * update * (T(1) - update);
      doutput *= update;
    } else {
      const T in = PART(saved, saved, 2), forget = PART(saved, saved, 3), out = PART(saved, saved, 5);
      const T squashed = tanh(in * candidate + forget * before);
      const T dmemory = STATE(dstate, 1) + doutput * out * (T(1) - squashed * squashed);
      d[0] = dmemory * candidate * in * (T(1) - in), d[1] = dmemory * before * forget * (T(1) - forget);
      d[2] = dmemory * in * (T(1) - candidate * candidate), d[3] = doutput * squashed * out * (T(1) - out);
      STATE(dstate, 1) = dmemory * forget;
      doutput = 0;
    }
  }
  STATE(dstate, 0) = doutput;
  EACH(n) {
    if (n < gates) PART(dinputs, inputs, n) = d[n];
    if (n < 3 && p.gru != 0) PART(dproducts, dproducts, n) = n == 2 ? d[n] * reset : d[n];
  }
}
