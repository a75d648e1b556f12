package torch

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/tensor"
)

var functions = map[string]any{
	"Concat": tensor.Concat, "Stack": tensor.Stack, "Where": tensor.Where, "Einsum": tensor.Einsum,
	"Zeros": tensor.Zeros, "Ones": tensor.Ones, "Full": tensor.Full, "Eye": tensor.Eye, "Arange": tensor.Arange,
	"Linspace": tensor.Linspace, "ZerosLike": tensor.ZerosLike, "OnesLike": tensor.OnesLike, "FullLike": tensor.FullLike,
}

// op is a call of the function or method of package tensor with that name. The arguments that
// are inputs become a, b, c and d. A method with no result is called on a clone, which is the result.
func op(python, name string, args ...any) trial {
	f := reflect.ValueOf(functions[name])
	if method, ok := reflect.TypeFor[ten]().MethodByName(name); ok {
		f = method.Func
	}
	c := trial{name: name, python: python, order: 2, dtypes: wide}
	for _, arg := range args {
		if in, ok := arg.(input); ok {
			c.inputs = append(c.inputs, in)
		}
	}
	c.run = func(_ any, in []ten) (results []ten) {
		call := make([]reflect.Value, len(args))
		for i, arg := range args {
			if _, ok := arg.(input); ok {
				arg, in = in[0], in[1:]
			}
			if call[i] = reflect.ValueOf(arg); arg == nil {
				call[i] = reflect.Zero(reflect.TypeFor[any]())
			}
		}
		if f.Type().NumOut() == 0 {
			results = []ten{call[0].Interface().(ten).Clone()}
			call[0] = reflect.ValueOf(results[0])
		}
		for _, out := range f.Call(call) {
			switch out := out.Interface().(type) {
			case []ten:
				results = append(results, out...)
			case bool:
				results = append(results, tensor.Of(out))
			default:
				results = append(results, out.(ten))
			}
		}
		return results
	}
	return c
}

// The tables pair each method with PyTorch's spelling.
var (
	anywhere = map[string]string{
		"Neg": "-a", "Abs": "a.abs()", "Sign": "a.sign()", "Square": "a.square()", "Reciprocal": "a.reciprocal()",
		"Exp": "a.exp()", "Expm1": "a.expm1()", "Sin": "a.sin()", "Cos": "a.cos()", "Tan": "a.tan()", "Atan": "a.atan()",
		"Sinh": "a.sinh()", "Cosh": "a.cosh()", "Tanh": "a.tanh()", "Erf": "a.erf()",
		"Floor": "a.floor()", "Ceil": "a.ceil()", "Round": "a.round()", "Trunc": "a.trunc()",
		"Sigmoid": "a.sigmoid()", "ReLU": "a.relu()", "GELU": "F.gelu(a)", "GELUTanh": "F.gelu(a, approximate='tanh')",
		"SiLU": "F.silu(a)", "Softplus": "F.softplus(a)",
		"IsNaN": "a.isnan()", "IsInf": "a.isinf()", "IsFinite": "a.isfinite()", "Not": "a.logical_not()",
	}
	onFractions = map[string]string{
		"Sqrt": "a.sqrt()", "Rsqrt": "a.rsqrt()", "Log": "a.log()", "Log1p": "a.log1p()", "Log2": "a.log2()", "Log10": "a.log10()",
		"Asin": "a.asin()", "Acos": "a.acos()",
	}
	binary = map[string]string{
		"RSub": "b - a", "RDiv": "b / a", "Add": "a + b", "Sub": "a - b", "Mul": "a * b", "Div": "a / b", "Mod": "a % b", "FloorDiv": "a.div(b, rounding_mode='floor')",
		"Eq": "a == b", "Ne": "a != b", "Lt": "a < b", "Le": "a <= b", "Gt": "a > b", "Ge": "a >= b",
	}
	binaryOfTensors = map[string]string{
		"Atan2": "a.atan2(b)", "Maximum": "a.maximum(b)", "Minimum": "a.minimum(b)",
		"And": "a.logical_and(b)", "Or": "a.logical_or(b)", "Xor": "a.logical_xor(b)",
	}
	reductions = map[string]string{
		"Sum": "a.sum(%s)", "Mean": "a.mean(%s)", "Max": "a.amax(%s)", "Min": "a.amin(%s)", "Var": "a.var(%s)", "Std": "a.std(%s)",
		"PopVar": "a.var(%s, correction=0)", "PopStd": "a.std(%s, correction=0)", "LogSumExp": "a.logsumexp(%s)",
		"Norm": "torch.linalg.vector_norm(a, 2, %s)", "Any": "a.any(%s)", "All": "a.all(%s)", "NaNSum": "a.nansum(%s)", "NaNMean": "a.nanmean(%s)",
	}
	alongAnAxis = map[string]string{
		"Softmax": "a.softmax(%d)", "LogSoftmax": "a.log_softmax(%d)", "CumSum": "a.cumsum(%d)", "CumProd": "a.cumprod(%d)",
		"ArgMax": "a.argmax(%d)", "ArgMin": "a.argmin(%d)", "Prod": "a.prod(%d)", "Median": "a.quantile(0.5, %d)",
		"Sort": "a.sort(dim=%d, stable=True)", "SortDescending": "a.sort(dim=%d, stable=True, descending=True)",
		"ArgSort": "a.argsort(dim=%d, stable=True)", "Unstack": "a.unbind(%d)", "Unsqueeze": "a.unsqueeze(%d)", "Flip": "a.flip(%d)",
	}
	skippingNaN = map[string]string{
		"NaNSum": "torch.sum", "NaNMean": "torch.mean", "NaNVar": "torch.var", "NaNStd": "torch.std",
		"NaNMax": "torch.amax", "NaNMin": "torch.amin", "NaNMedian": "lambda row: row.quantile(0.5)",
	}
)

var (
	nan, inf = math.NaN(), math.Inf(1)
	// The vector kernels see these beside a remainder.
	extremes = values([]float64{0, math.Copysign(0, -1), 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-20, 80, -80, 200, -200, nan, 3, 4})
	infinite = values([]float64{inf, -inf, nan, 0, 1, -1, 2, 3, 4})
	holes    = values([][]float64{{1, nan, 4, -2, 0.5}, {nan, 7, nan, 3, 2.5}})
	ties     = values([][]float64{{1, 3, 3, 0}, {2, 2, -1, -1}})
)

func operations() []trial {
	return slices.Concat(elementwise(), folds(), shapes(), indexing(), products())
}

func elementwise() (all []trial) {
	for name, python := range anywhere {
		all = append(all, op(python, name, normal(3, 7)), op(python, name, normal()), op(python, name, normal(0, 2)), op(python, name, extremes).upTo(0))
		if !strings.HasPrefix(name, "GELU") && name != "SiLU" { // for which PyTorch's own paths disagree
			all = append(all, op(python, name, infinite).upTo(0))
		}
	}
	for name, python := range onFractions {
		all = append(all, op(python, name, between(0.1, 0.9, 3, 7)), op(python, name, extremes).upTo(0), op(python, name, infinite).upTo(0))
	}
	for name, python := range binary {
		all = append(all, op(withNumber(python, "1.5"), name, normal(3, 4), 1.5))
	}
	column := values([][]float64{{0}, {-2}, {inf}, {nan}})
	for _, table := range []map[string]string{binary, binaryOfTensors} {
		for name, python := range table {
			all = append(all, op(python, name, normal(2, 1, 4), normal(3, 1)), op(python, name, normal(), normal(5)),
				op(python, name, infinite, column).upTo(0))
		}
	}
	kinks := values([]float64{-1, 0, 1, 0.5})
	return append(all,
		op("a.abs()", "Abs", kinks), op("a.relu()", "ReLU", kinks), op("a.maximum(b)", "Maximum", kinks, values([]float64{0, 0, 1, 0})),
		op("a ** b", "Pow", between(0.5, 2, 3, 4), normal(4)), op("a ** 3", "Pow", kinks, 3), op("a ** 2", "Pow", kinks, 2),
		op("a ** 0", "Pow", kinks, 0), op("a ** 1", "Pow", kinks, 1), op("a ** -0.5", "Pow", between(0.5, 2, 4), -0.5),
		op("F.leaky_relu(a, 0.2)", "LeakyReLU", kinks, 0.2),
		op("a.clamp(-1, 0.7)", "Clamp", kinks, -1, 0.7), op("a.clamp(min=0)", "Clamp", kinks, 0, nil), op("a.clamp(max=0)", "Clamp", kinks, nil, 0),
		op("a.clamp(b, c)", "Clamp", normal(3, 4), between(-1, 0, 4), between(0, 1, 3, 1)),
		op("torch.where(a, b, c)", "Where", coins(3, 4), normal(4), normal(3, 1)), op("torch.where(a, b, 2)", "Where", coins(4), normal(4), 2),
		op("a.masked_fill(b, -3)", "MaskedFill", normal(3, 4), coins(4), -3), op("a.nan_to_num(9)", "FillNaN", holes, 9),
		op("a.isclose(b, 0.3, 0.2)", "IsClose", normal(40), normal(40), 0.3, 0.2),
		op("torch.tensor(a.allclose(b))", "AllClose", ties, ties), op("torch.tensor(a.allclose(b))", "AllClose", holes, holes),
		op("torch.tensor(a.equal(b))", "Equal", ties, ties), op("torch.tensor(a.equal(b))", "Equal", ties, normal(2, 4)),
	)
}

func folds() (all []trial) {
	x := normal(2, 3, 4)
	for name, python := range reductions {
		with := func(axes string) string { return fmt.Sprintf(python, axes) }
		all = append(all, op(with("(0, 1, 2)"), name, x), op(with("-1"), name, x, -1), op(with("1"), name, ties, 1),
			op(with("(0, 2), keepdim=True"), name, x, 0, 2, tensor.KeepDims), op(with("1"), name, holes, 1).upTo(0))
	}
	for name, python := range alongAnAxis {
		all = append(all, op(fmt.Sprintf(python, 1), name, x, 1), op(fmt.Sprintf(python, -1), name, x, -1),
			op(fmt.Sprintf(python, 1), name, ties, 1), op(fmt.Sprintf(python, 1), name, holes, 1).upTo(0))
	}
	for name, python := range skippingNaN {
		all = append(all, op("by_row("+python+", a)", name, holes, 1))
	}
	masked := values([][]float64{{1, -inf, 3}, {-300, 100, 500}})
	return append(all,
		op("a.sum(0)", "Sum", normal(0, 3), 0), op("a.mean(0)", "Mean", normal(0, 3), 0).upTo(0), op("a.prod()", "Prod", x),
		op("a.softmax(1)", "Softmax", masked, 1), op("a.logsumexp(1)", "LogSumExp", masked, 1).upTo(1),
		op("torch.linalg.vector_norm(a)", "Norm", values([]float64{0, 0})).upTo(1),
		op("torch.linalg.vector_norm(a, 1, 1)", "PNorm", x, 1.0, 1), op("torch.linalg.vector_norm(a, 3)", "PNorm", x, 3.0),
		op("torch.linalg.vector_norm(a, math.inf, -1)", "PNorm", x, inf, -1), op("torch.linalg.vector_norm(a, 0, -1)", "PNorm", ties, 0.0, -1).upTo(0),
		op("a.quantile(0.3, 2)", "Quantile", x, 0.3, 2), op("a.nanquantile(0.8, 1)", "NaNQuantile", holes, 0.8, 1),
		op("a.topk(2, 1)", "TopK", x, 1, 2), op("a.unique()", "Unique", ties).upTo(0),
	)
}

func shapes() []trial {
	x, square := normal(2, 3, 4), normal(2, 4, 4)
	return []trial{
		op("torch.zeros(2, 3)", "Zeros", 2, 3), op("torch.ones(())", "Ones"), op("torch.full((2,), 1.5)", "Full", 1.5, 2),
		op("torch.eye(3)", "Eye", 3), op("torch.arange(5)", "Arange", 5), op("torch.linspace(-1, 2, 7)", "Linspace", -1.0, 2.0, 7),
		op("torch.zeros_like(a)", "ZerosLike", x), op("torch.ones_like(a)", "OnesLike", x), op("torch.full_like(a, 3)", "FullLike", x, 3.0),
		op("a.clone()", "Clone", x), op("a.clone()", "Copy", x), op("a.detach()", "Detach", x), op("a.float()", "As", x, tensor.Float32).upTo(0),
		op("a.reshape(4, -1)", "Reshape", x, 4, -1), op("a.flatten()", "Flatten", x), op("a.flatten(0, 1)", "Flatten", x, 0, 1),
		op("a.squeeze(1)", "Squeeze", normal(2, 1, 3), 1), op("a.permute(2, 0, 1)", "Permute", x, 2, 0, 1),
		op("a.transpose(0, -1)", "Transpose", x, 0, -1), op("a.T", "T", normal(2, 3)), op("a.movedim(0, -1)", "MoveAxis", x, 0, -1),
		op("a.expand(2, 3, 4)", "BroadcastTo", normal(3, 1), 2, 3, 4), op("a.flip(0, 2)", "Flip", x, 0, 2),
		op("a[1, -1]", "At", x, 1, -1), op("a.select(2, -2)", "Select", x, 2, -2), op("a[:, 1:]", "Slice", x, 1, 1, tensor.End),
		op("a[..., -3:-1]", "Slice", x, -1, -3, -1), op("a[..., 0:4:3]", "SliceStep", x, 2, 0, 4, 3),
		op("a.split(3, 2)", "Split", x, 2, 3), op("a.chunk(2, 1)", "Chunk", x, 1, 2), op("a.split([1, 0, 3], 2)", "SplitSizes", x, 2, 1, 0, 3),
		op("torch.cat([a, b, c], 1)", "Concat", 1, x, normal(2, 1, 4), normal(2, 0, 4)), op("torch.stack([a, b], -1)", "Stack", -1, x, x),
		op("F.pad(a, (0, 0, 1, 2), value=7)", "Pad", x, 1, 1, 2, 7.0), op("F.pad(a, (2, 1), 'replicate')", "PadEdge", x, -1, 2, 1),
		op("F.pad(a, (2, 3), 'reflect')", "PadReflect", x, -1, 2, 3), op("a.tile(2, 1, 1, 2)", "Tile", x, 2, 1, 1, 2),
		op("a.repeat_interleave(2, 1)", "Repeat", x, 1, 2), op("a.roll(-5, 2)", "Roll", x, 2, -5),
		op("a.tril(-1)", "Tril", x, -1), op("a.triu(1)", "Triu", x, 1), op("a.diag_embed()", "Diag", x),
		op("a.diagonal(1, -2, -1)", "Diagonal", x, 1), op("a.diagonal(0, -2, -1).sum(-1)", "Trace", square),
	}
}

func indexing() []trial {
	x := normal(3, 4)
	apart := exactly([][]int{{0, 3}, {2, 1}, {3, 0}})
	return []trial{
		op("a[:, b]", "Take", x, 1, below(4, 2, 5)), op("a[b]", "Take", x, 0, exactly([]int{-1, 0, -1})),
		op("a.gather(1, b)", "Gather", x, 1, below(4, 3, 6)), op("a.gather(0, b)", "Gather", x, 0, below(3, 5, 2)),
		op("a.scatter(1, b, c)", "Scatter", x, 1, apart, normal(3, 2)), op("a.scatter(1, b, 2)", "Scatter", x, 1, apart, 2),
		op("a.scatter_add(0, b, c)", "ScatterAdd", x, 0, below(3, 5, 4), normal(5, 4)),
		op("a[b]", "Mask", x, coins(3, 4)), op("a[b]", "Mask", x, exactly([]bool{true, false, true})), op("a.nonzero()", "NonZero", coins(3, 4)),
		op("F.one_hot(a, 5).float()", "OneHot", below(5, 2, 3), 5), op("a.bincount(minlength=6)", "BinCount", below(5, 20), 6),
		op("stored(a, ..., b)", "Assign", x, normal(4)), op("stored(a, -1, b)", "Set", x, normal(4), -1), op("stored(a, (1, 2), 5)", "Set", x, 5, 1, 2),
		op("stored(a, (..., slice(1, 3)), b)", "SetSlice", x, normal(3, 1), 1, 1, 3),
	}
}

func products() []trial {
	einsum := func(equation string, in ...any) trial {
		return op(fmt.Sprintf("torch.einsum('%s', %s)", equation, "a,b,c"[:2*len(in)-1]), "Einsum", append([]any{equation}, in...)...)
	}
	return []trial{
		op("a @ b", "MatMul", normal(7, 19), normal(19, 17)), op("a @ b", "MatMul", normal(2, 1, 3, 4), normal(3, 4, 5)),
		op("a @ b", "MatMul", normal(4), normal(2, 4, 3)), op("a @ b", "MatMul", normal(2, 3, 4), normal(4)),
		op("a @ b", "MatMul", normal(2, 3, 4), normal(4, 5)), op("a @ b", "MatMul", normal(2, 0), normal(0, 3)),
		op("a.dot(b)", "Dot", normal(5), normal(5)), op("a.outer(b)", "Outer", normal(3), normal(5)),
		einsum("bhqd,bhkd->bhqk", normal(2, 2, 3, 4), normal(2, 2, 5, 4)), einsum("ii->i", normal(3, 3)), einsum("ji", normal(2, 3)),
		einsum("...i,ij,j->...", normal(2, 3, 4), normal(4, 5), normal(5)),
	}
}

// promotions tries operations on every dtype and pair of dtypes that PyTorch takes.
func promotions() (all []trial) {
	var dtypes []tensor.DType
	for d := tensor.Bool; d <= tensor.Float64; d++ {
		dtypes = append(dtypes, d)
	}
	of := func(d tensor.DType, v any) input {
		return input{make: func(tensor.DType) ten { return tensor.Of(v).As(d) }}
	}
	add := func(c trial, kinds ...tensor.DType) {
		c.name, c.order, c.dtypes, c.lenient = fmt.Sprint(c.name, kinds), 0, wide[:1], true
		all = append(all, c)
	}
	for _, d := range dtypes {
		x := of(d, [][]float32{{1, 0, 3.5}, {7, 2, 5}})
		for _, table := range []map[string]string{anywhere, onFractions} {
			for name, python := range table {
				if d != tensor.Bool || name != "Square" { // which PyTorch turns into int64
					add(op(python, name, x), d)
				}
			}
		}
		for name, python := range reductions {
			if d != tensor.Uint8 || name != "Any" && name != "All" { // which PyTorch keeps as uint8
				add(op(fmt.Sprintf(python, "1"), name, x, 1), d)
			}
		}
		for name, python := range alongAnAxis {
			add(op(fmt.Sprintf(python, 1), name, x, 1), d)
		}
		for name, python := range binary {
			add(op(withNumber(python, "2"), name, x, 2), d)
			add(op(withNumber(python, "2.5"), name, x, 2.5), d)
		}
		add(op("a @ b", "MatMul", x, of(d, []float32{1, 2, 3})), d)
		for _, e := range dtypes {
			for _, name := range []string{"Add", "Sub", "Div", "Mod", "Lt"} {
				add(op(binary[name], name, x, of(e, []float32{2, 3, 1})), d, e)
			}
			add(op("a * b", "Mul", x, of(e, float32(3))), d, e)
			add(op("a ** b", "Pow", x, of(e, []float32{2, 0, 1})), d, e)
			add(op("torch.where(a, b, c)", "Where", coins(3), x, of(e, []float32{2, 3, 1})), d, e)
			add(op("torch.cat([a, b])", "Concat", 0, x, of(e, [][]float32{{2, 3, 1}})), d, e)
			add(op("a.to(torch."+e.String()+")", "As", x, e), d, e)
		}
	}
	return all
}

// TestEveryOperationIsCompared fails for a new method of Tensor until it has a case here.
func TestEveryOperationIsCompared(t *testing.T) {
	compared := map[string]bool{"Keep": true, "To": true, "Bernoulli": true, "Multinomial": true} // these have no result to compare
	for _, c := range operations() {
		compared[c.name] = true
	}
	for method := range reflect.TypeFor[ten]().Methods() {
		if f := method.Type; f.NumOut() > 0 && strings.HasSuffix(f.Out(0).String(), "tensor.Tensor") && !compared[method.Name] {
			t.Errorf("no case compares %s with PyTorch", method.Name)
		}
	}
}

// withNumber puts a number in the place of the operand b.
func withNumber(python, number string) string { return "(lambda b: " + python + ")(" + number + ")" }
