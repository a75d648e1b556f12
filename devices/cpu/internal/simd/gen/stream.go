package main

import (
	"slices"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A stream is the loops of a simd.Kernel.
type stream struct {
	*emitter
	args    place
	rows    []word // where each operand's current row starts
	offset  word   // bytes into the row
	ahead   int    // and more, in an unrolled loop
	mask    mask   // the elements of a row's last, partial vector, while that is in hand
	left    word   // and their number
	fetched []int  // the operands whose next row is prefetched
	costly  bool   // whether the body is so long that a loop under a mask is as fast as one with none
	cheap   bool   // whether it is so short that the processor runs far ahead, and prefetching only slows it

	stored devices.DType // of a fold's operand
	down   bool          // whether scalars belong to columns

	cursors []cursor // these three are a map's
	results []vec    // waiting to be stored
	total   vec      // of all the results, if it is wanted
}

// A cursor walks an input of a map.
type cursor struct {
	at           word
	step, stride place // over one vector, and over those of the unrolled loop
}

func (e *emitter) newStream(args place, operands int) *stream {
	s := &stream{emitter: e, args: args}
	for i := range operands {
		s.rows = append(s.rows, e.register(s.operand(i)))
	}
	return s
}

func (s *stream) cols() place { return s.args.plus(int(unsafe.Offsetof(simd.Args{}.Cols))) }

func (s *stream) operand(i int) place {
	return s.args.plus(int(unsafe.Offsetof(simd.Args{}.M)) + i*int(unsafe.Sizeof(simd.Matrix{})))
}

func (s *stream) eachRow(body func()) {
	s.repeat(s.args.plus(int(unsafe.Offsetof(simd.Args{}.Rows))), func() {
		body()
		for i, row := range s.rows {
			s.advance(row, s.operand(i).plus(rowStride))
		}
	})
}

// eachVector writes body several times over, then once, and then once under the
// tail's mask. It tells body which of the copies it is.
func (s *stream) eachVector(unroll int, body func(copy int)) {
	s.left, s.offset = s.register(s.cols()), s.register(0)
	stages := slices.Compact([]int{unroll, 1})
	if s.costly {
		stages = stages[:1]
	}
	for _, copies := range stages {
		s.while(s.left, copies*s.lanes(), func() {
			s.interleave(copies, func(i int) {
				s.ahead = i * s.pitch()
				body(i)
			})
			s.storeResults()
			for _, c := range s.cursors {
				for line := 0; line < copies*s.bytes && !s.cheap; line += 64 {
					s.prefetch(at(c.at).plus(1024+line), 1) // hardware alone stops at each page, and a long formula runs little ahead
				}
			}
			for _, i := range s.fetched {
				next := s.register(s.operand(i).plus(rowStride))
				s.advance(next, s.rows[i])
				for line := 0; line < copies*s.bytes; line += 64 {
					s.prefetch(at(next).indexed(s.offset, 1).plus(line), 2)
				}
			}
			s.moveOn(copies)
		})
	}
	if s.short() {
		return
	}
	s.unless(s.left, eq, 0, func() {
		top, count := s.here(s.newLabel("tail")), s.left
		looping := s.costly && unroll > 1
		if looping {
			count = s.register(s.left)
			s.scalarOp(limit, count, s.lanes())
		}
		s.mask, s.ahead = s.firstLanes(count), 0
		body(unroll - 1)
		s.storeResults()
		if s.mask = nil; looping {
			s.moveOn(1)
			s.countDown(s.left, s.lanes(), gt, top)
		}
	})
}

func (s *stream) moveOn(vectors int) {
	for _, c := range s.cursors {
		if vectors == 1 {
			s.advance(c.at, c.step)
		} else {
			s.advance(c.at, c.stride)
		}
	}
	s.advance(s.offset, vectors*s.pitch())
}

func (s *stream) storeResults() {
	each := func(store func(v vec)) {
		for i, v := range s.results {
			s.ahead = i * s.bytes
			store(v)
		}
	}
	if s.total != nil {
		each(func(v vec) {
			if s.mask != nil {
				v = s.only(s.mask, v)
			}
			s.copyTo(s.total, s.add(s.total, v))
		})
	}
	if s.results == nil || s.mask != nil || s.name == "neon" {
		each(func(v vec) { s.put(0, v) })
		s.results = nil
		return
	}
	stored := s.newLabel("stored")
	s.unless(s.args.plus(int(unsafe.Offsetof(simd.Args{}.Stream))), eq, 0, func() {
		each(func(v vec) { s.stream(s.place(0), v) })
		s.jump(stored)
	})
	each(func(v vec) { s.put(0, v) })
	s.here(stored)
	s.results = nil
}

func (s *stream) place(i int) place { return at(s.rows[i]).indexed(s.offset, 1).plus(s.ahead) }
func (s *stream) put(i int, v vec)  { s.store(s.place(i), v, s.mask) }

// short reports whether the operand is a 16-bit float. Its rows then have no tail.
func (s *stream) short() bool { return s.stored.Size() == 2 }

// pitch returns the bytes that a vector takes in memory.
func (s *stream) pitch() int {
	if s.short() {
		return s.bytes / 2
	}
	return s.bytes
}

func (s *stream) get(i int) vec {
	if s.short() {
		return s.loadAs(s.stored, s.place(i))
	}
	return s.load(s.place(i), s.mask)
}

func (s *stream) scalar(i, n int) vec {
	if s.down {
		return s.load(s.place(i).plus(n*simd.ColumnPart), s.mask)
	}
	return s.broadcast(at(s.rows[i]).plus(n * s.size))
}

// pairs returns the even and the odd elements of an operand of twice the length.
func (s *stream) pairs(i int) (even, odd vec) {
	p := at(s.rows[i]).indexed(s.offset, 2)
	if s.mask == nil {
		a, b := s.load(p, nil), s.load(p.plus(s.bytes), nil)
		return s.evens(a, b), s.odds(a, b)
	}
	count, b := s.address(at(s.left).indexed(s.left, 1)), s.zero()
	s.unless(count, le, s.lanes(), func() {
		s.scalarOp(retreat, count, s.lanes())
		s.copyTo(b, s.load(p.plus(s.bytes), s.firstLanes(count)))
		s.scalarOp(move, count, s.lanes())
	})
	a := s.load(p, s.firstLanes(count))
	return s.evens(a, b), s.odds(a, b)
}
