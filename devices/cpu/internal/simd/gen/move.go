package main

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// transpose loads 16 bytes from each of several rows into a vector, so that the shuffles
// need not cross those pieces.
func (e *emitter) transpose() {
	side, pieces := 16/e.size, e.bytes/16
	e.set("Transpose", e.function("Transpose", "Args", func(args place) {
		s := e.newStream(args, 2)
		dst, src := s.rows[0], s.rows[1]
		dstRow, srcRow := e.register(s.operand(0).plus(rowStride)), e.register(s.operand(1).plus(rowStride))
		dstAt, srcAt := e.rowsAfter(dstRow, side), e.rowsAfter(srcRow, side)
		e.while(e.register(s.cols()), pieces*side, func() {
			to, from := e.register(dst), []word{e.register(src)}
			if pieces == 2 {
				from = append(from, e.address(at(src).indexed(srcRow, side)))
			}
			e.while(e.register(args), side, func() {
				var v []vec
				for i := range side {
					v = append(v, e.loadPieces(srcAt(from[0], i), srcAt(from[pieces-1], i)))
				}
				for n := 1; n < side; n *= 2 { // a perfect shuffle, log(side) times
					var next []vec
					for i := range side / 2 {
						next = append(next, e.apply(opZipFirst, v[i], v[i+side/2]), e.apply(opZipSecond, v[i], v[i+side/2]))
					}
					v = next
				}
				for i := range v {
					e.store(dstAt(to, i), v[i], nil)
				}
				for _, p := range from {
					e.advance(p, 16)
				}
				e.scalarOp(move, to, e.address(at(to).indexed(dstRow, side)))
			})
			e.advance(dst, e.bytes)
			e.scalarOp(move, src, e.address(at(src).indexed(srcRow, pieces*side)))
		})
	}))
}

// transposeLines reads and writes whole cache lines, so rows that compete for one set of the
// cache do not matter. It needs vectors of that length.
func (e *emitter) transposeLines() {
	side := e.lanes()
	e.set("TransposeLines", e.function("TransposeLines", "Args", func(args place) {
		s := e.newStream(args, 2)
		dstRow, srcRow := e.register(s.operand(0).plus(rowStride)), e.register(s.operand(1).plus(rowStride))
		band := e.register(side)
		e.scalarOp(multiply, band, srcRow)
		e.while(e.register(s.cols()), side, func() {
			to, corner := e.register(s.rows[0]), e.register(s.rows[1])
			e.while(e.register(args), side, func() {
				v, from := make([]vec, side), e.register(corner)
				for i := range v {
					v[i] = e.load(at(from), nil)
					e.prefetch(at(from).indexed(band, 1), 2)
					e.advance(from, srcRow)
				}
				for n := 1; n < side; n *= 2 {
					next := make([]vec, side)
					for i := range side / 2 {
						next[2*i], next[2*i+1] = e.zip(v[i], v[i+side/2])
					}
					v = next
				}
				for i := range v {
					e.store(at(to), v[i], nil)
					e.prefetch(at(to).plus(e.bytes), 2)
					e.advance(to, dstRow)
				}
				e.advance(corner, e.bytes)
			})
			e.advance(s.rows[0], e.bytes)
			e.advance(s.rows[1], band)
		})
	}))
}

// A mover moves a piece of a row: the lanes of its emitter.
type mover struct {
	dstSize, srcSize int // bytes for each column
	least            int // bytes in the shortest piece
	move             func(e *emitter, dst, src place, second word)
}

// box writes a kernel that needs no masks. It takes the longest vectors that fit a row, and
// the row's last piece overlaps the one before it.
func (e *emitter) box(name string, m mover) string {
	var fields simd.BoxArgs
	return e.function(name, "BoxArgs", func(args place) {
		field := func(offset uintptr) place { return args.plus(int(offset)) }
		dstField, srcField := field(unsafe.Offsetof(fields.Dst)), field(unsafe.Offsetof(fields.Src))
		dstPlane, srcPlane, second := e.register(dstField), e.register(srcField), e.register(field(unsafe.Offsetof(fields.Second)))
		dstRow, srcRow := e.register(dstField.plus(colStride)), e.register(srcField.plus(colStride))
		last, done := e.register(field(unsafe.Offsetof(fields.Cols))), e.newLabel("done")
		rows := func(piece *emitter, long bool) {
			e.scalarOp(retreat, last, piece.lanes())
			e.repeat(field(unsafe.Offsetof(fields.Planes)), func() {
				dst, src := e.register(dstPlane), e.register(srcPlane)
				e.repeat(field(unsafe.Offsetof(fields.Rows)), func() {
					moveAt := func(i word) { m.move(piece, e.column(dst, i, m.dstSize), e.column(src, i, m.srcSize), second) }
					if long {
						i := e.register(0)
						top := e.here(e.newLabel("piece"))
						moveAt(i)
						e.prefetch(e.column(src, i, m.srcSize).plus(1024), 1)
						e.advance(i, piece.lanes())
						e.jumpIf(i, lt, last, top)
					} else {
						e.unless(last, eq, 0, func() { m.move(piece, at(dst), at(src), second) })
					}
					moveAt(last)
					e.advance(dst, dstRow)
					e.advance(src, srcRow)
				})
				e.advance(dstPlane, dstField.plus(rowStride))
				e.advance(srcPlane, srcField.plus(rowStride))
			})
			e.jump(done)
		}
		e.unless(last, le, 2*e.lanes(), func() { rows(e, true) })
		for bytes := e.bytes; bytes >= m.least; bytes /= 2 {
			piece := e.emitter(bytes, e.size)
			e.unless(last, lt, piece.lanes(), func() { rows(piece, false) })
		}
		e.here(done)
	})
}

// column returns the place of column i, of any size.
func (e *emitter) column(row, i word, size int) place {
	if size > 8 {
		return e.column(e.address(at(row).indexed(i, 8)), i, size-8)
	}
	return at(row).indexed(i, size)
}

// shifted returns a place some bytes further on.
func (e *emitter) shifted(p place, bytes word) place { return at(e.address(p)).indexed(bytes, 1) }

func (e *emitter) boxes() {
	e.set("CopyBox", e.box("CopyBox", mover{e.size, e.size, e.size, func(e *emitter, dst, src place, _ word) {
		e.storeBytes(dst, e.loadBytes(src, e.bytes), e.bytes)
	}}))
	e.set("HalveBox", e.box("HalveBox", mover{e.size, 2 * e.size, 16, func(e *emitter, dst, src place, _ word) {
		// The second load starts an element early, so that it ends on the last even one.
		e.store(dst, e.evens(e.load(src, nil), e.swap(e.load(src.plus(e.bytes-e.size), nil), e.size)), nil)
	}}))
	e.set("QuarterBox", e.box("QuarterBox", mover{e.size, 4 * e.size, 16, func(e *emitter, dst, src place, _ word) {
		if e.lanes() == 2 {
			e.store(dst, e.apply(opZipFirst, e.loadBytes(src, e.size), e.loadBytes(src.plus(4*e.size), e.size)), nil)
			return
		}
		// Likewise the last load starts three elements early.
		first, last := e.evens(e.load(src, nil), e.load(src.plus(e.bytes), nil)), e.load(src.plus(3*e.bytes-3*e.size), nil)
		e.store(dst, e.evens(first, e.evens(e.load(src.plus(2*e.bytes), nil), e.swap(e.swap(last, e.size), 2*e.size))), nil)
	}}))
	e.set("ZipBox", e.box("ZipBox", mover{2 * e.size, e.size, 16, func(e *emitter, dst, src place, second word) {
		a, b := e.zip(e.load(src, nil), e.load(e.shifted(src, second), nil))
		e.store(dst, a, nil)
		e.store(dst.plus(e.bytes), b, nil)
	}}))
}

func (e *emitter) loadBFloats(p place) vec { return e.shiftLeft(e.loadSmall(p, unsignedShort), 16) }

// loadAs reads elements of some type as float32.
func (e *emitter) loadAs(d devices.DType, p place) vec {
	switch d {
	case devices.Bool, devices.Uint8:
		return e.apply(opFromInt, e.loadSmall(p, unsignedByte), nil)
	case devices.Int32:
		return e.apply(opFromInt, e.load(p, nil), nil)
	case devices.Float16:
		return e.loadSmall(p, half)
	case devices.BFloat16:
		return e.loadBFloats(p)
	case devices.Float64:
		return e.narrow(e.load(p, nil), e.load(p.plus(e.bytes), nil))
	}
	return e.load(p, nil)
}

// storeAs writes float32 elements as some type.
func (e *emitter) storeAs(d devices.DType, p place, x vec) {
	switch d {
	case devices.Bool:
		e.storeSmall(p, e.only(e.test(x, ne, e.zero()), e.bits(1)), unsignedByte)
	case devices.Float16:
		e.storeSmall(p, x, half)
	case devices.BFloat16:
		e.storeSmall(p, e.shiftRight(e.carried(e.plainNaN(x)), 16), unsignedShort)
	case devices.Float64:
		first, second := e.widen(x)
		e.store(p, first, nil)
		e.store(p.plus(e.bytes), second, nil)
	default:
		e.store(p, x, nil)
	}
}

// casts converts between the types for which a way through float32 gives the right result.
func (e *emitter) casts() {
	floats := []devices.DType{devices.Float16, devices.BFloat16, devices.Float32, devices.Float64}
	for _, to := range append([]devices.DType{devices.Bool}, floats...) {
		for _, from := range append([]devices.DType{devices.Bool, devices.Uint8, devices.Int32}, floats...) {
			if to == from || (from == devices.Int32 && to != devices.Float32) {
				continue
			}
			name := e.box(goName(from)+"To"+goName(to), mover{to.Size(), from.Size(), 16, func(e *emitter, dst, src place, _ word) {
				if to != devices.Bool || from != devices.Float64 {
					e.storeAs(to, dst, e.loadAs(from, src))
					return
				}
				d := e.emitter(e.bytes, 8) // a tiny number is true, though as a float32 it is 0
				e.storeAs(to, dst, e.narrow(d.truth(d.load(src, nil), ne, d.zero()), d.truth(d.load(src.plus(e.bytes), nil), ne, d.zero())))
			}})
			e.assign(fmt.Sprintf("Casts[devices.%s][devices.%s]", goName(to), goName(from)), name)
		}
	}
	e.assign("PairBox", e.box("PairBox", mover{4, 2, 16, func(e *emitter, dst, src place, second word) {
		e.store(dst, e.or(e.loadSmall(src, unsignedShort), e.loadBFloats(e.shifted(src, second))), nil)
	}}))
}

func goName(d devices.DType) string {
	return strings.Replace(strings.ToUpper(d.String()[:1])+d.String()[1:], "Bf", "BF", 1)
}
