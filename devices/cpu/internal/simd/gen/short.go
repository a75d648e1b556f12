package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// shortOps are the commonest of the operations that cost less than converting their operands.
var shortOps = []devices.Op{
	devices.Neg, devices.Abs, devices.Sign, devices.Square, devices.Sqrt, devices.Rsqrt, devices.Reciprocal, devices.ReLU,
	devices.Floor, devices.Ceil, devices.Round, devices.Trunc, devices.Add, devices.Sub, devices.Mul, devices.Div,
	devices.Maximum, devices.Minimum, devices.LeakyReLU, devices.ReLUGrad, devices.Clamp,
}

// shorts writes the kernels of simd.Short.
func (e *emitter) shorts() {
	formulas := e.formulas()
	for coding, d := range []devices.DType{simd.Halves: devices.Float16, simd.BFloats: devices.BFloat16} {
		set := func(field, kernel string) { e.assign(fmt.Sprintf("Short[%v].%s", simd.Coding(coding), field), kernel) }
		for _, op := range shortOps {
			set("Map[devices."+op.String()+"]", e.shortMap(op, formulas[op], d))
		}
		for _, op := range simd.ColumnOps {
			if op.Operands() == "rv" {
				set("Row["+op.String()+"]", e.rowKernel(op, d))
				set("Column["+op.String()+"]", e.columnKernel(op, d))
			}
		}
		set("Round", e.mapKernel("To"+goName(d), 1, unary(1, func(a vec) vec { return e.roundedTo(d, a) }), false))
	}
}

func (e *emitter) roundedTo(d devices.DType, x vec) vec {
	if d == devices.BFloat16 {
		return e.upperHalf(e.carried(e.plainNaN(x)))
	}
	room := e.local(e.bytes / 2)
	e.storeAs(d, room, x)
	return e.loadAs(d, room)
}

// plainNaN replaces any NaN by one whose lower half is zeros.
func (e *emitter) plainNaN(x vec) vec { return e.choose(e.isNaN(x), e.constant(math.NaN()), x) }

// carried returns bits whose upper half is the nearest bfloat16. A NaN's lower half must be zeros.
func (e *emitter) carried(x vec) vec {
	return e.addBits(e.addBits(x, e.bits(0x7fff)), e.and(e.shiftRight(x, 16), e.bits(1)))
}

func (e *emitter) upperHalf(x vec) vec { return e.and(x, e.bits(0xffff0000)) }

func (e *emitter) shortMap(op devices.Op, f formula, d devices.DType) string {
	return e.function(op.String()+goName(d), "Args", func(args place) {
		s := e.newStream(args, 1+devices.Ops[op].Arity)
		if op == devices.Neg || op == devices.Abs {
			s.signRows(op)
			return
		}
		done := e.newLabel("done")
		if len(s.rows) > 2 {
			e.unless(s.operand(2).plus(colStride), ne, 0, func() {
				s.shortRows(d, f, 2, false)
				e.jump(done)
			})
		}
		s.shortRows(d, f, len(s.rows), op.Selects())
		e.here(done)
	})
}

// signRows flips or clears the sign bits, which needs no conversion.
func (s *stream) signRows(op devices.Op) {
	const signs = 0x80008000
	s.eachRow(func() {
		s.offset = s.register(0)
		s.while(s.register(s.cols()), 2*s.lanes(), func() {
			if op == devices.Neg {
				s.put(0, s.xor(s.get(1), s.bits(signs)))
			} else {
				s.put(0, s.and(s.get(1), s.bits(math.MaxUint32^signs)))
			}
			s.advance(s.offset, s.bytes)
		})
	})
}

// shortRows takes the operands from the given one on as scalars. If it is exact, the formula needs no
// rounding. It splits bfloat16s into the even and the odd, which moves nothing between elements.
func (s *stream) shortRows(d devices.DType, f formula, firstScalar int, exact bool) {
	s.eachRow(func() {
		var scalars [4]vec
		for i := firstScalar; i < len(s.rows); i++ {
			scalars[i] = s.plainNaN(s.broadcast(at(s.rows[i])))
		}
		s.offset, s.ahead = s.register(0), 0
		s.while(s.register(s.cols()), 2*s.lanes(), func() {
			in := [2][]vec{slices.Clone(scalars[:]), slices.Clone(scalars[:])}
			for i := 1; i < firstScalar; i++ {
				if d == devices.BFloat16 {
					both := s.get(i)
					in[0][i], in[1][i] = s.shiftLeft(both, 16), s.upperHalf(both)
				} else {
					in[0][i], in[1][i] = s.loadAs(d, s.place(i)), s.loadAs(d, s.place(i).plus(s.bytes/2))
				}
			}
			var out [2]vec
			s.interleave(2, func(n int) {
				if out[n] = f.f(in[n][1], in[n][2], in[n][3]); d == devices.BFloat16 && !exact {
					out[n] = s.carried(out[n])
				}
			})
			switch {
			case d == devices.Float16:
				s.storeAs(d, s.place(0), out[0])
				s.storeAs(d, s.place(0).plus(s.bytes/2), out[1])
			case exact:
				s.put(0, s.or(s.shiftRight(out[0], 16), out[1]))
			default:
				s.put(0, s.or(s.shiftRight(out[0], 16), s.upperHalf(out[1])))
			}
			s.advance(s.offset, s.bytes)
		})
	})
}
