package tensor_test

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

type (
	T  = *tensor.Tensor
	Ts = []*tensor.Tensor
)

// An opCase states one use of an operation. The table of them drives the tests of values,
// dtypes, layouts, gradients, leaks and unusable operands, on every device.
type opCase struct {
	name   string  // the function's, and then anything after a slash
	inputs [][]int // the shapes of the operands
	call   func(x Ts) T
	want   func(x []array) array
	dtype  dtypeRule
	domain [2]float64 // of the operands; the default is -2 to 2
	noBool bool       // whether Bool operands are refused
}

// A dtypeRule gives the result's dtype from that of the operands.
type dtypeRule int

const (
	keeps    dtypeRule = iota
	floats             // integers give Float32
	sums               // integers give Int64
	compares           // Bool
	counts             // Int64
)

func (r dtypeRule) of(d tensor.DType) tensor.DType {
	switch {
	case r == compares:
		return tensor.Bool
	case r == counts || r == sums && !d.IsFloat():
		return tensor.Int64
	case r == floats && !d.IsFloat():
		return tensor.Float32
	}
	return d
}

var (
	positive = [2]float64{0.3, 3}
	unitless = [2]float64{-0.9, 0.9}
	table    []opCase
)

func add(name string, rule dtypeRule, call func(Ts) T, want func([]array) array, inputs ...[]int) {
	table = append(table, opCase{name: name, inputs: inputs, call: call, want: want, dtype: rule, domain: [2]float64{-2, 2}})
}

// amend changes the cases that f adds.
func amend(change func(*opCase), f func()) {
	start := len(table)
	f()
	for i := start; i < len(table); i++ {
		change(&table[i])
	}
}

func within(domain [2]float64, f func()) { amend(func(c *opCase) { c.domain = domain }, f) }
func notBool(f func())                   { amend(func(c *opCase) { c.noBool = true }, f) }

func s(shape ...int) []int { return shape }

func unary(name string, rule dtypeRule, call func(T) T, f func(float64) float64) {
	for _, shape := range [][]int{{2, 3}, {}, {0, 2}} {
		add(name, rule, func(x Ts) T { return call(x[0]) }, func(x []array) array { return zip(x, func(v []float64) float64 { return f(v[0]) }) }, shape)
	}
}

func binary(name string, rule dtypeRule, call func(T, any) T, f func(a, b float64) float64) {
	for _, shapes := range [][][]int{{{2, 3}, {2, 3}}, {{2, 1, 3}, {2, 1}}, {{}, {3}}, {{}, {}}, {{0, 1}, {3}}} {
		add(name, rule, func(x Ts) T { return call(x[0], x[1]) }, func(x []array) array { return zip(x, func(v []float64) float64 { return f(v[0], v[1]) }) }, shapes...)
	}
}

// reduction covers one axis, all axes, two axes kept, a scalar, and an empty batch.
func reduction(name string, rule dtypeRule, call func(T, ...int) T, f func([]float64) float64) {
	last := func(x []array) array {
		return x[0].alongLast(-1, func(r []float64) []float64 { return []float64{f(r)} })
	}
	for _, shape := range [][]int{{2, 4}, {0, 3}} {
		add(name+"/last", rule, func(x Ts) T { return call(x[0], -1) }, last, shape)
	}
	add(name+"/all", rule, func(x Ts) T { return call(x[0]) }, func(x []array) array { return array{nil, []float64{f(slices.Clone(x[0].data))}} }, s(2, 2))
	add(name+"/outer", rule, func(x Ts) T { return call(x[0], 0, tensor.KeepDims, 2) }, func(x []array) array {
		return build(s(1, 3, 1), func(i []int) float64 {
			return f(build(s(2, 2), func(j []int) float64 { return x[0].at(j[0], i[1], j[1]) }).data)
		})
	}, s(2, 3, 2))
	if !math.IsNaN(f([]float64{1})) {
		add(name+"/scalar", rule, func(x Ts) T { return call(x[0]) }, last, s())
	}
}

// rowwise covers the last axis and the first, a scalar, and an empty batch.
func rowwise(name string, rule dtypeRule, drops bool, call func(T, int) T, f func([]float64) []float64) {
	want := func(x []array) array {
		if drops || len(x[0].shape) == 0 {
			return x[0].alongLast(-1, f)
		}
		return x[0].alongLast(x[0].shape[1], f)
	}
	for _, shape := range [][]int{{2, 5}, {}, {0, 3}} {
		add(name, rule, func(x Ts) T { return call(x[0], -1) }, want, shape)
	}
	add(name+"/first", rule, func(x Ts) T { return tensor.Scoped(func() T { return call(x[0].T().Copy(), 0).T() }) }, want, s(2, 5))
}

// moves states an operation that only rearranges one operand, by where each element comes from.
func moves(name string, in, out []int, call func(T) T, from func(x array, i []int) float64) {
	add(name, keeps, func(x Ts) T { return call(x[0]) }, func(x []array) array {
		return build(out, func(i []int) float64 { return from(x[0], i) })
	}, in)
}

func reshapes(name string, in, out []int, call func(T) T) {
	add(name, keeps, func(x Ts) T { return call(x[0]) }, func(x []array) array { return array{out, x[0].data} }, in)
}

// computes states an operation by its result's shape and elements.
func computes(name string, rule dtypeRule, out []int, call func(Ts) T, f func(x []array, i []int) float64, inputs ...[]int) {
	add(name, rule, func(x Ts) T { return tensor.Scoped(func() T { return call(x) }) }, func(x []array) array {
		return build(out, func(i []int) float64 { return f(x, i) })
	}, inputs...)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func init() {
	elementwiseCases()
	reductionCases()
	viewCases()
	joinCases()
	indexCases()
	productCases()
}

func elementwiseCases() {
	notBool(func() {
		unary("Neg", keeps, T.Neg, func(x float64) float64 { return -x })
		binary("RSub", keeps, T.RSub, func(a, b float64) float64 { return b - a })
		binary("Sub", keeps, T.Sub, func(a, b float64) float64 { return a - b })
	})
	unary("Abs", keeps, T.Abs, math.Abs)
	unary("Sign", keeps, T.Sign, func(x float64) float64 { return truth(x > 0) - truth(x < 0) })
	unary("Square", keeps, T.Square, func(x float64) float64 { return x * x })
	unary("Exp", floats, T.Exp, math.Exp)
	unary("Expm1", floats, T.Expm1, math.Expm1)
	unary("Sin", floats, T.Sin, math.Sin)
	unary("Cos", floats, T.Cos, math.Cos)
	unary("Atan", floats, T.Atan, math.Atan)
	unary("Sinh", floats, T.Sinh, math.Sinh)
	unary("Cosh", floats, T.Cosh, math.Cosh)
	unary("Tanh", floats, T.Tanh, math.Tanh)
	unary("Erf", floats, T.Erf, math.Erf)
	unary("Floor", keeps, T.Floor, math.Floor)
	unary("Ceil", keeps, T.Ceil, math.Ceil)
	unary("Round", keeps, T.Round, math.RoundToEven)
	unary("Trunc", keeps, T.Trunc, math.Trunc)
	unary("Sigmoid", floats, T.Sigmoid, sigmoid)
	unary("ReLU", keeps, T.ReLU, func(x float64) float64 { return max(x, 0) })
	unary("LeakyReLU", floats, func(x T) T { return x.LeakyReLU(0.25) }, func(x float64) float64 { return max(x, x/4) })
	unary("GELU", floats, T.GELU, func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 })
	unary("GELUTanh", floats, T.GELUTanh, func(x float64) float64 {
		return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	})
	unary("SiLU", floats, T.SiLU, func(x float64) float64 { return x * sigmoid(x) })
	unary("Softplus", floats, T.Softplus, func(x float64) float64 { return math.Log(1 + math.Exp(x)) })
	unary("IsNaN", compares, T.IsNaN, func(float64) float64 { return 0 })
	unary("IsInf", compares, T.IsInf, func(float64) float64 { return 0 })
	unary("IsFinite", compares, T.IsFinite, func(float64) float64 { return 1 })
	unary("Not", compares, T.Not, func(x float64) float64 { return truth(x == 0) })
	unary("FillNaN", keeps, func(x T) T { return x.FillNaN(0) }, func(x float64) float64 { return x })
	unary("Clone", keeps, T.Clone, func(x float64) float64 { return x })
	unary("Copy", keeps, T.Copy, func(x float64) float64 { return x })
	unary("Mul/number", floats, func(x T) T { return x.Mul(1.5) }, func(x float64) float64 { return 1.5 * x })
	unary("Maximum/number", floats, func(x T) T { return x.Maximum(0.5) }, func(x float64) float64 { return max(x, 0.5) })
	unary("Clamp/numbers", floats, func(x T) T { return x.Clamp(-0.5, 1.0) }, func(x float64) float64 { return min(max(x, -0.5), 1) })
	unary("Clamp/above", floats, func(x T) T { return x.Clamp(nil, 0.5) }, func(x float64) float64 { return min(x, 0.5) })
	unary("Clamp/below", floats, func(x T) T { return x.Clamp(0.5, nil) }, func(x float64) float64 { return max(x, 0.5) })
	within(unitless, func() {
		unary("Tan", floats, T.Tan, math.Tan)
		unary("Asin", floats, T.Asin, math.Asin)
		unary("Acos", floats, T.Acos, math.Acos)
		unary("Log1p", floats, T.Log1p, math.Log1p)
	})
	within(positive, func() {
		unary("Reciprocal", floats, T.Reciprocal, func(x float64) float64 { return 1 / x })
		unary("Sqrt", floats, T.Sqrt, math.Sqrt)
		unary("Rsqrt", floats, T.Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) })
		unary("Log", floats, T.Log, math.Log)
		unary("Log2", floats, T.Log2, math.Log2)
		unary("Log10", floats, T.Log10, math.Log10)
		for _, p := range []float64{0, 1, 2, 3, 0.5, -0.5, -1, 2.5} {
			unary("Pow/number", floats, func(x T) T { return x.Pow(p) }, func(x float64) float64 { return math.Pow(x, p) })
		}
		binary("Pow", keeps, T.Pow, math.Pow)
		binary("RDiv", floats, T.RDiv, func(a, b float64) float64 { return b / a })
		binary("Div", floats, T.Div, func(a, b float64) float64 { return a / b })
		binary("FloorDiv", keeps, T.FloorDiv, func(a, b float64) float64 { return math.Floor(a / b) })
		binary("Mod", keeps, T.Mod, math.Mod)
	})
	binary("Add", keeps, T.Add, func(a, b float64) float64 { return a + b })
	binary("Mul", keeps, T.Mul, func(a, b float64) float64 { return a * b })
	binary("Atan2", floats, T.Atan2, math.Atan2)
	binary("Maximum", keeps, T.Maximum, math.Max)
	binary("Minimum", keeps, T.Minimum, math.Min)
	binary("Eq", compares, T.Eq, func(a, b float64) float64 { return truth(a == b) })
	binary("Ne", compares, T.Ne, func(a, b float64) float64 { return truth(a != b) })
	binary("Lt", compares, T.Lt, func(a, b float64) float64 { return truth(a < b) })
	binary("Le", compares, T.Le, func(a, b float64) float64 { return truth(a <= b) })
	binary("Gt", compares, T.Gt, func(a, b float64) float64 { return truth(a > b) })
	binary("Ge", compares, T.Ge, func(a, b float64) float64 { return truth(a >= b) })
	binary("And", compares, T.And, func(a, b float64) float64 { return truth(a != 0 && b != 0) })
	binary("Or", compares, T.Or, func(a, b float64) float64 { return truth(a != 0 || b != 0) })
	binary("Xor", compares, T.Xor, func(a, b float64) float64 { return truth((a != 0) != (b != 0)) })
	binary("IsClose", compares, func(a T, b any) T { return a.IsClose(b.(T), 0.25, 0.5) },
		func(a, b float64) float64 { return truth(math.Abs(a-b) <= 0.5+0.25*math.Abs(b)) })
	computes("Clamp", keeps, s(4, 3), func(x Ts) T { return x[0].Clamp(x[1], x[2]) },
		func(x []array, i []int) float64 { return min(max(x[0].at(i...), x[1].at(i...)), x[2].at(i...)) }, s(4, 3), s(3), s(4, 1))
	computes("Where", keeps, s(2, 3), func(x Ts) T { return tensor.Where(tensor.Of([]bool{true, false, true}), x[0], x[1]) },
		func(x []array, i []int) float64 { return x[i[1]%2].at(i...) }, s(2, 1), s(3))
	computes("MaskedFill", keeps, s(2, 3), func(x Ts) T { return x[0].MaskedFill(tensor.Of([]bool{false, true, false}), 1) },
		func(x []array, i []int) float64 { return choose(i[1] == 1, 1, x[0].at(i...)) }, s(2, 3))
}

func reductionCases() {
	greatest, least := slices.Max[[]float64], slices.Min[[]float64]
	reduction("Sum", sums, T.Sum, sum)
	reduction("NaNSum", sums, T.NaNSum, sum)
	reduction("Prod", sums, T.Prod, product)
	reduction("Mean", floats, T.Mean, mean)
	reduction("NaNMean", floats, T.NaNMean, mean)
	reduction("Max", keeps, T.Max, greatest)
	reduction("NaNMax", keeps, T.NaNMax, greatest)
	reduction("Min", keeps, T.Min, least)
	reduction("NaNMin", keeps, T.NaNMin, least)
	reduction("Var", floats, T.Var, variance(1))
	reduction("NaNVar", floats, T.NaNVar, variance(1))
	reduction("PopVar", floats, T.PopVar, variance(0))
	reduction("Std", floats, T.Std, rooted(variance(1)))
	reduction("NaNStd", floats, T.NaNStd, rooted(variance(1)))
	reduction("PopStd", floats, T.PopStd, rooted(variance(0)))
	reduction("LogSumExp", floats, T.LogSumExp, logSumExp)
	reduction("Norm", floats, T.Norm, norm(2))
	for _, p := range []float64{1, 3, 0.5} {
		reduction("PNorm", floats, func(x T, axes ...int) T { return x.PNorm(p, axes...) }, norm(p))
	}
	reduction("PNorm/inf", floats, func(x T, axes ...int) T { return x.PNorm(math.Inf(1), axes...) },
		func(r []float64) float64 { return greatest(each(r, math.Abs)) })
	reduction("Median", floats, T.Median, quantile(0.5))
	reduction("NaNMedian", floats, T.NaNMedian, quantile(0.5))
	reduction("Quantile", floats, func(x T, axes ...int) T { return x.Quantile(0.3, axes...) }, quantile(0.3))
	reduction("NaNQuantile", floats, func(x T, axes ...int) T { return x.NaNQuantile(1, axes...) }, greatest)
	reduction("Any", compares, T.Any, func(r []float64) float64 { return truth(norm(1)(r) > 0) })
	reduction("All", compares, T.All, func(r []float64) float64 { return truth(product(r) != 0) })

	rowwise("ArgMax", counts, true, T.ArgMax, func(r []float64) []float64 { return order(r, -1)[:1] })
	rowwise("ArgMin", counts, true, T.ArgMin, func(r []float64) []float64 { return order(r, 1)[:1] })
	rowwise("CumSum", sums, false, T.CumSum, running(sum))
	rowwise("CumProd", sums, false, T.CumProd, running(product))
	rowwise("Softmax", floats, false, T.Softmax, func(r []float64) []float64 {
		return each(r, func(x float64) float64 { return math.Exp(x - logSumExp(r)) })
	})
	rowwise("LogSoftmax", floats, false, T.LogSoftmax, func(r []float64) []float64 {
		return each(r, func(x float64) float64 { return x - logSumExp(r) })
	})
	rowwise("ArgSort", counts, false, T.ArgSort, func(r []float64) []float64 { return order(r, 1) })
	rowwise("Sort", keeps, false, func(x T, axis int) T { return first(x.Sort(axis)) }, func(r []float64) []float64 { return sorted(r, 1) })
	rowwise("SortDescending", keeps, false, func(x T, axis int) T { return first(x.SortDescending(axis)) },
		func(r []float64) []float64 { return sorted(r, -1) })
	add("TopK", keeps, func(x Ts) T { return first(x[0].TopK(1, 2)) }, func(x []array) array {
		return x[0].alongLast(2, func(r []float64) []float64 { return sorted(r, -1)[:2] })
	}, s(3, 5))
}

// first releases all but one of several results.
func first(ts ...T) T {
	for _, t := range ts[1:] {
		t.Release()
	}
	return ts[0]
}

func second(ts Ts) T { return first(slices.Concat(ts[1:], ts[:1])...) }

func viewCases() {
	reshapes("Reshape", s(2, 3, 4), s(4, 6), func(x T) T { return x.Reshape(4, -1) })
	reshapes("Reshape/split", s(4, 6), s(2, 2, 1, 3, 2), func(x T) T { return x.Reshape(2, 2, 1, 3, 2) })
	reshapes("Reshape/scalar", s(1, 1), s(), func(x T) T { return x.Reshape() })
	reshapes("Reshape/empty", s(0, 3), s(3, 0), func(x T) T { return x.Reshape(3, -1) })
	reshapes("Flatten", s(2, 3, 2), s(2, 6), func(x T) T { return x.Flatten(1) })
	reshapes("Flatten/scalar", s(), s(1), func(x T) T { return x.Flatten() })
	reshapes("Squeeze", s(2, 1, 3), s(2, 3), func(x T) T { return x.Squeeze(-2) })
	reshapes("Squeeze/wide", s(2, 3), s(2, 3), func(x T) T { return x.Squeeze(0) })
	reshapes("Unsqueeze", s(2, 3), s(2, 3, 1), func(x T) T { return x.Unsqueeze(-1) })
	reshapes("T/vector", s(3), s(3), T.T)
	reshapes("At/nothing", s(), s(), func(x T) T { return x.At() })
	moves("Permute", s(2, 3, 4), s(4, 2, 3), func(x T) T { return x.Permute(-1, 0, 1) }, func(x array, i []int) float64 { return x.at(i[1], i[2], i[0]) })
	moves("MoveAxis", s(2, 3, 4), s(3, 4, 2), func(x T) T { return x.MoveAxis(0, -1) }, func(x array, i []int) float64 { return x.at(i[2], i[0], i[1]) })
	moves("Transpose", s(2, 3, 4), s(4, 3, 2), func(x T) T { return x.Transpose(0, 2) }, func(x array, i []int) float64 { return x.at(i[2], i[1], i[0]) })
	moves("T", s(2, 3, 4), s(2, 4, 3), T.T, func(x array, i []int) float64 { return x.at(i[0], i[2], i[1]) })
	moves("BroadcastTo", s(3, 1), s(2, 3, 4), func(x T) T { return x.BroadcastTo(2, -1, 4) }, func(x array, i []int) float64 { return x.at(i...) })
	moves("At", s(2, 3, 4), s(4), func(x T) T { return x.At(1, -2) }, func(x array, i []int) float64 { return x.at(1, 1, i[0]) })
	moves("Select", s(2, 3, 4), s(2, 3), func(x T) T { return x.Select(2, -1) }, func(x array, i []int) float64 { return x.at(i[0], i[1], 3) })
	moves("Slice", s(2, 5), s(2, 3), func(x T) T { return x.Slice(1, 1, -1) }, func(x array, i []int) float64 { return x.at(i[0], i[1]+1) })
	moves("Slice/empty", s(2, 5), s(2, 0), func(x T) T { return x.Slice(1, 5, tensor.End) }, nil)
	moves("SliceStep", s(6, 2), s(3, 2), func(x T) T { return x.SliceStep(0, 1, tensor.End, 2) }, func(x array, i []int) float64 { return x.at(2*i[0]+1, i[1]) })
	moves("Flip", s(2, 3, 2), s(2, 3, 2), func(x T) T { return x.Flip(0, 1) }, func(x array, i []int) float64 { return x.at(1-i[0], 2-i[1], i[2]) })
	moves("Flip/empty", s(0, 3), s(0, 3), func(x T) T { return x.Flip() }, nil)
	moves("Diagonal", s(2, 3, 4), s(2, 2), func(x T) T { return x.Diagonal(2) }, func(x array, i []int) float64 { return x.at(i[0], i[1], i[1]+2) })
	moves("Diagonal/below", s(3, 4), s(2), func(x T) T { return x.Diagonal(-1) }, func(x array, i []int) float64 { return x.at(i[0]+1, i[0]) })
	moves("Diagonal/outside", s(3, 4), s(0), func(x T) T { return x.Diagonal(9) }, nil)
	moves("Split", s(2, 5), s(2, 2), func(x T) T { return second(x.Split(1, 3)) }, func(x array, i []int) float64 { return x.at(i[0], i[1]+3) })
	moves("Chunk", s(5), s(2), func(x T) T { return second(x.Chunk(0, 3)) }, func(x array, i []int) float64 { return x.at(i[0] + 2) })
	moves("SplitSizes", s(6), s(3), func(x T) T { return second(x.SplitSizes(0, 1, 3, 2)) }, func(x array, i []int) float64 { return x.at(i[0] + 1) })
	moves("Unstack", s(2, 3), s(2), func(x T) T { return second(x.Unstack(1)) }, func(x array, i []int) float64 { return x.at(i[0], 1) })
}

func joinCases() {
	computes("Concat", keeps, s(2, 5), func(x Ts) T { return tensor.Concat(-1, x...) }, func(x []array, i []int) float64 {
		return choose(i[1] < 2, x[0].at(i...), x[2].at(i[0], max(i[1]-2, 0)))
	}, s(2, 2), s(2, 0), s(2, 3))
	computes("Stack", keeps, s(2, 2, 3), func(x Ts) T { return tensor.Stack(1, x...) }, func(x []array, i []int) float64 { return x[i[1]].at(i[0], i[2]) }, s(2, 3), s(2, 3))
	computes("Stack/scalars", keeps, s(2), func(x Ts) T { return tensor.Stack(0, x...) }, func(x []array, i []int) float64 { return x[i[0]].at() }, s(), s())
	moves("Pad", s(2, 3), s(2, 6), func(x T) T { return x.Pad(1, 1, 2, 1) }, func(x array, i []int) float64 { return choose(i[1] < 1 || i[1] > 3, 1, x.at(i[0], i[1]+2)) })
	moves("Pad/empty", s(0), s(2), func(x T) T { return x.Pad(0, 1, 1, 1) }, func(array, []int) float64 { return 1 })
	moves("PadEdge", s(3), s(6), func(x T) T { return x.PadEdge(0, 2, 1) }, func(x array, i []int) float64 { return x.at(s(0, 0, 0, 1, 2, 2)[i[0]]) })
	moves("PadReflect", s(3), s(6), func(x T) T { return x.PadReflect(0, 2, 1) }, func(x array, i []int) float64 { return x.at(s(2, 1, 0, 1, 2, 1)[i[0]]) })
	moves("Tile", s(2, 3), s(2, 2, 6), func(x T) T { return x.Tile(2, 1, 2) }, func(x array, i []int) float64 { return x.at(i...) })
	moves("Tile/none", s(2, 3), s(2, 0), func(x T) T { return x.Tile(0) }, nil)
	moves("Repeat", s(2, 3), s(6, 3), func(x T) T { return x.Repeat(0, 3) }, func(x array, i []int) float64 { return x.at(i[0]/3, i[1]) })
	moves("Roll", s(2, 5), s(2, 5), func(x T) T { return x.Roll(1, -7) }, func(x array, i []int) float64 { return x.at(i[0], i[1]+7) })
	moves("Roll/empty", s(0), s(0), func(x T) T { return x.Roll(0, 1) }, nil)
	moves("Tril", s(2, 3, 4), s(2, 3, 4), func(x T) T { return x.Tril(0) }, func(x array, i []int) float64 { return choose(i[2] <= i[1], x.at(i...), 0) })
	moves("Triu", s(4, 3), s(4, 3), func(x T) T { return x.Triu(-1) }, func(x array, i []int) float64 { return choose(i[1] >= i[0]-1, x.at(i...), 0) })
	moves("Diag", s(2, 3), s(2, 3, 3), T.Diag, func(x array, i []int) float64 { return choose(i[1] == i[2], x.at(i[0], i[1]), 0) })
	computes("Set", keeps, s(3, 2), func(x Ts) T { y := x[0].Clone(); y.Set(x[1], 1); return y },
		func(x []array, i []int) float64 { return x[i[0]%2].at(i...) }, s(3, 2), s(1))
	computes("SetSlice", keeps, s(2, 3), func(x Ts) T { y := x[0].Copy(); y.SetSlice(x[1], 1, 1, tensor.End); return y },
		func(x []array, i []int) float64 { return x[min(i[1], 1)].at(i...) }, s(2, 3), s(2, 1))
	computes("Assign", keeps, s(3, 2), func(x Ts) T { y := x[0].Copy(); y.Assign(x[1]); return y },
		func(x []array, i []int) float64 { return x[1].data[i[1]] }, s(3, 2), s(1, 1, 2))
}

func indexCases() {
	picks := [][]int{{2, 0}, {2, 2}}
	computes("Take", keeps, s(2, 2, 2, 2), func(x Ts) T { return x[0].Take(1, tensor.Of(picks)) },
		func(x []array, i []int) float64 { return x[0].at(i[0], picks[i[1]][i[2]], i[3]) }, s(2, 3, 2))
	computes("Take/scalar", keeps, s(2), func(x Ts) T { return x[0].Take(0, tensor.Of(int32(-1))) },
		func(x []array, i []int) float64 { return x[0].at(2, i[0]) }, s(3, 2))
	computes("Take/none", keeps, s(0, 2), func(x Ts) T { return x[0].Take(0, tensor.Of([]int{})) }, nil, s(3, 2))
	computes("Gather", keeps, s(2, 2), func(x Ts) T { return x[0].Gather(1, tensor.Of(picks)) },
		func(x []array, i []int) float64 { return x[0].at(i[0], picks[i[0]][i[1]]) }, s(3, 3))
	computes("Scatter", keeps, s(2, 3), func(x Ts) T { return x[0].Scatter(1, tensor.Of([][]int{{2}, {0}}), x[1]) },
		func(x []array, i []int) float64 { return choose(i[1] == 2-2*i[0], x[1].at(i...), x[0].at(i...)) }, s(2, 3), s(2, 1))
	computes("ScatterAdd", keeps, s(2, 3), func(x Ts) T { return x[0].ScatterAdd(1, tensor.Of(picks), x[1]) }, func(x []array, i []int) float64 {
		return x[0].at(i...) + total(2, func(k int) float64 { return truth(picks[i[0]][k] == i[1]) * x[1].at(k) })
	}, s(2, 3), s(2))
	computes("Mask", keeps, s(2, 2), func(x Ts) T { return x[0].Mask(tensor.Of([][]bool{{false, true}, {true, false}})) },
		func(x []array, i []int) float64 { return x[0].at(i[0], 1-i[0], i[1]) }, s(2, 2, 2))
	computes("Mask/none", keeps, s(0), func(x Ts) T { return x[0].Mask(tensor.Of([]bool{false, false})) }, nil, s(2))
}

func productCases() {
	start := len(table)
	matMul := func(x Ts) T { return x[0].MatMul(x[1]) }
	batched := func(x []array, i []int) float64 {
		n, inner := len(i), x[0].shape[len(x[0].shape)-1]
		return total(inner, func(k int) float64 {
			return x[0].at(append(slices.Clone(i[:n-1]), k)...) * x[1].at(append(slices.Clone(i[:n-2]), k, i[n-1])...)
		})
	}
	computes("MatMul", keeps, s(2, 4), matMul, batched, s(2, 3), s(3, 4))
	computes("MatMul/batch", keeps, s(2, 2, 4), matMul, batched, s(2, 2, 3), s(3, 4))
	computes("MatMul/right batch", keeps, s(2, 2, 4), matMul, batched, s(2, 3), s(2, 3, 4))
	computes("MatMul/broadcast", keeps, s(2, 3, 2, 2), matMul, batched, s(2, 1, 2, 3), s(3, 3, 2))
	computes("MatMul/no inner", keeps, s(2, 3), matMul, batched, s(2, 0), s(0, 3))
	computes("MatMul/no rows", keeps, s(2, 0, 3), matMul, batched, s(2, 0, 2), s(2, 3))
	computes("MatMul/row", keeps, s(2, 4), matMul, func(x []array, i []int) float64 { return batched(x, s(i[0], 0, i[1])) }, s(3), s(2, 3, 4))
	computes("MatMul/column", keeps, s(2, 4), matMul, func(x []array, i []int) float64 {
		return total(3, func(k int) float64 { return x[0].at(i[0], i[1], k) * x[1].at(k) })
	}, s(2, 4, 3), s(3))
	dot := func(x []array, i []int) float64 {
		return total(3, func(k int) float64 { return x[0].at(append(i, k)...) * x[1].at(append(i, k)...) })
	}
	outer := func(x []array, i []int) float64 { return x[0].at(i[0]) * x[1].at(i[1]) }
	trace := func(x []array, _ []int) float64 { return total(3, func(k int) float64 { return x[0].at(k, k) }) }
	computes("Dot", keeps, s(), func(x Ts) T { return x[0].Dot(x[1]) }, dot, s(3), s(3))

	einsum := func(equation string, out []int, f func([]array, []int) float64, inputs ...[]int) {
		computes("Einsum/"+equation, keeps, out, func(x Ts) T { return tensor.Einsum(equation, x...) }, f, inputs...)
	}
	einsum("ij,jk", s(2, 4), batched, s(2, 3), s(3, 4))
	einsum("...ij, ...jk -> ...ik", s(2, 3, 2, 2), batched, s(2, 1, 2, 3), s(3, 3, 2))
	einsum("...i,...i->...", s(2), dot, s(2, 3), s(1))
	einsum("bi,ij,bj->b", s(2), func(x []array, i []int) float64 {
		return total(6, func(k int) float64 { return x[0].at(i[0], k/2) * x[1].at(k/2, k%2) * x[2].at(i[0], k%2) })
	}, s(2, 3), s(3, 2), s(2, 2))
	einsum("bqhd,bkhd->bhqk", s(1, 2, 3, 2), func(x []array, i []int) float64 {
		return total(2, func(d int) float64 { return x[0].at(i[0], i[2], i[1], d) * x[1].at(i[0], i[3], i[1], d) })
	}, s(1, 3, 2, 2), s(1, 2, 2, 2))
	for i := start; i < len(table); i++ {
		table[i].noBool = true
	}

	einsum("i,j->ij", s(2, 3), outer, s(2), s(3))
	einsum("ii", s(), trace, s(3, 3))
	einsum("iji->ji", s(2, 3), func(x []array, i []int) float64 { return x[0].at(i[1], i[0], i[1]) }, s(3, 2, 3))
	einsum("ba", s(3, 2), func(x []array, i []int) float64 { return x[0].at(i[1], i[0]) }, s(2, 3))
	computes("Outer", keeps, s(2, 3), func(x Ts) T { return x[0].Outer(x[1]) }, outer, s(2), s(3))
	computes("Trace", sums, s(), func(x Ts) T { return x[0].Trace() }, trace, s(3, 4))
}
