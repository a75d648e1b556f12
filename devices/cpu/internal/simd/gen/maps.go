package main

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// A formula is the vector form of a row of the table of operations.
type formula struct {
	cost int // rough nanoseconds for eight float32 elements
	f    func(a, b, c vec) vec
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

	all := map[devices.Op]formula{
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
		devices.Tanh:       unary(4, e.tanh),
		devices.Floor:      rounding(down),
		devices.Ceil:       rounding(up),
		devices.Round:      rounding(toNearest),
		devices.Trunc:      rounding(towardZero),
		devices.Sigmoid:    unary(4, e.sigmoid),
		devices.ReLU:       unary(1, func(a vec) vec { return e.atLeast(a, e.zero()) }),
		devices.GELUTanh:   unary(5, func(a vec) vec { return e.mul(floored(a), e.sigmoid(cubic(a, 1))) }),
		devices.SiLU:       unary(4, func(a vec) vec { return e.mul(floored(a), e.sigmoid(a)) }),
		devices.Softplus:   unary(12, func(a vec) vec { return e.add(e.atLeast(a, e.zero()), e.log1p(e.decay(e.neg(e.abs(a))))) }),
		devices.IsNaN:      unary(1, func(a vec) vec { return e.truth(a, unordered, a) }),
		devices.IsInf:      unary(1, func(a vec) vec { return e.truth(e.abs(a), eq, e.infinity()) }),
		devices.IsFinite:   unary(1, func(a vec) vec { return e.truth(e.abs(a), lt, e.infinity()) }),
		devices.Not:        unary(1, func(a vec) vec { return e.truth(a, eq, e.zero()) }),

		devices.Add:          binary(1, e.add),
		devices.Sub:          binary(1, e.sub),
		devices.Gap:          binary(1, func(a, b vec) vec { return e.only(e.test(a, ne, b), e.sub(a, b)) }),
		devices.Mul:          binary(1, e.mul),
		devices.Div:          binary(2, e.div),
		devices.Maximum:      binary(1, e.maximum),
		devices.Minimum:      binary(1, e.minimum),
		devices.Eq:           comparing(eq),
		devices.Ne:           comparing(ne),
		devices.Lt:           comparing(lt),
		devices.Le:           comparing(le),
		devices.Gt:           comparing(gt),
		devices.Ge:           comparing(ge),
		devices.And:          logical(e.and),
		devices.Or:           logical(e.or),
		devices.Xor:          logical(e.xor),
		devices.LeakyReLU:    binary(1, func(a, b vec) vec { return e.choose(e.test(a, gt, e.zero()), a, e.mul(a, b)) }),
		devices.ReLUGrad:     binary(1, func(a, b vec) vec { return e.only(e.test(b, notLe, e.zero()), a) }),
		devices.SigmoidGrad:  binary(1, func(a, b vec) vec { return e.mul(a, e.mul(b, e.sub(e.one(), b))) }),
		devices.TanhGrad:     binary(1, func(a, b vec) vec { return e.mul(a, e.subProduct(e.one(), b, b)) }),
		devices.GELUTanhGrad: binary(6, func(a, b vec) vec { b = held(b); return gated(a, cubic(b, 1), cubic(b, 3)) }),
		devices.SiLUGrad:     binary(5, func(a, b vec) vec { return gated(a, b, held(b)) }),

		devices.Where:  {1, func(a, b, c vec) vec { return e.choose(e.test(a, ne, e.zero()), b, c) }},
		devices.Clamp:  {1, func(a, b, c vec) vec { return e.minimum(e.maximum(a, b), c) }},
		devices.MulAdd: {1, func(a, b, c vec) vec { return e.addProduct(c, a, b) }},
	}
	if e.size == 4 {
		all[devices.Sin] = unary(12, func(a vec) vec { return e.sine(a, 0) })
		all[devices.Cos] = unary(12, func(a vec) vec { return e.sine(a, 0.25) })
		all[devices.Pow] = binary(30, e.pow)
		all[devices.Erf] = unary(8, e.erf)
		all[devices.GELU] = unary(6, func(a vec) vec {
			cdf, _ := e.normal(a)
			return e.mul(floored(a), cdf)
		})
		all[devices.GELUGrad] = binary(6, func(a, b vec) vec {
			cdf, bell := e.normal(b)
			return e.mul(a, e.addProduct(cdf, e.scaled(held(b), 1/(math.Sqrt2*math.SqrtPi)), bell))
		})
	}
	return all
}

func (e *emitter) maps() {
	formulas := e.formulas()
	for op := range devices.Op(devices.NumOps) {
		if f, ok := formulas[op]; ok {
			e.mapKernel(op, f)
			e.set("Cost[devices."+op.String()+"]", f.cost*e.size/4)
		}
	}
}

// mapKernel gives each input a cursor. For one that repeats an element, the cursor
// rests on a vector of copies on the stack.
func (e *emitter) mapKernel(op devices.Op, f formula) {
	arity := devices.Ops[op].Arity
	s := e.newStream(op.String(), "Map[devices."+op.String()+"]", 1+arity)
	unroll := 1
	switch { // as far as the formula leaves registers to spare
	case f.cost == 1 && arity < 3 && !devices.Ops[op].Predicate:
		unroll = 4
	case op == devices.Exp || op == devices.Tanh || op == devices.Sigmoid || op == devices.SiLU && e.bytes == 64:
		unroll = 3
	case f.cost <= 6 && op != devices.Log:
		unroll = 2
	}
	copies := e.GP64()
	e.LEAQ(e.AllocLocal((unroll*arity+1)*e.bytes).Offset(e.bytes-1), copies)
	e.ANDQ(imm(-e.bytes), copies)
	for i := range arity {
		step := e.register(s.operand(1 + i).Offset(colStride))
		e.TESTQ(step, step)
		e.CMOVQNE(e.register(imm(e.bytes)), step)
		s.cursors = append(s.cursors, cursor{e.GP64(), e.AllocLocal(8), e.AllocLocal(8)})
		e.MOVQ(step, s.cursors[i].step)
		e.IMUL3Q(imm(unroll), step, step)
		e.MOVQ(step, s.cursors[i].stride)
	}
	s.eachRow(func() {
		for i, c := range s.cursors {
			moves := e.newLabel("moves")
			e.MOVQ(s.rows[1+i], c.at)
			e.CMPQ(c.step, imm(0))
			e.JNE(moves)
			v := e.broadcast(at(c.at))
			e.LEAQ(at(copies).Offset(i*unroll*e.bytes), c.at)
			for n := range unroll {
				e.store(at(c.at).Offset(n*e.bytes), v, nil)
			}
			e.here(moves)
		}
		s.eachVector(unroll, func(int) {
			var in [3]vec
			for i, c := range s.cursors {
				in[i] = e.load(at(c.at).Offset(s.ahead), s.mask)
			}
			s.results = append(s.results, f.f(in[0], in[1], in[2]))
		})
	})
}
