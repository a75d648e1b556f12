package main

import (
	"fmt"
	"unsafe"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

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
)

func (e *emitter) tiles() {
	e.set("Panel", e.vectors*e.lanes())
	e.set("Block", fmt.Sprint(8*e.bytes, " << 10")) // half of L2 on most processors of each width
	for rows := 1; rows <= simd.TileRows; rows++ {
		e.strip(rows)
	}
}

// A strip is the GEMM kernel for a number of rows.
type strip struct {
	*emitter
	args          operand.Mem
	rows          int
	panel, offset reg.GPVirtual    // the current panel of B, and the bytes into a row of C
	aRow          [6]reg.GPVirtual // 1, 3 and 5 times A's row stride
	aCol, bRow    reg.GPVirtual
}

func (e *emitter) strip(rows int) {
	args := e.function(fmt.Sprint("Tile", rows), fmt.Sprintf("Tile[%d]", rows-1), "TileArgs")
	s := &strip{emitter: e, args: args, rows: rows, panel: e.register(args.Offset(tileB)), offset: e.register(imm(0))}
	s.aCol, s.bRow = e.register(args.Offset(tileA+colStride)), e.register(args.Offset(tileB+rowStride))
	s.aRow[1] = e.register(args.Offset(tileA + rowStride))
	for times := 3; times < rows; times += 2 {
		s.aRow[times] = e.GP64()
		e.LEAQ(at(s.aRow[1]).Idx(s.aRow[1], uint8(times-1)), s.aRow[times])
	}

	left := e.register(args.Offset(tileCols))
	e.while(left, e.vectors*e.lanes(), func() {
		s.tile(e.vectors, nil)
		e.ADDQ(args.Offset(tileB+colStride), s.panel)
		e.ADDQ(imm(e.vectors*e.bytes), s.offset)
	})
	done := e.newLabel("done")
	e.JZ(done)
	for vectors := 1; vectors <= e.vectors; vectors++ {
		wider := e.newLabel("wider")
		e.CMPQ(left, imm(e.lanes()))
		e.JG(wider)
		s.tile(vectors, e.firstLanes(left))
		e.JMP(done)
		e.here(wider)
		e.SUBQ(imm(e.lanes()), left)
	}
	e.here(done)
	e.finish()
}

// tile computes some vectors of each row, the last of them under a mask.
func (s *strip) tile(vectors int, last mask) {
	masks := make([]mask, vectors)
	masks[vectors-1] = last
	sums := make([][]vec, s.rows)
	for i := range sums {
		for range vectors {
			sums[i] = append(sums[i], s.zero())
		}
	}
	// eachVector visits the tile's part of a matrix.
	eachVector := func(field int, visit func(i, j int, m operand.Mem)) {
		row := s.register(s.args.Offset(field))
		s.ADDQ(s.offset, row)
		for i := range s.rows {
			if i > 0 {
				s.ADDQ(s.args.Offset(field+rowStride), row)
			}
			for j := range vectors {
				visit(i, j, at(row).Offset(j*s.bytes))
			}
		}
	}
	if last == nil {
		eachVector(tileC, func(_, j int, m operand.Mem) {
			if (j+1)*s.bytes%64 == 0 {
				s.PREFETCHT0(m.Offset(s.bytes - 1))
			}
		})
	}

	a, b := s.register(s.args.Offset(tileA)), s.register(s.panel)
	step := func() {
		var row []vec
		for j, k := range masks {
			row = append(row, s.load(at(b).Offset(j*s.bytes), k))
		}
		for i := range sums {
			x := s.broadcast(s.element(a, i))
			for j, sum := range sums[i] {
				s.addProduct(sum, x, row[j])
			}
		}
		s.ADDQ(s.aCol, a)
		s.ADDQ(s.bRow, b)
	}
	if last == nil && s.rows == simd.TileRows {
		depth, ahead := s.register(s.args.Offset(tileDepth)), s.register(s.args.Offset(tileAhead))
		s.while(depth, simd.AheadSteps, func() {
			for i := range simd.AheadSteps {
				if step(); 64*i < simd.AheadBytes {
					s.PREFETCHT1(at(ahead).Offset(64 * i))
				}
			}
			s.ADDQ(s.args.Offset(tileAhead+rowStride), ahead)
		})
		s.while(depth, 1, step)
	} else {
		s.repeat(s.args.Offset(tileDepth), step)
	}

	plain := s.newLabel("plain")
	s.CMPQ(s.args.Offset(tileInit), imm(0))
	s.JE(plain)
	eachVector(tileInit, func(i, j int, m operand.Mem) {
		var init operand.Op = m
		if masks[j] != nil {
			init = s.load(m, masks[j])
		}
		by(s.emitter, s.VADDPS, s.VADDPD)(init, sums[i][j], sums[i][j])
	})
	s.here(plain)
	eachVector(tileC, func(i, j int, m operand.Mem) { s.store(m, sums[i][j], masks[j]) })
}

// element returns the address of row i in the column of A at a.
func (s *strip) element(a reg.GPVirtual, i int) operand.Mem {
	switch {
	case i == 0:
		return at(a)
	case i%2 == 1:
		return at(a).Idx(s.aRow[i], 1)
	}
	return at(a).Idx(s.aRow[1], uint8(i))
}

func (e *emitter) spin() {
	args := e.function("Spin", "Spin", "Args")
	e.set("Lanes", e.lanes())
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
	e.finish()
}
