package devices

import "math"

// An Op is an elementwise operation: an index into [Ops].
type Op uint8

// The elementwise operations. The gradient rows take the incoming gradient as a.
const (
	Copy Op = iota
	Neg
	Abs
	Sign
	Square
	Reciprocal
	Sqrt
	Rsqrt
	Exp
	Expm1
	Log
	Log1p
	Log2
	Log10
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Erf
	Floor
	Ceil
	Round
	Trunc
	Sigmoid
	ReLU
	GELU
	GELUTanh
	SiLU
	Softplus
	HardSwish
	IsNaN
	IsInf
	IsFinite
	Not

	Add
	Sub
	Mul
	Div
	FloorDiv
	Mod
	Pow
	Atan2
	Maximum
	Minimum
	Eq
	Ne
	Lt
	Le
	Gt
	Ge
	And
	Or
	Xor
	LeakyReLU
	ReLUGrad     // b is the input or the result
	SigmoidGrad  // b is the result
	TanhGrad     // b is the result
	GELUGrad     // b is the input
	GELUTanhGrad // b is the input
	SiLUGrad     // b is the input

	Where  // a ? b : c
	Clamp  // a, held between b and c
	MulAdd // a*b + c, rounded once or twice

	Gap          // a - b, and 0 where they are equal, even if infinite
	FillNaN      // b where a is NaN
	ELU          // b scales the negative half
	ELUGrad      // b is the input, and the scale is 1
	Huber        // of the error a, with the threshold b
	LogLoss      // the cross-entropy of the logit a against the probability b
	LogLossSlope // and its derivative by a

	NumOps = iota
)

func (op Op) String() string { return Ops[op].Name }

// Selects reports whether the result needs no more digits than its operands have, so that it is exact
// in any float type that holds them.
func (op Op) Selects() bool {
	switch op {
	case Copy, Neg, Abs, Sign, Floor, Ceil, Round, Trunc, ReLU, ReLUGrad, Maximum, Minimum, Where, Clamp, FillNaN:
		return true
	}
	return false
}

// An OpInfo is all that any device needs to run an operation.
//
// The C expressions serve every GPU dialect. Their operands a, b and c have the
// arithmetic type T, which for Bool is an unsigned byte, and U is T's unsigned twin.
// They call the functions of <math.h> by their plain names, overloaded on T, and
// the dialect supplies those that it lacks. The Go functions define the results, and
// are what the CPU runs where it has no vector kernel.
type OpInfo struct {
	Name      string
	Arity     int
	Predicate bool // the result is 0 or 1, and its natural dtype is Bool
	Divides   bool // on integers, b == 0 is ErrDivideByZero

	C     string // for float types
	Float func(a, b, c float64) float64
	CInt  string                    // for Bool and integer types; empty if they must be promoted
	Int   func(a, b, c int64) int64 // its result wraps to T
}

// Ops is the table of elementwise operations.
var Ops = [NumOps]OpInfo{
	Copy:       unary("Copy", "a", func(a float64) float64 { return a }).ints("a", same),
	Neg:        unary("Neg", "-a", func(a float64) float64 { return -a }).ints("T(U(0) - U(a))", func(a, _, _ int64) int64 { return -a }),
	Abs:        unary("Abs", "fabs(a)", math.Abs).ints("a < T(0) ? T(U(0) - U(a)) : a", func(a, _, _ int64) int64 { return max(a, -a) }),
	Sign:       unary("Sign", "T(a > T(0)) - T(a < T(0))", sign[float64]).ints("T(a > T(0)) - T(a < T(0))", func(a, _, _ int64) int64 { return sign(a) }),
	Square:     unary("Square", "a * a", func(a float64) float64 { return a * a }).ints("T(U(a) * U(a))", func(a, _, _ int64) int64 { return a * a }),
	Reciprocal: unary("Reciprocal", "T(1) / a", func(a float64) float64 { return 1 / a }),
	Sqrt:       unary("Sqrt", "sqrt(a)", math.Sqrt),
	Rsqrt:      unary("Rsqrt", "T(1) / sqrt(a)", func(a float64) float64 { return 1 / math.Sqrt(a) }),
	Exp:        unary("Exp", "exp(a)", math.Exp),
	Expm1:      unary("Expm1", "expm1(a)", math.Expm1),
	Log:        unary("Log", "log(a)", math.Log),
	Log1p:      unary("Log1p", "log1p(a)", math.Log1p),
	Log2:       unary("Log2", "log2(a)", math.Log2),
	Log10:      unary("Log10", "log10(a)", math.Log10),
	Sin:        unary("Sin", "sin(a)", math.Sin),
	Cos:        unary("Cos", "cos(a)", math.Cos),
	Tan:        unary("Tan", "tan(a)", math.Tan),
	Asin:       unary("Asin", "asin(a)", math.Asin),
	Acos:       unary("Acos", "acos(a)", acos),
	Atan:       unary("Atan", "atan(a)", math.Atan),
	Sinh:       unary("Sinh", "sinh(a)", math.Sinh),
	Cosh:       unary("Cosh", "cosh(a)", math.Cosh),
	Tanh:       unary("Tanh", "tanh(a)", math.Tanh),
	Erf:        unary("Erf", "erf(a)", math.Erf),
	Floor:      unary("Floor", "floor(a)", math.Floor).ints("a", same),
	Ceil:       unary("Ceil", "ceil(a)", math.Ceil).ints("a", same),
	Round:      unary("Round", "rint(a)", math.RoundToEven).ints("a", same),
	Trunc:      unary("Trunc", "trunc(a)", math.Trunc).ints("a", same),
	Sigmoid:    unary("Sigmoid", "T(1) / (T(1) + exp(-a))", sigmoid),
	ReLU:       unary("ReLU", "a < T(0) ? T(0) : a", func(a float64) float64 { return pick(a < 0, 0, a) }).ints("a < T(0) ? T(0) : a", func(a, _, _ int64) int64 { return max(a, 0) }),
	GELU:       unary("GELU", "T(0.5) * "+cGatedA+" * (T(1) + erf(a * T(0.7071067811865476)))", func(a float64) float64 { return max(a, -flat) * normalCDF(a) }),
	GELUTanh:   unary("GELUTanh", cGatedA+" / (T(1) + exp(-"+cGELUArg+"))", func(a float64) float64 { return max(a, -flat) * sigmoid(geluArg(a)) }),
	SiLU:       unary("SiLU", cGatedA+" / (T(1) + exp(-a))", func(a float64) float64 { return max(a, -flat) * sigmoid(a) }),
	Softplus:   unary("Softplus", "(a > T(0) ? a : T(0)) + log1p(exp(-fabs(a)))", func(a float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) }),
	HardSwish:  unary("HardSwish", "a <= T(-3) ? T(0) : a >= T(3) ? a : a * (a + T(3)) / T(6)", func(a float64) float64 { return max(a, -3) * clamp((a+3)/6, 0, 1) }),
	IsNaN:      test("IsNaN", "isnan(a)", math.IsNaN).ints("0", func(_, _, _ int64) int64 { return 0 }),
	IsInf:      test("IsInf", "isinf(a)", func(a float64) bool { return math.IsInf(a, 0) }).ints("0", func(_, _, _ int64) int64 { return 0 }),
	IsFinite:   test("IsFinite", "isfinite(a)", func(a float64) bool { return math.Abs(a) <= math.MaxFloat64 }).ints("1", func(_, _, _ int64) int64 { return 1 }),
	Not:        test("Not", "a == T(0)", func(a float64) bool { return a == 0 }).ints("a == T(0)", func(a, _, _ int64) int64 { return pick[int64](a == 0, 1, 0) }),

	Add:      binary("Add", "a + b", func(a, b float64) float64 { return a + b }).ints("T(U(a) + U(b))", func(a, b, _ int64) int64 { return a + b }),
	Sub:      binary("Sub", "a - b", func(a, b float64) float64 { return a - b }).ints("T(U(a) - U(b))", func(a, b, _ int64) int64 { return a - b }),
	Mul:      binary("Mul", "a * b", func(a, b float64) float64 { return a * b }).ints("T(U(a) * U(b))", func(a, b, _ int64) int64 { return a * b }),
	Div:      binary("Div", "a / b", func(a, b float64) float64 { return a / b }),
	FloorDiv: binary("FloorDiv", "b == T(0) ? a / b : rint((a - fmod(a, b)) / b) - T("+cWraps+")", floorDiv).ints("b == T(0) ? T(0) : "+cMinusOne+" ? T(U(0) - U(a)) : T(a / b - T("+cIntWraps+"))", intFloorDiv).divides(),
	Mod:      binary("Mod", cWraps+" ? fmod(a, b) + b : fmod(a, b)", mod).ints("b == T(0) || "+cMinusOne+" ? T(0) : "+cIntWraps+" ? T(a % b + b) : T(a % b)", intMod).divides(),
	Pow:      binary("Pow", "pow(a, b)", math.Pow).ints("ipow(a, b)", intPow), // the dialect supplies ipow, after intPow
	Atan2:    binary("Atan2", "atan2(a, b)", math.Atan2),
	Maximum:  binary("Maximum", "a > b || isnan(a) ? a : b", func(a, b float64) float64 { return max(a, b) }).ints("a > b ? a : b", func(a, b, _ int64) int64 { return max(a, b) }),
	Minimum:  binary("Minimum", "a < b || isnan(a) ? a : b", func(a, b float64) float64 { return min(a, b) }).ints("a < b ? a : b", func(a, b, _ int64) int64 { return min(a, b) }),
	Eq:       relation("Eq", "a == b", eq[float64], eq[int64]),
	Ne:       relation("Ne", "a != b", ne[float64], ne[int64]),
	Lt:       relation("Lt", "a < b", lt[float64], lt[int64]),
	Le:       relation("Le", "a <= b", le[float64], le[int64]),
	Gt:       relation("Gt", "a > b", gt[float64], gt[int64]),
	Ge:       relation("Ge", "a >= b", ge[float64], ge[int64]),
	And:      relation("And", "a != T(0) && b != T(0)", and[float64], and[int64]),
	Or:       relation("Or", "a != T(0) || b != T(0)", or[float64], or[int64]),
	Xor:      relation("Xor", "(a != T(0)) != (b != T(0))", xor[float64], xor[int64]),

	LeakyReLU:    binary("LeakyReLU", "a > T(0) ? a : a * b", func(a, b float64) float64 { return pick(a > 0, a, a*b) }),
	ReLUGrad:     binary("ReLUGrad", "b <= T(0) ? T(0) : a", func(a, b float64) float64 { return pick(b <= 0, 0, a) }),
	SigmoidGrad:  binary("SigmoidGrad", "a * (b * (T(1) - b))", func(a, b float64) float64 { return a * (b * (1 - b)) }),
	TanhGrad:     binary("TanhGrad", "a * (T(1) - b * b)", func(a, b float64) float64 { return a * (1 - b*b) }),
	GELUGrad:     binary("GELUGrad", "a * (T(0.5) * (T(1) + erf(b * T(0.7071067811865476))) + "+cGatedB+" * T(0.3989422804014327) * exp(T(-0.5) * b * b))", geluGrad),
	GELUTanhGrad: binary("GELUTanhGrad", "a * ((T(1) + "+cGatedB+" * (T(1.5957691216057308) + T(0.21406444881780076) * fmin(b * b, T(1e8))) / (T(1) + exp("+cGELUArgB+"))) / (T(1) + exp(-"+cGELUArgB+")))", geluTanhGrad),
	SiLUGrad:     binary("SiLUGrad", "a * ((T(1) + "+cGatedB+" / (T(1) + exp(b))) / (T(1) + exp(-b)))", siluGrad),

	Where:  ternary("Where", "a != T(0) ? b : c", where[float64]).ints("a != T(0) ? b : c", where[int64]),
	Clamp:  ternary("Clamp", "isnan(a) || isnan(b) || isnan(c) ? a + b + c : fmin(fmax(a, b), c)", clamp[float64]).ints("(a < b ? b : a) > c ? c : (a < b ? b : a)", clamp[int64]),
	MulAdd: ternary("MulAdd", "a * b + c", mulAdd[float64]).ints("T(U(a) * U(b) + U(c))", mulAdd[int64]),

	Gap:          binary("Gap", "a == b ? T(0) : a - b", func(a, b float64) float64 { return pick(a == b, 0, a-b) }),
	FillNaN:      binary("FillNaN", "isnan(a) ? b : a", func(a, b float64) float64 { return pick(math.IsNaN(a), b, a) }),
	ELU:          binary("ELU", "a > T(0) ? a : b * expm1(a)", func(a, b float64) float64 { return pick(a > 0, a, b*math.Expm1(a)) }),
	ELUGrad:      binary("ELUGrad", "b > T(0) ? a : a * exp(b)", func(a, b float64) float64 { return a * math.Exp(min(b, 0)) }),
	Huber:        binary("Huber", "fabs(a) < b ? T(0.5) * a * a : b * (fabs(a) - T(0.5) * b)", huber),
	LogLoss:      binary("LogLoss", "log1p(exp(-fabs(a))) + (b == T(a > T(0)) ? T(0) : a * (T(a > T(0)) - b))", logLoss),
	LogLossSlope: binary("LogLossSlope", "(T(a > T(0)) - b) + (a > T(0) ? T(-1) : T(1)) / (T(1) + exp(fabs(a)))", logLossSlope),
}

// Pieces that several C expressions share.
const (
	cWraps    = "(fmod(a, b) != T(0) && (fmod(a, b) < T(0)) != (b < T(0)))"
	cIntWraps = "(a % b != 0 && (a < T(0)) != (b < T(0)))"
	cMinusOne = "(b < T(0) && b == T(-1))" // dividing the least integer by it would trap
	cGatedA   = "fmax(a, T(-1e4))"         // see flat; the gate passes a NaN on
	cGatedB   = "fmin(fmax(b, T(-1e4)), T(1e4))"
	cGELUArg  = "(a * (T(1.5957691216057308) + T(0.07135481627260025) * a * a))"
	cGELUArgB = "(b * (T(1.5957691216057308) + T(0.07135481627260025) * b * b))"
)
