package main

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// transpose loads 128 bits from each of two rows into a vector, so that the shuffles
// need not cross its halves. It is for AVX2.
func (e *emitter) transpose() {
	s := &stream{emitter: e, args: e.function("Transpose", "Transpose", "Args")}
	side := 16 / e.size
	dst, src := e.register(s.operand(0)), e.register(s.operand(1))
	dstRow, srcRow := e.register(s.operand(0).Offset(rowStride)), e.register(s.operand(1).Offset(rowStride))
	dstAt, srcAt := e.fourRows(dstRow), e.fourRows(srcRow)

	e.while(e.register(s.cols()), 2*side, func() {
		to, upper, lower := e.register(dst), e.register(src), e.GP64()
		e.LEAQ(at(src).Idx(srcRow, uint8(side)), lower)
		e.while(e.register(s.args), side, func() {
			var v []vec
			for i := range side {
				v = append(v, e.vec())
				e.VMOVUPS(srcAt(upper, i), v[i].AsX())
				e.VINSERTF128(operand.U8(1), srcAt(lower, i), v[i], v[i])
			}
			for n := 1; n < side; n *= 2 { // a perfect shuffle, log(side) times
				var next []vec
				for i := range side / 2 {
					next = append(next, e.emit(e.VUNPCKLPS, e.VUNPCKLPD, v[i+side/2], v[i]), e.emit(e.VUNPCKHPS, e.VUNPCKHPD, v[i+side/2], v[i]))
				}
				v = next
			}
			for i := range v {
				e.store(dstAt(to, i), v[i], nil)
			}
			e.ADDQ(imm(16), upper)
			e.ADDQ(imm(16), lower)
			e.LEAQ(at(to).Idx(dstRow, uint8(side)), to)
		})
		e.ADDQ(imm(32), dst)
		e.LEAQ(at(src).Idx(srcRow, uint8(2*side)), src)
	})
	e.finish()
}

// box copies or adds short rows with no masks: a row's last piece overlaps the one
// before it, and is read before anything is stored. It is for AVX2.
func (e *emitter) box(name string, add bool) {
	var fields simd.BoxArgs
	args := e.function(name, name, "BoxArgs")
	field := func(offset uintptr) operand.Mem { return args.Offset(int(offset)) }
	dstField, srcField := field(unsafe.Offsetof(fields.Dst)), field(unsafe.Offsetof(fields.Src))
	dstPlane, srcPlane := e.register(dstField), e.register(srcField)
	dstRow, srcRow := e.register(dstField.Offset(colStride)), e.register(srcField.Offset(colStride))
	length := e.register(field(unsafe.Offsetof(fields.Cols)))
	e.IMUL3Q(imm(e.size), length, length)

	for _, c := range []struct{ least, piece int }{{65, 32}, {32, 32}, {16, 16}, {8, 8}, {4, 4}} {
		if c.piece < e.size {
			break
		}
		move := map[int]instruction{32: e.VMOVUPS, 16: e.VMOVUPS, 8: e.VMOVSD, 4: e.VMOVSS}[c.piece]
		load := func(m operand.Mem) reg.Register {
			v := e.XMM()
			if c.piece == 32 {
				v = e.YMM()
			}
			move(m, v)
			return v
		}
		value := func(dst, src operand.Mem) reg.Register {
			v := load(src)
			if add {
				by(e, e.VADDPS, e.VADDPD)(load(dst), v, v)
			}
			return v
		}
		shorter := e.newLabel("shorter")
		e.CMPQ(length, imm(c.least))
		e.JL(shorter)
		e.SUBQ(imm(c.piece), length)
		e.repeat(field(unsafe.Offsetof(fields.Planes)), func() {
			dst, src := e.register(dstPlane), e.register(srcPlane)
			e.repeat(field(unsafe.Offsetof(fields.Rows)), func() {
				last := value(at(dst).Idx(length, 1), at(src).Idx(length, 1))
				if c.least > 2*c.piece {
					i := e.register(imm(0))
					top := e.here(e.newLabel("piece"))
					move(value(at(dst).Idx(i, 1), at(src).Idx(i, 1)), at(dst).Idx(i, 1))
					e.ADDQ(imm(c.piece), i)
					e.CMPQ(i, length)
					e.JL(top)
				} else {
					move(value(at(dst), at(src)), at(dst))
				}
				move(last, at(dst).Idx(length, 1))
				e.ADDQ(dstRow, dst)
				e.ADDQ(srcRow, src)
			})
			e.ADDQ(dstField.Offset(rowStride), dstPlane)
			e.ADDQ(srcField.Offset(rowStride), srcPlane)
		})
		e.finish()
		e.here(shorter)
	}
	e.finish()
}

// casts converts between float32 and the types that it most often meets. It is for
// AVX2, which implies the half-precision instructions.
func (e *emitter) casts() {
	if e.size != 4 {
		return
	}
	// narrowed packs the low 16 bits of each element, whose high bits are 0.
	narrowed := func(v vec) reg.Register {
		x := e.XMM()
		e.VEXTRACTF128(operand.U8(1), v, x)
		e.VPACKUSDW(x, v.AsX(), x)
		return x
	}
	fromBytes := func(dst, src operand.Mem) { e.store(dst, e.emit(e.VCVTDQ2PS, nil, e.emit(e.VPMOVZXBD, nil, src)), nil) }
	for _, c := range []struct {
		to, from string
		convert  func(dst, src operand.Mem)
	}{
		{"Float32", "Bool", fromBytes},
		{"Float32", "Uint8", fromBytes},
		{"Bool", "Float32", func(dst, src operand.Mem) {
			x := narrowed(e.only(e.test(e.load(src, nil), ne, e.zero()), e.bits(1)))
			e.VPACKUSWB(x, x, x)
			e.VMOVQ(x, dst)
		}},
		{"Float32", "Float16", func(dst, src operand.Mem) { e.store(dst, e.emit(e.VCVTPH2PS, nil, src), nil) }},
		{"Float16", "Float32", func(dst, src operand.Mem) { e.VCVTPS2PH(operand.U8(toNearest), e.load(src, nil), dst) }},
		{"Float32", "BFloat16", func(dst, src operand.Mem) { e.store(dst, e.shiftLeft(e.emit(e.VPMOVZXWD, nil, src), 16), nil) }},
		{"BFloat16", "Float32", func(dst, src operand.Mem) {
			x := e.load(src, nil)
			rounded := e.addBits(e.addBits(x, e.bits(0x7fff)), e.and(e.shiftRight(x, 16), e.bits(1)))
			e.VMOVUPS(narrowed(e.choose(e.isNaN(x), e.bits(0x7fc0), e.shiftRight(rounded, 16))), dst)
		}},
		{"Float64", "Float32", func(dst, src operand.Mem) {
			for half := range 2 {
				e.store(dst.Offset(32*half), e.emit(e.VCVTPS2PD, nil, src.Offset(16*half)), nil)
			}
		}},
		{"Float32", "Float64", func(dst, src operand.Mem) {
			for half := range 2 {
				x := e.XMM()
				e.VCVTPD2PSY(src.Offset(32*half), x)
				e.VMOVUPS(x, dst.Offset(16*half))
			}
		}},
	} {
		s := e.newStream(c.from+"To"+c.to, fmt.Sprintf("Casts[devices.%s][devices.%s]", c.to, c.from), 2)
		s.eachRow(func() {
			i := e.register(imm(0))
			e.while(e.register(s.cols()), simd.CastBlock, func() {
				c.convert(at(s.rows[0]).Idx(i, sizeOf(c.to)), at(s.rows[1]).Idx(i, sizeOf(c.from)))
				e.ADDQ(imm(simd.CastBlock), i)
			})
		})
	}
}

func sizeOf(name string) uint8 {
	d := devices.Bool
	for !strings.EqualFold(d.String(), name) {
		d++
	}
	return uint8(d.Size())
}
