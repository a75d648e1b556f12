package main

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A stream is the loops of a simd.Kernel.
type stream struct {
	*emitter
	args   operand.Mem
	rows   []reg.GPVirtual // where each operand's current row starts
	offset reg.GPVirtual   // bytes into the row
	ahead  int             // and more, in an unrolled loop
	mask   mask            // the elements of a row's last, partial vector, while that is in hand

	cursors []cursor // these two are a map's
	results []vec    // waiting to be stored
}

// A cursor walks an input of a map.
type cursor struct {
	at           reg.GPVirtual
	step, stride operand.Mem // over one vector, and over those of the unrolled loop
}

func (e *emitter) newStream(name, field string, operands int) *stream {
	s := &stream{emitter: e, args: e.function(name, field, "Args")}
	for i := range operands {
		s.rows = append(s.rows, e.register(s.operand(i)))
	}
	return s
}

func (s *stream) cols() operand.Mem { return s.args.Offset(int(unsafe.Offsetof(simd.Args{}.Cols))) }

func (s *stream) remainder() reg.GPVirtual {
	n := s.register(s.cols())
	s.ANDQ(imm(s.lanes()-1), n)
	return n
}

func (s *stream) operand(i int) operand.Mem {
	return s.args.Offset(int(unsafe.Offsetof(simd.Args{}.M)) + i*int(unsafe.Sizeof(simd.Matrix{})))
}

func (s *stream) eachRow(body func()) {
	s.repeat(s.args.Offset(int(unsafe.Offsetof(simd.Args{}.Rows))), func() {
		body()
		for i, row := range s.rows {
			s.ADDQ(s.operand(i).Offset(rowStride), row)
		}
	})
	s.finish()
}

// eachVector writes body several times over, then once, and then once under the
// tail's mask. It tells body which of the copies it is.
func (s *stream) eachVector(unroll int, body func(copy int)) {
	left := s.register(s.cols())
	s.offset = s.register(imm(0))
	for _, copies := range slices.Compact([]int{unroll, 1}) {
		s.while(left, copies*s.lanes(), func() {
			s.interleave(copies, func(i int) {
				s.ahead = i * s.bytes
				body(i)
			})
			s.storeResults()
			for _, c := range s.cursors {
				for line := 0; line < copies*s.bytes; line += 64 {
					s.PREFETCHT0(at(c.at).Offset(1024 + line)) // hardware alone stops at each page, and a long formula runs little ahead
				}
				if copies == 1 {
					s.ADDQ(c.step, c.at)
				} else {
					s.ADDQ(c.stride, c.at)
				}
			}
			s.ADDQ(imm(copies*s.bytes), s.offset)
		})
	}
	done := s.newLabel("whole")
	s.JZ(done)
	s.mask, s.ahead = s.firstLanes(left), 0
	body(unroll - 1)
	s.storeResults()
	s.mask = nil
	s.here(done)
}

func (s *stream) storeResults() {
	each := func(store func(v vec)) {
		for i, v := range s.results {
			s.ahead = i * s.bytes
			store(v)
		}
	}
	cached, stored := s.newLabel("cached"), s.newLabel("stored")
	if s.results != nil && s.mask == nil {
		s.CMPB(s.args.Offset(int(unsafe.Offsetof(simd.Args{}.Stream))), operand.U8(0))
		s.JE(cached)
		each(func(v vec) { s.VMOVNTPS(v, s.place(0)) })
		s.JMP(stored)
	}
	s.here(cached)
	each(func(v vec) { s.put(0, v) })
	s.here(stored)
	s.results = nil
}

func (s *stream) place(i int) operand.Mem { return at(s.rows[i]).Idx(s.offset, 1).Offset(s.ahead) }
func (s *stream) get(i int) vec           { return s.load(s.place(i), s.mask) }
func (s *stream) put(i int, v vec)        { s.store(s.place(i), v, s.mask) }
func (s *stream) scalar(i, n int) vec     { return s.broadcast(at(s.rows[i]).Offset(n * s.size)) }

// pairs returns the even and the odd elements of an operand of twice the length.
func (s *stream) pairs(i int) (even, odd vec) {
	var masks [2]mask
	if s.mask != nil {
		first, lanes := s.remainder(), s.register(imm(s.lanes()))
		s.ADDQ(first, first)
		second := s.register(first)
		s.CMPQ(first, lanes)
		s.CMOVQGT(lanes, first)
		s.SUBQ(first, second)
		masks = [2]mask{s.firstLanes(first), s.firstLanes(second)}
	}
	place := at(s.rows[i]).Idx(s.offset, 2)
	return s.unzip(s.load(place, masks[0]), s.load(place.Offset(s.bytes), masks[1]))
}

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
	simd.Sum: {1, 4, itself},
	simd.Max: {1, 2, itself},
	simd.Min: {1, 2, itself},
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
		limit := devices.AdamLimit(by(s.emitter, devices.Float32, devices.Float64))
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
	simd.Philox: {0, 2, func(s *stream) []vec {
		// Each word is the low half of an element. The multiplications ignore the rest.
		c0 := s.addBits(s.get(2), s.scalar(3, 0))
		c1, c2, c3 := s.shiftRight(c0, 32), s.zero(), s.zero()
		for round := range 10 {
			p0, p1 := s.emit(nil, s.VPMULUDQ, s.bits(devices.PhiloxFactor0), c0), s.emit(nil, s.VPMULUDQ, s.bits(devices.PhiloxFactor1), c2)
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
			e.rowKernel(op, rowFormulas[op])
		}
	}
}

func (e *emitter) rowKernel(op simd.RowOp, f rowFormula) {
	fold, neutral := e.add, 0.0
	switch op {
	case simd.Max:
		fold, neutral = e.maximum, math.Inf(-1)
	case simd.Min:
		fold, neutral = e.minimum, math.Inf(1)
	}
	s := e.newStream("Row"+op.String(), "Row["+op.String()+"]", len(op.Operands()))
	s.eachRow(func() {
		totals := make([][]vec, f.results)
		for r := range totals {
			for range f.unroll {
				totals[r] = append(totals[r], e.constant(neutral))
			}
		}
		s.eachVector(f.unroll, func(copy int) {
			for r, term := range f.terms(s) {
				if s.mask != nil {
					term = e.choose(s.mask, term, e.constant(neutral))
				}
				e.VMOVAPS(fold(totals[r][copy], term), totals[r][copy])
			}
		})
		for r, parts := range totals {
			for ; len(parts) > 1; parts = parts[2:] {
				parts = append(parts, fold(parts[0], parts[1]))
			}
			e.storeFirst(at(s.rows[strings.IndexByte(op.Operands(), 'r')]).Offset(r*e.size), e.across(parts[0], fold))
		}
	})
}
