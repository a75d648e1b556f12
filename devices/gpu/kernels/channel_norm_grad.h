// The gradients of batch norm and group norm. The first launch leaves, for each part of each
// channel, the sum of dy and that of dy times the normalised x. The second finds their weighted
// means over a unit, and from those dx.

KERNEL(S *dx, S *dweight, S *dbias, T *sums, const S *dy, const T *moments, const S *x, const S *weight, const S *bias) {
  PARTS;
  const DEVICE T *own = moments + p.momentsAt + unit / p.sharing;
  const Standard standard = standardOf(p, own[0], own[p.allUnits], own[2 * p.allUnits]);
  T level = 0, tilt = 0, top = 0;
  if (p.second != 0) {
    const i64 count = p.rows * p.channelParts.size;
    const DEVICE T *parts = sums + unit * count * 2;
    for (i64 i = lane; i < count; i += lanes) {
      const T factor = p.rows > 1 ? elementOr(weight, p.weight, firstChannel + quotient(i, p.channelParts), 1) : T(1);
      level += parts[2 * i] * factor, tilt += parts[2 * i + 1] * factor;
    }
    TOTAL(level, tilt, top);
    if (live && part == 0 && lane == 0) {
      if (p.dbias.present != 0) dbias[p.dbias.start + unit * p.dbias.stride] = D::store(level);
      if (p.dweight.present != 0) dweight[p.dweight.start + unit * p.dweight.stride] = D::store(tilt);
    }
    if (p.wantsDx == 0) return;
    const T each = (p.rows > 1 ? T(1) : elementOr(weight, p.weight, firstChannel, 1)) / T(p.length * p.run);
    level *= each, tilt *= each;
  }

  EACH_RUN {
    const i64 at = placeOf(p, unit, i), channel = channelOf(p, firstChannel, i);
    const T factor = elementOr(weight, p.weight, channel, 1), shift = elementOr(bias, p.bias, channel, 0);
    const Run given = loadRun(dy, p.dyAt + at, p);
    Run run = loadRun(x, p.xAt + at, p);
    IN_RUN(k) {
      const T normal = normalised(run.at[k], standard);
      const T g = p.rectify != 0 && normal * factor + shift <= T(0) ? T(0) : given.at[k];
      if (p.second == 0) {
        level += g, tilt += g * normal;
      } else {
        run.at[k] = (g * factor - level - normal * tilt) * standard.scale;
      }
    }
    if (p.second != 0) storeRun(dx, p.resultAt + at, p, run);
  }
  if (p.second != 0) return;
  TOTAL(level, tilt, top);
  const i64 at = 2 * (unit * p.parts.size + part);
  if (live && lane == 0) sums[at] = level, sums[at + 1] = tilt;
}
