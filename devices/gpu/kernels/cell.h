// One step of an LSTM or a GRU, after the product of its last output. It updates the state in
// place, and saves the old one and then four numbers for cell_grad.

FN T sigmoid(T x) { return T(1) / (T(1) + exp(-x)); }

KERNEL(T *y, T *state, T *saved, const T *inputs, const T *products, const u8 *within) {
  CELL;
  const int gates = p.gru != 0 ? 3 : 4;
  const T output = STATE(state, 0), memory = p.gru != 0 ? T(0) : STATE(state, 1);
  T u[4] = {}, v[4] = {}, kept[4] = {}, next = 0;
  EACH(n) if (n < gates) u[n] = PART(inputs, inputs, n), v[n] = products[(row * gates + n) * p.hidden.size + unit];
  if (!padding) {
    kept[0] = sigmoid(u[0] + v[0]), kept[1] = sigmoid(u[1] + v[1]);
    if (p.gru != 0) {
      kept[2] = tanh(u[2] + kept[0] * v[2]), kept[3] = v[2];
      next = kept[2] + (output - kept[2]) * kept[1];
    } else {
      kept[2] = tanh(u[2] + v[2]), kept[3] = sigmoid(u[3] + v[3]);
      const T remembered = kept[0] * kept[2] + kept[1] * memory;
      STATE(state, 1) = remembered;
      next = kept[3] * tanh(remembered);
    }
    STATE(state, 0) = next;
  }
  PART(y, y, 0) = next;
  if (p.saved.present == 0) return;
  PART(saved, saved, 0) = output;
  if (p.gru == 0) PART(saved, saved, 1) = memory;
  EACH(n) PART(saved, saved, gates - 2 + n) = kept[n];
}
