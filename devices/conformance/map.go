package conformance

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/devices"
)

func mapCases() []Case {
	var cases []Case
	for op := range devices.Op(devices.NumOps) {
		dtypes := floats
		if devices.Ops[op].Int != nil {
			dtypes = all
		}
		quick := op == devices.Add || op == devices.GELU
		cases = append(cases, each("Map/"+op.String(), dtypes, quick, func(t *trial) { mapOp(t, op) })...)
	}
	return slices.Concat(cases,
		each("Map/Layouts", all, false, mapLayouts), each("Map/Casts", all, false, mapCasts),
		each("Map/Mixed", all, false, mapMixed), each("Map/DivideByZero", all[1:4], false, divideByZero),
	)
}

var (
	hardFloats = mapped([]float64{
		0, math.Copysign(0, -1), 1, -1, 2, 0.5, -0.5, 2.5, -3.5, 1e-5, -1e-20, 9, -9, 30, -30, 80, -80, 100, -200, 1000,
		math.Inf(1), math.Inf(-1), math.NaN(),
	}, floatValue)
	hardInts = mapped([]int64{0, 1, -1, 255, 256, 1<<24 + 1, math.MaxInt32, math.MinInt32, 1<<53 + 1, math.MaxInt64, math.MinInt64}, intValue)
)

// hard returns a source of ordinary values, mixed with those at the edges.
func (t *trial) hard(d devices.DType) func() value {
	switch {
	case d == devices.Bool:
		return t.ordinary(d)
	case d.IsFloat():
		return t.sometimes(3, func() value { return floatValue(2 * t.rand.NormFloat64()) }, hardFloats...)
	}
	return t.sometimes(3, t.ordinary(d), hardInts...)
}

func scalar(v value) *tensor {
	if v.integer {
		return &tensor{View: devices.IntScalar(v.n)}
	}
	return &tensor{View: devices.Scalar(v.f)}
}

// mapOp checks an operation's values, with tensor and with scalar operands.
func mapOp(t *trial, op devices.Op) {
	info, result := &devices.Ops[op], t.dtype
	if info.Predicate {
		result = devices.Bool
	}
	for round, n := range []int{1031, 37, 37, 37}[:min(2*info.Arity-1, 4)] {
		operands := [3]*tensor{none, none, none}
		for i := range info.Arity {
			next := t.hard(t.dtype)
			if hard := next; i == 1 && info.Divides && !t.dtype.IsFloat() {
				next = func() (v value) {
					for v.n == 0 {
						v = hard().as(t.dtype)
					}
					return v
				}
			}
			if i == 0 && strings.HasSuffix(info.Name, "Grad") {
				next = t.ordinary(t.dtype) // infinity times a slope that underflows has no one answer
			}
			if operands[i] = scalar(next().as(t.dtype)); i != round-1 {
				operands[i] = t.input(t.dtype, dense, next, n)
			}
		}
		t.checkMap(op, t.dtype, t.output(result, dense, n), operands)
	}
}

func (t *trial) checkMap(op devices.Op, compute devices.DType, dst *tensor, operands [3]*tensor) {
	t.must(t.device.Map(op, compute, dst.View, operands[0].View, operands[1].View, operands[2].View))
	info, as := &devices.Ops[op], compute.Arithmetic()
	var in [3][]value
	for i := range in {
		in[i] = mapped(operands[min(i, info.Arity-1)].broadcast(dst.Dims()...).values(), func(v value) value { return v.as(as) })
	}
	want := make([]value, dst.Len())
	for i := range want {
		if a, b, c := in[0][i], in[1][i], in[2][i]; as.IsFloat() {
			want[i] = floatValue(info.Float(a.f, b.f, c.f))
		} else {
			want[i] = intValue(info.Int(a.n, b.n, c.n)).as(max(as, devices.Uint8))
		}
	}
	if ulps, scale := tolerance(op); ulps > 0 && as.IsFloat() {
		if (op == devices.Pow || op == devices.Acos) && as == devices.Float64 {
			ulps = 2048 // Go's functions are less exact than C's: one multiplies repeatedly, and one cancels
		}
		t.expect(info.Name, dst, mapped(want, func(v value) float64 { return v.f }), ulps, scale)
	} else {
		t.expectValues(info.Name, dst, mapped(want, func(v value) value { return v.as(max(as, devices.Uint8)) }))
	}
	t.next()
}

// tolerance returns the error that any device may make, in the terms of expect.
func tolerance(op devices.Op) (ulps, scale float64) {
	switch op {
	case devices.Copy, devices.Neg, devices.Abs, devices.Sign, devices.Floor, devices.Ceil, devices.Round, devices.Trunc,
		devices.Add, devices.Sub, devices.Mul, devices.Square, devices.ReLU, devices.ReLUGrad, devices.LeakyReLU,
		devices.Maximum, devices.Minimum, devices.Where, devices.Clamp, devices.FillNaN:
		return 0, 0
	case devices.GELU, devices.GELUTanh, devices.Mod, devices.MulAdd, devices.TanhGrad, devices.LogLoss, devices.LogLossSlope: // these subtract
		return 8, 16
	case devices.GELUGrad, devices.GELUTanhGrad, devices.SiLUGrad: // and these scale such a difference
		return 8, 8
	case devices.Pow: // which magnifies the rounding of a logarithm
		return 256, 0
	}
	if devices.Ops[op].Predicate {
		return 0, 0
	}
	return 16, 0
}

// mapLayouts checks the walk over views, with broadcasting and in place.
func mapLayouts(t *trial) {
	shapes := [][]int{{}, {1}, {0}, {3, 0, 2}, {7, 1}, {70, 3}, {33, 17}, {67, 131}, {3, 5, 9, 11}, {2, 1, 2, 2, 1, 2, 2, 1, 2, 2, 2, 3}}
	for _, shape := range shapes {
		for _, l := range layouts {
			t.checkMap(devices.Copy, t.dtype, t.output(t.dtype, t.anyLayout(), shape...), [3]*tensor{t.random(t.dtype, l, shape...), none, none})

			smaller := slices.Clone(shape[t.rand.IntN(len(shape)+1):])
			for axis := range smaller {
				smaller[axis] = pick(t, smaller[axis], smaller[axis], 1)
			}
			a, b := t.random(t.dtype, t.anyLayout(), shape...), t.random(t.dtype, t.anyLayout(), smaller...)
			t.checkMap(devices.Sub, t.dtype, t.output(t.dtype, l, shape...), [3]*tensor{a, b, none})

			a, b = t.random(t.dtype, l, shape...), t.random(t.dtype, t.anyLayout(), smaller...)
			t.checkMap(devices.Sub, t.dtype, a, [3]*tensor{b, a, none})
		}
		t.checkMap(devices.Copy, t.dtype, t.output(t.dtype, t.anyLayout(), shape...), [3]*tensor{scalar(t.ordinary(t.dtype)()), none, none})
	}
	const long = 150_001
	t.checkMap(devices.Sub, t.dtype, t.output(t.dtype, dense, long), [3]*tensor{t.random(t.dtype, dense, long), t.random(t.dtype, dense, long), none})
}

func mapCasts(t *trial) {
	for _, from := range all {
		if !t.supports(from) {
			continue
		}
		next := t.sometimes(8, t.hard(from), floatValue(3e9), floatValue(-1e19), floatValue(65520), floatValue(255.9), floatValue(3e-6))
		for _, compute := range []devices.DType{from, t.dtype} {
			t.checkMap(devices.Copy, compute, t.output(t.dtype, dense, 301), [3]*tensor{t.input(from, dense, next, 301), none, none})
		}
	}
}

// mapMixed checks that operands are converted to the type of the arithmetic.
func mapMixed(t *trial) {
	for _, other := range []devices.DType{devices.Bool, devices.Int64, devices.Float32} {
		a, b := t.input(other, padded, t.hard(other), 5, 19), t.input(t.dtype, dense, t.hard(t.dtype), 19)
		t.checkMap(devices.Add, t.dtype, t.output(other, dense, 5, 19), [3]*tensor{a, b, none})
	}
	cond, a := t.random(devices.Bool, dense, 5, 1), t.random(t.dtype, transposed, 5, 19)
	t.checkMap(devices.Where, t.dtype, t.output(t.dtype, dense, 5, 19), [3]*tensor{cond, a, scalar(intValue(1))})
}

func divideByZero(t *trial) {
	for _, op := range []devices.Op{devices.FloorDiv, devices.Mod} {
		dst, a, b := t.output(t.dtype, dense, 99), t.random(t.dtype, dense, 99), t.input(t.dtype, dense, t.between(0, 3), 99)
		if err := t.late(t.device.Map(op, t.dtype, dst.View, a.View, b.View, none.View)); !errors.Is(err, devices.ErrDivideByZero) {
			t.failf("%v by zero gave %v, want ErrDivideByZero", op, err)
		}
		t.next()
	}
}
