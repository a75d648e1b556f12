package main

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A formula is the vector form of a row of the table of operations.
type formula struct {
	cost int // rough nanoseconds for eight float32 elements
	f    func(a, b, c vec) vec
}

// partial reports whether an operation's formula gives NaN for the rare inputs that it
// cannot serve. The table's Go function then takes those.
func (e *emitter) partial(op devices.Op) bool {
	return op == devices.Tan || op == devices.Mod || op == devices.FloorDiv || (e.size == 8 && (op == devices.Sin || op == devices.Cos))
}

func unary(cost int, f func(a vec) vec) formula {
	return formula{cost, func(a, _, _ vec) vec { return f(a) }}
}

func binary(cost int, f func(a, b vec) vec) formula {
	return formula{cost, func(a, b, _ vec) vec { return f(a, b) }}
}

func (e *emitter) formulas() map[devices.Op]formula {
	rounding := func(way int) formula { return unary(1, func(a vec) vec { return e.round(a, way) }) }
	comparing := func(r relation) formula { return binary(1, func(a, b vec) vec { return e.truth(a, r, b) }) }
	logical := func(f func(a, b vec) vec) formula {
		return binary(1, func(a, b vec) vec { return f(e.truth(a, ne, e.zero()), e.truth(b, ne, e.zero())) })
	}
	const linear = 2 * math.Sqrt2 / math.SqrtPi
	cubic := func(a vec, weight float64) vec {
		return e.mul(a, e.polynomial(e.mul(a, a), []float64{linear, weight * linear * 0.044715}))
	}
	// gated is the gradient of x*sigmoid(u), where slope is x*du/dx.
	gated := func(g, u, slope vec) vec {
		s, rest := e.sigmoids(u)
		return e.mul(g, e.mul(e.addProduct(e.one(), slope, rest), s))
	}
	// Past ±1e4 a gate is exactly 0 or 1. Holding its factor there keeps infinity from meeting zero.
	floored := func(a vec) vec { return e.atLeast(a, e.constant(-1e4)) }
	held := func(a vec) vec { return e.atMost(floored(a), e.constant(1e4)) }

	return map[devices.Op]formula{
		devices.Copy:       unary(1, func(a vec) vec { return a }),
		devices.Neg:        unary(1, e.neg),
		devices.Abs:        unary(1, e.abs),
		devices.Sign:       unary(1, func(a vec) vec { return e.sub(e.truth(a, gt, e.zero()), e.truth(a, lt, e.zero())) }),
		devices.Square:     unary(1, func(a vec) vec { return e.mul(a, a) }),
		devices.Reciprocal: unary(2, func(a vec) vec { return e.div(e.one(), a) }),
		devices.Sqrt:       unary(2, e.sqrt),
		devices.Rsqrt:      unary(3, func(a vec) vec { return e.div(e.one(), e.sqrt(a)) }),
		devices.Exp:        unary(4, e.exp),
		devices.Log:        unary(6, e.log),
		devices.Log1p:      unary(8, e.log1p),
		devices.Expm1:      unary(5, e.expm1),
		devices.Log2:       unary(7, e.log2),
		devices.Log10:      unary(7, e.log10),
		devices.Sin:        unary(by(e, 12, 6), e.sin),
		devices.Cos:        unary(by(e, 12, 6), e.cos),
		devices.Tan:        unary(7, e.tan),
		devices.Asin:       unary(7, e.asin),
		devices.Acos:       unary(7, e.acos),
		devices.Atan:       unary(7, e.atan),
		devices.Sinh:       unary(7, e.sinh),
		devices.Cosh:       unary(7, e.cosh),
		devices.Erf:        unary(by(e, 8, 12), e.erf),
		devices.GELU: unary(by(e, 6, 10), func(a vec) vec {
			cdf, _ := e.normal(a)
			return e.mul(floored(a), cdf)
		}),
		devices.Tanh:     unary(4, e.tanh),
		devices.Floor:    rounding(down),
		devices.Ceil:     rounding(up),
		devices.Round:    rounding(toNearest),
		devices.Trunc:    rounding(towardZero),
		devices.Sigmoid:  unary(4, e.sigmoid),
		devices.ReLU:     unary(1, func(a vec) vec { return e.atLeast(a, e.zero()) }),
		devices.GELUTanh: unary(5, func(a vec) vec { return e.mul(floored(a), e.sigmoid(cubic(a, 1))) }),
		devices.SiLU:     unary(4, func(a vec) vec { return e.mul(floored(a), e.sigmoid(a)) }),
		devices.Softplus: unary(6, func(a vec) vec { return e.add(e.softTail(a), e.atLeast(a, e.zero())) }),
		devices.HardSwish: unary(1, func(a vec) vec {
			a = e.atLeast(a, e.constant(-3))
			return e.mul(a, e.atMost(e.scaled(e.plus(a, 3), 1.0/6), e.one()))
		}),
		devices.IsNaN:    unary(1, func(a vec) vec { return e.truth(a, unordered, a) }),
		devices.IsInf:    unary(1, func(a vec) vec { return e.truth(e.abs(a), eq, e.infinity()) }),
		devices.IsFinite: unary(1, func(a vec) vec { return e.truth(e.abs(a), lt, e.infinity()) }),
		devices.Not:      unary(1, func(a vec) vec { return e.truth(a, eq, e.zero()) }),

		devices.Add:         binary(1, e.add),
		devices.Sub:         binary(1, e.sub),
		devices.Gap:         binary(1, func(a, b vec) vec { return e.only(e.test(a, ne, b), e.sub(a, b)) }),
		devices.Mul:         binary(1, e.mul),
		devices.Div:         binary(2, e.div),
		devices.FloorDiv:    binary(4, func(a, b vec) vec { return e.divide(a, b, false) }),
		devices.Mod:         binary(4, func(a, b vec) vec { return e.divide(a, b, true) }),
		devices.Pow:         binary(by(e, 30, 15), e.pow),
		devices.Atan2:       binary(9, e.atan2),
		devices.Maximum:     binary(1, e.maximum),
		devices.Minimum:     binary(1, e.minimum),
		devices.Eq:          comparing(eq),
		devices.Ne:          comparing(ne),
		devices.Lt:          comparing(lt),
		devices.Le:          comparing(le),
		devices.Gt:          comparing(gt),
		devices.Ge:          comparing(ge),
		devices.And:         logical(e.and),
		devices.Or:          logical(e.or),
		devices.Xor:         logical(e.xor),
		devices.LeakyReLU:   binary(1, func(a, b vec) vec { return e.choose(e.test(a, gt, e.zero()), a, e.mul(a, b)) }),
		devices.ReLUGrad:    binary(1, func(a, b vec) vec { return e.only(e.test(b, notLe, e.zero()), a) }),
		devices.SigmoidGrad: binary(1, func(a, b vec) vec { return e.mul(a, e.mul(b, e.sub(e.one(), b))) }),
		devices.TanhGrad:    binary(1, func(a, b vec) vec { return e.mul(a, e.subProduct(e.one(), b, b)) }),
		devices.GELUGrad: binary(by(e, 6, 10), func(a, b vec) vec {
			cdf, bell := e.normal(b)
			return e.mul(a, e.addProduct(cdf, e.scaled(held(b), 1/(math.Sqrt2*math.SqrtPi)), bell))
		}),
		devices.GELUTanhGrad: binary(6, func(a, b vec) vec { b = held(b); return gated(a, cubic(b, 1), cubic(b, 3)) }),
		devices.SiLUGrad:     binary(5, func(a, b vec) vec { return gated(a, b, held(b)) }),
		devices.FillNaN:      binary(1, func(a, b vec) vec { return e.choose(e.isNaN(a), b, a) }),
		devices.ELU: binary(4, func(a, b vec) vec {
			below := e.mul(e.growth(e.atMost(e.atLeast(a, e.constant(-50)), e.zero()), 0), b)
			return e.choose(e.test(a, gt, e.zero()), a, below)
		}),
		devices.ELUGrad: binary(4, func(a, b vec) vec { return e.mul(e.exp(e.atMost(b, e.zero())), a) }),
		devices.Huber: binary(1, func(a, b vec) vec {
			size := e.abs(a)
			near := e.atMost(b, size)
			return e.mul(near, e.subProduct(size, near, e.constant(0.5)))
		}),
		devices.LogLoss: binary(6, func(a, b vec) vec {
			tail, miss := e.softTail(a), e.sub(e.truth(a, gt, e.zero()), b)
			return e.add(tail, e.only(e.test(miss, ne, e.zero()), e.mul(a, miss)))
		}),
		devices.LogLossSlope: binary(4, func(a, b vec) vec {
			t := e.decay(e.or(a, e.bits(e.signBit())))
			small, positive := e.div(t, e.plus(t, 1)), e.test(a, gt, e.zero())
			return e.add(e.sub(e.only(positive, e.one()), b), e.choose(positive, e.neg(small), small))
		}),

		devices.Where:  {1, func(a, b, c vec) vec { return e.choose(e.test(a, ne, e.zero()), b, c) }},
		devices.Clamp:  {1, func(a, b, c vec) vec { return e.minimum(e.maximum(a, b), c) }},
		devices.MulAdd: {1, func(a, b, c vec) vec { return e.addProduct(c, a, b) }},
	}
}

func (e *emitter) maps() {
	formulas := e.formulas()
	for op := range devices.Op(devices.NumOps) {
		f, ok := formulas[op]
		if !ok {
			continue
		}
		kernel := e.mapKernel(op.String(), devices.Ops[op].Arity, f, e.partial(op))
		if e.partial(op) {
			kernel = fmt.Sprintf("completed[float%d](devices.%v, %s)", 8*e.size, op, kernel)
		} else if op == devices.Pow {
			kernel = fmt.Sprintf("byExponent[float%d](%s, %s, %s, %s)", 8*e.size, kernel, e.mapKernel("Cube", 1, unary(1, e.cube), false),
				e.mapKernel("Root", 1, unary(2, e.root), false), e.mapKernel("InverseRoot", 1, unary(3, e.inverseRoot), false))
		}
		e.set("Map[devices."+op.String()+"]", kernel)
		e.set("Cost[devices."+op.String()+"]", f.cost*e.size/4)
	}
	e.set("AfterMul[devices.Mul]", e.mapKernel("MulThenMul", 3, formula{1, func(a, b, c vec) vec { return e.mul(e.mul(a, b), c) }}, false))
	e.set("AfterMul[devices.Add]", e.mapKernel("MulThenAdd", 3, formula{1, func(a, b, c vec) vec { return e.add(e.mul(a, b), c) }}, false))
}

// mapKernel gives each input a cursor. For one that repeats an element, the cursor
// rests on a vector of copies in the frame.
func (e *emitter) mapKernel(name string, arity int, f formula, totalled bool) string {
	most := 1
	switch {
	case f.cost == 1:
		most = 4
	case f.cost > 1 && f.cost <= 6 && e.registers == 32:
		most = 4
	case f.cost <= 4:
		most = 3
	case f.cost <= 12:
		most = 2
	}
	return e.unrolled(name, "Args", most, func(args place, unroll int) {
		s := e.newStream(args, 1+arity)
		copies := e.address(e.local((unroll*arity + 1) * e.bytes).plus(e.bytes - 1))
		e.scalarOp(keepBits, copies, -e.bytes)
		if s.costly, s.cheap = f.cost > 4, f.cost <= 2; totalled {
			s.total = e.zero()
		}
		for i := range arity {
			c, step := cursor{e.register(0), e.local(8), e.local(8)}, e.register(s.operand(1+i).plus(colStride))
			e.unless(step, eq, 0, func() { e.scalarOp(move, step, e.bytes) })
			e.scalarOp(move, c.step, step)
			e.scalarOp(multiply, step, e.register(unroll))
			e.scalarOp(move, c.stride, step)
			s.cursors = append(s.cursors, c)
		}
		s.eachRow(func() {
			for i, c := range s.cursors {
				e.scalarOp(move, c.at, s.rows[1+i])
				e.unless(c.step, ne, 0, func() {
					v := e.broadcast(at(c.at))
					e.scalarOp(move, c.at, e.address(at(copies).plus(i*unroll*e.bytes)))
					for n := range unroll {
						e.store(at(c.at).plus(n*e.bytes), v, nil)
					}
				})
			}
			s.eachVector(unroll, func(int) {
				var in [3]vec
				for i, c := range s.cursors {
					in[i] = e.load(at(c.at).plus(s.ahead), s.mask)
				}
				s.results = append(s.results, f.f(in[0], in[1], in[2]))
			})
		})
		if totalled {
			e.storeBytes(args.plus(int(unsafe.Offsetof(simd.Args{}.Total))), e.across(s.total, e.size, e.add), e.size)
		}
	})
}
