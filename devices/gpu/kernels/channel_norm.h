// Batch norm and group norm. The first launch leaves three numbers for each part: a centre, how
// far its mean lies from that, and its standard deviation. The second joins those of a unit
// (Chan, Golub and LeVeque, 1983), and normalises.

// shrinkFor returns a power of two that keeps a sum of squares finite.
FN T shrinkFor(T top, T count) { return isinf(top * top * count * T(16)) ? D::shrink() : T(1); }

// shareOf returns what fraction of a unit lies in one of its parts.
FN T shareOf(PARAM Args &p, i64 part) { return T(lesser(p.span, p.length - part * p.span)) / T(p.length); }

KERNEL(S *y, T *moments, T *sums, const S *x, const S *weight, const S *bias) {
  PARTS;
  DEVICE T *parts = sums + unit * p.parts.size * 3;
  T centre = 0, rest = 0, squares = 0, top = 0;
  if (p.second == 0) {
    const T count = T(lesser(p.span, p.length - part * p.span) * p.run), each = T(1) / count;
    // Distances from the first element make the centre of a constant exact.
    const T origin = D::load(x[p.xAt + placeOf(p, unit, part * p.span)]);
    EACH_RUN {
      const Run run = loadRun(x, p.xAt + placeOf(p, unit, i), p);
      IN_RUN(k) centre += (run.at[k] - origin) * each, top = fmax(top, fabs(run.at[k]));
    }
    TOTAL(centre, rest, top);
    centre += origin;
    const T shrink = shrinkFor(top, count);
    EACH_RUN {
      const Run run = loadRun(x, p.xAt + placeOf(p, unit, i), p);
      IN_RUN(k) {
        const T centred = (run.at[k] - centre) * shrink;
        rest += centred, squares += centred * centred;
      }
    }
    TOTAL(rest, squares, top);
    if (!live || lane != 0) return;
    const T variance = squares * each - (rest * each) * (rest * each);
    parts[3 * part] = centre, parts[3 * part + 1] = rest * each / shrink;
    parts[3 * part + 2] = variance < T(0) ? T(0) : sqrt(variance) / shrink;
    return;
  }

  for (i64 i = lane; i < p.parts.size; i += lanes) {
    centre += (parts[3 * i] - parts[0] + parts[3 * i + 1]) * shareOf(p, i);
    top = fmax(top, fmax(fabs(parts[3 * i]), parts[3 * i + 2]));
  }
  TOTAL(centre, rest, top);
  centre += parts[0];
  const T shrink = shrinkFor(top, T(1));
  for (i64 i = lane; i < p.parts.size; i += lanes) {
    const T centred = (parts[3 * i] - centre + parts[3 * i + 1]) * shrink, deviation = parts[3 * i + 2] * shrink;
    rest += centred * shareOf(p, i), squares += (centred * centred + deviation * deviation) * shareOf(p, i);
  }
  TOTAL(rest, squares, top);
  squares -= rest * rest;
  const T variance = squares < T(0) ? T(0) : squares / shrink / shrink;
  rest = isinf(variance) ? shrink / sqrt(squares) : rest / shrink;
  if (live && part == 0 && lane == 0) {
    DEVICE T *own = moments + p.momentsAt + unit;
    own[0] = centre, own[p.allUnits] = rest, own[2 * p.allUnits] = variance;
  }

  const Standard standard = standardOf(p, centre, rest, variance);
  EACH_RUN {
    const i64 at = placeOf(p, unit, i), channel = channelOf(p, firstChannel, i);
    const T factor = elementOr(weight, p.weight, channel, 1), shift = elementOr(bias, p.bias, channel, 0);
    Run run = loadRun(x, p.xAt + at, p);
    EACH(k) {
      const T value = normalised(run.at[k], standard) * factor + shift;
      run.at[k] = p.rectify != 0 && value <= T(0) ? T(0) : value;
    }
    storeRun(y, p.resultAt + at, p, run);
  }
}
