package limits

import (
	"math"
	"testing"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

var extremes = []float64{-inf, -3e38, -1e30, -1e15, -200, -2, -0.5, -1e-30, 0, 1e-30, 1e-15, 0.5, 1, 2, 200, 1e15, 1e30, 3e38, inf}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
func normal(x float64) float64   { return math.Erfc(-x/math.Sqrt2) / 2 }

func step(x, below, above float64) float64 {
	if x > 0 {
		return above
	}
	return below
}

// A curve gives a function's value and slope.
type curve func(x float64) (y, slope float64)

func within(lo, hi float64, c curve) curve {
	return func(x float64) (y, slope float64) {
		if x < lo || x > hi {
			return math.NaN(), math.NaN()
		}
		return c(x)
	}
}

func logarithm(base float64) curve {
	return within(0, far/2, func(x float64) (float64, float64) { return math.Log(x) / math.Log(base), 1 / x / math.Log(base) })
}

var unaries = map[string]struct {
	f    func(ten) ten
	want curve
}{
	"Neg":        {ten.Neg, func(x float64) (float64, float64) { return -x, -1 }},
	"Abs":        {ten.Abs, func(x float64) (float64, float64) { return math.Abs(x), step(x, 0, 1) - step(-x, 0, 1) }},
	"Sign":       {ten.Sign, func(x float64) (float64, float64) { return step(x, 0, 1) - step(-x, 0, 1), 0 }},
	"Floor":      {ten.Floor, func(x float64) (float64, float64) { return math.Floor(x), 0 }},
	"Ceil":       {ten.Ceil, func(x float64) (float64, float64) { return math.Ceil(x), 0 }},
	"Round":      {ten.Round, func(x float64) (float64, float64) { return math.RoundToEven(x), 0 }},
	"Trunc":      {ten.Trunc, func(x float64) (float64, float64) { return math.Trunc(x), 0 }},
	"Square":     {ten.Square, func(x float64) (float64, float64) { return x * x, 2 * x }},
	"Reciprocal": {ten.Reciprocal, func(x float64) (float64, float64) { return 1 / x, -1 / (x * x) }},
	"Sqrt":       {ten.Sqrt, func(x float64) (float64, float64) { return math.Sqrt(x), 0.5 / math.Sqrt(x) }},
	"Rsqrt":      {ten.Rsqrt, func(x float64) (float64, float64) { return 1 / math.Sqrt(x), -0.5 * math.Pow(x, -1.5) }},
	"Exp":        {ten.Exp, func(x float64) (float64, float64) { return math.Exp(x), math.Exp(x) }},
	"Expm1":      {ten.Expm1, func(x float64) (float64, float64) { return math.Expm1(x), math.Exp(x) }},
	"Log":        {ten.Log, logarithm(math.E)},
	"Log2":       {ten.Log2, logarithm(2)},
	"Log10":      {ten.Log10, logarithm(10)},
	"Log1p":      {ten.Log1p, within(-1, far/2, func(x float64) (float64, float64) { return math.Log1p(x), 1 / (1 + x) })},
	"Sin":        {ten.Sin, within(-far/2, far/2, func(x float64) (float64, float64) { return math.Sin(x), math.Cos(x) })},
	"Cos":        {ten.Cos, within(-far/2, far/2, func(x float64) (float64, float64) { return math.Cos(x), -math.Sin(x) })},
	"Tan":        {ten.Tan, within(-far/2, far/2, func(x float64) (float64, float64) { return math.Tan(x), math.Pow(math.Cos(x), -2) })},
	"Asin":       {ten.Asin, func(x float64) (float64, float64) { return math.Asin(x), 1 / math.Sqrt(1-x*x) }},
	"Acos":       {ten.Acos, func(x float64) (float64, float64) { return math.Acos(x), -1 / math.Sqrt(1-x*x) }},
	"Atan":       {ten.Atan, func(x float64) (float64, float64) { return math.Atan(x), 1 / (1 + x*x) }},
	"Sinh":       {ten.Sinh, func(x float64) (float64, float64) { return math.Sinh(x), math.Cosh(x) }},
	"Cosh":       {ten.Cosh, func(x float64) (float64, float64) { return math.Cosh(x), math.Sinh(x) }},
	"Tanh":       {ten.Tanh, func(x float64) (float64, float64) { return math.Tanh(x), math.Pow(math.Cosh(x), -2) }},
	"Erf":        {ten.Erf, func(x float64) (float64, float64) { return math.Erf(x), 2 / math.SqrtPi * math.Exp(-x*x) }},
	"Sigmoid":    {ten.Sigmoid, func(x float64) (float64, float64) { return logistic(x), logistic(x) * logistic(-x) }},
	"ReLU":       {ten.ReLU, func(x float64) (float64, float64) { return max(x, 0), step(x, 0, 1) }},
	"LeakyReLU":  {nn.LeakyReLU{}.Forward, func(x float64) (float64, float64) { return x * step(x, 0.01, 1), step(x, 0.01, 1) }},
	"Leakless":   {func(x ten) ten { return x.LeakyReLU(0) }, func(x float64) (float64, float64) { return max(x, 0), step(x, 0, 1) }},
	"ELU":        {nn.ELU{}.Forward, func(x float64) (float64, float64) { return step(x, math.Expm1(x), x), step(x, math.Exp(x), 1) }},
	"Clamp":      {func(x ten) ten { return x.Clamp(-3, nil) }, func(x float64) (float64, float64) { return max(x, -3), step(x+3, 0, 1) }},
	"Softplus":   {ten.Softplus, func(x float64) (float64, float64) { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))), logistic(x) }},
	"SiLU":       {ten.SiLU, func(x float64) (float64, float64) { return x * logistic(x), logistic(x) * (1 + x*logistic(-x)) }},
	"GELU": {ten.GELU, func(x float64) (float64, float64) {
		return x * normal(x), normal(x) + x*math.Exp(-x*x/2)/(math.Sqrt2*math.SqrtPi)
	}},
	"GELUTanh": {ten.GELUTanh, func(x float64) (float64, float64) {
		const k = 2 * math.Sqrt2 / math.SqrtPi
		u := k * (x + 0.044715*x*x*x)
		return x * logistic(u), logistic(u) + x*k*(1+3*0.044715*x*x)*logistic(u)*logistic(-u)
	}},
}

func TestUnaryOperations(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			x := of(d, extremes...)
			for name, op := range unaries {
				y, dx := withGradient(op.f, x, false)
				for i, at := range x.Float64s() {
					if want, slope := op.want(finite(at)); !agrees(y[i], want, 1e-37) || !agrees(dx[i], slope, 1e-37) {
						t.Errorf("%v %s(%g) is %g with slope %g, want %g and %g", d, name, at, y[i], dx[i], want, slope)
					}
				}
				if y := op.f(of(d, math.NaN())).Item(); !math.IsNaN(y) && name != "Sign" {
					t.Errorf("%v %s(NaN) is %g", d, name, y)
				}
			}
		}
	})
}

func TestActivationsAreStraightFarOut(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range append(dtypes, tensor.Float16, tensor.BFloat16) {
			for _, name := range []string{"GELU", "GELUTanh", "SiLU", "Softplus", "Sigmoid", "Tanh", "ReLU", "ELU"} {
				slope := autodiff.Grad(func(x ten) ten { return unaries[name].f(x).Sum() })
				curvature := autodiff.Grad(func(x ten) ten { return slope(x).Sum() })
				expect(t, d.String()+" curvature of "+name, curvature(of(d, -inf, -1e30, -6e4, 6e4, 1e30, inf)), 0, 0, 0, 0, 0, 0)
			}
		}
	})
}

var binaries = map[string]struct {
	f    func(ten, any) ten
	want func(u, v float64) (y, du, dv float64)
}{
	"Add": {ten.Add, func(u, v float64) (y, du, dv float64) { return u + v, 1, 1 }},
	"Sub": {ten.Sub, func(u, v float64) (y, du, dv float64) { return u - v, 1, -1 }},
	"Mul": {ten.Mul, func(u, v float64) (y, du, dv float64) { return u * v, v, u }},
	"Div": {ten.Div, func(u, v float64) (y, du, dv float64) { return u / v, 1 / v, -u / (v * v) }},
	"Maximum": {ten.Maximum, func(u, v float64) (y, du, dv float64) {
		du = (step(finite(u)-finite(v), 0, 1) + step(finite(v)-finite(u), 1, 0)) / 2
		return max(u, v), du, 1 - du
	}},
	"Minimum": {ten.Minimum, func(u, v float64) (y, du, dv float64) {
		dv = (step(finite(u)-finite(v), 0, 1) + step(finite(v)-finite(u), 1, 0)) / 2
		return min(u, v), 1 - dv, dv
	}},
	"Atan2": {ten.Atan2, func(u, v float64) (y, du, dv float64) {
		y, u, v = math.Atan2(u, v), finite(u), finite(v)
		if u == 0 && v == 0 {
			return y, 0, 0
		}
		return y, v / (u*u + v*v), -u / (u*u + v*v)
	}},
	"Pow": {ten.Pow, func(u, v float64) (y, du, dv float64) {
		nan := math.NaN()
		switch y = math.Pow(u, v); {
		case v == 0:
			return 1, 0, nan
		case u > 0 && y == 0 && math.Abs(v) > 1:
			return 0, 0, 0
		case u < 1e-20 || u > 1e20 || math.Abs(v) > 2: // the factors of a slope may overflow where it does not
			return y, nan, nan
		}
		return y, v * math.Pow(u, v-1), y * math.Log(u)
	}},
}

func TestBinaryOperations(t *testing.T) {
	n := len(extremes)
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			u, v := of(d, extremes...).Repeat(0, n), of(d, extremes...).Tile(n)
			us, vs := u.Float64s(), v.Float64s()
			for name, op := range binaries {
				y, du := withGradient(func(u ten) ten { return op.f(u, v) }, u, false)
				_, dv := withGradient(func(v ten) ten { return op.f(u, v) }, v, false)
				for i := range y {
					want, wantU, wantV := op.want(us[i], vs[i])
					if !agrees(y[i], want, 1e-37) || !agrees(du[i], wantU, 1e-37) || !agrees(dv[i], wantV, 1e-37) {
						t.Errorf("%v %s(%g, %g) is %g with slopes %g, %g; want %g, %g, %g", d, name, us[i], vs[i], y[i], du[i], dv[i], want, wantU, wantV)
					}
				}
			}
		}
	})
}

func TestScalarTensorsDoNotWrap(t *testing.T) {
	everywhere(t, func(t *testing.T, _ []tensor.DType) {
		bytes, words := tensor.Of([]uint8{1, 44, 200}), tensor.Of([]int32{-1, 0, 7})
		for _, c := range []struct {
			x ten
			n int
		}{{bytes, -19}, {bytes, 300}, {bytes, 44}, {words, 1 << 32}, {words, -1 << 40}} {
			for name, compare := range map[string]func(ten, any) ten{"Eq": ten.Eq, "Ne": ten.Ne, "Lt": ten.Lt, "Le": ten.Le, "Gt": ten.Gt, "Ge": ten.Ge, "And": ten.And} {
				want := compare(c.x.As(tensor.Int64), c.n).Float64s()
				expect(t, name, compare(c.x, tensor.Of(c.n)), want...)
				expect(t, name+" with a scalar on the cpu", compare(c.x, tensor.Of(c.n).To("cpu")), want...)
			}
		}
		expect(t, "a scalar on the left", tensor.Of(300).Gt(bytes), 1, 1, 1)
		expect(t, "Clamp", bytes.Clamp(tensor.Of(-19), tensor.Of(300)), 1, 44, 200)
		expect(t, "Maximum", bytes.Maximum(tensor.Of(-19)), 1, 44, 200)
		expect(t, "Mod", bytes.Mod(tensor.Of(300)), 1, 44, 200)
		expect(t, "FloorDiv", bytes.FloorDiv(tensor.Of(256)), 0, 0, 0)
		if d := bytes.Minimum(tensor.Of(300)).DType(); d != tensor.Uint8 {
			t.Errorf("Minimum is %v", d)
		}
		defer func() {
			if recover() == nil {
				t.Error("Maximum gave 300 as a byte")
			}
		}()
		bytes.Maximum(tensor.Of(300).To("cpu"))
	})
}

func TestMaxPoolTakesEveryDType(t *testing.T) {
	everywhere(t, func(t *testing.T, _ []tensor.DType) {
		pool := nn.MaxPool1D{Size: 2, Padding: 1}
		for _, d := range []tensor.DType{tensor.Int32, tensor.Int64, tensor.Float16} {
			expect(t, d.String(), pool.Forward(of(d, -1, -3, -2, -4).Reshape(1, 1, 4)), -1, -2, -4)
		}
		expect(t, "uint8", pool.Forward(of(tensor.Uint8, 0, 3, 200, 4).Reshape(1, 1, 4)), 0, 200, 4)
		expect(t, "bool", pool.Forward(of(tensor.Bool, 0, 1, 0, 0).Reshape(1, 1, 4)), 0, 1, 0)
		expect(t, "Upsample", nn.Upsample{Scale: 2}.Forward(of(tensor.Uint8, 3, 200).Reshape(1, 1, 2)), 3, 3, 200, 200)
		slope := autodiff.Grad(func(x ten) ten { return pool.Forward(x).Sum() })
		expect(t, "the gradient among -Inf", slope(of(tensor.Float32, -inf, -inf, -inf, -inf).Reshape(1, 1, 4)), 1, 1, 0, 1)
	})
}
