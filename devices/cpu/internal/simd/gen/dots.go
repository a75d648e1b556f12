package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

func (e *emitter) dots() {
	e.set("Narrow", 3*e.lanes()/2)
	for rows := 1; rows <= simd.DotRows; rows++ {
		e.dotStrip(rows)
	}
}

// dotStrip takes the columns four at a time, and the last few one by one.
func (e *emitter) dotStrip(rows int) {
	args := e.function(fmt.Sprint("Dots", rows), fmt.Sprintf("Dots[%d]", rows-1), "TileArgs")
	column, c, init := e.register(args.Offset(tileB)), e.register(args.Offset(tileC)), e.register(args.Offset(tileInit))
	aRow, bCol := e.register(args.Offset(tileA+rowStride)), e.register(args.Offset(tileB+colStride))
	aAt, bAt := e.fourRows(aRow), e.fourRows(bCol)
	left := e.register(args.Offset(tileCols))

	for _, cols := range []int{4, 1} {
		e.while(left, cols, func() {
			sums := make([]vec, rows*cols)
			for i := range sums {
				sums[i] = e.zero()
			}
			a, b, depth := e.register(args.Offset(tileA)), e.register(column), e.register(args.Offset(tileDepth))
			e.while(depth, e.lanes(), func() {
				var xs []vec
				for i := range rows {
					xs = append(xs, e.load(aAt(a, i), nil))
				}
				for j := range cols {
					y := e.load(bAt(b, j), nil)
					for i, x := range xs {
						e.addProduct(sums[j*rows+i], x, y)
					}
				}
				e.ADDQ(imm(e.bytes), a)
				e.ADDQ(imm(e.bytes), b)
			})
			whole := e.newLabel("whole")
			e.JZ(whole)
			tail := e.firstLanes(depth)
			for j := range cols { // the mask takes a register, so A is loaded again for each column
				y := e.load(bAt(b, j), tail)
				for i := range rows {
					e.addProduct(sums[j*rows+i], e.load(aAt(a, i), tail), y)
				}
			}
			e.here(whole)
			for i, sum := range sums {
				sums[i] = e.across(sum, e.add)
			}

			// eachElement visits the tile's part of a matrix, and moves first past it.
			eachElement := func(first reg.GPVirtual, field int, visit func(sum vec, m operand.Mem)) {
				stride := e.register(args.Offset(field + rowStride))
				for n, sum := range sums {
					m := at(first)
					if i := n % rows; i > 0 {
						m = m.Idx(stride, uint8(i))
					}
					if visit(sum, m); n%rows == rows-1 {
						e.ADDQ(args.Offset(field+colStride), first)
					}
				}
			}
			plain := e.newLabel("plain")
			e.CMPQ(args.Offset(tileInit), imm(0))
			e.JE(plain)
			eachElement(init, tileInit, func(sum vec, m operand.Mem) { by(e, e.VADDPS, e.VADDPD)(e.broadcast(m), sum, sum) })
			e.here(plain)
			eachElement(c, tileC, func(sum vec, m operand.Mem) { e.storeFirst(m, sum) })
			e.LEAQ(at(column).Idx(bCol, uint8(cols)), column)
		})
	}
	e.finish()
}

// fourRows returns a function that addresses the first four rows after a base.
func (u *unit) fourRows(stride reg.GPVirtual) func(base reg.GPVirtual, i int) operand.Mem {
	triple := u.GP64()
	u.LEAQ(at(stride).Idx(stride, 2), triple)
	return func(base reg.GPVirtual, i int) operand.Mem {
		return [...]operand.Mem{at(base), at(base).Idx(stride, 1), at(base).Idx(stride, 2), at(base).Idx(triple, 1)}[i]
	}
}
