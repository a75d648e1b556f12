package main

import (
	"math"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A rowFormula describes a row operation. Its terms function does the work for one
// vector, and returns what each result gains.
type rowFormula struct {
	results, unroll int
	terms           func(s *stream) []vec
}

func normalized(s *stream, x, stats int) vec {
	return s.mul(s.sub(s.get(x), s.scalar(stats, 0)), s.scalar(stats, 1))
}

func itself(s *stream) []vec { return []vec{s.get(1)} }

var rowFormulas = [simd.NumRowOps]rowFormula{
	simd.Sum:  {1, 4, itself},
	simd.Max:  {1, 4, itself},
	simd.Min:  {1, 4, itself},
	simd.Prod: {1, 4, itself},
	simd.Squares: {1, 4, func(s *stream) []vec {
		x := s.get(1)
		return []vec{s.mul(x, x)}
	}},
	simd.Present: {1, 4, func(s *stream) []vec {
		x := s.get(1)
		return []vec{s.only(s.test(x, eq, x), x)}
	}},
	simd.Dot: {1, 4, func(s *stream) []vec { return []vec{s.mul(s.get(1), s.get(2))} }},
	simd.Deviation: {1, 4, func(s *stream) []vec {
		d := s.sub(s.get(1), s.scalar(2, 0))
		return []vec{s.mul(d, d)}
	}},
	simd.ExpSum: {1, 2, func(s *stream) []vec {
		y := s.decay(s.sub(s.mul(s.get(2), s.scalar(3, 0)), s.scalar(4, 0)))
		s.put(0, y)
		return []vec{y}
	}},
	simd.ScoreGrad: {0, 1, func(s *stream) []vec {
		s.put(0, s.mul(s.mul(s.get(1), s.sub(s.get(2), s.scalar(3, 0))), s.scalar(4, 0)))
		return nil
	}},
	simd.Normalize: {0, 1, func(s *stream) []vec {
		s.put(0, s.addProduct(s.get(3), normalized(s, 1, 4), s.get(2)))
		return nil
	}},
	simd.NormSums: {2, 1, func(s *stream) []vec {
		g, n := s.get(3), normalized(s, 4, 6)
		gw := s.mul(g, s.get(5))
		s.put(1, s.addProduct(s.get(1), g, n))
		s.put(2, s.add(s.get(2), g))
		return []vec{gw, s.mul(gw, n)}
	}},
	simd.NormGrad: {0, 1, func(s *stream) []vec {
		centred := s.sub(s.mul(s.get(1), s.get(3)), s.scalar(5, 0))
		s.put(0, s.mul(s.subProduct(centred, normalized(s, 2, 4), s.scalar(5, 1)), s.scalar(4, 1)))
		return nil
	}},
	simd.Adam: {0, 2, func(s *stream) []vec {
		k := func(n int) vec { return s.scalar(5, n) }
		p, m := s.get(3), s.get(1)
		g := s.addProduct(s.mul(s.get(4), k(simd.AdamGradScale)), p, k(simd.AdamL2))
		limit := devices.AdamLimit(s.dtype())
		g = s.addProduct(s.atMost(s.atLeast(g, s.constant(-limit)), s.constant(limit)), g, s.zero())
		s.addProduct(m, s.sub(g, m), k(simd.AdamRate1))
		v := s.addProduct(s.mul(s.get(2), k(simd.AdamBeta2)), s.mul(g, k(simd.AdamRate2)), g)
		s.put(1, m)
		s.put(2, v)
		step := s.div(m, s.addProduct(k(simd.AdamEpsilon), s.sqrt(v), k(simd.AdamCorrection)))
		s.put(0, s.subProduct(s.mul(p, k(simd.AdamKeep)), step, k(simd.AdamStepSize)))
		return nil
	}},
	simd.PoolPairs: {0, 1, func(s *stream) []vec {
		// b wins if it is greater or NaN, unless a is NaN.
		contest := func(a, aPlace, b, bPlace vec) (vec, vec) {
			return s.maximum(a, b), s.choose(s.isNaN(a), aPlace, s.choose(s.test(b, notLe, a), bPlace, aPlace))
		}
		row := func(i int, first vec) (vec, vec) {
			even, odd := s.pairs(i)
			return contest(even, first, odd, s.addBits(first, s.scalar(5, 0)))
		}
		first := s.get(4)
		top, topPlace := row(2, first)
		bottom, bottomPlace := row(3, s.addBits(first, s.scalar(5, 1)))
		y, where := contest(top, topPlace, bottom, bottomPlace)
		s.put(0, y)
		s.put(1, where)
		return nil
	}},
	simd.Moments: {2, 4, func(s *stream) []vec {
		d := s.sub(s.get(2), s.scalar(1, 0))
		return []vec{d, s.mul(d, d)}
	}},
	simd.Affine: {0, 4, func(s *stream) []vec {
		_, y := affine(s, 1, 2)
		s.put(0, s.atLeast(y, s.scalar(2, simd.AffineFloor)))
		return nil
	}},
	simd.AffineSums: {2, 2, func(s *stream) []vec {
		g, d := gated(s, 3, 2, 1)
		return []vec{g, s.mul(g, d)}
	}},
	simd.AffineGrad: {0, 2, func(s *stream) []vec {
		g, d := gated(s, 1, 2, 3)
		rest := s.addProduct(s.scalar(3, simd.AffineLevel), d, s.scalar(3, simd.AffineSlope))
		s.put(0, s.addProduct(rest, g, s.scalar(3, simd.AffineScale)))
		return nil
	}},
	simd.LSTM: {0, 1, lstm}, simd.GRU: {0, 1, gru}, simd.LSTMGrad: {0, 1, lstmGrad}, simd.GRUGrad: {0, 1, gruGrad},
	simd.Contest: {0, 1, func(s *stream) []vec {
		best, where, x := s.get(0), s.get(1), s.get(2)
		place := s.addBits(s.get(3), s.scalar(4, 0))
		s.put(1, s.choose(s.isNaN(best), where, s.choose(s.test(x, notLe, best), place, where)))
		s.put(0, s.maximum(best, x))
		return nil
	}},
	simd.Philox: {0, 2, func(s *stream) []vec {
		// Each word is the low half of an element. The multiplications ignore the rest.
		c0 := s.addBits(s.get(2), s.scalar(3, 0))
		c1, c2, c3 := s.shiftRight(c0, 32), s.zero(), s.zero()
		for round := range 10 {
			p0, p1 := s.apply(opMulLow, s.bits(devices.PhiloxFactor0), c0), s.apply(opMulLow, s.bits(devices.PhiloxFactor1), c2)
			c0, c1 = s.xor(s.shiftRight(p1, 32), s.xor(c1, s.scalar(3, 1+2*round))), p1
			c2, c3 = s.xor(s.shiftRight(p0, 32), s.xor(c3, s.scalar(3, 2+2*round))), p0
		}
		s.put(0, s.or(s.shiftLeft(c0, 32), s.and(c1, s.bits(math.MaxUint32))))
		s.put(1, s.or(s.shiftLeft(c2, 32), s.and(c3, s.bits(math.MaxUint32))))
		return nil
	}},
}

func (e *emitter) rows() {
	for op := range simd.RowOp(simd.NumRowOps) {
		if op != by(e, simd.Philox, simd.PoolPairs) {
			e.set("Row["+op.String()+"]", e.rowKernel(op, e.dtype()))
		}
	}
	for _, op := range simd.ColumnOps {
		e.set("Column["+op.String()+"]", e.columnKernel(op, e.dtype()))
	}
}

// folding returns how an operation's terms are joined, and the result of none.
func (e *emitter) folding(op simd.RowOp, stored devices.DType) (fold func(a, b vec) vec, neutral uint64) {
	if stored == devices.Int64 {
		return e.integerFolding(op)
	}
	switch op {
	case simd.Max:
		return e.maximum, e.bitsOf(math.Inf(-1))
	case simd.Min:
		return e.minimum, e.bitsOf(math.Inf(1))
	case simd.Prod:
		return e.mul, e.bitsOf(1)
	}
	return e.add, 0
}

// totals returns some vectors for each result.
func (e *emitter) totals(results, vectors int, neutral uint64) [][]vec {
	totals := make([][]vec, results)
	for r := range totals {
		for range vectors {
			totals[r] = append(totals[r], e.bits(neutral))
		}
	}
	return totals
}

// joined folds the elements of some vectors.
func (e *emitter) joined(parts []vec, fold func(a, b vec) vec) vec {
	for ; len(parts) > 1; parts = parts[2:] {
		parts = append(parts, fold(parts[0], parts[1]))
	}
	return e.across(parts[0], e.size, fold)
}

func (e *emitter) dtype() devices.DType { return by(e, devices.Float32, devices.Float64) }

func (e *emitter) lineName(way string, op simd.RowOp, stored devices.DType) string {
	if stored != e.dtype() {
		return way + op.String() + goName(stored)
	}
	return way + op.String()
}

func (e *emitter) rowKernel(op simd.RowOp, stored devices.DType) string {
	f := rowFormulas[op]
	fold, neutral := e.folding(op, stored)
	write := func(args place, unroll int) {
		s := e.newStream(args, len(op.Operands()))
		// These make the first pass over rows that lie far apart.
		s.stored, s.fetched = stored, map[simd.RowOp][]int{simd.Moments: {2}, simd.AffineSums: {2, 3}, simd.Affine: {0}, simd.AffineGrad: {0}}[op]
		s.eachRow(func() {
			totals := e.totals(f.results, unroll, neutral)
			s.eachVector(unroll, func(copy int) {
				for r, term := range f.terms(s) {
					if s.mask != nil {
						term = e.choose(s.mask, term, e.bits(neutral))
					}
					e.copyTo(totals[r][copy], fold(totals[r][copy], term))
				}
			})
			for r, parts := range totals {
				e.storeBytes(at(s.rows[strings.IndexByte(op.Operands(), 'r')]).plus(r*e.size), e.joined(parts, fold), e.size)
			}
		})
	}
	if op.Operands() == "rv" { // these stand in for each other, so they must add in one order
		return e.function(e.lineName("Row", op, stored), "Args", func(args place) { write(args, f.unroll) })
	}
	return e.unrolled(e.lineName("Row", op, stored), "Args", f.unroll, write)
}

// columnKernel walks down a strip of a few vectors at a time, with its totals in registers.
func (e *emitter) columnKernel(op simd.RowOp, stored devices.DType) string {
	return e.unrolled(e.lineName("Column", op, stored), "Args", rowFormulas[op].unroll, func(args place, unroll int) {
		s := &stream{emitter: e, args: args, stored: stored, down: true, offset: e.register(0)}
		left := e.register(s.cols())
		for _, vectors := range slices.Compact([]int{unroll, 1}) {
			e.while(left, vectors*e.lanes(), func() {
				s.strip(op, vectors)
				e.advance(s.offset, vectors*s.pitch())
			})
		}
		if !s.short() {
			e.unless(left, eq, 0, func() {
				s.mask = e.firstLanes(left)
				s.strip(op, 1)
			})
		}
	})
}

func (s *stream) strip(op simd.RowOp, vectors int) {
	f, kinds := rowFormulas[op], op.Operands()
	fold, neutral := s.folding(op, s.stored)
	s.rows = s.rows[:0]
	for i := range kinds {
		s.rows = append(s.rows, s.register(s.operand(i)))
	}
	totals, left := s.totals(f.results, vectors, neutral), s.register(s.args)
	top, count := s.here(s.newLabel("run")), s.register(left)
	s.scalarOp(limit, count, simd.ColumnRun)
	parts := s.totals(f.results, vectors, neutral)
	s.repeat(count, func() {
		s.interleave(vectors, func(n int) {
			s.ahead = n * s.pitch()
			for r, term := range f.terms(s) {
				s.copyTo(parts[r][n], fold(parts[r][n], term))
			}
		})
		s.ahead = 0
		for i, kind := range kinds {
			if kind != 'v' && kind != 'o' {
				continue
			}
			for line := 0; line < vectors*s.pitch(); line += 64 { // of the next strip
				s.prefetch(s.place(i).plus(max(vectors*s.pitch(), 64)+line), 2)
			}
			s.advance(s.rows[i], s.operand(i).plus(rowStride))
		}
	})
	for r := range totals {
		for n, total := range totals[r] {
			s.copyTo(total, fold(total, parts[r][n]))
		}
	}
	s.countDown(left, simd.ColumnRun, gt, top)
	for r := range totals {
		for n, total := range totals[r] {
			s.store(at(s.rows[strings.IndexByte(kinds, 'r')]).indexed(s.offset, s.bytes/s.pitch()).plus(r*simd.ColumnPart+n*s.bytes), total, s.mask)
		}
	}
}

func (e *emitter) wideProd() {
	const unroll = 4
	e.assign("WideProd", e.function("WideProd", "Args", func(args place) {
		s, d := e.newStream(args, 2), e.emitter(e.bytes, 8)
		s.eachRow(func() {
			totals := d.totals(1, unroll, d.bitsOf(1))[0]
			s.eachVector(unroll, func(copy int) {
				x := s.get(1)
				if s.mask != nil {
					x = e.choose(s.mask, x, e.one())
				}
				d.copyTo(totals[copy], d.mul(totals[copy], d.mul(e.widen(x))))
			})
			d.storeBytes(at(s.rows[0]), d.joined(totals, d.mul), d.size)
		})
	}))
}
