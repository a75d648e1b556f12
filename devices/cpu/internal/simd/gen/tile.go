package main

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// The fields of simd.TileArgs.
const (
	tileCols  = int(unsafe.Offsetof(simd.TileArgs{}.Cols))
	tileDepth = int(unsafe.Offsetof(simd.TileArgs{}.Depth))
	tileC     = int(unsafe.Offsetof(simd.TileArgs{}.C))
	tileA     = int(unsafe.Offsetof(simd.TileArgs{}.A))
	tileB     = int(unsafe.Offsetof(simd.TileArgs{}.B))
	tileAhead = int(unsafe.Offsetof(simd.TileArgs{}.Ahead))
	tileInit  = int(unsafe.Offsetof(simd.TileArgs{}.Init))
	tileSteps = int(unsafe.Offsetof(simd.TileArgs{}.Steps))
)

func (e *emitter) products() {
	e.set("Panel", e.vectors*e.lanes())
	e.set("Block", fmt.Sprint(8*max(e.bytes, 32), " << 10")) // half of L2 on most processors of each width
	e.set("Narrow", max(3*e.lanes()/2, 4))
	e.set("Products", e.productKernels("", func(sum, a, b vec) { e.addProduct(sum, a, b) }))
}

// pairedProducts are installed apart, since not every processor with AVX-512 has them.
func (e *emitter) pairedProducts() {
	kernels := e.productKernels("Paired", e.accumulatePairs)
	fmt.Fprintf(&e.stubs, "\nfunc pairedProducts() Products {\nreturn %s\n}\n", kernels)
}

// productKernels returns a literal of simd.Products.
func (e *emitter) productKernels(name string, gain func(sum, a, b vec)) string {
	strips := func(kind string, listed bool) string {
		var names []string
		for rows := 1; rows <= simd.TileRows; rows++ {
			s := &strip{emitter: e, rows: rows, listed: listed, gain: gain}
			names = append(names, e.function(fmt.Sprint(name, kind, rows), "TileArgs", s.write))
		}
		return "[...]func(*TileArgs){" + strings.Join(names, ", ") + "}"
	}
	return fmt.Sprintf("Products{\nTile: %s,\nTaps: %s,\nDots: %s,\n}", strips("Tile", false), strips("Taps", true), e.dots(name, coding{}, gain))
}

// A strip is the Tile kernel for a number of rows, or the Taps kernel if its steps are listed.
type strip struct {
	*emitter
	rows   int
	listed bool
	gain   func(sum, a, b vec)

	args          place
	panel, offset word // the current panel of B, and the bytes into a row of C
	aCol, bRow    word
	aAt           func(word, int) place
}

func (s *strip) write(args place) {
	s.args, s.panel, s.offset = args, s.register(args.plus(tileB)), s.register(0)
	if !s.listed {
		s.aCol, s.bRow = s.register(args.plus(tileA+colStride)), s.register(args.plus(tileB+rowStride))
	}
	s.aAt = s.rowsAfter(args.plus(tileA+rowStride), s.rows)

	left := s.register(args.plus(tileCols))
	s.while(left, s.vectors*s.lanes(), func() {
		s.tile(s.vectors, nil)
		s.advance(s.panel, args.plus(tileB+colStride))
		s.advance(s.offset, s.vectors*s.bytes)
	})
	done := s.newLabel("done")
	s.jumpIf(left, eq, 0, done)
	for vectors := 1; vectors <= s.vectors; vectors++ {
		s.unless(left, gt, s.lanes(), func() {
			s.tile(vectors, s.firstLanes(left))
			s.jump(done)
		})
		s.scalarOp(retreat, left, s.lanes())
	}
	s.here(done)
}

// eachVector visits a tile's part of a matrix.
func (s *strip) eachVector(field, vectors int, visit func(i, j int, p place)) {
	row := s.register(s.args.plus(field))
	s.advance(row, s.offset)
	for i := range s.rows {
		if i > 0 {
			s.advance(row, s.args.plus(field+rowStride))
		}
		for j := range vectors {
			visit(i, j, at(row).plus(j*s.bytes))
		}
	}
}

// tile computes some vectors of each row, the last of them under a mask.
func (s *strip) tile(vectors int, last mask) {
	masks := make([]mask, vectors)
	masks[vectors-1] = last
	sums := s.start(vectors)
	if last == nil {
		s.eachVector(tileC, vectors, func(_, j int, p place) {
			if (j+1)*s.bytes%64 == 0 {
				s.prefetch(p.plus(s.bytes-1), 1)
			}
		})
	}
	step := func(a word, b place) {
		var row []vec
		for j, k := range masks {
			row = append(row, s.load(b.plus(j*s.bytes), k))
		}
		for i := range sums {
			x := s.factor(s.aAt(a, i))
			for j, sum := range sums[i] {
				s.gain(sum, x, row[j])
			}
		}
	}
	if s.listed {
		s.followList(step)
	} else {
		s.followStrides(step, last == nil && s.rows == simd.TileRows)
		s.unless(s.args.plus(tileInit), eq, 0, func() {
			s.eachVector(tileInit, vectors, func(i, j int, p place) { s.copyTo(sums[i][j], s.add(sums[i][j], s.load(p, masks[j]))) })
		})
	}
	s.eachVector(tileC, vectors, func(i, j int, p place) { s.store(p, sums[i][j], masks[j]) })
}

// start returns the sums of a tile.
func (s *strip) start(vectors int) [][]vec {
	sums := make([][]vec, s.rows)
	var bias word
	if s.listed {
		bias = s.register(s.args.plus(tileInit))
	}
	for i := range sums {
		for range vectors {
			if s.listed {
				sums[i] = append(sums[i], s.broadcast(at(bias)))
			} else {
				sums[i] = append(sums[i], s.zero())
			}
		}
		if s.listed {
			s.advance(bias, s.args.plus(tileInit+rowStride))
		}
	}
	return sums
}

func (s *strip) followList(step func(a word, b place)) {
	first, list := s.register(s.args.plus(tileA)), s.register(s.args.plus(tileSteps))
	s.repeat(s.args.plus(tileDepth), func() {
		a, b := s.register(at(list)), s.register(at(list).plus(8))
		s.advance(a, first)
		s.advance(b, s.panel)
		step(a, at(b))
		s.advance(list, 16)
	})
}

func (s *strip) followStrides(step func(a word, b place), prefetching bool) {
	a, b := s.register(s.args.plus(tileA)), s.register(s.panel)
	next := func() {
		step(a, at(b))
		s.advance(a, s.aCol)
		s.advance(b, s.bRow)
	}
	if !prefetching {
		s.repeat(s.args.plus(tileDepth), next)
		return
	}
	depth, ahead := s.register(s.args.plus(tileDepth)), s.register(s.args.plus(tileAhead))
	s.while(depth, simd.AheadSteps, func() {
		for i := range simd.AheadSteps {
			if next(); 64*i < simd.AheadBytes {
				s.prefetch(at(ahead).plus(64*i), 2)
			}
		}
		s.advance(ahead, s.args.plus(tileAhead+rowStride))
	})
	s.while(depth, 1, next)
}

// lanewise takes a line one vector at a time.
func (e *emitter) lanewise() {
	var fields simd.LaneArgs
	e.set("Lanewise", e.function("Lanewise", "LaneArgs", func(args place) {
		field := func(offset uintptr) place { return args.plus(int(offset)) }
		done := e.local(8) // in the frame, since the places need the registers
		e.scalarOp(move, done, 0)
		top := e.here(e.newLabel("places"))
		list := e.address(at(e.register(field(unsafe.Offsetof(fields.Places)))).indexed(e.register(done), 8))
		var places [simd.LinePlaces]word
		for i := range places {
			places[i] = e.register(at(list).plus(8 * i))
			e.advance(places[i], field(unsafe.Offsetof(fields.B)))
		}
		for part := 0; part < simd.LineBytes; part += e.bytes {
			var sums [simd.LinePlaces]vec
			bias := e.register(field(unsafe.Offsetof(fields.Init)))
			for i := range sums {
				sums[i] = e.load(at(bias).plus(part), nil)
			}
			step, weights := e.register(field(unsafe.Offsetof(fields.Steps))), e.register(field(unsafe.Offsetof(fields.A)))
			e.repeat(field(unsafe.Offsetof(fields.Depth)), func() {
				weight, tap := e.load(at(weights).indexed(e.register(at(step)), 1).plus(part), nil), e.register(at(step).plus(8))
				for i, sum := range sums {
					e.addProduct(sum, weight, e.load(at(places[i]).indexed(tap, 1).plus(part), nil))
				}
				e.advance(step, 16)
			})
			c := e.register(simd.LineBytes)
			e.scalarOp(multiply, c, done)
			e.advance(c, field(unsafe.Offsetof(fields.C)))
			for i, sum := range sums {
				e.store(at(c).plus(i*simd.LineBytes+part), sum, nil)
			}
		}
		e.advance(done, simd.LinePlaces)
		e.jumpIf(e.register(done), lt, field(unsafe.Offsetof(fields.Count)), top)
	}))
}

func (e *emitter) spin() {
	e.set("Lanes", e.lanes())
	e.set("Spin", e.function("Spin", "Args", func(args place) {
		var sums []vec
		for range 12 {
			sums = append(sums, e.one())
		}
		x, y := e.constant(0.001), e.constant(0.003)
		e.repeat(args, func() {
			for _, sum := range sums {
				e.addProduct(sum, x, y)
			}
		})
	}))
}
