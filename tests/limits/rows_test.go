package limits

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/num/dual"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/optim"
	"github.com/gradbook/gradbook/tensor"
)

var (
	finiteRows = [][]float64{
		{0, 0, 0}, {1, 5, 2}, {1234.567, 1234.567, 1234.567}, {1e30, 1e30, 1e30}, {3e20, -4e20, 1e20}, {1e30, 1, 0},
		{3e-30, 4e-30, -1e-30}, {1e-30, 1e-30, 1e-30}, {-1e37, 1e37, 1e36}, {4096, 4097, 4101},
	}
	infiniteRows = [][]float64{{-inf, 0, 0}, {-inf, 1, 3}, {-inf, -inf, 1e30}, {0, inf, 2}, {-inf, inf, 0}}
)

func constant(x float64) num { return num{Real: x} }

func total(xs []num, f func(i int, x num) num) (sum num) {
	for i, x := range xs {
		sum = dual.Add(sum, f(i, x))
	}
	return sum
}

func top(xs []num) num {
	best := xs[0].Real
	for _, x := range xs {
		best = max(best, x.Real)
	}
	return constant(best)
}

func logSum(xs []num) num {
	return dual.Log(total(xs, func(_ int, x num) num { return dual.Exp(dual.Sub(x, top(xs))) }))
}

func logChance(xs []num, i int) num { return dual.Sub(dual.Sub(xs[i], top(xs)), logSum(xs)) }

// power has the slope 0 at 0.
func power(x num, p float64) num {
	if x.Real == 0 && p > 0 {
		return num{}
	}
	return num{Real: math.Pow(x.Real, p), Emag: p * math.Pow(x.Real, p-1) * x.Emag}
}

func length(xs []num, p float64) num {
	return power(total(xs, func(_ int, x num) num { return power(dual.Abs(x), p) }), 1/p)
}

func centred(xs []num) (c []num) {
	for _, x := range xs {
		c = append(c, total(xs, func(_ int, other num) num { return dual.Scale(1/float64(len(xs)), dual.Sub(x, other)) }))
	}
	return c
}

var weights = []float64{0, 0.25, 0.75}

func weighted(xs []num) num {
	return total(xs, func(i int, x num) num { return dual.Scale(weights[i], x) })
}

func normalised(xs []num, epsilon float64) num {
	scale := power(dual.Add(dual.Scale(1.0/3, power(length(xs, 2), 2)), constant(epsilon)), -0.5)
	return total(xs, func(i int, x num) num { return dual.Scale(weights[i], dual.Mul(x, scale)) })
}

func softplus(x num) num {
	return num{Real: max(x.Real, 0) + math.Log1p(math.Exp(-math.Abs(x.Real))), Emag: logistic(x.Real) * x.Emag}
}

func surprise(xs []num) num {
	return total(xs, func(i int, _ num) num { return dual.Scale(-weights[i], logChance(xs, i)) })
}

func targetsOf(x ten) ten { return of(x.DType(), weights...).BroadcastTo(x.Shape()...) }
func labels(x ten, class int) ten {
	return tensor.Of(class).BroadcastTo(x.Dim(0))
}
func mixed(x ten) ten { return x.Mul(targetsOf(x)).Sum(-1) }

func layer(m nn.Module, x ten) ten {
	nn.As(m, x.DType())
	return m.Forward(x)
}

// Each takes [rows, 3] to [rows].
var rowOperations = map[string]struct {
	f        func(ten) ten
	want     func([]num) num
	infinite bool // whether it has limits there
}{
	"LogSumExp":  {func(x ten) ten { return x.LogSumExp(-1) }, func(xs []num) num { return dual.Add(logSum(xs), top(xs)) }, true},
	"LogSoftmax": {func(x ten) ten { return x.LogSoftmax(-1).Select(-1, 1) }, func(xs []num) num { return logChance(xs, 1) }, true},
	"Softmax": {func(x ten) ten { return mixed(x.Softmax(-1)) }, func(xs []num) num {
		return total(xs, func(i int, _ num) num { return dual.Scale(weights[i], dual.Exp(logChance(xs, i))) })
	}, true},
	"Norm":     {func(x ten) ten { return x.Norm(-1) }, func(xs []num) num { return length(xs, 2) }, false},
	"PNorm(3)": {func(x ten) ten { return x.PNorm(3, -1) }, func(xs []num) num { return length(xs, 3) }, false},
	"PNorm(7)": {func(x ten) ten { return x.PNorm(7, -1) }, func(xs []num) num { return length(xs, 7) }, false},
	"Std":      {func(x ten) ten { return x.Std(-1) }, func(xs []num) num { return dual.Scale(math.Sqrt(0.5), length(centred(xs), 2)) }, false},
	"NaNStd":   {func(x ten) ten { return x.Pad(-1, 1, 0, math.NaN()).NaNStd(-1) }, func(xs []num) num { return dual.Scale(math.Sqrt(0.5), length(centred(xs), 2)) }, false},
	"PopVar":   {func(x ten) ten { return x.PopVar(-1) }, func(xs []num) num { return dual.Scale(1.0/3, power(length(centred(xs), 2), 2)) }, false},
	"MatMul":   {func(x ten) ten { return x.MatMul(of(x.DType(), weights...)) }, weighted, false},
	"Conv1D": {func(x ten) ten {
		conv := nn.NewConv1D(1, 1, 3, nn.NoBias())
		conv.Weight.Assign(of(tensor.Float32, weights...))
		return layer(conv, x.Reshape(-1, 1, 3)).Reshape(-1)
	}, weighted, false},

	"LayerNorm": {func(x ten) ten { return mixed(layer(nn.NewLayerNorm(3), x)) }, func(xs []num) num { return normalised(centred(xs), 1e-5) }, false},
	"RMSNorm":   {func(x ten) ten { return mixed(layer(nn.NewRMSNorm(3, nn.Epsilon(1e-5)), x)) }, func(xs []num) num { return normalised(xs, 1e-5) }, false},
	"GroupNorm": {func(x ten) ten { return mixed(layer(nn.NewGroupNorm(1, 3), x)) }, func(xs []num) num { return normalised(centred(xs), 1e-5) }, false},
	"BatchNorm": {func(x ten) ten { return mixed(layer(nn.NewBatchNorm(x.Dim(0)), x.T()).T()) }, func(xs []num) num { return normalised(centred(xs), 1e-5) }, false},

	"CrossEntropy": {func(x ten) ten { return nn.CrossEntropy(x, labels(x, 1), nn.Unreduced()) }, func(xs []num) num { return dual.Scale(-1, logChance(xs, 1)) }, true},
	"soft labels":  {func(x ten) ten { return nn.CrossEntropy(x, targetsOf(x), nn.Unreduced()) }, surprise, true},
	"soft NLL":     {func(x ten) ten { return nn.NLL(x.LogSoftmax(-1), targetsOf(x), nn.Unreduced()) }, surprise, true},
	"smoothed and weighted": {func(x ten) ten {
		return nn.CrossEntropy(x, labels(x, 1), nn.Smoothing(1), nn.ClassWeights(of(x.DType(), weights...).Mul(3)), nn.Unreduced())
	}, surprise, true},
	"KLDivergence": {func(x ten) ten { return nn.KLDivergence(x, targetsOf(x), nn.Unreduced()) }, func(xs []num) num {
		return dual.Add(surprise(xs), constant(0.25*math.Log(0.25)+0.75*math.Log(0.75)))
	}, true},
	"BinaryCrossEntropy": {func(x ten) ten { return nn.BinaryCrossEntropy(x, targetsOf(x).Ceil(), nn.Unreduced()).Sum(-1) }, func(xs []num) num {
		return dual.Add(softplus(xs[0]), total(xs[1:], func(_ int, x num) num { return softplus(dual.Scale(-1, x)) }))
	}, true},
	"MSE": {func(x ten) ten { return nn.MSE(x, tensor.ZerosLike(x), nn.Unreduced()).Sum(-1) }, func(xs []num) num { return power(length(xs, 2), 2) }, true},
	"L1":  {func(x ten) ten { return nn.L1(x, tensor.ZerosLike(x), nn.Unreduced()).Sum(-1) }, func(xs []num) num { return length(xs, 1) }, true},
	"Huber": {func(x ten) ten { return nn.Huber(x, tensor.ZerosLike(x), nn.Unreduced()).Sum(-1) }, func(xs []num) num {
		return total(xs, func(_ int, x num) num {
			if math.Abs(x.Real) <= 1 {
				return dual.Scale(0.5, dual.Mul(x, x))
			}
			return dual.Sub(dual.Abs(x), constant(0.5))
		})
	}, true},
}

func TestRowOperations(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			for name, op := range rowOperations {
				rows := finiteRows
				if op.infinite {
					rows = slices.Concat(finiteRows, infiniteRows)
				}
				// One extreme row may send its whole batch down a careful path.
				for i := -1; i < len(rows) && (i < 0 || t.Name() == "TestRowOperations/unfused"); i++ {
					batch := rows
					if i >= 0 {
						batch = rows[i : i+1]
					}
					x := of(d, slices.Concat(batch...)...).Reshape(-1, 3)
					checkRows(t, name, op.f, op.want, x, false)
					checkRows(t, name, op.f, op.want, x, true)
				}
			}
		}
	})
}

func checkRows(t *testing.T, name string, f func(ten) ten, reference func([]num) num, x ten, recorded bool) {
	y, dx := withGradient(f, x, recorded)
	for r, row := range slices.Collect(slices.Chunk(x.Float64s(), 3)) {
		var want float64
		var slopes [3]float64
		for i := range row {
			xs := []num{constant(finite(row[0])), constant(finite(row[1])), constant(finite(row[2]))}
			xs[i].Emag = 1
			result := reference(xs)
			want, slopes[i] = result.Real, result.Emag
		}
		floor := 1e-3*max(slices.Max(slopes[:]), -slices.Min(slopes[:])) + 1e-20
		if !agrees(y[r], want, 1e-37) || math.IsNaN(want+floor) ||
			!slices.EqualFunc(dx[3*r:][:3], slopes[:], func(got, want float64) bool { return agrees(got, want, min(floor, 1e34)) }) {
			t.Errorf("%v %s of %g is %g with slopes %g, want %g and %g", x.DType(), name, row, y[r], dx[3*r:][:3], want, slopes)
		}
	}
}

func TestMaskedRows(t *testing.T) {
	everywhere(t, func(t *testing.T, _ []tensor.DType) {
		x, y := of(tensor.Float32, -inf, -inf, 0, 0).Reshape(2, 2), tensor.Of([]int{-100, 1})
		soft := of(tensor.Float32, 0, 0, 0, 1).Reshape(2, 2)
		expect(t, "Softmax", x.Softmax(-1), 0, 0, 0.5, 0.5)
		expect(t, "LogSoftmax", x.LogSoftmax(-1), -inf, -inf, -math.Ln2, -math.Ln2)
		expect(t, "LogSumExp", x.LogSumExp(-1), -inf, math.Ln2)
		expect(t, "a masked label", nn.CrossEntropy(x, tensor.Of([]int{0, 1}), nn.Unreduced()), inf, math.Ln2)
		expect(t, "Softmax of NaN", of(tensor.Float32, math.NaN(), inf, math.NaN(), -inf).Reshape(2, 2).Softmax(-1).IsNaN(), 1, 1, 1, 1)
		for name, loss := range map[string]func(ten) ten{
			"CrossEntropy": func(x ten) ten { return nn.CrossEntropy(x, y) },
			"weighted":     func(x ten) ten { return nn.CrossEntropy(x, y, nn.ClassWeights(tensor.Ones(2))) },
			"NLL":          func(x ten) ten { return nn.NLL(x.LogSoftmax(-1), y) },
			"soft labels":  func(x ten) ten { return nn.CrossEntropy(x, soft, nn.Summed()) },
			"KLDivergence": func(x ten) ten { return nn.KLDivergence(x, soft, nn.Summed()) },
			"LogSumExp":    func(x ten) ten { return x.LogSumExp(-1).Sub(x.Select(1, 1)).Select(0, 1) },
		} {
			for _, recorded := range []bool{false, true} {
				value, slopes := withGradient(loss, x, recorded)
				expect(t, name, of(tensor.Float32, append(value, slopes...)...), math.Ln2, 0, 0, 0.5, -0.5)
			}
		}
	})
}

func TestTheEndsOfEachRange(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			huge, tiny := 6e37, 1e-36
			if d == tensor.Float64 {
				huge, tiny = 3e307, 1e-305
			}
			for _, unit := range []float64{huge, tiny} {
				x := of(d, 3*unit, 4*unit)
				expect(t, "Norm", x.Norm(), 5*unit)
				expect(t, "its gradient", autodiff.Grad(func(x ten) ten { return x.Norm().Mul(100) })(x), 60, 80)
				expect(t, "PopStd", x.PopStd(), unit/2)
				expect(t, "PNorm(-2)", x.PNorm(-2), 2.4*unit)
			}
			expect(t, "PNorm(200)", of(d, 100, 1).PNorm(200), 100)
			expect(t, "Norm", of(d, 1, -inf).Norm(), inf)
			expect(t, "its gradient", autodiff.Grad(func(x ten) ten { return x.Norm() })(of(d, 1, -inf)), 0, -1)
			expect(t, "Norm of NaN", of(d, math.NaN(), inf).Norm().IsNaN(), 1)
			expect(t, "Std of one infinity", of(d, 1, inf).Std().IsNaN(), 1)
			expect(t, "LayerNorm", layer(nn.NewLayerNorm(2), of(d, 3*huge, 4*huge)), -1, 1)
			for _, level := range []float64{0.1, 1234.567, 98765.4, 1e15, 5 * huge} {
				row := of(d, level).Tile(1, 777)
				expect(t, "LayerNorm of a constant", layer(nn.NewLayerNorm(777), row).Abs().Max(), 0)
				expect(t, "BatchNorm of a constant", layer(nn.NewBatchNorm(1), row.T()).Abs().Max(), 0)
				expect(t, "Var of a constant", row.Var(), 0)
			}
		}
	})
}

func TestAttentionSharesHugeEqualScores(t *testing.T) {
	everywhere(t, func(t *testing.T, _ []tensor.DType) {
		for _, huge := range []float64{1e15, 1e30} { // the second overflows
			q, k, v := tensor.Full(huge, 1, 1), of(tensor.Float32, huge, 1, huge).Reshape(3, 1), of(tensor.Float32, 1, 9, 3).Reshape(3, 1)
			attend := func(v ten) ten { return nn.Attention(q, k, v, nn.Scale(0.3)).Sum() }
			expect(t, "the result", attend(v), 2)
			expect(t, "the gradient", autodiff.Grad(attend)(v), 0.5, 0, 0.5)
		}
	})
}

func TestDropoutDropsInfinities(t *testing.T) {
	everywhere(t, func(t *testing.T, _ []tensor.DType) {
		x := tensor.Full(-inf, 8, 8)
		for _, layer := range []*nn.Dropout{nn.NewDropout(0.5), nn.NewChannelDropout(0.5)} {
			expect(t, layer.String(), layer.Forward(x).Unique(), -inf, 0)
		}
		expect(t, "Dropout(1)", nn.NewDropout(1).Forward(x).Unique(), 0)
	})
}

func TestHugeGradientsStillStep(t *testing.T) {
	everywhere(t, func(t *testing.T, dtypes []tensor.DType) {
		for _, d := range dtypes {
			units := []float64{10, 1e20, 8e37}
			if d == tensor.Float64 {
				units = []float64{1e20, 1e200, 4e307}
			}
			for _, unit := range units {
				stepped := func(make func([]ten, float64, ...optim.Option) *optim.Optimizer, opts ...optim.Option) ten {
					a, b := of(d, 0), of(d, 0)
					make([]ten{a, b}, 1, opts...).Minimize(func() ten { return a.Mul(3 * unit).Add(b.Mul(-4 * unit)).Sum() })
					return tensor.Concat(0, a, b)
				}
				expect(t, "ClipNorm", stepped(optim.NewSGD, optim.ClipNorm(1)), -0.6, 0.8)
				expect(t, "Adam", stepped(optim.NewAdam), -1, 1)
				expect(t, "RMSProp", stepped(optim.NewRMSProp), -10, 10)
			}
		}
	})
}
