package devices

import "math"

// This file holds the constructors of the rows of Ops, and the Go functions that
// are too long to stand in a row.

func unary(name, c string, f func(a float64) float64) OpInfo {
	return OpInfo{Name: name, Arity: 1, C: c, Float: func(a, _, _ float64) float64 { return f(a) }}
}

func binary(name, c string, f func(a, b float64) float64) OpInfo {
	return OpInfo{Name: name, Arity: 2, C: c, Float: func(a, b, _ float64) float64 { return f(a, b) }}
}

func ternary(name, c string, f func(a, b, c float64) float64) OpInfo {
	return OpInfo{Name: name, Arity: 3, C: c, Float: f}
}

func test(name, c string, f func(a float64) bool) OpInfo {
	return OpInfo{Name: name, Arity: 1, Predicate: true, C: c, Float: func(a, _, _ float64) float64 { return pick(f(a), 1.0, 0) }}
}

func relation(name, c string, f func(a, b float64) bool, g func(a, b int64) bool) OpInfo {
	return OpInfo{
		Name: name, Arity: 2, Predicate: true,
		C: c, Float: func(a, b, _ float64) float64 { return pick(f(a, b), 1.0, 0) },
		CInt: c, Int: func(a, b, _ int64) int64 { return pick[int64](g(a, b), 1, 0) },
	}
}

func (o OpInfo) ints(c string, f func(a, b, c int64) int64) OpInfo {
	o.CInt, o.Int = c, f
	return o
}

func (o OpInfo) divides() OpInfo {
	o.Divides = true
	return o
}

type number interface{ int64 | float64 }

func pick[T number](cond bool, yes, no T) T {
	if cond {
		return yes
	}
	return no
}

func same(a, _, _ int64) int64     { return a }
func sign[T number](a T) T         { return pick[T](a > 0, 1, 0) - pick[T](a < 0, 1, 0) }
func eq[T number](a, b T) bool     { return a == b }
func ne[T number](a, b T) bool     { return a != b }
func lt[T number](a, b T) bool     { return a < b }
func le[T number](a, b T) bool     { return a <= b }
func gt[T number](a, b T) bool     { return a > b }
func ge[T number](a, b T) bool     { return a >= b }
func and[T number](a, b T) bool    { return a != 0 && b != 0 }
func or[T number](a, b T) bool     { return a != 0 || b != 0 }
func xor[T number](a, b T) bool    { return (a != 0) != (b != 0) }
func where[T number](a, b, c T) T  { return pick(a != 0, b, c) }
func clamp[T number](a, b, c T) T  { return min(max(a, b), c) }
func mulAdd[T number](a, b, c T) T { return a*b + c }

func sigmoid(a float64) float64   { return 1 / (1 + math.Exp(-a)) }
func normalCDF(a float64) float64 { return 0.5 * math.Erfc(-a/math.Sqrt2) }

// acos does not cancel near 1, as math.Acos does.
func acos(a float64) float64 { return 2 * math.Atan2(math.Sqrt(1-a), math.Sqrt(1+a)) }

// Past ±flat, the gate of GELU or SiLU is exactly 0 or 1. Holding its other factor
// there keeps infinity from meeting zero.
const flat = 1e4

func siluGrad(a, b float64) float64 {
	b = clamp(b, -flat, flat)
	return a * ((1 + b*sigmoid(-b)) * sigmoid(b))
}

func geluGrad(a, b float64) float64 {
	b = clamp(b, -flat, flat)
	return a * (normalCDF(b) + b*math.Exp(-0.5*b*b)/(math.Sqrt2*math.SqrtPi))
}

// The tanh form of GELU is a*sigmoid(geluArg(a)), which does not cancel for a < 0.
const (
	geluLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic  = geluLinear * 0.044715
)

func geluArg(a float64) float64 { return a * (geluLinear + geluCubic*a*a) }

func geluTanhGrad(a, b float64) float64 {
	b = clamp(b, -flat, flat)
	u := geluArg(b)
	return a * ((1 + b*(geluLinear+3*geluCubic*b*b)*sigmoid(-u)) * sigmoid(u))
}

func huber(a, b float64) float64 { return pick(math.Abs(a) < b, 0.5*a*a, b*(math.Abs(a)-0.5*b)) }

// logLoss is 0 for an infinite logit that is right.
func logLoss(a, b float64) float64 {
	miss := pick(a > 0, 1.0, 0) - b
	return math.Log1p(math.Exp(-math.Abs(a))) + pick(miss == 0, 0, a*miss)
}

// logLossSlope is sigmoid(a) - b, in a form that does not cancel where the logit is right.
func logLossSlope(a, b float64) float64 { return pick(a > 0, (1-b)-sigmoid(-a), sigmoid(a)-b) }

// mod has the sign of b, as in Python.
func mod(a, b float64) float64 {
	r := math.Mod(a, b)
	return pick(r != 0 && (r < 0) != (b < 0), r+b, r)
}

// floorDiv agrees with mod, which floor(a/b) does not: 1 // 0.1 is 9.
func floorDiv(a, b float64) float64 {
	if b == 0 {
		return a / b
	}
	r := math.Mod(a, b)
	return math.RoundToEven((a-r)/b) - pick(r != 0 && (r < 0) != (b < 0), 1.0, 0)
}

func intMod(a, b, _ int64) int64 {
	if b == 0 {
		return 0
	}
	r := a % b
	return pick(r != 0 && (r < 0) != (b < 0), r+b, r)
}

func intFloorDiv(a, b, _ int64) int64 {
	if b == 0 {
		return 0
	}
	return a/b - pick[int64](a%b != 0 && (a < 0) != (b < 0), 1, 0)
}

// intPow wraps on overflow. A negative power truncates toward zero, as in PyTorch.
func intPow(a, b, _ int64) int64 {
	if b < 0 {
		if a != 1 && a != -1 {
			return 0
		}
		b &= 1
	}
	result := int64(1)
	for ; b > 0; b >>= 1 {
		if b&1 == 1 {
			result *= a
		}
		a *= a
	}
	return result
}
